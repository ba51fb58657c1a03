//! The errors of clustering, and input validation.

use ndarray::ArrayView2;
use tissuegraph_data::Cancelled;
use tissuegraph_metrics::MetricError;

/// Invalid input or parameters, or a failed fit.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The cluster count is 0, or exceeds the point count or [`MAX_CLUSTER_COUNT`].
    #[error("the cluster count is {count}; expected 1 to {max_count} for {point_count} spots")]
    InvalidCount {
        /// The requested cluster count.
        count: usize,
        /// The number of points.
        point_count: usize,
        /// The maximum cluster count for this number of points.
        max_count: usize,
    },
    /// No cluster count in this inclusive range gave clusters that can be scored.
    #[error(
        "no cluster count from {0} to {1} gives distinct clusters; specify the count or another range"
    )]
    NoValidCount(usize, usize),
    /// A mixture with this many components has an empty component or a singular covariance.
    #[error(
        "the mixture of {0} components is degenerate; choose fewer clusters or another clustering method"
    )]
    Degenerate(usize),
    /// The embedding has no rows, no columns, or too many columns.
    #[error(
        "the embedding is {row_count} × {column_count}; expected at least one spot and 1 to {max_column_count} columns, \
         such as its principal components"
    )]
    InvalidShape {
        /// The row count.
        row_count: usize,
        /// The column count.
        column_count: usize,
        /// The maximum column count.
        max_column_count: usize,
    },
    /// This row of the embedding contains NaN or an infinite value.
    #[error("row {0} of the embedding contains NaN or an infinite value; remove that spot")]
    NotFinite(usize),
    /// The dimension of the embedding differs from that of the training data.
    #[error("the embedding has {actual} columns, but the clusters were fitted on {expected}")]
    DimensionMismatch {
        /// The column count of the embedding.
        actual: usize,
        /// The column count of the training data.
        expected: usize,
    },
    /// The arrays of a deserialised classifier have inconsistent shapes.
    #[error("the stored classifier has inconsistent array shapes; fit and save the model again")]
    CorruptClassifier,
    /// A parameter is out of range.
    #[error("{name} is {value}; expected a finite value above {lower_bound}")]
    InvalidParameter {
        /// The parameter's name.
        name: &'static str,
        /// Its value.
        value: f64,
        /// The exclusive lower bound.
        lower_bound: f64,
    },
    /// The candidate cluster counts could not be scored.
    #[error(transparent)]
    Metric(#[from] MetricError),
    /// The caller cancelled the computation.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// The maximum cluster count.
pub const MAX_CLUSTER_COUNT: usize = 1000;
const MAX_COLUMN_COUNT: usize = 512;

/// Checks that `point_count` points can be partitioned into `count` clusters.
///
/// # Errors
/// [`ClusterError::InvalidCount`] if `count` is 0, or exceeds `point_count` or [`MAX_CLUSTER_COUNT`].
pub fn check_count(count: usize, point_count: usize) -> Result<(), ClusterError> {
    let max_count = point_count.min(MAX_CLUSTER_COUNT);
    if (1..=max_count).contains(&count) {
        Ok(())
    } else {
        Err(ClusterError::InvalidCount { count, point_count, max_count })
    }
}

pub(crate) fn check_embedding(points: ArrayView2<f32>) -> Result<(), ClusterError> {
    let (row_count, column_count) = points.dim();
    if row_count == 0 || !(1..=MAX_COLUMN_COUNT).contains(&column_count) {
        return Err(ClusterError::InvalidShape {
            row_count,
            column_count,
            max_column_count: MAX_COLUMN_COUNT,
        });
    }
    let invalid_row =
        points.outer_iter().position(|row| row.iter().any(|value| !value.is_finite()));
    invalid_row.map_or(Ok(()), |row| Err(ClusterError::NotFinite(row)))
}
