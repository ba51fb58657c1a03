//! The silhouette coefficient: `(b − a) / max(a, b)` for each point, where `a` is its mean distance to the other points
//! of its cluster and `b` its mean distance to the nearest other cluster. Takes quadratic time on a sample of bounded
//! size, and linear memory.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use tissuegraph_data::{Labels, Seed};

use crate::MetricError;
use crate::error::{check_finite, check_lengths};

const MAX_SAMPLE_SIZE: usize = 10_000;
const LANES: usize = 16;
const VECTORS_PER_TILE: usize = 4;
const TILE_SIZE: usize = LANES * VECTORS_PER_TILE;

/// The mean silhouette of the labelled rows of `points`, from −1 to 1. Above 10,000 rows, a random sample of that size
/// is scored.
///
/// ```
/// use tissuegraph_data::{Labels, Seed, ndarray::array};
///
/// let (points, labels) = (array![[0.0], [0.0], [5.0], [5.0]], Labels::from_clusters(&[0, 0, 1, 1]));
/// assert_eq!(tissuegraph_metrics::silhouette(points.view(), &labels, Seed(0)), Ok(1.0));
/// ```
///
/// # Errors
/// [`MetricError::UndefinedSilhouette`] if there is a single cluster or one cluster per point; otherwise as for
/// [`silhouettes`].
pub fn silhouette(
    points: ArrayView2<f32>,
    labels: &Labels,
    seed: Seed,
) -> Result<f64, MetricError> {
    check_lengths(points.nrows(), labels.len())?;
    let (rows, codes): (Vec<usize>, Vec<u32>) = labels.iter_labeled().unzip();
    silhouettes(points.select(Axis(0), &rows).view(), &[&codes], seed)?[0]
        .ok_or(MetricError::UndefinedSilhouette)
}

/// The mean silhouettes of several clusterings of the same points, with the distances computed once. The result is
/// `None` for a clustering with a single cluster or one cluster per point.
///
/// # Errors
/// [`MetricError::LengthMismatch`] unless there is one label per row, and [`MetricError::NotFinite`] if a sampled row contains
/// NaN or an infinite value.
pub fn silhouettes(
    points: ArrayView2<f32>,
    clusterings: &[&[u32]],
    seed: Seed,
) -> Result<Vec<Option<f64>>, MetricError> {
    clusterings.iter().try_for_each(|labels| check_lengths(points.nrows(), labels.len()))?;
    let rows = seed.sample("silhouette", points.nrows(), MAX_SAMPLE_SIZE);
    let sample = points.select(Axis(0), &rows);
    check_finite(sample.view())?;
    let values: Vec<f32> = sample.iter().copied().collect();
    let partitions: Vec<_> =
        clusterings.iter().map(|labels| Partition::from_labels(labels, &rows)).collect();

    let level = Level::new();
    let tile_sums: Vec<Vec<f64>> = (0..rows.len().div_ceil(TILE_SIZE))
        .into_par_iter()
        .map(|tile| {
            let tile_points = tile * TILE_SIZE..rows.len().min((tile + 1) * TILE_SIZE);
            dispatch!(level, simd => sum_tile_scores(simd, &values, rows.len(), tile_points, &partitions))
        })
        .collect();
    let mean = |(index, partition): (usize, &Partition)| {
        let total: f64 = tile_sums.iter().map(|totals| totals[index]).sum();
        (2..rows.len()).contains(&partition.sizes.len()).then(|| total / rows.len() as f64)
    };
    Ok(partitions.iter().enumerate().map(mean).collect())
}

/// A clustering of the sampled points, reindexed so that no cluster is empty.
struct Partition {
    clusters: Vec<usize>,
    sizes: Vec<f64>,
}

impl Partition {
    fn from_labels(labels: &[u32], rows: &[usize]) -> Self {
        let mut sorted_labels: Vec<u32> = rows.iter().map(|&row| labels[row]).collect();
        sorted_labels.sort_unstable();
        let sizes = sorted_labels.chunk_by(u32::eq).map(|run| run.len() as f64).collect();
        sorted_labels.dedup();
        let get_rank = |&row: &usize| sorted_labels.partition_point(|&label| label < labels[row]);
        Self { clusters: rows.iter().map(get_rank).collect(), sizes }
    }

    /// The silhouette of a point, given its summed distance to each cluster.
    fn score_point(&self, point: usize, get_distance_sum: impl Fn(usize) -> f32) -> f64 {
        let own_cluster = self.clusters[point];
        let intra_distance =
            f64::from(get_distance_sum(own_cluster)) / (self.sizes[own_cluster] - 1.0);
        let other_clusters =
            self.sizes.iter().enumerate().filter(|&(cluster, _)| cluster != own_cluster);
        let inter_distance = other_clusters
            .map(|(cluster, size)| f64::from(get_distance_sum(cluster)) / size)
            .fold(f64::INFINITY, f64::min);
        // A singleton cluster or coincident points give 0 / 0, which scores 0.
        Some((inter_distance - intra_distance) / intra_distance.max(inter_distance))
            .filter(|score| score.is_finite())
            .unwrap_or(0.0)
    }
}

/// The sum of the silhouettes of `tile_points` under each partition, with one SIMD lane per point.
#[inline(always)]
fn sum_tile_scores<S: Simd>(
    simd: S,
    values: &[f32],
    point_count: usize,
    tile_points: std::ops::Range<usize>,
    partitions: &[Partition],
) -> Vec<f64> {
    let dimension = values.len() / point_count;
    let zero = [f32x16::splat(simd, 0.0); VECTORS_PER_TILE];
    let mut columns = vec![zero; dimension];
    for (slot, point) in tile_points.clone().enumerate() {
        for (column, &value) in columns.iter_mut().zip(&values[point * dimension..]) {
            column[slot / LANES][slot % LANES] = value;
        }
    }
    let mut sums: Vec<_> =
        partitions.iter().map(|partition| vec![zero; partition.sizes.len()]).collect();
    for other in 0..point_count {
        let mut distances = zero;
        for (column, &value) in columns.iter().zip(&values[other * dimension..]) {
            for (distance, &coordinates) in distances.iter_mut().zip(column) {
                let difference = coordinates - value;
                *distance = difference.mul_add(difference, *distance);
            }
        }
        for distance in &mut distances {
            *distance = distance.sqrt();
        }
        for (sums, partition) in sums.iter_mut().zip(partitions) {
            for (sum, distance) in sums[partition.clusters[other]].iter_mut().zip(distances) {
                *sum += distance;
            }
        }
    }
    let sum_scores = |(partition, sums): (&Partition, &Vec<[f32x16<S>; VECTORS_PER_TILE]>)| {
        let score = |(slot, point): (usize, usize)| {
            partition.score_point(point, |cluster| sums[cluster][slot / LANES][slot % LANES])
        };
        tile_points.clone().enumerate().map(score).sum()
    };
    partitions.iter().zip(&sums).map(sum_scores).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("metrics");
        let labels = Labels::from_clusters(&oracle.read_indices("labels_pred"));
        let score = silhouette(oracle.read_matrix_f32("points").view(), &labels, Seed(0)).unwrap();
        oracle.assert_close("silhouette", &[score], 1e-5);
    }

    #[test]
    fn singletons_score_zero_and_trivial_partitions_have_no_score() {
        let points = array![[0.0], [0.0], [4.0]];
        let scores = silhouettes(points.view(), &[&[7, 7, 2], &[1, 1, 1], &[0, 1, 2]], Seed(0));
        assert_eq!(scores, Ok(vec![Some(2.0 / 3.0), None, None]));
    }
}
