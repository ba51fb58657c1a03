//! Contrastive losses over all pairs of spots, in linear memory.

use candle_core::{Result, Tensor, bail};

use super::affine;
use super::exp_kernel::{matmul_exp_kernel, sum_pairs, sum_weighted_pairs};
use crate::Edges;
use crate::autograd::{attach_gradient, attach_lazy_gradient};
use crate::backend::{check_shape, get_matrix_shape};
use crate::elementwise::{multiply, scale_rows, subtract};

/// stCluster's InfoNCE loss of two views `u` and `v` with unit-norm rows, in `O(n²)` time and `O(n)` memory.
///
/// ```text
/// k(a, b) = exp(a · b / τ)
/// D_i = Σ_j k(u_i, u_j) + Σ_{j≠i} k(u_i, v_j)        D′_i likewise, with u and v exchanged
/// L = (1 / 2n) Σ_i [ log D_i + log D′_i − 2 u_i · v_i / τ ]
/// ```
///
/// # Errors
/// If `u` and `v` are not `f32` matrices of the same shape, or `temperature` is below 0.02.
pub fn view_contrast(u: &Tensor, v: &Tensor, temperature: f32) -> Result<Tensor> {
    let row_count = get_matrix_shape(u)?.0;
    check_shape("the second view", v, u.dims2()?)?;
    if temperature.is_nan() || temperature < 0.02 {
        bail!(
            "temperature is {temperature}; expected at least 0.02, below which the exponentials overflow"
        );
    }
    // With both views in one matrix w, the kernel is one symmetric matrix exp(w wᵀ).
    let scale = f64::from(temperature).sqrt().recip();
    let w = (Tensor::cat(&[u.detach(), v.detach()], 0)? * scale)?;
    let partners = w.roll(row_count as i32, 0)?;
    let positive_logits = multiply(&w, &partners)?.sum_keepdim(1)?;
    let denominators = (sum_pairs(&w)? - positive_logits.exp()?)?;
    let loss = (denominators.log()? - &positive_logits)?.sum_all()?;

    let inverse = denominators.recip()?;
    let partner_weights =
        (((&inverse + inverse.roll(row_count as i32, 0)?)? * positive_logits.exp()?)? + 2.0)?;
    let gradient =
        subtract(&sum_weighted_pairs(&w, &inverse)?, &scale_rows(&partners, &partner_weights)?)?;
    let attach_view = |loss: &Tensor, view, first_row| {
        let gradient = gradient.narrow(0, first_row, row_count)?;
        attach_lazy_gradient(loss, view, move |upstream| scale_rows(&gradient, upstream)? * scale)
    };
    let loss = attach_view(&attach_view(&loss, v, row_count)?, u, 0)?;
    affine(&loss, ((2 * row_count) as f64).recip(), 0.0)
}

/// GraphST's InfoNCE loss of each row of `y` against the constant rows of `keys`, in `O(n²)` time and `O(n)` memory.
/// The rows have a norm of at most 1, and `positives` lists each row's neighbours and itself.
///
/// ```text
/// e_ij = exp(y_i · keys_j)
/// L = (1 / n) Σ_i [ log Σ_{j≠i} e_ij − log Σ_{j in positives(i)} e_ij ]
/// ```
///
/// # Errors
/// If `y` and `keys` are not `f32` matrices of the same shape, or `positives` is not `n × n`.
pub fn neighbor_contrast(y: &Tensor, keys: &Tensor, positives: &Edges) -> Result<Tensor> {
    let (row_count, width) = get_matrix_shape(y)?;
    check_shape("the keys", keys, (row_count, width))?;
    let (queries, keys) = (y.detach(), keys.detach());
    // A column of ones makes one product give both Σ e_ij keys_j and Σ e_ij.
    let values =
        Tensor::cat(&[&keys, &Tensor::ones((row_count, 1), keys.dtype(), keys.device())?], 1)?;
    let self_terms = scale_rows(&values, &multiply(&queries, &keys)?.sum_keepdim(1)?.exp()?)?;
    let all_sums = subtract(&matmul_exp_kernel(&queries, &keys, &values)?, &self_terms)?;
    let positive_sums =
        positives.aggregate(&positives.dot_endpoints(&queries, &keys)?.exp()?, &values)?;

    let get_total = |sums: &Tensor| sums.narrow(1, width, 1);
    let compute_mean =
        |sums: &Tensor| scale_rows(&sums.narrow(1, 0, width)?, &get_total(sums)?.recip()?);
    let loss = (get_total(&all_sums)? / get_total(&positive_sums)?)?.log()?.sum_all()?;
    let gradient = subtract(&compute_mean(&all_sums)?, &compute_mean(&positive_sums)?)?;
    affine(&attach_gradient(&loss, y, gradient)?, (row_count as f64).recip(), 0.0)
}
