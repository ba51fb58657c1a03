//! Finds placeholder positions, such as (0, 0), that a pipeline assigns to spots without coordinates.

use rayon::prelude::*;

use crate::conventions::positions::PositionArray;

/// A position is a placeholder if its spot count is at least this multiple of the 99th percentile over the sample's
/// positions. The origin needs only [`MIN_ORIGIN_RATIO`].
const MIN_PLACEHOLDER_RATIO: usize = 10;
const MIN_ORIGIN_RATIO: usize = 2;

/// Sets the placeholder positions of each of the `samples` to NaN.
pub fn remove_placeholders(positions: &mut PositionArray, samples: &[Vec<usize>]) {
    let rows: Vec<_> =
        samples.par_iter().flat_map_iter(|rows| find_placeholder_rows(positions, rows)).collect();
    rows.into_iter().for_each(|row| positions.values.row_mut(row).fill(f64::NAN));
}

fn find_placeholder_rows(positions: &PositionArray, rows: &[usize]) -> Vec<usize> {
    // Adding zero makes −0 and +0 one position.
    let get_bits =
        |row, axis| positions.values.get([row, axis]).map_or(0, |value| (value + 0.0).to_bits());
    let mut keyed_rows: Vec<_> = (rows.par_iter().filter(|&&row| positions.has_position(row)))
        .map(|&row| ([0, 1, 2].map(|axis| get_bits(row, axis)), row))
        .collect();
    keyed_rows.par_sort_unstable_by_key(|entry| entry.0);
    let iter_groups = || keyed_rows.chunk_by(|first, second| first.0 == second.0);
    let mut sizes: Vec<_> = iter_groups().map(<[_]>::len).collect();
    let typical_size = match sizes.len() {
        0 | 1 => 1,
        count => *sizes.select_nth_unstable((count - 1) * 99 / 100).1,
    };
    let is_placeholder = |group: &&[([u64; 3], usize)]| {
        let min_ratio = if group[0].0 == [0; 3] { MIN_ORIGIN_RATIO } else { MIN_PLACEHOLDER_RATIO };
        group.len() >= min_ratio * typical_size
    };
    iter_groups().filter(is_placeholder).flatten().map(|entry| entry.1).collect()
}
