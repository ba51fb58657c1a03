//! Cell-type deconvolution, with a Poisson mixture of a reference's expression profiles.
//!
//! The expected counts of spot `i`, whose total count is `nᵢ`, are
//!
//! ```text
//! μᵢ = γ ∘ Σₖ wᵢₖ Sₖ + nᵢ b
//! ```
//!
//! `S` holds a few profiles of each type. The platform factors `γ` and the background `b` have one value for each
//! gene. They are estimated with the abundances `w` by accelerated multiplicative updates of a weighted Poisson
//! likelihood. A prior of a few pseudocounts shrinks each spot towards its neighbours. The regularisation grows with
//! the variance of `ln γ`.
//!
//! Each sample is fitted independently, in `O(nonzeros · profiles)` time and `O(spots · profiles)` memory.
//!
//! ```
//! use tissuegraph_data::Context;
//! use tissuegraph_fixtures::simulate_stripes;
//! use tissuegraph_models::deconvolution::DeconvolutionParams;
//!
//! let (section, reference) = (simulate_stripes(3, 0), simulate_stripes(3, 1));
//! let labels = reference.spots().labels("label")?;
//! let gene_pairs: Vec<_> = (0..section.gene_count()).map(|gene| (gene, gene)).collect();
//! let params = DeconvolutionParams::default();
//! let composition = params.fit(&section, &reference, &labels, &gene_pairs, &Context::default())?;
//! assert!((composition.proportions.row(0).sum() - 1.0).abs() < 1e-5);
//! # Ok::<(), tissuegraph_models::ModelError>(())
//! ```

mod counts;
mod mixture;
mod platform;
mod profiles;
mod solver;

use derive_setters::Setters;
use ndarray::{Array2, Axis, s};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, DataError, Dataset, Labels};
use tissuegraph_spatial_graph::Space;

use self::counts::Counts;
use self::profiles::Profiles;
use self::solver::Solver;
use crate::ModelError;
use crate::error::{Result, ensure_cpu_device, ensure_min_count, validate_ranges};

/// The maximum number of cell types.
pub const MAX_CELL_TYPE_COUNT: usize = 500;
/// Above this many spots, the abundances exceed the cache, and the spots are sorted by spatial patch.
const MAX_UNSORTED_SPOT_COUNT: usize = 10_000;

/// The parameters of the deconvolution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct DeconvolutionParams {
    /// The number of marker genes to use.
    #[serde(rename = "genes")]
    pub gene_count: usize,
    /// The maximum number of profiles of one type. With many types, each gets fewer.
    #[serde(rename = "profiles")]
    pub max_profile_count: usize,
    /// The number of nearest neighbours that form a spot's prior. With 0, the prior is the sample's composition.
    #[serde(rename = "neighbours")]
    pub neighbor_count: usize,
    /// The weight of the prior, in pseudocounts.
    pub prior_counts: f32,
    /// The number of passes over the counts.
    #[serde(rename = "rounds")]
    pub iteration_count: usize,
}

impl Default for DeconvolutionParams {
    fn default() -> Self {
        Self {
            gene_count: 2000,
            max_profile_count: 8,
            neighbor_count: 10,
            prior_counts: 3.0,
            iteration_count: 20,
        }
    }
}

/// The cell-type composition of each spot. A spot without counts in the marker genes has NaN throughout.
#[derive(Clone, Debug, PartialEq)]
pub struct Composition {
    /// Spots × labels: each label's fraction of the spot's RNA. A row sums to 1.
    pub proportions: Array2<f32>,
    /// The fraction of each spot's expression that the mixture explains, from 0 to 1, with Poisson noise counted as
    /// explained. It is low where a type is missing from the reference.
    pub fit_scores: Vec<f32>,
    /// The number of marker genes used.
    pub gene_count: usize,
}

