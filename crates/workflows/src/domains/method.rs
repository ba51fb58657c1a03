//! The built-in embedders.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::{ClusterMethod, ClusterParams};
use tissuegraph_data::{Context, Dataset, Labels};
use tissuegraph_models::parcel::{Parcel, ParcelParams};
#[cfg(feature = "networks")]
use tissuegraph_models::{
    graphst::{GraphSt, GraphStParams},
    stcluster::{StCluster, StClusterParams},
};

use super::{Embedder, EmbeddingModel};
use crate::error::BoxedError;
use crate::settings::parse_method_name;

/// A built-in [`Embedder`] with its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum DomainMethod {
    /// The default: principal components, diffused over the spatial graph.
    Parcel(ParcelParams),
    /// GraphST, as published. It needs the feature `networks`.
    #[cfg(feature = "networks")]
    GraphSt(GraphStParams),
    /// stCluster, as published. It needs the feature `networks`.
    #[cfg(feature = "networks")]
    StCluster(StClusterParams),
}

/// A fitted [`DomainMethod`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are those of `DomainMethod`")]
pub enum BuiltInModel {
    #[serde(rename = "parcel")]
    Parcel(Box<Parcel>),
    #[cfg(feature = "networks")]
    #[serde(rename = "graphst")]
    GraphSt(Box<GraphSt>),
    #[cfg(feature = "networks")]
    #[serde(rename = "stcluster")]
    StCluster(Box<StCluster>),
}

impl Default for DomainMethod {
    fn default() -> Self {
        Self::Parcel(ParcelParams::default())
    }
}

impl From<ParcelParams> for DomainMethod {
    fn from(params: ParcelParams) -> Self {
        Self::Parcel(params)
    }
}

#[cfg(feature = "networks")]
impl From<GraphStParams> for DomainMethod {
    fn from(params: GraphStParams) -> Self {
        Self::GraphSt(params)
    }
}

#[cfg(feature = "networks")]
impl From<StClusterParams> for DomainMethod {
    fn from(params: StClusterParams) -> Self {
        Self::StCluster(params)
    }
}

impl DomainMethod {
    /// The names of the methods in this build, the default first.
    pub const NAMES: &[&str] =
        if cfg!(feature = "networks") { &["parcel", "graphst", "stcluster"] } else { &["parcel"] };

    /// The method with one of the [`NAMES`](Self::NAMES), with its default parameters.
    pub fn from_name(name: &str) -> Option<Self> {
        parse_method_name(name)
    }
}

impl Embedder for DomainMethod {
    type Model = BuiltInModel;

    fn name(&self) -> &str {
        match self {
            Self::Parcel(_) => "parcel",
            #[cfg(feature = "networks")]
            Self::GraphSt(_) => "graphst",
            #[cfg(feature = "networks")]
            Self::StCluster(_) => "stcluster",
        }
    }

    fn fit(
        &self,
        dataset: &Dataset,
        context: &Context,
    ) -> Result<(BuiltInModel, Array2<f32>), BoxedError> {
        Ok(match self {
            Self::Parcel(params) => {
                let (model, embedding) = params.fit(dataset, context)?;
                (BuiltInModel::Parcel(model.into()), embedding)
            }
            #[cfg(feature = "networks")]
            Self::GraphSt(params) => {
                let (model, embedding) = params.fit(dataset, context)?;
                (BuiltInModel::GraphSt(model.into()), embedding)
            }
            #[cfg(feature = "networks")]
            Self::StCluster(params) => {
                let (model, embedding) = params.fit(dataset, context)?;
                (BuiltInModel::StCluster(model.into()), embedding)
            }
        })
    }

    /// Each paper's own choice, and consensus clustering for the default method.
    fn get_default_clustering(&self, cluster_count: Option<usize>) -> ClusterParams {
        let defaults = ClusterParams::default();
        match (self, cluster_count) {
            (Self::Parcel(_), _) => defaults.method(ClusterMethod::Consensus),
            #[cfg(feature = "networks")]
            (Self::GraphSt(_), _) => defaults.neighbor_count(50),
            #[cfg(feature = "networks")]
            (Self::StCluster(_), None) => defaults.method(ClusterMethod::Louvain),
            #[cfg(feature = "networks")]
            (Self::StCluster(_), Some(_)) => defaults,
        }
    }
}

impl EmbeddingModel for BuiltInModel {
    fn embed(&self, dataset: &Dataset) -> Result<Array2<f32>, BoxedError> {
        self.embed_uncorrected(dataset, None)
    }

    fn embed_uncorrected(
        &self,
        dataset: &Dataset,
        batches: Option<&Labels>,
    ) -> Result<Array2<f32>, BoxedError> {
        Ok(match self {
            Self::Parcel(model) => model.embed(dataset, batches)?,
            #[cfg(feature = "networks")]
            Self::GraphSt(model) => model.embed(dataset)?,
            #[cfg(feature = "networks")]
            Self::StCluster(model) => model.embed(dataset)?,
        })
    }
}
