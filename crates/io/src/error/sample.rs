//! Errors in samples and sample sheets.

use tissuegraph_data::Hint;

use super::format_names;

/// The samples cannot be identified.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum SampleError {
    #[error(
        "the positions in {location}{} overlap as those of several sections or fields of view do, and no sample column is known{}",
        .sample.as_ref().map_or_default(|sample| format!(" of sample \"{sample}\"")),
        format_candidates(.candidate_columns)
    )]
    OverlaidSections { location: String, sample: Option<String>, candidate_columns: Vec<String> },
    #[error(
        "several spots are named \"{0}\"; add a column \"sample\" to the table to distinguish them"
    )]
    AmbiguousBarcode(String),
    #[error("the sample name \"{0}\" occurs twice; give each input a unique name")]
    DuplicateName(String),
    #[error("the sample sheet lists no sample; add a row for each")]
    EmptySheet,
    /// `row_number` starts at 1.
    #[error("row {row_number} of the sample sheet lacks a path or a sample; complete or remove it")]
    IncompleteSheetRow { row_number: usize },
    #[error("the table has a column \"path\", so it looks like a sample sheet")]
    UnexpectedSheet,
}

fn format_candidates(columns: &[String]) -> String {
    if columns.is_empty() {
        String::new()
    } else {
        format!(" (candidates: {})", format_names(columns))
    }
}

impl SampleError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::OverlaidSections { .. } => {
                "name it with {sample_key=COLUMN}, name a global frame with {positions}, or give {sample_key=none} to analyse them as one tissue"
            }
            Self::UnexpectedSheet => "give it with {sample_sheet}",
            _ => return None,
        }))
    }
}
