//! The interface between a method that embeds spots and the rest of the domain pipeline.

use ndarray::Array2;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tissuegraph_clustering::ClusterParams;
use tissuegraph_data::{Context, DataError, Dataset, Labels};

use crate::error::{BoxedError, Error, Result};

/// The parameters of a method that embeds spots. Pass one to [`DomainParams::embedder`](super::DomainParams::embedder)
/// to get batch correction, clustering, refinement, a model that can be saved and applied, and stored results.
///
/// The fields of the implementing struct are recorded as the method's settings.
///
/// ```
/// use ndarray::Array2;
/// use serde::{Deserialize, Serialize};
/// use tissuegraph_data::{Context, Dataset};
/// use tissuegraph_workflows::BoxedError;
/// use tissuegraph_workflows::domains::{Domains, Embedder, EmbeddingModel};
///
/// /// Embeds each spot as its position. It learns nothing, so it is its own model.
/// #[derive(Clone, Serialize, Deserialize)]
/// struct Positions {}
///
/// impl Embedder for Positions {
///     type Model = Self;
///
///     fn name(&self) -> &str {
///         "positions"
///     }
///
///     fn fit(&self, dataset: &Dataset, _: &Context) -> Result<(Self, Array2<f32>), BoxedError> {
///         Ok((Self {}, self.embed(dataset)?))
///     }
/// }
///
/// impl EmbeddingModel for Positions {
///     fn embed(&self, dataset: &Dataset) -> Result<Array2<f32>, BoxedError> {
///         Ok(dataset.positions()?.mapv(|coordinate| coordinate as f32))
///     }
/// }
///
/// let section = tissuegraph_fixtures::simulate_stripes(3, 0);
/// let domains = Domains::params().embedder(Positions {}).count(2).fit(&section)?;
/// assert_eq!(domains.model().apply(&section)?.labels(), domains.labels());
/// # Ok::<(), tissuegraph_workflows::Error>(())
/// ```
pub trait Embedder: Serialize {
    /// The fitted state. In a model file each `ndarray` array of it is a tensor, and the rest is JSON.
    type Model: EmbeddingModel + Clone + Serialize + DeserializeOwned;

    /// The method's name in run records, model files and the report.
    fn name(&self) -> &str;

    /// Fits the model, and returns it with the embedding of `dataset`, spots × components. Gene-wise batch effects
    /// are already removed from the counts.
    ///
    /// # Errors
    /// Any error ends the job. Return the one from [`Progress::advance`](tissuegraph_data::Progress::advance) to
    /// support cancellation.
    fn fit(
        &self,
        dataset: &Dataset,
        context: &Context,
    ) -> Result<(Self::Model, Array2<f32>), BoxedError>;

    /// The clustering for the parameters that the user leaves unset, given the number of domains that they request.
    /// The default is a tied-covariance Gaussian mixture.
    fn get_default_clustering(&self, _cluster_count: Option<usize>) -> ClusterParams {
        ClusterParams::default()
    }
}

/// A fitted [`Embedder`], which embeds new spots in the space of the fit.
pub trait EmbeddingModel {
    /// The embedding of `dataset`, spots × components. Its genes are those of the fit, in the same order.
    ///
    /// # Errors
    /// Any error ends the job.
    fn embed(&self, dataset: &Dataset) -> Result<Array2<f32>, BoxedError>;

    /// Embeds counts whose batch effects have not been removed. Only models of format 1 implement this.
    #[doc(hidden)]
    fn embed_uncorrected(
        &self,
        dataset: &Dataset,
        _batches: Option<&Labels>,
    ) -> Result<Array2<f32>, BoxedError> {
        self.embed(dataset)
    }
}

/// Checks the output of an implementation before code that indexes it by spot.
pub(super) fn validate_embedding(embedding: Array2<f32>, dataset: &Dataset) -> Result<Array2<f32>> {
    DataError::check_length("the embedding", embedding.nrows(), dataset.spot_count())?;
    if let Some(((spot, _), value)) = embedding.indexed_iter().find(|(_, value)| !value.is_finite())
    {
        let message = format!("the embedding has {value} in row {spot}; expected finite values");
        return Err(Error::Embedder(message.into()));
    }
    Ok(if embedding.is_standard_layout() {
        embedding
    } else {
        embedding.as_standard_layout().into_owned()
    })
}
