//! Builds a sparse matrix from entries in any order.

use tissuegraph_data::SparseMatrix;

use super::CsrBuilder;
use crate::error::Result;
use crate::limits;

/// The entries of a sparse matrix in coordinate format, in any order, as in a Matrix Market file.
#[derive(Debug, Default)]
pub struct CooBuilder {
    rows: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f32>,
}

impl CooBuilder {
    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, row: u32, column: u32, value: f32) {
        self.rows.push(row);
        self.columns.push(column);
        self.values.push(value);
    }

    /// The number of entries, duplicates included.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Adds the entries of `other`.
    ///
    /// # Errors
    /// As [`limits::check_growth`].
    pub fn append(&mut self, other: Self) -> Result<()> {
        limits::check_growth(&self.values, other.len())?;
        self.rows.extend(other.rows);
        self.columns.extend(other.columns);
        self.values.extend(other.values);
        Ok(())
    }

    /// Builds the CSR matrix, and sums duplicate entries. Every row must be below `row_count`.
    ///
    /// # Errors
    /// As [`CsrBuilder::finish`].
    pub fn finish(self, (row_count, column_count): (usize, usize)) -> Result<SparseMatrix> {
        if !self.rows.is_sorted() {
            return CsrBuilder::from_triplets(row_count, &self.rows, self.columns, self.values)
                .finish(column_count);
        }
        let offsets = (0..=row_count)
            .map(|row| self.rows.partition_point(|&entry_row| (entry_row as usize) < row));
        CsrBuilder { offsets: offsets.collect(), columns: self.columns, values: self.values }
            .finish(column_count)
    }
}
