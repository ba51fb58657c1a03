//! The errors of fitting, and the validation that raises them.

use tissuegraph_clustering::ClusterError;
use tissuegraph_data::{Cancelled, Context, DataError, DeviceKind, Hint};

/// Why a model could not be fitted or applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ModelError {
    #[error("{name} is {value}; expected a value from {min} to {max}")]
    InvalidParameter { name: &'static str, value: f64, min: f64, max: f64 },
    #[error("the number of {items} is {actual}; expected at least {min}")]
    TooFew { items: &'static str, actual: usize, min: usize },
    #[error("the number of {items} is {actual}; expected at most {max}; {remedy}")]
    TooMany { items: &'static str, actual: usize, max: usize, remedy: &'static str },
    #[error("the number of batches is {actual}; expected at most {max}")]
    TooManyBatches { actual: usize, max: usize },
    #[error(
        "radius {radius} gives many spots more than {max_neighbor_count} neighbours; set a smaller radius, or set neighbours"
    )]
    RadiusTooLarge { radius: f64, max_neighbor_count: usize },
    #[error("the device is {device:?}, but this method has no network and runs only on the cpu")]
    UnsupportedDevice { device: DeviceKind },
    #[error("the section has {actual} genes; expected the {expected} genes of the fit, in order")]
    GeneCountMismatch { expected: usize, actual: usize },
    #[error("training diverged to non-finite weights; lower learning_rate")]
    Diverged,
    #[cfg(feature = "networks")]
    #[error(transparent)]
    Network(#[from] tissuegraph_gnn_layers::candle_core::Error),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl ModelError {
    /// The remedy, if it names an option that each front end spells in its own syntax.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::TooManyBatches { .. } => Some(Hint::new(
                "choose another column with {batch_key}, or disable the correction with {batch_key=none}",
            )),
            Self::UnsupportedDevice { .. } => {
                Some(Hint::new("use {device=cpu}, or a network such as {method=graphst}"))
            }
            _ => None,
        }
    }
}

pub(crate) type Result<T, E = ModelError> = std::result::Result<T, E>;

/// Validates parameters, each given as `(name, value, min, max)` with inclusive bounds.
pub(crate) fn validate_ranges(parameters: &[(&'static str, f64, f64, f64)]) -> Result<()> {
    match parameters.iter().find(|&&(_, value, min, max)| !(min..=max).contains(&value)) {
        Some(&(name, value, min, max)) => {
            Err(ModelError::InvalidParameter { name, value, min, max })
        }
        None => Ok(()),
    }
}

pub(crate) fn ensure_min_count(min: usize, items: &'static str, actual: usize) -> Result<()> {
    if actual < min { Err(ModelError::TooFew { items, actual, min }) } else { Ok(()) }
}

/// Rejects a GPU for a method without a network, so that nothing falls back to the CPU silently.
pub(crate) fn ensure_cpu_device(context: &Context) -> Result<()> {
    match context.device {
        DeviceKind::Cpu => Ok(()),
        device => Err(ModelError::UnsupportedDevice { device }),
    }
}
