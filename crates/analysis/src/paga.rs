//! Partition-based graph abstraction (Wolf et al. 2019), as scanpy's `paga` computes it.

use ndarray::{Array2, ArrayView2};
use tissuegraph_data::{DataError, Labels, median};
use tissuegraph_linalg::Neighbors;

use crate::AnalysisError;
use crate::error::count_group_sizes;

/// The connectivity of groups in a k-nearest-neighbour graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Paga {
    /// Each group's number of spots.
    pub sizes: Vec<usize>,
    /// Groups × groups, symmetric: the ratio of observed to expected edges between two groups,
    /// capped at 1.
    pub connectivities: Array2<f64>,
    /// The edges of the maximum spanning forest, sorted, each with its lower group first.
    pub spanning_tree: Vec<(usize, usize)>,
}

impl Paga {
    /// Validates `labels` as groups, so that a job can fail before a long computation.
    ///
    /// # Errors
    /// [`AnalysisError::NoLabeledSpots`] or [`AnalysisError::TooManyGroups`].
    pub fn validate_labels(labels: &Labels) -> Result<(), AnalysisError> {
        count_group_sizes(labels, labels.len()).map(drop)
    }

    /// With `nₐ` spots in group `a`, `eₐ` edges leaving them, and `eₐᵦ` edges between `a` and `b` in either
    /// direction, connectivity is `min(1, eₐᵦ (n − 1) / (eₐ nᵦ + eᵦ nₐ))`. Unlabelled spots are ignored.
    /// This takes `O(edges + groups² log groups)` time.
    ///
    /// # Errors
    /// If `labels` has no or too many groups, or does not have one row per spot.
    pub fn from_neighbors(neighbors: &Neighbors, labels: &Labels) -> Result<Self, AnalysisError> {
        let sizes = count_group_sizes(labels, neighbors.len())?;
        let mut edges = Array2::<f64>::zeros((sizes.len(), sizes.len()));
        for (spot, source) in labels.iter_labeled() {
            let targets =
                neighbors.indices(spot).iter().filter_map(|&other| labels.codes()[other as usize]);
            targets.for_each(|target| edges[(source as usize, target as usize)] += 1.0);
        }
        let out_degrees = edges.sum_axis(ndarray::Axis(1));
        let labeled_count = sizes.iter().sum::<usize>() as f64;
        let ratios = Array2::from_shape_fn(edges.dim(), |(a, b)| {
            let observed = edges[(a, b)] + edges[(b, a)];
            let expected = (out_degrees[a] * sizes[b] as f64 + out_degrees[b] * sizes[a] as f64)
                / (labeled_count - 1.0);
            if a == b || observed == 0.0 { 0.0 } else { observed / expected }
        });
        // Many connectivities reach the cap; the uncapped ratios break those ties.
        let backbone = find_maximum_spanning_forest(&ratios);
        Ok(Self {
            sizes,
            spanning_tree: backbone,
            connectivities: ratios.mapv(|ratio| ratio.min(1.0)),
        })
    }

    /// Groups × 2 node positions: the median of each group's spots in a spots × 2 embedding, then
    /// pushed apart where nodes would overlap.
    ///
    /// # Errors
    /// If `labels` has no or too many groups, or `embedding` is not spots × 2.
    pub fn compute_layout(
        labels: &Labels,
        embedding: ArrayView2<f32>,
    ) -> Result<Array2<f64>, AnalysisError> {
        count_group_sizes(labels, embedding.nrows())?;
        DataError::check_length("the transposed embedding", embedding.ncols(), 2)?;
        let find_median_position = |spots: &Vec<usize>| {
            [0, 1].map(|axis| {
                median(spots.iter().map(|&spot| embedding[(spot, axis)])).unwrap_or(0.0)
            })
        };
        let mut positions: Vec<_> = labels.group_rows().iter().map(find_median_position).collect();
        let get_span = |axis: usize| {
            let iter_coordinates = || positions.iter().map(|position| position[axis]);
            iter_coordinates().fold(f64::MIN, f64::max)
                - iter_coordinates().fold(f64::MAX, f64::min)
        };
        let min_distance =
            0.6 * get_span(0).max(get_span(1)).max(1.0) / (positions.len() as f64).sqrt();
        for _ in 0..50 {
            for (a, b) in (0..positions.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                // The jitter gives coincident nodes a direction in which to separate.
                let jitter = [1e-9 * (a % 3) as f64, 1e-9];
                let [x, y] =
                    [0, 1].map(|axis| positions[a][axis] - positions[b][axis] + jitter[axis]);
                let displacement = (min_distance / (x * x + y * y).sqrt() - 1.0).max(0.0) / 2.0;
                positions[a] =
                    [positions[a][0] + displacement * x, positions[a][1] + displacement * y];
                positions[b] =
                    [positions[b][0] - displacement * x, positions[b][1] - displacement * y];
            }
        }
        Ok(positions.into())
    }
}

/// The maximum spanning forest, by Kruskal's algorithm.
fn find_maximum_spanning_forest(weights: &Array2<f64>) -> Vec<(usize, usize)> {
    let mut edges: Vec<_> =
        weights.indexed_iter().filter(|((a, b), weight)| a < b && **weight > 0.0).collect();
    edges.sort_by(|a, b| b.1.total_cmp(a.1));
    let mut components: Vec<_> = (0..weights.nrows()).collect();
    let mut forest = Vec::new();
    for ((a, b), _) in edges {
        let (target_component, source_component) = (components[a], components[b]);
        if target_component != source_component {
            components
                .iter_mut()
                .filter(|component| **component == source_component)
                .for_each(|component| *component = target_component);
            forest.push((a, b));
        }
    }
    forest.sort_unstable();
    forest
}
