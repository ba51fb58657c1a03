//! The errors of alignment.

use tissuegraph_data::{Cancelled, DataError};

/// Why sections could not be aligned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum AlignError {
    #[error("there is one section, expected two or more; add sections, or name the sample column")]
    SingleSection,
    #[error(
        "section \"{section}\" has {actual} distinct positions, expected at least {min}; exclude it"
    )]
    TooFewPositions { section: String, actual: usize, min: usize },
    #[error(
        "section \"{0}\" has no counts in the genes that are common to the sections; exclude it"
    )]
    NoCounts(String),
    #[error(
        "sections \"{0}\" and \"{1}\" have no correlated expression under any transform; check that they \
         are serial sections whose coordinates have one unit"
    )]
    NoOverlap(String, String),
    #[error("{name} is {value}; expected {expected}")]
    InvalidParameter { name: &'static str, value: f64, expected: &'static str },
    #[error("the {side} weights of a transport problem must be non-empty and positive")]
    InvalidWeights { side: &'static str },
    #[error("the cost matrix has the shape {actual:?}, expected {expected:?}")]
    CostShapeMismatch { expected: (usize, usize), actual: (usize, usize) },
    #[error(
        "the cost in row {row}, column {column} is {value}; expected a finite single-precision value"
    )]
    NonFiniteCost { row: usize, column: usize, value: f64 },
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl AlignError {
    pub(crate) fn check_parameter(
        is_valid: bool,
        name: &'static str,
        value: f64,
        expected: &'static str,
    ) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self::InvalidParameter { name, value, expected }) }
    }
}
