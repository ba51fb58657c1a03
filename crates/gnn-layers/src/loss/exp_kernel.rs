//! Sums over the exponential kernel matrix `exp(Q Kᵀ)`, computed tile by tile. Nothing here is differentiated.
//!
//! On the CPU a tile stays in the cache, and only the upper triangle of a symmetric kernel is computed. On a
//! GPU a tile is a block of rows, multiplied by the device's matrix product.

use candle_core::{Result, Tensor};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use tissuegraph_linalg::blocks::{for_each_block, reduce_blocks};
use tissuegraph_linalg::{matmul_add, simd, vectorized};

use crate::backend::{Output, is_host, with_inputs};
use crate::elementwise::scale_rows;

const TILE_SIZE: usize = 192;

/// `exp(queries · keysᵀ) · values`.
pub(super) fn matmul_exp_kernel(
    queries: &Tensor,
    keys: &Tensor,
    values: &Tensor,
) -> Result<Tensor> {
    let row_count = queries.dim(0)?;
    if !is_host(queries.device()) {
        let (block_rows, values) = (((1 << 26) / keys.dim(0)?.max(1)).max(1), values.contiguous()?);
        let multiply_block = |start| {
            queries
                .narrow(0, start, block_rows.min(row_count - start))?
                .matmul(&keys.t()?)?
                .exp()?
                .matmul(&values)
        };
        return Tensor::cat(
            &(0..row_count).step_by(block_rows).map(multiply_block).collect::<Result<Vec<_>>>()?,
            0,
        );
    }
    let mut output = Array2::zeros((row_count, values.dim(1)?));
    with_inputs([queries, &keys.t()?, values], |inputs| {
        let [queries, keys, values] = inputs.map(|input| input.matrix());
        for_each_block(output.view_mut(), TILE_SIZE / 2, |rows, mut output| {
            let mut buffer = vec![0.0; TILE_SIZE * TILE_SIZE];
            for (keys, values) in keys
                .axis_chunks_iter(Axis(1), 2 * TILE_SIZE)
                .zip(values.axis_chunks_iter(Axis(0), 2 * TILE_SIZE))
            {
                let mut tile =
                    multiply_tile(queries.slice(s![rows.clone(), ..]), keys, &mut buffer);
                let exponents = tile.as_slice_mut().expect("standard layout");
                vectorized!(for value in exponents {
                    *value = simd::exp(*value);
                });
                matmul_add(tile.view(), values, 1.0, output.view_mut());
            }
        });
    })?;
    Ok(Output::from(output).into_constant())
}

/// The column vector `Σ_j exp(w_i · w_j)`.
pub(super) fn sum_pairs(w: &Tensor) -> Result<Tensor> {
    if !is_host(w.device()) {
        return matmul_exp_kernel(w, w, &Tensor::ones((w.dim(0)?, 1), w.dtype(), w.device())?);
    }
    sum_upper_tiles(w, 1, |tile, mut sums| {
        let sums = sums.as_slice_mut().expect("standard layout");
        let (width, mut column_terms) = (tile.columns.len(), [0.0; TILE_SIZE]);
        let rows = tile.products.into_slice().expect("standard layout").chunks_exact_mut(width);
        vectorized!(for (sum, row) in sums[tile.rows.clone()].iter_mut().zip(rows) {
            for (value, column_term) in row.iter_mut().zip(&mut column_terms) {
                *value = simd::exp(*value);
                *column_term += *value;
            }
            *sum += simd::sum(row);
        });
        if tile.rows != tile.columns {
            sums[tile.columns]
                .iter_mut()
                .zip(column_terms)
                .for_each(|(sum, column_term)| *sum += column_term);
        }
    })
}

