//! Detects a store that was copied incompletely.
//!
//! Zarr omits a chunk whose items all equal the fill value, so an absent chunk is an error only
//! where AnnData's structure rules that value out.

use std::any::Any;
use std::ops::Range;
use std::path::Path;

use super::chunks::ChunkStore;
use super::read_json;
use crate::AnnDataError;
use crate::error::{Result, make_corrupt_error};
use crate::tree::{AnnData, Array, ArrayData, DataFrame, Element, SparseArray};

/// Sparse matrices may store zeros explicitly, but not this many in absent chunks.
const MAX_EXPLICIT_ZEROS: usize = 1024;

/// Checks that every array and group that the consolidated metadata lists is present.
pub fn check_consolidated_metadata(root: &Path) -> Result<()> {
    let (version_3, version_2) = (read_json(root, "zarr.json")?, read_json(root, ".zmetadata")?);
    let listing = match (&version_3, &version_2) {
        (Some(metadata), _) => &metadata["consolidated_metadata"]["metadata"],
        (None, Some(metadata)) => &metadata["metadata"],
        (None, None) => return Ok(()),
    };
    // Version 3 lists nodes, and version 2 their metadata files.
    let suffix = if version_3.is_some() { "/zarr.json" } else { "" };
    let mut files = listing.as_object().into_iter().flatten().map(|(key, _)| key.clone() + suffix);
    match files.find(|file| !root.join(file).is_file()) {
        Some(file) => {
            Err(make_corrupt_error(format!("{file} is in the consolidated metadata, but absent")))
        }
        None => Ok(()),
    }
}

/// Checks the sparse matrices, row names and categories for absent chunks.
pub fn check_chunks(data: &AnnData) -> Result<()> {
    data.x.iter().try_for_each(|x| check_element(x, "X"))?;
    check_frame(&data.obs, "obs")?;
    check_frame(&data.var, "var")?;
    let slots = [
        ("layers", &data.layers),
        ("obsm", &data.obsm),
        ("obsp", &data.obsp),
        ("varm", &data.varm),
        ("varp", &data.varp),
    ];
    for (slot, entries) in slots.into_iter().chain(data.raw.as_ref().map(|raw| ("raw", raw))) {
        for (key, element) in entries {
            check_element(element, &format!("{slot}/{key}"))?;
        }
    }
    Ok(())
}

fn check_element(element: &Element, path: &str) -> Result<()> {
    match element {
        Element::Sparse(matrix) => check_sparse(matrix, path),
        Element::DataFrame(frame) => check_frame(frame, path),
        Element::Categorical { categories, .. } => {
            check_names(categories, &format!("{path}/categories"))
        }
        _ => Ok(()),
    }
}

fn check_frame(frame: &DataFrame, path: &str) -> Result<()> {
    check_names(&frame.index, &format!("{path}/{}", frame.index_name))?;
    let mut columns = frame.columns.iter();
    columns.try_for_each(|(name, column)| check_element(column, &format!("{path}/{name}")))
}

/// The fill value of strings is the empty string, which can name at most one row or category.
fn check_names(names: &Element, path: &str) -> Result<()> {
    let (Element::Array(values) | Element::Nullable { values, .. }) = names else { return Ok(()) };
    let names = values.as_strings().unwrap_or_default();
    match names.iter().filter(|name| name.is_empty()).count() {
        count @ 2.. => Err(make_error(path, &format!("{count} names would be empty"))),
        _ => Ok(()),
    }
}

fn check_sparse(matrix: &SparseArray, path: &str) -> Result<()> {
    let zero_count: usize =
        list_absent_chunks(&matrix.data)?.iter().map(|chunk| chunk[0].len()).sum();
    if zero_count > MAX_EXPLICIT_ZEROS {
        let consequence = format!("{zero_count} stored entries would be zero");
        return Err(make_error(&format!("{path}/data"), &consequence));
    }
    let absent_indices = list_absent_chunks(&matrix.indices)?;
    if absent_indices.is_empty() && list_absent_chunks(&matrix.indptr)?.is_empty() {
        return Ok(());
    }
    let offsets = matrix.indptr.to_vec::<usize>()?;
    if !offsets.is_sorted() || offsets.last() != Some(&matrix.data.len()) {
        return Err(make_error(
            &format!("{path}/indptr"),
            "the offsets would not cover the entries",
        ));
    }
    // Equal indices are valid only if each of them, after the first, starts a row.
    let starts_row = |entry| offsets.binary_search(&entry).is_ok();
    match absent_indices.iter().find(|chunk| !chunk[0].clone().skip(1).all(starts_row)) {
        Some(chunk) => {
            let consequence = format!("entries {:?} would all have one index", chunk[0]);
            Err(make_error(&format!("{path}/indices"), &consequence))
        }
        None => Ok(()),
    }
}

/// Whether `array` is in a Zarr store and its absent chunks read as NaN.
pub fn has_nan_fill_value(array: &Array) -> bool {
    get_chunks(array).is_some_and(|chunks| chunks.fill_value == "NaN")
}

fn get_chunks(array: &Array) -> Option<&ChunkStore> {
    let ArrayData::Numbers(_, source) = &array.values else { return None };
    (source.as_ref() as &dyn Any).downcast_ref()
}

/// The index ranges, by axis, of each absent chunk. An array outside a Zarr store has none.
///
/// # Errors
/// If a shard's index is unreadable or corrupt.
pub fn list_absent_chunks(array: &Array) -> Result<Vec<Vec<Range<usize>>>> {
    get_chunks(array).map_or(Ok(Vec::new()), ChunkStore::list_absent)
}

fn make_error(path: &str, consequence: &str) -> AnnDataError {
    make_corrupt_error(format!("chunks of the array {path} are absent, so {consequence}"))
}
