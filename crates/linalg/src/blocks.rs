//! Parallel loops over blocks whose bounds do not depend on the thread count.

use std::ops::Range;

use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;

/// Calls `process_block(rows, block)` in parallel for consecutive blocks of `block_size` rows.
pub fn for_each_block<T: Send + Sync>(
    mut matrix: ArrayViewMut2<T>,
    block_size: usize,
    process_block: impl Fn(Range<usize>, ArrayViewMut2<T>) + Sync,
) {
    let blocks = matrix.axis_chunks_iter_mut(Axis(0), block_size).into_par_iter().enumerate();
    blocks.for_each(|(index, block)| {
        process_block(index * block_size..index * block_size + block.nrows(), block)
    });
}

/// Maps blocks of `range`, each of at most `block_size` indices, in parallel and merges the results pairwise in a fixed
/// tree, so that floating-point sums are reproducible.
///
/// ```
/// use tissuegraph_linalg::blocks::reduce_blocks;
///
/// assert_eq!(reduce_blocks(0..101, 8, &|block| block.sum::<usize>(), &|a, b| a + b), 5050);
/// ```
pub fn reduce_blocks<T: Send>(
    range: Range<usize>,
    block_size: usize,
    map: &(impl Fn(Range<usize>) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
) -> T {
    if range.len() <= block_size.max(1) {
        return map(range);
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(
        || reduce_blocks(range.start..middle, block_size, map, merge),
        || reduce_blocks(middle..range.end, block_size, map, merge),
    );
    merge(left, right)
}
