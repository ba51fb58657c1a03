//! Detects the column that identifies a file's samples.

use rayon::prelude::*;
use tissuegraph_anndata::{AnnData, ColumnValues, Element};
use tissuegraph_data::{Labels, Layout};

use super::overlay::SpotPairs;
use crate::conventions::StudyMetadataExt;
use crate::conventions::boxes::GroupBoxes;
use crate::conventions::positions::{FIELD_OF_VIEW_COLUMNS, PositionArray, SPATIAL};
use crate::error::{Result, SampleError};
use crate::names::FindColumn;

/// The column that stacking writes.
pub const SAMPLE: &str = "sample";

/// The conventional names of a sample column, the most specific first.
const SAMPLE_COLUMNS: [&str; 16] = [
    SAMPLE,
    "sample_id",
    "sampleid",
    "sample_name",
    "library_id",
    "library",
    "section",
    "section_id",
    "slice",
    "slice_id",
    "slice_name",
    "slide",
    "slide_id",
    "orig.ident",
    "batch",
    "batch_id",
];
/// A column with more groups is not compared group by group, which takes quadratic time.
const MAX_SAMPLE_COUNT: usize = 10_000;

/// The sample column that is `requested`, or else the one in the study's metadata.
pub fn resolve_sample_key(data: &AnnData, requested: Option<&str>) -> Option<String> {
    match requested {
        Some("none") if !data.obs.columns.contains_key("none") => None,
        Some(key) => Some(key.into()),
        None => data.read_metadata().sample_key.filter(|key| data.obs.columns.contains_key(key)),
    }
}

/// A column that marks samples, and how their positions relate.
pub struct DetectedSamples {
    pub key: String,
    pub layout: Layout,
    labels: Labels,
}

/// Detects the sample column of a file that specifies none. Of several candidates, it selects the first whose samples
/// do not themselves consist of overlaid sections.
pub fn detect_samples(
    data: &AnnData,
    positions: Option<&PositionArray>,
) -> Result<Option<DetectedSamples>> {
    let mut candidates: Vec<DetectedSamples> = Vec::new();
    for (key, needs_overlap) in list_candidate_columns(data, positions)? {
        let labels = data.obs.read_column(&key)?.into_labels().remove_unused_categories();
        let missing_count = labels.len() - labels.iter_labeled().count();
        if !(2..=MAX_SAMPLE_COUNT.min(labels.len() / 10)).contains(&labels.names().len())
            || 10 * missing_count > labels.len()
            || candidates.iter().any(|candidate| candidate.labels.codes() == labels.codes())
        {
            continue;
        }
        let boxes = positions.map(|positions| GroupBoxes::new(positions, &labels));
        if needs_overlap && !boxes.as_ref().is_some_and(|boxes| boxes.compute_coverage() > 1.5) {
            continue;
        }
        let is_shared_frame = !has_library_per_group(data, &labels)
            && boxes.is_some_and(|boxes| !boxes.has_overlap() && boxes.has_contact());
        let layout = if is_shared_frame { Layout::Given } else { Layout::Separate };
        candidates.push(DetectedSamples { key, layout, labels });
    }
    let index = positions.filter(|_| candidates.len() > 1).and_then(|positions| {
        let is_resolved =
            |labels: &Labels| find_overlay(positions, &labels.group_rows(), &[]).is_none();
        candidates.iter().position(|candidate| is_resolved(&candidate.labels))
    });
    Ok(candidates.into_iter().nth(index.unwrap_or(0)))
}

