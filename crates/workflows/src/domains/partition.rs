//! Clustering and spatial refinement of any embedding.

use std::ops::RangeInclusive;

use derive_setters::Setters;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::{
    Assignment, Classifier, ClusterMethod, ClusterParams, Clusters, CountScore, refine_labels,
};
use tissuegraph_data::{Context, DataError, Dataset, Labels, Seed};
use tissuegraph_models::ModelError;
use tissuegraph_spatial_graph::Space;

use super::DomainSummary;
use crate::error::Result;
use crate::fit_id::compute_fit_id;

const MAX_REFINEMENT_NEIGHBOR_COUNT: usize = 1000;

/// Parameters for turning any embedding into domains. A `None` takes the embedder's default.
///
/// ```
/// use tissuegraph_workflows::domains::PartitionParams;
///
/// let section = tissuegraph_fixtures::simulate_stripes(3, 0);
/// let embedding = section.positions()?.mapv(|coordinate| coordinate as f32);
/// let partition = PartitionParams::default().count(2).refine(6).fit(&section, embedding.view())?;
/// assert_eq!(partition.labels.names(), ["1", "2"]);
/// # Ok::<(), tissuegraph_workflows::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct PartitionParams {
    /// The number of domains. By default it is selected from the data.
    pub count: Option<usize>,
    /// The candidates from which the number of domains is selected.
    pub count_range: Option<RangeInclusive<usize>>,
    /// The clustering algorithm.
    pub cluster: Option<ClusterMethod>,
    /// The resolution of Louvain and Leiden.
    pub resolution: Option<f64>,
    /// Relabels each spot by a majority vote of this many spatial neighbours; 0 disables that.
    pub refine: usize,
    /// The defaults for [`fit`](Self::fit), such as those of the
    /// [embedder](super::Embedder::get_default_clustering) that made the embedding.
    #[serde(skip)]
    pub defaults: Option<ClusterParams>,
}

/// The parameters and the seed of a finished clustering, as run records and model files store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PartitionSettings {
    /// The parameters, with the algorithm that was used.
    #[serde(flatten)]
    pub params: PartitionParams,
    /// The random seed.
    pub seed: Seed,
}

/// A domain for each spot.
#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    /// The domains, named `1`, `2`, … in order of decreasing size.
    pub labels: Labels,
    /// The confidence of each label, from 0 to 1.
    pub confidence: Vec<f32>,
    /// The score of each candidate number of domains, if the number was selected from the data.
    pub count_scores: Vec<CountScore>,
    settings: PartitionSettings,
    fit_id: String,
}

impl PartitionParams {
    /// Clusters an embedding of the section's spots.
    ///
    /// # Errors
    /// If `embedding` does not have one finite row for each spot, a parameter is out of range, or refinement is
    /// requested without positions.
    pub fn fit(&self, section: &Dataset, embedding: ArrayView2<f32>) -> Result<Partition> {
        self.fit_with(section, embedding, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed and progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn fit_with(
        &self,
        section: &Dataset,
        embedding: ArrayView2<f32>,
        context: &Context,
    ) -> Result<Partition> {
        DataError::check_length("the embedding", embedding.nrows(), section.spot_count())?;
        self.validate(section)?;
        let clustering = self.resolve(self.defaults.clone().unwrap_or_default());
        let settings = self.to_settings(&clustering, context);
        Partition::from_clusters(clustering.fit(embedding, context)?, section, &settings)
    }

    /// Checks that refinement can follow the clustering.
    pub(super) fn validate(&self, section: &Dataset) -> Result<()> {
        if self.refine > MAX_REFINEMENT_NEIGHBOR_COUNT {
            let (value, max) = (self.refine as f64, MAX_REFINEMENT_NEIGHBOR_COUNT as f64);
            return Err(
                ModelError::InvalidParameter { name: "refine", value, min: 0.0, max }.into()
            );
        }
        if self.refine > 0 {
            section.positions()?;
        }
        Ok(())
    }

    /// Overrides `defaults` with the parameters that are set.
    pub(super) fn resolve(&self, mut defaults: ClusterParams) -> ClusterParams {
        defaults.method = self.cluster.unwrap_or(defaults.method);
        defaults.count = self.count;
        defaults.count_range = self.count_range.clone().unwrap_or(defaults.count_range);
        defaults.resolution = self.resolution.unwrap_or(defaults.resolution);
        defaults
    }

    pub(super) fn to_settings(
        &self,
        clustering: &ClusterParams,
        context: &Context,
    ) -> PartitionSettings {
        let params = Self { cluster: Some(clustering.method), defaults: None, ..self.clone() };
        PartitionSettings { params, seed: context.seed }
    }
}

impl Partition {
    pub(super) fn from_clusters(
        clusters: Clusters,
        section: &Dataset,
        settings: &PartitionSettings,
    ) -> Result<Self> {
        let Clusters { labels, confidence, count_scores, classifier } = clusters;
        let assignment = Assignment { labels, confidence };
        Ok(Self { count_scores, ..Self::new(assignment, &classifier, section, settings)? })
    }

    /// Refines an assignment to a classifier's clusters. An empty cluster keeps its name, so that names and colours
    /// agree between the sections that a model labels.
    pub(super) fn new(
        mut assignment: Assignment,
        classifier: &Classifier,
        section: &Dataset,
        settings: &PartitionSettings,
    ) -> Result<Self> {
        if settings.params.refine > 0 {
            let neighbors = Space::of(section)?.nearest(settings.params.refine);
            assignment = refine_labels(&assignment.labels, |spot| neighbors.indices(spot));
        }
        let names = (1..=classifier.cluster_count()).map(|number| number.to_string()).collect();
        Ok(Self {
            labels: Labels::new(names, assignment.labels.into_iter().map(Some).collect())?,
            confidence: assignment.confidence,
            count_scores: Vec::new(),
            settings: settings.clone(),
            fit_id: compute_fit_id(classifier),
        })
    }

    /// Removes the label and the confidence of these spots.
    pub(super) fn unassign_spots(&mut self, spots: impl Iterator<Item = usize>) -> Result<()> {
        let mut codes = self.labels.codes().to_vec();
        spots.for_each(|spot| (codes[spot], self.confidence[spot]) = (None, f32::NAN));
        self.labels = Labels::new(self.labels.names().to_vec(), codes)?;
        Ok(())
    }

    /// The parameters and the seed of the clustering.
    pub fn settings(&self) -> &PartitionSettings {
        &self.settings
    }

    /// An identifier that is equal for all partitions that one classifier labelled.
    pub fn fit_id(&self) -> &str {
        &self.fit_id
    }

    /// The domains' sizes and scores, with their agreement with `truth` if it is given.
    ///
    /// # Errors
    /// If `truth` has another length than the section, or annotates none of the labelled spots.
    pub fn summarize(
        &self,
        section: &Dataset,
        embedding: ArrayView2<f32>,
        truth: Option<&Labels>,
    ) -> Result<DomainSummary> {
        DomainSummary::new(self, section, embedding, truth, self.settings.seed)
    }
}
