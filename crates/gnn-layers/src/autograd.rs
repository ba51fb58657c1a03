//! Reverse-mode differentiation of this crate's operations.
//!
//! Each operation is a custom operation in candle's computation graph, so [`Tensor::backward`] differentiates
//! it. [`backward`] traverses the same graph faster.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use candle_core::backprop::GradStore;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp3, Layout, MetalStorage, Result, Shape, Storage, Tensor,
    TensorId, bail,
};

use crate::backend::{Output, is_host};
use crate::elementwise::{add, scale_rows};

/// The gradients of `loss` with respect to the variables, equal to those of [`Tensor::backward`].
///
/// candle adds each gradient to a new tensor of zeros. On the CPU it does so on a thread pool of its own,
/// whose workers then busy-wait and compete with rayon's. If every operation between the variables and `loss`
/// is from this crate, this function avoids both costs; otherwise it calls [`Tensor::backward`].
/// [`loss::weighted_sum`](crate::loss::weighted_sum), [`loss::affine`](crate::loss::affine),
/// [`take_rows`](crate::take_rows) and [`transposed_matmul`](crate::transposed_matmul) replace the candle
/// operations that a network usually needs.
///
/// # Errors
/// If the gradient of an operation cannot be computed.
pub fn backward(loss: &Tensor) -> Result<GradStore> {
    let Some(nodes) = find_nodes(loss).filter(|_| is_host(loss.device())) else {
        return loss.backward();
    };
    let mut gradients = GradStore::default();
    gradients.insert(loss, loss.ones_like()?.contiguous()?);
    for (output, node) in nodes {
        let Some(gradient) = gradients.remove(output) else {
            bail!("a tracked tensor of shape {:?} received no gradient", output.dims())
        };
        let input_gradients = (node.backward)(&output.detach(), &gradient)?;
        for (&input_id, gradient) in node.input_ids.iter().zip(input_gradients) {
            let Some(gradient) = gradient else { continue };
            let sum = match gradients.get_id(input_id) {
                Some(sum) => add(sum, &gradient)?,
                None => gradient.detach().contiguous()?,
            };
            gradients.insert_id(input_id, sum);
        }
    }
    Ok(gradients)
}

/// The operations behind `loss` in reverse topological order, or `None` if one is not from this crate.
pub(crate) fn find_nodes(loss: &Tensor) -> Option<Vec<(&Tensor, Arc<Node>)>> {
    let outputs = loss.sorted_nodes().into_iter().filter(|tensor| !tensor.is_variable());
    outputs.map(|output| Some((output, lock_node_index().get(&output.id())?.upgrade()?))).collect()
}

/// Maps an operation's output and its gradient to the gradients of its inputs.
type BackwardFn = dyn Fn(&Tensor, &Tensor) -> Result<[Option<Tensor>; 3]> + Send + Sync;

/// An operation in the computation graph. Its output tensor owns it.
pub(crate) struct Node {
    input_ids: [TensorId; 3],
    output_id: OnceLock<TensorId>,
    backward: Box<BackwardFn>,
}

/// The live nodes by output. candle does not expose the operation that produced a tensor.
fn lock_node_index() -> MutexGuard<'static, HashMap<TensorId, Weak<Node>>> {
    static NODE_INDEX: LazyLock<Mutex<HashMap<TensorId, Weak<Node>>>> =
        LazyLock::new(Mutex::default);
    NODE_INDEX.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(output_id) = self.output_id.get() {
            lock_node_index().remove(output_id);
        }
    }
}

/// Records `output` as a function of up to three `inputs`. `backward(output, gradient)` returns their
/// gradients in order; it may omit those of inputs for which [`Tensor::track_op`] is false.
pub(crate) fn attach<const N: usize>(
    output: Output,
    inputs: [&Tensor; N],
    backward: impl Fn(&Tensor, &Tensor) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    attach_storage(output.storage, output.shape.into(), inputs, backward)
}

