//! Eigendecomposition of symmetric matrices and linear operators, and the QR factorisation.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use tissuegraph_data::Seed;

use crate::{compute_gram_matrix, matmul};

/// Eigenvalues in descending order, with their eigenvectors.
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues, in descending algebraic order (not by magnitude).
    pub values: Array1<f64>,
    /// One unit column per eigenvalue, signed so that its entry of largest magnitude is positive.
    pub vectors: Array2<f64>,
}

impl Eigen {
    /// All eigenpairs of a symmetric matrix, in `O(size³)` time.
    pub fn decompose(matrix: ArrayView2<f64>) -> Self {
        let size = matrix.nrows();
        if size == 0 {
            return Self { values: Array1::zeros(0), vectors: Array2::zeros((0, 0)) };
        }
        let decomposition = to_nalgebra(matrix).symmetric_eigen();
        let mut order: Vec<_> = (0..size).collect();
        order.sort_by(|&a, &b| {
            decomposition.eigenvalues[b].total_cmp(&decomposition.eigenvalues[a])
        });
        let values = order.iter().map(|&index| decomposition.eigenvalues[index]).collect();
        let vectors = Array2::from_shape_fn((size, size), |(row, index)| {
            decomposition.eigenvectors[(row, order[index])]
        });
        Self { values, vectors }.with_fixed_signs()
    }

    /// The `eigenpair_count` algebraically largest eigenpairs of a symmetric linear operator of dimension `dimension`,
    /// which `apply_operator` multiplies with a block of column vectors. The operator need not be positive
    /// semidefinite.
    ///
    /// Runs block Lanczos with 16 columns per step, until the Krylov basis has `basis_size` columns; about six times
    /// `eigenpair_count` gives three significant digits on expression data. The result is exact if `dimension ≤
    /// basis_size`.
    pub fn decompose_leading(
        dimension: usize,
        eigenpair_count: usize,
        basis_size: usize,
        seed: Seed,
        apply_operator: impl Fn(ArrayView2<f32>) -> Array2<f32>,
    ) -> Self {
        const BLOCK_SIZE: usize = 16;
        let padded_basis_size = basis_size.max(eigenpair_count).next_multiple_of(BLOCK_SIZE);
        if dimension <= padded_basis_size + BLOCK_SIZE {
            let identity = Array2::eye(dimension);
            let mut matrix = Array2::zeros((dimension, dimension));
            for (columns, mut image) in identity
                .axis_chunks_iter(Axis(1), 2 * BLOCK_SIZE)
                .zip(matrix.axis_chunks_iter_mut(Axis(1), 2 * BLOCK_SIZE))
            {
                image.assign(&apply_operator(columns).mapv(f64::from));
            }
            return Self::decompose(matrix.view()).truncate(eigenpair_count);
        }

        let mut rng = seed.rng("Lanczos start");
        let mut generate_noise = || {
            Array2::from_shape_simple_fn((dimension, BLOCK_SIZE), || rng.random_range(-1.0..1.0f32))
        };
        // The basis is stored by rows, so that its leading vectors are contiguous.
        let mut vectors = Array2::<f32>::zeros((padded_basis_size, dimension));
        let mut projected = Array2::<f64>::zeros((padded_basis_size, padded_basis_size));
        let mut next_block = generate_noise();
        for start in (0..padded_basis_size).step_by(BLOCK_SIZE) {
            let (basis, end) = (vectors.slice(s![..start, ..]), start + BLOCK_SIZE);
            let block = loop {
                match orthonormalize(basis, next_block) {
                    Ok(block) => break block,
                    // The Krylov subspace is exhausted in some directions; replace them with random ones.
                    Err(partial) => {
                        next_block = partial + generate_noise() * (1e-2 / (dimension as f32).sqrt())
                    }
                }
            };
            vectors.slice_mut(s![start..end, ..]).assign(&block.t());
            next_block = apply_operator(block.view());
            let inner_products =
                matmul(vectors.slice(s![..end, ..]), next_block.view()).mapv(f64::from);
            projected.slice_mut(s![..end, start..end]).assign(&inner_products);
            projected.slice_mut(s![start..end, ..end]).assign(&inner_products.t());
        }
        let ritz_pairs = Self::decompose(projected.view()).truncate(eigenpair_count);
        let vectors = matmul(vectors.t(), ritz_pairs.vectors.mapv(|value| value as f32).view());
        Self { values: ritz_pairs.values, vectors: vectors.mapv(f64::from) }.with_fixed_signs()
    }

