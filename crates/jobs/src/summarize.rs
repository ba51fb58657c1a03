//! The job `summarize`.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::Context;
use tissuegraph_io::{AnnDataSlot, Needs, Study};
use tissuegraph_results::find_proportions_key;
use tissuegraph_workflows::summarize::{Composition, SampleTables, SummaryParams};

use crate::error::Result;

/// Aggregates a study by sample and group.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::SummarizeJob;
///
/// let study = Study::from_dataset(tissuegraph_fixtures::simulate_stripes(3, 0));
/// let tables = SummarizeJob::default().by("label").run(&study, &Context::default())?;
/// assert_eq!(tables.summarize().group_count, 3);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct SummarizeJob {
    /// The column that holds the groups.
    pub by: String,
    /// The key of `obsm` with proportions, or the column of cell types. By default the result of `deconvolve`, if the
    /// study has one.
    pub composition: Option<String>,
}

impl Default for SummarizeJob {
    fn default() -> Self {
        Self { by: SummaryParams::default().by, composition: None }
    }
}

impl SummarizeJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::EXPRESSION;

    /// Runs the job. [`SampleTableSet`](tissuegraph_results::tables::SampleTableSet) makes tables of the result.
    ///
    /// # Errors
    /// If `composition` names nothing, or as [`SummaryParams::fit_with`].
    pub fn run<'a>(&self, study: &'a Study, context: &Context) -> Result<SampleTables<'a>> {
        let mut params = SummaryParams::default().by(&self.by).sample_name(study.sample_name());
        params.sample_key = study.usage().sample_key.clone();
        let (proportions, labels);
        let composition = match self.composition.clone().or_else(|| find_proportions_key(study)) {
            Some(key) if study.contains_key(AnnDataSlot::Obsm, &key) => {
                proportions = study.read_obsm_frame(&key)?;
                Some(Composition::Proportions(&proportions.0, proportions.1.view()))
            }
            Some(column) => {
                labels = study.dataset().spots().labels(&column)?;
                Some(Composition::Labels(&labels))
            }
            None => None,
        };
        Ok(params.fit_with(study.dataset(), composition, context)?)
    }
}
