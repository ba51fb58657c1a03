//! mclust's initialisation: model-based hierarchical agglomeration. A group of `n` points with scatter matrix `W` costs
//! `n · log(det(W / n) + (tr W + α) / n)`, and the pair whose union increases the cost least is merged.
//!
//! A merge can lower the costs of other pairs, which rules out the nearest-neighbour chain algorithm. The full cost
//! matrix and each row's minimum are therefore stored, which is quadratic in a sample of bounded size.

use nalgebra::{DMatrix, DVector};
use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::whitening::Whitening;

/// From this dimension on, the determinant is negligible compared with the trace.
const MIN_TRACE_ONLY_DIMENSION: usize = 10;

/// The merges in order, with each group identified by its first point. One tree serves every cluster count.
pub(crate) struct MergeTree(Vec<(usize, usize)>);

impl MergeTree {
    pub fn from_points(points: ArrayView2<f32>) -> Self {
        let Whitening { points, variances, .. } = Whitening::fit(points);
        let (point_count, dimension) = points.dim();
        // U S^½, where S² = (n − 1) · variances and the columns of `points` have length √n.
        let scales = variances.mapv(|variance| {
            (variance * (point_count - 1) as f64).powf(0.25) / (point_count as f64).sqrt()
        });
        let points = points * scales;
        let alpha =
            (points.pow2().sum() / (point_count * dimension.max(1)) as f64).max(f64::EPSILON);
        let create_singleton = |point: ndarray::ArrayView1<f64>| Group {
            size: 1.0,
            mean: DVector::from_iterator(dimension, point.iter().copied()),
            trace: 0.0,
            scatter: (dimension < MIN_TRACE_ONLY_DIMENSION)
                .then(|| DMatrix::zeros(dimension, dimension)),
            cost: alpha.ln(),
        };
        Self(agglomerate(points.outer_iter().map(create_singleton).collect(), alpha))
    }

    /// Each point's group when `group_count` groups remain, indexed in the order of their first points.
    pub fn cut(&self, group_count: usize) -> Vec<u32> {
        let point_count = self.0.len() + 1;
        let mut parents = vec![None; point_count];
        self.0[..point_count - group_count]
            .iter()
            .for_each(|&(target, source)| parents[source] = Some(target));
        let (mut labels, mut new_labels) = (Vec::with_capacity(point_count), 0..);
        for parent in parents {
            labels.extend(parent.map(|parent| labels[parent]).or_else(|| new_labels.next()));
        }
        labels
    }
}

struct Group {
    size: f64,
    mean: DVector<f64>,
    trace: f64,
    scatter: Option<DMatrix<f64>>,
    cost: f64,
}

impl Group {
    fn compute_squared_distance(&self, other: &Self) -> f64 {
        let pairs = self.mean.as_slice().iter().zip(other.mean.as_slice());
        pairs.map(|(a, b)| (a - b) * (a - b)).sum()
    }

    /// The weight of the difference between the means in the scatter of the union.
    fn compute_between_weight(&self, other: &Self) -> f64 {
        self.size * other.size / (self.size + other.size)
    }

    fn compute_merged_trace(&self, other: &Self) -> f64 {
        self.trace
            + other.trace
            + self.compute_between_weight(other) * self.compute_squared_distance(other)
    }

    fn compute_merged_scatter(&self, other: &Self) -> Option<DMatrix<f64>> {
        let mut scatter = self.scatter.as_ref()? + other.scatter.as_ref()?;
        let difference = &self.mean - &other.mean;
        scatter.ger(self.compute_between_weight(other), &difference, &difference, 1.0);
        Some(scatter)
    }

    fn compute_merged_cost(&self, other: &Self, alpha: f64) -> f64 {
        let size = self.size + other.size;
        let is_full_rank = size > self.mean.len() as f64;
        let scatter = if is_full_rank { self.compute_merged_scatter(other) } else { None };
        let determinant = scatter.map_or(0.0, |scatter| (scatter / size).determinant().max(0.0));
        size * (determinant + (self.compute_merged_trace(other) + alpha) / size).ln()
    }

