//! Selection of the cluster count by stability: at a well-supported count, ensemble members that use different columns
//! still agree.

use std::ops::RangeInclusive;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use tissuegraph_data::{Progress, Seed, Silent};
use tissuegraph_metrics::adjusted_rand_index;

use super::ensemble::Ensemble;
use crate::{ClusterError, CountScore};

const MAX_SAMPLE_SIZE: usize = 10_000;
const DIMENSION_COUNT: usize = 5;

/// The score of each count `k` that can be fitted: the members' mean pairwise ARI, multiplied by `1 − 1/k` because
/// coarse partitions agree trivially, minus a [penalty](compute_cluster_count_penalty).
pub(crate) fn score_counts(
    points: ArrayView2<f32>,
    counts: RangeInclusive<usize>,
    seed: Seed,
    progress: &dyn Progress,
) -> Result<Vec<CountScore>, ClusterError> {
    let sample = points.select(Axis(0), &seed.sample("count", points.nrows(), MAX_SAMPLE_SIZE));
    let ensemble = Ensemble::new(sample.view());
    let assign_labels = |member: &Array2<f32>| ensemble.centered.assign_labels(member.view());
    let score_count = |count: usize| {
        let members = ensemble.fit(count, 0, DIMENSION_COUNT, &Silent).unwrap_or_default();
        let labelings: Vec<_> =
            members.iter().filter(|member| member.nrows() == count).map(assign_labels).collect();
        let mut agreements = Vec::new();
        for (index, labels) in labelings.iter().enumerate() {
            for other_labels in &labelings[..index] {
                agreements.push(adjusted_rand_index(labels, other_labels)?);
            }
        }
        progress.advance()?;
        let (stability, cluster_count) =
            (agreements.iter().sum::<f64>() / agreements.len() as f64, count as f64);
        let score = stability * (1.0 - 1.0 / cluster_count)
            - compute_cluster_count_penalty(cluster_count, sample.nrows());
        Ok((!agreements.is_empty()).then_some(CountScore { count, score }))
    };
    progress.begin("Selecting the cluster count", counts.clone().count());
    (*counts.start()..counts.end() + 1)
        .into_par_iter()
        .with_max_len(1)
        .map(score_count)
        .filter_map(Result::transpose)
        .collect()
}

/// Partitions into many small clusters agree through proximity alone, and more so with fewer points. Counts above `1.2
/// · point_count^(1/5)` are therefore penalised.
fn compute_cluster_count_penalty(cluster_count: f64, point_count: usize) -> f64 {
    let unpenalized_count = 1.2 * (point_count as f64).powf(0.2);
    0.2 * (cluster_count / unpenalized_count).ln().max(0.0).powi(2)
}
