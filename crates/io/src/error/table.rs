//! Errors in text tables and their joins.

use tissuegraph_data::Hint;

use super::format_names;

/// A table cannot be interpreted or joined.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TableError {
    #[error("the file contains no table; check the path")]
    Empty,
    #[error("the file contains no gene set; expected a GMT file")]
    NoGeneSets,
    #[error("the table has no column \"{column}\"; its columns are: {}", format_names(.columns))]
    MissingColumn { column: String, columns: Vec<String> },
    #[error("the table has two columns \"{0}\"; rename one")]
    DuplicateColumn(String),
    #[error("the table has two rows for \"{0}\"; keep one")]
    DuplicateRow(String),
    #[error(
        "no row name of the table ({}) matches a spot name ({}); give the table of these spots",
        format_names(.row_examples), format_names(.spot_examples)
    )]
    NoMatchingRows { row_examples: Vec<String>, spot_examples: Vec<String> },
    #[error(
        "the separator in \"{value}\" in the column \"{column}\" may mark thousands or decimals; write numbers like 1234.5"
    )]
    AmbiguousNumber { column: String, value: String },
    #[error("the input already has a column \"{0}\" with other values; rename it in this table")]
    ConflictingColumn(String),
    #[error("any of the table's columns ({}) may contain the labels", format_names(.columns))]
    AmbiguousLabelColumn { columns: Vec<String> },
    #[error(
        "the table has a row for each gene and position; expected a row for each spot and a column for each gene"
    )]
    LongFormat,
    #[error("the table does not show whether its rows are spots or genes")]
    AmbiguousOrientation,
    #[error("the counts include a row or column \"{0}\" of totals; remove it")]
    TotalsInCounts(String),
}

impl TableError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::AmbiguousLabelColumn { .. } => "join the table with {obs} and name the column",
            Self::AmbiguousOrientation => {
                "name the index column \"barcode\" or \"gene\", or give the spots' positions with {obs}"
            }
            _ => return None,
        }))
    }
}

/// A line of a text file cannot be parsed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum LineError {
    #[error("the line exceeds the limit of {} MiB, or a quote is never closed", .max_bytes >> 20)]
    TooLong { max_bytes: usize },
    #[error("the text is not UTF-8; save the file as UTF-8")]
    NotUtf8,
    #[error("expected {expected} fields, found {actual}; complete or remove the line")]
    FieldCount { expected: usize, actual: usize },
    /// `column_number` starts at 1.
    #[error("\"{}\" in column {column_number} is not a number; write it like 1234.5", format_names([.value]))]
    NotANumber { value: String, column_number: usize },
    #[error(
        "a GMT line has a name, a description and genes, separated by tabs and with every quote closed"
    )]
    InvalidGeneSet,
    #[error(
        "expected a row, a column and a value of a {} × {} matrix; copy or export the file again",
        .shape.0, .shape.1
    )]
    InvalidMatrixEntry { shape: (usize, usize) },
}
