//! Parcel, the default model of spatial domains. It trains no network, and takes time linear in the spots.
//!
//! 1. Project the expression onto the components of highest spatial autocovariance, in which noise that is
//!    independent between spots cancels.
//! 2. Diffuse the component scores over the neighbour graph. The number of steps grows with the noise and with the
//!    correlation length.
//! 3. Where noise dominates the variance, as in single cells, add the cell-type composition of each neighbourhood.
//!
//! The result is an embedding for `ClusterMethod::Consensus`.
//!
//! ```
//! use tissuegraph_data::Context;
//! use tissuegraph_models::parcel::ParcelParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let (model, embedding) = ParcelParams::default().component_count(5).fit(&section, &Context::default())?;
//! assert_eq!(embedding.dim(), (section.spot_count(), 5));
//! assert_eq!(model.embed(&section, None)?, embedding);
//! # Ok::<(), tissuegraph_models::ModelError>(())
//! ```

mod autocorrelation;
mod components;
mod composition;
mod equalizer;
mod graph;
mod serial;

use derive_setters::Setters;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use tissuegraph_data::{Context, Dataset, Labels};
use tissuegraph_spatial_graph::Space;

use self::autocorrelation::SpatialAutocorrelation;
use self::components::SpatialComponents;
use self::composition::NeighborhoodComposition;
use self::equalizer::Equalizer;
use self::graph::{NeighborGraph, SpotSample};
use self::serial::link_sections;
use crate::error::{Result, ensure_cpu_device, ensure_min_count, validate_ranges};

/// The parameters of Parcel. The defaults apply to every technology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ParcelParams {
    /// The number of nearest neighbours of each spot in the spatial graph.
    #[serde(rename = "neighbours")]
    pub neighbor_count: usize,
    /// The number of genes to keep, ranked by spatial autocovariance over standard deviation.
    #[serde(rename = "genes")]
    pub gene_count: usize,
    /// Each gene is divided by this power of its standard deviation.
    pub gene_scaling: f64,
    /// The number of columns of the embedding.
    #[serde(rename = "components")]
    pub component_count: usize,
    /// The number of diffusion steps, which may be fractional. `None` estimates it from the data.
    pub smoothing: Option<f64>,
    /// The fraction of the embedding's variance that comes from the neighbourhood composition. `None` estimates it
    /// from the data.
    pub composition: Option<f64>,
    /// The maximum number of spots that the weights are fitted on, sampled in small, evenly spaced patches.
    #[serde(rename = "sample")]
    pub sample_size: usize,
}

impl Default for ParcelParams {
    fn default() -> Self {
        Self {
            neighbor_count: 6,
            gene_count: 3000,
            gene_scaling: 0.75,
            component_count: 30,
            smoothing: None,
            composition: None,
            sample_size: 100_000,
        }
    }
}

/// A fitted Parcel, which embeds any section with the same genes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parcel {
    #[serde(rename = "neighbours")]
    neighbor_count: usize,
    /// False in models of format 1, whose neighbours are the nearest spots of any stacked section.
    #[serde(rename = "separates_sections", default)]
    separates_sections: bool,
    /// `None` except in models of format 1.
    #[serde(rename = "equaliser", default, skip_serializing_if = "Option::is_none")]
    equalizer: Option<Equalizer>,
    #[serde(rename = "components")]
    components: SpatialComponents,
    #[serde(rename = "smoothing")]
    smoothing: f64,
    #[serde(rename = "composition")]
    composition: Option<NeighborhoodComposition>,
    /// The shrinkage factor of each column of the embedding.
    #[serde(rename = "reliability")]
    reliability: Array1<f32>,
}

const MAX_DIFFUSION_STEPS: f64 = 100.0;
/// The estimated step count is at most one for this many spots, or a tiny section would diffuse to a constant.
const SPOTS_PER_STEP: f64 = 50.0;

