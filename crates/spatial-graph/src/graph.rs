//! Operations on graphs, represented as sparse adjacency matrices.

use ndarray::Array2;
use tissuegraph_data::sprs::binop::csmat_binop;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::sparse_matmul;

/// `max(A, Aᵀ)`: two spots are adjacent if either is a neighbour of the other.
pub fn symmetrized(graph: &SparseMatrix) -> SparseMatrix {
    csmat_binop(graph.view(), sparse::transpose(graph).view(), |a, b| a.max(*b))
}

/// `A + I`: the graph with self-loops.
pub fn with_loops(graph: &SparseMatrix) -> SparseMatrix {
    graph + &SparseMatrix::eye(graph.rows())
}

/// `D⁻¹ A`, which averages over each spot's neighbours. An empty row stays empty.
pub fn normalize_by_row(graph: &SparseMatrix) -> SparseMatrix {
    let degrees = sparse::row_sums(graph);
    divide_weights(graph, |spot, _| degrees[spot])
}

/// `D^-½ A D^-½`, the propagation matrix of a graph convolution.
pub fn normalize_symmetrically(graph: &SparseMatrix) -> SparseMatrix {
    let degrees = sparse::row_sums(graph);
    divide_weights(graph, |spot, neighbor| (degrees[spot] * degrees[neighbor]).sqrt())
}

fn divide_weights(
    graph: &SparseMatrix,
    get_divisor: impl Fn(usize, usize) -> f64 + Sync,
) -> SparseMatrix {
    sparse::from_rows(graph.shape(), |spot, row| {
        row.extend(sparse::iter_row(graph, spot).map(|(neighbor, weight)| {
            let divisor = get_divisor(spot, neighbor);
            (
                neighbor as u32,
                if divisor > 0.0 { (f64::from(weight) / divisor) as f32 } else { 0.0 },
            )
        }));
    })
}

/// `Aᵗ · values` with `t = step_count`, in `O(t · edges · columns)` time.
pub fn diffuse(graph: &SparseMatrix, values: Array2<f32>, step_count: usize) -> Array2<f32> {
    (0..step_count).fold(values, |values, _| sparse_matmul(graph, values.view()))
}
