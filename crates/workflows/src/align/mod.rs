//! Registration of sections into one coordinate frame: serial ones are stacked, adjoining ones are stitched.
//!
//! ```
//! use tissuegraph_data::{Labels, Layout};
//! use tissuegraph_workflows::align::AlignMethod;
//!
//! // Two samples that are copies of one section.
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let spot_count = section.spot_count();
//! let spots = Vec::from_iter((0..2 * spot_count).map(|spot| spot % spot_count));
//! let samples = Labels::from_clusters(&[vec![0; spot_count], vec![1; spot_count]].concat());
//! let sections = section.select_spots(&spots).with_samples(samples, Layout::Separate)?;
//!
//! let alignment = AlignMethod::default().fit(&sections)?;
//! assert!(alignment.summarize(None)?.sections[1].correlation.unwrap() > 0.9);
//! assert_eq!(alignment.applied_to(&sections)?.layout(), Layout::Stacked);
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

mod layout;
mod summary;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tissuegraph_align::{
    AlignmentQuality, Axis, CenterFactors, PasteParams, RigidParams, SectionCoupling, Transform,
    apply_transforms, stitch_sections,
};
use tissuegraph_data::{Context, Dataset, Labels, Layout, Seed, SparseMatrix, sparse};

pub use self::layout::{compute_3d_positions, note_cross_sample_edges};
pub use self::summary::{AlignmentSummary, SectionSummary};
use crate::error::{Error, Result};

/// A registration method with its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum AlignMethod {
    /// The default: serial sections at any rotation, reflected or not, that overlap at least in part.
    Rigid(RigidParams),
    /// PASTE: serial sections that overlap fully.
    Paste(PasteParams),
    /// Adjoining pieces.
    Stitch {
        /// The axis along which they follow each other.
        axis: Option<Axis>,
    },
}

impl Default for AlignMethod {
    fn default() -> Self {
        Self::Rigid(RigidParams::default())
    }
}

impl AlignMethod {
    /// The default method that produces `layout`, if that layout needs a registration.
    pub fn from_layout(layout: Layout, axis: Option<Axis>) -> Option<Self> {
        match layout {
            Layout::Stacked => Some(Self::default()),
            Layout::Stitched => Some(Self::Stitch { axis }),
            Layout::Separate | Layout::Given => None,
        }
    }

