//! Multiplicative factors for each gene and batch, estimated where the data show a technical effect.

use std::collections::BTreeSet;

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::{BisectingKMeans, Classifier};
use tissuegraph_data::{Context, DataError, Dataset, Labels};

use super::comparison::{Assessment, Comparison};
use super::effects::{BatchEffect, BatchEffects};
use super::evidence::Evidence;
use super::profiles::{PatchCounts, ProfileScale, Profiler, Profiles};
use super::rates::fit_rates;
use super::subspace::Subspace;
use super::{compute_median, estimate_factors, group_by_batch, stack_rows, sum_counts_by_group};
use crate::error::{Result, ensure_min_count};

const MAX_NICHE_COUNT: usize = 32;
const PATCHES_PER_NICHE: usize = 6;
/// The error variance of the niches' estimate of a shift along an axis, relative to that axis's variance.
const NICHE_ERROR_VARIANCE: f32 = 0.1;
/// Below these mismatches of the study and of the batch, the batch's embedding is corrected too.
const MAX_SIMILAR_STUDY_MISMATCH: f32 = 0.25;
const MAX_SIMILAR_BATCH_MISMATCH: f32 = 0.75;
/// A batch is shifted in the embedding if the log ratio of its depth to that of its niches exceeds this. The
/// logarithm of sparse counts turns depth into an offset that no gene factor removes.
const MIN_LOG_DEPTH_RATIO: f32 = 0.4;

/// A fitted reference, against which the gene factors of any batch are estimated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeneCorrection {
    #[serde(rename = "comparison")]
    comparison: Comparison,
    /// Assigns a patch to a niche, a cluster of patches, by its scores in the subspace.
    #[serde(rename = "niches")]
    niches: Classifier,
    /// Niches × genes: each gene's fraction of a niche's counts.
    #[serde(rename = "rates")]
    rates: Array2<f32>,
    /// The mean total count of a spot in each niche.
    #[serde(rename = "spot_depths")]
    spot_depths: Array1<f32>,
}

impl GeneCorrection {
    /// Fits the reference on `batches`, or else on the whole section as one batch. It uses only the progress
    /// reporter of `context`, and runs on the CPU for any device.
    ///
    /// # Errors
    /// If the section has no positions or no counts, if there are more than 1,000 batches, or on cancellation.
    pub fn fit(section: &Dataset, batches: Option<&Labels>, context: &Context) -> Result<Self> {
        context.progress.begin("Profiling spatial patches", 2);
        let (counts, depths) = (section.counts(), section.depths());
        let mut batch_spots = group_by_batch(batches, section.spot_count())?;
        batch_spots.retain(|spots| !spots.is_empty());
        let batch_totals = sum_counts_by_group(counts, &batch_spots);
        let profiler = Profiler::new(&batch_totals, section.spot_count());
        ensure_min_count(1, "genes with counts", profiler.genes.len())?;
        let count_patches = |spots: &Vec<usize>| profiler.count_patches(section, &depths, spots);
        let patches = batch_spots.par_iter().map(count_patches).collect::<Result<Vec<_>>>()?;
        context.progress.advance()?;

        let ones = Array1::ones(profiler.genes.len());
        let depth = compute_median(
            patches.iter().flat_map(PatchCounts::compute_depths).filter(|&depth| depth > 0.0),
        );
        let mut scale = ProfileScale { depth, center: Array1::zeros(ones.len()) };
        let compute_all_profiles =
            |scale: &ProfileScale, patches: &[PatchCounts]| -> Vec<Profiles> {
                patches
                    .par_iter()
                    .map(|batch| scale.compute_profiles(&batch.counts, ones.view()))
                    .collect()
            };
        let means =
            compute_all_profiles(&scale, &patches).into_iter().map(|batch| batch.compute_mean());
        scale.center = means.fold(scale.center, |sum, mean| sum + mean / batch_spots.len() as f32);
        let profiles = compute_all_profiles(&scale, &patches);

        let subspace = Subspace::fit(&profiles);
        let interleaved: Vec<_> =
            patches.par_iter().map(|batch| profiler.count_interleaved(counts, batch)).collect();
        let mut evidence =
            Evidence::estimate(&profiles, &compute_all_profiles(&scale, &interleaved), &subspace);
        // An indicator matrix of cell types has one nonzero for each spot, and its columns have no technical
        // factors.
        if counts.nnz() <= counts.rows() {
            (evidence.shares_anatomy, evidence.technical_variance) = (false, 0.0);
        }
        let comparison = Comparison::new(profiler, scale, subspace, evidence, &profiles);

        let assessments: Vec<_> =
            profiles.par_iter().map(|batch| comparison.assess(batch)).collect();
        let project = |(batch, assessment): (&Profiles, &Assessment)| {
            batch.values.dot(&comparison.subspace.axes) - &assessment.shift
        };
        let scores: Vec<_> = profiles.iter().zip(&assessments).map(project).collect();
        let all_scores = stack_rows(&scores);
        let niche_count = (all_scores.nrows() / PATCHES_PER_NICHE).clamp(1, MAX_NICHE_COUNT);
        let mut niches = BisectingKMeans::fit(all_scores.view(), niche_count)?.classifier;
        // A niche with only one batch would absorb that batch's factors into its rates.
        while comparison.evidence.shares_domains
            && niches.cluster_count() > 1
            && has_private_niche(&niches, &scores)?
        {
            niches =
                BisectingKMeans::fit(all_scores.view(), 3 * niches.cluster_count() / 4)?.classifier;
        }

        let mut niche_spots = vec![Vec::new(); niches.cluster_count()];
        let mut niche_depths = Array2::zeros((batch_spots.len(), niches.cluster_count()));
        for ((batch, scores), mut niche_depths) in
            patches.iter().zip(&scores).zip(niche_depths.rows_mut())
        {
            for (spots, niche) in batch.patches.iter().zip(niches.classify(scores.view())?.labels) {
                niche_spots[niche as usize].extend(spots);
                niche_depths[niche as usize] += sum_depths(&depths, spots);
            }
        }
        let has_factors: Vec<_> = assessments.iter().map(|batch| batch.variance > 0.0).collect();
        let rates = fit_rates(
            &niche_depths,
            &batch_totals,
            &sum_counts_by_group(counts, &niche_spots),
            &has_factors,
        );
        let spot_counts: Array1<f32> =
            niche_spots.iter().map(|spots| spots.len().max(1) as f32).collect();
        context.progress.advance()?;
        Ok(Self {
            comparison,
            niches,
            rates,
            spot_depths: niche_depths.sum_axis(Axis(0)) / spot_counts,
        })
    }

