//! Where a job stores its results.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::Context;
use tissuegraph_io::Study;
use tissuegraph_results::{Annotations, DomainKeys, Overwrite};

use crate::error::Result;

/// The name of a job's results, and whether they may replace existing entries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct StoreOptions {
    /// The name from which the keys are derived. By default each job has its own keys.
    pub key: Option<String>,
    /// What happens if the study already has one of the keys.
    pub overwrite: Overwrite,
}

impl StoreOptions {
    pub(crate) fn to_domain_keys(&self) -> DomainKeys {
        self.key.as_deref().map(DomainKeys::from_name).unwrap_or_default()
    }

    /// Inserts the annotations, and reports the results that this invalidates.
    pub(crate) fn insert(
        &self,
        study: &mut Study,
        annotations: Annotations,
        context: &Context,
    ) -> Result<()> {
        if let Some(note) = study.insert(annotations, self.overwrite)?.to_note() {
            context.progress.note(note);
        }
        Ok(())
    }
}
