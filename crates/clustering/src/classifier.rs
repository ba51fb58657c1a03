//! The fitted classifier of any clustering method.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::assignment::order_by_size;
use crate::error::check_embedding;
use crate::{Assignment, ClusterError, ConsensusClassifier, LinearClassifier, NearestClassifier};

/// Fitted clusters in serialisable form. The classifier labels new points, and reproduces the labels of the training
/// points.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Classifier {
    /// From the mixture, k-means or DEC.
    #[serde(rename = "linear")]
    Linear(LinearClassifier),
    /// From Louvain or Leiden.
    #[serde(rename = "nearest")]
    Nearest(NearestClassifier),
    /// From the consensus of mixtures.
    #[serde(rename = "consensus")]
    Consensus(ConsensusClassifier),
}

impl Classifier {
    /// The number of clusters.
    pub fn cluster_count(&self) -> usize {
        match self {
            Self::Linear(linear) => linear.cluster_count(),
            Self::Nearest(nearest) => nearest.count(),
            Self::Consensus(consensus) => consensus.count(),
        }
    }

    /// Labels the rows of an embedding in the same space as the training data, in time linear in the rows.
    ///
    /// # Errors
    /// [`ClusterError::InvalidShape`] or [`ClusterError::NotFinite`] for an invalid embedding, [`ClusterError::DimensionMismatch`]
    /// if its column count differs from that of the training data, and [`ClusterError::CorruptClassifier`] if a
    /// deserialised classifier is inconsistent.
    pub fn classify(&self, points: ArrayView2<f32>) -> Result<Assignment, ClusterError> {
        check_embedding(points)?;
        let dimension = match self {
            Self::Linear(linear) => linear.validate_dimension(),
            Self::Nearest(nearest) => nearest.validate_dimension(),
            Self::Consensus(consensus) => consensus.validate_dimension(),
        };
        let (actual, expected) =
            (points.ncols(), dimension.ok_or(ClusterError::CorruptClassifier)?);
        if actual != expected {
            return Err(ClusterError::DimensionMismatch { actual, expected });
        }
        Ok(match self {
            Self::Linear(linear) => linear.classify(points),
            Self::Nearest(nearest) => nearest.classify(points),
            Self::Consensus(consensus) => consensus.classify(points),
        })
    }

    /// Reindexes the clusters by their descending size in `labels`, and removes the empty ones.
    pub(crate) fn sort_by_size(self, labels: &[u32]) -> Self {
        match self {
            Self::Linear(linear) => Self::Linear(linear.select(&order_by_size(labels))),
            Self::Consensus(consensus) => Self::Consensus(consensus.select(&order_by_size(labels))),
            Self::Nearest(nearest) => Self::Nearest(nearest.select(&order_by_size(labels))),
        }
    }
}
