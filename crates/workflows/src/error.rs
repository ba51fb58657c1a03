//! The errors of the analyses.

use std::path::PathBuf;

use tissuegraph_align::AlignError;
use tissuegraph_analysis::AnalysisError;
use tissuegraph_clustering::ClusterError;
use tissuegraph_data::{Cancelled, DataError, Hint};
use tissuegraph_models::ModelError;

use crate::domains::ModelFileError;

/// Any error of an [`Embedder`](crate::domains::Embedder), so that an implementation can use `?` freely.
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Why an analysis failed. A cancellation is always [`Error::Cancelled`], whichever stage noticed it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("the method has no setting \"{name}\"; its settings are: {}", .choices.join(", "))]
    UnknownSetting { name: String, choices: Vec<String> },
    #[error("\"{setting}\" is not a valid setting ({cause})")]
    InvalidSetting { setting: String, cause: String },
    #[error("{name} is {value}; expected {expected}")]
    InvalidParameter { name: &'static str, value: String, expected: &'static str },
    #[error("centre alignment takes one series, but the sections are in {series_count}")]
    CenterWithSeveralSeries { series_count: usize },
    #[error("{}: {cause}", .path.display())]
    UnreadableModel { path: PathBuf, cause: ModelFileError },
    #[error("cannot save the model: {0}")]
    UnwritableModel(BoxedError),
    #[error(
        "the data lack {missing_count} of the model's {gene_count} genes, such as {examples}; give data with the same genes and kind of identifiers"
    )]
    MissingGenes { missing_count: usize, gene_count: usize, examples: String },
    #[error("there is no gene \"{gene}\"; the genes have names such as {examples}")]
    UnknownGene { gene: String, examples: String },
    #[error("in the reference, {0}")]
    Reference(DataError),
    #[error("the reference has no gene \"{gene}\"; its genes have names such as {examples}")]
    UnknownReferenceGene { gene: String, examples: String },
    /// The error of an embedder from another crate.
    #[error(transparent)]
    Embedder(BoxedError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error(transparent)]
    Align(AlignError),
    #[error(transparent)]
    Analysis(AnalysisError),
    #[error(transparent)]
    Cluster(ClusterError),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    FewGenes(#[from] tissuegraph_preprocess::GeneMatchError),
    #[error(transparent)]
    Metric(#[from] tissuegraph_metrics::MetricError),
    #[error(transparent)]
    Model(ModelError),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The remedy, if it names an option that each front end spells in its own syntax.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::CenterWithSeveralSeries { .. } => Some(Hint::new("select one with {conditions}")),
            Self::UnreadableModel { .. } => Some(Hint::new("give a file that {save_model} wrote")),
            Self::Model(error) => error.hint(),
            _ => None,
        }
    }

    /// Whether the parameters are invalid whatever the data.
    pub fn is_usage_error(&self) -> bool {
        matches!(
            self,
            Self::UnknownSetting { .. }
                | Self::InvalidSetting { .. }
                | Self::InvalidParameter { .. }
                | Self::CenterWithSeveralSeries { .. }
        )
    }

    pub(crate) fn from_parameter(
        name: &'static str,
        value: impl ToString,
        expected: &'static str,
    ) -> Self {
        Self::InvalidParameter { name, value: value.to_string(), expected }
    }

    /// Recovers the type of one of tissuegraph's own errors.
    pub(crate) fn from_embedder(error: BoxedError) -> Self {
        fn downcast<E: std::error::Error + Into<Error> + 'static>(
            error: BoxedError,
        ) -> Result<Error, BoxedError> {
            error.downcast::<E>().map(|error| (*error).into())
        }
        (downcast::<Self>(error))
            .or_else(downcast::<Cancelled>)
            .or_else(downcast::<ModelError>)
            .or_else(downcast::<DataError>)
            .unwrap_or_else(Self::Embedder)
    }
}

/// Implements `From` for errors that have a `Cancelled` variant, and lifts that variant to the top level.
macro_rules! lift_cancellation {
    ($($variant:ident($source:ident)),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                match error {
                    $source::Cancelled(cancelled) => Self::Cancelled(cancelled),
                    other => Self::$variant(other),
                }
            }
        }
    )*};
}
lift_cancellation!(Align(AlignError), Analysis(AnalysisError), Cluster(ClusterError));

impl From<ModelError> for Error {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Cancelled(cancelled) => Self::Cancelled(cancelled),
            ModelError::Cluster(error) => error.into(),
            other => Self::Model(other),
        }
    }
}

/// The first three names, for a message.
pub(crate) fn format_examples<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().take(3).map(String::as_str).collect::<Vec<_>>().join(", ")
}
