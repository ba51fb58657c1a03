//! Parallel SIMD kernels, principal component analysis and nearest-neighbour search.
//!
//! Results are independent of the thread count, because work is split into blocks that depend only on the input's
//! shape. Instruction sets are selected at run time. As in `ndarray`, mismatched shapes are a programming error and
//! panic.

pub mod blocks;
mod dense;
mod eigen;
mod neighbors;
mod pca;
pub mod simd;
mod sparse;

pub use dense::{Real, compute_gram_matrix, matmul, matmul_add, normalize_rows};
pub use eigen::{Eigen, thin_qr};
pub use neighbors::Neighbors;
pub use pca::{Pca, column_means};
pub use sparse::{sparse_matmul, sum_weighted_rows};

#[cfg(test)]
pub(crate) fn generate_random_matrix(shape: (usize, usize), seed: u64) -> ndarray::Array2<f32> {
    use rand::RngExt;
    let mut rng = tissuegraph_data::Seed(seed).rng("test");
    ndarray::Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}
