//! Community detection by Louvain (Blondel et al. 2008) and Leiden (Traag et al. 2019). At resolution γ, both maximise
//! `Σ_ij (A_ij − γ deg_i deg_j / Σ deg)` over the pairs within a community, in time almost linear in the edges.

mod graphs;
mod level;

pub use graphs::{build_fuzzy_graph, build_neighbor_graph};
use level::Level;
use tissuegraph_data::{Rng, Seed, SparseMatrix, sparse};

use crate::assignment::reindex_by_size;

/// Leiden has converged when a pass increases the modularity by less than this.
const MIN_MODULARITY_GAIN: f64 = 1e-5;
/// A community is negligible if the mean size of the requested communities exceeds its size by more than this factor.
const NEGLIGIBLE_SIZE_RATIO: usize = 50;

/// The Louvain communities of a symmetric graph, indexed by descending size.
///
/// Local moving is repeated after the last aggregation. The original algorithm omits this step, which can only increase
/// the modularity.
///
/// ```
/// use tissuegraph_clustering::{louvain, build_neighbor_graph};
/// use tissuegraph_data::Seed;
///
/// let lists = [[1, 2], [0, 2], [0, 1], [4, 5], [3, 5], [3, 4]];
/// let graph = build_neighbor_graph(6, |node| &lists[node]);
/// assert_eq!(louvain(&graph, 1.0, Seed(0)), [0, 0, 0, 1, 1, 1]);
/// ```
pub fn louvain(graph: &SparseMatrix, resolution: f64, seed: Seed) -> Vec<u32> {
    let (level, mut rng) = (Level::from_graph(graph, resolution), seed.rng("louvain"));
    let mut communities = level.create_singletons();
    run_louvain_pass(&level, &mut communities, &mut rng);
    reindex_by_size(&mut communities);
    communities
}

fn run_louvain_pass(level: &Level, communities: &mut [u32], rng: &mut Rng) {
    level.move_nodes(communities, rng);
    let count = reindex_by_size(communities);
    if count < level.len() {
        let coarse = level.aggregate(communities, count);
        let mut merged = coarse.create_singletons();
        run_louvain_pass(&coarse, &mut merged, rng);
        communities.iter_mut().for_each(|community| *community = merged[*community as usize]);
        level.move_nodes(communities, rng);
    }
}

/// The Leiden communities of a symmetric graph, indexed by descending size. Passes are repeated until the modularity
/// converges.
pub fn leiden(graph: &SparseMatrix, resolution: f64, seed: Seed) -> Vec<u32> {
    let (level, mut rng) = (Level::from_graph(graph, resolution), seed.rng("leiden"));
    let (mut communities, mut current_modularity) = (level.create_singletons(), f64::NEG_INFINITY);
    loop {
        run_leiden_pass(&level, &mut communities, &mut rng);
        reindex_by_size(&mut communities);
        let previous_modularity =
            std::mem::replace(&mut current_modularity, modularity(graph, &communities, resolution));
        if current_modularity - previous_modularity < MIN_MODULARITY_GAIN {
            return communities;
        }
    }
}

fn run_leiden_pass(level: &Level, communities: &mut [u32], rng: &mut Rng) {
    level.move_nodes(communities, rng);
    reindex_by_size(communities);
    let mut subcommunities = level.refine_partition(communities, rng);
    let subcommunity_count = reindex_by_size(&mut subcommunities);
    if subcommunity_count < level.len() {
        let mut coarse_communities = vec![0; subcommunity_count];
        subcommunities.iter().zip(&*communities).for_each(|(&subcommunity, &community)| {
            coarse_communities[subcommunity as usize] = community
        });
        run_leiden_pass(
            &level.aggregate(&subcommunities, subcommunity_count),
            &mut coarse_communities,
            rng,
        );
        communities.iter_mut().zip(subcommunities).for_each(|(community, subcommunity)| {
            *community = coarse_communities[subcommunity as usize]
        });
    }
}

/// The modularity of a partition of a symmetric graph; 0 if the graph has no edge.
///
/// # Panics
/// If `communities` does not have one entry per node.
pub fn modularity(graph: &SparseMatrix, communities: &[u32], resolution: f64) -> f64 {
    let mut degrees =
        vec![0.0; communities.iter().max().map_or(0, |&max_index| max_index as usize + 1)];
    let mut internal_weight = 0.0;
    for (node, &community) in communities.iter().enumerate() {
        let (mut degree, mut internal_degree) = (0.0, 0.0);
        for (neighbor, weight) in sparse::iter_row(graph, node) {
            degree += weight;
            internal_degree += if communities[neighbor] == community { weight } else { 0.0 };
        }
        degrees[community as usize] += f64::from(degree);
        internal_weight += f64::from(internal_degree);
    }
    let total: f64 = degrees.iter().sum();
    let expected: f64 = degrees.iter().map(|degree| degree * degree / total).sum();
    if total > 0.0 { (internal_weight - resolution * expected) / total } else { 0.0 }
}

