//! Dispatches an operation's kernel to the device of its tensors. Only this module depends on CUDA and Metal.
//!
//! An operation names its GPU kernel in `kernels/bodies.h` and passes its CPU kernel as a closure. A GPU
//! kernel's arguments are the inputs, the tensors that it updates, the output, the scalars and the
//! number of threads, in that order.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(test)]
pub(crate) mod emulator;
mod host;
#[cfg(feature = "metal")]
mod metal;

use candle_core::op::BackpropOp;
use candle_core::{CpuStorage, DType, Device, Error, Result, Storage, Tensor, bail};
pub(crate) use host::{HostView, for_each_row, with_inputs, with_values_mut};
use ndarray::{Array2, ArrayViewMut2};
use tissuegraph_data::DeviceKind;

/// Opens the first device of `kind` and compiles this crate's kernels for it.
///
/// # Errors
/// If the build lacks the Cargo feature for `kind`, or the machine lacks the device. The message names what
/// is required.
pub fn open_device(kind: DeviceKind) -> Result<Device> {
    let (feature, requirements, is_compiled, open): (_, _, _, fn(usize) -> Result<Device>) =
        match kind {
            DeviceKind::Cpu => return Ok(Device::Cpu),
            DeviceKind::Cuda => (
                "cuda",
                "an NVIDIA GPU, its driver and the CUDA toolkit",
                cfg!(feature = "cuda"),
                open_cuda,
            ),
            DeviceKind::Metal => {
                ("metal", "a Mac with a GPU", cfg!(feature = "metal"), Device::new_metal)
            }
        };
    if !is_compiled {
        return Err(Error::Msg(format!(
            "this build cannot use {feature}; on a machine with {requirements}, build with `--features {feature}`, or use the cpu"
        )));
    }
    let opened = open(0).and_then(|device| {
        crate::Activation::Relu.apply(&Tensor::zeros((1, 1), DType::F32, &device)?)?;
        Ok(device)
    });
    opened.map_err(|cause| {
        Error::Msg(format!("{feature} needs {requirements}; install them or use the cpu ({cause})"))
    })
}

/// candle's default CUDA device has a stream for each thread, so one thread could read what another's kernels
/// have not yet written. This one has a single stream.
fn open_cuda(ordinal: usize) -> Result<Device> {
    let device = Device::new_cuda_with_stream(ordinal)?;
    #[cfg(feature = "cuda")]
    // SAFETY: the events order work between streams, and this device's tensors all use its only one.
    unsafe {
        device.as_cuda_device()?.disable_event_tracking();
    }
    Ok(device)
}

/// Whether tensors on this device are computed by the CPU kernels.
pub(crate) fn is_host(device: &Device) -> bool {
    #[cfg(test)]
    if emulator::is_active() {
        return false;
    }
    device.is_cpu()
}

/// The shape of `tensor`, which must be an `f32` matrix.
pub(crate) fn get_matrix_shape(tensor: &Tensor) -> Result<(usize, usize)> {
    if tensor.dtype() != DType::F32 {
        bail!("expected an f32 tensor, got {:?}", tensor.dtype());
    }
    tensor.dims2()
}

/// Fails unless `tensor` is a matrix of this shape. Kernels index by shapes, so each is checked first.
pub(crate) fn check_shape(name: &str, tensor: &Tensor, shape: (usize, usize)) -> Result<()> {
    if get_matrix_shape(tensor)? != shape {
        bail!("{name} has shape {:?}; expected {shape:?}", tensor.dims());
    }
    Ok(())
}

/// A four-byte kernel argument.
#[derive(Clone, Copy)]
pub(crate) struct Scalar(
    #[cfg_attr(not(any(test, feature = "cuda", feature = "metal")), expect(dead_code))] u32,
);

impl From<usize> for Scalar {
    fn from(size: usize) -> Self {
        Self(size as u32)
    }
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Self {
        Self(value.to_bits())
    }
}

