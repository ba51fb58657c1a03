//! The assignment of spots to batches.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use tissuegraph_data::{Dataset, Labels, Layout};

use crate::error::Result;

/// The assignment of spots to batches. Technical effects are estimated between matching regions of the batches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchKey {
    /// Each sample, where samples are separate or stacked. Adjoining pieces share too little
    /// anatomy to be corrected by default.
    #[default]
    Samples,
    /// Each category of a column; `sample` always means the samples.
    Column(String),
    /// No correction.
    None,
}

impl From<&str> for BatchKey {
    /// A column's name, or `none`.
    fn from(key: &str) -> Self {
        if key == "none" { Self::None } else { Self::Column(key.into()) }
    }
}

impl BatchKey {
    /// Each spot's batch, if there are several. Spots without a value in the column form one batch.
    pub(super) fn resolve<'a>(&self, section: &'a Dataset) -> Result<Option<Cow<'a, Labels>>> {
        let batches = match (self, section.samples()) {
            (Self::Samples, samples) => {
                let are_comparable = matches!(section.layout(), Layout::Separate | Layout::Stacked);
                samples.filter(|_| are_comparable).map(Cow::Borrowed)
            }
            (Self::Column(name), Some(samples)) if name == "sample" => Some(Cow::Borrowed(samples)),
            (Self::Column(name), _) => {
                let column = section.spots().labels(name)?;
                Some(Cow::Owned(Labels::from_names(column.iter().map(|name| name.or(Some(""))))))
            }
            (Self::None, _) => None,
        };
        Ok(batches.filter(|batches| batches.names().len() > 1))
    }
}
