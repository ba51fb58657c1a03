//! Normalisation of spots and scaling of genes, in place.

use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::{simd, vectorized};

/// The total count to which GraphST and stCluster normalise each spot.
pub const TARGET_DEPTH: f64 = 1e4;

/// `x ← log(1 + x · target_depth / depth)`: scanpy's `normalize_total`, then `log1p`.
///
/// Counts must be finite and non-negative. `depths` holds each row's total over all genes, so `matrix` may be a subset
/// of the genes.
///
/// ```
/// use tissuegraph_data::{ndarray::array, sparse};
///
/// let mut counts = sparse::from_dense(array![[1.0, 3.0]].view());
/// tissuegraph_preprocess::log_normalize(&mut counts, &[4.0], 8.0);
/// assert!((counts.data()[0] - 3f32.ln()).abs() < 1e-6);
/// ```
///
/// # Panics
/// If there are fewer depths than rows.
pub fn log_normalize(matrix: &mut SparseMatrix, depths: &[f64], target_depth: f64) {
    const ROWS_PER_BLOCK: usize = 64;
    let offsets = matrix.proper_indptr().into_owned();
    let (starts, mut remaining_values) =
        ((0..matrix.rows()).step_by(ROWS_PER_BLOCK), matrix.data_mut());
    let blocks: Vec<_> = starts
        .filter_map(|first_row| {
            let block_offsets =
                &offsets[first_row..offsets.len().min(first_row + ROWS_PER_BLOCK + 1)];
            Some((
                first_row,
                block_offsets,
                remaining_values.split_off_mut(..block_offsets.last()? - block_offsets[0])?,
            ))
        })
        .collect();
    blocks.into_par_iter().for_each(|(first_row, block_offsets, values)| {
        vectorized!({
            for (row, range) in (first_row..).zip(block_offsets.windows(2)) {
                let factor =
                    if depths[row] > 0.0 { (target_depth / depths[row]) as f32 } else { 0.0 };
                let row = &mut values[range[0] - block_offsets[0]..range[1] - block_offsets[0]];
                row.iter_mut().for_each(|value| *value *= factor);
            }
            // Applied to the entire block, because one row may be shorter than a SIMD vector.
            values.iter_mut().for_each(|value| *value = simd::ln_1p(*value));
        })
    });
}

/// `x ← min(x / divisor, max_value)` with one divisor per gene, without centring.
///
/// # Panics
/// If there are fewer divisors than columns.
pub fn scale(matrix: &mut SparseMatrix, divisors: &[f64], max_value: f32) {
    let factors: Vec<f32> = divisors.iter().map(|divisor| divisor.recip() as f32).collect();
    sparse::map_values_in_place(matrix, |gene, value| (value * factors[gene]).min(max_value));
}
