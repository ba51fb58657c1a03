//! Spells the parameters in the library's errors and notes as command-line flags.

use std::fmt::Display;

use tissuegraph::Error;
use tissuegraph::data::{Hint, Note};
use tissuegraph::io::{AnnDataError, IoError};
use tissuegraph::report::ReportError;

/// The message of an error with its contexts, and with the hint of the library error at its root.
pub fn format_error(error: &anyhow::Error) -> String {
    let format_cause = |cause: &(dyn std::error::Error + 'static)| {
        if let Some(error) = cause.downcast_ref::<Error>() {
            return error.format_with(format_flag);
        }
        let hint = (cause.downcast_ref().and_then(IoError::hint))
            .or_else(|| cause.downcast_ref().and_then(AnnDataError::hint))
            .or_else(|| cause.downcast_ref().and_then(ReportError::hint))
            .or_else(|| cause.downcast_ref().and_then(tissuegraph::workflows::Error::hint));
        Hint::append_to(cause, hint, format_flag)
    };
    error.chain().map(format_cause).collect::<Vec<_>>().join(": ")
}

/// Whether the arguments are invalid whatever the data.
pub fn is_usage_error(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(Error::is_usage_error)
        || error.downcast_ref().is_some_and(tissuegraph::workflows::Error::is_usage_error)
}

/// The note with its hint.
pub fn format_note(note: &Note) -> String {
    Hint::append_to(&note.message, note.hint, format_flag)
}

/// A message with its hint for the single-cell reference, whose read options have their own flags.
pub fn append_reference_hint(message: impl Display, hint: Option<Hint>) -> String {
    Hint::append_to(message, hint, |name, value| match name {
        "layer" | "value_scale" | "conditions" => {
            format_flag(name, value).replacen("--", "--reference-", 1)
        }
        _ => format_flag(name, value),
    })
}

/// Spells `{sample_key=none}` as `--sample-key none`.
fn format_flag(name: &str, value: Option<&str>) -> String {
    let flag = match name {
        "job" => return format!("`tissuegraph {}`", value.unwrap_or_default()),
        "conditions" => "--where".into(),
        "sample_sheet" => "--samples".into(),
        _ => format!("--{}", name.replace('_', "-")),
    };
    value.map_or_else(|| flag.clone(), |value| format!("{flag} {value}"))
}
