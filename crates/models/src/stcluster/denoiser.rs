//! stCluster's denoiser: a second attention network that predicts the expression from the embedding.

use ndarray::{Array2, ArrayView2, Axis};
use tissuegraph_data::{Context, SparseMatrix, sparse};
use tissuegraph_gnn_layers::candle_core::{Device, Tensor};
use tissuegraph_gnn_layers::candle_nn::Optimizer;
use tissuegraph_gnn_layers::{
    Activation, Adam, Edges, SeededVarMap, SparseTensor, loss, matmul, open_device, to_array,
    to_tensor,
};
use tissuegraph_spatial_graph::Tile;

use super::network::Network;
use super::{HOP_COUNT, PreparedSection, StClusterParams};
use crate::batches::{map_tiles, sample_training_tiles};
use crate::error::Result;
use crate::training::TrainingLoop;

pub(super) const ACTIVATION: Activation = Activation::LeakyRelu;

/// Trains on a section's embedding, and returns the predictions, spots × genes.
pub(super) fn denoise(
    params: &StClusterParams,
    section: &PreparedSection,
    embedding: ArrayView2<f32>,
    context: &Context,
) -> Result<Array2<f32>> {
    let PreparedSection { x, space, graph } = section;
    let device = open_device(context.device)?;
    let tiles = sample_training_tiles(space, graph, HOP_COUNT, params.batch, context.seed);
    let load_batch = |tile: &Tile| -> Result<_> {
        Ok((
            load_inputs(embedding, graph, tile, &device)?,
            SparseTensor::new(&sparse::select_rows(x, tile.spots(0)), &device)?,
        ))
    };
    let batches = tiles.iter().map(load_batch).collect::<Result<Vec<_>>>()?;

    let variables = SeededVarMap::new(context.seed.rng("denoiser weights"));
    let widths = [embedding.ncols(), params.hidden, x.cols()];
    let network = Network::new(widths, ACTIVATION, variables.var_builder(&device))?;
    let mut adam = Adam::new(variables.all_vars(), params.to_adam_params())?;
    let training = TrainingLoop {
        stage: "Training the denoiser",
        epoch_count: params.denoiser_epochs,
        max_tensor_len: tiles[0].spots(0).len().max(x.cols()) * params.hidden,
        progress: context.progress,
    };
    training.run(|epoch| {
        let ((embedding, edges), x) = &batches[epoch % batches.len()];
        Ok(adam.backward_step(&compute_loss(&network, embedding, edges, x)?)?)
    })?;

    let network = Network::from_weights(&network.to_weights()?, ACTIVATION)?;
    map_tiles(space, graph, HOP_COUNT, x.cols(), |tile| {
        let (embedding, edges) = load_inputs(embedding, graph, tile, &Device::Cpu)?;
        Ok(to_array(&predict_expression(&network, &embedding, &edges)?)?)
    })
}

fn load_inputs(
    embedding: ArrayView2<f32>,
    graph: &SparseMatrix,
    tile: &Tile,
    device: &Device,
) -> Result<(Tensor, Edges)> {
    let embedding = to_tensor(embedding.select(Axis(0), tile.spots(HOP_COUNT)).view(), device)?;
    Ok((embedding, Edges::new(&tile.extract_subgraph(graph, 0, HOP_COUNT), device)?))
}

/// The prediction, without the output activation that the loss applies.
pub(super) fn predict_expression(
    network: &Network,
    embedding: &Tensor,
    edges: &Edges,
) -> Result<Tensor> {
    Ok(matmul(&network.gat.forward(embedding, edges)?, &network.output)?)
}

pub(super) fn compute_loss(
    network: &Network,
    embedding: &Tensor,
    edges: &Edges,
    x: &SparseTensor,
) -> Result<Tensor> {
    let hidden = network.gat.forward(embedding, edges)?;
    Ok(loss::decoder_error(x, &hidden, &network.output, ACTIVATION)?)
}
