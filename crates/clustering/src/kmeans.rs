//! k-means: greedy k-means++ initialisation, then Lloyd's algorithm with one pass over the points per iteration.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;
use tissuegraph_data::{Rng, Seed};

use crate::LinearClassifier;
use crate::blocks::{BlockedPoints, Membership, SufficientStatistics};

const RESTART_COUNT: u64 = 10;
const MAX_ITERATIONS: usize = 300;

/// The k-means solution with the lowest inertia among several initialisations.
pub(crate) struct KMeans {
    /// The mean of all points.
    pub center: Array1<f64>,
    /// The centroids minus `center`. There are fewer than requested if there are fewer distinct points.
    pub centroids: Array2<f64>,
    /// The mean squared distance of a point from its centroid.
    pub inertia: f64,
}

impl KMeans {
    pub fn fit(points: ArrayView2<f32>, cluster_count: usize, seed: Seed) -> Self {
        let point_count = points.nrows() as f64;
        let points_f64 = points.mapv(f64::from);
        let center = points_f64.sum_axis(Axis(0)) / point_count;
        let centered = points_f64 - &center;
        let blocks = BlockedPoints::new(centered.mapv(|x| x as f32).view());
        let run_restart = |restart| {
            let initial_sums = initialize_centroids(
                &blocks,
                cluster_count,
                &mut seed.child(restart).rng("k-means"),
            );
            run_lloyd(&blocks, initial_sums, MAX_ITERATIONS)
        };
        let runs: Vec<SufficientStatistics> =
            (0..RESTART_COUNT).into_par_iter().map(run_restart).collect();
        let best = runs
            .iter()
            .max_by(|a, b| a.score.total_cmp(&b.score))
            .expect("RESTART_COUNT is positive");
        // ‖x − c‖² = ‖x‖² − 2 · score, bounded below by the precision of the `f32` scores.
        let total_sum_of_squares = centered.pow2().sum();
        let inertia = (total_sum_of_squares - 2.0 * best.score).max(1e-6 * total_sum_of_squares)
            / point_count;
        Self { center, centroids: compute_means(&best.sums), inertia }
    }

    /// A nearest-centroid classifier, whose confidence is the posterior under spherical Gaussians of equal variance.
    pub fn to_classifier(&self) -> LinearClassifier {
        let variance = self.inertia.max(f64::MIN_POSITIVE) / self.center.len() as f64;
        let offsets = self.centroids.pow2().sum_axis(Axis(1)) / (-2.0 * variance);
        LinearClassifier::new(
            self.center.view(),
            offsets.view(),
            (&self.centroids / variance).view(),
        )
    }
}

/// The cluster means, from rows of `(size, sum of points)`.
pub(crate) fn compute_means(sums: &Array2<f64>) -> Array2<f64> {
    &sums.slice(s![.., 1..]) / &sums.slice(s![.., ..1])
}

/// Greedy k-means++: up to `cluster_count` distinct points as rows `(1, x)`. Each is the best of a few candidates,
/// sampled in proportion to the squared distance from the points already selected.
pub(crate) fn initialize_centroids(
    points: &BlockedPoints,
    cluster_count: usize,
    rng: &mut Rng,
) -> Array2<f64> {
    let sum_distances =
        |distances: &[f32]| distances.iter().map(|&distance| f64::from(distance)).sum::<f64>();
    let mut selected_rows = vec![rng.random_range(0..points.len())];
    let mut min_distances = points.compute_squared_distances(selected_rows[0]);
    while selected_rows.len() < cluster_count {
        let Ok(distribution) = rand::distr::weighted::WeightedIndex::new(&min_distances) else {
            break;
        };
        let sample_candidate = |_| {
            let row: usize = rng.sample(&distribution);
            let mut distances = points.compute_squared_distances(row);
            distances.iter_mut().zip(&min_distances).for_each(|(new, old)| *new = new.min(*old));
            (sum_distances(&distances), row, distances)
        };
        let best =
            (0..2 + cluster_count.ilog2()).map(sample_candidate).min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, row, distances) = best.expect("at least two candidates are sampled");
        selected_rows.push(row);
        min_distances = distances;
    }
    let values =
        selected_rows.iter().flat_map(|&row| points.iter_point(row)).map(f64::from).collect();
    Array2::from_shape_vec((selected_rows.len(), points.dimension() + 1), values)
        .expect("one row per centroid")
}

/// Runs Lloyd's algorithm from the sufficient statistics `sums` until the assignment no longer changes. Clusters that
/// become empty are dropped.
pub(crate) fn run_lloyd(
    points: &BlockedPoints,
    sums: Array2<f64>,
    max_iterations: usize,
) -> SufficientStatistics {
    let mut statistics = SufficientStatistics { sums, score: f64::NEG_INFINITY };
    for _ in 0..max_iterations {
        let SufficientStatistics { sums, score } =
            points.accumulate(compute_linear_weights(&statistics.sums).view(), Membership::Hard);
        let nonempty_clusters: Vec<usize> =
            (0..sums.nrows()).filter(|&k| sums[(k, 0)] > 0.0).collect();
        let has_converged = sums == statistics.sums;
        statistics = SufficientStatistics { sums: sums.select(Axis(0), &nonempty_clusters), score };
        if has_converged {
            break;
        }
    }
    statistics
}

/// The linear weights under which a point's highest score is that of the nearest centroid.
fn compute_linear_weights(sums: &Array2<f64>) -> Array2<f32> {
    let mut weights = sums / &sums.slice(s![.., ..1]);
    for mut row in weights.outer_iter_mut() {
        row[0] = -row.slice(s![1..]).pow2().sum() / 2.0;
    }
    weights.mapv(|weight| weight as f32)
}

/// Each point's nearest centroid.
pub(crate) fn assign_to_nearest(points: &BlockedPoints, sums: &Array2<f64>) -> Vec<u32> {
    points.assign_labels(compute_linear_weights(sums).view())
}
