//! The errors of building and using a dataset.

/// Invalid input for a dataset, or a dataset that lacks a required component.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum DataError {
    #[error("{object} has {actual} rows; expected {expected}")]
    LengthMismatch { object: String, actual: usize, expected: usize },
    #[error(
        "the count in row {spot}, column {gene} is {value}; expected a finite, non-negative value"
    )]
    InvalidCount { spot: usize, gene: usize, value: f32 },
    #[error("positions have {0} coordinates; expected 2 or 3")]
    InvalidDimensionCount(usize),
    #[error("the position in row {0} is not finite; remove that spot")]
    InvalidPosition(usize),
    #[error("the spots have no coordinates; store them in obsm[\"spatial\"] or name their columns")]
    MissingPositions,
    #[error("the spot in row {0} has no sample label; assign one or remove the spot")]
    MissingSample(usize),
    #[error(
        "sample \"{0}\" has missing or multiple values in the series column; expected a column that is constant within each sample"
    )]
    MixedSeries(String),
    #[error("label code {code} is out of range for {category_count} categories")]
    UnknownCode { code: u32, category_count: usize },
    #[error("there is no column \"{name}\"; the columns are: {}", if .choices.is_empty() { "(none)".into() } else { .choices.join(", ") })]
    UnknownColumn { name: String, choices: Vec<String> },
}

impl DataError {
    /// Checks the row count of the array or table that `object` describes.
    ///
    /// # Errors
    /// [`LengthMismatch`](Self::LengthMismatch) if `actual != expected`.
    pub fn check_length(object: &str, actual: usize, expected: usize) -> Result<(), Self> {
        if actual == expected {
            return Ok(());
        }
        Err(Self::LengthMismatch { object: object.into(), actual, expected })
    }
}