/// As [`attach`], for a scalar `value`.
pub(crate) fn attach_scalar<const N: usize>(
    value: &Tensor,
    inputs: [&Tensor; N],
    backward: impl Fn(&Tensor, &Tensor) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    // `value` may be a view, whereas the result of an operation starts at offset 0 of its storage.
    let value = value.detach().affine(1.0, 0.0)?;
    let (storage, layout) = value.storage_and_layout();
    attach_storage(storage.try_clone(layout)?, ().into(), inputs, backward)
}

/// Records that the scalar `loss` also depends on `input`, whose gradient is `compute_gradient(upstream)`.
pub(crate) fn attach_lazy_gradient(
    loss: &Tensor,
    input: &Tensor,
    compute_gradient: impl Fn(&Tensor) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    if !input.track_op() {
        return Ok(loss.clone());
    }
    attach_scalar(loss, [input, loss], move |_, upstream| {
        Ok([Some(compute_gradient(upstream)?), Some(upstream.clone())])
    })
}

/// As [`attach_lazy_gradient`], for a precomputed `gradient`.
pub(crate) fn attach_gradient(loss: &Tensor, input: &Tensor, gradient: Tensor) -> Result<Tensor> {
    attach_lazy_gradient(loss, input, move |upstream| scale_rows(&gradient, upstream))
}

/// The gradient of an input, or `None` if the input is a constant.
pub(crate) fn compute_if_tracked(
    is_tracked: bool,
    compute_gradient: impl FnOnce() -> Result<Tensor>,
) -> Result<Option<Tensor>> {
    is_tracked.then(compute_gradient).transpose()
}

fn attach_storage<const N: usize>(
    storage: Storage,
    shape: Shape,
    inputs: [&Tensor; N],
    backward: impl Fn(&Tensor, &Tensor) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    let placeholder = inputs[0].detach();
    let inputs = [0, 1, 2].map(|index| inputs.get(index).copied().unwrap_or(&placeholder));
    let node = Arc::new(Node {
        input_ids: inputs.map(Tensor::id),
        output_id: OnceLock::new(),
        backward: Box::new(move |output, gradient| {
            let mut gradients = backward(output, gradient)?.into_iter();
            Ok(std::array::from_fn(|_| gradients.next().flatten()))
        }),
    });
    let operation = PrecomputedOp { storage: Mutex::new(Some(storage)), shape, node: node.clone() };
    let output = inputs[0].apply_op3(inputs[1], inputs[2], operation)?;
    if output.track_op() {
        let output_id = *node.output_id.get_or_init(|| output.id());
        lock_node_index().insert(output_id, Arc::downgrade(&node));
    }
    Ok(output)
}

/// A candle operation whose forward pass returns storage that a kernel has already computed.
struct PrecomputedOp {
    storage: Mutex<Option<Storage>>,
    shape: Shape,
    node: Arc<Node>,
}

macro_rules! impl_forward {
    ($method:ident, $storage:ty, $variant:ident) => {
        fn $method(
            &self,
            _: &$storage,
            _: &Layout,
            _: &$storage,
            _: &Layout,
            _: &$storage,
            _: &Layout,
        ) -> Result<($storage, Shape)> {
            match self.storage.lock().unwrap_or_else(PoisonError::into_inner).take() {
                Some(Storage::$variant(storage)) => Ok((storage, self.shape.clone())),
                _ => bail!("an operation's output is not on the device of its inputs"),
            }
        }
    };
}

impl CustomOp3 for PrecomputedOp {
    fn name(&self) -> &'static str {
        "tissuegraph"
    }

    impl_forward!(cpu_fwd, CpuStorage, Cpu);
    impl_forward!(cuda_fwd, CudaStorage, Cuda);
    impl_forward!(metal_fwd, MetalStorage, Metal);

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        output: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        Ok((self.node.backward)(&output.detach(), gradient)?.into())
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device, Var};

    use super::*;

    #[test]
    fn dropping_a_tensor_removes_its_node_from_the_index() -> Result<()> {
        let variable = Var::ones((), DType::F32, &Device::Cpu)?;
        let output = attach_scalar(&variable, [&variable], |_, _| Ok([None]))?;
        let output_id = output.id();
        assert!(lock_node_index().contains_key(&output_id));
        drop(output);
        assert!(!lock_node_index().contains_key(&output_id));
        Ok(())
    }
}
