//! Non-negative factorisation `B ≈ W H` under the generalised KL divergence, by Lee and Seung's
//! multiplicative updates. `W H` is formed for a few rows at a time.

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use rand::RngExt;
use rand_distr::StandardNormal;
use tissuegraph_data::{Cancelled, Context, SparseMatrix, sparse};
use tissuegraph_linalg::blocks::{for_each_block, reduce_blocks};
use tissuegraph_linalg::matmul_add;

const MAX_ITERATIONS: usize = 200;
const ITERATIONS_PER_CHECK: usize = 10;
/// The minimum decrease of the error between checks, as a fraction of the initial error.
const TOLERANCE: f64 = 1e-4;
const ROWS_PER_BLOCK: usize = 32;
const EPSILON_FLOOR: f32 = f32::EPSILON;

/// `W` (rows × rank) and `Hᵀ` (columns × rank).
pub(super) struct NmfFactors {
    pub w: Array2<f32>,
    pub h_transposed: Array2<f32>,
}

impl NmfFactors {
    /// Factorises `matrix` from a random initialisation.
    pub fn fit(matrix: &SparseMatrix, rank: usize, context: &Context) -> Result<Self, Cancelled> {
        let total: f64 = sparse::row_sums(matrix).iter().sum();
        let initial_scale = (total / (matrix.rows() * matrix.cols() * rank) as f64).sqrt() as f32;
        let mut rng = context.seed.rng("factorisation");
        let mut sample_factor = |rows| {
            let sample_entry = || initial_scale * rng.sample::<f32, _>(StandardNormal).abs();
            Array2::from_shape_simple_fn((rows, rank), sample_entry)
        };
        let mut factors =
            Self { w: sample_factor(matrix.rows()), h_transposed: sample_factor(matrix.cols()) };
        let transposed = sparse::transpose(matrix);
        let initial_error = factors.compute_error(matrix, total);
        let mut previous_error = initial_error;
        context.progress.begin("Factorising the centre", MAX_ITERATIONS / ITERATIONS_PER_CHECK);
        for _ in 0..MAX_ITERATIONS / ITERATIONS_PER_CHECK {
            for _ in 0..ITERATIONS_PER_CHECK {
                update_factor(matrix, &mut factors.w, factors.h_transposed.view());
                update_factor(&transposed, &mut factors.h_transposed, factors.w.view());
            }
            context.progress.advance()?;
            let error = factors.compute_error(matrix, total);
            if std::mem::replace(&mut previous_error, error) - error < TOLERANCE * initial_error {
                break;
            }
        }
        Ok(factors)
    }

    /// `√(2 Σ [B log(B / W H) − B + W H])`.
    fn compute_error(&self, matrix: &SparseMatrix, total: f64) -> f64 {
        let sum_block = |rows: std::ops::Range<usize>| {
            let fitted = multiply(self.w.slice(s![rows.clone(), ..]), self.h_transposed.t());
            let sum_row = |(row, fitted): (usize, ndarray::ArrayView1<f32>)| -> f64 {
                let entries = sparse::iter_row(matrix, row).filter(|entry| entry.1 > EPSILON_FLOOR);
                entries
                    .map(|(column, value)| {
                        f64::from(value * (value / fitted[column].max(EPSILON_FLOOR)).ln())
                    })
                    .sum()
            };
            rows.zip(fitted.rows()).map(sum_row).sum::<f64>()
        };
        let log_terms = reduce_blocks(0..matrix.rows(), ROWS_PER_BLOCK, &sum_block, &|a, b| a + b);
        let fitted = self.w.sum_axis(Axis(0)).dot(&self.h_transposed.sum_axis(Axis(0)));
        (2.0 * (log_terms - total + f64::from(fitted))).max(0.0).sqrt()
    }
}

/// `Wᵢₖ ← Wᵢₖ · Σₜ (Bᵢₜ / (W H)ᵢₜ) Hₖₜ / Σₜ Hₖₜ`.
fn update_factor(matrix: &SparseMatrix, w: &mut Array2<f32>, h_transposed: ArrayView2<f32>) {
    let (h, sums) = (h_transposed.t(), h_transposed.sum_axis(Axis(0)));
    let h = h.as_standard_layout();
    for_each_block(w.view_mut(), ROWS_PER_BLOCK, |rows, w| {
        let fitted = multiply(w.view(), h.view());
        let mut ratios = Array2::zeros(fitted.dim());
        for ((row, mut ratios), fitted) in rows.zip(ratios.rows_mut()).zip(fitted.rows()) {
            sparse::iter_row(matrix, row).for_each(|(column, value)| {
                ratios[column] = value / fitted[column].max(EPSILON_FLOOR)
            });
        }
        // The floor prevents subnormal numbers, which are very slow.
        Zip::from(w).and(&multiply(ratios.view(), h_transposed)).and_broadcast(&sums).for_each(
            |weight, ratio, sum| {
                *weight = (*weight * ratio / sum).max(EPSILON_FLOOR * EPSILON_FLOOR)
            },
        );
    });
}

fn multiply(a: ArrayView2<f32>, b: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((a.nrows(), b.ncols()));
    matmul_add(a, b, 0.0, out.view_mut());
    out
}
