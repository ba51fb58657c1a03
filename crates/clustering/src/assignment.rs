//! Cluster assignments with their confidence, and the ordering of cluster indices.

use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// Points are labelled in chunks of this size, so that their posteriors stay in the cache.
const POINTS_PER_CHUNK: usize = 1024;

/// A cluster assignment for each point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    /// The zero-based cluster indices.
    pub labels: Vec<u32>,
    /// The confidence of each label, from 0 to 1.
    pub confidence: Vec<f32>,
}

impl Assignment {
    /// The argmax of each column of a clusters × points matrix; ties are broken by the lowest cluster index.
    pub(crate) fn from_posteriors(posteriors: ArrayView2<f32>) -> Self {
        let point_count = posteriors.ncols();
        let (mut labels, mut confidence) = (vec![0; point_count], vec![0.0; point_count]);
        for (cluster, row) in (0..).zip(posteriors.outer_iter()) {
            let row = row.as_standard_layout();
            let probabilities = row.as_slice().expect("standard layout");
            // Branch-free, so that the loop vectorises.
            for ((label, best), &probability) in
                labels.iter_mut().zip(&mut confidence).zip(probabilities)
            {
                *label = if probability > *best { cluster } else { *label };
                *best = if probability > *best { probability } else { *best };
            }
        }
        Self { labels, confidence }
    }

    /// Labels chunks of rows in parallel.
    pub(crate) fn from_chunks(
        points: ArrayView2<f32>,
        classify_chunk: impl Fn(ArrayView2<f32>) -> Self + Sync + Send,
    ) -> Self {
        let chunks = points.axis_chunks_iter(Axis(0), POINTS_PER_CHUNK).into_par_iter();
        let assignments: Vec<Self> = chunks.map(classify_chunk).collect();
        assignments
            .into_iter()
            .flat_map(|assignment| assignment.labels.into_iter().zip(assignment.confidence))
            .collect()
    }
}

impl FromIterator<(u32, f32)> for Assignment {
    fn from_iter<I: IntoIterator<Item = (u32, f32)>>(points: I) -> Self {
        let (labels, confidence) = points.into_iter().unzip();
        Self { labels, confidence }
    }
}

/// The indices of the non-empty clusters by descending size; ties are broken by the index of the first point.
pub(crate) fn order_by_size(labels: &[u32]) -> Vec<usize> {
    let mut sizes_and_first_points =
        vec![(0, 0); labels.iter().max().map_or(0, |&max_index| max_index as usize + 1)];
    for (point, &label) in labels.iter().enumerate().rev() {
        sizes_and_first_points[label as usize] =
            (sizes_and_first_points[label as usize].0 + 1, point);
    }
    let mut order: Vec<usize> = (0..sizes_and_first_points.len())
        .filter(|&cluster| sizes_and_first_points[cluster].0 > 0)
        .collect();
    order.sort_by_key(|&cluster| {
        (std::cmp::Reverse(sizes_and_first_points[cluster].0), sizes_and_first_points[cluster].1)
    });
    order
}

/// Reindexes the clusters from 0 by descending size, and returns the cluster count.
pub(crate) fn reindex_by_size(labels: &mut [u32]) -> usize {
    let order = order_by_size(labels);
    let mut new_indices = vec![0; order.iter().max().map_or(0, |max_index| max_index + 1)];
    order.iter().zip(0..).for_each(|(&cluster, new_index)| new_indices[cluster] = new_index);
    labels.iter_mut().for_each(|label| *label = new_indices[*label as usize]);
    order.len()
}
