//! stCluster's training schedule: contrastive steps and periodic multi-task steps.

use std::ops::ControlFlow;

use tissuegraph_data::{Progress, SparseMatrix, sparse};
use tissuegraph_gnn_layers::candle_core::{DType, Device, Tensor, Var};
use tissuegraph_gnn_layers::candle_nn::{Optimizer, VarBuilder};
use tissuegraph_gnn_layers::{
    Activation, Adam, Edges, Init, Projected, SparseTensor, loss, normalize_rows, take_rows,
};

use super::network::{ENCODER_ACTIVATION, Network};
use super::{Encoder, StClusterParams};
use crate::error::Result;
use crate::training::TrainingLoop;

/// A tile on the device. The core comes first, and only it enters the losses.
pub(super) struct Batch {
    x: SparseTensor,
    edges: Edges,
    /// The edges that the two views need: those into the core, or all where weights depend on degrees.
    view_edges: Edges,
    /// 1 for each of `view_edges` that is a self-loop, otherwise 0.
    self_loop_mask: Tensor,
    /// The core's features with unit-norm rows.
    expression: SparseTensor,
    target: SparseTensor,
}

impl Batch {
    pub(super) fn new(
        x: &SparseMatrix,
        graph: &SparseMatrix,
        target: &SparseMatrix,
        encoder: Encoder,
        device: &Device,
    ) -> Result<Self> {
        let expression = sparse::from_rows((target.rows(), x.cols()), |spot, row| {
            let norm = sparse::iter_row(x, spot)
                .map(|(_, value)| value * value)
                .sum::<f32>()
                .sqrt()
                .max(1e-12);
            row.extend(sparse::iter_row(x, spot).map(|(gene, value)| (gene as u32, value / norm)));
        });
        let target_count = if encoder == Encoder::Gcn { graph.rows() } else { target.rows() };
        let view_edges = sparse::select_rows(graph, &Vec::from_iter(0..target_count));
        let self_loop_mask: Vec<f32> =
            view_edges.iter().map(|(_, (target, source))| f32::from(target == source)).collect();
        Ok(Self {
            x: SparseTensor::new(x, device)?,
            edges: Edges::new(graph, device)?,
            view_edges: Edges::new(&view_edges, device)?,
            self_loop_mask: Tensor::from_vec(self_loop_mask, (view_edges.nnz(), 1), device)?,
            expression: SparseTensor::new(&expression, device)?,
            target: SparseTensor::new(target, device)?,
        })
    }

    fn take_core(&self, rows: &Tensor) -> Result<Tensor> {
        Ok(take_rows(rows, self.target.shape().0)?)
    }
}

pub(super) struct Trainer<'a> {
    params: &'a StClusterParams,
    pub(super) network: Network,
    decoder: Tensor,
    centroids: Tensor,
}

/// The unweighted losses of the three tasks, and each spot's soft assignment to the centroids.
struct TaskOutputs {
    losses: [Tensor; 3],
    assignments: Tensor,
}

impl<'a> Trainer<'a> {
    /// `widths` are those of the input, the hidden layer and the embedding.
    pub(super) fn new(
        params: &'a StClusterParams,
        widths: [usize; 3],
        centroids: &Tensor,
        builder: VarBuilder,
    ) -> Result<Self> {
        let [gene_count, _, width] = widths;
        let decoder_init = Init::xavier_normal(width, gene_count, 1.0).into();
        Ok(Self {
            params,
            network: Network::new(widths, ENCODER_ACTIVATION, builder.clone())?,
            decoder: builder.get_with_hints((width, gene_count), "decoder", decoder_init)?,
            centroids: centroids.clone(),
        })
    }

