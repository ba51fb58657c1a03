//! Sparse elements, and loading any matrix as CSR.

use std::sync::Arc;

use bytemuck::cast_slice;
use rayon::prelude::*;
use tissuegraph_data::SparseMatrix;
use tissuegraph_data::sprs::CsMatI;

use super::{Array, CsrBuilder, Element, Number, NumberType};
use crate::check_memory;
use crate::error::{Result, make_corrupt_error};
use crate::limits;

/// A CSR matrix with `u32` column indices that are sorted and distinct within each row.
pub type Csr<T> = CsMatI<T, u32, usize>;

/// The compressed axis of a sparse matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SparseFormat {
    /// Compressed sparse rows: `indices` are columns.
    Csr,
    /// Compressed sparse columns: `indices` are rows.
    Csc,
}

/// A CSR or CSC matrix as SciPy stores it: indices may be unsorted or duplicated.
#[derive(Clone, Debug)]
pub struct SparseArray {
    /// The compressed axis.
    pub format: SparseFormat,
    /// The numbers of rows and columns.
    pub shape: (usize, usize),
    /// The value of each entry.
    pub data: Array,
    /// The column (CSR) or row (CSC) of each entry.
    pub indices: Array,
    /// The offset of the first entry of each row (CSR) or column (CSC), then the number of entries.
    pub indptr: Array,
    /// The matrix that the arrays are views of, if they were made from one.
    pub(crate) loaded: Option<Arc<SparseMatrix>>,
}

/// Reduces `matrix` to the ascending `rows` and `columns`, reusing its allocation.
///
/// # Panics
/// If a row or column is out of range.
pub fn retain_submatrix(matrix: SparseMatrix, rows: &[usize], columns: &[usize]) -> SparseMatrix {
    let mut new_columns = vec![u32::MAX; matrix.cols()];
    columns.iter().zip(0..).for_each(|(&column, new)| new_columns[column] = new);
    let (offsets, mut indices, mut values) = matrix.into_raw_storage();
    let (mut write_offset, mut new_offsets) = (0, vec![0]);
    for &row in rows {
        for entry in offsets[row]..offsets[row + 1] {
            (indices[write_offset], values[write_offset]) =
                (new_columns[indices[entry] as usize], values[entry]);
            write_offset += usize::from(indices[write_offset] != u32::MAX);
        }
        new_offsets.push(write_offset);
    }
    indices.truncate(write_offset);
    values.truncate(write_offset);
    indices.shrink_to_fit();
    values.shrink_to_fit();
    SparseMatrix::new((rows.len(), columns.len()), new_offsets, indices, values)
}

impl SparseArray {
    /// A matrix from SciPy's three arrays, which are validated when the matrix is loaded.
    pub fn new(
        format: SparseFormat,
        shape: (usize, usize),
        data: Array,
        indices: Array,
        indptr: Array,
    ) -> Self {
        Self { format, shape, data, indices, indptr, loaded: None }
    }

    /// Wraps a matrix in memory, and copies only its offsets. The indices are exposed as the signed
    /// integers that SciPy expects.
    pub fn from_matrix<T: Number>(matrix: Arc<Csr<T>>) -> Self {
        let offsets = matrix.proper_indptr();
        let indptr = match i32::try_from(matrix.nnz()) {
            Ok(_) => Array::from_numbers(offsets.iter().map(|&offset| offset as i32).collect()),
            Err(_) => Array::from_numbers(offsets.iter().map(|&offset| offset as i64).collect()),
        };
        let type_erased: Arc<dyn std::any::Any + Send + Sync> = matrix.clone();
        Self {
            format: if matrix.is_csr() { SparseFormat::Csr } else { SparseFormat::Csc },
            shape: matrix.shape(),
            data: Array::from_owner(matrix.clone(), T::TYPE, |matrix| cast_slice(matrix.data())),
            indices: Array::from_owner(matrix.clone(), NumberType::I32, |matrix| {
                cast_slice(matrix.indices())
            }),
            indptr,
            loaded: type_erased.downcast().ok().filter(|_| matrix.is_csr()),
        }
    }

    fn load<T: Number>(&self) -> Result<Csr<T>> {
        limits::check_limit("entries", self.data.len(), limits::MAX_ENTRY_COUNT)?;
        check_memory("the matrix", self.data.len() * (4 + size_of::<T>()))?;
        let (outer, inner) = if self.format == SparseFormat::Csr {
            self.shape
        } else {
            (self.shape.1, self.shape.0)
        };
        if self.indptr.len().checked_sub(1) != Some(outer) || inner > limits::MAX_OBS_COUNT {
            return Err(make_corrupt_error(format!(
                "a sparse matrix of shape {:?} has {} offsets",
                self.shape,
                self.indptr.len()
            )));
        }
        let (columns, values) = rayon::join(|| self.indices.to_vec(), || self.data.to_vec());
        let rows =
            CsrBuilder { offsets: self.indptr.to_vec()?, columns: columns?, values: values? };
        if self.format == SparseFormat::Csr {
            rows.finish(inner)
        } else {
            rows.finish_transposed(inner)
        }
    }

