//! AnnData in a Zarr store, with a check that no chunk of its positions is absent.

use std::path::Path;

use tissuegraph_anndata::{AnnData, Array, Element, zarr};

use crate::conventions::positions::is_position_key;
use crate::error::{Result, make_corrupt_error};

pub fn read_zarr_store(root: &Path) -> Result<AnnData> {
    let data = AnnData::read_zarr(root)?;
    for (key, element) in data.obsm.iter().filter(|(key, _)| is_position_key(key)) {
        if let Element::Array(positions) = element {
            check_position_chunks(positions, key)?;
        }
    }
    Ok(data)
}

/// No two spots have the same position, and a row or column of a grid contains a small fraction of them.
/// The third coordinate may be constant, and NaN is the valid marker of a missing position.
fn check_position_chunks(positions: &Array, key: &str) -> Result<()> {
    let absent_chunks = zarr::list_absent_chunks(positions)?;
    let &[row_count, _] = &positions.shape[..] else { return Ok(()) };
    if absent_chunks.is_empty() || zarr::has_nan_fill_value(positions) {
        return Ok(());
    }
    let mut absent_axis_counts = vec![0u8; row_count];
    for chunk in absent_chunks {
        let axis_count = chunk[1].clone().filter(|&axis| axis < 2).count() as u8;
        absent_axis_counts[chunk[0].clone()].iter_mut().for_each(|count| *count += axis_count);
    }
    let count_rows =
        |min_axes| absent_axis_counts.iter().filter(|&&count| count >= min_axes).count();
    if count_rows(2) > 1 || count_rows(1) > (row_count / 10).max(100) {
        return Err(make_corrupt_error(format!(
            "chunks of the array obsm/{key} are absent, so {} of {row_count} spots would lack x or y",
            count_rows(1)
        )));
    }
    Ok(())
}
