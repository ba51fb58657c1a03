//! Estimates the abundance of each profile in each spot of one sample.

use ndarray::{Array1, Array2, Axis, Zip, aview1, s};
use rayon::prelude::*;

use tissuegraph_linalg::{Neighbors, matmul, simd, vectorized};

use super::counts::Counts;
use super::mixture::Mixture;
use super::platform::PlatformEffect;
use super::profiles::Profiles;

const BLOCK_SIZE: usize = 256;
/// The top markers nearly determine the abundances, so this fraction of the iterations reads only this many genes.
const EARLY_ITERATION_FRACTION: f32 = 0.7;
const EARLY_GENE_COUNT: usize = 500;
/// The coefficient of Nesterov momentum.
const MOMENTUM: f32 = 0.8;
/// The prior's additional weight at mismatch 1, as a fraction of the spot's depth.
const PRIOR_DEPTH_FRACTION: f32 = 0.015;
/// The fraction of a type's counts that is redistributed over its profiles at mismatch 1.
const TYING_STRENGTH: f32 = 0.35;
/// The proportions are raised to `1 + SHARPENING_EXPONENT · mismatch`, because misspecification gives every type a
/// small proportion in every spot.
const SHARPENING_EXPONENT: f32 = 0.3;
/// Keeps abundances and expected counts positive, and avoids subnormal numbers.
const EPSILON: f32 = 1e-9;

pub(super) struct Solver<'a> {
    counts: &'a Counts<'a>,
    profiles: &'a Profiles,
    neighbors: Option<Neighbors>,
    prior_counts: f32,
    platform: PlatformEffect,
    /// The whole sample's composition: the prior of a spot without neighbours.
    pooled_proportions: Array1<f32>,
    /// Spots × profiles: the extrapolated abundances at which the next update is evaluated, and the last iterate.
    lookahead: Array2<f32>,
    current: Array2<f32>,
    /// The buffer for the next `lookahead`, since spots read their neighbours' previous abundances.
    next_lookahead: Array2<f32>,
    /// The row sums of `lookahead`.
    lookahead_sums: Vec<f32>,
}

/// The values that are constant over the spots in one iteration.
struct IterationState {
    /// The number of marker genes that are read.
    gene_count: usize,
    mixture: Mixture,
    /// Each profile's weighted sum over the genes.
    profile_sums: Vec<f32>,
    mismatch: f32,
    momentum: f32,
}

impl<'a> Solver<'a> {
    pub fn new(
        counts: &'a Counts,
        profiles: &'a Profiles,
        neighbors: Option<Neighbors>,
        prior_counts: f32,
    ) -> Self {
        let (platform, type_proportions) =
            PlatformEffect::from_pooled_counts(counts, profiles.means.view());
        let mut pooled_proportions = Array1::from(profiles.cell_fractions.clone());
        for ((_, range), proportion) in profiles.types.iter().zip(type_proportions) {
            pooled_proportions
                .slice_mut(s![range.clone()])
                .mapv_inplace(|fraction| fraction * proportion as f32);
        }
        let lookahead = &aview1(&counts.depths).insert_axis(Axis(1)) * &pooled_proportions;
        let (current, next_lookahead, lookahead_sums) =
            (lookahead.clone(), Array2::zeros(lookahead.dim()), counts.depths.clone());
        Self {
            counts,
            profiles,
            neighbors,
            prior_counts,
            platform,
            pooled_proportions,
            lookahead,
            current,
            next_lookahead,
            lookahead_sums,
        }
    }

