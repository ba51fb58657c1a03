//! The hyperparameters of GraphST.

use derive_setters::Setters;
use serde::{Deserialize, Serialize};

use crate::error::{Result, validate_ranges};
use crate::training::MAX_EPOCHS;

/// The two variants of GraphST, which differ in the normalisation of the adjacency matrix and of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// `Â = D^-½ A D^-½ + I`. For Visium and all other platforms.
    Visium,
    /// `Â = D^-½ (A + I) D^-½`, and output rows of unit norm. For Stereo-seq and Slide-seq.
    HighResolution,
}

/// Hyperparameters of GraphST. The defaults are those of the reference implementation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct GraphStParams {
    /// The variant. By default it is chosen by platform.
    pub variant: Option<Variant>,
    /// The number of highly variable genes.
    pub genes: usize,
    /// The number of nearest neighbours per spot in the spatial graph.
    pub neighbours: usize,
    /// The number of latent dimensions.
    pub width: usize,
    /// The number of training epochs.
    pub epochs: usize,
    /// Adam's learning rate.
    pub learning_rate: f32,
    /// The weight of the reconstruction error.
    pub reconstruction_weight: f64,
    /// The weight of the contrastive terms; 0 disables them.
    pub contrast_weight: f64,
    /// Whether the corrupted graph has its own contrastive term.
    pub symmetric: bool,
    /// The number of principal components of the reconstruction that form the embedding.
    pub components: usize,
    /// The mini-batch size. A section of more than twice this many spots is trained on one mini-batch per epoch.
    /// By default 8,192, or 131,072 on a GPU.
    pub batch: Option<usize>,
}

impl Default for GraphStParams {
    fn default() -> Self {
        Self {
            variant: None,
            genes: 3000,
            neighbours: 3,
            width: 64,
            epochs: 600,
            learning_rate: 1e-3,
            reconstruction_weight: 10.0,
            contrast_weight: 1.0,
            symmetric: true,
            components: 20,
            batch: None,
        }
    }
}

impl GraphStParams {
    pub(crate) fn validate(&self) -> Result<()> {
        validate_ranges(&[
            ("genes", self.genes as f64, 1.0, 1e6),
            ("neighbours", self.neighbours as f64, 1.0, 100.0),
            ("width", self.width as f64, 1.0, 1024.0),
            ("epochs", self.epochs as f64, 0.0, MAX_EPOCHS),
            ("learning_rate", self.learning_rate.into(), 0.0, 1.0),
            ("reconstruction_weight", self.reconstruction_weight, 0.0, 1e6),
            ("contrast_weight", self.contrast_weight, 0.0, 1e6),
            ("components", self.components as f64, 1.0, 1024.0),
            ("batch", self.batch.map_or(1e3, |batch| batch as f64), 64.0, 1e7),
        ])
    }
}
