//! The soft assignments and the loss of deep embedded clustering (DEC).

use candle_core::{Result, Tensor};

use crate::matmul;

/// The soft assignment `q` of each row of `z` to each centroid, proportional to the Student's t kernel
/// `1 / (1 + ‖z − μ‖²)`.
///
/// # Errors
/// If `z` and `centroids` are not `f32` matrices of the same width.
pub fn soft_assignments(z: &Tensor, centroids: &Tensor) -> Result<Tensor> {
    let squared_norms =
        z.sqr()?.sum_keepdim(1)?.broadcast_add(&centroids.sqr()?.sum_keepdim(1)?.t()?)?;
    let squared_distances = (squared_norms - (matmul(z, &centroids.t()?)? * 2.0)?)?;
    normalize_row_sums(&(squared_distances.relu()? + 1.0)?.recip()?)
}

/// The loss of deep embedded clustering (Xie, Girshick and Farhadi 2016) on the output `q` of
/// [`soft_assignments`]: `(1 / n) Σ p log(p / (q + 10⁻⁶))` with `p ∝ q² / Σ_i q`. As in stCluster, `p` is
/// differentiated too.
///
/// # Errors
/// If `q` is not a matrix.
pub fn dec(q: &Tensor) -> Result<Tensor> {
    let p = normalize_row_sums(&q.sqr()?.broadcast_div(&q.sum_keepdim(0)?)?)?;
    (&p * (&p / (q + 1e-6)?)?.log()?)?.sum_all()? / q.dim(0)? as f64
}

fn normalize_row_sums(weights: &Tensor) -> Result<Tensor> {
    weights.broadcast_div(&weights.sum_keepdim(1)?)
}
