//! The error type of this crate.

use std::path::PathBuf;

use tissuegraph_analysis::AnalysisError;
use tissuegraph_data::{DataError, Hint};
use tissuegraph_io::IoError;

/// Why a figure or a report cannot be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ReportError {
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Io(#[from] IoError),
    #[error(transparent)]
    Analysis(#[from] AnalysisError),
    #[error("\"{name}\" is not a column, gene or cell type; expected a gene or one of: {}", .choices.join(", "))]
    UnknownColor { name: String, choices: Vec<String> },
    #[error(
        "gene \"{0}\" is in the input but is not analysed, because it is a control feature or the input does not record which samples measured it; plot it from a sample's own input"
    )]
    UnusedGene(String),
    #[error("\"{0}\" is not a gene of this input, so it has no denoised values; choose a gene")]
    NotAGene(String),
    #[error("there is no {description}")]
    NotStored { description: String, hint: Hint },
    #[error("there is no column \"domain\" to colour by")]
    MissingColor,
    #[error("uns[\"{0}\"] does not match the current labels")]
    StalePaga(String),
    #[error("{}: unsupported image format; expected the extension .png or .svg", .0.display())]
    UnsupportedFormat(PathBuf),
    #[error(
        "the column \"{column}\" has {count} categories, but a report supports at most {limit}; choose another column"
    )]
    TooManyCategories { column: String, count: usize, limit: usize },
    #[error("there is nothing to draw: no {0}")]
    Empty(&'static str),
    #[error("there are {sample_count} samples, but a figure has at most {limit} panels")]
    TooManyPanels { sample_count: usize, limit: usize },
}

impl ReportError {
    /// The remedy, if it names a parameter. The message does not include it.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Io(error) => error.hint(),
            Self::NotStored { hint, .. } => Some(*hint),
            Self::StalePaga(_) => Some(Hint::new("run {job=trajectory} again")),
            Self::MissingColor => {
                Some(Hint::new("run {job=domains} first, or name a column or a gene with {color}"))
            }
            Self::TooManyPanels { .. } => Some(Hint::new("select fewer samples with {conditions}")),
            _ => None,
        }
    }
}
