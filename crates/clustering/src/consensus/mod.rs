//! Consensus clustering of an ensemble of mixtures. A single mixture is sensitive to its initialisation and to the
//! number of columns that it uses; the consensus of many is not.
//!
//! The co-association of two points, the probability that a member assigns them to the same component, is the inner
//! product of their stacked posteriors. The consensus therefore clusters those posteriors, in time linear in the
//! points.

mod count;
mod ensemble;
mod linkage;
mod outlier_components;
mod pruning;

pub(crate) use count::score_counts;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};
use tissuegraph_data::Progress;
use tissuegraph_linalg::matmul_add;

use self::ensemble::Ensemble;
use crate::bisection::bisect;
use crate::blocks::{BlockedPoints, Membership};
use crate::{Assignment, ClusterError};

/// The number of different dimensions among the members.
const DIMENSION_COUNT: usize = 16;
/// Members get one additional component per this many points of an average cluster. With fewer points, an additional
/// component fits outliers instead of a domain boundary.
const POINTS_PER_EXTRA_COMPONENT: usize = 100;
const MAX_EXTRA_COMPONENT_COUNT: usize = 3;
/// The number of groups before merging, per requested cluster.
const GROUPS_PER_CLUSTER: usize = 5;
/// The points that are grouped are subsampled so that their stacked posteriors have at most this many values.
const MAX_POSTERIOR_COUNT: usize = 1 << 23;

/// The members of a consensus ensemble, and each cluster's profile of member posteriors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConsensusClassifier {
    #[serde(rename = "centre")]
    center: Array1<f32>,
    /// Each member's weights of `(1, x − center)`, on the leading columns that it uses.
    #[serde(rename = "members")]
    members: Vec<Array2<f32>>,
    /// Each cluster's mean stacked posteriors.
    #[serde(rename = "profiles")]
    profiles: Array2<f32>,
}

/// Fits the ensemble, groups the points with similar posteriors, and merges the groups into `cluster_count` clusters.
pub(crate) fn fit(
    points: ArrayView2<f32>,
    cluster_count: usize,
    progress: &dyn Progress,
) -> Result<ConsensusClassifier, ClusterError> {
    let ensemble = Ensemble::new(points);
    progress.begin("Clustering", DIMENSION_COUNT);
    let extra_component_count = MAX_EXTRA_COMPONENT_COUNT
        .min(points.nrows() / (POINTS_PER_EXTRA_COMPONENT * cluster_count));
    let members = ensemble.fit(cluster_count, extra_component_count, DIMENSION_COUNT, progress)?;
    let component_count: usize = members.iter().map(|member| member.nrows()).sum();
    let stride = (points.nrows() * component_count).div_ceil(MAX_POSTERIOR_COUNT).max(1);
    let sample = ensemble.centered.select(&(0..points.nrows()).step_by(stride).collect::<Vec<_>>());
    let mut stacked = Array2::zeros((0, sample.len()));
    for member in &members {
        let posteriors = sample.compute_memberships(member.view(), Membership::Soft);
        stacked.append(Axis(0), posteriors.view()).expect("one column per point");
    }
    let blocks = BlockedPoints::new(stacked.t());
    let groups = bisect(&blocks, (GROUPS_PER_CLUSTER * cluster_count).min(cluster_count + 200));
    let profiles =
        linkage::merge_groups(groups, cluster_count).mapv(|probability| probability as f32);
    Ok(ConsensusClassifier { center: ensemble.center, members, profiles })
}

impl ConsensusClassifier {
    pub(crate) fn count(&self) -> usize {
        self.profiles.nrows()
    }

    /// The input dimension, or `None` if a deserialised classifier is inconsistent.
    pub(crate) fn validate_dimension(&self) -> Option<usize> {
        let is_valid_member =
            |member: &Array2<f32>| !member.is_empty() && member.ncols() <= self.center.len() + 1;
        let component_count: usize = self.members.iter().map(|member| member.nrows()).sum();
        let is_consistent = self.count() > 0
            && self.members.iter().all(is_valid_member)
            && component_count == self.profiles.ncols();
        is_consistent.then(|| self.center.len())
    }

    /// Assigns each point to the cluster whose profile has the highest cosine similarity to its posteriors. The
    /// confidence is that cluster's fraction of the point's co-association with all clusters.
    pub(crate) fn classify(&self, points: ArrayView2<f32>) -> Assignment {
        let norms = self.profiles.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1));
        Assignment::from_chunks(points, |chunk| {
            let blocks = BlockedPoints::new((&chunk - &self.center).view());
            let (mut coassociation, mut offset) = (Array2::zeros((self.count(), chunk.nrows())), 0);
            for member in &self.members {
                let posteriors = blocks.compute_memberships(member.view(), Membership::Soft);
                let profiles = self.profiles.slice(s![.., offset..offset + member.nrows()]);
                matmul_add(profiles, posteriors.view(), 1.0, coassociation.view_mut());
                offset += member.nrows();
            }
            let labels = Assignment::from_posteriors((&coassociation / &norms).view()).labels;
            let totals = coassociation.sum_axis(Axis(0));
            let attach_confidence = |(point, label): (usize, u32)| {
                (
                    label,
                    coassociation[(label as usize, point)] / totals[point].max(f32::MIN_POSITIVE),
                )
            };
            labels.into_iter().enumerate().map(attach_confidence).collect()
        })
    }

    /// The given clusters, in the given order.
    pub(crate) fn select(self, clusters: &[usize]) -> Self {
        Self { profiles: self.profiles.select(Axis(0), clusters), ..self }
    }
}
