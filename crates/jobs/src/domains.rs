//! The job `domains`.

use derive_setters::Setters;
use tissuegraph_align::Axis;
use tissuegraph_data::{Context, Dataset, Layout};
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{AlignmentKeys, Annotations, KeySchema, ToAnnotations};
use tissuegraph_workflows::align::{AlignMethod, note_cross_sample_edges};
use tissuegraph_workflows::domains::{
    DomainMethod, DomainParams, DomainSummary, Domains, Embedder,
};

use crate::error::{Error, Result};
use crate::inputs::read_truth;
use crate::{SeriesOptions, StoreOptions};

/// Registers a study's samples if the layout requires it, finds their domains, and stores both. The [crate's
/// documentation](crate) has an example.
#[derive(Clone, Debug, PartialEq, Setters)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct DomainsJob<E = DomainMethod> {
    /// The method, the clustering and the batches.
    #[setters(skip)]
    pub params: DomainParams<E>,
    /// How the samples are positioned relative to each other. By default as the study declares.
    pub layout: Option<Layout>,
    /// The axis along which stitched pieces follow each other.
    pub axis: Option<Axis>,
    /// The series and the spacing of stacked sections.
    pub series: SeriesOptions,
    /// A column, or a table by barcode, to score against. It never reaches the fit.
    pub truth: Option<String>,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl DomainsJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::SPATIAL;
}

impl<E: Embedder> DomainsJob<E> {
    /// The job with these parameters, and the default options.
    pub fn new(params: DomainParams<E>) -> Self {
        let (series, store) = Default::default();
        Self { params, layout: None, axis: None, series, truth: None, store }
    }

    /// What the job reads, given its layout: [`NEEDS`](DomainsJob::NEEDS), without an earlier alignment that it discards.
    pub fn get_needs(&self) -> Needs {
        let discards_alignment =
            self.axis.is_some() || matches!(self.layout, Some(Layout::Separate | Layout::Given));
        DomainsJob::NEEDS.aligned_positions(!discards_alignment)
    }

    /// Checks the options that do not depend on the data.
    ///
    /// # Errors
    /// If the axis or the series options contradict the layout.
    pub fn validate(&self) -> Result<()> {
        if self.axis.is_some() && self.layout != Some(Layout::Stitched) {
            return Err(Error::AxisWithoutStitching);
        }
        if self.series.implies_stack()
            && self.layout.is_some_and(|layout| layout != Layout::Stacked)
        {
            return Err(Error::SeriesWithoutStacking);
        }
        Ok(())
    }

    /// Runs the job.
    ///
    /// # Errors
    /// As [`validate`](Self::validate), [`AlignMethod::fit_with`] and [`DomainParams::fit_with`], or if a key is taken
    /// or a named column is unusable.
    pub fn run(
        &self,
        study: &mut Study,
        context: &Context,
    ) -> Result<(Domains<E::Model>, DomainSummary)> {
        self.validate()?;
        let keys = self.store.to_domain_keys();
        keys.ensure_available(study, self.store.overwrite)?;
        self.series.ensure_available(study, &self.store)?;
        let truth = read_truth(study, self.truth.as_deref())?;

        let (sections, annotations) = self.arrange_sections(study, context)?;
        let annotations = annotations.chain(self.series.to_annotations(&sections, &self.store)?);
        let domains = self.params.fit_with(&sections, context)?;
        let summary = domains.summarize(&sections, truth.as_ref())?;
        self.store.insert(
            study,
            annotations.chain(domains.to_annotations(&keys, &summary)),
            context,
        )?;
        Ok((domains, summary))
    }

    /// The dataset in the requested layout, with the annotations that record it. A study that already has that layout,
    /// in the same series, is not registered again unless an axis is given.
    fn arrange_sections(&self, study: &Study, context: &Context) -> Result<(Dataset, Annotations)> {
        let current_layout = study.dataset().layout();
        let layout = self
            .layout
            .or(self.series.implies_stack().then_some(Layout::Stacked))
            .unwrap_or(current_layout);
        if layout == current_layout && self.axis.is_none() && !self.series.changes_series(study) {
            return Ok((study.dataset().clone(), Annotations::default()));
        }
        let sections = self.series.read_unaligned_sections(study)?;
        let (sections, annotations) =
            match (AlignMethod::from_layout(layout, self.axis), sections.samples().cloned()) {
                (Some(method), _) => {
                    let name = self.store.key.as_ref().map(|key| format!("{key}_aligned"));
                    let keys = AlignmentKeys::new(
                        name.as_deref().unwrap_or(AlignmentKeys::DEFAULT_NAME),
                        &method,
                    );
                    keys.ensure_available(study, self.store.overwrite)?;
                    let alignment = method.fit_with(&sections, context)?;
                    let summary = alignment.summarize(None)?;
                    summary
                        .sections
                        .iter()
                        .skip(1)
                        .for_each(|section| context.progress.note(section.to_string().into()));
                    (alignment.applied_to(&sections)?, alignment.to_annotations(&keys, &summary))
                }
                (None, Some(samples)) => (
                    sections.with_samples(samples, layout)?,
                    Annotations::default().with_layout(layout),
                ),
                (None, None) => (sections, Annotations::default()),
            };
        if matches!(layout, Layout::Stitched | Layout::Given) {
            note_cross_sample_edges(&sections, context)?;
        }
        Ok((sections, annotations))
    }
}
