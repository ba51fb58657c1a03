//! The test of whether the batches of a study differ by more than their composition explains.

use ndarray::{Array1, Array2, ArrayView1, Axis};
use serde::{Deserialize, Serialize};
use tissuegraph_linalg::matmul;

use super::compute_median;
use super::profiles::Profiles;
use super::subspace::{Subspace, stack_residuals};

/// The batches' offsets outside the subspace must exceed the leakage of their offsets inside by this factor, or
/// else their distances from their most similar batch must exceed those between halves by [`MIN_SEPARATION`].
const MIN_EXCESS: f32 = 2.0;
const MIN_SEPARATION: f32 = 4.0;
/// Alternatively, each of [`HELD_OUT_COUNT`] batches must exceed its leakage from the other batches' subspace by
/// this factor.
const MIN_HELD_OUT_EXCESS: f32 = 4.0;
const HELD_OUT_COUNT: usize = 3;
/// The search for the most similar batch uses at most this many queries, and this many candidates for each.
const MAX_COMPARED_COUNT: usize = 64;
/// The minimum ratio of a biological contrast's squared norm outside the subspace to that inside.
const MIN_LEAKAGE: f32 = 0.02;
/// At least this fraction of the variance between patches is taken to be spatial.
const MIN_SPATIAL_FRACTION: f32 = 0.1;
/// Below this [mismatch](Evidence::mismatch), batches are replicates, and any offset above the noise is technical.
pub(super) const MAX_REPLICATE_MISMATCH: f32 = 0.1;

/// The study-level statistics of the test for a technical effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Evidence {
    /// Whether the batches have spatial contrasts in common, by which they can be compared. True for a single batch.
    #[serde(rename = "shares_anatomy")]
    pub shares_anatomy: bool,
    /// The median variance of the batches' log gene factors, or 0 if no technical effect is shown.
    #[serde(rename = "technical_variance")]
    pub technical_variance: f32,
    /// A biological contrast's mean square for each gene outside the subspace, over its squared length inside.
    #[serde(rename = "leakage")]
    pub leakage: f32,
    /// The within-batch variance in the subspace, minus that of non-spatial groups of spots.
    #[serde(rename = "spatial_variance")]
    pub spatial_variance: f32,
    /// How much the batches differ in composition: their median squared offset in the subspace, over the spatial
    /// variance.
    #[serde(rename = "mismatch")]
    pub mismatch: f32,
    /// Whether only [`exceeds_known_contrasts`] shows the effect. The batches then have their domains in common.
    #[serde(rename = "shares_domains")]
    pub shares_domains: bool,
}

/// The squared magnitude of an offset, decomposed by the subspace.
#[derive(Clone, Copy)]
struct OffsetVariance {
    /// The mean square for each gene outside the subspace, minus the sampling variance `noise`.
    outside: f32,
    /// The squared norm inside the subspace.
    inside: f32,
    noise: f32,
}

impl OffsetVariance {
    /// Decomposes `profile`, whose sampling variance is `inverse_weight` times a patch's, and multiplies by `scale`.
    fn measure(
        subspace: &Subspace,
        profile: ArrayView1<f32>,
        inverse_weight: f32,
        scale: f32,
    ) -> Self {
        let (offset, noise) = (subspace.decompose(profile), subspace.noise * inverse_weight);
        Self {
            outside: scale * (offset.residual - noise),
            inside: scale * offset.scores.pow2().sum(),
            noise: scale * noise,
        }
    }
}

fn find_median(offsets: &[OffsetVariance], statistic: impl Fn(&OffsetVariance) -> f32) -> f32 {
    compute_median(offsets.iter().map(statistic))
}

