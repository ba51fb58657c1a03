//! Copies between `ndarray` matrices and tensors.

use candle_core::{Device, Error, Result, Tensor};
use ndarray::{Array2, ArrayView2};

/// Copies a matrix to a device.
///
/// # Errors
/// If `device` cannot allocate the matrix.
pub fn to_tensor(matrix: ArrayView2<f32>, device: &Device) -> Result<Tensor> {
    let values =
        matrix.as_slice().map_or_else(|| matrix.iter().copied().collect(), <[f32]>::to_vec);
    Tensor::from_vec(values, matrix.dim(), device)
}

/// Copies a matrix from a device.
///
/// # Errors
/// If `tensor` is not an `f32` matrix.
pub fn to_array(tensor: &Tensor) -> Result<Array2<f32>> {
    Array2::from_shape_vec(tensor.dims2()?, tensor.detach().flatten_all()?.to_vec1()?)
        .map_err(Error::wrap)
}
