//! The job `deconvolve`.

use derive_setters::Setters;
use tissuegraph_data::{Context, Dataset, Labels};
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{CellTypeKeys, KeySchema, ToAnnotations};
use tissuegraph_workflows::deconvolve::{CellTypeSummary, CellTypes, DeconvolveParams, Truth};

use crate::StoreOptions;
use crate::error::{Error, Result};
use crate::inputs::{read_cell_type_truth, read_labels};

/// Estimates the cell types of a study's spots from a single-cell reference, and stores them.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_fixtures::simulate_stripes;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::DeconvolveJob;
/// use tissuegraph_workflows::deconvolve::CellTypes;
///
/// let mut study = Study::from_dataset(simulate_stripes(3, 0));
/// DeconvolveJob::new(CellTypes::params("label")).run(&mut study, simulate_stripes(3, 1), &Context::default())?;
/// assert_eq!(study.read_obsm("proportions")?.ncols(), 3);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Setters)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct DeconvolveJob {
    /// The reference's columns and the method.
    pub params: DeconvolveParams,
    /// A column, or a table by barcode, for whose groups the summary gives the composition.
    pub by: Option<String>,
    /// Known proportions or regions to score against: a column, a key of `obsm`, or a table by barcode.
    pub truth: Option<String>,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl DeconvolveJob {
    /// What the job reads of the section. The reference needs [`Needs::REFERENCE`].
    pub const NEEDS: Needs = Needs::COUNTS;

    /// The job with these parameters, and the default options.
    pub fn new(params: DeconvolveParams) -> Self {
        Self { params, by: None, truth: None, store: StoreOptions::default() }
    }

    /// Checks what does not depend on the reference, which can take long to read.
    ///
    /// # Errors
    /// If a key is taken, or `by` or `truth` is unusable.
    pub fn validate(&self, study: &Study) -> Result<()> {
        self.read_inputs(study).map(drop)
    }

    /// Runs the job. The reference is taken by value so that its memory is released before the results are stored; a clone
    /// of a [`Dataset`] shares its counts.
    ///
    /// # Errors
    /// As [`validate`](Self::validate) and [`DeconvolveParams::fit_with`], or if the truth has none of the reference's types.
    pub fn run(
        &self,
        study: &mut Study,
        reference: Dataset,
        context: &Context,
    ) -> Result<(CellTypes, CellTypeSummary)> {
        let (keys, groups, truth) = self.read_inputs(study)?;
        if let Some(Truth::Proportions(types, _)) = &truth
            && let Some(Ok(labels)) =
                self.params.labels.first().map(|column| reference.spots().labels(column))
            && !types.iter().any(|name| labels.names().contains(name))
        {
            return Err(Error::UnmatchedTypes(types.clone()).for_parameter("{truth}"));
        }
        let cell_types = self.params.fit_with(study.dataset(), &reference, context)?;
        drop(reference);
        let summary = cell_types.summarize(groups.as_ref(), truth.as_ref())?;
        self.store.insert(study, cell_types.to_annotations(&keys, &summary), context)?;
        Ok((cell_types, summary))
    }

    fn read_inputs(&self, study: &Study) -> Result<(CellTypeKeys, Option<Labels>, Option<Truth>)> {
        let group_column = self.by.clone().filter(|by| study.dataset().spots().column(by).is_ok());
        let name = self.store.key.as_deref().unwrap_or(CellTypeKeys::DEFAULT_NAME);
        let keys = CellTypeKeys::new(name, &self.params).group_column(group_column);
        keys.ensure_available(study, self.store.overwrite)?;
        let groups = self
            .by
            .as_deref()
            .map(|by| read_labels(study, by).map_err(|error| error.for_parameter("{by}")));
        let truth = self.truth.as_deref().map(|truth| read_cell_type_truth(study, truth));
        Ok((keys, groups.transpose()?, truth.transpose()?))
    }
}
