//! Checksums that tell whether an output still holds what its job wrote.

use rayon::prelude::*;
use tissuegraph_anndata::{AnnDataError, AnnDataSlot, Array, ColumnValues, Element, escape_key};
use tissuegraph_data::Seed;

/// `ROWS:HASH` for an entry of `obs`, `obsm` or `obsp`, and an empty string for any other. The hash is a sum over the values,
/// so it survives reordering the spots, another dtype, and a round trip through anndata. Entries of `uns` have none,
/// because scanpy's plots rewrite them.
pub fn compute_checksum(slot: AnnDataSlot, element: &Element) -> Result<String, AnnDataError> {
    if !matches!(slot, AnnDataSlot::Obs | AnnDataSlot::Obsm | AnnDataSlot::Obsp) {
        return Ok(String::new());
    }
    Ok(format!("{}:{:016x}", element.shape().first().unwrap_or(&0), hash_element(element)?))
}

/// Whether `checksum` was computed for this many rows. After spots are removed or added, it says nothing.
pub fn is_comparable(checksum: &str, row_count: usize) -> bool {
    checksum.split_once(':').is_some_and(|(rows, _)| rows.parse() == Ok(row_count))
}

fn hash_element(element: &Element) -> Result<u64, AnnDataError> {
    match element {
        Element::Array(array) if array.number_type().is_some() => hash_numbers(array),
        Element::Sparse(sparse) => hash_numbers(&sparse.data),
        Element::DataFrame(frame) => frame.columns.iter().try_fold(0u64, |sum, (name, column)| {
            Ok(sum.wrapping_add(mix(hash_text(&escape_key(name)) ^ hash_element(column)?)))
        }),
        other => Ok(other.read_column()?.map(ColumnValues::into_labels).map_or(0, |labels| {
            let hashes: Vec<_> = labels.names().iter().map(|name| hash_text(name)).collect();
            labels
                .codes()
                .iter()
                .flatten()
                .map(|&code| hashes[code as usize])
                .fold(0, u64::wrapping_add)
        })),
    }
}

/// Zeros and NaNs add nothing, so their representation does not matter.
fn hash_numbers(array: &Array) -> Result<u64, AnnDataError> {
    let hash_block = |block| {
        let values = array.read_block::<f32>(block)?.into_iter().filter(|value| value.abs() > 0.0);
        Ok(values.map(|value| mix(value.to_bits().into())).fold(0, u64::wrapping_add))
    };
    array
        .list_blocks()
        .into_par_iter()
        .map(hash_block)
        .try_reduce(|| 0, |left, right| Ok(left.wrapping_add(right)))
}

fn hash_text(text: &str) -> u64 {
    text.bytes().fold(1, |hash, byte| mix(hash ^ u64::from(byte)))
}

/// One round of SplitMix64.
fn mix(value: u64) -> u64 {
    Seed(value).child(0).0
}
