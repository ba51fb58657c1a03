//! The entry point of every clustering method: parameters, subsampling and selection of the cluster count.

use std::ops::RangeInclusive;

use derive_setters::Setters;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Cancelled, Context};
use tissuegraph_linalg::Neighbors;
use tissuegraph_metrics::silhouettes;

use crate::community::{MAX_SEARCH_ROUNDS, search_resolution};
use crate::error::{check_count, check_embedding};
use crate::kmeans::KMeans;
use crate::{
    Assignment, Classifier, ClusterError, MAX_CLUSTER_COUNT, Mclust, NearestClassifier,
    build_fuzzy_graph, build_neighbor_graph, consensus, dec, leiden, louvain,
};

/// A clustering method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClusterMethod {
    /// A Gaussian mixture with a tied covariance, initialised as in R's mclust.
    #[default]
    Mclust,
    /// k-means, with the best of ten initialisations.
    Kmeans,
    /// Louvain, on the unweighted k-nearest-neighbour graph.
    Louvain,
    /// Leiden, on the k-nearest-neighbour graph with UMAP's edge weights.
    Leiden,
    /// Deep embedded clustering of a linear map of the embedding, initialised by k-means.
    Dec,
    /// The consensus of an ensemble of mixtures on the embedding's leading columns, which must be in descending order
    /// of importance.
    Consensus,
}

impl ClusterMethod {
    /// The default sample size. With more points, the method is fitted on a random sample of this size and then applied
    /// to all points.
    pub const fn default_sample_size(self) -> usize {
        match self {
            Self::Mclust | Self::Kmeans => 100_000,
            Self::Consensus => 40_000,
            Self::Louvain | Self::Leiden | Self::Dec => 20_000,
        }
    }
}

/// Parameters for clustering an embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ClusterParams {
    /// The clustering method.
    pub method: ClusterMethod,
    /// The number of clusters. Louvain and Leiden search for a resolution that gives it.
    pub count: Option<usize>,
    /// The candidates if `count` is `None`. The consensus selects one by stability, and the mixture, k-means and DEC by
    /// silhouette. Louvain and Leiden use `resolution` instead.
    pub count_range: RangeInclusive<usize>,
    /// The resolution of Louvain and Leiden; if `count` is set, the initial value of the resolution search.
    pub resolution: f64,
    /// The neighbourhood size in the graph of Louvain and Leiden, including the point itself.
    #[serde(rename = "neighbours")]
    pub neighbor_count: usize,
    /// The maximum number of points on which the clusters are fitted; by default the method's
    /// [`sample_size`](ClusterMethod::default_sample_size).
    #[serde(rename = "sample")]
    pub sample_size: Option<usize>,
}

impl Default for ClusterParams {
    fn default() -> Self {
        Self {
            method: ClusterMethod::default(),
            count: None,
            count_range: 2..=20,
            resolution: 1.0,
            neighbor_count: 15,
            sample_size: None,
        }
    }
}

/// The clusters of an embedding.
#[derive(Clone, Debug, PartialEq)]
pub struct Clusters {
    /// Each row's cluster index. Clusters are indexed from 0 by descending size, and none is empty.
    pub labels: Vec<u32>,
    /// The confidence of each label, from 0 to 1.
    pub confidence: Vec<f32>,
    /// The score of each candidate cluster count, if the count was selected automatically.
    pub count_scores: Vec<CountScore>,
    /// Assigns new points to the clusters.
    pub classifier: Classifier,
}

/// The model selection score of one cluster count. The highest score is selected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountScore {
    /// The number of clusters.
    #[serde(rename = "count")]
    pub count: usize,
    /// The mean silhouette, or the penalised stability for the consensus.
    #[serde(rename = "score")]
    pub score: f64,
}

impl ClusterParams {
    /// Validates the parameters for `point_count` points, so that a caller can fail before computing the embedding.
    ///
    /// # Errors
    /// [`ClusterError::InvalidParameter`] if `resolution` is not positive or `neighbor_count` is below 2,
    /// [`ClusterError::InvalidCount`] if `count` is out of range, and [`ClusterError::NoValidCount`] if `count_range`
    /// contains no valid count.
    pub fn check(&self, point_count: usize) -> Result<(), ClusterError> {
        let bounds =
            [("resolution", self.resolution, 0.0), ("neighbours", self.neighbor_count as f64, 1.0)];
        for (name, value, lower_bound) in bounds {
            if !(value.is_finite() && value > lower_bound) {
                return Err(ClusterError::InvalidParameter { name, value, lower_bound });
            }
        }
        let point_count = self.clamp_to_sample_size(point_count);
        match self.count {
            Some(count) => check_count(count, point_count),
            None if self.list_candidate_counts(point_count).is_empty() => {
                Err(self.build_range_error())
            }
            None => Ok(()),
        }
    }

