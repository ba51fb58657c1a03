//! How well the predicted proportions of one cell type discriminate an annotated region.

use serde::{Deserialize, Serialize};

/// The scores of one cell type against one region. A ratio with denominator 0 is `None`.
///
/// ```
/// use tissuegraph_metrics::RegionScores;
///
/// let scores = RegionScores::from_spots([(true, 0.5), (false, 0.25), (false, 0.25)]).unwrap();
/// assert_eq!((scores.auc, scores.odds_ratio, scores.sum_ratio), (1.0, Some(3.0), Some(1.0)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegionScores {
    /// The area under the ROC curve: the probability that a spot inside the region has a higher proportion than one
    /// outside, with ties counted as ½.
    pub auc: f64,
    /// `(S₁ / (n₁ − S₁)) / (S₀ / (n₀ − S₀))`, for the summed proportions `S` of the `n` spots inside (1) and outside
    /// (0).
    pub odds_ratio: Option<f64>,
    /// `S₁ / S₀`.
    pub sum_ratio: Option<f64>,
}

impl RegionScores {
    /// The scores from `(is_inside, proportion)` pairs; `None` unless there are spots both inside and outside. Spots
    /// whose proportion is NaN are excluded.
    pub fn from_spots(spots: impl IntoIterator<Item = (bool, f64)>) -> Option<Self> {
        let mut spots: Vec<_> = spots.into_iter().filter(|spot| !spot.1.is_nan()).collect();
        spots.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let (mut counts, mut sums, mut u_statistic) = ([0.0; 2], [0.0; 2], 0.0);
        for tied in spots.chunk_by(|a, b| a.1 == b.1) {
            let inside_count = tied.iter().filter(|spot| spot.0).count() as f64;
            let tied_counts = [tied.len() as f64 - inside_count, inside_count];
            u_statistic += inside_count * (counts[0] + tied_counts[0] / 2.0);
            counts = [0, 1].map(|group| counts[group] + tied_counts[group]);
            sums = [0, 1].map(|group| sums[group] + tied_counts[group] * tied[0].1);
        }
        let divide = |a: f64, b: f64| (b > 0.0).then(|| a / b);
        Some(Self {
            auc: divide(u_statistic, counts[0] * counts[1])?,
            odds_ratio: divide(sums[1] * (counts[0] - sums[0]), sums[0] * (counts[1] - sums[1])),
            sum_ratio: divide(sums[1], sums[0]),
        })
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("metrics");
        let inside = oracle.read_indices("auc_region").into_iter().map(|flag| flag == 1);
        let scores = RegionScores::from_spots(inside.zip(oracle.read_values("auc_score"))).unwrap();
        oracle.assert_close("auc", &[scores.auc], 1e-9);
        assert_eq!(RegionScores::from_spots([(true, 0.5), (false, f64::NAN)]), None);
    }
}
