//! The job `markers`.

use derive_setters::Setters;
use tissuegraph_data::{Context, GeneSet};
use tissuegraph_io::{Needs, Study};
use tissuegraph_workflows::markers::{MarkerParams, MarkerTables};

use crate::error::Result;

/// Finds the markers of a column's groups. The [crate's documentation](crate) has an example.
#[derive(Clone, Debug, Default, PartialEq, Setters)]
#[non_exhaustive]
pub struct MarkersJob {
    /// The groups and the comparison.
    pub params: MarkerParams,
    /// The gene sets to test for over-representation.
    pub gene_sets: Vec<GeneSet>,
}

impl MarkersJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::EXPRESSION;

    /// Runs the job. [`tabulate_markers`](tissuegraph_results::tables::tabulate_markers) makes a table of the result.
    ///
    /// # Errors
    /// As [`MarkerParams::fit_with`].
    pub fn run<'a>(&'a self, study: &'a Study, context: &Context) -> Result<MarkerTables<'a>> {
        Ok(self.params.fit_with(study.dataset(), &self.gene_sets, context)?)
    }
}