    /// Clusters the rows of `embedding`.
    ///
    /// # Errors
    /// The errors of [`check`](Self::check); [`ClusterError::InvalidShape`] or [`ClusterError::NotFinite`] for an
    /// invalid embedding; [`ClusterError::Degenerate`] if a mixture cannot be fitted; and [`ClusterError::Cancelled`].
    pub fn fit(
        &self,
        embedding: ArrayView2<f32>,
        context: &Context,
    ) -> Result<Clusters, ClusterError> {
        check_embedding(embedding)?;
        self.check(embedding.nrows())?;
        let rows = context.seed.sample(
            "clustering",
            embedding.nrows(),
            self.clamp_to_sample_size(embedding.nrows()),
        );
        let sample = embedding.select(Axis(0), &rows);
        let (sample, seed) = (sample.view(), context.seed);
        let (classifier, count_scores) = match self.method {
            ClusterMethod::Mclust => {
                let mclust = Mclust::new(sample, seed)?;
                self.fit_best_count(sample, context, |count| {
                    Ok(Classifier::Linear(mclust.fit(count)?.classifier))
                })?
            }
            ClusterMethod::Kmeans => self.fit_best_count(sample, context, |count| {
                Ok(Classifier::Linear(KMeans::fit(sample, count, seed).to_classifier()))
            })?,
            ClusterMethod::Dec => self.fit_best_count(sample, context, |count| {
                Ok(Classifier::Linear(dec::fit(sample, count, seed)))
            })?,
            ClusterMethod::Consensus => self.fit_consensus(sample, context)?,
            ClusterMethod::Louvain | ClusterMethod::Leiden => {
                (self.detect_communities(sample, context)?, Vec::new())
            }
        };
        let labels = classifier.classify(sample)?.labels;
        let classifier = classifier.sort_by_size(&labels);
        if let Some(count) = self.count.filter(|&count| count != classifier.cluster_count()) {
            let actual_count = classifier.cluster_count();
            context.progress.note(
                format!("{count} clusters were requested, but the closest fit has {actual_count}")
                    .into(),
            );
        }
        let Assignment { labels, confidence } = classifier.classify(embedding)?;
        Ok(Clusters { labels, confidence, count_scores, classifier })
    }

    /// The number of points on which the clusters are fitted.
    fn clamp_to_sample_size(&self, point_count: usize) -> usize {
        point_count.min(self.sample_size.unwrap_or(self.method.default_sample_size()))
    }

    /// The cluster counts in `count_range` that can be scored.
    fn list_candidate_counts(&self, point_count: usize) -> RangeInclusive<usize> {
        let max_count = point_count.saturating_sub(1).min(MAX_CLUSTER_COUNT);
        *self.count_range.start().max(&2)..=*self.count_range.end().min(&max_count)
    }

    fn build_range_error(&self) -> ClusterError {
        ClusterError::NoValidCount(*self.count_range.start(), *self.count_range.end())
    }

    /// Fits `count` clusters if it is set, and otherwise the candidate count with the highest silhouette. Candidates
    /// whose fit fails are skipped.
    fn fit_best_count(
        &self,
        points: ArrayView2<f32>,
        context: &Context,
        fit: impl Fn(usize) -> Result<Classifier, ClusterError> + Sync,
    ) -> Result<(Classifier, Vec<CountScore>), ClusterError> {
        if let Some(count) = self.count {
            context.progress.begin("Clustering", 1);
            let classifier = fit(count)?;
            context.progress.advance()?;
            return Ok((classifier, Vec::new()));
        }
        let counts = self.list_candidate_counts(points.nrows());
        context.progress.begin("Selecting the cluster count", counts.clone().count());
        let try_count = |count| {
            let fitted = fit(count).and_then(|fit| Ok((count, fit.classify(points)?.labels, fit)));
            context.progress.advance().map(|()| fitted.ok())
        };
        let fits: Vec<_> =
            counts.into_par_iter().map(try_count).collect::<Result<_, Cancelled>>()?;
        let labelings: Vec<&[u32]> = fits.iter().flatten().map(|fit| &fit.1[..]).collect();
        let scores = silhouettes(points, &labelings, context.seed)?;
        let (scores, mut classifiers): (Vec<_>, Vec<_>) = (fits.into_iter().flatten().zip(scores))
            .filter_map(|((count, _, fit), score)| Some((CountScore { count, score: score? }, fit)))
            .unzip();
        Ok((classifiers.swap_remove(self.find_best_index(&scores)?), scores))
    }

    fn fit_consensus(
        &self,
        points: ArrayView2<f32>,
        context: &Context,
    ) -> Result<(Classifier, Vec<CountScore>), ClusterError> {
        let (count, scores) = match self.count {
            Some(count) => (count, Vec::new()),
            None => {
                let scores = consensus::score_counts(
                    points,
                    self.list_candidate_counts(points.nrows()),
                    context.seed,
                    context.progress,
                )?;
                (scores[self.find_best_index(&scores)?].count, scores)
            }
        };
        Ok((Classifier::Consensus(consensus::fit(points, count, context.progress)?), scores))
    }

    /// The index of the highest score; ties are broken by the smaller count.
    fn find_best_index(&self, scores: &[CountScore]) -> Result<usize, ClusterError> {
        let best =
            (0..scores.len()).rev().max_by(|&a, &b| scores[a].score.total_cmp(&scores[b].score));
        best.ok_or(self.build_range_error())
    }

    fn detect_communities(
        &self,
        points: ArrayView2<f32>,
        context: &Context,
    ) -> Result<Classifier, Cancelled> {
        context.progress.begin("Clustering", self.count.map_or(1, |_| MAX_SEARCH_ROUNDS));
        let neighbors =
            Neighbors::search_exact(points, self.neighbor_count.min(points.nrows()) - 1);
        let (graph, detect): (_, fn(&_, _, _) -> _) = match self.method {
            ClusterMethod::Leiden => (build_fuzzy_graph(&neighbors), leiden),
            _ => (build_neighbor_graph(points.nrows(), |point| neighbors.indices(point)), louvain),
        };
        let partition = |resolution| {
            context.progress.advance().map(|()| detect(&graph, resolution, context.seed))
        };
        let labels = match self.count {
            Some(count) => search_resolution(count, self.resolution, partition)?,
            None => partition(self.resolution)?.into_iter().map(Some).collect(),
        };
        Ok(Classifier::Nearest(NearestClassifier::from_partial_labels(points, labels)))
    }
}
