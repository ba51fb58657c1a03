//! Corrects the batch effect that remains in an embedding after the gene factors, such as the effect of depth.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::Context;
use tissuegraph_linalg::matmul;

use super::effects::{BatchEffect, BatchEffects};
use super::local::LocalCorrection;
use super::shared_axes::find_shared_axes;
use super::{compute_median, compute_total_variance, ensure_width, stack_rows, subsample_rows};
use crate::error::Result;

/// The reference is fitted on this many points of all batches, unless a batch would get fewer than the minimum.
const SAMPLE_SIZE: usize = 4000;
const MIN_BATCH_SAMPLE_SIZE: usize = 100;
/// A niche should hold this many spots of a median batch. With fewer, the batch's offset in it is mostly noise.
const SPOTS_PER_NICHE: usize = 36;
const MIN_NICHE_COUNT: usize = 12;
const MAX_NICHE_COUNT: usize = 96;
const NICHES_PER_AXIS: usize = 3;
/// Global shifts are estimated in coarser niches, so that a shifted region stays in its niche.
const COARSE_NICHE_COUNT: usize = 24;
const SHIFT_ITERATION_COUNT: usize = 3;
/// Batches are disjoint if the median batch has less than this fraction of its spots in shared niches, and is
/// farther from the others than its own regions are from each other.
const MAX_DISJOINT_OVERLAP: f32 = 0.1;
const MIN_DISJOINT_MISMATCH: f32 = 1.0;

/// Soft clusters (niches) of the corrected embedding, towards which the spots of any batch can be shifted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingCorrection {
    /// Columns × shared axes, if the fitted batches were disjoint in the whole embedding.
    #[serde(rename = "shared_axes")]
    shared_axes: Option<Array2<f32>>,
    /// The mean of the fitted points.
    #[serde(rename = "centre")]
    center: Array1<f32>,
    #[serde(rename = "wide_niches")]
    coarse_niches: LocalCorrection,
    #[serde(rename = "niches")]
    niches: LocalCorrection,
}

impl EmbeddingCorrection {
    /// Fits the reference on an embedding of the counts that `effects` corrected. It uses only the progress reporter
    /// of `context`, and runs on the CPU for any device.
    ///
    /// # Errors
    /// If the embedding is empty or not finite, or on cancellation.
    ///
    /// # Panics
    /// If `embedding` has fewer rows than the spots of `effects`.
    pub fn fit(
        embedding: ArrayView2<f32>,
        effects: &BatchEffects,
        context: &Context,
    ) -> Result<Self> {
        context.progress.begin("Fitting reference niches", 1);
        let batches: Vec<_> = effects.0.iter().filter(|batch| !batch.spots.is_empty()).collect();
        let sample_size = MIN_BATCH_SAMPLE_SIZE.max(SAMPLE_SIZE / batches.len().max(2));
        let mut samples: Vec<_> = batches
            .par_iter()
            .map(|batch| subsample_rows(embedding, &batch.spots, sample_size))
            .collect();
        let fit_niches = |samples: &[Array2<f32>], max_count: usize| {
            let points = stack_rows(samples);
            LocalCorrection::new(
                points.view(),
                max_count.min(NICHES_PER_AXIS * points.ncols()).max(1),
            )
        };
        let mut coarse_niches = fit_niches(&samples, COARSE_NICHE_COUNT)?;

        let corrected_count = batches.iter().filter(|batch| batch.factors.is_some()).count();
        let is_disjoint = corrected_count > 2.max(batches.len() / 2)
            && compute_median(batches.iter().map(|batch| batch.mismatch)) > MIN_DISJOINT_MISMATCH
            && measure_overlap(&coarse_niches, &samples) < MAX_DISJOINT_OVERLAP;
        let shared_axes = is_disjoint.then(|| find_shared_axes(&samples));
        if let Some(axes) = &shared_axes {
            samples.iter_mut().for_each(|points| *points = points.dot(axes));
            coarse_niches = fit_niches(&samples, COARSE_NICHE_COUNT)?;
        }
        let center = compute_mean(stack_rows(&samples).view());
        if batches.iter().any(|batch| batch.needs_centering) {
            let centered =
                samples.iter_mut().zip(&batches).filter(|(_, batch)| batch.needs_centering);
            centered.for_each(|(points, _)| *points += &(&center - compute_mean(points.view())));
            coarse_niches = fit_niches(&samples, COARSE_NICHE_COUNT)?;
        }
        for _ in
            0..if batches.iter().any(|batch| batch.needs_shift) { SHIFT_ITERATION_COUNT } else { 0 }
        {
            let shifted =
                samples.par_iter_mut().zip(&batches).filter(|(_, batch)| batch.needs_shift);
            shifted.for_each(|(points, _)| *points += &coarse_niches.estimate_shift(points.view()));
            coarse_niches = fit_niches(&samples, COARSE_NICHE_COUNT)?;
        }
        let median_batch_size =
            compute_median(batches.iter().map(|batch| batch.spots.len() as f32)) as usize;
        let niche_count =
            (median_batch_size / SPOTS_PER_NICHE).clamp(MIN_NICHE_COUNT, MAX_NICHE_COUNT);
        let niches = fit_niches(&samples, niche_count)?;
        context.progress.advance()?;
        Ok(Self { shared_axes, center, coarse_niches, niches })
    }

