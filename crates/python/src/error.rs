//! The library's errors as Python's built-in exceptions, with Python's parameter names.

use std::fmt::Display;
use std::io::ErrorKind;

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use tissuegraph::data::{DataError, Hint};
use tissuegraph::io::{AnnDataError, IoError, ResultError};
use tissuegraph::report::ReportError;
use tissuegraph::workflows::domains::ModelFileError;
use tissuegraph::{Error, workflows};

pub type Result<T, E = Exception> = std::result::Result<T, E>;

/// A Python exception, which can be built without the GIL.
pub struct Exception {
    class: ExceptionClass,
    message: String,
}

enum ExceptionClass {
    Value,
    Key,
    /// `OSError`, its subclass for this kind, or `MemoryError`.
    System(ErrorKind),
}

impl Exception {
    pub fn from_message(message: impl Display) -> Self {
        Self { class: ExceptionClass::Value, message: message.to_string() }
    }

    /// An error in the single-cell reference, whose read options have their own parameters.
    pub fn from_reference_error(error: IoError) -> Self {
        let message = format!("reference: {}", append_reference_hint(error.cause(), error.hint()));
        Self { class: classify_io_error(&error), message }
    }
}

impl<E: Into<Error>> From<E> for Exception {
    fn from(error: E) -> Self {
        let error = error.into();
        Self { class: classify_error(&error), message: error.format_with(format_parameter) }
    }
}

pub fn convert_report_error(error: ReportError) -> Exception {
    let class = match &error {
        ReportError::Io(error) => classify_io_error(error),
        ReportError::Data(DataError::UnknownColumn { .. }) | ReportError::UnknownColor { .. } => {
            ExceptionClass::Key
        }
        _ => ExceptionClass::Value,
    };
    Exception { class, message: append_hint(&error, error.hint()) }
}

impl From<Exception> for PyErr {
    fn from(Exception { class, message }: Exception) -> Self {
        match class {
            ExceptionClass::Value => PyValueError::new_err(message),
            ExceptionClass::Key => PyKeyError::new_err(message),
            ExceptionClass::System(kind) => std::io::Error::new(kind, message).into(),
        }
    }
}

fn classify_error(error: &Error) -> ExceptionClass {
    use workflows::Error::{
        Data, Reference, UnknownGene, UnknownReferenceGene, UnreadableModel, UnwritableModel,
    };
    match error {
        Error::InvalidSource { cause, .. } => classify_error(cause),
        Error::Io(error) => classify_io_error(error),
        Error::Workflow(
            Data(DataError::UnknownColumn { .. })
            | Reference(DataError::UnknownColumn { .. })
            | UnknownGene { .. }
            | UnknownReferenceGene { .. },
        ) => ExceptionClass::Key,
        Error::Workflow(UnreadableModel { cause: ModelFileError::System(error), .. }) => {
            ExceptionClass::System(error.kind())
        }
        Error::Workflow(UnwritableModel(_)) => ExceptionClass::System(ErrorKind::Other),
        _ => ExceptionClass::Value,
    }
}

fn classify_io_error(error: &IoError) -> ExceptionClass {
    ExceptionClass::System(match error.cause() {
        IoError::Data(DataError::UnknownColumn { .. })
        | IoError::Result(ResultError::UnknownKey { .. }) => {
            return ExceptionClass::Key;
        }
        IoError::System(error) => error.kind(),
        IoError::NotFound => ErrorKind::NotFound,
        IoError::AnnData(AnnDataError::OutputExists) => ErrorKind::AlreadyExists,
        IoError::AnnData(AnnDataError::OutOfMemory { .. }) => ErrorKind::OutOfMemory,
        IoError::Corrupt(_)
        | IoError::Unwritable(_)
        | IoError::AnnData(
            AnnDataError::Corrupt(_) | AnnDataError::InputModified | AnnDataError::Unwritable(_),
        ) => ErrorKind::Other,
        _ => return ExceptionClass::Value,
    })
}

pub fn append_hint(message: impl Display, hint: Option<Hint>) -> String {
    Hint::append_to(message, hint, format_parameter)
}

pub fn append_reference_hint(message: impl Display, hint: Option<Hint>) -> String {
    Hint::append_to(message, hint, |name, value| match name {
        "layer" | "value_scale" | "conditions" => {
            format_parameter(name, value).replacen('`', "`reference_", 1)
        }
        _ => format_parameter(name, value),
    })
}

/// Spells a hint's `{sample_key=none}` as `` `sample_key="none"` ``.
fn format_parameter(name: &str, value: Option<&str>) -> String {
    match (translate_parameter(name), value) {
        ("job", Some("apply")) => "`apply_model`".into(),
        ("job", Some("domains")) => "`find_domains`".into(),
        ("job", Some("trajectory")) => "`compute_trajectory`".into(),
        ("obs", _) => "`read(…, obs=…)`".into(),
        ("overwrite", _) => "`overwrite=True`".into(),
        (name, Some(value)) => format!("`{name}=\"{value}\"`"),
        (name, None) => format!("`{name}`"),
    }
}

/// Python's name for a parameter of the library.
pub fn translate_parameter(name: &str) -> &str {
    match name {
        "against" => "reference",
        "by" => "groupby",
        "conditions" => "where",
        "count" => "n_domains",
        "count_range" => "n_domains_range",
        "embedding" => "use_rep",
        "force" | "replace_keys" => "overwrite",
        "kept_fraction" => "keep",
        "key" => "key_added",
        "max_cell_count" => "max_cells",
        "neighbours" => "n_neighbors",
        "positions" => "spatial_key",
        "spot_count" => "n_spots",
        "thread_count" => "n_jobs",
        "top" => "n_genes",
        _ => name,
    }
}