    /// The method's name in run records.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Rigid(_) => "rigid",
            Self::Paste(_) => "paste",
            Self::Stitch { .. } => "stitch",
        }
    }

    /// The layout of the registered sections.
    pub fn layout(&self) -> Layout {
        if matches!(self, Self::Stitch { .. }) { Layout::Stitched } else { Layout::Stacked }
    }

    /// Whether the method aligns every section to a common centre.
    pub fn has_center(&self) -> bool {
        matches!(self, Self::Paste(params) if params.center)
    }

    /// Registers the dataset's samples in their order, each series separately.
    ///
    /// # Errors
    /// If there are fewer than two sections, a parameter is out of range, or two sections have no pattern in common.
    pub fn fit(&self, sections: &Dataset) -> Result<Alignment> {
        self.fit_with(sections, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed and progress reporter of `context`, which gets a note on each doubtful fit.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`].
    pub fn fit_with(&self, sections: &Dataset, context: &Context) -> Result<Alignment> {
        let samples = sections.samples().cloned().unwrap_or_default();
        let sample_count = samples.names().len();
        let mut alignment = Alignment {
            method: self.clone(),
            seed: context.seed,
            transforms: vec![Transform::IDENTITY; sample_count],
            positions: Array2::default((0, 2)),
            previous_samples: vec![None; sample_count],
            fits: vec![None; sample_count],
            links: Vec::new(),
            center: None,
            samples,
        };
        let series = sections.series().filter(|_| self.layout() == Layout::Stacked);
        match series.filter(|series| series.names().len() > 1) {
            Some(series) if self.has_center() => {
                return Err(Error::CenterWithSeveralSeries { series_count: series.names().len() });
            }
            Some(series) => {
                let groups =
                    series.group_rows().into_iter().zip(sections.group_samples_by_series());
                for (spots, samples) in groups.filter(|(_, samples)| samples.len() > 1) {
                    self.align_series(
                        &sections.select_spots(&spots),
                        &samples,
                        &mut alignment,
                        context,
                    )?;
                }
            }
            None => self.align_series(
                sections,
                &Vec::from_iter(0..sample_count),
                &mut alignment,
                context,
            )?,
        }
        alignment.positions = apply_transforms(sections, &alignment.transforms)?;
        Ok(alignment)
    }

    /// Registers the sections of one series, which are these `samples` of the `alignment`.
    fn align_series(
        &self,
        sections: &Dataset,
        samples: &[usize],
        alignment: &mut Alignment,
        context: &Context,
    ) -> Result<()> {
        let (transforms, fits) = match self {
            Self::Rigid(params) => {
                let registration = params.fit(sections, context)?;
                (registration.transforms, registration.qualities)
            }
            Self::Paste(params) => {
                let paste = params.fit(sections, context)?;
                alignment.links.extend(paste.couplings.into_iter().map(|mut link| {
                    (link.fixed, link.moving) = (samples[link.fixed], samples[link.moving]);
                    link
                }));
                alignment.center =
                    paste.center.map(|center| (center, sections.genes().names().to_vec()));
                (paste.transforms, Vec::new())
            }
            Self::Stitch { axis } => (stitch_sections(sections, *axis)?, Vec::new()),
        };
        for (&sample, transform) in samples.iter().zip(transforms) {
            alignment.transforms[sample] = transform;
        }
        for (index, &[previous, sample]) in samples.array_windows().enumerate() {
            alignment.previous_samples[sample] = Some(previous);
            alignment.fits[sample] = fits.get(index).copied();
            if fits.get(index).is_some_and(AlignmentQuality::is_unreliable) {
                let names = alignment.samples.names();
                let message = format!(
                    "the alignment of {} to {} is doubtful, because the sections are dissimilar or symmetric; \
                     inspect the overlay before you rely on it",
                    names[sample], names[previous]
                );
                context.progress.note(message.into());
            }
        }
        Ok(())
    }
}

/// Sections in one coordinate frame.
#[derive(Clone, Debug)]
pub struct Alignment {
    method: AlignMethod,
    seed: Seed,
    samples: Labels,
    transforms: Vec<Transform>,
    positions: Array2<f64>,
    /// For each sample, its predecessor in its series.
    previous_samples: Vec<Option<usize>>,
    /// For each sample, its fit to that predecessor.
    fits: Vec<Option<AlignmentQuality>>,
    links: Vec<SectionCoupling>,
    center: Option<(CenterFactors, Vec<String>)>,
}

impl Alignment {
    /// The method and its parameters.
    pub fn method(&self) -> &AlignMethod {
        &self.method
    }

    /// The random seed of the fit.
    pub fn seed(&self) -> Seed {
        self.seed
    }

    /// Each spot's x and y in the frame of the first section of its series.
    pub fn positions(&self) -> ArrayView2<'_, f64> {
        self.positions.view()
    }

    /// Each section's similarity transform.
    pub fn transforms(&self) -> &[Transform] {
        &self.transforms
    }

    /// PASTE's centre section and the names of its genes, if one was fitted.
    pub fn center(&self) -> Option<(&CenterFactors, &[String])> {
        self.center.as_ref().map(|(center, genes)| (center, &genes[..]))
    }

    /// PASTE's transport plans as one spots × spots matrix. Other methods have none.
    pub fn to_coupling_matrix(&self) -> Option<SparseMatrix> {
        self.links.first()?;
        let (groups, spot_count) = (self.samples.group_rows(), self.samples.len());
        let mut rows = vec![Vec::new(); spot_count];
        for (row, column, mass) in self.links.iter().flat_map(|link| iter_coupling(link, &groups)) {
            rows[row].push((column as u32, mass as f32));
        }
        Some(sparse::from_rows((spot_count, spot_count), |row, entries| entries.extend(&rows[row])))
    }

    /// The registered sections at their new positions, so that spatial graphs connect them.
    ///
    /// # Errors
    /// If `sections` has another number of spots than the dataset of the fit.
    pub fn applied_to(&self, sections: &Dataset) -> Result<Dataset> {
        let sections = sections.clone().with_positions(self.positions.clone())?;
        Ok(sections.with_samples(self.samples.clone(), self.method.layout())?)
    }
}

/// A link's `(fixed spot, moving spot, mass)` entries, indexed as in the dataset.
fn iter_coupling(
    link: &SectionCoupling,
    groups: &[Vec<usize>],
) -> impl Iterator<Item = (usize, usize, f64)> {
    let (rows, columns) = (&groups[link.fixed], &groups[link.moving]);
    let entries = link.coupling.entries().iter();
    entries.map(|&(row, column, mass)| (rows[row as usize], columns[column as usize], mass))
}
