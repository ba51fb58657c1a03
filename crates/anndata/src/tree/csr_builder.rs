//! Builds a canonical CSR matrix from rows with unsorted or duplicate entries.

use rayon::prelude::*;
use tissuegraph_data::sprs::CSR;

use super::{Csr, Number};
use crate::error::{Result, make_corrupt_error};
use crate::{check_memory, limits};

/// Builds a CSR matrix row by row. A row's entries may be unsorted or duplicated.
#[derive(Debug)]
pub struct CsrBuilder<T> {
    /// The offset of the first entry of each row, then the number of entries.
    pub offsets: Vec<usize>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<T>,
}

impl<T: Number> Default for CsrBuilder<T> {
    fn default() -> Self {
        Self { offsets: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

impl<T: Number> CsrBuilder<T> {
    /// Adds an entry to the current row.
    #[inline]
    pub fn push(&mut self, column: usize, value: T) {
        self.columns.push(column as u32);
        self.values.push(value);
    }

    /// Completes the current row.
    pub fn end_row(&mut self) {
        self.offsets.push(self.values.len());
    }

    /// Appends the rows of `other`.
    ///
    /// # Errors
    /// As [`limits::check_growth`].
    pub fn append(&mut self, other: Self) -> Result<()> {
        let start = self.values.len();
        limits::check_growth(&self.values, other.values.len())?;
        self.offsets.extend(other.offsets[1..].iter().map(|offset| start + offset));
        self.columns.extend(other.columns);
        self.values.extend(other.values);
        Ok(())
    }

    /// Validates the structure, sorts each row and sums duplicate entries.
    ///
    /// # Errors
    /// [`AnnDataError::Corrupt`](crate::AnnDataError::Corrupt) if the offsets are invalid or a
    /// column is not below `column_count`.
    pub fn finish(mut self, column_count: usize) -> Result<Csr<T>> {
        let (offsets, entry_count) = (&self.offsets, self.values.len().min(self.columns.len()));
        let Some(&end) = offsets.last().filter(|&&end| end <= entry_count) else {
            return Err(make_corrupt_error(format!(
                "the offsets of a sparse matrix end at {}, but it has {entry_count} entries",
                offsets.last().unwrap_or(&0)
            )));
        };
        if offsets[0] != 0 || !offsets.is_sorted() {
            return Err(make_corrupt_error("the offsets of a sparse matrix do not ascend from 0"));
        }
        self.columns.truncate(end);
        self.values.truncate(end);
        // Folds without an early exit, so that the loops vectorise.
        let find_max = |columns: &[u32]| columns.iter().fold(0, |max, &column| max.max(column));
        let max_column = self.columns.par_chunks(1 << 16).map(find_max).max();
        if let Some(index) = max_column.filter(|&index| index as usize >= column_count) {
            return Err(make_corrupt_error(format!(
                "a sparse matrix has the index {index}, expected one below {column_count}"
            )));
        }
        let is_ascending = |row: &[usize]| {
            self.columns[row[0]..row[1]]
                .windows(2)
                .fold(true, |is_sorted, pair| is_sorted & (pair[0] < pair[1]))
        };
        if !offsets.par_windows(2).all(is_ascending) {
            self.sort_rows();
            self.sum_duplicates();
        }
        let shape = (self.offsets.len() - 1, column_count);
        // SAFETY: the offsets ascend from 0 to the number of entries, and each row's columns ascend and
        // are below `column_count`. The library's own check would repeat that on one thread.
        Ok(unsafe { Csr::new_unchecked(CSR, shape, self.offsets, self.columns, self.values) })
    }

    fn sort_rows(&mut self) {
        let (mut columns, mut values) = (&mut self.columns[..], &mut self.values[..]);
        let lengths = self.offsets.windows(2).map(|row| row[1] - row[0]);
        let rows: Vec<_> = lengths
            .filter_map(|length| {
                columns.split_off_mut(..length).zip(values.split_off_mut(..length))
            })
            .collect();
        rows.into_par_iter().for_each_init(Vec::new, |entries, (columns, values)| {
            entries.clear();
            entries.extend(columns.iter().copied().zip(values.iter().copied()));
            entries.sort_by_key(|entry| entry.0);
            let slots = columns.iter_mut().zip(values);
            slots.zip(&*entries).for_each(|((column, value), &entry)| (*column, *value) = entry);
        });
    }

    fn sum_duplicates(&mut self) {
        let (mut read_offset, mut write_offset) = (0, 0);
        for end in &mut self.offsets[1..] {
            let row_start = write_offset;
            for entry in read_offset..*end {
                let (column, value) = (self.columns[entry], self.values[entry]);
                if write_offset > row_start && self.columns[write_offset - 1] == column {
                    self.values[write_offset - 1] += value;
                } else {
                    (self.columns[write_offset], self.values[write_offset]) = (column, value);
                    write_offset += 1;
                }
            }
            (read_offset, *end) = (*end, write_offset);
        }
        self.columns.truncate(write_offset);
        self.values.truncate(write_offset);
    }

    /// As [`Self::finish`], and returns the transpose.
    ///
    /// # Errors
    /// As [`Self::finish`], or if the transpose does not fit in memory.
    pub fn finish_transposed(self, column_count: usize) -> Result<Csr<T>> {
        let matrix = self.finish(column_count)?;
        check_memory("the matrix", matrix.nnz() * size_of::<T>())?;
        let row_count = matrix.rows();
        let (offsets, columns, values) = matrix.into_raw_storage();
        let rows = offsets.windows(2).zip(0..);
        let rows = rows.flat_map(|(bounds, row)| std::iter::repeat_n(row, bounds[1] - bounds[0]));
        Self::from_triplets(column_count, &columns, rows, values).finish(row_count)
    }

    /// Groups entries in any order by row, with a counting sort.
    ///
    /// # Panics
    /// If a row is not below `row_count`.
    pub fn from_triplets(
        row_count: usize,
        rows: &[u32],
        columns: impl IntoIterator<Item = u32>,
        values: Vec<T>,
    ) -> Self {
        fn scatter<V: Number>(
            offsets: &[usize],
            rows: &[u32],
            items: impl IntoIterator<Item = V>,
        ) -> Vec<V> {
            let (mut next, mut out) = (offsets.to_vec(), vec![V::zeroed(); rows.len()]);
            rows.iter().zip(items).for_each(|(&row, item)| {
                out[next[row as usize]] = item;
                next[row as usize] += 1;
            });
            out
        }
        let mut offsets = vec![0; row_count + 1];
        rows.iter().for_each(|&row| offsets[row as usize + 1] += 1);
        (0..row_count).for_each(|row| offsets[row + 1] += offsets[row]);
        // Sequentially, so that only one array is duplicated at a time.
        let values = scatter(&offsets, rows, values);
        Self { columns: scatter(&offsets, rows, columns), values, offsets }
    }
}
