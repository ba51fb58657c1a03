//! NumPy arrays as the storage of a tree's arrays, without a copy.

use std::ops::Range;
use std::sync::Arc;

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tissuegraph::anndata::{AnnDataError, Array, ArrayData, ArraySource, NumberType};

/// A borrowed array with any strides. As with NumPy's own functions that release the GIL, other threads must not write
/// to the array during a call.
pub struct NumpySource {
    /// Keeps the buffer alive. NumPy refuses to resize an array that has another reference.
    _owner: Py<PyUntypedArray>,
    data: *const u8,
    /// The length and the stride in bytes of each axis.
    axes: Vec<(usize, isize)>,
    item_size: usize,
    is_contiguous: bool,
}

// SAFETY: the buffer is only read, and lives as long as `_owner`.
unsafe impl Send for NumpySource {}
// SAFETY: as above.
unsafe impl Sync for NumpySource {}

pub fn borrow_array(array: &Bound<PyUntypedArray>) -> PyResult<Array> {
    let dtype = array.dtype();
    let number_type = NumberType::from_kind(dtype.kind().into(), dtype.itemsize())
        .filter(|_| dtype.is_native_byteorder() != Some(false))
        .ok_or_else(|| {
            PyTypeError::new_err(format!("an array has dtype {dtype}; expected real numbers"))
        })?;
    let source = NumpySource {
        _owner: array.clone().unbind(),
        // SAFETY: the pointer is to a live array object.
        data: unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }
            .cast_const()
            .cast(),
        axes: array.shape().iter().copied().zip(array.strides().iter().copied()).collect(),
        item_size: dtype.itemsize(),
        is_contiguous: array.is_c_contiguous(),
    };
    Ok(Array {
        shape: array.shape().to_vec(),
        values: ArrayData::Numbers(number_type, Arc::new(source)),
    })
}

impl ArraySource for NumpySource {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<(), AnnDataError> {
        if let Some(bytes) = self.as_bytes() {
            out.copy_from_slice(&bytes[out.len() / rows.len() * rows.start..][..out.len()]);
            return Ok(());
        }
        // An array without axes or without items is contiguous.
        let (row_count, row_stride) = self.axes[0];
        assert!(rows.end <= row_count, "rows {rows:?} of {row_count}");
        for (row, out) in rows.clone().zip(out.chunks_exact_mut(out.len() / rows.len())) {
            self.copy_items(row as isize * row_stride, &self.axes[1..], out);
        }
        Ok(())
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        match self.axes.iter().map(|axis| axis.0).product::<usize>() * self.item_size {
            0 => Some(&[]),
            length => {
                // SAFETY: a C-contiguous array has this many bytes from `data` on.
                self.is_contiguous.then(|| unsafe { std::slice::from_raw_parts(self.data, length) })
            }
        }
    }
}

impl NumpySource {
    /// Copies the subarray with these `axes` that starts `offset` bytes from `data`, in C order.
    fn copy_items(&self, offset: isize, axes: &[(usize, isize)], out: &mut [u8]) {
        let Some((&(length, stride), inner_axes)) = axes.split_first() else {
            // SAFETY: `offset` is a sum of in-range indices times their strides, so it is that of an item.
            return out.copy_from_slice(unsafe {
                std::slice::from_raw_parts(self.data.offset(offset), self.item_size)
            });
        };
        for (index, out) in (0..length as isize).zip(out.chunks_exact_mut(out.len() / length)) {
            self.copy_items(offset + index * stride, inner_axes, out);
        }
    }
}
