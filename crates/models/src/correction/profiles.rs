//! Pseudobulk log profiles of small patches of one batch. On them, a gene factor is an additive offset.

use ndarray::{Array1, Array2, ArrayView1, Axis, Zip};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Dataset, SparseMatrix, sparse};
use tissuegraph_linalg::{Eigen, simd};
use tissuegraph_spatial_graph::split_into_patches;

use super::compute_median;
use crate::error::Result;

/// The most abundant genes are profiled.
const MAX_GENE_COUNT: usize = 1000;
/// The target total count of a patch, subject to the bounds on its size and on a batch's number of patches.
const TARGET_DEPTH: f32 = 4000.0;
const MIN_PATCH_SIZE: usize = 6;
const MAX_PATCH_SIZE: usize = 64;
const MIN_PATCHES_PER_BATCH: usize = 8;
/// Larger studies get larger patches.
const MAX_PATCH_COUNT: usize = 2048;
const PSEUDOCOUNT: f32 = 2.0;

/// The parameters of the pseudobulk aggregation, which new sections must share with the fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Profiler {
    /// The profiled columns of the counts.
    #[serde(rename = "genes")]
    pub genes: Vec<usize>,
    #[serde(rename = "min_patch_size")]
    min_patch_size: usize,
}

/// Patches × profiled genes: summed counts.
pub(super) struct PatchCounts {
    /// The spots of each patch. Consecutive patches are close in space.
    pub patches: Vec<Vec<usize>>,
    pub counts: Array2<f32>,
}

impl Profiler {
    /// `totals` is batches × genes.
    pub fn new(totals: &Array2<f32>, spot_count: usize) -> Self {
        let depths = totals.sum_axis(Axis(1)).mapv(|depth| depth.max(f32::MIN_POSITIVE).recip());
        let abundances = depths.dot(totals);
        let mut genes: Vec<_> =
            (0..abundances.len()).filter(|&gene| abundances[gene] > 0.0).collect();
        genes.sort_by(|&a, &b| abundances[b].total_cmp(&abundances[a]));
        genes.truncate(MAX_GENE_COUNT);
        Self { genes, min_patch_size: MIN_PATCH_SIZE.max(spot_count / MAX_PATCH_COUNT) }
    }

    /// Aggregates a batch's `spots` into patches, none of which spans two samples. `depths` has every spot's total
    /// count.
    pub fn count_patches(
        &self,
        section: &Dataset,
        depths: &[f64],
        spots: &[usize],
    ) -> Result<PatchCounts> {
        let median_depth = compute_median(spots.iter().map(|&spot| depths[spot] as f32));
        let patch_size =
            ((TARGET_DEPTH / median_depth) as usize).min(MAX_PATCH_SIZE).max(self.min_patch_size);
        let patch_size = patch_size.min(spots.len() / MIN_PATCHES_PER_BATCH).max(MIN_PATCH_SIZE);
        let get_sample = |&spot: &usize| section.samples().map(|samples| samples.codes()[spot]);
        let (positions, mut spots) = (section.positions()?, spots.to_vec());
        spots.sort_by_key(get_sample);
        // Recursive bisection yields patches of between half the limit and the limit.
        let split_sample = |spots: &[usize]| {
            let sample_positions = rotate_to_principal_axes(positions.select(Axis(0), spots));
            let mut patches = split_into_patches(
                sample_positions.view(),
                &Vec::from_iter(0..spots.len()),
                patch_size * 7 / 5,
            );
            patches.iter_mut().flatten().for_each(|index| *index = spots[*index]);
            patches
        };
        let patches =
            spots.chunk_by(|a, b| get_sample(a) == get_sample(b)).flat_map(split_sample).collect();
        Ok(self.sum_counts(section.counts(), patches))
    }

    /// As many groups of spots as `batch` has patches, each drawn evenly from all of them. Groups vary as much as
    /// patches do in a tissue without spatial structure.
    pub fn count_interleaved(&self, counts: &SparseMatrix, batch: &PatchCounts) -> PatchCounts {
        let mut groups = vec![Vec::new(); batch.patches.len()];
        for (index, &spot) in batch.patches.iter().flatten().enumerate() {
            groups[index % batch.patches.len()].push(spot);
        }
        self.sum_counts(counts, groups)
    }

