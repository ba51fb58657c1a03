//! Principal component analysis, with centring but without scaling or whitening.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Seed, SparseMatrix, sparse};

use crate::blocks::reduce_blocks;
use crate::{Eigen, compute_gram_matrix, matmul, sparse_matmul};

/// A fitted projection `x ↦ (x − mean) · axes`.
///
/// ```
/// use ndarray::array;
/// use tissuegraph_linalg::Pca;
///
/// let line = array![[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]];
/// let scores = Pca::fit(line.view(), 1).project(line.view());
/// assert!((scores[(2, 0)] - 5.0).abs() < 1e-5);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pca {
    /// The mean of each column.
    #[serde(rename = "mean")]
    pub mean: Array1<f32>,
    /// The principal axes, columns × components, in descending order of variance.
    #[serde(rename = "axes")]
    pub axes: Array2<f32>,
}

impl Pca {
    /// The exact first `component_count` components of a matrix with few columns, in `O(rows · columns²)` time. The
    /// component count is clamped to the column count.
    pub fn fit(points: ArrayView2<f32>, component_count: usize) -> Self {
        let mean = column_means(points);
        let axes = Eigen::decompose(compute_gram_matrix(points, &mean).view())
            .truncate(component_count)
            .vectors;
        Self {
            mean: mean.iter().map(|&mean| mean as f32).collect(),
            axes: axes.mapv(|value| value as f32),
        }
    }

    /// The first `component_count` components of a sparse matrix by block Lanczos, in `O(entries · components)` time.
    /// The centred matrix is never materialised.
    pub fn fit_sparse(points: &SparseMatrix, component_count: usize, seed: Seed) -> Self {
        let transposed = sparse::transpose(points);
        let row_count = points.rows().max(1) as f64;
        let mean: Array1<f32> =
            sparse::row_sums(&transposed).iter().map(|sum| (sum / row_count) as f32).collect();
        // Centring one factor of XᵀX centres both.
        let apply_covariance = |block: ArrayView2<f32>| {
            sparse_matmul(&transposed, (sparse_matmul(points, block) - mean.dot(&block)).view())
        };
        let axes = Eigen::decompose_leading(
            points.cols(),
            component_count,
            8 * component_count.max(16),
            seed,
            apply_covariance,
        )
        .vectors;
        Self { mean, axes: axes.mapv(|value| value as f32) }
    }

    /// The component scores of each row.
    pub fn project(&self, points: ArrayView2<f32>) -> Array2<f32> {
        matmul(points, self.axes.view()) - self.mean.dot(&self.axes)
    }

    /// The component scores of each row of a sparse matrix.
    pub fn project_sparse(&self, points: &SparseMatrix) -> Array2<f32> {
        sparse_matmul(points, self.axes.view()) - self.mean.dot(&self.axes)
    }
}

/// The mean of each column, accumulated in double precision.
pub fn column_means(points: ArrayView2<f32>) -> Vec<f64> {
    let sum_block = |rows| {
        points.slice(s![rows, ..]).fold_axis(Axis(0), 0.0, |sum, &value| sum + f64::from(value))
    };
    let sums = reduce_blocks(0..points.nrows(), 4096, &sum_block, &|a, b| a + b);
    (sums / points.nrows().max(1) as f64).to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate_random_matrix;

    #[test]
    fn sparse_and_dense_components_agree() {
        let signal = generate_random_matrix((300, 4), 0).dot(&generate_random_matrix((4, 260), 1));
        let points = (signal + generate_random_matrix((300, 260), 2)).mapv(|value| value.max(0.0));
        let sparse_points = sparse::from_dense(points.view());
        let error = Pca::fit_sparse(&sparse_points, 4, Seed(0)).project_sparse(&sparse_points)
            - Pca::fit(points.view(), 4).project(points.view());
        assert!(error.iter().all(|error| error.abs() < 1e-2));
    }
}