impl DeconvolutionParams {
    /// Estimates the proportion of each of the reference's `labels` in each spot of `section`. `gene_pairs` holds
    /// the distinct shared genes as `(section column, reference column)`. Unlabelled cells are ignored, and a label
    /// without counts gets proportion 0.
    ///
    /// # Errors
    /// [`ModelError::UnsupportedDevice`] for a GPU, [`ModelError::InvalidParameter`] for a parameter out of range,
    /// [`ModelError::TooMany`] above [`MAX_CELL_TYPE_COUNT`] labels, and [`ModelError::TooFew`] without two shared genes, two
    /// labels with counts and a spot with counts. It also fails if there is not one label for each reference cell,
    /// or on cancellation.
    ///
    /// # Panics
    /// If an index in `gene_pairs` is out of range.
    pub fn fit(
        &self,
        section: &Dataset,
        reference: &Dataset,
        labels: &Labels,
        gene_pairs: &[(usize, usize)],
        context: &Context,
    ) -> Result<Composition> {
        ensure_cpu_device(context)?;
        self.validate(reference, labels)?;
        ensure_min_count(2, "genes shared with the reference", gene_pairs.len())?;
        let (section_genes, reference_genes): (Vec<_>, Vec<_>) = gene_pairs.iter().copied().unzip();
        let profiles =
            Profiles::fit(reference.counts(), labels, &reference_genes, self, context.seed)?;
        let genes: Vec<usize> = profiles.genes.iter().map(|&gene| section_genes[gene]).collect();

        let spot_count = section.spot_count();
        let samples =
            section.samples().map_or_else(|| vec![(0..spot_count).collect()], Labels::group_rows);
        let mut composition = Composition {
            proportions: Array2::from_elem((spot_count, labels.names().len()), f32::NAN),
            fit_scores: vec![f32::NAN; spot_count],
            gene_count: genes.len(),
        };
        context.progress.begin("Finding cell types", self.iteration_count * samples.len());
        let positions = section.positions().ok().filter(|_| self.neighbor_count > 0);
        let create_space = |spots: &[usize]| {
            positions.map(|positions| Space::new(positions.select(Axis(0), spots).view(), None))
        };
        for mut sample in samples {
            // In patch order, the abundances of a spot's neighbours are in the cache.
            if let Some(space) =
                create_space(&sample).filter(|space| space.len() > MAX_UNSORTED_SPOT_COUNT)
            {
                sample = space.order_by_patch(256).iter().map(|&index| sample[index]).collect();
            }
            let counts = Counts::new(section.counts(), &sample, &genes);
            if counts.spots.is_empty() {
                continue;
            }
            let neighbors =
                create_space(&counts.spots).map(|space| space.nearest(self.neighbor_count));
            let mut solver = Solver::new(&counts, &profiles, neighbors, self.prior_counts);
            for iteration in 0..self.iteration_count {
                solver.update(iteration, self.iteration_count);
                context.progress.advance()?;
            }
            let (proportions, fit_scores) =
                (solver.compute_proportions(labels.names().len()), solver.compute_fit_scores());
            for (index, &spot) in counts.spots.iter().enumerate() {
                composition.proportions.slice_mut(s![spot, ..]).assign(&proportions.row(index));
                composition.fit_scores[spot] = fit_scores[index];
            }
        }
        let fitted_count = composition.fit_scores.iter().filter(|score| !score.is_nan()).count();
        ensure_min_count(1, "spots with counts in the reference's genes", fitted_count)?;
        Ok(composition)
    }

    fn validate(&self, reference: &Dataset, labels: &Labels) -> Result<()> {
        validate_ranges(&[
            ("genes", self.gene_count as f64, 2.0, 100_000.0),
            ("profiles", self.max_profile_count as f64, 1.0, 64.0),
            ("neighbours", self.neighbor_count as f64, 0.0, 1000.0),
            ("prior_counts", self.prior_counts.into(), 0.0, 1e6),
            ("rounds", self.iteration_count as f64, 1.0, 100_000.0),
        ])?;
        DataError::check_length("the column of labels", labels.len(), reference.spot_count())?;
        match labels.names().len() {
            actual if actual > MAX_CELL_TYPE_COUNT => {
                let remedy = "choose a column of coarser labels";
                Err(ModelError::TooMany {
                    items: "labels",
                    actual,
                    max: MAX_CELL_TYPE_COUNT,
                    remedy,
                })
            }
            _ => Ok(()),
        }
    }
}
