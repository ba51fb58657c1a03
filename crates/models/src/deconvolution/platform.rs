//! The platform effect: the gene-wise difference between the section's assay and the reference's.
//!
//! A type's abundance and the factors of its markers are not jointly identifiable. The solution with factors nearest
//! to 1 is preferred: the initial proportions are fitted to the pooled counts without factors, and every update
//! shrinks the log factors towards their mean.

use ndarray::{Array1, ArrayView1, ArrayView2, Axis};

use super::counts::Counts;

/// The variance of the log factors at which the mismatch is one half.
const HALF_MISMATCH_VARIANCE: f64 = 0.3;
/// Each update shrinks the log factors by `SHRINKAGE_RATE / (mismatch + 0.1)`.
const SHRINKAGE_RATE: f64 = 0.05;
/// The negative binomial dispersion of a gene's counts.
const DISPERSION: f64 = 0.05;
/// The exponent of a gene's cell-type specificity in its weight.
const SPECIFICITY_EXPONENT: f64 = 0.3;
/// A gene's initial background is capped at this quantile of all genes' rates.
const BACKGROUND_QUANTILE: f64 = 0.3;
const POOLED_ITERATION_COUNT: usize = 100;

pub(super) struct PlatformEffect {
    /// `γ`.
    pub factors: Array1<f64>,
    /// `b`, as fractions of a spot's counts.
    pub background: Array1<f64>,
    /// Each gene's weight in the likelihood.
    pub weights: Array1<f64>,
    /// Each gene's weight in the mismatch. The weights sum to 1.
    mismatch_weights: Array1<f64>,
}

impl PlatformEffect {
    /// The initial estimate, and each type's proportion of the pooled counts. `means` is types × genes.
    pub fn from_pooled_counts(counts: &Counts, means: ArrayView2<f32>) -> (Self, Array1<f64>) {
        let total = counts.totals.sum();
        let (observed, pseudocount) = (&counts.totals / total, 0.5 / total);
        let means = means.mapv(f64::from);
        let grand_mean = means.sum_axis(Axis(0)) / means.nrows() as f64;
        let specificity =
            means.fold_axis(Axis(0), 0.0, |max, mean| mean.max(*max)) / &grand_mean - 1.0;
        let weights =
            specificity.mapv(|excess| (excess.max(0.0) + 0.01).powf(SPECIFICITY_EXPONENT));
        let weights = &weights
            / weights.dot(&observed)
            / (1.0 + DISPERSION * &counts.totals / counts.spots.len() as f64);

        // Weighted least squares on the log scale, which down-weights genes with few counts.
        let means = means + &grand_mean * 0.01;
        let mut proportions = Array1::from_elem(means.nrows(), 1.0 / means.nrows() as f64);
        let compute_factors =
            |expected: &Array1<f64>| (&observed + pseudocount) / (expected + pseudocount);
        for _ in 0..POOLED_ITERATION_COUNT {
            let expected = proportions.dot(&means);
            let (log_factors, precision) =
                (compute_factors(&expected).ln(), (1.0 + 0.1 * total * &expected).recip());
            let mean_log_factor =
                (&precision * &expected).dot(&log_factors) / precision.dot(&expected);
            proportions *= &(means.dot(&(&precision * (log_factors - mean_log_factor)))
                / means.dot(&precision))
            .exp();
            proportions /= proportions.sum();
        }
        // Multiplicative updates cannot recover a proportion that starts near 0.
        let proportions = proportions * 0.98 + 0.02 / means.nrows() as f64;

        let mismatch_weights = ((&observed + pseudocount) * grand_mean).sqrt();
        let mut platform = Self {
            factors: compute_factors(&proportions.dot(&means)),
            background: observed.clone(),
            weights,
            mismatch_weights: &mismatch_weights / mismatch_weights.sum(),
        };
        let mut sorted = observed.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let (background_rate, mismatch) = (
            sorted[(BACKGROUND_QUANTILE * sorted.len() as f64) as usize],
            platform.measure_mismatch(),
        );
        platform
            .background
            .mapv_inplace(|rate| mismatch * rate.min(background_rate.max(pseudocount)));
        (platform, proportions)
    }

    /// The dissimilarity of the two assays, from 0 (all factors equal) towards 1.
    pub fn measure_mismatch(&self) -> f64 {
        let log_factors = self.factors.ln();
        let variance = self
            .mismatch_weights
            .dot(&(&log_factors - self.mismatch_weights.dot(&log_factors)).pow2());
        variance / (variance + HALF_MISMATCH_VARIANCE)
    }

    /// One multiplicative update, from each gene's `Σᵢ yᵢ nᵢ / μᵢ` and its expected counts from the cell types.
    pub fn update(&mut self, counts: &Counts, ratios: ArrayView1<f64>, expected: ArrayView1<f64>) {
        let shrinkage = SHRINKAGE_RATE / (self.measure_mismatch() + 0.1);
        let background_counts = &self.background * &ratios;
        let type_counts = (&counts.totals - &background_counts).mapv(|count| count.max(0.0));
        let log_factors = (&self.factors * (type_counts + 0.5) / (&expected + 0.5)).ln();
        let mean_log_factor = log_factors.sum() / log_factors.len() as f64;
        self.factors = (log_factors * (1.0 - shrinkage) + mean_log_factor * shrinkage).exp();
        self.background = background_counts / counts.totals.sum();
    }
}