/// The rows `Σ_j (r_i + r_j) exp(w_i · w_j) w_j`, for a column vector `r`.
pub(super) fn sum_weighted_pairs(w: &Tensor, r: &Tensor) -> Result<Tensor> {
    let width = w.dim(1)?;
    if !is_host(w.device()) {
        let concatenated = matmul_exp_kernel(w, w, &Tensor::cat(&[w, &scale_rows(w, r)?], 1)?)?;
        return scale_rows(&concatenated.narrow(1, 0, width)?, r)?
            + concatenated.narrow(1, width, width)?;
    }
    // Padding to a multiple of the SIMD width makes the products faster, despite the extra columns.
    let padded = w.pad_with_zeros(1, 0, width.next_multiple_of(16) - width)?;
    let sums = with_inputs([&padded, r], |[padded, r]| {
        let (values, r) = (padded.matrix(), r.values);
        sum_upper_tiles(w, values.ncols(), |mut tile, mut sums| {
            let column_terms = &r[tile.columns.clone()];
            let rows = tile
                .products
                .as_slice_mut()
                .expect("standard layout")
                .chunks_exact_mut(column_terms.len());
            vectorized!(for (row_term, row) in r[tile.rows.clone()].iter().zip(rows) {
                for (value, column_term) in row.iter_mut().zip(column_terms) {
                    *value = simd::exp(*value) * (row_term + column_term);
                }
            });
            let (rows, columns) = (s![tile.rows.clone(), ..], s![tile.columns.clone(), ..]);
            matmul_add(tile.products.view(), values.slice(columns), 1.0, sums.slice_mut(rows));
            if tile.rows != tile.columns {
                matmul_add(tile.products.t(), values.slice(rows), 1.0, sums.slice_mut(columns));
            }
        })
    })?;
    sums?.narrow(1, 0, width)
}

struct Tile<'a> {
    rows: std::ops::Range<usize>,
    columns: std::ops::Range<usize>,
    products: ArrayViewMut2<'a, f32>,
}

/// Calls `add_tile(tile, sums)` for each tile of `w wᵀ` on or above the diagonal. `sums` has `width` columns.
fn sum_upper_tiles(
    w: &Tensor,
    width: usize,
    add_tile: impl Fn(Tile, ArrayViewMut2<f32>) + Sync,
) -> Result<Tensor> {
    /// Independent of the thread count, so that the order of summation is too.
    const ACCUMULATOR_COUNT: usize = 16;
    let row_count = w.dim(0)?;
    let tile_ranges: Vec<_> = (0..row_count)
        .step_by(TILE_SIZE)
        .map(|start| start..row_count.min(start + TILE_SIZE))
        .collect();
    let pairs: Vec<_> = (0..tile_ranges.len())
        .flat_map(|row| (row..tile_ranges.len()).map(move |column| (row, column)))
        .collect();
    let sums = with_inputs([w], |[w]| {
        let transposed: Vec<_> = w
            .matrix()
            .axis_chunks_iter(Axis(0), TILE_SIZE)
            .map(|rows| rows.t().as_standard_layout().into_owned())
            .collect();
        let accumulate_tiles = |range: std::ops::Range<usize>| {
            let (mut sums, mut buffer) =
                (Array2::zeros((row_count, width)), vec![0.0; TILE_SIZE * TILE_SIZE]);
            for &(row, column) in &pairs[range] {
                let products = multiply_tile(
                    w.matrix().slice(s![tile_ranges[row].clone(), ..]),
                    transposed[column].view(),
                    &mut buffer,
                );
                add_tile(
                    Tile {
                        rows: tile_ranges[row].clone(),
                        columns: tile_ranges[column].clone(),
                        products,
                    },
                    sums.view_mut(),
                );
            }
            sums
        };
        reduce_blocks(
            0..pairs.len(),
            pairs.len().div_ceil(ACCUMULATOR_COUNT),
            &accumulate_tiles,
            &|a, b| a + b,
        )
    })?;
    Ok(Output::from(sums).into_constant())
}

fn multiply_tile<'a>(
    left: ArrayView2<f32>,
    right: ArrayView2<f32>,
    buffer: &'a mut [f32],
) -> ArrayViewMut2<'a, f32> {
    let shape = (left.nrows(), right.ncols());
    let mut tile = ArrayViewMut2::from_shape(shape, &mut buffer[..shape.0 * shape.1])
        .expect("sized to the tile");
    matmul_add(left, right, 0.0, tile.view_mut());
    tile
}