impl Evidence {
    /// `batches` are centred on their common mean, and `interleaved` are their profiles without spatial structure.
    pub fn estimate(batches: &[Profiles], interleaved: &[Profiles], subspace: &Subspace) -> Self {
        let (variance, nonspatial) = (subspace.variances.sum(), stack_residuals(interleaved));
        let degrees_of_freedom = (nonspatial.nrows() - batches.len()).max(1) as f32;
        let nonspatial_variance =
            matmul(nonspatial.view(), subspace.axes.view()).pow2().sum() / degrees_of_freedom;
        let spatial_variance =
            (variance - nonspatial_variance).max(MIN_SPATIAL_FRACTION * variance);
        let mut evidence = Self {
            shares_anatomy: batches.len() == 1,
            technical_variance: 0.0,
            leakage: 1.0,
            spatial_variance,
            mismatch: 0.0,
            shares_domains: false,
        };

        // The halves of a batch differ only biologically. A subspace fitted without their contrast measures how much
        // of such a contrast leaks out of it.
        let divisible = batches.iter().filter(|batch| batch.weights.len() > 1);
        let halves: Vec<_> = divisible.flat_map(Profiles::split_in_halves).collect();
        if halves.is_empty() {
            return evidence;
        }
        let held_out = Subspace::fit(&halves);
        let compare = |[first, second]: [&(Array1<f32>, f32); 2]| {
            OffsetVariance::measure(
                &held_out,
                (&first.0 - &second.0).view(),
                first.1 + second.1,
                0.5,
            )
        };
        let summarize = |group: &Profiles| (group.compute_mean(), group.weights.sum().recip());
        let half_means: Vec<_> = halves.iter().map(summarize).collect();
        let between_halves: Vec<_> =
            half_means.as_chunks().0.iter().map(|pair| compare(pair.each_ref())).collect();
        let half_outside = find_median(&between_halves, |offset| offset.outside);
        evidence.leakage = (half_outside
            / find_median(&between_halves, |offset| offset.inside).max(f32::EPSILON))
        .max(MIN_LEAKAGE / subspace.axes.nrows() as f32);
        if batches.len() == 1 {
            return evidence;
        }

        // Centring on the common mean removes one degree of freedom from the offsets.
        let (means, inflation) = (
            Vec::from_iter(batches.iter().map(summarize)),
            batches.len() as f32 / (batches.len() - 1) as f32,
        );
        let measure_offsets = |subspace: &Subspace| -> Vec<_> {
            means
                .iter()
                .map(|(mean, inverse_weight)| {
                    OffsetVariance::measure(
                        subspace,
                        mean.view(),
                        inverse_weight / inflation,
                        inflation,
                    )
                })
                .collect()
        };
        let offsets = measure_offsets(subspace);
        let technical_variance = find_median(&offsets, |offset| offset.outside).max(0.0);
        // Independent gene factors also add their variance to each axis.
        let factor_variance = technical_variance * subspace.variances.len() as f32;
        evidence.mismatch =
            find_median(&offsets, |offset| (offset.inside - factor_variance).max(0.0))
                / spatial_variance;

        let excess = find_median(&measure_offsets(&held_out), |offset| {
            offset.outside / (evidence.leakage * offset.inside)
        });
        let measure_nearest_distance = |index: usize| {
            let others = (0..means.len()).filter(|&other| other != index).take(MAX_COMPARED_COUNT);
            others
                .map(|other| compare([&means[index], &means[other]]).outside)
                .fold(f32::INFINITY, f32::min)
        };
        let nearest_distance = compute_median(
            (0..means.len())
                .step_by(means.len().div_ceil(MAX_COMPARED_COUNT))
                .map(measure_nearest_distance),
        );
        let separation =
            nearest_distance / half_outside.max(find_median(&offsets, |offset| offset.noise));
        evidence.shares_anatomy = have_shared_anatomy(batches, interleaved);
        if evidence.shares_anatomy
            && find_median(&offsets, |offset| offset.outside / offset.noise) > 1.0
        {
            let is_significant = excess > MIN_EXCESS
                || separation > MIN_SEPARATION
                || evidence.mismatch < MAX_REPLICATE_MISMATCH;
            evidence.shares_domains = !is_significant && exceeds_known_contrasts(batches);
            if is_significant || evidence.shares_domains {
                evidence.technical_variance = technical_variance;
            }
        }
        evidence
    }
}

/// Whether the offsets of held-out batches lie outside the other batches' subspace, which does contain their
/// within-batch contrasts. If each half of a batch is one domain, a subspace fitted on halves contains no biological
/// signal, and every contrast appears to leak.
fn exceeds_known_contrasts(batches: &[Profiles]) -> bool {
    let has_excess = |index: usize| {
        let batch = &batches[index];
        if batch.weights.len() < 2 {
            return false;
        }
        let subspace = Subspace::fit(&[&batches[..index], &batches[index + 1..]].concat());
        let [first, second] = batch.split_in_halves();
        let contrast = subspace.decompose((first.compute_mean() - second.compute_mean()).view());
        let leakage = contrast.residual / contrast.scores.pow2().sum().max(f32::EPSILON);
        let offset = OffsetVariance::measure(
            &subspace,
            batch.compute_mean().view(),
            batch.weights.sum().recip(),
            1.0,
        );
        offset.outside > MIN_HELD_OUT_EXCESS * leakage * offset.inside
    };
    (0..batches.len()).step_by(batches.len().div_ceil(HELD_OUT_COUNT)).all(has_excess)
}

/// Whether different batches have spatial contrasts in common. Without any, a uniform sample with gene factors is
/// indistinguishable from another domain.
fn have_shared_anatomy(batches: &[Profiles], interleaved: &[Profiles]) -> bool {
    const MIN_RATIO: f64 = 1.3;
    const MIN_Z_SCORE: f64 = 4.0;
    let (spatial, standard_deviation) = measure_common_covariance(batches);
    let nonspatial = measure_common_covariance(interleaved).0.max(0.0);
    spatial - MIN_RATIO * nonspatial > MIN_Z_SCORE * standard_deviation
}

/// `Σ_{s≠t} Σ_{g≠h} Cˢ_gh Cᵗ_gh` for the batches' scatter matrices `C`, and its standard deviation if genes are
/// independent. Leaving out `s = t` and `g = h` removes every contribution of noise.
fn measure_common_covariance(batches: &[Profiles]) -> (f64, f64) {
    // ‖RᵀR‖² = ‖RRᵀ‖², so the smaller product suffices.
    let measure = |residuals: &Array2<f32>| {
        let wide =
            if residuals.nrows() < residuals.ncols() { residuals.view() } else { residuals.t() };
        let sum_squares = |sum, &value: &f32| sum + f64::from(value).powi(2);
        let diagonal = residuals.pow2().sum_axis(Axis(0));
        [matmul(wide, wide.t()).fold(0.0, sum_squares), diagonal.fold(0.0, sum_squares)]
    };
    let [mut all_entries, mut diagonal] = measure(&stack_residuals(batches));
    for [batch_entries, batch_diagonal] in
        batches.iter().map(|batch| measure(&batch.compute_residuals()))
    {
        (all_entries, diagonal) = (all_entries - batch_entries, diagonal - batch_diagonal);
    }
    let iter_degrees_of_freedom = || batches.iter().map(|batch| (batch.weights.len() - 1) as f64);
    let pair_count = iter_degrees_of_freedom().sum::<f64>().powi(2)
        - iter_degrees_of_freedom().map(|count| count * count).sum::<f64>();
    (all_entries - diagonal, 2.0 * diagonal / pair_count.sqrt())
}
