//! Sums, means and variances of a sparse matrix's columns.

use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::blocks::reduce_blocks;

/// The mean and variance of each gene, zeros included.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    /// The means.
    pub means: Vec<f64>,
    /// The sample variances, with divisor `n − 1`.
    pub variances: Vec<f64>,
}

impl Moments {
    /// The moments of the columns of a matrix.
    pub fn from_columns(matrix: &SparseMatrix) -> Self {
        let spot_count = matrix.rows() as f64;
        let compute_moments = |[sum, sum_of_squares]: [f64; 2]| {
            let mean = sum / spot_count.max(1.0);
            let scatter = sum_of_squares - sum * mean;
            // The rounding error in a constant gene's sum of squared deviations must not count as variance.
            (
                mean,
                if scatter > 1e-12 * sum_of_squares { scatter / (spot_count - 1.0) } else { 0.0 },
            )
        };
        let (means, variances) = column_sums(matrix, |_, _, value| [value, value * value])
            .into_iter()
            .map(compute_moments)
            .unzip();
        Self { means, variances }
    }

    /// The standard deviations, with 1 for a constant gene, so that they are safe to divide by.
    pub fn compute_standard_deviations(&self) -> Vec<f64> {
        self.variances
            .iter()
            .map(|&variance| if variance > 0.0 { variance.sqrt() } else { 1.0 })
            .collect()
    }
}

/// For each column, the sums of `terms(row, column, value)` over its stored entries.
pub fn column_sums<const N: usize>(
    matrix: &SparseMatrix,
    terms: impl Fn(usize, usize, f64) -> [f64; N] + Sync,
) -> Vec<[f64; N]> {
    let accumulate =
        |sums: &mut [f64; N], terms: [f64; N]| (0..N).for_each(|index| sums[index] += terms[index]);
    let sum_block = |rows: std::ops::Range<usize>| {
        let mut sums = vec![[0.0; N]; matrix.cols()];
        for row in rows {
            for (column, value) in sparse::iter_row(matrix, row) {
                accumulate(&mut sums[column], terms(row, column, value.into()));
            }
        }
        sums
    };
    reduce_blocks(
        0..matrix.rows(),
        (matrix.rows() / 32).max(256),
        &sum_block,
        &|mut left, right| {
            left.iter_mut().zip(right).for_each(|(sums, terms)| accumulate(sums, terms));
            left
        },
    )
}
