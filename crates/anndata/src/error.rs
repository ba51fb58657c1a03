//! The errors of reading, building and writing a tree.

use std::path::{Path, PathBuf};

use tissuegraph_data::{DataError, Hint};

pub(crate) type Result<T, E = AnnDataError> = std::result::Result<T, E>;

const BYTES_PER_GIB: f64 = (1 << 30) as f64;

/// Why a tree cannot be read, built or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum AnnDataError {
    /// Any other error, with the file that it concerns.
    #[error("{}: {cause}", .path.display())]
    File { path: PathBuf, cause: Box<AnnDataError> },
    #[error(transparent)]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error("the file is damaged or incomplete ({0}); copy or export it again")]
    Corrupt(String),
    #[error(
"the file is damaged or incomplete ({array} chunk {}: expected {expected} {unit}, decoded {actual}); copy or export it again",
        format_coordinates(.coordinates)
    )]
    ChunkSizeMismatch {
        array: String,
        coordinates: Vec<usize>,
        unit: &'static str,
        expected: usize,
        actual: usize,
    },
    #[error("{path} has the shape {actual:?}, expected one that starts with {expected:?}")]
    ShapeMismatch { path: String, expected: Vec<usize>, actual: Vec<usize> },
    #[error("the file was modified while it was in use; run the command again")]
    InputModified,
    #[error("it has no \"{0}\" table, so it is not AnnData; check the path")]
    MissingTable(&'static str),
    #[error(
        "{path} has encoding-type \"{encoding_type}\" with encoding-version {encoding_version}, which this release does not read; upgrade tissuegraph, or write the file with anndata 0.14 or earlier"
    )]
    UnsupportedEncoding { path: String, encoding_type: String, encoding_version: String },
    #[error(
        "{path} has the HDF5 type {datatype}, which an output could not keep; remove that entry"
    )]
    UnsupportedHdf5Type { path: String, datatype: String },
    #[error(
        "it uses the {feature} {value}, which tissuegraph does not read; write the data as .h5ad"
    )]
    UnsupportedZarrFeature { feature: &'static str, value: String },
    #[error("{actual} {quantity} are more than the limit of {limit}; split the input")]
    LimitExceeded { quantity: &'static str, actual: usize, limit: usize },
    #[error(
        "{allocation} needs {:.2} GiB of memory, but {:.2} GiB are available; use a part of the input, larger bins or a higher memory limit",
        *.required_bytes as f64 / BYTES_PER_GIB, *.available_bytes as f64 / BYTES_PER_GIB
    )]
    OutOfMemory { allocation: String, required_bytes: u64, available_bytes: u64 },
    #[error("the output's format is .{expected}, not .{actual}; end the name in .{expected}")]
    ExtensionMismatch { expected: String, actual: String },
    #[error("the output exists")]
    OutputExists,
    #[error("the output is an input, which is never changed; choose another name")]
    OutputIsInput,
    #[error(
        "cannot write the output ({0}); choose a directory that exists, is writable and has free space"
    )]
    Unwritable(String),
}

impl AnnDataError {
    /// The error itself, without the file that it concerns.
    pub fn cause(&self) -> &Self {
        match self {
            Self::File { cause, .. } => cause,
            error => error,
        }
    }

    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        matches!(self.cause(), Self::OutputExists)
            .then_some(Hint::new("choose another name, or replace it with {force}"))
    }

    /// Whether the input is intact, but is not AnnData or uses a feature that is not implemented.
    pub fn is_unsupported(&self) -> bool {
        matches!(
            self.cause(),
            Self::MissingTable(_)
                | Self::UnsupportedEncoding { .. }
                | Self::UnsupportedHdf5Type { .. }
                | Self::UnsupportedZarrFeature { .. }
        )
    }
}

/// Adds a path to an error, unless it already has one, which is closer to the cause.
pub(crate) trait WithPath<T> {
    fn with_path(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<AnnDataError>> WithPath<T> for Result<T, E> {
    fn with_path(self, path: &Path) -> Result<T> {
        self.map_err(|error| match error.into() {
            error @ AnnDataError::File { .. } => error,
            cause => AnnDataError::File { path: path.into(), cause: Box::new(cause) },
        })
    }
}

/// `3` for a chunk of a vector, and `3, 0` for one of a matrix.
pub(crate) fn format_coordinates(coordinates: &[usize]) -> String {
    coordinates.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
}

pub(crate) fn make_corrupt_error(cause: impl ToString) -> AnnDataError {
    AnnDataError::Corrupt(cause.to_string())
}

pub(crate) fn make_write_error(cause: impl ToString) -> AnnDataError {
    AnnDataError::Unwritable(cause.to_string())
}