    fn sum_counts(&self, counts: &SparseMatrix, patches: Vec<Vec<usize>>) -> PatchCounts {
        let mut sums = Array2::zeros((patches.len(), self.genes.len()));
        let create_buffer = || vec![0.0; counts.cols()];
        let rows = sums.outer_iter_mut().into_par_iter().zip(&patches);
        rows.for_each_init(create_buffer, |buffer, (mut row, spots)| {
            self.genes.iter().for_each(|&gene| buffer[gene] = 0.0);
            for &spot in spots {
                sparse::iter_row(counts, spot).for_each(|(gene, count)| buffer[gene] += count);
            }
            row.iter_mut().zip(&self.genes).for_each(|(sum, &gene)| *sum = buffer[gene]);
        });
        PatchCounts { patches, counts: sums }
    }
}

/// Rotates the positions to their principal axes, each oriented by its skewness, so that patches are invariant to
/// the rotation and reflection of a sample.
fn rotate_to_principal_axes(positions: Array2<f64>) -> Array2<f64> {
    let centered = &positions - positions.sum_axis(Axis(0)) / positions.nrows() as f64;
    let rotated = centered.dot(&Eigen::decompose(centered.t().dot(&centered).view()).vectors);
    let signs = rotated.powi(3).sum_axis(Axis(0)).signum();
    rotated * signs
}

impl PatchCounts {
    pub fn compute_depths(&self) -> Array1<f32> {
        self.counts.sum_axis(Axis(1))
    }
}

/// The origin and the scale of log profiles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ProfileScale {
    /// The normalisation target: the median total count of a patch.
    #[serde(rename = "depth")]
    pub depth: f32,
    /// The mean profile, which is subtracted from every profile.
    #[serde(rename = "centre")]
    pub center: Array1<f32>,
}

/// Patches × profiled genes: `ln(scaled count + PSEUDOCOUNT)` minus the centre, with mean 0 in each patch.
#[derive(Clone)]
pub(super) struct Profiles {
    pub values: Array2<f32>,
    /// Each patch's precision relative to one of the median depth, at most 1.
    pub weights: Array1<f32>,
}

impl ProfileScale {
    /// The profiles of `counts` divided by `factors`. A gene with factor 0 is unmeasured, and is imputed with the
    /// centre.
    pub fn compute_profiles(&self, counts: &Array2<f32>, factors: ArrayView1<f32>) -> Profiles {
        let multipliers = factors.mapv(|factor| if factor > 0.0 { factor.recip() } else { 0.0 });
        let is_measured = factors.mapv(|factor| f32::from(factor > 0.0));
        let mut values = counts * &multipliers;
        for mut row in values.rows_mut() {
            let scale = self.depth / row.sum().max(f32::EPSILON) / PSEUDOCOUNT;
            Zip::from(&mut row)
                .and(&self.center)
                .for_each(|value, center| *value = simd::ln_1p(*value * scale) - center);
            let mean = row.dot(&is_measured) / is_measured.sum().max(1.0);
            row.zip_mut_with(&is_measured, |value, is_measured| {
                *value = (*value - mean) * is_measured
            });
        }
        let weights =
            counts.sum_axis(Axis(1)).mapv(|depth| (depth / self.depth).clamp(f32::EPSILON, 1.0));
        Profiles { values, weights }
    }
}

impl Profiles {
    /// The weighted mean profile.
    pub fn compute_mean(&self) -> Array1<f32> {
        self.weights.dot(&self.values) / self.weights.sum()
    }

    /// The deviations from the mean, weighted so that their sampling noise is about equal.
    pub fn compute_residuals(&self) -> Array2<f32> {
        (&self.values - &self.compute_mean()) * self.weights.sqrt().insert_axis(Axis(1))
    }

    pub fn select(&self, patches: &[usize]) -> Self {
        Self {
            values: self.values.select(Axis(0), patches),
            weights: self.weights.select(Axis(0), patches),
        }
    }

    /// The two spatial halves.
    pub fn split_in_halves(&self) -> [Self; 2] {
        let (count, middle) = (self.weights.len(), self.weights.len() / 2);
        [0..middle, middle..count].map(|patches| self.select(&Vec::from_iter(patches)))
    }
}
