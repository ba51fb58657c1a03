//! UMAP's stochastic gradient descent, restructured for SIMD and for deterministic results.
//!
//! Within an epoch each spot takes its own steps sequentially, but reads the other spots' positions
//! from the previous epoch. Spots are therefore independent: each is one SIMD lane, and threads
//! need no locks. Negative samples are drawn once per epoch, so that a block reads them as one
//! slice.

use rand::RngExt;
use rayon::prelude::*;
use tissuegraph_data::{Cancelled, Progress, Seed, SparseMatrix, sparse};
use tissuegraph_linalg::{simd, vectorized};

use super::SimilarityCurve;

/// Several SIMD vectors of spots, so that their long dependency chains overlap.
const LANES: usize = 64;
/// The number of negative samples per attractive step.
const NEGATIVE_SAMPLE_RATE: usize = 5;
/// The number of negative samples that an epoch draws.
const NEGATIVE_POOL_SIZE: usize = 4096;

/// Weights are summed as fixed-point integers with this scale, which is faster than as floats.
const WEIGHT_SCALE: u32 = 1024;

type Lanes = [f32; LANES];

pub fn optimize_layout(
    positions: &mut [[f32; 2]],
    graph: &SparseMatrix,
    curve: SimilarityCurve,
    epoch_count: usize,
    seed: Seed,
    progress: &dyn Progress,
) -> Result<(), Cancelled> {
    let (order, graph) = sort_by_degree(graph);
    let to_fixed_point = |weight: &f32| (weight.min(1.0) * WEIGHT_SCALE as f32) as u16;
    let weights: Vec<u16> = graph.data().par_iter().map(to_fixed_point).collect();
    let (offsets, neighbors, _) = graph.into_raw_storage();
    let edges = Edges { offsets, neighbors, weights };
    let mut previous: Vec<_> = order.iter().map(|&spot| positions[spot]).collect();
    let mut next = previous.clone();
    progress.begin("Optimising the UMAP layout", epoch_count);
    for epoch_index in 0..epoch_count {
        let seed = seed.child(epoch_index as u64);
        let mut rng = seed.rng("UMAP pool");
        let negative_samples =
            (0..NEGATIVE_POOL_SIZE + LANES).map(|_| previous[rng.random_range(0..previous.len())]);
        let negative_samples = negative_samples.map(|[x, y]| (x, y)).unzip();
        let learning_rate = 1.0 - epoch_index as f32 / epoch_count as f32;
        // Multiples of the golden ratio distribute the phases evenly.
        let phase = ((epoch_index as f64 * 0.618_034).fract() * f64::from(WEIGHT_SCALE)) as u32;
        let epoch = Epoch {
            phase,
            learning_rate,
            curve,
            edges: &edges,
            positions: &previous,
            negative_samples,
        };
        let blocks = next.par_chunks_mut(LANES).enumerate().with_min_len(8);
        blocks.for_each_init(Vec::new, |sampled_neighbors, (block, updated)| {
            vectorized!(epoch.update_block(
                block * LANES,
                seed.child(block as u64),
                sampled_neighbors,
                updated
            ));
        });
        std::mem::swap(&mut previous, &mut next);
        progress.advance()?;
    }
    order.iter().zip(previous).for_each(|(&spot, position)| positions[spot] = position);
    Ok(())
}

/// Reindexes the graph by ascending degree, so that the lanes of a block have similar step counts.
fn sort_by_degree(graph: &SparseMatrix) -> (Vec<usize>, SparseMatrix) {
    let degrees = sparse::row_sums(graph);
    let mut order: Vec<_> = (0..graph.rows()).collect();
    order.par_sort_by_key(|&spot| (degrees[spot] * 64.0) as u32);
    let mut new_indices = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&spot, index)| new_indices[spot] = index);
    let renumbered = sparse::from_rows(graph.shape(), |row, out| {
        out.extend(
            sparse::iter_row(graph, order[row])
                .map(|(neighbor, weight)| (new_indices[neighbor], weight)),
        );
    });
    (order, renumbered)
}

/// The graph in CSR form, with fixed-point weights in units of 1 / [`WEIGHT_SCALE`].
struct Edges {
    offsets: Vec<usize>,
    neighbors: Vec<u32>,
    weights: Vec<u16>,
}