    /// The number of axes that the embedding is reduced to, if the fitted batches had no region in common.
    pub fn shared_axis_count(&self) -> Option<usize> {
        self.shared_axes.as_ref().map(Array2::ncols)
    }

    /// Returns the corrected embedding, and each batch's root mean square displacement divided by the embedding's
    /// standard deviation.
    ///
    /// # Errors
    /// If the embedding's width differs from the fitted one.
    ///
    /// # Panics
    /// If `embedding` has fewer rows than the spots of `effects`.
    pub fn apply(
        &self,
        embedding: Array2<f32>,
        effects: &BatchEffects,
    ) -> Result<(Array2<f32>, Vec<f32>)> {
        ensure_width(
            embedding.ncols(),
            self.shared_axes.as_ref().map_or(self.niches.width(), Array2::nrows),
        )?;
        let mut embedding = match &self.shared_axes {
            Some(axes) => matmul(embedding.view(), axes.view()),
            None => embedding,
        };
        let correct_batch = |batch: &BatchEffect| {
            (batch.needs_shift || (batch.factors.is_some() && self.shared_axes.is_some())).then(
                || {
                    let mut points = embedding.select(Axis(0), &batch.spots);
                    if batch.needs_shift {
                        let mut sample =
                            subsample_rows(embedding.view(), &batch.spots, SAMPLE_SIZE / 2);
                        if batch.needs_centering {
                            let offset = &self.center - compute_mean(sample.view());
                            sample += &offset;
                            points += &offset;
                        }
                        points += &self.coarse_niches.estimate_shift(sample.view());
                    }
                    self.niches.apply(points.view_mut());
                    points
                },
            )
        };
        let corrected: Vec<_> = effects.0.par_iter().map(correct_batch).collect();
        let mut displacements = vec![0.0; corrected.len()];
        if corrected.iter().any(Option::is_some) {
            let variance = compute_total_variance(embedding.view()).max(f32::EPSILON);
            for ((batch, points), displacement) in
                effects.0.iter().zip(corrected).zip(&mut displacements)
            {
                let mut square_sum = 0.0;
                for (&spot, point) in
                    batch.spots.iter().zip(points.iter().flat_map(|points| points.rows()))
                {
                    embedding.row_mut(spot).zip_mut_with(&point, |old, &new| {
                        square_sum += f64::from(new - std::mem::replace(old, new)).powi(2);
                    });
                }
                *displacement =
                    (square_sum as f32 / batch.spots.len().max(1) as f32 / variance).sqrt();
            }
        }
        Ok((embedding, displacements))
    }
}

fn compute_mean(points: ArrayView2<f32>) -> Array1<f32> {
    points.sum_axis(Axis(0)) / points.nrows().max(1) as f32
}

/// The median over the batches of `Σ min(own fraction in a niche, the other batches' summed fractions in it)`.
fn measure_overlap(niches: &LocalCorrection, batches: &[Array2<f32>]) -> f32 {
    let compute_fractions =
        |points: &Array2<f32>| niches.sum_by_niche(points.view()).1 / points.nrows() as f32;
    let fractions: Vec<Array1<f32>> = batches.iter().map(compute_fractions).collect();
    let total = fractions.iter().skip(1).fold(fractions[0].clone(), |sum, batch| sum + batch);
    let sum_overlap = |batch: &Array1<f32>| {
        batch.iter().zip(&total).map(|(&fraction, total)| fraction.min(total - fraction)).sum()
    };
    compute_median(fractions.iter().map(sum_overlap))
}
