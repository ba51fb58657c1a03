//! Mini-batches for large sections: tiles of spatial patches (the core) with their graph neighbours (the halo).

use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use tissuegraph_data::{Seed, SparseMatrix, sparse};
use tissuegraph_gnn_layers::SparseTensor;
use tissuegraph_gnn_layers::candle_core::Device;
use tissuegraph_spatial_graph::{Space, Tile};

use crate::error::Result;

/// A batch has at least about this many patches from across the tissue, so that it is representative. stCluster's
/// contrastive loss centres each batch's embedding; with few patches that removes the differences between them,
/// which are the domains. More patches mean a larger halo.
const PATCHES_PER_BATCH: usize = 256;
/// Training cycles through at most this many batches, which bounds its memory.
const MAX_BATCH_COUNT: usize = 16;

/// The training tiles, one per epoch. A section of up to twice `batch_size` spots is a single tile, so that
/// training is full-batch.
pub(crate) fn sample_training_tiles(
    space: &Space,
    graph: &SparseMatrix,
    hop_count: usize,
    batch_size: usize,
    seed: Seed,
) -> Vec<Tile> {
    if space.len() <= batch_size.saturating_mul(2) {
        return vec![Tile::new(graph, (0..space.len()).collect(), hop_count)];
    }
    let mut patches = space.split_into_patches(batch_size.div_ceil(PATCHES_PER_BATCH));
    patches.shuffle(&mut seed.rng("patches"));
    let spots = patches.concat();
    let spots_per_batch = spots.len() / spots.len().div_ceil(batch_size);
    spots
        .chunks_exact(spots_per_batch)
        .take(MAX_BATCH_COUNT)
        .map(|core| Tile::new(graph, core.to_vec(), hop_count))
        .collect()
}

/// Assembles a matrix of spots × `width` from `compute_tile`, which returns the rows of a tile's core.
pub(crate) fn map_tiles(
    space: &Space,
    graph: &SparseMatrix,
    hop_count: usize,
    width: usize,
    compute_tile: impl Fn(&Tile) -> Result<Array2<f32>>,
) -> Result<Array2<f32>> {
    const SPOTS_PER_TILE: usize = 8192;
    let mut output = Array2::zeros((space.len(), width));
    for core in space.order_by_patch(SPOTS_PER_TILE).chunks(SPOTS_PER_TILE) {
        let tile_output = compute_tile(&Tile::new(graph, core.to_vec(), hop_count))?;
        core.iter()
            .zip(tile_output.axis_iter(Axis(0)))
            .for_each(|(&spot, row)| output.row_mut(spot).assign(&row));
    }
    Ok(output)
}

/// The features of a tile's spots within `hop_count` hops of its core, and those of the core alone.
pub(crate) fn load_features(
    x: &SparseMatrix,
    tile: &Tile,
    hop_count: usize,
    device: &Device,
) -> Result<(SparseTensor, SparseTensor)> {
    let load_rows =
        |hop_count| SparseTensor::new(&sparse::select_rows(x, tile.spots(hop_count)), device);
    let with_halo = load_rows(hop_count)?;
    let core =
        if tile.spots(0).len() == with_halo.shape().0 { with_halo.clone() } else { load_rows(0)? };
    Ok((with_halo, core))
}
