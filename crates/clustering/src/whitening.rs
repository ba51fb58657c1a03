//! PCA whitening of standardised columns, which both the mixture and its initialisation use.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use tissuegraph_linalg::matmul;

/// `(x − center) · matrix` has uncorrelated columns of variance 1 (divisor n). Directions of zero variance are dropped.
pub(crate) struct Whitening {
    pub center: Array1<f64>,
    pub matrix: Array2<f64>,
    /// The inverse of the whitening `matrix`.
    pub inverse: Array2<f64>,
    /// The variance of the standardised columns along each principal axis.
    pub variances: Array1<f64>,
    /// `log det` of the covariance, over the retained directions.
    pub log_determinant: f64,
    /// The whitened points.
    pub points: Array2<f64>,
}

impl Whitening {
    pub fn fit(points: ArrayView2<f32>) -> Self {
        let (point_count, dimension) = points.dim();
        let mut centered = points.mapv(f64::from);
        let center = centered.sum_axis(Axis(0)) / point_count as f64;
        centered -= &center;
        let covariance = matmul(centered.t(), centered.view()) / point_count as f64;
        let scales = covariance
            .diag()
            .mapv(|variance| if variance > 0.0 { variance.sqrt().recip() } else { 0.0 });
        let correlation = |i, j| covariance[(i, j)] * scales[i] * scales[j];
        let eigen = DMatrix::from_fn(dimension, dimension, correlation).symmetric_eigen();
        let retained_axes: Vec<usize> =
            (0..dimension).filter(|&axis| eigen.eigenvalues[axis] > 1e-9).collect();
        let variances: Array1<f64> =
            retained_axes.iter().map(|&axis| eigen.eigenvalues[axis]).collect();
        let matrix = Array2::from_shape_fn((dimension, retained_axes.len()), |(column, axis)| {
            scales[column] * eigen.eigenvectors[(column, retained_axes[axis])]
                / variances[axis].sqrt()
        });
        let log_variances = covariance
            .diag()
            .into_iter()
            .filter(|&&variance| variance > 0.0)
            .map(|variance| variance.ln());
        let log_determinant = variances.ln().sum() + log_variances.sum::<f64>();
        let points = matmul(centered.view(), matrix.view());
        let inverse = matrix.t().dot(&covariance);
        Self { center, matrix, inverse, variances, log_determinant, points }
    }
}