struct Epoch<'a> {
    /// The initial value of each spot's running sum of weights, below [`WEIGHT_SCALE`].
    phase: u32,
    learning_rate: f32,
    curve: SimilarityCurve,
    edges: &'a Edges,
    positions: &'a [[f32; 2]],
    negative_samples: (Vec<f32>, Vec<f32>),
}

impl Epoch<'_> {
    /// Updates the block of spots from `first_spot` on. `sampled_neighbors[step][lane]` is a
    /// scratch buffer.
    #[inline(always)]
    fn update_block(
        &self,
        first_spot: usize,
        seed: Seed,
        sampled_neighbors: &mut Vec<[u32; LANES]>,
        updated: &mut [[f32; 2]],
    ) {
        let (mut x, mut y, mut step_counts) = ([0.0; LANES], [0.0; LANES], [0; LANES]);
        for lane in 0..updated.len() {
            [x[lane], y[lane]] = self.positions[first_spot + lane];
            let row =
                self.edges.offsets[first_spot + lane]..self.edges.offsets[first_spot + lane + 1];
            let (neighbors, weights) =
                (&self.edges.neighbors[row.clone()], &self.edges.weights[row]);
            sampled_neighbors.resize(sampled_neighbors.len().max(neighbors.len() + 1), [0; LANES]);
            // An edge is sampled if its weight carries the running sum past an integer. It is thus
            // sampled in that fraction of the epochs, and spots of equal degree take equally many
            // steps.
            let mut sum = self.phase;
            for (&neighbor, &weight) in neighbors.iter().zip(weights) {
                sampled_neighbors[(sum / WEIGHT_SCALE) as usize][lane] = neighbor;
                sum += u32::from(weight);
            }
            step_counts[lane] = sum / WEIGHT_SCALE;
            for sampled in &sampled_neighbors[..step_counts[lane] as usize] {
                simd::prefetch(&self.positions[sampled[lane] as usize..][..1]);
            }
        }
        let max_step_count = step_counts.iter().copied().max().unwrap_or(0) as usize;
        for (neighbors, step) in sampled_neighbors[..max_step_count].iter().zip(0..) {
            let (mut learning_rates, mut neighbor_x, mut neighbor_y) =
                ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
            for lane in 0..LANES {
                learning_rates[lane] =
                    if step < step_counts[lane] { self.learning_rate } else { 0.0 };
            }
            for lane in 0..LANES {
                [neighbor_x[lane], neighbor_y[lane]] = self.positions[neighbors[lane] as usize];
            }
            // An edge attracts both endpoints and is listed at both, so each endpoint is attracted twice.
            for sample_index in 0..NEGATIVE_SAMPLE_RATE {
                if sample_index == 0 || sample_index == 3 {
                    apply_gradient(
                        [&mut x, &mut y],
                        [&neighbor_x, &neighbor_y],
                        &learning_rates,
                        |squared_distance| self.curve.compute_attraction(squared_distance),
                    );
                }
                let start = seed.child(u64::from(step) * 8 + sample_index as u64).0 as usize
                    % NEGATIVE_POOL_SIZE;
                let negatives = [
                    &self.negative_samples.0[start..start + LANES],
                    &self.negative_samples.1[start..start + LANES],
                ];
                apply_gradient([&mut x, &mut y], negatives, &learning_rates, |squared_distance| {
                    self.curve.compute_repulsion(squared_distance)
                });
            }
        }
        updated.iter_mut().enumerate().for_each(|(lane, position)| *position = [x[lane], y[lane]]);
    }
}

#[inline(always)]
fn apply_gradient(
    [x, y]: [&mut Lanes; 2],
    targets: [&[f32]; 2],
    learning_rates: &Lanes,
    compute_gradient: impl Fn(f32) -> f32,
) {
    let (target_x, target_y) = (&targets[0][..LANES], &targets[1][..LANES]);
    for lane in 0..LANES {
        let (dx, dy) = (x[lane] - target_x[lane], y[lane] - target_y[lane]);
        let factor = compute_gradient(dx * dx + dy * dy);
        x[lane] += learning_rates[lane] * (factor * dx).clamp(-4.0, 4.0);
        y[lane] += learning_rates[lane] * (factor * dy).clamp(-4.0, 4.0);
    }
}
