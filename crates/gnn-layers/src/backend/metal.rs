//! The kernels on Metal, compiled from source on first use.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use candle_core::{DType, Error, MetalDevice, MetalStorage, Result, Storage, bail};
use candle_metal_kernels::metal::{ComputeCommandEncoder, ComputePipeline};
use objc2_metal::MTLSize;

use super::Launch;

const SOURCE: &str =
    concat!(include_str!("../../kernels/metal.h"), include_str!("../../kernels/bodies.h"));
const THREADS_PER_GROUP: usize = 128;

pub(super) fn run(launch: &Launch, device: &MetalDevice) -> Result<Storage> {
    let pipeline = get_pipeline(launch.name, device)?;
    let output = device.allocate_zeros(4 * launch.output_len.max(1))?;

    let commands = device.command_encoder()?;
    let encoder: &ComputeCommandEncoder = commands.as_ref();
    encoder.set_compute_pipeline_state(&pipeline);
    for (slot, tensor) in launch.tensors.iter().enumerate() {
        let (storage, layout) = tensor.storage_and_layout();
        let Storage::Metal(storage) = &*storage else {
            bail!("a Metal kernel expected a tensor on a Metal device")
        };
        // The encoder inserts barriers according to which buffers are read and which are written.
        if slot < launch.first_mutable_index {
            encoder.set_input_buffer(slot, Some(storage.buffer()), 4 * layout.start_offset());
        } else {
            encoder.set_output_buffer(slot, Some(storage.buffer()), 4 * layout.start_offset());
        }
    }
    encoder.set_output_buffer(launch.tensors.len(), Some(&output), 0);
    for (slot, scalar) in (launch.tensors.len() + 1..).zip(launch.scalars) {
        encoder.set_bytes(slot, &scalar.0);
    }
    let linear_size = |width| MTLSize { width, height: 1, depth: 1 };
    let group_size = THREADS_PER_GROUP.min(pipeline.max_total_threads_per_threadgroup());
    encoder.dispatch_thread_groups(
        linear_size(launch.thread_count.div_ceil(group_size).max(1)),
        linear_size(group_size),
    );
    Ok(Storage::Metal(MetalStorage::new(output, device.clone(), launch.output_len, DType::F32)))
}

fn get_pipeline(name: &'static str, device: &MetalDevice) -> Result<ComputePipeline> {
    static PIPELINE_CACHE: LazyLock<Mutex<HashMap<(u64, &str), ComputePipeline>>> =
        LazyLock::new(Mutex::default);
    let mut cache = PIPELINE_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (device.registry_id(), name);
    if let Some(pipeline) = cache.get(&key) {
        return Ok(pipeline.clone());
    }
    let library = device.new_library_with_source(SOURCE, None).map_err(Error::wrap)?;
    let function = library.get_function(name, None).map_err(Error::wrap)?;
    let pipeline =
        device.new_compute_pipeline_state_with_function(&function).map_err(Error::wrap)?;
    cache.insert(key, pipeline.clone());
    Ok(pipeline)
}
