//! The sparse matrix type, with functions that build, subset and reduce it.

use ndarray::ArrayView2;
use rayon::prelude::*;

/// A sparse matrix, in CSR format throughout tissuegraph. Row offsets are `usize` because real inputs exceed 2³¹
/// entries.
pub type SparseMatrix = sprs::CsMatI<f32, u32, usize>;

/// The column indices (ascending) and values of one row.
#[inline]
pub fn get_row(matrix: &SparseMatrix, row: usize) -> (&[u32], &[f32]) {
    let range = matrix.indptr().outer_inds_sz(row);
    (&matrix.indices()[range.clone()], &matrix.data()[range])
}

/// The `(column, value)` pairs of one row.
#[inline]
pub fn iter_row(matrix: &SparseMatrix, row_index: usize) -> impl Iterator<Item = (usize, f32)> {
    let (columns, values) = get_row(matrix, row_index);
    columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
}

/// Builds a matrix in parallel. `fill_row(row, entries)` pushes a row's `(column, value)` pairs in any order; duplicate
/// columns are summed. It is called twice per row, first to size the result, so that nothing but the result is
/// allocated.
///
/// # Panics
/// If a column is out of range, or the two calls for a row produce different numbers of entries.
pub fn from_rows(
    (row_count, column_count): (usize, usize),
    fill_row: impl Fn(usize, &mut Vec<(u32, f32)>) + Sync,
) -> SparseMatrix {
    const ROWS_PER_BLOCK: usize = 256;
    let build_row = |row, entries: &mut Vec<(u32, f32)>| {
        entries.clear();
        fill_row(row, entries);
        if !entries.is_sorted_by(|a, b| a.0 < b.0) {
            entries.sort_by_key(|entry| entry.0);
            entries.dedup_by(|next, previous| {
                let is_duplicate = next.0 == previous.0;
                previous.1 += if is_duplicate { next.1 } else { 0.0 };
                is_duplicate
            });
        }
    };
    let mut offsets = vec![0; row_count + 1];
    offsets[1..].par_iter_mut().enumerate().for_each_init(Vec::new, |entries, (row, length)| {
        build_row(row, entries);
        *length = entries.len();
    });
    (0..row_count).for_each(|row| offsets[row + 1] += offsets[row]);

    let (mut indices, mut values) = (vec![0; offsets[row_count]], vec![0.0; offsets[row_count]]);
    let (mut remaining_indices, mut remaining_values) = (&mut indices[..], &mut values[..]);
    let blocks: Vec<_> = (0..row_count)
        .step_by(ROWS_PER_BLOCK)
        .map(|start| {
            let block = start..row_count.min(start + ROWS_PER_BLOCK);
            let length = offsets[block.end] - offsets[block.start];
            let slices = remaining_indices
                .split_off_mut(..length)
                .zip(remaining_values.split_off_mut(..length));
            (block, slices.expect("the block lengths sum to the entry count"))
        })
        .collect();
    blocks.into_par_iter().for_each_init(Vec::new, |entries, (block, (indices, values))| {
        for row in block.clone() {
            build_row(row, entries);
            assert_eq!(entries.len(), offsets[row + 1] - offsets[row], "entry count of row {row}");
            let start = offsets[row] - offsets[block.start];
            let slots = indices[start..].iter_mut().zip(&mut values[start..]);
            entries.iter().zip(slots).for_each(|(&entry, (index, value))| (*index, *value) = entry);
        }
    });
    SparseMatrix::new((row_count, column_count), offsets, indices, values)
}

/// The non-zero entries of a dense matrix.
pub fn from_dense(dense: ArrayView2<f32>) -> SparseMatrix {
    from_rows(dense.dim(), |row, row_entries| {
        row_entries
            .extend((0..).zip(dense.row(row).iter().copied()).filter(|entry| entry.1 != 0.0));
    })
}

/// The given rows, in the given order.
pub fn select_rows(matrix: &SparseMatrix, rows: &[usize]) -> SparseMatrix {
    from_rows((rows.len(), matrix.cols()), |row_index, row_entries| {
        let (columns, values) = get_row(matrix, rows[row_index]);
        row_entries.extend(columns.iter().copied().zip(values.iter().copied()));
    })
}

/// The given distinct columns, in the given order.
pub fn select_columns(matrix: &SparseMatrix, columns: &[usize]) -> SparseMatrix {
    let mut new_indices = vec![None; matrix.cols()];
    columns.iter().zip(0..).for_each(|(&column, new_index)| new_indices[column] = Some(new_index));
    from_rows((matrix.rows(), columns.len()), |row_index, row_entries| {
        row_entries.extend(
            iter_row(matrix, row_index)
                .filter_map(|(column, value)| Some((new_indices[column]?, value))),
        );
    })
}

/// The transpose, in CSR format.
pub fn transpose(matrix: &SparseMatrix) -> SparseMatrix {
    matrix.transpose_view().to_other_storage()
}

/// Replaces each stored value by `transform(column, value)`, in parallel.
pub fn map_values_in_place(
    matrix: &mut SparseMatrix,
    transform: impl Fn(usize, f32) -> f32 + Sync,
) {
    const ENTRIES_PER_BLOCK: usize = 1 << 14;
    let shape = matrix.shape();
    let (offsets, indices, mut values) =
        std::mem::replace(matrix, SparseMatrix::zero((0, 0))).into_raw_storage();
    values.par_chunks_mut(ENTRIES_PER_BLOCK).zip(indices.par_chunks(ENTRIES_PER_BLOCK)).for_each(
        |(values, columns)| {
            values
                .iter_mut()
                .zip(columns)
                .for_each(|(value, &column)| *value = transform(column as usize, *value));
        },
    );
    *matrix = SparseMatrix::new(shape, offsets, indices, values);
}

/// The sum of each row.
pub fn row_sums(matrix: &SparseMatrix) -> Vec<f64> {
    let sum_row =
        |row_index| get_row(matrix, row_index).1.iter().map(|&value| f64::from(value)).sum();
    (0..matrix.rows()).into_par_iter().map(sum_row).collect()
}

/// Each row's sum over the given distinct columns.
pub fn sum_rows_over_columns(matrix: &SparseMatrix, columns: &[usize]) -> Vec<f64> {
    if columns.len() == matrix.cols() {
        return row_sums(matrix);
    }
    let mut weights = vec![0.0; matrix.cols()];
    columns.iter().for_each(|&column| weights[column] = 1.0);
    let sum_row =
        |row| iter_row(matrix, row).map(|(column, value)| weights[column] * f64::from(value)).sum();
    (0..matrix.rows()).into_par_iter().map(sum_row).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn unsorted_and_duplicate_entries_are_merged() {
        let matrix = from_rows((600, 3), |row, row_entries| {
            row_entries.extend([(2, 1.0), (0, row as f32), (2, 4.0)])
        });
        assert_eq!(get_row(&matrix, 599), (&[0, 2][..], &[599.0, 5.0][..]));
    }

    #[test]
    fn selections_follow_the_given_order() {
        let matrix = from_dense(array![[1.0, 0.0, 2.0], [0.0, 3.0, 4.0]].view());
        let subset = select_columns(&select_rows(&matrix, &[1, 0]), &[2, 0]);
        assert_eq!(subset.to_dense(), array![[4.0, 0.0], [2.0, 1.0]]);
        assert_eq!(transpose(&subset).to_dense(), array![[4.0, 2.0], [0.0, 1.0]]);
    }
}
