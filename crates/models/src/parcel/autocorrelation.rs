//! The spatial autocorrelation of component scores, from which Parcel estimates its parameters.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use tissuegraph_linalg::{blocks::reduce_blocks, column_means};

use super::NeighborGraph;

/// The autocorrelation is estimated on this many leading columns, around at most this many spots.
const MAX_COLUMN_COUNT: usize = 8;
const MAX_SAMPLE_SIZE: usize = 20_000;
/// The graph distance, in edges, over which the decay of the autocorrelation is measured.
const MAX_LAG: usize = 4;
/// A longer correlation length, in edges, adds no diffusion steps.
const MAX_CORRELATION_LENGTH: f64 = 7.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct SpatialAutocorrelation {
    /// The correlation between neighbours, which estimates the signal fraction of the variance.
    first_lag: f64,
    /// The correlation between spots that are [`MAX_LAG`] edges apart.
    last_lag: f64,
}

impl SpatialAutocorrelation {
    /// The autocorrelation of the leading columns of `scores`, by breadth-first search from a sample of nodes.
    pub fn estimate(graph: &NeighborGraph, scores: ArrayView2<f32>) -> Self {
        let leading = scores.slice(s![.., ..MAX_COLUMN_COUNT.min(scores.ncols())]);
        let means: Array1<f32> = column_means(leading).iter().map(|&mean| mean as f32).collect();
        let centered = graph.to_node_order(leading) - means;
        let stride = scores.nrows().div_ceil(MAX_SAMPLE_SIZE);
        // Lags × 2: the sum of the products, and the number of pairs.
        let sum_block = |indices: Range<usize>| {
            let mut sums = Array2::<f64>::zeros((MAX_LAG + 1, 2));
            let mut visited_from = vec![u32::MAX; scores.nrows()];
            for source in indices.map(|index| index * stride) {
                let mut frontier = vec![source as u32];
                visited_from[source] = source as u32;
                for mut lag_sums in sums.axis_iter_mut(Axis(0)) {
                    let multiply =
                        |&node: &u32| centered.row(source).dot(&centered.row(node as usize));
                    lag_sums[0] += f64::from(frontier.iter().map(multiply).sum::<f32>());
                    lag_sums[1] += frontier.len() as f64;
                    let neighbors =
                        frontier.iter().flat_map(|&node| graph.get_neighborhood(node as usize));
                    let is_unvisited = |node: &u32| {
                        std::mem::replace(&mut visited_from[*node as usize], source as u32)
                            != source as u32
                    };
                    frontier = neighbors.copied().filter(is_unvisited).collect();
                }
            }
            sums
        };
        let sums =
            reduce_blocks(0..scores.nrows().div_ceil(stride), 1024, &sum_block, &|a, b| a + b);
        let correlate =
            |lag: usize| sums[(lag, 0)] / sums[(lag, 1)] / (sums[(0, 0)] / sums[(0, 1)]);
        // The lower bounds also replace the NaN of constant scores, or of a lag without pairs.
        let first_lag = Some(correlate(1)).filter(|value| *value > 0.01).unwrap_or(0.01).min(1.0);
        Self { first_lag, last_lag: correlate(MAX_LAG).max(first_lag * 1e-3).min(first_lag) }
    }

    /// The number of diffusion steps. Like the width of a Wiener filter, it grows with `√(noise / signal)` and with
    /// the correlation length. The length and the result are capped to preserve thin domains.
    pub fn estimate_step_count(self) -> f64 {
        let length = ((MAX_LAG - 1) as f64 / (self.first_lag / self.last_lag).ln())
            .min(MAX_CORRELATION_LENGTH);
        (0.7 * length * (1.0 / self.first_lag - 1.0).sqrt() - 0.6).clamp(0.0, 12.0)
    }

    /// The composition's fraction of the embedding's variance. It rises from 0 to 0.85 as the noise rises from 40%
    /// to 55% of the scores' variance.
    pub fn estimate_composition_fraction(self) -> f64 {
        0.85 * ((1.0 - self.first_lag - 0.4) / 0.15).clamp(0.0, 1.0)
    }
}
