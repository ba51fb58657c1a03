//! Element-wise arithmetic that is not differentiated. On the CPU it runs on rayon's pool instead of candle's.

use candle_core::{Result, Tensor};
use ndarray::Array2;

use crate::backend::{
    Kernel, Output, check_shape, for_each_row, get_matrix_shape, is_host, with_inputs,
};

/// `a + b`.
pub(crate) fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply_binary_op(a, b, |a, b| a + b, Tensor::add)
}

/// `a − b`.
pub(crate) fn subtract(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply_binary_op(a, b, |a, b| a - b, Tensor::sub)
}

/// The Hadamard product `a ⊙ b`.
pub(crate) fn multiply(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    apply_binary_op(a, b, |a, b| a * b, Tensor::mul)
}

/// Applies `host_op` to matrices on the CPU, and the equivalent `candle_op` to any other tensors.
fn apply_binary_op(
    a: &Tensor,
    b: &Tensor,
    host_op: impl Fn(f32, f32) -> f32 + Sync,
    candle_op: fn(&Tensor, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    if !is_host(a.device()) || a.rank() != 2 {
        return candle_op(&a.detach(), &b.detach());
    }
    let shape = get_matrix_shape(a)?;
    check_shape("the second operand", b, shape)?;
    let mut output = Array2::zeros(shape);
    with_inputs([a, b], |[a, b]| {
        for_each_row(
            output.view_mut(),
            #[inline(always)]
            |row, output| zip_map(output, a.row(row), b.row(row), &host_op),
        );
    })?;
    Ok(Output::from(output).into_constant())
}

/// Sets `output[i] = function(a[i], b[i])`.
#[inline(always)]
pub(crate) fn zip_map(
    output: &mut [f32],
    a: &[f32],
    b: &[f32],
    function: impl Fn(f32, f32) -> f32,
) {
    for (output, (&a, &b)) in output.iter_mut().zip(a.iter().zip(b)) {
        *output = function(a, b);
    }
}

/// Multiplies each row of `x` by its element of `factors`, or all rows by a single factor.
pub(crate) fn scale_rows(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (row_count, width) = get_matrix_shape(x)?;
    let stride = usize::from(factors.elem_count() != 1);
    let kernel = Kernel {
        name: "scale_rows",
        thread_count: row_count * width,
        inputs: [x, factors],
        scalars: &[width.into(), stride.into()],
    };
    let scaled = kernel.compute((row_count, width), |[x, factors], output| {
        for_each_row(
            output,
            #[inline(always)]
            |row, output| {
                let factor = factors.values[row * stride];
                output.iter_mut().zip(x.row(row)).for_each(|(output, x)| *output = x * factor);
            },
        );
    });
    Ok(scaled?.into_constant())
}
