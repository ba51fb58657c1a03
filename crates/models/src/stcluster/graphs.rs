//! stCluster's spatial graph, and the cell-type-aware graph that the embedding should reconstruct.

use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Rng, SparseMatrix, sparse};
use tissuegraph_spatial_graph::{Space, symmetrized, with_loops};

use crate::ModelError;
use crate::error::Result;

/// The rule that connects spots: `neighbor_count` nearest neighbours if set, otherwise a `radius`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NeighborRule {
    #[serde(rename = "radius")]
    pub(super) radius: Option<f64>,
    #[serde(rename = "neighbours")]
    pub(super) neighbor_count: Option<usize>,
}

impl NeighborRule {
    /// The graph with self-loops. Row `i` lists the sources of the edges into spot `i`.
    pub(super) fn build_graph(self, space: &Space) -> Result<SparseMatrix> {
        const MAX_NEIGHBOR_COUNT: usize = 300;
        if let Some(neighbor_count) = self.neighbor_count {
            return Ok(with_loops(&sparse::transpose(&space.nearest(neighbor_count).to_matrix())));
        }
        let radius = self.radius.unwrap_or_else(|| 1.05 * space.estimate_spacing(5));
        let probes: Vec<usize> =
            (0..space.len()).step_by(space.len().div_ceil(100).max(1)).collect();
        let neighbors = space.find_nearest_for_spots(MAX_NEIGHBOR_COUNT + 1, &probes);
        let exceeds_limit = |probe: &usize| {
            neighbors
                .distances(*probe)
                .get(MAX_NEIGHBOR_COUNT)
                .is_some_and(|&distance| f64::from(distance) <= radius)
        };
        if (0..probes.len()).filter(exceeds_limit).count() * 10 > probes.len() {
            return Err(ModelError::RadiusTooLarge {
                radius,
                max_neighbor_count: MAX_NEIGHBOR_COUNT,
            });
        }
        Ok(with_loops(&space.build_radius_graph(radius)))
    }
}

/// The directed `knn_graph` with self-loops, without `pruned_fraction` of the edges between different `cell_types`.
pub(super) fn build_target_graph(
    knn_graph: &SparseMatrix,
    cell_types: &[u32],
    pruned_fraction: f64,
    rng: &mut Rng,
) -> SparseMatrix {
    let neighborhoods = with_loops(&symmetrized(knn_graph));
    let cell_types = smooth_labels(&neighborhoods, cell_types);
    let edges = knn_graph.iter().map(|(_, edge)| edge);
    let (mut retained_edges, mut crossing_edges): (Vec<_>, Vec<_>) = edges
        .partition(|&(source, target)| cell_types[source as usize] == cell_types[target as usize]);
    let pruned_count = (pruned_fraction * crossing_edges.len() as f64) as usize;
    crossing_edges.shuffle(rng);
    retained_edges.extend(&crossing_edges[pruned_count..]);

    let mut adjacency_lists: Vec<Vec<u32>> =
        (0..cell_types.len() as u32).map(|spot| vec![spot]).collect();
    let mut is_connected = vec![false; cell_types.len()];
    for (source, target) in retained_edges {
        adjacency_lists[source as usize].push(target);
        (is_connected[source as usize], is_connected[target as usize]) = (true, true);
    }
    for spot in (0..cell_types.len()).filter(|&spot| !is_connected[spot]) {
        let neighbors: Vec<u32> = sparse::get_row(&neighborhoods, spot)
            .0
            .iter()
            .copied()
            .filter(|&neighbor| neighbor as usize != spot)
            .collect();
        adjacency_lists[spot].extend(neighbors.choose(rng));
    }
    sparse::from_rows(knn_graph.shape(), |spot, row| {
        row.extend(adjacency_lists[spot].iter().map(|&neighbor| (neighbor, 1.0)))
    })
}

/// Majority vote: each spot takes the label of more than half of its neighbourhood, or keeps its own.
fn smooth_labels(neighborhoods: &SparseMatrix, labels: &[u32]) -> Vec<u32> {
    let find_majority = |spot: usize| {
        let mut votes: Vec<u32> =
            sparse::iter_row(neighborhoods, spot).map(|(neighbor, _)| labels[neighbor]).collect();
        votes.sort_unstable();
        votes
            .chunk_by(u32::eq)
            .find(|group| 2 * group.len() > votes.len())
            .map_or(labels[spot], |group| group[0])
    };
    (0..labels.len()).map(find_majority).collect()
}

#[cfg(test)]
mod tests {
    use tissuegraph_data::Seed;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn the_target_graph_matches_the_oracle() {
        let oracle = Oracle::open("stcluster_step");
        let knn_graph =
            Space::new(oracle.read_matrix("coords").view(), None).nearest(10).to_matrix();
        let (neighborhoods, cell_types) =
            (with_loops(&symmetrized(&knn_graph)), oracle.read_indices("smooth_in"));
        let smoothed_types = smooth_labels(&neighborhoods, &cell_types);
        assert_eq!(smoothed_types, oracle.read_indices("smooth_out"));

        let count_crossing_edges = |graph: &SparseMatrix| {
            graph
                .iter()
                .filter(|(_, (a, b))| smoothed_types[*a as usize] != smoothed_types[*b as usize])
                .count()
        };
        let target = build_target_graph(&knn_graph, &cell_types, 0.5, &mut Seed(0).rng("test"));
        assert_eq!(count_crossing_edges(&target), count_crossing_edges(&knn_graph).div_ceil(2));
        assert_eq!(
            target.nnz() - count_crossing_edges(&target),
            knn_graph.nnz() - count_crossing_edges(&knn_graph) + 60
        );
    }

    #[test]
    fn a_radius_that_connects_all_spots_is_rejected() {
        let line = ndarray::Array2::from_shape_fn((1000, 2), |(spot, _)| spot as f64);
        let rule = NeighborRule { radius: Some(1e6), neighbor_count: None };
        assert!(matches!(
            rule.build_graph(&Space::new(line.view(), None)),
            Err(ModelError::RadiusTooLarge { .. })
        ));
    }
}