    fn compute_cost_increase(&self, other: &Self, alpha: f64) -> f64 {
        // Identical rows are merged first.
        if self.trace + other.trace == 0.0 && self.mean.as_slice() == other.mean.as_slice() {
            return f64::MIN;
        }
        self.compute_merged_cost(other, alpha) - self.cost - other.cost
    }

    fn merge(&self, other: &Self, alpha: f64) -> Self {
        let size = self.size + other.size;
        Self {
            size,
            mean: &self.mean + (&other.mean - &self.mean) * (other.size / size),
            trace: self.compute_merged_trace(other),
            scatter: self.compute_merged_scatter(other),
            cost: self.compute_merged_cost(other, alpha),
        }
    }
}

/// The costs of merging one group with each later group, and their minimum.
struct CostRow {
    first_column: usize,
    costs: Vec<f64>,
    min_cost: f64,
    partner: usize,
}

impl CostRow {
    fn new(first_column: usize, costs: Vec<f64>) -> Self {
        let mut row = Self { first_column, costs, min_cost: f64::INFINITY, partner: first_column };
        row.rescan();
        row
    }

    fn rescan(&mut self) {
        self.min_cost = f64::INFINITY;
        for (other, &cost) in (self.first_column..).zip(&self.costs) {
            if cost < self.min_cost {
                (self.min_cost, self.partner) = (cost, other);
            }
        }
    }

    fn set_cost(&mut self, other: usize, cost: f64) {
        self.costs[other - self.first_column] = cost;
        if (cost, other) <= (self.min_cost, self.partner) {
            (self.min_cost, self.partner) = (cost, other);
        } else if other == self.partner {
            // `min_cost` remains a lower bound. The row is rescanned only if it becomes the global minimum.
            self.partner = STALE;
        }
    }
}

/// The `partner` of a row whose `min_cost` is only a lower bound.
const STALE: usize = 0;

fn agglomerate(mut groups: Vec<Group>, alpha: f64) -> Vec<(usize, usize)> {
    let point_count = groups.len();
    let build_row = |index: usize| {
        let costs = groups[index + 1..]
            .iter()
            .map(|other| groups[index].compute_cost_increase(other, alpha));
        CostRow::new(index + 1, costs.collect())
    };
    let mut rows: Vec<CostRow> = (0..point_count).into_par_iter().map(build_row).collect();
    let (mut active, mut merges) =
        ((0..point_count).collect::<Vec<_>>(), Vec::with_capacity(point_count));
    while active.len() > 1 {
        let select_cheaper = |best: usize, &index: &usize| {
            if rows[index].min_cost < rows[best].min_cost { index } else { best }
        };
        let target = active.iter().fold(active[0], select_cheaper);
        let source = rows[target].partner;
        if source == STALE {
            rows[target].rescan();
            continue;
        }
        merges.push((target, source));
        groups[target] = groups[target].merge(&groups[source], alpha);
        active.retain(|&index| index != source);
        for &other in &active {
            if other < source {
                rows[other].set_cost(source, f64::INFINITY);
            }
            if other != target {
                let cost = groups[target].compute_cost_increase(&groups[other], alpha);
                rows[other.min(target)].set_cost(other.max(target), cost);
            }
        }
    }
    merges
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("mclust");
        let tree = MergeTree::from_points(oracle.read_matrix_f32("points").view());
        let merges: Vec<u32> = tree.0.iter().flat_map(|&(a, b)| [a as u32, b as u32]).collect();
        assert_eq!(merges, oracle.read_indices("merges"));
        assert_eq!(tree.cut(5), oracle.read_indices("init_labels"));
    }

    #[test]
    fn identical_rows_merge_first() {
        let points = Array2::from_shape_fn((9, 2), |(row, column)| ((row % 3) << column) as f32);
        assert_eq!(MergeTree::from_points(points.view()).cut(3), [0, 1, 2, 0, 1, 2, 0, 1, 2]);
    }
}
