//! The errors of metrics, and input validation.

/// Input on which a metric cannot be computed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MetricError {
    /// The two inputs describe different numbers of spots.
    #[error("the inputs have {0} and {1} spots; expected the same spots in both")]
    LengthMismatch(usize, usize),
    /// No spot remains after unlabelled spots are excluded.
    #[error("no spot has the labels that the metric requires; choose another column")]
    NoLabeledSpots,
    /// There are too many categories, probably because a column of identifiers or measurements was given as labels.
    #[error(
        "the labels have {category_count} categories, expected at most {max_category_count}; choose a categorical column"
    )]
    TooManyCategories {
        /// The number of categories in use.
        category_count: usize,
        /// The maximum number of categories.
        max_category_count: usize,
    },
    /// The two proportion tables have no cell type name in common.
    #[error(
        "no cell type is common to the ground truth ({}) and the prediction ({}); use the same names in both",
        .truth.join(", "), .predicted.join(", ")
    )]
    NoCommonCellType {
        /// The ground-truth cell types.
        truth: Vec<String>,
        /// The predicted cell types.
        predicted: Vec<String>,
    },
    /// The silhouette is undefined for a single cluster, or for one cluster per spot.
    #[error("the silhouette requires at least 2 clusters, and fewer clusters than spots")]
    UndefinedSilhouette,
    /// The embedding contains NaN or an infinite value.
    #[error("the embedding contains NaN or an infinite value; remove those spots")]
    NotFinite,
}

pub(crate) fn check_lengths(left: usize, right: usize) -> Result<(), MetricError> {
    if left == right { Ok(()) } else { Err(MetricError::LengthMismatch(left, right)) }
}

pub(crate) fn check_finite(points: ndarray::ArrayView2<f32>) -> Result<(), MetricError> {
    if points.iter().all(|value| value.is_finite()) { Ok(()) } else { Err(MetricError::NotFinite) }
}
