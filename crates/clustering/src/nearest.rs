//! A nearest-neighbour classifier.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tissuegraph_linalg::Neighbors;

use crate::Assignment;

/// The confidence of a label is the fraction of this many nearest training points that have it.
const NEIGHBOR_COUNT: usize = 15;
/// Queries are processed in batches of this size, which bounds the memory of their neighbour lists.
const BATCH_SIZE: usize = 1 << 16;

/// A classifier for clusters of any shape, as from Louvain and Leiden: a point takes the label of the nearest training
/// point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NearestClassifier {
    #[serde(rename = "points")]
    pub(crate) points: Array2<f32>,
    #[serde(rename = "labels")]
    pub(crate) labels: Vec<u32>,
}

impl NearestClassifier {
    /// A classifier whose training points are the labelled rows. Unlabelled rows are classified like new points.
    pub(crate) fn from_partial_labels(
        points: ArrayView2<f32>,
        labels: impl IntoIterator<Item = Option<u32>>,
    ) -> Self {
        let labeled = labels.into_iter().enumerate().filter_map(|(row, label)| Some((row, label?)));
        let (rows, labels): (Vec<_>, _) = labeled.unzip();
        Self { points: points.select(ndarray::Axis(0), &rows), labels }
    }

    pub(crate) fn count(&self) -> usize {
        self.labels.iter().max().map_or(0, |&max_index| max_index as usize + 1)
    }

    /// The input dimension, or `None` if a deserialised classifier is inconsistent.
    pub(crate) fn validate_dimension(&self) -> Option<usize> {
        (1..=self.labels.len())
            .contains(&self.count())
            .then_some(self.points.ncols())
            .filter(|_| self.labels.len() == self.points.nrows())
    }

    /// The given clusters, in the given order.
    pub(crate) fn select(self, clusters: &[usize]) -> Self {
        let mut new_indices = vec![None; self.count()];
        clusters
            .iter()
            .zip(0..)
            .for_each(|(&cluster, new_index)| new_indices[cluster] = Some(new_index));
        Self::from_partial_labels(
            self.points.view(),
            self.labels.iter().map(|&label| new_indices[label as usize]),
        )
    }

    pub(crate) fn classify(&self, points: ArrayView2<f32>) -> Assignment {
        let neighbor_count = NEIGHBOR_COUNT.min(self.labels.len());
        let batches = points.axis_chunks_iter(ndarray::Axis(0), BATCH_SIZE);
        let lists = batches.map(|batch| {
            Neighbors::search_exact_for_queries(self.points.view(), neighbor_count, batch)
        });
        let classify_point = |list: &[u32]| {
            let label = self.labels[list[0] as usize];
            let agreeing = list.iter().filter(|&&neighbor| self.labels[neighbor as usize] == label);
            (label, agreeing.count() as f32 / neighbor_count as f32)
        };
        lists
            .flat_map(|lists| {
                (0..lists.len()).map(move |point| classify_point(lists.indices(point)))
            })
            .collect()
    }
}
