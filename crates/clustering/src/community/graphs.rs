//! Symmetric graphs from nearest-neighbour lists.

use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::{Neighbors, simd};

/// The unweighted symmetric graph of `node_count` nodes, in which two nodes are adjacent if either is a neighbour of
/// the other.
///
/// # Panics
/// If a neighbour index is out of range.
pub fn build_neighbor_graph<'a>(
    node_count: usize,
    get_neighbors: impl Fn(usize) -> &'a [u32] + Sync,
) -> SparseMatrix {
    let fill_row = |node, row: &mut Vec<_>| {
        row.extend(get_neighbors(node).iter().map(|&neighbor| (neighbor, 1.0)))
    };
    compute_fuzzy_union(&sparse::from_rows((node_count, node_count), fill_row))
}

/// UMAP's fuzzy simplicial set. A point's edges have the weights `exp(−(distance − nearest distance) / σ)`, with σ
/// chosen so that they sum to `log2(1 + k)`; the two directions are combined as `a + b − a·b`.
pub fn build_fuzzy_graph(neighbors: &Neighbors) -> SparseMatrix {
    let node_count = neighbors.len();
    let kernels: Vec<Kernel> = (0..node_count)
        .into_par_iter()
        .map(|node| Kernel::calibrate(neighbors.distances(node)))
        .collect();
    compute_fuzzy_union(&sparse::from_rows((node_count, node_count), |node, row| {
        let weights = neighbors
            .distances(node)
            .iter()
            .map(|&distance| kernels[node].compute_weight(distance));
        row.extend(neighbors.indices(node).iter().copied().zip(weights));
    }))
}

fn compute_fuzzy_union(directed: &SparseMatrix) -> SparseMatrix {
    let transposed = sparse::transpose(directed);
    let union = |a: &f32, b: &f32| a + b - a * b;
    tissuegraph_data::sprs::binop::csmat_binop(directed.view(), transposed.view(), union)
}

#[derive(Clone, Copy)]
struct Kernel {
    nearest_distance: f32,
    bandwidth: f32,
}

impl Kernel {
    fn calibrate(distances: &[f32]) -> Self {
        let nearest_distance =
            distances.iter().copied().find(|&distance| distance > 0.0).unwrap_or(0.0);
        let neighborhood_size = distances.len() as f32 + 1.0;
        let (mut kernel, mut low, mut high) =
            (Self { nearest_distance, bandwidth: 1.0 }, 0.0, f32::INFINITY);
        for _ in 0..64 {
            match distances.iter().map(|&distance| kernel.compute_weight(distance)).sum::<f32>()
                - neighborhood_size.log2()
            {
                error if error > 1e-5 => high = kernel.bandwidth,
                error if error < -1e-5 => low = kernel.bandwidth,
                _ => break,
            }
            kernel.bandwidth = if high.is_finite() { low.midpoint(high) } else { 2.0 * low };
        }
        Self {
            nearest_distance,
            bandwidth: kernel
                .bandwidth
                .max(1e-3 * distances.iter().sum::<f32>() / neighborhood_size),
        }
    }

    fn compute_weight(self, distance: f32) -> f32 {
        simd::exp(-(distance - self.nearest_distance).max(0.0) / self.bandwidth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_weights_sum_to_log2_of_the_neighborhood_size() {
        let distances = [2.0, 2.5, 3.0, 3.0, 4.0, 6.0, 9.0];
        let kernel = Kernel::calibrate(&distances);
        assert_eq!(kernel.compute_weight(2.0), 1.0);
        assert!(
            (distances.map(|distance| kernel.compute_weight(distance)).iter().sum::<f32>() - 3.0)
                .abs()
                < 1e-4
        );
    }
}