    /// The fraction of a typical fitted spot's counts that falls in `genes`.
    ///
    /// # Panics
    /// If an index in `genes` is out of range.
    pub fn sum_count_fractions(&self, genes: &[usize]) -> f32 {
        self.rates.select(Axis(1), genes).sum() / self.rates.sum()
    }

    /// Estimates the effect on each of `batches` independently, or else on the whole section. `section` has the
    /// fitted genes in the fitted order. `list_missing_genes` maps a batch's spots to the genes that some of them
    /// did not measure.
    ///
    /// # Errors
    /// If the section has another number of genes or no positions, or if there are more than 1,000 batches.
    pub fn estimate_effects(
        &self,
        section: &Dataset,
        batches: Option<&Labels>,
        list_missing_genes: impl Fn(&[usize]) -> Vec<usize> + Sync,
    ) -> Result<BatchEffects> {
        DataError::check_length("the table of genes", section.gene_count(), self.rates.ncols())?;
        let depths = section.depths();
        let estimate = |spots: Vec<usize>| {
            if spots.is_empty() {
                return Ok(BatchEffect::default());
            }
            let mut is_measured = Array1::ones(section.gene_count());
            list_missing_genes(&spots).into_iter().for_each(|gene| is_measured[gene] = 0.0);
            self.estimate_batch(section, &depths, spots, &is_measured)
        };
        let batch_spots = group_by_batch(batches, section.spot_count())?;
        Ok(BatchEffects(batch_spots.into_par_iter().map(estimate).collect::<Result<_>>()?))
    }

