//! Tissue domains: an embedding by any [`Embedder`], batch correction, clustering and spatial refinement.
//!
//! ```
//! use tissuegraph_workflows::domains::Domains;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let domains = Domains::params().count(3).fit(&section)?;
//! let summary = domains.summarize(&section, Some(&*section.spots().labels("label")?))?;
//! assert!(summary.scores.agreement.unwrap().ari > 0.8);
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

mod batches;
mod benchmark;
mod correction;
mod embedder;
mod method;
mod model;
mod model_file;
mod params;
mod partition;
mod summary;

use ndarray::{ArcArray2, ArrayView2};
use tissuegraph_data::{Dataset, Labels};

pub use self::batches::BatchKey;
pub use self::benchmark::BenchmarkEntry;
pub use self::correction::BatchCorrection;
pub use self::embedder::{Embedder, EmbeddingModel};
pub use self::method::{BuiltInModel, DomainMethod};
pub use self::model::DomainModel;
pub use self::model_file::ModelFileError;
pub use self::params::{DomainParams, DomainSettings};
pub use self::partition::{Partition, PartitionParams, PartitionSettings};
pub use self::summary::{DomainSize, DomainSummary, SampleScore, Scores};
use crate::error::Result;

/// The name of the column that holds the domains by default.
pub const DOMAIN_COLUMN: &str = "domain";

/// The domains of a dataset, with the embedding and the model that produced them.
#[derive(Clone, Debug)]
pub struct Domains<M = BuiltInModel> {
    partition: Partition,
    embedding: ArcArray2<f32>,
    model: DomainModel<M>,
    origin: DomainOrigin,
    corrections: Vec<BatchCorrection>,
}

/// Whether the model of some [`Domains`] was fitted on their own spots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DomainOrigin {
    /// Fitted on these spots.
    Fitted {
        /// The number of batches among them.
        batch_count: usize,
    },
    /// Predicted by a model of other spots.
    Applied,
}

impl Domains {
    /// The default parameters.
    pub fn params() -> DomainParams {
        DomainParams::default()
    }
}

impl<M> Domains<M> {
    /// Each spot's domain. After [`DomainModel::apply`], an out-of-distribution spot has none.
    pub fn labels(&self) -> &Labels {
        &self.partition.labels
    }

    /// The confidence of each spot's label, from 0 to 1.
    pub fn confidence(&self) -> &[f32] {
        &self.partition.confidence
    }

    /// The batch-corrected features that were clustered, spots × components.
    pub fn embedding(&self) -> ArrayView2<'_, f32> {
        self.embedding.view()
    }

    /// The [`embedding`](Self::embedding) under shared ownership, without a copy.
    pub fn to_shared_embedding(&self) -> ArcArray2<f32> {
        self.embedding.clone()
    }

    /// The labels with their confidence and clustering settings.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// The model, which can be saved and can label other sections with the same domains.
    pub fn model(&self) -> &DomainModel<M> {
        &self.model
    }

    /// Whether the model was fitted on these spots.
    pub fn origin(&self) -> DomainOrigin {
        self.origin
    }

    /// The domains' sizes and scores, with their agreement with `truth` if it is given.
    ///
    /// # Errors
    /// If `truth` has another length than the section, or annotates none of the labelled spots.
    pub fn summarize(&self, section: &Dataset, truth: Option<&Labels>) -> Result<DomainSummary> {
        let summary = self.partition.summarize(section, self.embedding(), truth)?;
        Ok(DomainSummary { corrections: self.corrections.clone(), ..summary })
    }
}
