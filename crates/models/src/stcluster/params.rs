//! The hyperparameters of stCluster.

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use tissuegraph_gnn_layers::AdamParams;

use crate::error::{Result, validate_ranges};
use crate::training::MAX_EPOCHS;

/// How the encoder aggregates a spot's neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoder {
    /// Graph attention, with learnt weights.
    Gat,
    /// Graph convolution, with weights `1 / sqrt(degree · degree)`.
    Gcn,
    /// No aggregation: each spot is encoded independently.
    Linear,
}

/// Hyperparameters of stCluster. The defaults are those of the reference implementation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct StClusterParams {
    /// The number of highly variable genes.
    pub genes: usize,
    /// The radius of the spatial graph. By default 1.05 times the median distance to the
    /// fifth-nearest spot.
    pub radius: Option<f64>,
    /// Replaces `radius`: each spot has an outgoing edge to this many nearest neighbours.
    pub neighbours: Option<usize>,
    /// The encoder architecture.
    pub encoder: Encoder,
    /// The width of the hidden layer.
    pub hidden: usize,
    /// The number of embedding dimensions.
    pub width: usize,
    /// The maximum number of training epochs.
    pub epochs: usize,
    /// Adam's learning rate.
    pub learning_rate: f32,
    /// Adam's weight decay.
    pub weight_decay: f32,
    /// The maximum L2 norm of the gradients.
    pub clip: f32,
    /// Whether to use the contrastive loss between two views. Without it, every epoch takes a multi-task step.
    pub contrast: bool,
    /// The temperature of the contrastive loss.
    pub temperature: f32,
    /// The mean fraction of edges that each view drops.
    pub drop_rates: [f64; 2],
    /// The maximum probability of dropping an edge.
    pub drop_cap: f64,
    /// The number of epochs between multi-task steps.
    pub task_period: usize,
    /// The weight of the expression reconstruction loss.
    pub expression_weight: f64,
    /// The weight of the target graph's reconstruction loss.
    pub adjacency_weight: f64,
    /// The weight of the deep embedded clustering (DEC) loss.
    pub dec_weight: f64,
    /// Training stops early when less than this fraction of the spots changes centroid in a `task_period`.
    /// 0 disables early stopping.
    pub stop_share: f64,
    /// The neighbourhood size of Louvain's graph, including the spot itself.
    pub louvain_neighbours: usize,
    /// Louvain's resolution.
    pub resolution: f64,
    /// Replaces Louvain: initialises this many centroids by k-means on the principal components.
    pub centroids: Option<usize>,
    /// Replaces Louvain: finds this many cell types for the target graph by k-means on the principal components.
    pub target_types: Option<usize>,
    /// The number of nearest neighbours in the target graph before pruning; 0 uses the spatial graph as the target.
    pub target_neighbours: usize,
    /// The fraction of the target graph's edges between cell types that is pruned.
    pub target_pruning: f64,
    /// The number of the denoiser's training epochs.
    pub denoiser_epochs: usize,
    /// The mini-batch size. A section of more than twice this many spots is trained on one mini-batch per epoch.
    pub batch: usize,
}

impl Default for StClusterParams {
    fn default() -> Self {
        Self {
            genes: 3000,
            radius: None,
            neighbours: None,
            encoder: Encoder::Gat,
            hidden: 512,
            width: 30,
            epochs: 1000,
            learning_rate: 1e-3,
            weight_decay: 1e-4,
            clip: 5.0,
            contrast: true,
            temperature: 0.5,
            drop_rates: [0.05, 0.1],
            drop_cap: 0.7,
            task_period: 50,
            expression_weight: 0.3,
            adjacency_weight: 0.3,
            dec_weight: 0.3,
            stop_share: 1e-3,
            louvain_neighbours: 15,
            resolution: 1.0,
            centroids: None,
            target_types: None,
            target_neighbours: 35,
            target_pruning: 0.96,
            denoiser_epochs: 600,
            batch: 4096,
        }
    }
}

impl StClusterParams {
    pub(super) fn to_adam_params(&self) -> AdamParams {
        AdamParams::default()
            .learning_rate(self.learning_rate)
            .weight_decay(self.weight_decay)
            .clip(self.clip)
    }

    pub(super) fn validate(&self) -> Result<()> {
        validate_ranges(&[
            ("genes", self.genes as f64, 1.0, 1e6),
            ("radius", self.radius.unwrap_or(0.0), 0.0, 1e15),
            ("neighbours", self.neighbours.unwrap_or(1) as f64, 1.0, 100.0),
            ("hidden", self.hidden as f64, 1.0, 4096.0),
            ("width", self.width as f64, 1.0, 256.0),
            ("epochs", self.epochs as f64, 0.0, MAX_EPOCHS),
            ("learning_rate", self.learning_rate.into(), 0.0, 1.0),
            ("weight_decay", self.weight_decay.into(), 0.0, 1.0),
            ("clip", self.clip.into(), 0.0, 1e9),
            ("temperature", self.temperature.into(), 0.025, 100.0),
            ("drop_rates", self.drop_rates[0], 0.0, 1.0),
            ("drop_rates", self.drop_rates[1], 0.0, 1.0),
            ("drop_cap", self.drop_cap, 0.0, 1.0),
            ("task_period", self.task_period as f64, 1.0, MAX_EPOCHS),
            ("expression_weight", self.expression_weight, 0.0, 1e6),
            ("adjacency_weight", self.adjacency_weight, 0.0, 1e6),
            ("dec_weight", self.dec_weight, 0.0, 1e6),
            ("stop_share", self.stop_share, 0.0, 1.0),
            ("louvain_neighbours", self.louvain_neighbours as f64, 2.0, 200.0),
            ("resolution", self.resolution, 0.0, 100.0),
            ("target_neighbours", self.target_neighbours as f64, 0.0, 200.0),
            ("target_pruning", self.target_pruning, 0.0, 1.0),
            ("denoiser_epochs", self.denoiser_epochs as f64, 0.0, MAX_EPOCHS),
            ("batch", self.batch as f64, 64.0, 1e6),
        ])
    }
}