    fn estimate_batch(
        &self,
        section: &Dataset,
        depths: &[f64],
        spots: Vec<usize>,
        is_measured: &Array1<f32>,
    ) -> Result<BatchEffect> {
        let comparison = &self.comparison;
        let Comparison { profiler, scale, subspace, foreign_threshold, .. } = comparison;
        let PatchCounts { patches, counts } = profiler.count_patches(section, depths, &spots)?;
        let is_profiled = is_measured.select(Axis(0), &profiler.genes);
        let all_profiles = scale.compute_profiles(&counts, is_profiled.view());

        // Foreign patches are excluded from the estimate of the factors.
        let mut distances = comparison.measure_distances(&all_profiles);
        let mut sorted = distances.clone();
        let lower_quartile =
            sorted.select_nth_unstable_by(distances.len() / 4, f32::total_cmp).1.max(0.0);
        let is_inlier =
            |&patch: &usize| distances[patch] <= 1.5 * lower_quartile + foreign_threshold;
        let inliers: Vec<_> = (0..patches.len()).filter(is_inlier).collect();
        let profiles = all_profiles.select(&inliers);
        let Assessment { offset, variance, mismatch, is_comparable, shift } =
            comparison.assess(&profiles);

        let scores = profiles.values.dot(&subspace.axes) - &shift;
        let (mut niche_depths, mut inlier_spots) = (Array1::zeros(self.rates.nrows()), Vec::new());
        let mut expected_depth = 0.0;
        for (&patch, niche) in inliers.iter().zip(self.niches.classify(scores.view())?.labels) {
            niche_depths[niche as usize] += sum_depths(depths, &patches[patch]);
            expected_depth += self.spot_depths[niche as usize] * patches[patch].len() as f32;
            inlier_spots.extend(&patches[patch]);
        }
        let mut effect = BatchEffect { spots, mismatch, ..BatchEffect::default() };
        let log_depth_ratio = f32::ln(niche_depths.sum() / expected_depth).abs();
        let is_similar = comparison.evidence.mismatch < MAX_SIMILAR_STUDY_MISMATCH
            && mismatch < MAX_SIMILAR_BATCH_MISMATCH;
        effect.needs_shift = (is_similar && variance > 0.0)
            || (is_comparable && log_depth_ratio > MIN_LOG_DEPTH_RATIO);
        effect.needs_centering =
            effect.needs_shift && is_similar && log_depth_ratio > MIN_LOG_DEPTH_RATIO;
        if variance > 0.0 {
            let observed =
                sum_counts_by_group(section.counts(), &[inlier_spots]).remove_axis(Axis(0));
            let expected = niche_depths.dot(&self.rates) * is_measured;
            let expected = &expected * (observed.sum() / expected.sum().max(f32::EPSILON));
            let mut factors = estimate_factors(&observed, expected);

            // Noisy patches regress to less extreme niches, so the niches' estimate absorbs some composition into
            // the factors. Within the subspace, it is shrunk according to the factors' variance.
            let inlier_counts = counts.select(Axis(0), &inliers);
            let measure_shift = |factors: &Array1<f32>| {
                let factors = factors.select(Axis(0), &profiler.genes) * &is_profiled;
                &offset.scores
                    - scale
                        .compute_profiles(&inlier_counts, factors.view())
                        .compute_mean()
                        .dot(&subspace.axes)
            };
            let niche_weight = variance / (&subspace.variances * NICHE_ERROR_VARIANCE + variance);
            let target_shift = &shift + (measure_shift(&factors) - &shift) * niche_weight;
            for _ in 0..2 {
                let steps = subspace.axes.dot(&(&target_shift - measure_shift(&factors)));
                profiler
                    .genes
                    .iter()
                    .zip(steps)
                    .for_each(|(&gene, step)| factors[gene] *= step.exp());
            }
            effect.gene_factor_sd = factors.select(Axis(0), &profiler.genes).ln().std(0.0);
            effect.factors = Some(factors.to_vec());
            let corrected = scale.compute_profiles(
                &counts,
                (factors.select(Axis(0), &profiler.genes) * &is_profiled).view(),
            );
            let corrected = comparison.measure_distances(&corrected);
            distances
                .iter_mut()
                .zip(corrected)
                .for_each(|(distance, corrected)| *distance = distance.min(corrected));
        }
        let foreign =
            patches.iter().zip(distances).filter(|(_, distance)| distance > foreign_threshold);
        effect.foreign_spots = foreign.flat_map(|(spots, _)| spots).copied().collect();
        Ok(effect)
    }
}

/// Whether some niche has patches of only one batch. `scores` holds each batch's patch scores.
fn has_private_niche(niches: &Classifier, scores: &[Array2<f32>]) -> Result<bool> {
    let mut batch_counts = vec![0; niches.cluster_count()];
    for batch in scores {
        let batch_niches = BTreeSet::from_iter(niches.classify(batch.view())?.labels);
        batch_niches.into_iter().for_each(|niche| batch_counts[niche as usize] += 1);
    }
    Ok(batch_counts.contains(&1))
}

fn sum_depths(depths: &[f64], spots: &[usize]) -> f32 {
    spots.iter().map(|&spot| depths[spot]).sum::<f64>() as f32
}