    /// Optimises `variables`. `initial_embedding` determines the first batch's edge-drop probabilities, and
    /// `sample_uniform(count)` returns one number in `[0, 1)` per edge of a view.
    pub(super) fn train(
        &self,
        variables: Vec<Var>,
        batches: &[Batch],
        initial_embedding: Tensor,
        progress: &dyn Progress,
        mut sample_uniform: impl FnMut(usize) -> Vec<f32> + Send,
    ) -> Result<()> {
        let (params, gat) = (self.params, &self.network.gat);
        let mut adam = Adam::new(variables, params.to_adam_params())?;
        let mut previous_labels: Vec<Option<Tensor>> = vec![None; batches.len()];
        let mut latest_embedding = initial_embedding;
        // One projection serves the edge-drop probabilities and both views of the next epoch.
        let mut projected = gat.project(&batches[0].x)?;
        let training = TrainingLoop {
            stage: "Training stCluster",
            epoch_count: params.epochs,
            max_tensor_len: projected.values.elem_count().max(gat.weight().elem_count()),
            progress,
        };
        training.run_until(|epoch| {
            if params.contrast {
                let batch = &batches[epoch % batches.len()];
                let probabilities = self.compute_drop_probabilities(batch, &latest_embedding)?;
                let [first_mask, second_mask] = probabilities.map(|probabilities| {
                    let samples = sample_uniform(probabilities.elem_count());
                    let samples =
                        Tensor::from_vec(samples, probabilities.shape(), probabilities.device())?;
                    samples.ge(&probabilities)?.to_dtype(DType::F32)?.maximum(&batch.self_loop_mask)
                });
                let edge_masks = [&first_mask?, &second_mask?];
                adam.backward_step(&self.compute_contrastive_loss(batch, &projected, edge_masks)?)?;
            }
            let next_index = (epoch + 1) % batches.len();
            let batch = &batches[next_index];
            projected = gat.project(&batch.x)?;
            let embedding = self.network.encode(params.encoder, &projected, &batch.edges, None)?;
            latest_embedding = embedding.detach();

            let is_task_epoch = epoch % params.task_period == 0;
            if !is_task_epoch && params.contrast {
                return Ok(ControlFlow::Continue(()));
            }
            let tasks = self.evaluate_tasks(batch, &embedding)?;
            adam.backward_step(&self.sum_task_losses(&tasks)?)?;
            projected = gat.project(&batch.x)?;
            if is_task_epoch && params.stop_share > 0.0 {
                let labels = tasks.assignments.detach().argmax(1)?;
                if let Some(previous) = previous_labels[next_index].replace(labels.clone())
                    && compute_changed_fraction(&labels, &previous)? < params.stop_share
                {
                    progress.note(
                        format!("stCluster's clusters converged after {} epochs", epoch + 1).into(),
                    );
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// For each view and edge, `min(cap, rate · (max s − s) / (max s − mean s))`, where `s` is the cosine
    /// similarity of the edge's endpoints in `embedding`.
    fn compute_drop_probabilities(&self, batch: &Batch, embedding: &Tensor) -> Result<[Tensor; 2]> {
        // Added to numerator and denominator, so that every edge gets `rate` if all similarities are equal.
        const EPSILON: f64 = 1e-20;
        let (edges, directions) = (&batch.view_edges, normalize_rows(embedding)?);
        let similarities =
            edges.dot_endpoints(&directions.narrow(0, 0, edges.shape().0)?, &directions)?;
        let gaps = (similarities.max_keepdim(0)?.broadcast_sub(&similarities)? + EPSILON)?;
        let relative_gaps = gaps.broadcast_div(&gaps.mean_keepdim(0)?)?;
        let [first, second] = self
            .params
            .drop_rates
            .map(|rate| (&relative_gaps * rate)?.minimum(self.params.drop_cap));
        Ok([first?, second?])
    }

    fn compute_contrastive_loss(
        &self,
        batch: &Batch,
        projected: &Projected,
        edge_masks: [&Tensor; 2],
    ) -> Result<Tensor> {
        let [first_view, second_view] = edge_masks.map(|edge_mask| -> Result<Tensor> {
            let embedding = self.network.encode(
                self.params.encoder,
                projected,
                &batch.view_edges,
                Some(edge_mask),
            )?;
            Ok(normalize_rows(&batch.take_core(&embedding)?)?)
        });
        Ok(loss::view_contrast(&first_view?, &second_view?, self.params.temperature)?)
    }

    fn evaluate_tasks(&self, batch: &Batch, embedding: &Tensor) -> Result<TaskOutputs> {
        let embedding = batch.take_core(embedding)?;
        let directions = normalize_rows(&embedding)?;
        let assignments = loss::soft_assignments(&embedding, &self.centroids)?;
        let losses = [
            loss::decoder_error(&batch.expression, &embedding, &self.decoder, Activation::Elu)?,
            loss::low_rank_error(&batch.target, &directions, &directions)?,
            loss::dec(&assignments)?,
        ];
        Ok(TaskOutputs { losses, assignments })
    }

    fn sum_task_losses(&self, tasks: &TaskOutputs) -> Result<Tensor> {
        let params = self.params;
        let weights = [params.expression_weight, params.adjacency_weight, params.dec_weight];
        Ok(loss::weighted_sum(tasks.losses.iter().zip(weights))?)
    }
}

/// The fraction of spots whose label differs between `labels` and `previous`.
fn compute_changed_fraction(labels: &Tensor, previous: &Tensor) -> Result<f64> {
    Ok(labels.ne(previous)?.to_dtype(DType::F32)?.mean_all()?.to_scalar::<f32>()?.into())
}

#[cfg(test)]
mod tests;
