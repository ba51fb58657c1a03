//! A summary of what an analysis uses of an input, and of the spots that it excludes.

use std::fmt;

use serde::Serialize;
use tissuegraph_data::Note;

use crate::error::{Result, SelectionError, format_names};

/// What an analysis uses of an input.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    /// The matrix, such as `layers["counts"]`, if one was read.
    pub matrix: Option<String>,
    /// The positions, such as `obsm["spatial"]`, if there are any.
    pub positions: Option<String>,
    /// The column that identifies the samples, if there is one.
    pub sample_key: Option<String>,
    /// The number of spots that are analysed.
    #[serde(rename = "spots")]
    pub spot_count: usize,
    /// The number of genes that are analysed.
    #[serde(rename = "genes")]
    pub gene_count: usize,
    /// The excluded spots, by the first reason that applies.
    #[serde(rename = "left_out")]
    pub exclusions: Vec<Exclusion>,
}

/// Spots that are excluded from an analysis for one reason. They stay in the output with missing results.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exclusion {
    /// The reason, such as `off tissue`.
    pub reason: String,
    /// The number of spots.
    #[serde(rename = "spots")]
    pub spot_count: usize,
}

impl fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.spot_count, self.reason)
    }
}

impl Usage {
    /// The number of spots that are excluded for any reason.
    pub fn count_excluded_spots(&self) -> usize {
        self.exclusions.iter().map(|group| group.spot_count).sum()
    }

    pub(super) fn describe_exclusions(&self) -> Option<Note> {
        let excluded_count = self.count_excluded_spots();
        (excluded_count > 0).then(|| {
            let reasons = format_names(self.exclusions.iter().map(Exclusion::to_string));
            let total_count = excluded_count + self.spot_count;
            format!("{excluded_count} of {total_count} spots are left out: {reasons}").into()
        })
    }

    /// Retains the `rows` that pass `keep`, and counts the others under `reason`.
    pub(super) fn retain(
        &mut self,
        rows: &mut Vec<usize>,
        reason: &str,
        keep: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let previous_count = rows.len();
        rows.retain(|&row| keep(row));
        self.spot_count = rows.len();
        if rows.len() < previous_count {
            self.exclusions
                .push(Exclusion { reason: reason.into(), spot_count: previous_count - rows.len() });
            if rows.is_empty() {
                return Err(SelectionError::NoSpots { exclusions: self.exclusions.clone() }.into());
            }
        }
        Ok(())
    }
}
