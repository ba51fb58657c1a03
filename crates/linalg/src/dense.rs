//! Dense matrix products, on the `gemm` crate's kernels.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, NdFloat, s};

use crate::blocks::{for_each_block, reduce_blocks};

/// `f32` or `f64`.
pub trait Real: NdFloat + sealed::Sealed {}
impl Real for f32 {}
impl Real for f64 {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
}

/// `output ← beta · output + a b` on the calling thread, for any strides. With `beta = 0`, `output` is not read.
///
/// # Panics
/// If the shapes of `a`, `b` and `output` are incompatible.
pub fn matmul_add<T: Real>(
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    beta: T,
    mut output: ArrayViewMut2<T>,
) {
    let ((rows, inner), columns) = (a.dim(), b.ncols());
    assert_eq!(
        (b.nrows(), output.dim()),
        (inner, (rows, columns)),
        "incompatible shapes in matrix product"
    );
    let to_pair = |strides: &[isize]| (strides[0], strides[1]);
    let (a_strides, b_strides, output_strides) =
        (to_pair(a.strides()), to_pair(b.strides()), to_pair(output.strides()));
    // SAFETY: pointers, shapes and strides come from views whose shapes agree, `output` is borrowed
    // exclusively, and `Real` admits only types that `gemm` supports.
    unsafe {
        gemm::gemm(
            rows,
            columns,
            inner,
            output.as_mut_ptr(),
            output_strides.1,
            output_strides.0,
            beta != T::zero(),
            a.as_ptr(),
            a_strides.1,
            a_strides.0,
            b.as_ptr(),
            b_strides.1,
            b_strides.0,
            beta,
            T::one(),
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

/// The matrix product `a b`, computed in parallel, for any strides.
///
/// ```
/// use ndarray::array;
///
/// let a = array![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(tissuegraph_linalg::matmul(a.view(), a.t()), array![[5.0, 11.0], [11.0, 25.0]]);
/// ```
///
/// # Panics
/// If `a.ncols() != b.nrows()`.
pub fn matmul<T: Real>(a: ArrayView2<T>, b: ArrayView2<T>) -> Array2<T> {
    /// Multiply-adds per block: enough to amortise dispatching the block to another thread.
    const OPERATIONS_PER_BLOCK: usize = 1 << 20;
    /// Rows per block: enough to amortise packing the other factor.
    const ROWS_PER_BLOCK: usize = 192;
    let ((rows, inner), columns) = (a.dim(), b.ncols());
    assert_eq!(inner, b.nrows(), "incompatible shapes in matrix product");
    let compute_block_size = |operations_per_row: usize| {
        (OPERATIONS_PER_BLOCK / operations_per_row.max(1))
            .next_multiple_of(ROWS_PER_BLOCK)
            .max(ROWS_PER_BLOCK)
    };

    // The longest of the three dimensions is split across threads.
    if inner > 2 * rows.max(columns) {
        let multiply_block = |range: std::ops::Range<usize>| {
            let mut output = Array2::zeros((rows, columns));
            matmul_add(
                a.slice(s![.., range.clone()]),
                b.slice(s![range, ..]),
                T::zero(),
                output.view_mut(),
            );
            output
        };
        return reduce_blocks(
            0..inner,
            compute_block_size(rows * columns).max(1024),
            &multiply_block,
            &|a, b| a + b,
        );
    }
    let mut output = Array2::zeros((rows, columns));
    let (a, b, target) = if rows >= columns {
        (a.view(), b.view(), output.view_mut())
    } else {
        (b.t(), a.t(), output.view_mut().reversed_axes())
    };
    for_each_block(target, compute_block_size(inner * b.ncols()), |rows, output| {
        matmul_add(a.slice(s![rows, ..]), b, T::zero(), output);
    });
    output
}

/// The Gram matrix `(a − center)ᵀ (a − center)`, accumulated in double precision. `center` has one value per column.
pub fn compute_gram_matrix(a: ArrayView2<f32>, center: &[f64]) -> Array2<f64> {
    let center = ndarray::aview1(center);
    let multiply_block = |rows| {
        let block = a.slice(s![rows, ..]).mapv(f64::from) - center;
        let mut output = Array2::zeros((a.ncols(), a.ncols()));
        matmul_add(block.t(), block.view(), 0.0, output.view_mut());
        output
    };
    reduce_blocks(0..a.nrows(), 1024, &multiply_block, &|a, b| a + b)
}

/// Scales each row to unit L2 norm. A row of zeros is unchanged.
pub fn normalize_rows(matrix: ArrayViewMut2<f32>) {
    for_each_block(matrix, 1024, |_, mut block| {
        block.rows_mut().into_iter().for_each(|mut row| row /= row.dot(&row).sqrt().max(1e-12));
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate_random_matrix;

    #[test]
    fn the_product_is_correct_for_each_split_dimension() {
        for (rows, inner, columns) in
            [(900, 70, 50), (9, 5000, 7), (40, 60, 1500), (3, 0, 2), (0, 3, 2), (1, 1, 1)]
        {
            let (a, b) = (
                generate_random_matrix((inner, rows), 0),
                generate_random_matrix((inner, columns), 1),
            );
            let error = matmul(a.t(), b.view()) - a.t().dot(&b);
            assert!(error.iter().all(|error| error.abs() < 1e-3), "{rows} × {inner} × {columns}");
        }
    }
}
