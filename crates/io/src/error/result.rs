//! The errors of storing, reading back and exporting results.

use tissuegraph_anndata::AnnDataSlot;
use tissuegraph_data::Hint;

use super::format_names;
use crate::keys::RECORDS;

/// Why a result cannot be stored, read back or exported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ResultError {
    #[error("the input already has {slot}[\"{key}\"]")]
    KeyExists { slot: AnnDataSlot, key: String },
    #[error("uns[\"{RECORDS}\"][\"{0}\"] describes the file, so no job can have that key")]
    ReservedKey(String),
    #[error("{slot}[\"{key}\"] cannot hold this kind of value")]
    SlotMismatch { slot: AnnDataSlot, key: String },
    #[error("there is no {slot}[\"{key}\"]; the choices are: {}", format_names(.choices))]
    UnknownKey { slot: AnnDataSlot, key: String, choices: Vec<String> },
    #[error("{slot}[\"{key}\"] is not a table of numbers; choose another key")]
    NotNumeric { slot: AnnDataSlot, key: String },
    #[error("a result refers to gene {index}, but the dataset has {gene_count} genes")]
    GeneOutOfRange { index: usize, gene_count: usize },
    #[error("a gene is only in raw, not in layers[\"{0}\"]")]
    GeneOnlyInRaw(String),
    #[error("the file no longer has the positions from before the alignment")]
    MissingUnalignedPositions,
    #[error("it has no labels to show")]
    NoLabels,
    #[error("a viewer shows one sample at a time, such as {column}={example}")]
    SeveralSamples { column: String, example: String },
}

impl ResultError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::KeyExists { .. } => {
                "choose another name with {key}, or replace it with {replace_keys}"
            }
            Self::ReservedKey(_) => "choose another name with {key}",
            Self::MissingUnalignedPositions => "name them with {positions}",
            Self::NoLabels => "run {job=domains} first, or name a column with {columns}",
            Self::SeveralSamples { .. } => "select it with {conditions}",
            _ => return None,
        }))
    }
}