impl ParcelParams {
    /// Fits the model, and returns it with the section's embedding, spots × components. The result does not depend
    /// on the seed.
    ///
    /// # Errors
    /// [`UnsupportedDevice`](crate::ModelError::UnsupportedDevice) for a GPU,
    /// [`InvalidParameter`](crate::ModelError::InvalidParameter) for a parameter out of range, and
    /// [`TooFew`](crate::ModelError::TooFew) without two spots, any counts or a gene that varies. It also fails if
    /// the section has no positions, or on cancellation.
    pub fn fit(&self, section: &Dataset, context: &Context) -> Result<(Parcel, Array2<f32>)> {
        ensure_cpu_device(context)?;
        validate_ranges(&[
            ("neighbours", self.neighbor_count as f64, 1.0, 100.0),
            ("genes", self.gene_count as f64, 1.0, f64::INFINITY),
            ("gene_scaling", self.gene_scaling, 0.0, 1.0),
            ("components", self.component_count as f64, 1.0, 200.0),
            ("smoothing", self.smoothing.unwrap_or(0.0), 0.0, MAX_DIFFUSION_STEPS),
            ("composition", self.composition.unwrap_or(0.0), 0.0, 1.0),
            ("sample", self.sample_size as f64, 1000.0, f64::INFINITY),
        ])?;
        ensure_min_count(2, "spots", section.spot_count())?;
        context.progress.begin("Embedding", 4);
        let mut graph = NeighborGraph::new(&Space::from_sections(section)?, self.neighbor_count);
        let sample = graph.sample_spots(self.sample_size);
        context.progress.advance()?;
        let counts = section.counts();
        let components = SpatialComponents::fit(counts, &sample, self)?;
        context.progress.advance()?;
        let scores = components.project(counts);
        let autocorrelation = SpatialAutocorrelation::estimate(&graph, scores.view());
        let smoothing = self.smoothing.unwrap_or(
            autocorrelation.estimate_step_count().min(section.spot_count() as f64 / SPOTS_PER_STEP),
        );
        let composition_fraction =
            self.composition.unwrap_or(autocorrelation.estimate_composition_fraction());
        link_sections(&mut graph, section, scores.view(), smoothing)?;

        context.progress.advance()?;
        let (composition, embedding) = match composition_fraction {
            0.0 => (None, graph.diffuse(scores, smoothing)),
            _ => NeighborhoodComposition::fit(
                scores,
                &graph,
                &sample.spots,
                smoothing,
                composition_fraction,
            )
            .map(|(fitted, embedding)| (Some(fitted), embedding))?,
        };
        let reliability = estimate_reliability(embedding.select(Axis(0), &sample.spots).view());
        let embedding = embedding * &reliability;
        context.progress.advance()?;
        Ok((
            Parcel {
                neighbor_count: self.neighbor_count,
                separates_sections: true,
                equalizer: None,
                components,
                smoothing,
                composition,
                reliability,
            },
            embedding,
        ))
    }
}

/// The signal fraction of each column's variance, assuming that 90% of the smallest variance is noise. Diffused
/// noise is spatially autocorrelated, and would make samples look distinct.
fn estimate_reliability(embedding: ArrayView2<f32>) -> Array1<f32> {
    let variances = embedding.var_axis(Axis(0), 0.0);
    let noise = 0.9 * variances.fold(f32::INFINITY, |min, &variance| min.min(variance));
    variances.mapv(|variance| 1.0 - noise / variance.max(f32::MIN_POSITIVE))
}

impl Parcel {
    /// The number of diffusion steps that the fit used.
    pub fn smoothing(&self) -> f64 {
        self.smoothing
    }

    /// Embeds a section that has the fitted genes in the fitted order. Only a model of format 1 uses `batches`: it
    /// equalises each of them, or else the whole section, with its fitted batches.
    ///
    /// # Errors
    /// If the section has another number of genes or no positions, or if a model of format 1 gets invalid `batches`.
    pub fn embed(&self, section: &Dataset, batches: Option<&Labels>) -> Result<Array2<f32>> {
        let space = match self.separates_sections {
            true => Space::from_sections(section)?,
            false => Space::new(section.positions()?, section.separate_frames()),
        };
        let mut graph = NeighborGraph::new(&space, self.neighbor_count);
        drop(space);
        self.components.validate_gene_count(section.counts())?;
        let scores = match &self.equalizer {
            Some(equalizer) => {
                self.components.project(&equalizer.apply(section.counts(), &graph, batches)?)
            }
            None => self.components.project(section.counts()),
        };
        if self.separates_sections {
            link_sections(&mut graph, section, scores.view(), self.smoothing)?;
        }
        let embedding = match &self.composition {
            Some(composition) => composition.embed(scores, &graph, self.smoothing),
            None => graph.diffuse(scores, self.smoothing),
        };
        Ok(embedding * &self.reliability)
    }
}
