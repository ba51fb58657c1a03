//! The errors of all jobs.

use tissuegraph_data::Hint;
use tissuegraph_io::{AnnDataError, IoError};

/// Why a job failed: the error of any layer below it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] IoError),
    #[error(transparent)]
    Workflow(#[from] tissuegraph_workflows::Error),
    /// The column, key or file that `parameter` names cannot be used.
    #[error("{cause}")]
    InvalidSource { parameter: Hint, cause: Box<Error> },
    #[error("{0} labels none of the spots; name another column or file")]
    EmptyLabels(String),
    #[error("it has none of the reference's labels, but {}; use the same names", .0.join(", "))]
    UnmatchedTypes(Vec<String>),
    #[error("an axis applies only to stitched pieces")]
    AxisWithoutStitching,
    #[error("a series key and a section spacing apply only to stacked sections")]
    SeriesWithoutStacking,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The remedy, if it names a parameter. The message does not include it.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Io(error) => error.hint(),
            Self::Workflow(error) => error.hint(),
            Self::InvalidSource { cause, .. } => cause.hint(),
            Self::AxisWithoutStitching => Some(Hint::new("give {layout=stitched}, or omit {axis}")),
            Self::SeriesWithoutStacking => {
                Some(Hint::new("give {layout=stacked}, or omit {series_key} and {section_spacing}"))
            }
            Self::EmptyLabels(_) | Self::UnmatchedTypes(_) => None,
        }
    }

    /// The whole message, with the offending parameter and the hint as `format_parameter(name, value)` spells them.
    pub fn format_with(&self, format_parameter: impl Fn(&str, Option<&str>) -> String) -> String {
        let prefix = match self {
            Self::InvalidSource { parameter, .. } => {
                parameter.format_with(&format_parameter) + ": "
            }
            _ => String::new(),
        };
        prefix + &Hint::append_to(self, self.hint(), format_parameter)
    }

    /// Whether the progress reporter cancelled the job.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Workflow(tissuegraph_workflows::Error::Cancelled(_)))
    }

    /// Whether the parameters are invalid whatever the data.
    pub fn is_usage_error(&self) -> bool {
        matches!(self, Self::Workflow(error) if error.is_usage_error())
    }

    /// Attributes the error to a parameter, given as a hint's placeholder such as `{truth}`.
    pub(crate) fn for_parameter(self, placeholder: &'static str) -> Self {
        Self::InvalidSource { parameter: Hint::new(placeholder), cause: Box::new(self) }
    }
}

impl From<AnnDataError> for Error {
    fn from(error: AnnDataError) -> Self {
        Self::Io(error.into())
    }
}

macro_rules! convert_through_workflow_error {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::Workflow(error.into())
            }
        }
    )*};
}
convert_through_workflow_error!(
    tissuegraph_align::AlignError,
    tissuegraph_analysis::AnalysisError,
    tissuegraph_clustering::ClusterError,
    tissuegraph_data::DataError,
    tissuegraph_metrics::MetricError,
    tissuegraph_models::ModelError
);
