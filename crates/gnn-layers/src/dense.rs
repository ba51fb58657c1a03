//! Operations on dense matrices. On the CPU they replace candle's, so that they run on rayon's pool, use
//! AVX-512 and return the same result at any thread count.

use candle_core::{Result, Tensor, bail};
use tissuegraph_linalg::blocks::reduce_blocks;
use tissuegraph_linalg::{simd, vectorized};

use crate::autograd::{attach, attach_gradient, compute_if_tracked};
use crate::backend::{Kernel, Output, check_shape, get_matrix_shape, is_host, with_inputs};
use crate::convert::to_array;
use crate::elementwise::add;

/// A layer's input, dense or sparse, with one row per spot.
pub trait Features {
    /// `self · weight`.
    ///
    /// # Errors
    /// If `weight` is not an `f32` matrix with one row per column of `self`.
    fn matmul(&self, weight: &Tensor) -> Result<Tensor>;
}

impl Features for Tensor {
    fn matmul(&self, weight: &Tensor) -> Result<Tensor> {
        matmul(self, weight)
    }
}

/// The matrix product `a b`. Either factor may be a transposed view.
///
/// # Errors
/// If `a` and `b` are not `f32` matrices, or their inner dimensions differ.
pub fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if get_matrix_shape(a)?.1 != get_matrix_shape(b)?.0 {
        bail!("matmul: inner dimensions of {:?} and {:?} differ", a.dims(), b.dims());
    }
    if !is_host(a.device()) {
        return a.matmul(b);
    }
    let (left, right, is_tracked) = (a.detach(), b.detach(), [a.track_op(), b.track_op()]);
    attach(matmul_on_host(&left, &right)?, [a, b], move |_, gradient| {
        Ok([
            compute_if_tracked(is_tracked[0], || matmul(gradient, &right.t()?))?,
            compute_if_tracked(is_tracked[1], || matmul(&left.t()?, gradient))?,
        ])
    })
}

/// The matrix product `aᵀ b`.
///
/// # Errors
/// If `a` and `b` are not `f32` matrices with the same row count.
pub fn transposed_matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_shape("the second factor", b, (get_matrix_shape(a)?.0, get_matrix_shape(b)?.1))?;
    if !is_host(a.device()) {
        return a.t()?.matmul(b);
    }
    let (left, right, is_tracked) = (a.detach(), b.detach(), [a.track_op(), b.track_op()]);
    attach(matmul_on_host(&left.t()?, &right)?, [a, b], move |_, gradient| {
        Ok([
            compute_if_tracked(is_tracked[0], || matmul(gradient, &right.t()?)?.t())?,
            compute_if_tracked(is_tracked[1], || matmul(&left, gradient))?,
        ])
    })
}

/// The Gram matrix `aᵀ a`.
///
/// # Errors
/// If `a` is not an `f32` matrix.
pub fn gram(a: &Tensor) -> Result<Tensor> {
    get_matrix_shape(a)?;
    if !is_host(a.device()) {
        return a.t()?.matmul(a);
    }
    let factor = a.detach();
    attach(matmul_on_host(&factor.t()?, &factor)?, [a], move |_, gradient| {
        Ok([Some(matmul(&factor, &add(gradient, &gradient.t()?)?)?)])
    })
}

fn matmul_on_host(a: &Tensor, b: &Tensor) -> Result<Output> {
    let to_storage_order =
        |tensor: &Tensor| if tensor.is_contiguous() { Ok(tensor.clone()) } else { tensor.t() };
    with_inputs([&to_storage_order(a)?, &to_storage_order(b)?], |inputs| {
        let [a, b] = [(inputs[0], a), (inputs[1], b)].map(|(input, tensor)| {
            if tensor.is_contiguous() { input.matrix() } else { input.matrix().reversed_axes() }
        });
        tissuegraph_linalg::matmul(a, b).into()
    })
}

/// The Frobenius inner product `Σ aᵢⱼ bᵢⱼ`.
///
/// # Errors
/// If `a` and `b` are not `f32` matrices of the same shape.
pub fn dot(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    check_shape("the second factor", b, get_matrix_shape(a)?)?;
    let sum = if is_host(a.device()) { dot_on_host(a, b)? } else { dot_on_device(a, b)? };
    attach_gradient(&attach_gradient(&sum, a, b.detach())?, b, a.detach())
}

fn dot_on_host(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let sum = with_inputs([a, b], |[a, b]| {
        let compute_partial_sum = |range: std::ops::Range<usize>| {
            f64::from(vectorized!(simd::dot(&a.values[range.clone()], &b.values[range])))
        };
        reduce_blocks(0..a.values.len(), 1 << 14, &compute_partial_sum, &|a, b| a + b)
    })?;
    Tensor::new(sum as f32, a.device())
}

/// candle reduces a whole tensor on a single thread block, so it is given only each lane's partial sum.
fn dot_on_device(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let (row_count, width) = a.dims2()?;
    let lane_count = (row_count * width).div_ceil(16).clamp(1, 1 << 15);
    let scalars = &[row_count.into(), width.into()];
    let kernel = Kernel { name: "dot_lanes", thread_count: lane_count, inputs: [a, b], scalars };
    kernel.launch(&[], (lane_count, 1))?.into_constant().sum_all()
}

/// The first `row_count` rows of `x`, such as a tile without its halo.
///
/// # Errors
/// If `x` is not an `f32` matrix of at least `row_count` rows.
pub fn take_rows(x: &Tensor, row_count: usize) -> Result<Tensor> {
    let total_row_count = get_matrix_shape(x)?.0;
    let rows = x.narrow(0, 0, row_count)?;
    if row_count == total_row_count || !is_host(x.device()) {
        return Ok(rows);
    }
    attach(to_array(&rows)?.into(), [x], move |_, gradient| {
        Ok([Some(gradient.pad_with_zeros(0, 0, total_row_count - row_count)?)])
    })
}

/// The sum of each column, as a row vector. Not differentiated.
pub(crate) fn sum_columns(x: &Tensor) -> Result<Tensor> {
    matmul(&Tensor::ones((1, x.dim(0)?), x.dtype(), x.device())?, &x.detach())
}

/// The sum of each row, as a column vector. Not differentiated.
pub(crate) fn sum_rows(x: &Tensor) -> Result<Tensor> {
    matmul(&x.detach(), &Tensor::ones((x.dim(1)?, 1), x.dtype(), x.device())?)
}
