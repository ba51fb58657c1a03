//! Reads a job's inputs from a study: labels, ground truths and embeddings.

use std::path::Path;

use ndarray::Array2;
use tissuegraph_data::Labels;
use tissuegraph_io::{AnnDataSlot, Study};
use tissuegraph_workflows::deconvolve::Truth;

use crate::error::{Error, Result};

/// The columns that are preferred as labels in a file with several.
const LABEL_COLUMNS: [&str; 4] = ["label", "truth", "annotation", "domain"];

/// The labels in the column `source` or, if there is no such column, in the file `source`.
pub(crate) fn read_labels(study: &Study, source: &str) -> Result<Labels> {
    let labels = match study.dataset().spots().labels(source) {
        Err(_) if Path::new(source).is_file() => {
            study.read_label_table(source.as_ref(), &LABEL_COLUMNS)?
        }
        column => column?.into_owned(),
    };
    if labels.codes().iter().all(Option::is_none) {
        return Err(Error::EmptyLabels(source.into()));
    }
    Ok(labels)
}

/// The labels that the parameter `truth` names, if it is set.
pub(crate) fn read_truth(study: &Study, truth: Option<&str>) -> Result<Option<Labels>> {
    truth
        .map(|source| read_labels(study, source))
        .transpose()
        .map_err(|error| error.for_parameter("{truth}"))
}

/// Known proportions in a key of `obsm` or in a numeric table, or else regions as [`read_labels`] finds them.
pub(crate) fn read_cell_type_truth(study: &Study, source: &str) -> Result<Truth> {
    let read = || {
        if study.dataset().spots().column(source).is_err() {
            if study.contains_key(AnnDataSlot::Obsm, source) {
                let (types, proportions) = study.read_obsm_frame(source)?;
                return Ok(Truth::Proportions(types, proportions.mapv(f64::from)));
            }
            if Path::new(source).is_file()
                && let Some((types, proportions)) = study.read_numeric_table(source.as_ref())?
            {
                return Ok(Truth::Proportions(types, proportions));
            }
        }
        read_labels(study, source).map(Truth::Regions)
    };
    read().map_err(|error| error.for_parameter("{truth}"))
}

/// Leaves the spots without a finite row in `obsm[key]` out of the study's dataset, and returns the rows of the others.
///
/// # Errors
/// If `obsm[key]` is not a numeric matrix, or no spot has a finite row.
pub fn retain_embedded_spots(study: &mut Study, key: &str) -> Result<Array2<f32>> {
    let embedding = study.read_obsm(key)?;
    let is_finite: Vec<bool> =
        embedding.rows().into_iter().map(|row| row.iter().all(|value| value.is_finite())).collect();
    if !is_finite.contains(&false) {
        return Ok(embedding);
    }
    drop(embedding);
    study.retain_spots("without an embedding", |spot| is_finite[spot])?;
    Ok(study.read_obsm(key)?)
}