    /// Runs one of `iteration_count` iterations: updates every spot twice, and then the platform effect.
    pub fn update(&mut self, iteration: usize, iteration_count: usize) {
        let scaled = self.scale_profiles();
        let weights = self.platform.weights.mapv(|weight| weight as f32);
        let is_early = (iteration as f32) < EARLY_ITERATION_FRACTION * iteration_count as f32;
        let gene_count = if is_early { weights.len().min(EARLY_GENE_COUNT) } else { weights.len() };
        let state = IterationState {
            gene_count,
            mixture: Mixture::new(self.append_background(&scaled).t(), weights.to_vec()),
            profile_sums: scaled
                .slice(s![.., ..gene_count])
                .dot(&weights.slice(s![..gene_count]))
                .to_vec(),
            mismatch: self.platform.measure_mismatch() as f32,
            // The last iteration does not extrapolate.
            momentum: if iteration + 1 < iteration_count { MOMENTUM } else { 0.0 },
        };
        let (mut current, mut next) =
            (std::mem::take(&mut self.current), std::mem::take(&mut self.next_lookahead));
        let profile_count = self.pooled_proportions.len();
        let [current_values, next_values] =
            [&mut current, &mut next].map(|matrix| matrix.as_slice_mut().expect("standard layout"));
        let blocks = current_values
            .par_chunks_mut(BLOCK_SIZE * profile_count)
            .zip(next_values.par_chunks_mut(BLOCK_SIZE * profile_count));
        let totals: Vec<_> = blocks
            .enumerate()
            .map(|(block, (current, next))| {
                self.update_block(&state, block * BLOCK_SIZE, current, next)
            })
            .collect();
        (self.current, self.next_lookahead) =
            (current, std::mem::replace(&mut self.lookahead, next));
        self.lookahead_sums = (0..self.lookahead_sums.len())
            .into_par_iter()
            .map(|spot| simd::sum(self.get_abundances(spot)))
            .collect();

        let (mut ratios, mut abundances) =
            (Array1::zeros(weights.len()), Array1::zeros(profile_count));
        for (block_ratios, block_abundances) in totals {
            ratios += &block_ratios.mapv(f64::from);
            abundances += &block_abundances.mapv(f64::from);
        }
        // For the genes that were not read, `y / μ` is taken to average 1.
        ratios.slice_mut(s![gene_count..]).fill(self.counts.totals.sum());
        self.platform.update(
            self.counts,
            ratios.view(),
            abundances.dot(&scaled.mapv(f64::from)).view(),
        );
    }

    /// Returns the block's `Σᵢ yᵢ nᵢ / μᵢ` by gene and `Σᵢ wᵢ` by profile, both as in the second update.
    fn update_block(
        &self,
        state: &IterationState,
        first_spot: usize,
        current: &mut [f32],
        next: &mut [f32],
    ) -> (Array1<f32>, Array1<f32>) {
        let profile_count = self.pooled_proportions.len();
        let (mut gene_ratios, mut abundance_totals) =
            (vec![0.0; self.profiles.genes.len()], Array1::zeros(profile_count));
        let (mut abundances, mut assigned) =
            (state.mixture.create_buffer(), state.mixture.create_buffer());
        let (mut prior, mut scratch) = (vec![0.0; profile_count], Vec::new());
        for (spot, (current, next)) in (first_spot..)
            .zip(current.chunks_mut(profile_count).zip(next.chunks_mut(profile_count)))
        {
            let (depth, counts) = (
                self.counts.depths[spot],
                self.counts.gather_entries(spot, state.gene_count, &mut scratch),
            );
            let strength = self.prior_counts + PRIOR_DEPTH_FRACTION * state.mismatch * depth;
            vectorized!(self.compute_prior(spot, strength, &mut prior));
            abundances[..profile_count].copy_from_slice(self.get_abundances(spot));
            abundances[profile_count] = depth;
            for is_second_update in [false, true] {
                if is_second_update {
                    abundance_totals += &aview1(&abundances[..profile_count]);
                }
                let ratio_weight = if is_second_update { depth } else { 0.0 };
                state.mixture.assign_counts(
                    counts,
                    &abundances,
                    &mut assigned,
                    ratio_weight,
                    &mut gene_ratios,
                );
                let (abundances, assigned) =
                    (&mut abundances[..profile_count], &mut assigned[..profile_count]);
                vectorized!({
                    assigned.iter_mut().zip(&prior).for_each(|(count, prior)| *count += prior);
                    self.tie_profiles(TYING_STRENGTH * state.mismatch, assigned);
                    let prior_rate = strength / simd::sum(abundances);
                    for (((abundance, current), count), profile_sum) in abundances
                        .iter_mut()
                        .zip(&mut *current)
                        .zip(assigned)
                        .zip(&state.profile_sums)
                    {
                        let updated = *count / (profile_sum + prior_rate) + EPSILON;
                        *abundance =
                            (updated + state.momentum * (updated - *current)).max(0.5 * updated);
                        *current = updated;
                    }
                });
            }
            next.copy_from_slice(&abundances[..profile_count]);
        }
        (gene_ratios.into(), abundance_totals)
    }

