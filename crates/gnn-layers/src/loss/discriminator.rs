//! The loss of Deep Graph Infomax.

use candle_core::{Result, Tensor};
use tissuegraph_linalg::simd;

use super::affine;
use crate::activation::sigmoid;
use crate::autograd::attach_lazy_gradient;
use crate::backend::{Kernel, check_shape, for_each_row, get_matrix_shape};
use crate::elementwise::{add, scale_rows};

/// The binary cross-entropy of discriminating the rows of `real` from those of `fake` by their inner product
/// with `summary`, as in Deep Graph Infomax.
///
/// ```text
/// (1 / 2n) Σ_i [ softplus(−real_i · summary_i − bias) + softplus(fake_i · summary_i + bias) ]
/// ```
///
/// # Errors
/// If `real`, `fake` and `summary` are not `f32` matrices of the same shape, or `bias` is not 1 × 1.
pub fn discriminator(
    real: &Tensor,
    fake: &Tensor,
    summary: &Tensor,
    bias: &Tensor,
) -> Result<Tensor> {
    let (row_count, width) = get_matrix_shape(real)?;
    check_shape("fake", fake, (row_count, width))?;
    check_shape("summary", summary, (row_count, width))?;
    check_shape("bias", bias, (1, 1))?;
    // For each row: its loss, and the derivatives of that loss with respect to its two logits.
    let kernel = Kernel {
        name: "discriminate",
        thread_count: row_count,
        inputs: [real, fake, summary, bias],
        scalars: &[width.into()],
    };
    let terms = kernel.compute((row_count, 3), |[real, fake, summary, bias], output| {
        for_each_row(
            output,
            #[inline(always)]
            |row, output| {
                let real_logit = simd::dot(real.row(row), summary.row(row)) + bias.values[0];
                let fake_logit = simd::dot(fake.row(row), summary.row(row)) + bias.values[0];
                // softplus(x) = max(x, 0) − log sigmoid(|x|), and one logarithm serves both.
                let loss = (-real_logit).max(0.0) + fake_logit.max(0.0)
                    - (sigmoid(real_logit.abs()) * sigmoid(fake_logit.abs())).ln();
                output.copy_from_slice(&[loss, -sigmoid(-real_logit), sigmoid(fake_logit)]);
            },
        );
    })?;
    let terms = terms.into_constant().t()?.contiguous()?;
    let (real_derivatives, fake_derivatives) = (terms.get(1)?, terms.get(2)?);

    let scale_lazily = |matrix: &Tensor, derivatives: &Tensor| {
        let (matrix, derivatives) = (matrix.detach(), derivatives.clone());
        move |upstream: &Tensor| scale_rows(&matrix, &derivatives.broadcast_mul(upstream)?)
    };
    let (real_term, fake_term) =
        (scale_lazily(real, &real_derivatives), scale_lazily(fake, &fake_derivatives));
    let loss = attach_lazy_gradient(
        &terms.get(0)?.sum_all()?,
        real,
        scale_lazily(summary, &real_derivatives),
    )?;
    let loss = attach_lazy_gradient(&loss, fake, scale_lazily(summary, &fake_derivatives))?;
    let loss = attach_lazy_gradient(&loss, summary, move |upstream| {
        add(&real_term(upstream)?, &fake_term(upstream)?)
    })?;
    let loss = attach_lazy_gradient(&loss, bias, move |upstream| {
        ((&real_derivatives + &fake_derivatives)?.sum_all()? * upstream)?.reshape((1, 1))
    })?;
    affine(&loss, ((2 * row_count) as f64).recip(), 0.0)
}
