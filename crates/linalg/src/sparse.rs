//! Sparse × dense matrix products.
//!
//! The dense factor is processed in panels of 64 columns, so that a row of the result accumulates in registers and, for
//! a few thousand rows, the panel stays in the L2 cache.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use tissuegraph_data::{SparseMatrix, sparse};

use crate::blocks::for_each_block;

const LANES: usize = 16;
const PANEL_WIDTH: usize = 4 * LANES;
const ROWS_PER_BLOCK: usize = 64;

/// The matrix product `a b`, computed in parallel in `O(entries · columns)` time.
///
/// ```
/// use ndarray::array;
///
/// let swap = tissuegraph_data::sparse::from_dense(array![[0.0, 1.0], [2.0, 0.0]].view());
/// let product = tissuegraph_linalg::sparse_matmul(&swap, array![[1.0], [5.0]].view());
/// assert_eq!(product, array![[5.0], [2.0]]);
/// ```
///
/// # Panics
/// If `a` is not in CSR format, or `a.cols() != b.nrows()`.
pub fn sparse_matmul(a: &SparseMatrix, b: ArrayView2<f32>) -> Array2<f32> {
    assert!(
        a.is_csr() && a.cols() == b.nrows(),
        "expected a CSR matrix with one column per row of `b`"
    );
    let mut output = Array2::zeros((a.rows(), b.ncols()));
    sum_weighted_rows(&|row| sparse::get_row(a, row), a.nnz(), b, output.view_mut());
    output
}

/// Returns the column indices and weights of one row of the sparse factor.
type RowAccessor<'f, 'a> = &'f (dyn Fn(usize) -> (&'a [u32], &'a [f32]) + Sync);

/// The kernel of [`sparse_matmul`], for any storage: row `i` of `output` becomes `Σₖ weightsₖ · b[indicesₖ]` with
/// `(indices, weights) = get_row(i)`. `entry_count`, the total number of terms, only selects the memory access
/// strategy.
///
/// # Panics
/// If the rows of `output` are not contiguous, or an index is not a row of `b`.
pub fn sum_weighted_rows(
    get_row: RowAccessor,
    entry_count: usize,
    b: ArrayView2<f32>,
    mut output: ArrayViewMut2<f32>,
) {
    assert_eq!(b.ncols(), output.ncols(), "column counts of `b` and `output`");
    let width = b.ncols();
    let has_low_reuse = entry_count < 32 * b.nrows();
    if let Some(rows) = b.as_slice().filter(|_| has_low_reuse && width.is_multiple_of(LANES)) {
        return for_each_block(output, ROWS_PER_BLOCK, |block, mut output| {
            for start in (0..width).step_by(PANEL_WIDTH) {
                let panel = Panel { values: rows.get(start..).unwrap_or(&[]), stride: width };
                panel.multiply(
                    get_row,
                    block.start,
                    output.slice_mut(s![.., start..width.min(start + PANEL_WIDTH)]),
                );
            }
        });
    }
    // Packing pads the rows to a multiple of the vector width and aligns them, so that no load spans two cache lines.
    let mut packed = vec![0.0; b.nrows() * width.next_multiple_of(LANES).min(PANEL_WIDTH) + LANES];
    let alignment_offset = packed.as_ptr().align_offset(64).min(LANES);
    for start in (0..width).step_by(PANEL_WIDTH) {
        let columns = start..width.min(start + PANEL_WIDTH);
        let stride = columns.len().next_multiple_of(LANES);
        let values = &mut packed[alignment_offset..][..b.nrows() * stride];
        let target = ArrayViewMut2::from_shape((b.nrows(), stride), &mut *values)
            .expect("the buffer has rows × stride values");
        for_each_block(target, 1024, |rows, mut target| {
            target.slice_mut(s![.., ..columns.len()]).assign(&b.slice(s![rows, columns.clone()]));
        });
        let panel = Panel { values, stride };
        for_each_block(output.slice_mut(s![.., columns]), ROWS_PER_BLOCK, |block, output| {
            panel.multiply(get_row, block.start, output);
        });
    }
}

/// Up to [`PANEL_WIDTH`] columns of the dense factor, with rows padded to a multiple of the vector width.
struct Panel<'a> {
    values: &'a [f32],
    stride: usize,
}

impl Panel<'_> {
    fn multiply(&self, get_row: RowAccessor, first_row: usize, output: ArrayViewMut2<f32>) {
        dispatch!(Level::new(), simd => match output.ncols().div_ceil(LANES) {
            1 => self.multiply_with::<_, 1>(simd, get_row, first_row, output),
            2 => self.multiply_with::<_, 2>(simd, get_row, first_row, output),
            3 => self.multiply_with::<_, 3>(simd, get_row, first_row, output),
            _ => self.multiply_with::<_, 4>(simd, get_row, first_row, output),
        });
    }

    #[inline(always)]
    fn multiply_with<S: Simd, const VECTOR_COUNT: usize>(
        &self,
        simd: S,
        get_row: RowAccessor,
        first_row: usize,
        mut output: ArrayViewMut2<f32>,
    ) {
        for (offset, row) in output.rows_mut().into_iter().enumerate() {
            let (indices, weights) = get_row(first_row + offset);
            // Two sets of accumulators hide the latency of the multiply-add.
            let mut even = [f32x16::splat(simd, 0.0); VECTOR_COUNT];
            let mut odd = even;
            let (index_pairs, last_index) = indices.as_chunks::<2>();
            let (weight_pairs, last_weight) = weights.as_chunks::<2>();
            for (indices, weights) in index_pairs.iter().zip(weight_pairs) {
                self.add_row(simd, indices[0], weights[0], &mut even);
                self.add_row(simd, indices[1], weights[1], &mut odd);
            }
            if let ([index], [weight]) = (last_index, last_weight) {
                self.add_row(simd, *index, *weight, &mut even);
            }
            let (full_vectors, remainder) =
                row.into_slice().expect("contiguous rows").as_chunks_mut::<LANES>();
            for vector in 0..VECTOR_COUNT {
                let sum = even[vector] + odd[vector];
                match full_vectors.get_mut(vector) {
                    Some(target) => sum.store_array(target),
                    None => remainder.copy_from_slice(&sum.to_array()[..remainder.len()]),
                }
            }
        }
    }

    #[inline(always)]
    fn add_row<S: Simd, const VECTOR_COUNT: usize>(
        &self,
        simd: S,
        index: u32,
        weight: f32,
        sums: &mut [f32x16<S>; VECTOR_COUNT],
    ) {
        let start = index as usize * self.stride;
        let (row, _) = self.values[start..start + VECTOR_COUNT * LANES].as_chunks::<LANES>();
        for (sum, values) in sums.iter_mut().zip(row) {
            *sum = f32x16::load_array_ref(simd, values).mul_add(weight, *sum);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::generate_random_matrix;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]
        #[test]
        fn agrees_with_the_dense_product(
            rows in 0..150usize,
            inner in 0..40usize,
            width in prop_oneof![0..150usize, Just(64), Just(144)],
            cutoff in -1.0..1.0f32,
        ) {
            let a = generate_random_matrix((rows, inner), 0).mapv(|value| if value > cutoff { value } else { 0.0 });
            let b = generate_random_matrix((inner, width), 1);
            let error = sparse_matmul(&sparse::from_dense(a.view()), b.view()) - a.dot(&b);
            prop_assert!(error.iter().all(|error| error.abs() < 1e-4));
        }
    }
}