/// Bisects the resolution, starting from `initial_resolution`, until `partition` returns `target_count` communities. If
/// no resolution gives that count, the closest partition is returned. Negligible communities are not counted, and their
/// nodes are unlabelled: a graph may have more connected components than `target_count`, and no resolution merges
/// those.
pub(crate) fn search_resolution<E>(
    target_count: usize,
    initial_resolution: f64,
    mut partition: impl FnMut(f64) -> Result<Vec<u32>, E>,
) -> Result<Vec<Option<u32>>, E> {
    let (mut resolution, mut low, mut high) = (initial_resolution, None::<f64>, None::<f64>);
    let mut closest = (usize::MAX, Vec::new());
    for _ in 0..MAX_SEARCH_ROUNDS {
        let communities = partition(resolution)?;
        let mut sizes = vec![0; communities.len()];
        communities.iter().for_each(|&community| sizes[community as usize] += 1);
        // Communities are indexed by descending size, so the negligible ones come last.
        let actual_count = sizes
            .partition_point(|&size| {
                size * target_count * NEGLIGIBLE_SIZE_RATIO >= communities.len()
            })
            .max(1);
        if actual_count.abs_diff(target_count) < closest.0 {
            let to_label =
                |community: u32| Some(community).filter(|&index| (index as usize) < actual_count);
            closest = (
                actual_count.abs_diff(target_count),
                communities.into_iter().map(to_label).collect(),
            );
        }
        match actual_count.cmp(&target_count) {
            std::cmp::Ordering::Less => low = Some(resolution),
            std::cmp::Ordering::Greater => high = Some(resolution),
            std::cmp::Ordering::Equal => break,
        }
        resolution = match (low, high) {
            (Some(low), Some(high)) => (low * high).sqrt(),
            (Some(low), None) => low * 2.0,
            _ => resolution / 2.0,
        };
    }
    Ok(closest.1)
}

/// The maximum number of resolutions that a search tries.
pub(crate) const MAX_SEARCH_ROUNDS: usize = 30;

#[cfg(test)]
mod tests {
    use super::*;

    /// A ring of five-node cliques, each connected to the next by one edge.
    fn build_clique_ring(clique_count: u32) -> SparseMatrix {
        let list_neighbors = |node: u32| {
            let next = node.is_multiple_of(5).then_some((node + 6) % (5 * clique_count));
            (node / 5 * 5..node).chain(next).collect::<Vec<u32>>()
        };
        let lists: Vec<_> = (0..5 * clique_count).map(list_neighbors).collect();
        build_neighbor_graph(lists.len(), |node| &lists[node])
    }

    #[test]
    fn louvain_and_leiden_recover_a_ring_of_cliques() {
        let cliques: Vec<u32> = (0..40).map(|node| node / 5).collect();
        assert!(
            (modularity(&build_clique_ring(8), &cliques, 1.0) - (10.0 / 11.0 - 1.0 / 8.0)).abs()
                < 1e-12
        );
        for seed in (0..20).map(Seed) {
            assert_eq!(louvain(&build_clique_ring(8), 1.0, seed), cliques);
            assert_eq!(leiden(&build_clique_ring(8), 1.0, seed), cliques);
        }
    }

    #[test]
    fn negligible_communities_are_not_counted() {
        let communities = |resolution: f64| {
            let large_count = if resolution > 0.2 {
                4
            } else if resolution > 0.01 {
                2
            } else {
                1
            };
            Ok::<_, ()>(
                (0..1000)
                    .map(|node| node % large_count)
                    .chain(large_count..large_count + 3)
                    .collect(),
            )
        };
        let labels = search_resolution(4, 1.0, communities).unwrap();
        assert_eq!(labels[996..], [Some(0), Some(1), Some(2), Some(3), None, None, None]);
    }

    #[test]
    fn a_graph_without_edges_has_singleton_communities() {
        let graph = build_neighbor_graph(3, |_| &[]);
        assert_eq!(louvain(&graph, 1.0, Seed(0)), [0, 1, 2]);
        assert_eq!(leiden(&graph, 1.0, Seed(0)), [0, 1, 2]);
    }
}
