//! The gene factors of model format 1, in which Parcel itself equalised the counts of its batches.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::Classifier;
use tissuegraph_data::{Labels, SparseMatrix, sparse};
use tissuegraph_linalg::matmul;

use super::{NeighborGraph, SpatialComponents};
use crate::correction::{
    Format1Correction, divide_counts, estimate_factors, group_by_batch, sum_counts_by_group,
};
use crate::error::Result;

/// The number of diffusion steps before spots are assigned to niches.
const DIFFUSION_STEP_COUNT: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Equalizer {
    #[serde(rename = "components")]
    components: SpatialComponents,
    #[serde(rename = "correction")]
    correction: Format1Correction,
    #[serde(rename = "niches")]
    niches: Classifier,
    /// Niches × genes: each gene's fraction of a niche's counts.
    #[serde(rename = "rates")]
    rates: Array2<f32>,
}

impl Equalizer {
    /// Divides the counts of each batch by gene factors that match them to the fitted rates.
    pub fn apply(
        &self,
        counts: &SparseMatrix,
        graph: &NeighborGraph,
        batches: Option<&Labels>,
    ) -> Result<SparseMatrix> {
        let batch_spots = group_by_batch(batches, counts.rows())?;
        let mut scores = graph.diffuse(self.components.project(counts), DIFFUSION_STEP_COUNT);
        self.correction.apply(scores.view_mut(), batches)?;
        let niches = self.niches.classify(scores.view())?.labels;
        let (spot_depths, mut depths) = (
            sparse::row_sums(counts),
            Array2::<f64>::zeros((batch_spots.len(), self.niches.cluster_count())),
        );
        for (spots, mut depths) in batch_spots.iter().zip(depths.rows_mut()) {
            spots.iter().for_each(|&spot| depths[niches[spot] as usize] += spot_depths[spot]);
        }
        let expected = matmul(depths.mapv(|depth| depth as f32).view(), self.rates.view());
        let factors = estimate_factors(&sum_counts_by_group(counts, &batch_spots), expected);
        let get_batch = |spot: usize| batches.map_or(Some(0), |batches| batches.codes()[spot]);
        Ok(divide_counts(counts, |spot| factors.row(get_batch(spot)? as usize).to_slice()))
    }
}
