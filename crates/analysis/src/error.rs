//! The errors of the analyses, and the validation of group labels.

use tissuegraph_data::{Cancelled, DataError, Labels};

/// The maximum number of categories in a column that is analysed as groups.
const MAX_GROUP_COUNT: usize = 1000;

/// Why an analysis cannot run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum AnalysisError {
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
    #[error(
        "the column has {0} distinct values, expected at most {MAX_GROUP_COUNT} groups; choose a categorical column"
    )]
    TooManyGroups(usize),
    #[error("every value of the group column is missing; choose another column")]
    NoLabeledSpots,
    #[error("all spots are in one group, so there is nothing to compare; choose another column")]
    SingleGroup,
    #[error("no spot is in the group \"{name}\"; the groups are: {}", .choices.join(", "))]
    UnknownGroup { name: String, choices: Vec<String> },
    #[error(
        "no gene set has {min_set_size} or more expressed genes; check that the sets and the data use the same gene identifiers and species"
    )]
    NoGeneSet { min_set_size: usize },
    #[error("the embedding is not finite in row {0}; exclude that spot")]
    NonFiniteEmbedding(usize),
    #[error(
        "the embedding has {spot_count} spots and {feature_count} features; UMAP needs at least 3 spots and 1 feature"
    )]
    EmbeddingTooSmall { spot_count: usize, feature_count: usize },
    #[error("{name} is {value}; expected {expected}")]
    InvalidParameter { name: &'static str, value: f64, expected: &'static str },
}

/// Validates `labels` as the groups of `spot_count` spots, and returns the size of each group.
pub(crate) fn count_group_sizes(
    labels: &Labels,
    spot_count: usize,
) -> Result<Vec<usize>, AnalysisError> {
    DataError::check_length("the column of groups", labels.len(), spot_count)?;
    if labels.names().len() > MAX_GROUP_COUNT {
        return Err(AnalysisError::TooManyGroups(labels.names().len()));
    }
    let mut sizes = vec![0; labels.names().len()];
    labels.codes().iter().flatten().for_each(|&code| sizes[code as usize] += 1);
    if sizes.iter().all(|&size| size == 0) { Err(AnalysisError::NoLabeledSpots) } else { Ok(sizes) }
}
