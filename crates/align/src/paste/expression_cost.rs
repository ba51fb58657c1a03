//! The expression cost `Cᵢⱼ = Σₜ aᵢₜ log(aᵢₜ / bⱼₜ)`, where `a` and `b` are counts plus 0.01, scaled to
//! sum to 1.
//!
//! `log bⱼₜ` is a constant plus `Lⱼₜ = log(1 + countⱼₜ / 0.01)`, which is as sparse as the counts. The
//! cross term then needs only the product of the counts with `L`.

use ndarray::{Array2, ArrayView2, Zip, s};
use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::{matmul, sparse_matmul};

use super::nmf::NmfFactors;

const PSEUDOCOUNT: f64 = 0.01;
/// The number of spots whose `L` is densified at a time.
const SPOTS_PER_BLOCK: usize = 256;

/// The costs between two sets of counts.
pub(super) fn compute_from_counts(a: &SparseMatrix, b: &SparseMatrix) -> Array2<f32> {
    let log_ratios = compute_log_ratios(b);
    let mut cross_term = Array2::zeros((a.rows(), b.rows()));
    let mut dense = Array2::zeros((b.cols(), SPOTS_PER_BLOCK));
    for start in (0..b.rows()).step_by(SPOTS_PER_BLOCK) {
        let block = start..b.rows().min(start + SPOTS_PER_BLOCK);
        dense.fill(0.0);
        for spot in block.clone() {
            sparse::iter_row(&log_ratios, spot)
                .for_each(|(gene, log)| dense[[gene, spot - start]] = log);
        }
        let product = sparse_matmul(a, dense.slice(s![.., ..block.len()]));
        cross_term.slice_mut(s![.., block]).assign(&product);
    }
    convert_to_costs(cross_term, b, &log_ratios, |spot| {
        RowStatistics::new(sparse::get_row(a, spot).1, a.cols())
    })
}

/// The costs between the expression `W H` and counts.
pub(super) fn compute_from_factors(a: &NmfFactors, b: &SparseMatrix) -> Array2<f32> {
    let log_ratios = compute_log_ratios(b);
    let (w, h): (ArrayView2<f32>, _) = (a.w.view(), a.h_transposed.view());
    let cross_term = matmul(w, sparse_matmul(&log_ratios, h).t()).as_standard_layout().into_owned();
    convert_to_costs(cross_term, b, &log_ratios, |spot| {
        RowStatistics::new(&h.dot(&w.row(spot)).to_vec(), h.nrows())
    })
}

fn compute_log_ratios(counts: &SparseMatrix) -> SparseMatrix {
    let mut log_ratios = counts.clone();
    sparse::map_values_in_place(&mut log_ratios, |_, count| (count / PSEUDOCOUNT as f32).ln_1p());
    log_ratios
}

/// The statistics of one row of `a` that the cost depends on.
struct RowStatistics {
    total: f64,
    /// `Σₜ aₜ log aₜ`.
    negentropy: f64,
}

impl RowStatistics {
    fn new(counts: &[f32], gene_count: usize) -> Self {
        let zero_mass = (gene_count - counts.len()) as f64 * PSEUDOCOUNT;
        let values = counts.iter().map(|&count| f64::from(count) + PSEUDOCOUNT);
        let total = values.clone().sum::<f64>() + zero_mass;
        let sum =
            values.map(|value| value * value.ln()).sum::<f64>() + zero_mass * PSEUDOCOUNT.ln();
        Self { total, negentropy: sum / total - total.ln() }
    }
}

/// Converts the cross term `counts · Lᵀ` to the costs.
fn convert_to_costs(
    mut cross_term: Array2<f32>,
    b: &SparseMatrix,
    log_ratios: &SparseMatrix,
    get_statistics: impl Fn(usize) -> RowStatistics + Sync,
) -> Array2<f32> {
    let pseudocount_total = PSEUDOCOUNT * b.cols() as f64;
    let columns: Vec<(f64, f64)> = sparse::row_sums(b)
        .into_par_iter()
        .zip(sparse::row_sums(log_ratios))
        .map(|(total, log_ratios)| {
            ((PSEUDOCOUNT / (total + pseudocount_total)).ln(), PSEUDOCOUNT * log_ratios)
        })
        .collect();
    Zip::indexed(cross_term.rows_mut()).par_for_each(|spot, mut costs| {
        let RowStatistics { total, negentropy } = get_statistics(spot);
        for (cost, (log_baseline, pseudocount_term)) in costs.iter_mut().zip(&columns) {
            *cost =
                (negentropy - log_baseline - (f64::from(*cost) + pseudocount_term) / total) as f32;
        }
    });
    cross_term
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn costs_from_counts_and_factors_match_oracle() {
        let oracle = Oracle::open("paste");
        let (a, b) = (oracle.read_matrix_f32("counts_a"), oracle.read_matrix_f32("counts_b"));
        let b = sparse::from_dense(b.view());
        oracle.assert_close("cost", &compute_from_counts(&sparse::from_dense(a.view()), &b), 1e-6);
        let factors = NmfFactors { h_transposed: Array2::eye(a.ncols()), w: a };
        oracle.assert_close("cost", &compute_from_factors(&factors, &b), 1e-5);
    }
}
