//! Mixture components for rare domains. A k-means initialisation never allocates a cluster to a few spots per thousand,
//! and EM does not move a component there. Additional components are therefore initialised among the points with the
//! largest Mahalanobis residuals.

use ndarray::Array2;
use tissuegraph_linalg::matmul;

use crate::ClusterError;
use crate::assignment::reindex_by_size;
use crate::bisection::bisect;
use crate::blocks::BlockedPoints;
use crate::kmeans::{assign_to_nearest, compute_means};
use crate::mixture::EmSolution;

/// One in this many points is treated as an outlier.
const POINTS_PER_OUTLIER: usize = 50;
/// With fewer points, an outlier component fits a tiny structure, such as one vessel, and displaces a layer.
pub(super) const MIN_POINT_COUNT: usize = 10_000;
const OUTLIER_COMPONENT_COUNT: usize = 4;

/// The sufficient statistics of the solution's components and of the added outlier components.
pub(super) fn add_outlier_components(
    whitened: &BlockedPoints,
    solution: &EmSolution,
) -> Result<Array2<f64>, ClusterError> {
    let mut labels = whitened.assign_labels(solution.weights.view());
    let sphering = solution.compute_sphering_matrix()?;
    let sphered = whitened.transform(sphering.view());
    let centers = matmul(compute_means(&solution.sums).mapv(|x| x as f32).view(), sphering.view());

    let residuals = sphered.compute_squared_residuals(centers.view(), &labels);
    let outlier_count = labels.len() / POINTS_PER_OUTLIER;
    let threshold =
        *residuals.clone().select_nth_unstable_by(outlier_count, |a, b| b.total_cmp(a)).1;
    let rows: Vec<usize> = (0..labels.len()).filter(|&row| residuals[row] >= threshold).collect();
    let outliers = sphered.select(&rows);
    for (&row, outlier_label) in
        rows.iter().zip(assign_to_nearest(&outliers, &bisect(&outliers, OUTLIER_COMPONENT_COUNT)))
    {
        labels[row] = centers.nrows() as u32 + outlier_label;
    }
    let component_count = reindex_by_size(&mut labels);
    Ok(whitened.sum_by_label(&labels, component_count))
}

/// Transforms a component's squared distance from the others for pruning, after outlier components were added. Small
/// distances, as from splitting one noise cluster in two, are shrunk. Large ones are capped, so that a few distant
/// outliers never outweigh a domain.
pub(super) fn shrink_and_cap_distance(squared_distance: f64) -> f64 {
    (squared_distance * squared_distance / (squared_distance + 20.0)).min(64.0)
}
