//! The axes of an embedding that no single batch dominates.
//!
//! Each patient's tumour has its own expression programme, which no gene factor removes. Projecting out those
//! directions leaves what the patients have in common, such as the contrast between tumour and stroma.

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use tissuegraph_linalg::{Eigen, compute_gram_matrix};

/// A direction is private if one batch's mean square along it is this multiple of the others'.
const MIN_PRIVATE_RATIO: f64 = 4.0;
const MIN_AXIS_COUNT: usize = 4;

/// Columns × shared axes, orthonormal and by descending variance. `batches` holds a sample of each batch's points.
pub(super) fn find_shared_axes(batches: &[Array2<f32>]) -> Array2<f32> {
    let (batch_count, width) = (batches.len() as f64, batches[0].ncols());
    let means = batches.iter().filter_map(|points| points.mapv(f64::from).mean_axis(Axis(0)));
    let center = means.fold(Array1::zeros(width), |sum, mean| sum + mean / batch_count).to_vec();
    let moments: Vec<_> = batches
        .iter()
        .map(|points| compute_gram_matrix(points.view(), &center) / points.nrows() as f64)
        .collect();
    let total = moments.iter().fold(Array2::zeros((width, width)), |sum, moment| sum + moment);

    let mut axes = Array2::<f64>::eye(width);
    while axes.ncols() > MIN_AXIS_COUNT {
        // After whitening by the total, a batch's leading eigenvalue is its largest fraction of the variance in any
        // direction.
        let Eigen { values, vectors } = Eigen::decompose(axes.t().dot(&total).dot(&axes).view());
        let whitening = vectors / values.mapv(|value| value.max(1e-9 * values[0]).sqrt());
        let whitened_axes = axes.dot(&whitening);
        let decompose = |moment: &Array2<f64>| {
            Eigen::decompose(whitened_axes.t().dot(moment).dot(&whitened_axes).view())
        };
        let decompositions: Vec<_> = moments.par_iter().map(decompose).collect();
        let Some(private) =
            decompositions.iter().max_by(|a, b| a.values[0].total_cmp(&b.values[0]))
        else {
            break;
        };
        if private.values[0] * (batch_count - 1.0) < MIN_PRIVATE_RATIO * (1.0 - private.values[0]) {
            break;
        }
        // The other eigenvectors of ddᵀ span the complement of d.
        let direction = whitening.dot(&private.vectors.slice(s![.., ..1]));
        axes = axes.dot(
            &Eigen::decompose(direction.dot(&direction.t()).view()).vectors.slice(s![.., 1..]),
        );
    }
    axes.dot(&Eigen::decompose(axes.t().dot(&total).dot(&axes).view()).vectors)
        .mapv(|value| value as f32)
}