/// A computed matrix that is not yet a tensor, so that a gradient can be attached without a copy.
pub(crate) struct Output {
    pub(crate) storage: Storage,
    pub(crate) shape: (usize, usize),
}

impl Output {
    /// A tensor that candle treats as a constant.
    pub(crate) fn into_constant(self) -> Tensor {
        Tensor::from_storage(self.storage, self.shape, BackpropOp::none(), false)
    }
}

impl From<Array2<f32>> for Output {
    fn from(array: Array2<f32>) -> Self {
        let shape = array.dim();
        let values = if array.is_standard_layout() {
            let (mut values, start) = array.into_raw_vec_and_offset();
            values.drain(..start.unwrap_or(0));
            values.truncate(shape.0 * shape.1);
            values
        } else {
            array.iter().copied().collect()
        };
        Self { storage: Storage::Cpu(CpuStorage::F32(values)), shape }
    }
}

/// One call of a GPU kernel.
pub(crate) struct Kernel<'a, const INPUTS: usize> {
    pub(crate) name: &'static str,
    pub(crate) thread_count: usize,
    pub(crate) inputs: [&'a Tensor; INPUTS],
    pub(crate) scalars: &'a [Scalar],
}

impl<const INPUTS: usize> Kernel<'_, INPUTS> {
    /// Computes a matrix of `shape` with this kernel on a GPU, or with `host_kernel` on the CPU. It starts as zeros.
    pub(crate) fn compute(
        self,
        shape: (usize, usize),
        host_kernel: impl FnOnce([HostView; INPUTS], ArrayViewMut2<f32>),
    ) -> Result<Output> {
        if !is_host(self.inputs[0].device()) {
            return self.launch(&[], shape);
        }
        let mut output = Array2::zeros(shape);
        with_inputs(self.inputs, |inputs| host_kernel(inputs, output.view_mut()))?;
        Ok(output.into())
    }

    /// Runs on the GPU, updating the contiguous `mutable_tensors` in place.
    pub(crate) fn launch(
        self,
        mutable_tensors: &[&Tensor],
        shape: (usize, usize),
    ) -> Result<Output> {
        if u32::try_from(self.thread_count).is_err() {
            bail!(
                "{} needs {} GPU threads, more than 2³²; use smaller batches",
                self.name,
                self.thread_count
            );
        }
        let device = self.inputs[0].device();
        let mut tensors = self
            .inputs
            .iter()
            .map(|input| input.detach().contiguous())
            .collect::<Result<Vec<_>>>()?;
        tensors.extend(mutable_tensors.iter().map(|tensor| tensor.detach()));
        if tensors.iter().any(|tensor| !tensor.device().same_device(device)) {
            bail!("the tensors of {} are on different devices", self.name);
        }
        let scalars: Vec<Scalar> =
            self.scalars.iter().copied().chain([self.thread_count.into()]).collect();
        let launch = Launch {
            name: self.name,
            thread_count: self.thread_count,
            tensors: &tensors,
            first_mutable_index: INPUTS,
            output_len: shape.0 * shape.1,
            scalars: &scalars,
        };
        Ok(Output { storage: launch.run(device)?, shape })
    }
}

/// A kernel launch, as passed to a GPU back end.
#[allow(dead_code, reason = "which fields are read depends on the back ends that are built")]
struct Launch<'a> {
    name: &'static str,
    thread_count: usize,
    tensors: &'a [Tensor],
    first_mutable_index: usize,
    output_len: usize,
    scalars: &'a [Scalar],
}

impl Launch<'_> {
    fn run(&self, device: &Device) -> Result<Storage> {
        match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => cuda::run(self, device),
            #[cfg(feature = "metal")]
            Device::Metal(device) => metal::run(self, device),
            #[cfg(test)]
            Device::Cpu => emulator::run(self),
            #[allow(unreachable_patterns, reason = "depends on the back ends that are built")]
            _ => bail!(
                "{} has no kernel for {device:?}; enable the device's feature of tissuegraph-gnn-layers",
                self.name
            ),
        }
    }
}
