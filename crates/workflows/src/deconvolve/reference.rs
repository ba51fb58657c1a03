//! The labels of a single-cell reference, as atlases publish them.

use tissuegraph_data::{Context, Dataset, Labels};
use tissuegraph_models::ModelError;
use tissuegraph_models::deconvolution::MAX_CELL_TYPE_COUNT;

use crate::error::{Error, Result};

/// Labels that denote a missing value.
const MISSING_LABELS: [&str; 6] = ["", "nan", "unassigned", "unknown", "unlabeled", "unlabelled"];
/// A type with fewer cells gets a note.
const MIN_RELIABLE_CELL_COUNT: usize = 5;

/// The cells' labels in `column`, without unused categories and those that denote a missing value.
pub(super) fn read_labels(reference: &Dataset, column: &str, context: &Context) -> Result<Labels> {
    let stored = reference.spots().labels(column).map_err(Error::Reference)?;
    let is_type: Vec<bool> = stored
        .names()
        .iter()
        .map(|name| !MISSING_LABELS.contains(&name.trim().to_lowercase().as_str()))
        .collect();
    let codes = stored.codes().iter().map(|code| code.filter(|&code| is_type[code as usize]));
    let labels = Labels::new(stored.names().to_vec(), codes.collect())?.remove_unused_categories();
    let (items, actual) = ("labels in that column of the reference", labels.names().len());
    if actual < 2 {
        return Err(ModelError::TooFew { items, actual, min: 2 }.into());
    }
    if actual > MAX_CELL_TYPE_COUNT {
        let remedy = "choose a column of cell types";
        return Err(ModelError::TooMany { items, actual, max: MAX_CELL_TYPE_COUNT, remedy }.into());
    }
    let rare_types: Vec<&str> = (labels.names().iter().zip(labels.group_rows()))
        .filter(|(_, cells)| cells.len() < MIN_RELIABLE_CELL_COUNT)
        .map(|(name, _)| name.as_str())
        .collect();
    if !rare_types.is_empty() {
        let message = format!(
            "the proportions of {} are uncertain: the reference has under {MIN_RELIABLE_CELL_COUNT} cells of each",
            rare_types.join(", ")
        );
        context.progress.note(message.into());
    }
    Ok(labels)
}
