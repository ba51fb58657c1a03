//! For tests: the GPU kernels' bodies, compiled as ordinary C++ and run by a loop over thread indices.

use std::cell::Cell;
use std::ffi::c_void;
use std::process::Command;
use std::sync::LazyLock;

use candle_core::{CpuStorage, Result, Storage};
use libloading::Library;

use super::{Launch, with_inputs, with_values_mut};

thread_local!(static IS_ACTIVE: Cell<bool> = const { Cell::new(false) });

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let (source, library) =
        (directory.path().join("kernels.cpp"), directory.path().join("kernels.so"));
    std::fs::write(
        &source,
        concat!(include_str!("../../kernels/emulator.h"), include_str!("../../kernels/bodies.h")),
    )
    .unwrap();
    let flags = ["-std=c++17", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-o"];
    assert!(Command::new("c++").args(flags).args([&library, &source]).status().unwrap().success());
    // SAFETY: the library was just built from our source, which runs nothing on loading.
    unsafe { Library::new(&library) }.unwrap()
});

/// Runs `callback` with CPU tensors dispatched to the GPU code paths.
pub(crate) fn emulate<T>(callback: impl FnOnce() -> T) -> T {
    IS_ACTIVE.set(true);
    let result = callback();
    IS_ACTIVE.set(false);
    result
}

pub(super) fn is_active() -> bool {
    IS_ACTIVE.get()
}

pub(super) fn run(launch: &Launch) -> Result<Storage> {
    let mut addresses: Vec<*const c_void> = Vec::new();
    for (slot, tensor) in launch.tensors.iter().enumerate() {
        if slot < launch.first_mutable_index {
            addresses.push(with_inputs([tensor], |[input]| {
                if input.indices.is_empty() {
                    input.values.as_ptr().cast()
                } else {
                    input.indices.as_ptr().cast()
                }
            })?);
        } else {
            with_values_mut(tensor, |values| {
                addresses.push(values.as_mut_ptr().cast());
                Ok(())
            })?;
        }
    }
    // A sentinel after the output detects writes by the surplus threads of the last block.
    let mut output = vec![0f32; launch.output_len + 1];
    addresses.push(output.as_mut_ptr().cast());
    let buffers = addresses.iter().map(|address| std::ptr::from_ref(address).cast());
    let arguments: Vec<*const c_void> =
        buffers.chain(launch.scalars.iter().map(|scalar| (&raw const scalar.0).cast())).collect();

    type Entry = unsafe extern "C" fn(*const *const c_void, usize, usize) -> bool;
    // SAFETY: `emulator.h` gives every kernel this entry, which rejects a wrong number of arguments.
    // The tensors outlive the call, and nothing else uses them meanwhile.
    let is_signature_valid = unsafe {
        let entry = LIBRARY.get::<Entry>(format!("run_{}", launch.name).as_bytes()).unwrap();
        entry(arguments.as_ptr(), arguments.len(), launch.thread_count)
    };
    assert!(is_signature_valid, "{}: wrong argument count", launch.name);
    assert_eq!(output.pop(), Some(0.0), "{} wrote past its output", launch.name);
    Ok(Storage::Cpu(CpuStorage::F32(output)))
}
