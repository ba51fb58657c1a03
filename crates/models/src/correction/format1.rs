//! The batch correction of model format 1, kept so that those models reproduce their labels.
//!
//! A batch is shifted by the mean difference between its mutual nearest neighbours with a reference, iterated until
//! convergence. The remaining offset in each niche is then removed.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::Labels;
use tissuegraph_linalg::Neighbors;

use super::local::LocalCorrection;
use super::{compute_total_variance, ensure_width, group_by_batch, subsample_rows};
use crate::error::Result;

/// The numbers of points of a batch and of the reference that are matched.
const BATCH_SAMPLE_SIZE: usize = 600;
const REFERENCE_SAMPLE_SIZE: usize = 1800;
/// Two points are mutual nearest neighbours if each is among this many nearest of the other.
const NEIGHBOR_COUNT: usize = 10;
const NICHE_COUNT: usize = 64;
const MAX_ITERATION_COUNT: usize = 30;

/// A sample of the corrected spots, to which any batch can be aligned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Format1Correction {
    #[serde(rename = "reference")]
    reference: Array2<f32>,
    /// Whether the reference is one uncorrected batch, which must then be left unchanged.
    #[serde(rename = "is_single")]
    is_single_batch: bool,
}

impl Format1Correction {
    /// Aligns each batch of `embedding`, or else all of it, to the reference.
    ///
    /// # Errors
    /// If the embedding's width differs from the reference's, or if `batches` has the wrong length or more than
    /// 1,000 batches.
    pub fn apply(&self, mut embedding: ArrayViewMut2<f32>, batches: Option<&Labels>) -> Result<()> {
        ensure_width(embedding.ncols(), self.reference.ncols())?;
        let mut rows = group_by_batch(batches, embedding.nrows())?;
        rows.retain(|rows| !self.is_reference(embedding.view(), rows));
        let sample_size = BATCH_SAMPLE_SIZE.max(REFERENCE_SAMPLE_SIZE / rows.len().max(2));
        let estimate_shift = |rows: &Vec<usize>| {
            self.estimate_shift(subsample_rows(embedding.view(), rows, sample_size).view())
        };
        let shifts: Vec<_> = rows.par_iter().map(estimate_shift).collect();
        let local = LocalCorrection::new(self.reference.view(), NICHE_COUNT)?;
        for (rows, shift) in rows.iter().zip(shifts) {
            let mut points = embedding.select(Axis(0), rows) + shift;
            local.apply(points.view_mut());
            rows.iter()
                .zip(points.rows())
                .for_each(|(&row, point)| embedding.row_mut(row).assign(&point));
        }
        Ok(())
    }

    /// Whether these rows are the single batch that the reference was drawn from, up to rounding.
    fn is_reference(&self, embedding: ArrayView2<f32>, rows: &[usize]) -> bool {
        self.is_single_batch && {
            let points = subsample_rows(embedding, rows, REFERENCE_SAMPLE_SIZE);
            let compute_mean_squared_error =
                || (&points - &self.reference).pow2().sum() / points.nrows() as f32;
            points.dim() == self.reference.dim()
                && compute_mean_squared_error()
                    <= 0.01 * compute_total_variance(self.reference.view())
        }
    }

    fn estimate_shift(&self, points: ArrayView2<f32>) -> Array1<f32> {
        let (reference, mut shift) = (self.reference.view(), Array1::zeros(points.ncols()));
        if points.is_empty() || reference.is_empty() {
            return shift;
        }
        let tolerance = 2e-4 * compute_total_variance(reference);
        for _ in 0..MAX_ITERATION_COUNT {
            let shifted = &points + &shift;
            let forward =
                Neighbors::search_exact_for_queries(reference, NEIGHBOR_COUNT, shifted.view());
            let backward =
                Neighbors::search_exact_for_queries(shifted.view(), NEIGHBOR_COUNT, reference);
            let (mut step, mut pair_count) = (Array1::<f32>::zeros(points.ncols()), 0.0);
            for point in 0..points.nrows() {
                for &other in forward
                    .indices(point)
                    .iter()
                    .filter(|&&other| backward.indices(other as usize).contains(&(point as u32)))
                {
                    step += &reference.slice(s![other as usize, ..]);
                    step -= &shifted.row(point);
                    pair_count += 1.0;
                }
            }
            step /= f32::max(pair_count, 1.0);
            shift += &step;
            if step.dot(&step) <= tolerance {
                break;
            }
        }
        shift
    }
}
