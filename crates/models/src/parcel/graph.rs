//! The spatial neighbour graph of a section, and diffusion over it.

use ndarray::{Array2, ArrayView2, Zip};

use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::{blocks::reduce_blocks, sum_weighted_rows};
use tissuegraph_spatial_graph::{
    PatchSelection, Space, normalize_by_row, normalize_symmetrically, sample_patches, symmetrized,
    with_loops,
};

/// Above this many spots, the nodes are sorted by spatial patch.
const MAX_UNSORTED_SPOT_COUNT: usize = 20_000;
const PATCH_SIZE: usize = 48;
/// Up to this many spots that tie with the last neighbour are neighbours too. Otherwise the order of the spots, or
/// rounding, would break the ties on a lattice.
const MAX_TIE_COUNT: usize = 4;

pub(super) struct NeighborGraph {
    /// The spot of each node. In a large section, nearby spots get nearby nodes, for cache locality.
    node_spots: Vec<usize>,
    /// The inverse permutation of `node_spots`.
    spot_nodes: Vec<usize>,
    /// The row-normalised adjacency matrix, with self-loops.
    transition: SparseMatrix,
    /// The symmetric binary adjacency matrix, without self-loops.
    adjacency: SparseMatrix,
}

/// The spots that weights are fitted on.
pub(super) struct SpotSample {
    pub spots: Vec<usize>,
    /// `D^-½ A D^-½` for the subgraph `A` that the sample induces, without self-loops.
    pub graph: SparseMatrix,
}

impl NeighborGraph {
    pub fn new(space: &Space, neighbor_count: usize) -> Self {
        let spot_count = space.len();
        let node_spots: Vec<usize> = if spot_count > MAX_UNSORTED_SPOT_COUNT {
            space.order_by_patch(PATCH_SIZE)
        } else {
            (0..spot_count).collect()
        };
        let mut spot_nodes = vec![0; spot_count];
        node_spots.iter().enumerate().for_each(|(node, &spot)| spot_nodes[spot] = node);

        let nearest = space.find_nearest_for_spots(neighbor_count + MAX_TIE_COUNT, &node_spots);
        let adjacency = symmetrized(&sparse::from_rows((spot_count, spot_count), |node, row| {
            let distances = nearest.distances(node);
            let max_distance =
                distances.get(neighbor_count - 1).map_or(f32::INFINITY, |last| last * 1.0001);
            let neighbors = nearest
                .indices(node)
                .iter()
                .zip(distances)
                .filter(|&(_, &distance)| distance <= max_distance);
            row.extend(neighbors.map(|(&other, _)| (spot_nodes[other as usize] as u32, 1.0)));
        }));
        drop(nearest);
        Self {
            node_spots,
            spot_nodes,
            transition: normalize_by_row(&with_loops(&adjacency)),
            adjacency,
        }
    }

    /// Adds the weighted `links` between spots to the diffusion. An edge within a section has weight 1.
    pub fn add_links(&mut self, links: &SparseMatrix) {
        let within_section = with_loops(&self.adjacency);
        self.transition =
            normalize_by_row(&sparse::from_rows(within_section.shape(), |node, row| {
                let linked = sparse::iter_row(links, self.node_spots[node])
                    .map(|(spot, weight)| (self.spot_nodes[spot], weight));
                row.extend(
                    sparse::iter_row(&within_section, node)
                        .chain(linked)
                        .map(|(other, weight)| (other as u32, weight)),
                );
            }));
    }

    /// The mean of `term(spot, neighbour)` over the edges.
    pub fn average_over_edges(&self, term: impl Fn(usize, usize) -> f32 + Sync) -> f32 {
        let sum_block = |nodes: std::ops::Range<usize>| {
            let edges = nodes.flat_map(|node| {
                sparse::iter_row(&self.adjacency, node).map(move |(other, _)| (node, other))
            });
            edges
                .map(|(node, other)| f64::from(term(self.node_spots[node], self.node_spots[other])))
                .sum::<f64>()
        };
        (reduce_blocks(0..self.node_spots.len(), 4096, &sum_block, &|a, b| a + b)
            / self.adjacency.nnz().max(1) as f64) as f32
    }

    /// All spots, or about `max_spot_count` of them in small, evenly spaced patches.
    pub fn sample_spots(&self, max_spot_count: usize) -> SpotSample {
        let spot_count = self.node_spots.len();
        let patches: Vec<_> = (0..spot_count)
            .step_by(PATCH_SIZE)
            .map(|start| start..spot_count.min(start + PATCH_SIZE))
            .collect();
        let mut nodes =
            sample_patches(&patches, max_spot_count.div_ceil(PATCH_SIZE), PatchSelection::First);
        if max_spot_count >= spot_count {
            nodes.clone_from(&self.spot_nodes);
        }
        let graph = sparse::select_columns(&sparse::select_rows(&self.adjacency, &nodes), &nodes);
        SpotSample {
            spots: nodes.iter().map(|&node| self.node_spots[node]).collect(),
            graph: normalize_symmetrically(&graph),
        }
    }

    /// Diffuses `values`, spots × columns, for `step_count` steps. A fractional last step interpolates linearly.
    pub fn diffuse(&self, values: Array2<f32>, step_count: f64) -> Array2<f32> {
        let mut current = self.to_node_order(values.view());
        let mut next =
            if values.is_standard_layout() { values } else { Array2::zeros(values.dim()) };
        for step in 0..step_count.ceil() as usize {
            let terms = |node| sparse::get_row(&self.transition, node);
            sum_weighted_rows(&terms, self.transition.nnz(), current.view(), next.view_mut());
            if let step_fraction @ ..1.0 = (step_count - step as f64) as f32 {
                Zip::from(&mut next).and(&current).par_for_each(|next, previous| {
                    *next = previous + step_fraction * (*next - previous)
                });
            }
            std::mem::swap(&mut current, &mut next);
        }
        gather_rows(current.view(), &self.spot_nodes, &mut next);
        next
    }

    /// The rows of `values`, which are in the order of the spots, in the order of the nodes.
    pub fn to_node_order(&self, values: ArrayView2<f32>) -> Array2<f32> {
        let mut reordered = Array2::zeros(values.dim());
        gather_rows(values, &self.node_spots, &mut reordered);
        reordered
    }

    /// The nodes that one diffusion step averages at `node`, including itself.
    pub fn get_neighborhood(&self, node: usize) -> &[u32] {
        sparse::get_row(&self.transition, node).0
    }
}

fn gather_rows(source: ArrayView2<f32>, rows: &[usize], target: &mut Array2<f32>) {
    Zip::from(target.rows_mut())
        .and(rows)
        .par_for_each(|mut target, &row| target.assign(&source.row(row)));
}
