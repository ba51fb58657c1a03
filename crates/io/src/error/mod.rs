//! The errors of reading and writing. No message names a command-line flag; see [`IoError::hint`].

mod counts;
mod format;
mod gene;
mod position;
mod result;
mod sample;
mod selection;
mod table;

use std::path::{Path, PathBuf};

use tissuegraph_anndata::AnnDataError;
use tissuegraph_data::{DataError, Hint, Note};

pub use self::counts::CountsError;
pub use self::format::{FormatError, UnsupportedFormat};
pub use self::gene::GeneError;
pub use self::position::{PositionError, TissueMismatch};
pub use self::result::ResultError;
pub use self::sample::SampleError;
pub use self::selection::SelectionError;
pub use self::table::{LineError, TableError};

pub(crate) type Result<T, E = IoError> = std::result::Result<T, E>;

/// Why an input cannot be read, or an output written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum IoError {
    /// Any other error, with the path of the file that caused it.
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: Box<IoError> },
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    AnnData(AnnDataError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Position(#[from] PositionError),
    #[error(transparent)]
    Sample(#[from] SampleError),
    #[error(transparent)]
    Counts(#[from] CountsError),
    #[error(transparent)]
    Gene(#[from] GeneError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error("there is no such file or directory; check the path")]
    NotFound,
    #[error("the file is damaged or incomplete ({0}); copy or export it again")]
    Corrupt(String),
    #[error(transparent)]
    Result(#[from] ResultError),
    #[error("line {line}: {cause}")]
    Line { line: usize, cause: LineError },
    #[error("the outputs {} and {} are the same file; choose two different files", .first.display(), .second.display())]
    DuplicateOutput { first: PathBuf, second: PathBuf },
    #[error(
        "cannot write the output ({0}); choose a directory that exists, is writable and has free space"
    )]
    Unwritable(String),
}

impl From<AnnDataError> for IoError {
    fn from(error: AnnDataError) -> Self {
        match error {
            AnnDataError::File { path, cause } => {
                Self::File { path, cause: Box::new((*cause).into()) }
            }
            AnnDataError::System(error) => Self::System(error),
            AnnDataError::Data(error) => Self::Data(error),
            error => Self::AnnData(error),
        }
    }
}

impl From<UnsupportedFormat> for IoError {
    fn from(format: UnsupportedFormat) -> Self {
        Self::Format(format.into())
    }
}

impl IoError {
    /// The underlying error, without the path.
    pub fn cause(&self) -> &Self {
        match self {
            Self::File { cause, .. } => cause,
            other => other,
        }
    }

    /// The remedy, if it names a parameter. The message does not include it, so that each front end can spell the
    /// parameter in its own syntax.
    ///
    /// ```
    /// use tissuegraph_io::{IoError, SampleError};
    ///
    /// let hint = IoError::from(SampleError::UnexpectedSheet).hint().unwrap();
    /// assert_eq!(hint.to_string(), "give it with `sample_sheet`");
    /// ```
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::File { cause, .. } => cause.hint(),
            Self::AnnData(error) => error.hint(),
            Self::Format(error) => error.hint(),
            Self::Table(error) => error.hint(),
            Self::Position(error) => error.hint(),
            Self::Sample(error) => error.hint(),
            Self::Counts(error) => error.hint(),
            Self::Gene(error) => error.hint(),
            Self::Selection(error) => error.hint(),
            Self::Result(error) => error.hint(),
            _ => None,
        }
    }

    /// The message and the hint, for an error that is reported but not returned.
    pub(crate) fn to_note(&self) -> Note {
        let mut note = Note::from(self.to_string());
        note.hint = self.hint();
        note
    }

    /// Whether the input is intact, but unsuitable for the job.
    pub(crate) fn is_unusable(&self) -> bool {
        match self.cause() {
            Self::AnnData(error) => error.is_unsupported(),
            Self::Format(_)
            | Self::Table(_)
            | Self::Position(_)
            | Self::Sample(_)
            | Self::Counts(_)
            | Self::Gene(_)
            | Self::Selection(_) => true,
            _ => false,
        }
    }
}

/// Adds a path to an error, unless it already has one, which is closer to the cause.
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<IoError>> WithPath<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error.into() {
            error @ IoError::File { .. } => error,
            cause => IoError::File { path: path.into(), cause: Box::new(cause) },
        })
    }
}

pub(crate) fn make_corrupt_error(cause: impl ToString) -> IoError {
    IoError::Corrupt(cause.to_string())
}

/// Formats a list of names for a message, truncating long lists and long names.
pub(crate) fn format_names<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const MAX_NAME_COUNT: usize = 20;
    let mut names = names.into_iter();
    let listed_names: Vec<String> = names
        .by_ref()
        .take(MAX_NAME_COUNT)
        .map(|name| name.as_ref().chars().take(60).collect())
        .collect();
    match names.count() {
        0 if listed_names.is_empty() => "(none)".into(),
        0 => listed_names.join(", "),
        omitted_count => format!("{} and {omitted_count} more", listed_names.join(", ")),
    }
}