    /// The first `eigenpair_count` eigenpairs, or all if there are fewer.
    pub fn truncate(self, eigenpair_count: usize) -> Self {
        let eigenpair_count = eigenpair_count.min(self.values.len());
        Self {
            values: self.values.slice_move(s![..eigenpair_count]),
            vectors: self.vectors.slice(s![.., ..eigenpair_count]).to_owned(),
        }
    }

    fn with_fixed_signs(mut self) -> Self {
        for mut vector in self.vectors.columns_mut() {
            let largest =
                vector.fold(
                    0.0f64,
                    |largest, &value| if value.abs() > largest.abs() { value } else { largest },
                );
            vector *= largest.signum();
        }
        self
    }
}

/// Orthonormalises the columns of `block` and orthogonalises them against the rows of `basis`. If the result is
/// rank-deficient, the error holds the independent columns, padded with zeros.
fn orthonormalize(
    basis: ArrayView2<f32>,
    mut block: Array2<f32>,
) -> Result<Array2<f32>, Array2<f32>> {
    // The second pass removes the rounding error of the first.
    for _ in 0..2 {
        let rank_tolerance = 1e-11 * block.fold(0.0, |sum, &value| sum + f64::from(value).powi(2));
        block -= &matmul(basis.t(), matmul(basis, block.view()).view());
        let gram_eigen =
            Eigen::decompose(compute_gram_matrix(block.view(), &vec![0.0; block.ncols()]).view());
        let scales = gram_eigen
            .values
            .mapv(|value| if value > rank_tolerance { value.sqrt().recip() } else { 0.0 });
        block =
            matmul(block.view(), (gram_eigen.vectors * &scales).mapv(|value| value as f32).view());
        if scales.iter().any(|&scale| scale == 0.0) {
            return Err(block.mapv(|value| if value.is_finite() { value } else { 0.0 }));
        }
    }
    Ok(block)
}

/// The thin QR factorisation `(Q, R)`: `Q` has `min(rows, columns)` orthonormal columns, and `R` is upper triangular.
pub fn thin_qr(matrix: ArrayView2<f32>) -> (Array2<f32>, Array2<f32>) {
    let (q, r) = to_nalgebra(matrix.mapv(f64::from).view()).qr().unpack();
    let convert =
        |matrix: DMatrix<f64>| Array2::from_shape_fn(matrix.shape(), |index| matrix[index] as f32);
    (convert(q), convert(r))
}

fn to_nalgebra(matrix: ArrayView2<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| matrix[(row, column)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate_random_matrix;

    fn decompose_diagonal(diagonal: Array1<f32>) -> Eigen {
        let column = diagonal.insert_axis(Axis(1));
        Eigen::decompose_leading(column.len(), 3, 96, Seed(0), |block| &block * &column)
    }

    #[test]
    fn leading_eigenvalues_are_ordered_algebraically() {
        let eigen = decompose_diagonal(
            (0..500)
                .map(|index| if index == 9 { -50.0 } else { 10.0 / (1 + index) as f32 })
                .collect(),
        );
        for index in 0..3 {
            assert!((eigen.values[index] - 10.0 / (1 + index) as f64).abs() < 1e-4);
            assert!((eigen.vectors[(index, index)] - 1.0).abs() < 1e-4);
        }
    }

    #[test]
    fn a_rank_deficient_operator_is_decomposed() {
        let eigen =
            decompose_diagonal((0..500).map(|index| if index == 7 { 2.0 } else { 0.0 }).collect());
        assert!((eigen.values[0] - 2.0).abs() < 1e-5 && eigen.values[1].abs() < 1e-5);
        assert_eq!(decompose_diagonal(Array1::zeros(500)).values.sum(), 0.0);
    }

    #[test]
    fn qr_reconstructs_a_wide_matrix() {
        let matrix = generate_random_matrix((5, 9), 0);
        let (q, r) = thin_qr(matrix.view());
        assert!((q.dot(&r) - matrix).iter().all(|error| error.abs() < 1e-5));
    }
}
