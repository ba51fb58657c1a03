//! The comparison of one batch with the fitted reference: whether its offset is technical, and which of its patches
//! are foreign (out of distribution).

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::compute_median;
use super::evidence::{Evidence, MAX_REPLICATE_MISMATCH};
use super::profiles::{ProfileScale, Profiler, Profiles};
use super::subspace::{Offset, Subspace};

/// A batch with less [shared variation](Subspace::measure_shared_variation) has no anatomy to compare.
const MIN_SHARED_VARIATION: f32 = 0.25;
/// Such a batch is corrected only if its offset's variance is at most this multiple of the study's.
const MAX_UNIFORM_VARIANCE_RATIO: f32 = 2.0;
/// In a study without a technical effect, a batch's offset must exceed the biological leakage by this factor.
const MIN_OUTLIER_EXCESS: f32 = 8.0;
/// A patch is foreign if its log profile lies this far from the subspace, as a root mean square over the genes.
const MIN_FOREIGN_DISTANCE: f32 = 0.38;
/// A batch's noise variance is capped at this multiple of the reference's.
const MAX_NOISE_RATIO: f32 = 3.0;
/// A whole batch beyond the threshold is foreign, and is not corrected, if its mismatch also exceeds this.
const MIN_FOREIGN_MISMATCH: f32 = 1.0;

/// The reference statistics that a batch's profiles are compared with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Comparison {
    #[serde(rename = "profiler")]
    pub profiler: Profiler,
    #[serde(rename = "scale")]
    pub scale: ProfileScale,
    #[serde(rename = "subspace")]
    pub subspace: Subspace,
    #[serde(rename = "evidence")]
    pub evidence: Evidence,
    #[serde(rename = "batch_count")]
    batch_count: usize,
    /// The squared distance from the subspace beyond which a patch is foreign. No fitted patch reaches it.
    #[serde(rename = "foreign_threshold")]
    pub foreign_threshold: f32,
}

/// The result of a [`Comparison`] for one batch.
pub(super) struct Assessment {
    pub offset: Offset,
    /// The variance of its log gene factors, or 0 if it is not to be corrected.
    pub variance: f32,
    /// The squared offset in the subspace, over the spatial variance within batches.
    pub mismatch: f32,
    /// Whether it has anatomy in common with the reference.
    pub is_comparable: bool,
    /// The part of the offset's scores that independent factors of that variance explain.
    pub shift: Array1<f32>,
}

impl Comparison {
    /// Calibrates the threshold for foreign patches on the fitted `batches`.
    pub fn new(
        profiler: Profiler,
        scale: ProfileScale,
        subspace: Subspace,
        evidence: Evidence,
        batches: &[Profiles],
    ) -> Self {
        let batch_count = batches.len();
        let mut comparison =
            Self { profiler, scale, subspace, evidence, batch_count, foreign_threshold: 0.0 };
        let distances = batches.iter().flat_map(|batch| comparison.measure_distances(batch));
        comparison.foreign_threshold =
            (1.5 * distances.fold(0.0, f32::max)).max(MIN_FOREIGN_DISTANCE.powi(2));
        comparison
    }

    /// Decides whether the offset of `batch` is technical.
    pub fn assess(&self, batch: &Profiles) -> Assessment {
        let Self { subspace, evidence, .. } = self;
        let offset = subspace.decompose(batch.compute_mean().view());
        let noise = subspace.noise / batch.weights.sum();
        let (outside, inside) =
            ((offset.residual - noise).max(f32::EPSILON), offset.scores.pow2().sum());
        let mismatch =
            (inside - outside * offset.scores.len() as f32).max(0.0) / evidence.spatial_variance;
        let has_anatomy = evidence.shares_anatomy
            && subspace.measure_shared_variation(batch) >= MIN_SHARED_VARIATION;
        let is_technical = if evidence.technical_variance > 0.0 {
            has_anatomy || outside <= MAX_UNIFORM_VARIANCE_RATIO * evidence.technical_variance
        } else {
            // A single fitted section has offset 0, so it gives no evidence of an effect or of its absence.
            let is_replicate = self.batch_count == 1 && mismatch < 2.0 * MAX_REPLICATE_MISMATCH;
            has_anatomy
                && outside > 3.0 * noise
                && (is_replicate || outside > MIN_OUTLIER_EXCESS * evidence.leakage * inside)
        };
        let is_foreign = outside > self.foreign_threshold && mismatch > MIN_FOREIGN_MISMATCH;
        let is_comparable = has_anatomy && !is_foreign;
        let variance = if is_technical && !is_foreign { outside } else { 0.0 };
        let shift = &offset.scores * variance / (&subspace.variances + variance);
        Assessment { offset, variance, mismatch, is_comparable, shift }
    }

    /// Each patch's squared distance from the subspace, minus its sampling variance. A batch may be noisier than the
    /// reference, so that variance is estimated from the residuals about its own mean.
    pub fn measure_distances(&self, batch: &Profiles) -> Vec<f32> {
        let Self { subspace, .. } = self;
        let batch_noise = compute_median(
            batch.compute_residuals().outer_iter().map(|row| subspace.decompose(row).residual),
        );
        let noise = batch_noise.min(MAX_NOISE_RATIO * subspace.noise).max(subspace.noise);
        let patches = batch.values.outer_iter().zip(&batch.weights);
        patches.map(|(row, weight)| subspace.decompose(row).residual - noise / weight).collect()
    }
}
