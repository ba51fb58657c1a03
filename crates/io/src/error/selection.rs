//! Errors in filtering spots.

use tissuegraph_data::Hint;

use super::format_names;
use crate::Exclusion;

/// A filter is invalid or removes every spot.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum SelectionError {
    #[error("no spot has the {column} \"{value}\"; the values are: {}", format_names(.values))]
    UnknownValue { column: String, value: String, values: Vec<String> },
    #[error(
        "no spot can be analysed, since all are left out: {}",
        format_names(.exclusions.iter().map(Exclusion::to_string))
    )]
    NoSpots { exclusions: Vec<Exclusion> },
}

impl SelectionError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::UnknownValue { .. } => None,
            Self::NoSpots { .. } => {
                Some(Hint::new("check the input, {conditions} and {min_counts}"))
            }
        }
    }
}
