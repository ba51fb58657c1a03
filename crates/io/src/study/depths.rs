//! The default minimum total count of a spot.

use super::counts::Counts;
use crate::Needs;

/// See [`Needs::min_counts`]. The typical depth is the count-weighted median, so that a background of near-empty bins
/// does not lower the threshold.
pub fn compute_min_counts(counts: &Counts, depths: &[f64], rows: &[usize], needs: Needs) -> f64 {
    if !counts.is_integer || needs.min_counts <= 1.0 {
        return needs.min_counts.min(f64::MIN_POSITIVE);
    }
    let is_shallow = |depth: &f64| *depth < 10.0 * needs.min_counts;
    let depths = rows.iter().map(|&row| depths[row]);
    let mut remaining_count = depths.clone().sum::<f64>() / 2.0;
    let mut shallow_depths: Vec<_> = depths.filter(is_shallow).collect();
    shallow_depths.sort_unstable_by(f64::total_cmp);
    let typical_depth = shallow_depths.into_iter().find(|depth| {
        remaining_count -= depth;
        remaining_count <= 0.0
    });
    typical_depth.map_or(needs.min_counts, |typical_depth| (typical_depth / 10.0).floor().max(1.0))
}
