//! The job `align`.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::{Context, Dataset};
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{AlignmentKeys, Annotations, KeySchema, Positions3dKey, ToAnnotations};
use tissuegraph_workflows::align::{
    AlignMethod, Alignment, AlignmentSummary, compute_3d_positions,
};

use crate::StoreOptions;
use crate::error::Result;
use crate::inputs::read_truth;

/// How serial sections form stacks.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct SeriesOptions {
    /// The column, such as the patient, within whose groups the sections are serial. By default all are one series.
    pub series_key: Option<String>,
    /// The distance between sections in the unit of the positions. With it, x, y and z are stored too.
    pub section_spacing: Option<f64>,
}

/// Registers a study's samples, and stores their positions in the common frame.
///
/// ```
/// use tissuegraph_data::{Context, Layout};
/// use tissuegraph_io::{ReadOptions, Study};
/// use tissuegraph_jobs::AlignJob;
///
/// let path = tissuegraph_fixtures::get_fixture_path("samples/changing_series.h5ad");
/// let mut study = Study::open(&[path], &ReadOptions::default(), AlignJob::NEEDS)?;
/// AlignJob::default().run(&mut study, &Context::default())?;
/// assert_eq!(study.dataset().layout(), Layout::Stacked);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Setters)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct AlignJob {
    /// The method.
    pub method: AlignMethod,
    /// The series and the spacing.
    pub series: SeriesOptions,
    /// A column, or a table by barcode, to score against. It never reaches the fit.
    pub truth: Option<String>,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl AlignJob {
    /// What the job reads. A near-empty spot still has a position, so it is transformed with the others.
    pub const NEEDS: Needs = {
        let mut needs = Needs::SPATIAL;
        (needs.min_counts, needs.aligned_positions) = (0.0, false);
        needs
    };

    /// Runs the job.
    ///
    /// # Errors
    /// If a key is taken, a named column is unusable, or as [`AlignMethod::fit_with`].
    pub fn run(
        &self,
        study: &mut Study,
        context: &Context,
    ) -> Result<(Alignment, AlignmentSummary)> {
        let keys = AlignmentKeys::new(
            self.store.key.as_deref().unwrap_or(AlignmentKeys::DEFAULT_NAME),
            &self.method,
        );
        keys.ensure_available(study, self.store.overwrite)?;
        self.series.ensure_available(study, &self.store)?;
        let truth = read_truth(study, self.truth.as_deref())?;

        let sections = self.series.read_unaligned_sections(study)?;
        let alignment = self.method.fit_with(&sections, context)?;
        let summary = alignment.summarize(truth.as_ref())?;
        let annotations = (alignment.to_annotations(&keys, &summary))
            .chain(self.series.to_annotations(&alignment.applied_to(&sections)?, &self.store)?);
        self.store.insert(study, annotations, context)?;
        Ok((alignment, summary))
    }
}

impl SeriesOptions {
    /// Whether an option implies that the sections are serial.
    pub(crate) fn implies_stack(&self) -> bool {
        self.series_key.is_some() || self.section_spacing.is_some()
    }

    /// Whether the series differ from those in which the study was aligned.
    pub(crate) fn changes_series(&self, study: &Study) -> bool {
        self.series_key.is_some() && self.series_key != study.read_series_key()
    }

    pub(crate) fn ensure_available(&self, study: &Study, store: &StoreOptions) -> Result<()> {
        let key = self.section_spacing.map(|_| Positions3dKey::new(store.key.as_deref()).0);
        Ok(study.ensure_keys_available(None, &key, store.overwrite)?)
    }

    /// The study's dataset before any alignment, in these series.
    pub(crate) fn read_unaligned_sections(&self, study: &Study) -> Result<Dataset> {
        let sections = study.read_unaligned_dataset()?;
        let Some(column) = &self.series_key else { return Ok(sections) };
        let series = sections.spots().labels(column)?.into_owned();
        Ok(sections.with_series(series)?)
    }

    /// The series key, and the three-dimensional positions of the aligned `sections`.
    pub(crate) fn to_annotations(
        &self,
        sections: &Dataset,
        store: &StoreOptions,
    ) -> Result<Annotations> {
        let annotations = match self.section_spacing {
            Some(spacing) => Positions3dKey::new(store.key.as_deref())
                .to_annotations(compute_3d_positions(sections, spacing)?),
            None => Annotations::default(),
        };
        Ok(self.series_key.iter().fold(annotations, Annotations::with_series_key))
    }
}
