//! Corrects the part of a batch effect that varies between niches, which a global shift cannot remove.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::BisectingKMeans;
use tissuegraph_linalg::blocks::{for_each_block, reduce_blocks};
use tissuegraph_linalg::{matmul_add, simd};

use crate::error::Result;

const POINTS_PER_NICHE: usize = 25;
/// The temperature of the soft assignments, relative to the within-niche variance.
const RELATIVE_TEMPERATURE: f32 = 0.3;
/// Pseudo-points with offset 0, which shrink the correction of a nearly empty niche.
const PRIOR_POINT_COUNT: f32 = 5.0;
const LOCAL_ITERATION_COUNT: usize = 3;
const SHIFT_ITERATION_COUNT: usize = 6;
const BLOCK_SIZE: usize = 1024;

/// Soft clusters (niches) of a reference embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LocalCorrection {
    #[serde(rename = "centroids")]
    centroids: Array2<f32>,
    /// The mean squared distance of the reference's points from their nearest centroid.
    #[serde(rename = "scatter")]
    within_variance: f32,
    /// The mean of the reference's points in each niche.
    #[serde(rename = "targets")]
    targets: Array2<f32>,
}

impl LocalCorrection {
    pub fn new(reference: ArrayView2<f32>, max_niche_count: usize) -> Result<Self> {
        let niches = BisectingKMeans::fit(
            reference,
            (reference.nrows() / POINTS_PER_NICHE).clamp(1, max_niche_count),
        )?;
        let nearest: Vec<usize> = niches
            .classifier
            .classify(reference)?
            .labels
            .iter()
            .map(|&niche| niche as usize)
            .collect();
        let within_variance = (niches.centroids.select(Axis(0), &nearest) - reference).pow2().sum()
            / nearest.len() as f32;
        let mut correction = Self {
            targets: niches.centroids.clone(),
            centroids: niches.centroids,
            within_variance: within_variance.max(f32::EPSILON),
        };
        let (sums, sizes) = correction.sum_by_niche(reference);
        correction.targets = sums / sizes.insert_axis(Axis(1));
        Ok(correction)
    }

    pub fn width(&self) -> usize {
        self.centroids.ncols()
    }

    /// Shifts the points of one batch, so that their mean in each niche approaches the reference's.
    pub fn apply(&self, mut points: ArrayViewMut2<f32>) {
        for _ in 0..LOCAL_ITERATION_COUNT {
            let (sums, sizes) = self.sum_by_niche(points.view());
            let sizes = sizes.insert_axis(Axis(1));
            let mut offsets = (&self.targets * &sizes - sums) / (sizes + PRIOR_POINT_COUNT);
            // An offset beyond the niche's radius indicates a region that the reference lacks.
            offsets
                .rows_mut()
                .into_iter()
                .filter(|offset| offset.dot(offset) > self.within_variance)
                .for_each(|mut offset| offset.fill(0.0));
            for_each_block(points.view_mut(), BLOCK_SIZE, |_, block| {
                matmul_add(
                    self.compute_assignments(block.view()).view(),
                    offsets.view(),
                    1.0,
                    block,
                );
            });
        }
    }

    /// The global shift that minimises a batch's offsets from the reference. Each occupied niche has about equal
    /// weight, whatever its size, so the batch's composition has no effect.
    pub fn estimate_shift(&self, points: ArrayView2<f32>) -> Array1<f32> {
        let mut shift = Array1::zeros(points.ncols());
        for _ in 0..SHIFT_ITERATION_COUNT {
            let (sums, sizes) = self.sum_by_niche((&points + &shift).view());
            let offsets = &self.targets * &sizes.view().insert_axis(Axis(1)) - sums;
            let inverse_sizes = sizes.mapv(|size| (size + PRIOR_POINT_COUNT).recip());
            shift += &(inverse_sizes.dot(&offsets) / (inverse_sizes.dot(&sizes) + 1.0));
        }
        shift
    }

    /// The sum and the number of the points in each niche, weighted by their soft assignments.
    pub fn sum_by_niche(&self, points: ArrayView2<f32>) -> (Array2<f32>, Array1<f32>) {
        let sum_block = |rows| {
            let (block, mut sums) =
                (points.slice(s![rows, ..]), Array2::zeros(self.centroids.dim()));
            let assignments = self.compute_assignments(block);
            matmul_add(assignments.t(), block, 0.0, sums.view_mut());
            (sums, assignments.sum_axis(Axis(0)))
        };
        reduce_blocks(0..points.nrows(), BLOCK_SIZE, &sum_block, &|a, b| (a.0 + b.0, a.1 + b.1))
    }

    /// Points × niches: the softmax of `−‖point − centroid‖² / (RELATIVE_TEMPERATURE · within_variance)`.
    fn compute_assignments(&self, points: ArrayView2<f32>) -> Array2<f32> {
        let half_squared_norms = self.centroids.pow2().sum_axis(Axis(1)) / 2.0;
        let mut scores =
            Array2::zeros((points.nrows(), half_squared_norms.len())) - half_squared_norms;
        matmul_add(points, self.centroids.t(), 1.0, scores.view_mut());
        let inverse_temperature = 2.0 / (RELATIVE_TEMPERATURE * self.within_variance);
        for mut row in scores.rows_mut() {
            let max = row.fold(f32::MIN, |max, &score| max.max(score));
            row.mapv_inplace(|score| simd::exp((inverse_temperature * (score - max)).max(-40.0)));
            row /= row.sum();
        }
        scores
    }
}
