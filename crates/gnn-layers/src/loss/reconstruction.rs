//! Mean squared errors against a sparse matrix, which is never densified.

use candle_core::{Result, Tensor};

use super::{affine, weighted_sum};
use crate::autograd::attach_gradient;
use crate::backend::{check_shape, get_matrix_shape, is_host};
use crate::elementwise::add;
use crate::{Activation, SparseTensor, dot, gram, matmul};

/// The mean of `(X − U Vᵀ)²`, in `O(entries · rank)` time, as `‖X‖² − 2 ⟨U, X V⟩ + ⟨UᵀU, VᵀV⟩`.
///
/// # Errors
/// If `u` and `v` are not `f32` matrices whose product `U Vᵀ` has the shape of `x`.
pub fn low_rank_error(x: &SparseTensor, u: &Tensor, v: &Tensor) -> Result<Tensor> {
    let (row_count, column_count) = x.shape();
    let element_count = (row_count * column_count) as f64;
    let (quadratic_term, cross_term) = (dot(&gram(u)?, &gram(v)?)?, dot(u, &x.matmul(v)?)?);
    affine(
        &weighted_sum([(&quadratic_term, 1.0), (&cross_term, -2.0)])?,
        element_count.recip(),
        x.squared_norm() / element_count,
    )
}

/// The mean of `(activation(H W) − X)²`. The decoded matrix is computed in blocks of rows, and the
/// gradients in the same pass.
///
/// # Errors
/// If `hidden` and `weight` are not `f32` matrices whose product has the shape of `x`.
pub fn decoder_error(
    x: &SparseTensor,
    hidden: &Tensor,
    weight: &Tensor,
    activation: Activation,
) -> Result<Tensor> {
    let ((row_count, column_count), width) = (x.shape(), get_matrix_shape(hidden)?.1);
    check_shape("hidden", hidden, (row_count, width))?;
    check_shape("weight", weight, (width, column_count))?;
    let tile_len = if is_host(hidden.device()) { 1 << 21 } else { 1 << 26 };
    let tile_rows = (tile_len / column_count.max(1)).max(1);

    let constant_weight = weight.detach();
    let (mut error, mut weight_gradient) =
        (Tensor::new(0f32, hidden.device())?, weight.zeros_like()?);
    let mut hidden_gradients = Vec::new();
    for start in (0..row_count).step_by(tile_rows) {
        let hidden = hidden.detach().narrow(0, start, tile_rows.min(row_count - start))?;
        let decoded = activation.apply(&matmul(&hidden, &constant_weight)?)?;
        let residual = x.subtract_from(&decoded, start)?;
        error = (error + dot(&residual, &residual)?)?;
        let gradient = activation.backward(&decoded, &residual)?;
        hidden_gradients.push(matmul(&gradient, &constant_weight.t()?)?);
        weight_gradient = add(&weight_gradient, &matmul(&hidden.t()?, &gradient)?)?;
    }
    // The gradients above are those of half the sum of squares.
    let half_error = attach_gradient(&(error / 2.0)?, weight, weight_gradient)?;
    let half_error = attach_gradient(&half_error, hidden, Tensor::cat(&hidden_gradients, 0)?)?;
    affine(&half_error, 2.0 / (row_count * column_count) as f64, 0.0)
}
