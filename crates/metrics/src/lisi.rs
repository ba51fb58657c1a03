//! The local inverse Simpson's index (Korsunsky et al. 2019): the effective number of batches among a point's
//! neighbours in an embedding, with kernel weights calibrated to a perplexity of 30.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Labels, Seed, median};
use tissuegraph_linalg::Neighbors;

use crate::MetricError;
use crate::error::{check_finite, check_lengths};

/// The sample size is limited to this many pairwise distances, but is at least [`MIN_SAMPLE_SIZE`].
const MAX_PAIR_COUNT: usize = 20_000 * 20_000;
const MIN_SAMPLE_SIZE: usize = 1000;
const PERPLEXITY: f64 = 30.0;

/// iLISI summarised over the spots: from 1 for separated batches up to the number of batches for perfect mixing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LisiSummary {
    /// The median, which is the conventional summary.
    pub median: f64,
    /// The mean.
    pub mean: f64,
}

/// The mixing of batches in an embedding. Rows without a batch are excluded. Above 20,000 rows, a random sample of at
/// least 1,000 is scored, each by its neighbours among all rows.
///
/// # Errors
/// [`MetricError::LengthMismatch`] unless there is one label per row, [`MetricError::NoLabeledSpots`] if fewer than two rows
/// have a batch, and [`MetricError::NotFinite`] if one of those rows contains NaN or an infinite value.
pub fn ilisi(
    points: ArrayView2<f32>,
    batches: &Labels,
    seed: Seed,
) -> Result<LisiSummary, MetricError> {
    ilisi_of_sample(
        points,
        batches,
        (MAX_PAIR_COUNT / points.nrows().max(1)).max(MIN_SAMPLE_SIZE),
        seed,
    )
}

/// As [`ilisi`], over at most `sample_size` rows, in `O(sample_size · rows)` time.
///
/// # Errors
/// As for [`ilisi`].
pub fn ilisi_of_sample(
    points: ArrayView2<f32>,
    batches: &Labels,
    sample_size: usize,
    seed: Seed,
) -> Result<LisiSummary, MetricError> {
    check_lengths(points.nrows(), batches.len())?;
    let (rows, codes): (Vec<_>, Vec<_>) = batches.iter_labeled().unzip();
    if rows.len() < 2 {
        return Err(MetricError::NoLabeledSpots);
    }
    let selected = (rows.len() < points.nrows()).then(|| points.select(Axis(0), &rows));
    let points = selected.as_ref().map_or(points.view(), |selected| selected.view());
    check_finite(points)?;
    let scores =
        compute_point_scores(points, &codes, &seed.sample("lisi", rows.len(), sample_size));
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    Ok(LisiSummary { median: median(scores).ok_or(MetricError::NoLabeledSpots)?, mean })
}

fn compute_point_scores(points: ArrayView2<f32>, batches: &[u32], queries: &[usize]) -> Vec<f64> {
    let perplexity = PERPLEXITY.min(batches.len() as f64 / 3.0);
    let neighbor_count = (3 * PERPLEXITY as usize).min(batches.len()) - 1;
    let neighbors = Neighbors::search_exact_for_rows(points, neighbor_count, queries);
    let score_point = |point| {
        let weights = calibrate_weights(neighbors.distances(point), perplexity);
        let neighbor_batches =
            neighbors.indices(point).iter().map(|&neighbor| batches[neighbor as usize]);
        let mut batch_weights: Vec<(u32, f64)> = neighbor_batches.zip(weights).collect();
        batch_weights.sort_by_key(|entry| entry.0);
        let sum_weights =
            |batch_weights: &[(u32, f64)]| batch_weights.iter().map(|entry| entry.1).sum::<f64>();
        1.0 / batch_weights
            .chunk_by(|a, b| a.0 == b.0)
            .map(|batch_weights| sum_weights(batch_weights).powi(2))
            .sum::<f64>()
    };
    (0..queries.len()).into_par_iter().map(score_point).collect()
}

/// `softmax(−β · distance)` for ascending distances, with β found by bisection to match `perplexity`.
fn calibrate_weights(distances: &[f32], perplexity: f64) -> Vec<f64> {
    let shifted_distances: Vec<f64> =
        distances.iter().map(|&distance| f64::from(distance - distances[0])).collect();
    let mut weights = vec![0.0; shifted_distances.len()];
    let (mut beta, mut low, mut high) = (1.0, 0.0, f64::INFINITY);
    for _ in 0..=50 {
        weights
            .iter_mut()
            .zip(&shifted_distances)
            .for_each(|(weight, distance)| *weight = (-beta * distance).exp());
        let total: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);
        let mean_distance: f64 = weights
            .iter()
            .zip(&shifted_distances)
            .map(|(weight, distance)| weight * distance)
            .sum();
        match total.ln() + beta * mean_distance - perplexity.ln() {
            entropy_error if entropy_error > 1e-5 => low = beta,
            entropy_error if entropy_error < -1e-5 => high = beta,
            _ => break,
        }
        beta = if high.is_finite() { low.midpoint(high) } else { 2.0 * beta };
    }
    weights
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("metrics");
        let batches = oracle.read_indices("batch");
        let queries = Vec::from_iter(0..batches.len());
        let scores =
            compute_point_scores(oracle.read_matrix_f32("embedding").view(), &batches, &queries);
        oracle.assert_close("lisi", &scores, 1e-4);
    }

    #[test]
    fn a_sample_is_scored_against_all_points() {
        // The batches alternate in long runs, which would appear mixed if neighbours were searched only within the
        // sample.
        let line = Array2::from_shape_fn((4000, 1), |(row, _)| row as f32);
        let batches = Labels::from_clusters(&Vec::from_iter((0..4000).map(|row| row / 400 % 2)));
        assert!(ilisi_of_sample(line.view(), &batches, 100, Seed(0)).unwrap().median < 1.001);
    }

    #[test]
    fn separated_batches_score_one_and_interleaved_batches_two() {
        let line = Array2::from_shape_fn((60, 1), |(row, _)| (row + row / 30 * 1000) as f32);
        let median = |batch: fn(u32) -> u32| {
            let batches = Labels::from_clusters(&(0..60).map(batch).collect::<Vec<_>>());
            ilisi(line.view(), &batches, Seed(0)).unwrap().median
        };
        assert!(median(|row| row / 30) < 1.001);
        assert!(median(|row| row % 2) > 1.95);
    }
}