/// The columns that may identify samples. Those paired with `true` can also partition one tissue, into fields of view
/// or SpatialData elements, and identify samples only if their groups have local frames.
fn list_candidate_columns(
    data: &AnnData,
    positions: Option<&PositionArray>,
) -> Result<Vec<(String, bool)>> {
    let find_column = |name: &str| data.obs.find_column(&[name]).map(|(key, _)| key.clone());
    let field_columns: Vec<_> = FIELD_OF_VIEW_COLUMNS.into_iter().filter_map(find_column).collect();
    let mut columns: Vec<_> =
        SAMPLE_COLUMNS.into_iter().filter_map(find_column).map(|key| (key, false)).collect();
    let library_count =
        data.uns.get(SPATIAL).and_then(Element::as_dict).map_or(0, |libraries| libraries.len());
    if library_count > 1 && positions.is_some_and(PositionArray::is_default) {
        for (key, labels) in
            read_label_columns(data, |key| field_columns.iter().all(|field| field != key), false)?
        {
            if has_library_per_group(data, &labels) {
                columns.push((key, false));
            }
        }
    }
    let region_key = data.get_uns(&["spatialdata_attrs", "region_key"]);
    let region_column = region_key.and_then(|key| find_column(key.to_json().ok()?.as_str()?));
    columns.extend(region_column.into_iter().chain(field_columns).map(|key| (key, true)));
    Ok(columns)
}

/// Whether each group has an entry in `uns["spatial"]`, and so the frame of its own image.
fn has_library_per_group(data: &AnnData, labels: &Labels) -> bool {
    labels.names().iter().all(|name| data.get_uns(&[SPATIAL, name]).is_some())
}

/// The columns of `obs` that pass `filter` and whose values repeat, as those of samples do.
fn read_label_columns(
    data: &AnnData,
    filter: impl Fn(&str) -> bool,
    includes_floats: bool,
) -> Result<Vec<(String, Labels)>> {
    let mut columns = Vec::new();
    for (key, column) in data.obs.columns.iter().filter(|(key, _)| filter(key)) {
        if let Some(values) = column
            .read_column()?
            .filter(|values| includes_floats || !matches!(values, ColumnValues::Floats(_)))
        {
            let labels = values.into_labels().remove_unused_categories();
            if (2..=labels.len() / 10).contains(&labels.names().len()) {
                columns.push((key.clone(), labels));
            }
        }
    }
    Ok(columns)
}

/// The index of the first of `samples` that consists of overlaid sections, judged by its row order or by one of
/// `columns`, and the columns that distinguish those sections. A sample with varying z coordinates is not checked.
fn find_overlay<'a>(
    positions: &PositionArray,
    samples: &[Vec<usize>],
    columns: &'a [(String, Labels)],
) -> Option<(usize, Vec<&'a String>)> {
    let check_sample = |(index, rows): (usize, &Vec<usize>)| {
        let get_z = |&row: &usize| positions.values.get([row, 2]).filter(|z| z.is_finite());
        let mut z_values = rows.iter().filter_map(get_z);
        if z_values.next().is_some_and(|first| z_values.any(|z| z != first)) {
            return None;
        }
        let pairs = SpotPairs::new(positions, rows, samples.len());
        let overlaid =
            columns.iter().filter(|(_, labels)| pairs.has_overlaid_groups(labels.codes()));
        let keys: Vec<_> = overlaid.map(|(key, _)| key).collect();
        (pairs.has_overlaid_runs() || !keys.is_empty()).then_some((index, keys))
    };
    samples.par_iter().enumerate().find_map_first(check_sample)
}

/// Rejects a file or a sample that consists of overlaid sections, which a spatial graph would connect.
pub fn ensure_no_overlay(
    data: &AnnData,
    positions: &PositionArray,
    samples: &[Vec<usize>],
    sample_names: Option<&[String]>,
) -> Result<()> {
    // Cell types and array rows also alternate regularly, so only a column's name distinguishes them from sections.
    const SECTION_WORDS: [&str; 19] = [
        "sample",
        "library",
        "section",
        "slice",
        "slide",
        "batch",
        "patient",
        "donor",
        "region",
        "roi",
        "core",
        "fov",
        "image",
        "capture",
        "replicate",
        "bregma",
        "animal",
        "subject",
        "specimen",
    ];
    let is_section_column =
        |key: &str| SECTION_WORDS.iter().any(|word| key.to_lowercase().contains(word));
    let columns = read_label_columns(data, is_section_column, true)?;
    let Some((index, keys)) = find_overlay(positions, samples, &columns) else { return Ok(()) };
    Err(SampleError::OverlaidSections {
        location: positions.location.clone(),
        sample: sample_names.map(|names| names[index].clone()),
        candidate_columns: keys.into_iter().cloned().collect(),
    }
    .into())
}
