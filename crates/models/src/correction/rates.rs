//! The count model of gene factors: the expected count of gene `g` in niche `c` of batch `b` is
//! `depth_bc · rate_cg · factor_bg`.
//!
//! A comparison of batch totals would confound anatomy with the factors. Here a niche that only one batch has is
//! explained by its own rates, and affects no factor.

use ndarray::{Array, Array2, Dimension};
use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::matmul;

const ITERATION_COUNT: usize = 30;
/// The pseudocount added to the observed and the expected total, which shrinks a rare gene's factor towards 1.
const PRIOR_COUNT: f32 = 5.0;

/// Groups × genes: the summed counts of each group of spots.
pub(crate) fn sum_counts_by_group(counts: &SparseMatrix, groups: &[Vec<usize>]) -> Array2<f32> {
    const SPOTS_PER_TASK: usize = 1 << 15;
    let sum_spots = |spots: &[usize]| {
        let mut totals = vec![0.0; counts.cols()];
        for &spot in spots {
            sparse::iter_row(counts, spot)
                .for_each(|(gene, count)| totals[gene] += f64::from(count));
        }
        Array::from(totals)
    };
    let mut totals = Array2::zeros((groups.len(), counts.cols()));
    totals.outer_iter_mut().into_par_iter().zip(groups).for_each(|(mut totals, spots)| {
        let partial_sums: Vec<_> = spots.par_chunks(SPOTS_PER_TASK).map(sum_spots).collect();
        if let Some(sum) = partial_sums.into_iter().reduce(|a, b| a + b) {
            totals.zip_mut_with(&sum, |total, &sum| *total = sum as f32);
        }
    });
    totals
}

/// The regularised ratios of the observed totals to the expected ones.
pub(crate) fn estimate_factors<D: Dimension>(
    observed: &Array<f32, D>,
    expected: Array<f32, D>,
) -> Array<f32, D> {
    (observed + PRIOR_COUNT) / (expected + PRIOR_COUNT)
}

/// Niches × genes: each gene's fraction of a niche's counts. `depths` is batches × niches, the totals have a column
/// for each gene, and only the batches with `has_factors` get factors other than 1.
pub(super) fn fit_rates(
    depths: &Array2<f32>,
    batch_totals: &Array2<f32>,
    niche_totals: &Array2<f32>,
    has_factors: &[bool],
) -> Array2<f32> {
    let estimate_rates =
        |factors: &Array2<f32>| niche_totals / (matmul(depths.t(), factors.view()) + f32::EPSILON);
    let mut rates = estimate_rates(&Array2::ones(batch_totals.dim()));
    for _ in 0..if has_factors.contains(&true) { ITERATION_COUNT } else { 0 } {
        let mut factors = estimate_factors(batch_totals, matmul(depths.view(), rates.view()));
        let rows = factors.rows_mut().into_iter().zip(has_factors);
        rows.filter(|(_, has_factors)| !**has_factors).for_each(|(mut row, _)| row.fill(1.0));
        rates = estimate_rates(&factors);
    }
    rates
}

/// The counts, each divided by its gene's factor in `get_factors(spot)`, if the spot has factors.
pub(crate) fn divide_counts<'a>(
    counts: &SparseMatrix,
    get_factors: impl Fn(usize) -> Option<&'a [f32]> + Sync,
) -> SparseMatrix {
    let mut divided = counts.clone();
    let mut values = divided.data_mut();
    let split_row =
        |spot| values.split_off_mut(..sparse::get_row(counts, spot).0.len()).unwrap_or_default();
    let rows: Vec<_> = (0..counts.rows()).map(split_row).collect();
    rows.into_par_iter().enumerate().for_each(|(spot, values)| {
        if let Some(factors) = get_factors(spot) {
            let genes = sparse::get_row(counts, spot).0;
            values
                .iter_mut()
                .zip(genes)
                .for_each(|(value, &gene)| *value /= factors[gene as usize]);
        }
    });
    divided
}
