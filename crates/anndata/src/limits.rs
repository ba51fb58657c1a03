//! The sizes above which an input is rejected. They are well above those of real data.

use crate::error::{Result, make_corrupt_error};
use crate::{AnnDataError, check_memory};

/// The maximum number of observations (spots or cells).
pub const MAX_OBS_COUNT: usize = 500_000_000;
/// The maximum number of variables (genes and other features).
pub const MAX_VAR_COUNT: usize = 10_000_000;
/// The maximum number of stored entries in one matrix.
pub const MAX_ENTRY_COUNT: usize = 100_000_000_000;
/// The maximum ratio of decoded to stored size, for an array of more than 64 MiB.
pub const MAX_COMPRESSION_RATIO: usize = 2_000;
/// The maximum nesting depth of groups. It also terminates a cycle of links.
pub const MAX_GROUP_DEPTH: usize = 32;

/// The size that any file may decode to, and that is assumed to fit in any machine's memory.
pub(crate) const MAX_UNCHECKED_BYTES: usize = 64 << 20;

/// Checks a count of `quantity`, a plural noun such as `"rows"`.
///
/// # Errors
/// [`AnnDataError::LimitExceeded`] if `actual` is above `limit`.
pub fn check_limit(quantity: &'static str, actual: usize, limit: usize) -> Result<()> {
    if actual > limit {
        return Err(AnnDataError::LimitExceeded { quantity, actual, limit });
    }
    Ok(())
}

/// Checks the shape of an observations × variables matrix.
///
/// # Errors
/// [`AnnDataError::LimitExceeded`] above [`MAX_OBS_COUNT`] or [`MAX_VAR_COUNT`].
pub fn check_shape((obs_count, var_count): (usize, usize)) -> Result<()> {
    check_limit("observations", obs_count, MAX_OBS_COUNT)?;
    check_limit("variables", var_count, MAX_VAR_COUNT)
}

/// The maximum size that `stored_bytes` of compressed data may decode to.
pub fn get_max_decoded_bytes(stored_bytes: u64) -> usize {
    MAX_UNCHECKED_BYTES.max((stored_bytes as usize).saturating_mul(MAX_COMPRESSION_RATIO))
}

/// Checks that a file of `stored_bytes` can hold the array `name` that it declares.
///
/// # Errors
/// [`AnnDataError::Corrupt`] if the array is larger than [`get_max_decoded_bytes`].
pub fn check_declared_size(
    name: &str,
    shape: &[usize],
    item_size: usize,
    stored_bytes: u64,
) -> Result<()> {
    // An empty axis counts as 1, since the other axes size allocations too.
    let declared_bytes =
        shape.iter().fold(item_size.max(1), |bytes, &length| bytes.saturating_mul(length.max(1)));
    if declared_bytes > get_max_decoded_bytes(stored_bytes) {
        return Err(make_corrupt_error(format!(
            "{name} declares the shape {shape:?}, over {MAX_COMPRESSION_RATIO} times its {stored_bytes} stored bytes"
        )));
    }
    Ok(())
}

/// Checks that a sparse matrix with these `values` can take `added_count` more entries.
///
/// # Errors
/// [`AnnDataError::LimitExceeded`] above [`MAX_ENTRY_COUNT`], or [`AnnDataError::OutOfMemory`] if
/// `values` must be reallocated and the matrix does not fit.
pub fn check_growth<T>(values: &Vec<T>, added_count: usize) -> Result<()> {
    let entry_count = values.len() + added_count;
    check_limit("entries", entry_count, MAX_ENTRY_COUNT)?;
    if entry_count > values.capacity() {
        check_memory("the matrix", entry_count * 8)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_impossible_sizes() {
        assert!(check_declared_size("X", &[1 << 20, 1 << 10], 4, 1 << 30).is_ok());
        assert!(check_declared_size("X", &[1 << 20, 1 << 10], 4, 1 << 10).is_err());
        assert!(check_declared_size("X", &[usize::MAX, 0], 4, 1 << 30).is_err());
        assert!(matches!(check_memory("X", 1 << 60), Err(AnnDataError::OutOfMemory { .. })));
    }
}
