//! A linear softmax classifier.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

use crate::Assignment;
use crate::blocks::{BlockedPoints, Membership};

/// A classifier whose posteriors are the softmax of linear scores, as for the mixture, k-means and DEC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinearClassifier {
    #[serde(rename = "centre")]
    pub(crate) center: Array1<f32>,
    /// Clusters × (1 + dimensions): the weights of `(1, x − center)`.
    #[serde(rename = "weights")]
    pub(crate) weights: Array2<f32>,
}

impl LinearClassifier {
    /// The scores `offsets + slopes · (x − center)`.
    pub(crate) fn new(
        center: ArrayView1<f64>,
        offsets: ArrayView1<f64>,
        slopes: ArrayView2<f64>,
    ) -> Self {
        let rounded = center.mapv(|x| x as f32);
        let offsets = &offsets + slopes.dot(&(rounded.mapv(f64::from) - center));
        let weight =
            |(k, j): (usize, usize)| if j == 0 { offsets[k] } else { slopes[(k, j - 1)] } as f32;
        let weights = Array2::from_shape_fn((slopes.nrows(), slopes.ncols() + 1), weight);
        Self { center: rounded, weights }
    }

    /// The composition of this classifier with the affine map `(x − center) · map`, which is applied first.
    pub(crate) fn compose(&self, center: ArrayView1<f64>, map: ArrayView2<f64>) -> Self {
        let weights = self.weights.mapv(f64::from);
        let slopes = weights.slice(s![.., 1..]);
        let offsets = &weights.column(0) - slopes.dot(&self.center.mapv(f64::from));
        Self::new(center, offsets.view(), slopes.dot(&map.t()).view())
    }

    /// The number of clusters.
    pub fn cluster_count(&self) -> usize {
        self.weights.nrows()
    }

    /// The input dimension, or `None` if a deserialised classifier is inconsistent.
    pub(crate) fn validate_dimension(&self) -> Option<usize> {
        (self.cluster_count() > 0 && self.weights.ncols() == self.center.len() + 1)
            .then(|| self.center.len())
    }

    /// The posterior probabilities, clusters × points.
    pub(crate) fn compute_posteriors(&self, points: ArrayView2<f32>) -> Array2<f32> {
        BlockedPoints::new((&points - &self.center).view())
            .compute_memberships(self.weights.view(), Membership::Soft)
    }

    /// Each point's most probable cluster, with that probability as the confidence.
    pub(crate) fn classify(&self, points: ArrayView2<f32>) -> Assignment {
        Assignment::from_chunks(points, |chunk| {
            Assignment::from_posteriors(self.compute_posteriors(chunk).view())
        })
    }

    /// The given clusters, in the given order.
    pub(crate) fn select(&self, clusters: &[usize]) -> Self {
        Self { center: self.center.clone(), weights: self.weights.select(Axis(0), clusters) }
    }
}
