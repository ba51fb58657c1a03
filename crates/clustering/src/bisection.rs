//! Deterministic bisecting k-means: repeatedly splits the cluster whose bisection most reduces the sum of squared
//! distances. Takes `O(points · dimensions · log clusters)` time for balanced splits.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::blocks::{BlockedPoints, Membership};
use crate::kmeans::{KMeans, assign_to_nearest, compute_means, run_lloyd};
use crate::{Classifier, ClusterError, error::check_embedding};

const MAX_LLOYD_ITERATIONS: usize = 6;

/// A partition of an embedding into compact clusters by bisecting k-means. It depends neither on a seed nor on the
/// order of the points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BisectingKMeans {
    /// The cluster means.
    #[serde(rename = "centroids")]
    pub centroids: Array2<f32>,
    /// Assigns a point to the nearest centroid.
    #[serde(rename = "classifier")]
    pub classifier: Classifier,
}

impl BisectingKMeans {
    /// Fits `cluster_count` clusters, or fewer if there are fewer distinct points.
    ///
    /// # Errors
    /// [`ClusterError::InvalidShape`] or [`ClusterError::NotFinite`] for an invalid embedding.
    pub fn fit(points: ArrayView2<f32>, cluster_count: usize) -> Result<Self, ClusterError> {
        check_embedding(points)?;
        let (center, blocks) = center_points(points);
        let centroids = compute_means(&bisect(&blocks, cluster_count));
        let fitted = KMeans { inertia: centroids.pow2().mean().unwrap_or(0.0), center, centroids };
        Ok(Self {
            centroids: (&fitted.centroids + &fitted.center).mapv(|x| x as f32),
            classifier: Classifier::Linear(fitted.to_classifier()),
        })
    }
}

/// The mean of the points, and the centred points.
pub(crate) fn center_points(points: ArrayView2<f32>) -> (Array1<f64>, BlockedPoints) {
    let center = Array1::from(tissuegraph_linalg::column_means(points));
    let blocks = BlockedPoints::new((&points - &center.mapv(|x| x as f32)).view());
    (center, blocks)
}

/// The sufficient statistics of at most `cluster_count` clusters of centred points, refined by a few Lloyd iterations.
pub(crate) fn bisect(points: &BlockedPoints, cluster_count: usize) -> Array2<f64> {
    let root_statistics =
        points.accumulate(Array2::zeros((1, points.dimension() + 1)).view(), Membership::Hard);
    let mut leaves = vec![Node::new(
        points,
        (0..points.len()).collect(),
        root_statistics.sums.row(0).to_owned(),
    )];
    while leaves.len() < cluster_count {
        let get_gain =
            |index: &usize| leaves[*index].split.as_ref().map_or(0.0, |split| split.gain);
        let best =
            (0..leaves.len()).max_by(|a, b| get_gain(a).total_cmp(&get_gain(b))).unwrap_or(0);
        let Some(Split { rows, sums, .. }) = leaves[best].split.take() else { break };
        leaves.remove(best);
        let is_last = leaves.len() + 2 == cluster_count;
        leaves.extend(rows.into_iter().zip(sums.outer_iter()).map(|(rows, sum)| match is_last {
            true => Node { sum: sum.to_owned(), split: None },
            false => Node::new(&points.select(&rows), rows, sum.to_owned()),
        }));
    }
    let sums =
        Array2::from_shape_fn((leaves.len(), points.dimension() + 1), |(k, j)| leaves[k].sum[j]);
    run_lloyd(points, sums, MAX_LLOYD_ITERATIONS).sums
}

struct Node {
    sum: Array1<f64>,
    split: Option<Split>,
}

struct Split {
    rows: [Vec<usize>; 2],
    sums: Array2<f64>,
    gain: f64,
}

impl Node {
    /// The node that contains `points`, whose indices among all points are `rows`.
    fn new(points: &BlockedPoints, rows: Vec<usize>, sum: Array1<f64>) -> Self {
        Self { sum, split: Split::fit(points, &rows) }
    }
}

impl Split {
    /// 2-means, initialised by a split along the coordinate of largest variance.
    fn fit(points: &BlockedPoints, rows: &[usize]) -> Option<Self> {
        let moments = points.compute_column_moments();
        let split_axis =
            (0..moments.len()).max_by(|&a, &b| moments[a].1.total_cmp(&moments[b].1))?;
        let initial_sums = Array2::from_shape_fn((2, moments.len() + 1), |(side, column)| {
            match column.checked_sub(1) {
                None => 1.0,
                Some(axis) if axis == split_axis => {
                    moments[axis].0 + [-1.0, 1.0][side] * moments[axis].1.abs().sqrt()
                }
                Some(axis) => moments[axis].0,
            }
        });
        let sums = run_lloyd(points, initial_sums, MAX_LLOYD_ITERATIONS).sums;
        let mut halves = [Vec::new(), Vec::new()];
        assign_to_nearest(points, &sums)
            .iter()
            .zip(rows)
            .for_each(|(&side, &row)| halves[side as usize].push(row));
        let [left_size, right_size] = halves.each_ref().map(|half| half.len() as f64);
        (left_size > 0.0 && right_size > 0.0).then(|| {
            let squared_distance = compute_means(&sums).diff(1, Axis(0)).pow2().sum();
            Self {
                rows: halves,
                sums,
                gain: squared_distance * left_size * right_size / (left_size + right_size),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_cluster_count_is_at_most_the_distinct_point_count() {
        let points = array![[0.0, 1.0], [9.0, 1.0], [0.0, 1.0], [9.0, 3.0], [9.0, 1.0]];
        let model = BisectingKMeans::fit(points.view(), 5).unwrap();
        assert_eq!(model.centroids.nrows(), 3);
        let labels = model.classifier.classify(points.view()).unwrap().labels;
        let residual = |row: usize| &model.centroids.row(labels[row] as usize) - &points.row(row);
        assert!((0..5).all(|row| residual(row).pow2().sum() < 1e-9));
    }
}