    /// Sets `prior` to `strength` pseudocounts in the mean proportions of the spot's neighbours.
    #[inline(always)]
    fn compute_prior(&self, spot: usize, strength: f32, prior: &mut [f32]) {
        let neighbor_spots =
            self.neighbors.as_ref().map_or(&[][..], |neighbors| neighbors.indices(spot));
        prior.fill(0.0);
        if neighbor_spots.is_empty() {
            prior
                .iter_mut()
                .zip(&self.pooled_proportions)
                .for_each(|(count, proportion)| *count = strength * proportion);
        }
        for &other in neighbor_spots {
            let weight =
                strength / neighbor_spots.len() as f32 / self.lookahead_sums[other as usize];
            for (count, abundance) in prior.iter_mut().zip(self.get_abundances(other as usize)) {
                *count += weight * abundance;
            }
        }
    }

    /// Redistributes the fraction `strength` of each type's counts over its profiles, in the proportions of the
    /// reference's cells.
    #[inline(always)]
    fn tie_profiles(&self, strength: f32, assigned: &mut [f32]) {
        for (_, range) in &self.profiles.types {
            let type_counts = &mut assigned[range.clone()];
            let redistributed = strength * type_counts.iter().sum::<f32>();
            for (count, cell_fraction) in
                type_counts.iter_mut().zip(&self.profiles.cell_fractions[range.clone()])
            {
                *count = (1.0 - strength) * *count + redistributed * cell_fraction;
            }
        }
    }

    #[inline(always)]
    fn get_abundances(&self, spot: usize) -> &[f32] {
        self.lookahead.row(spot).to_slice().expect("standard layout")
    }

    /// `γ ∘ S`, profiles × genes.
    fn scale_profiles(&self) -> Array2<f32> {
        &self.profiles.values * &self.platform.factors.mapv(|factor| factor as f32)
    }

    /// Appends the background as one more profile, whose abundance is the spot's depth.
    fn append_background(&self, scaled: &Array2<f32>) -> Array2<f32> {
        let background = self.platform.background.mapv(|rate| rate as f32 + EPSILON * EPSILON);
        ndarray::concatenate![Axis(0), *scaled, background.insert_axis(Axis(0))]
    }

    /// The proportions, spots × labels.
    pub fn compute_proportions(&self, label_count: usize) -> Array2<f32> {
        let exponent = 1.0 + SHARPENING_EXPONENT * self.platform.measure_mismatch() as f32;
        let mut proportions = Array2::zeros((self.lookahead_sums.len(), label_count));
        Zip::indexed(proportions.rows_mut()).par_for_each(|spot, mut row| {
            for (label, range) in &self.profiles.types {
                let abundance: f32 = self.get_abundances(spot)[range.clone()].iter().sum();
                row[*label] = (abundance / self.lookahead_sums[spot]).powf(exponent);
            }
            row /= row.sum();
        });
        proportions
    }

    /// `Σ v μ² / (Σ v μ² + Σ v ((y − μ)² − y))` for each spot. The last sum estimates the squared residual without
    /// Poisson noise, and the weights `v` keep abundant genes from dominating.
    pub fn compute_fit_scores(&self) -> Vec<f32> {
        let totals = &self.counts.totals;
        let mean_total = totals.sum() / totals.len() as f64;
        let weights = totals.mapv(|total| (mean_total / (total + mean_total)) as f32);
        let components = self.append_background(&self.scale_profiles());
        let gram = matmul((&components * &weights).view(), components.t());
        let by_gene = components.t().as_standard_layout().into_owned();
        let compute_score = |scratch: &mut Vec<_>, spot: usize| {
            let abundances = [self.get_abundances(spot), &[self.counts.depths[spot]]].concat();
            let dot = |row: ndarray::ArrayView1<f32>| {
                vectorized!(simd::dot(&abundances, row.to_slice().expect("standard layout")))
            };
            let explained: f32 = gram
                .rows()
                .into_iter()
                .zip(&abundances)
                .map(|(row, abundance)| abundance * dot(row))
                .sum();
            let compute_term = |&(gene, count): &(u32, f32)| {
                weights[gene as usize]
                    * count
                    * ((count - 1.0).max(0.0) - 2.0 * dot(by_gene.row(gene as usize)))
            };
            let residual = explained
                + self
                    .counts
                    .gather_entries(spot, weights.len(), scratch)
                    .iter()
                    .map(compute_term)
                    .sum::<f32>();
            explained / (explained + residual.max(0.0))
        };
        (0..self.lookahead_sums.len()).into_par_iter().map_init(Vec::new, compute_score).collect()
    }
}
