//! The cell-type composition of each spot's neighbourhood.
//!
//! Mean expression is dominated by the most distinct cell type, so a patch of glia outweighs the difference between
//! two neuronal nuclei. Here each cell is softly assigned to prototypes, and the assignments are diffused over the
//! graph and raised to the power 3/8. After that transform, the presence of a rare type weighs as much as the
//! abundance of a common one.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, concatenate, s};
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::BisectingKMeans;
use tissuegraph_linalg::{Pca, blocks::for_each_block, matmul_add, simd, vectorized};

use super::NeighborGraph;
use crate::error::Result;

const PROTOTYPE_COUNT: usize = 64;
/// A cell's assignment to a prototype is proportional to `exp(INVERSE_TEMPERATURE · cosine similarity)`.
const INVERSE_TEMPERATURE: f32 = 12.0;
const BLOCK_SIZE: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NeighborhoodComposition {
    /// Prototypes × components, with rows of unit norm.
    #[serde(rename = "prototypes")]
    prototypes: Array2<f32>,
    /// Projects the concatenation of the diffused scores and the composition features to the embedding.
    #[serde(rename = "axes")]
    axes: Array2<f32>,
    #[serde(rename = "offset")]
    offset: Array1<f32>,
}

impl NeighborhoodComposition {
    /// Fits on the spots in `sample`, and embeds all spots. `composition_fraction` of the variance comes from the
    /// composition.
    pub fn fit(
        scores: Array2<f32>,
        graph: &NeighborGraph,
        sample: &[usize],
        step_count: f64,
        composition_fraction: f64,
    ) -> Result<(Self, Array2<f32>)> {
        let mut directions = scores.select(Axis(0), sample);
        scale_rows_to_unit_norm(directions.view_mut());
        let mut prototypes = BisectingKMeans::fit(directions.view(), PROTOTYPE_COUNT)?.centroids;
        scale_rows_to_unit_norm(prototypes.view_mut());

        let features = compute_features(scores, prototypes.view(), graph, step_count);
        let sample = features.each_ref().map(|matrix| matrix.select(Axis(0), sample));
        let weights = sample
            .iter()
            .zip([1.0 - composition_fraction, composition_fraction])
            .flat_map(|(matrix, fraction)| {
                let variance = matrix.var_axis(Axis(0), 0.0).sum().max(f32::EPSILON);
                std::iter::repeat_n((fraction as f32 / variance).sqrt(), matrix.ncols())
            });
        let weights: Array1<f32> = weights.collect();
        let weighted = concatenate![Axis(1), sample[0], sample[1]] * &weights;
        let Pca { mean, axes } = Pca::fit(weighted.view(), sample[0].ncols());
        let (offset, axes) = (mean.dot(&axes), axes * weights.insert_axis(Axis(1)));
        let fitted = Self { prototypes, axes, offset };
        let embedding = fitted.project_features(features);
        Ok((fitted, embedding))
    }

    pub fn embed(
        &self,
        scores: Array2<f32>,
        graph: &NeighborGraph,
        step_count: f64,
    ) -> Array2<f32> {
        self.project_features(compute_features(scores, self.prototypes.view(), graph, step_count))
    }

    /// Projects the features to the embedding, reusing the buffer of `expression`.
    fn project_features(&self, [mut expression, composition]: [Array2<f32>; 2]) -> Array2<f32> {
        let (expression_axes, composition_axes) =
            self.axes.view().split_at(Axis(0), expression.ncols());
        for_each_block(expression.view_mut(), BLOCK_SIZE, |rows, mut block| {
            let diffused = block.to_owned();
            block.assign(&self.offset);
            matmul_add(diffused.view(), expression_axes, -1.0, block.view_mut());
            matmul_add(composition.slice(s![rows, ..]), composition_axes, 1.0, block);
        });
        expression
    }
}

/// The diffused scores, and the diffused soft assignments raised to the power 3/8.
fn compute_features(
    scores: Array2<f32>,
    prototypes: ArrayView2<f32>,
    graph: &NeighborGraph,
    step_count: f64,
) -> [Array2<f32>; 2] {
    let mut assignments = Array2::zeros((scores.nrows(), prototypes.nrows()));
    for_each_block(assignments.view_mut(), BLOCK_SIZE, |rows, mut assignments| {
        let mut directions = scores.slice(s![rows, ..]).to_owned();
        scale_rows_to_unit_norm(directions.view_mut());
        matmul_add(directions.view(), prototypes.t(), 0.0, assignments.view_mut());
        let rows = assignments
            .as_slice_mut()
            .expect("standard layout")
            .chunks_exact_mut(prototypes.nrows());
        vectorized!(for row in rows {
            row.iter_mut().for_each(|cosine| *cosine = simd::exp(INVERSE_TEMPERATURE * *cosine));
            let scale = simd::sum(row).recip();
            row.iter_mut().for_each(|assignment| *assignment *= scale);
        });
    });
    let mut composition = graph.diffuse(assignments, step_count);
    composition.par_mapv_inplace(|assignment| {
        let fourth_root = assignment.max(0.0).sqrt().sqrt();
        fourth_root * fourth_root.sqrt()
    });
    [graph.diffuse(scores, step_count), composition]
}

fn scale_rows_to_unit_norm(mut points: ArrayViewMut2<f32>) {
    for mut row in points.rows_mut() {
        let norm = row.dot(&row).sqrt();
        row /= norm.max(f32::MIN_POSITIVE);
    }
}
