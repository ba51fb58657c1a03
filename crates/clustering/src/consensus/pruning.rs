//! Pruning of boundary components. Spatial smoothing mixes the two sides of a domain boundary, and a mixture allocates
//! components to such mixed spots before it fits a rare domain. A boundary component is identified by lying between two
//! other components.

use ndarray::s;

use crate::kmeans::compute_means;
use crate::mixture::EmSolution;

/// A component's importance is its squared distance from a convex combination of two others, times its size to this
/// power. At 0 every outlier would be retained; at 1 size would count fully, as in the likelihood.
const SIZE_EXPONENT: f64 = 0.75;

/// The indices of the `component_count` components that remain after those nearest to a convex combination of others
/// are removed. `transform_distance` is applied to each squared distance.
pub(super) fn prune_components(
    solution: &EmSolution,
    component_count: usize,
    transform_distance: fn(f64) -> f64,
) -> Vec<usize> {
    // μ_aᵀ Σ⁻¹ μ_b, from which every Mahalanobis distance follows.
    let slopes = solution.weights.slice(s![.., 1..]).mapv(f64::from);
    let products = slopes.dot(&compute_means(&solution.sums).t());
    let squared_distance =
        |a: usize, b: usize| products[(a, a)] + products[(b, b)] - 2.0 * products[(a, b)];
    let distance_to_segment = |point: usize, from: usize, to: usize| {
        let projection = (squared_distance(from, point) + squared_distance(from, to)
            - squared_distance(to, point))
            / 2.0;
        let fraction =
            (projection / squared_distance(from, to).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        squared_distance(from, point)
            - fraction * (2.0 * projection - fraction * squared_distance(from, to))
    };

    let mut retained: Vec<usize> = (0..products.nrows()).collect();
    while retained.len() > component_count {
        let compute_importance = |&component: &usize| {
            let others = retained.iter().copied().filter(|&other| other != component);
            let nearest = others
                .clone()
                .min_by(|&a, &b| {
                    squared_distance(component, a).total_cmp(&squared_distance(component, b))
                })
                .unwrap_or(component);
            let min_distance = others
                .map(|other| distance_to_segment(component, nearest, other))
                .fold(f64::MAX, f64::min);
            transform_distance(min_distance) * solution.sums[(component, 0)].powf(SIZE_EXPONENT)
        };
        let least_important =
            retained.iter().map(compute_importance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        retained.remove(least_important.map_or(0, |(index, _)| index));
    }
    retained
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;
    use crate::mixture::{Tolerance, WhitenedPoints};

    #[test]
    fn a_large_boundary_component_is_pruned_before_a_small_distinct_one() {
        let centers = array![[0.0, 0.0], [20.0, 0.0], [10.0, 0.0], [0.0, 10.0]];
        let labels: Vec<u32> = [100, 100, 50, 4]
            .into_iter()
            .zip(0..)
            .flat_map(|(size, label)| vec![label; size])
            .collect();
        let points = Array2::from_shape_fn((labels.len(), 2), |(row, axis)| {
            centers[(labels[row] as usize, axis)] + (row >> axis & 1) as f32
        });
        let whitened = WhitenedPoints::new(points.view());
        let solution =
            whitened.run_em(whitened.blocks.sum_by_label(&labels, 4), Tolerance::PerPoint(1.0));
        assert_eq!(prune_components(&solution.unwrap(), 3, |distance| distance), [0, 1, 3]);
    }
}
