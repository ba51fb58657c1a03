//! Errors in the count matrix and the scale of its values.

use tissuegraph_data::Hint;

use super::format_names;

/// No matrix can be used as counts. A `matrix` is a Python expression, such as `layers["counts"]`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CountsError {
    #[error("the input has no count matrix (layers: {})", format_names(.layers))]
    NoMatrix { layers: Vec<String> },
    #[error(
        "the input has {spot_count} spots and {gene_count} genes; expected at least one of each"
    )]
    Empty { spot_count: usize, gene_count: usize },
    #[error("{matrix} contains negative values, so it is scaled or corrected, not counts")]
    Negative { matrix: String },
    #[error("{matrix} contains NaN or infinite values")]
    NotFinite { matrix: String },
    #[error(
        "{matrix} contains fractional values up to {max_value:.1}, which may or may not be logarithms"
    )]
    AmbiguousScale { matrix: String, max_value: f32 },
    #[error("{matrix} contains values up to {max_value}, which are too large to be logarithms")]
    TooLargeForLogarithm { matrix: String, max_value: f32 },
}

impl CountsError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::NoMatrix { .. } => "save it with X, or name a layer with {layer}",
            Self::Empty { .. } => return None,
            Self::Negative { .. } => {
                "store the counts in layers[\"counts\"] or raw, or name their layer with {layer}"
            }
            Self::NotFinite { .. } => {
                "remove those genes or spots, give the samples of an outer join as separate inputs, or name a layer of counts with {layer}"
            }
            Self::AmbiguousScale { .. } => {
                "state their scale with {value_scale=counts}, linear, log1p or log2p1, or name a layer of counts with {layer}"
            }
            Self::TooLargeForLogarithm { .. } => "check {value_scale} and {layer}",
        }))
    }
}