    /// Selects distinct rows (`axis` 0) or columns, in the order of `indices`. The result is CSR.
    ///
    /// # Errors
    /// As [`Element::to_csr`].
    ///
    /// # Panics
    /// If a column is out of range.
    pub fn take(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        fn take<T: Number>(matrix: Csr<T>, axis: usize, indices: &[usize]) -> Result<SparseArray> {
            let list_indices = |length| (0..length).collect::<Vec<_>>();
            let (rows, columns) = match axis {
                0 => (indices.to_vec(), list_indices(matrix.cols())),
                _ => (list_indices(matrix.rows()), indices.to_vec()),
            };
            let mut new_columns = vec![None; matrix.cols()];
            columns.iter().enumerate().for_each(|(new, &old)| new_columns[old] = Some(new));
            let mut builder = CsrBuilder::default();
            for row in rows.into_iter().filter_map(|row| matrix.outer_view(row)) {
                let entries =
                    row.iter().filter_map(|(old, &value)| Some((new_columns[old]?, value)));
                entries.for_each(|(column, value)| builder.push(column, value));
                builder.end_row();
            }
            Ok(SparseArray::from_matrix(Arc::new(builder.finish(columns.len())?)))
        }
        match self.data.number_type() {
            Some(NumberType::F32) => take(self.load::<f32>()?, axis, indices),
            Some(NumberType::I32) => take(self.load::<i32>()?, axis, indices),
            Some(NumberType::I64) => take(self.load::<i64>()?, axis, indices),
            _ => take(self.load::<f64>()?, axis, indices),
        }
    }
}

impl From<SparseMatrix> for Element {
    fn from(matrix: SparseMatrix) -> Self {
        SparseArray::from_matrix(Arc::new(matrix)).into()
    }
}

impl Element {
    /// The stored values of a numeric matrix: all items of a dense one, or the entries of a sparse
    /// one.
    pub fn get_matrix_values(&self) -> Option<&Array> {
        match self {
            Self::Sparse(sparse) => Some(&sparse.data),
            Self::Array(array) if array.shape.len() == 2 => Some(array),
            _ => None,
        }
        .filter(|values| values.number_type().is_some())
    }

    /// Loads a dense or sparse matrix as CSR. A dense one is converted block by block.
    ///
    /// # Errors
    /// If the element is not a numeric matrix, is unreadable or corrupt, or does not fit in memory.
    pub fn to_csr<T: Number>(&self) -> Result<Csr<T>> {
        let dense = match (self, self.get_matrix_values()) {
            (Self::Sparse(sparse), _) => return sparse.load(),
            (_, Some(dense)) => dense,
            (Self::Unknown(node), _) => return Err(node.make_encoding_error("the matrix")),
            _ => return Err(make_corrupt_error("a matrix is not a two-dimensional numeric array")),
        };
        let compress = |block: &std::ops::Range<usize>| {
            let mut rows = CsrBuilder::default();
            for row in dense.read_block::<T>(block.clone())?.chunks(dense.row_len()) {
                let entries = row.iter().enumerate().filter(|entry| *entry.1 != T::zeroed());
                entries.for_each(|(column, &value)| rows.push(column, value));
                rows.end_row();
            }
            Ok(rows)
        };
        let mut builder = CsrBuilder::default();
        for batch in dense.list_blocks().chunks(4 * rayon::current_num_threads()) {
            let parts: Vec<_> = batch.par_iter().map(compress).collect::<Result<_>>()?;
            parts.into_iter().try_for_each(|part| builder.append(part))?;
        }
        builder.offsets.resize(dense.row_count() + 1, 0);
        builder.finish(dense.row_len())
    }

    /// As [`Self::to_csr`], without a copy if the element was made from a [`SparseMatrix`].
    ///
    /// # Errors
    /// As [`Self::to_csr`].
    pub fn to_shared_csr(&self) -> Result<Arc<SparseMatrix>> {
        if let Self::Sparse(sparse) = self
            && let Some(loaded) = &sparse.loaded
        {
            return Ok(Arc::clone(loaded));
        }
        self.to_csr().map(Arc::new)
    }
}
