//! The kernels on CUDA, compiled by NVRTC on first use.

use std::sync::LazyLock;

use candle_core::cuda::CudaStorageSlice;
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{DevicePtr, LaunchConfig, PushKernelArg};
use candle_core::cuda::cudarc::nvrtc;
use candle_core::{CudaDevice, CudaStorage, Error, Result, Storage, bail};

use super::Launch;

const SOURCE: &str =
    concat!(include_str!("../../kernels/cuda.h"), include_str!("../../kernels/bodies.h"));
const THREADS_PER_BLOCK: u32 = 128;

static PTX: LazyLock<std::result::Result<String, String>> = LazyLock::new(|| {
    nvrtc::compile_ptx(SOURCE).map(|ptx| ptx.to_src()).map_err(|error| error.to_string())
});

pub(super) fn run(launch: &Launch, device: &CudaDevice) -> Result<Storage> {
    let ptx = PTX
        .as_ref()
        .map_err(|error| Error::Msg(format!("NVRTC cannot compile the kernels: {error}")))?;
    let function = device.get_or_load_custom_func(launch.name, "tissuegraph", ptx)?;
    let mut output = device.alloc_zeros::<f32>(launch.output_len.max(1))?;

    // A device has one stream, on which all work is ordered, so plain addresses suffice.
    let stream = device.cuda_stream();
    let mut addresses = Vec::new();
    for tensor in launch.tensors {
        let (storage, layout) = tensor.storage_and_layout();
        let base = match &*storage {
            Storage::Cuda(CudaStorage { slice: CudaStorageSlice::F32(slice), .. }) => {
                slice.device_ptr(&stream).0
            }
            Storage::Cuda(CudaStorage { slice: CudaStorageSlice::U32(slice), .. }) => {
                slice.device_ptr(&stream).0
            }
            _ => bail!("a CUDA kernel expected an f32 or u32 tensor on a CUDA device"),
        };
        addresses.push(base + 4 * layout.start_offset() as u64);
    }

    let mut call = function.builder();
    for address in &addresses {
        call.arg(address);
    }
    call.arg(&mut output);
    for scalar in launch.scalars {
        call.arg(&scalar.0);
    }
    let block_count = (launch.thread_count as u32).div_ceil(THREADS_PER_BLOCK).max(1);
    // SAFETY: each operation checks its tensors' shapes and passes the arguments that its kernel declares.
    unsafe {
        call.launch(LaunchConfig {
            grid_dim: (block_count, 1, 1),
            block_dim: (THREADS_PER_BLOCK, 1, 1),
            shared_mem_bytes: 0,
        })
    }
    .w()?;
    Ok(Storage::Cuda(CudaStorage::wrap_cuda_slice(output, device.clone())))
}
