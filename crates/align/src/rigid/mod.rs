//! Rigid registration without an initial estimate.
//!
//! The sections' joint principal components are smoothed into a field over each section. The search
//! finds the transform that maximises the correlation of two fields in their overlap. The features
//! are centred on the overlap, so neither a batch effect nor missing tissue biases the correlation.
//! After one pass over the spots, time and memory do not depend on their number.

mod field;
mod search;

use derive_setters::Setters;
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, Progress, median, sparse};
use tissuegraph_linalg::Pca;
use tissuegraph_preprocess::{FeatureParams, log_normalize};

use self::search::{SectionFeatures, find_best_transform};
use crate::section::Section;
use crate::{AlignError, Transform};

/// The minimum number of positions at which a correlation is distinguishable from chance.
const MIN_POSITION_COUNT: usize = 20;
/// The number of spots that are sampled to select the genes and fit the PCA.
const MAX_TRAINING_SPOTS: usize = 10_000;
/// The number of spots whose normalised counts are in memory at a time.
const SPOTS_PER_BLOCK: usize = 1 << 16;
/// Pitches that differ by more than this factor may mean that the coordinate units differ.
const MAX_SAME_UNIT_PITCH_RATIO: f64 = 1.05;
/// The pitch of cells varies by chance and with their density, so rescaling them must raise the score by this factor.
const MIN_RESCALING_GAIN: f64 = 1.15;

/// The parameters of rigid registration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct RigidParams {
    /// The number of highly variable genes for the PCA.
    #[serde(rename = "genes")]
    pub gene_count: usize,
}

impl Default for RigidParams {
    fn default() -> Self {
        Self { gene_count: 2000 }
    }
}

/// The result of rigid registration.
#[derive(Clone, Debug, PartialEq)]
pub struct Registration {
    /// Each section's transform into the frame of the first.
    pub transforms: Vec<Transform>,
    /// The quality of the alignment of each section after the first to the previous one.
    pub qualities: Vec<AlignmentQuality>,
}

/// The quality of the alignment of two sections.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AlignmentQuality {
    /// The correlation of their smoothed expression where they overlap.
    pub correlation: f64,
    /// The fraction of the smaller section that the other covers.
    pub overlap: f64,
    /// The relative gap between this pose's score and that of the best clearly different pose, from
    /// 0 (equal) to 1.
    pub margin: f64,
}

impl AlignmentQuality {
    /// Whether the sections are too dissimilar, or the tissue too symmetric, for the alignment to
    /// be reliable.
    pub fn is_unreliable(&self) -> bool {
        self.correlation < 0.5 || self.margin < 0.1
    }
}

impl RigidParams {
    /// Aligns each of the dataset's samples to the previous one.
    ///
    /// # Errors
    /// [`AlignError::InvalidParameter`]; [`AlignError::SingleSection`],
    /// [`AlignError::TooFewPositions`] or [`AlignError::NoCounts`] for unusable sections;
    /// [`AlignError::NoOverlap`]; [`AlignError::Data`] without positions; or
    /// [`AlignError::Cancelled`].
    pub fn fit(&self, dataset: &Dataset, context: &Context) -> Result<Registration, AlignError> {
        AlignError::check_parameter(
            self.gene_count > 0,
            "genes",
            self.gene_count as f64,
            "at least 1",
        )?;
        let sections = Section::split_expressed_dataset(dataset, MIN_POSITION_COUNT)?;
        register_sections(
            &sections,
            self.compute_components(dataset, context).view(),
            context.progress,
        )
    }

    fn compute_components(&self, dataset: &Dataset, context: &Context) -> Array2<f32> {
        let (counts, spot_count) = (dataset.counts(), dataset.spot_count());
        let sampled = sparse::select_rows(
            counts,
            &context.seed.sample("alignment", spot_count, MAX_TRAINING_SPOTS),
        );
        let genes = FeatureParams::default()
            .gene_count(self.gene_count)
            .select_genes(&sampled, &Context::default().progress(context.progress));
        let median_depth = median(sparse::row_sums(&sampled)).unwrap_or(0.0).max(1.0);
        let normalize = |counts: &_| {
            let mut selected = sparse::select_columns(counts, &genes);
            log_normalize(&mut selected, &sparse::row_sums(counts), median_depth);
            selected
        };
        let training_features = normalize(&sampled);
        let pca = Pca::fit_sparse(&training_features, field::FEATURE_COUNT, context.seed);
        if spot_count <= MAX_TRAINING_SPOTS {
            return pca.project_sparse(&training_features);
        }
        let mut components = Array2::zeros((spot_count, pca.axes.ncols()));
        for (index, mut block) in
            components.axis_chunks_iter_mut(Axis(0), SPOTS_PER_BLOCK).enumerate()
        {
            let rows: Vec<usize> = (index * SPOTS_PER_BLOCK..).take(block.nrows()).collect();
            block.assign(&pca.project_sparse(&normalize(&sparse::select_rows(counts, &rows))));
        }
        components
    }
}

fn register_sections(
    sections: &[Section],
    features: ArrayView2<f32>,
    progress: &dyn Progress,
) -> Result<Registration, AlignError> {
    progress.begin("Aligning sections", sections.len() - 1);
    let center_features = |section: &Section| {
        let section_features = features.select(Axis(0), &section.spots);
        &section_features - section_features.sum_axis(Axis(0)) / section_features.nrows() as f32
    };
    let (mut transforms, mut fits) = (vec![Transform::IDENTITY], Vec::new());
    for (index, pair) in sections.windows(2).enumerate() {
        let features = [center_features(&pair[0]), center_features(&pair[1])];
        let [fixed, moving] =
            [0, 1].map(|side| SectionFeatures::new(&pair[side], features[side].view()));
        // Two images may differ in pixel size. Unequal pitches mean either that or unequal spot
        // densities, and the higher score decides which.
        let is_lattice = pair.iter().all(Section::is_lattice);
        let neighbor_rank = if is_lattice { 1 } else { 8 };
        let pitch_ratio = pair[0].space.estimate_spacing(neighbor_rank)
            / pair[1].space.estimate_spacing(neighbor_rank);
        let rescaled = (pitch_ratio.max(pitch_ratio.recip()) > MAX_SAME_UNIT_PITCH_RATIO)
            .then(|| find_best_transform(&fixed, &moving, pitch_ratio))
            .flatten();
        let unscaled = find_best_transform(&fixed, &moving, 1.0);
        let min_gain = if is_lattice { 1.0 } else { MIN_RESCALING_GAIN };
        let min_score = unscaled.as_ref().map_or(0.0, |best| min_gain * best.score);
        let best = (rescaled.filter(|best| best.score > min_score).or(unscaled))
            .ok_or_else(|| AlignError::NoOverlap(pair[0].name.clone(), pair[1].name.clone()))?;
        transforms.push(best.transform.then(&transforms[index]));
        fits.push(best.fit);
        progress.advance()?;
    }
    Ok(Registration { transforms, qualities: fits })
}
