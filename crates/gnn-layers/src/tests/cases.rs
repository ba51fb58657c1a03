//! A test case for each differentiable operation.

use candle_core::{Result, Tensor};
use tissuegraph_data::{SparseMatrix, sparse};

use crate::{
    Activation, Edges, Gat, Gcn, SparseTensor, dot, gram, loss, matmul, normalize_rows, take_rows,
    transposed_matmul,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub(super) row_count: usize,
    pub(super) width: usize,
}

pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) shapes: fn(Sizes) -> Vec<(usize, usize)>,
    pub(super) run: fn(Sizes, &[Tensor]) -> Result<Tensor>,
}

/// A matrix in which row 1 is full, every fourth row is empty, and the others have up to three entries.
fn build_ragged_matrix(row_count: usize, column_count: usize) -> SparseMatrix {
    sparse::from_rows((row_count, column_count), |row, entries| {
        let entry_count = if row == 1 { column_count } else { row % 4 };
        let column =
            |entry: usize| if row == 1 { entry } else { (row * 7 + entry * 3) % column_count };
        entries.extend(
            (0..entry_count).map(|entry| (column(entry) as u32, 0.3 + (entry % 5) as f32 / 7.0)),
        );
    })
}

fn build_graph(row_count: usize, column_count: usize, reference: &Tensor) -> Result<SparseTensor> {
    SparseTensor::new(&build_ragged_matrix(row_count, column_count), reference.device())
}

/// Edges with two more sources than targets.
fn build_edges(sizes: Sizes, reference: &Tensor) -> Result<Edges> {
    Edges::new(&build_ragged_matrix(sizes.row_count - 2, sizes.row_count), reference.device())
}

fn repeat_shape<const COUNT: usize>(sizes: Sizes) -> Vec<(usize, usize)> {
    vec![(sizes.row_count, sizes.width); COUNT]
}

fn get_gat_shapes(sizes: Sizes, input_width: usize) -> Vec<(usize, usize)> {
    vec![
        (sizes.row_count, input_width),
        (input_width, sizes.width),
        (sizes.width, 2),
        (1, sizes.width),
    ]
}

fn build_gat(x: &[Tensor]) -> Gat {
    Gat::from_weights(x[1].clone(), x[2].clone(), x[3].clone(), Activation::Elu)
}

pub(super) const CASES: &[Case] = &[
    Case {
        name: "matmul",
        shapes: repeat_shape::<2>,
        run: |_, x| matmul(&matmul(&x[0].t()?, &x[1])?, &x[0].t()?),
    },
    Case {
        name: "transposed matmul",
        shapes: repeat_shape::<2>,
        run: |_, x| transposed_matmul(&x[0], &x[1]),
    },
    Case {
        name: "first rows",
        shapes: repeat_shape::<1>,
        run: |sizes, x| take_rows(&x[0], sizes.row_count - 2),
    },
    Case {
        name: "weighted sum",
        shapes: repeat_shape::<2>,
        run: |_, x| {
            let terms = [dot(&x[0], &x[1])?, dot(&x[0], &x[0])?];
            loss::affine(&loss::weighted_sum(terms.iter().zip([0.5, -0.2]))?, 0.3, 1.0)
        },
    },
    Case { name: "gram", shapes: repeat_shape::<1>, run: |_, x| gram(&x[0]) },
    Case { name: "dot", shapes: repeat_shape::<2>, run: |_, x| dot(&x[0], &x[1]) },
    Case {
        name: "row normalisation",
        shapes: |sizes| vec![(sizes.row_count, sizes.width + 1)],
        run: |_, x| normalize_rows(&x[0]),
    },
    Case { name: "ReLU", shapes: repeat_shape::<1>, run: |_, x| Activation::Relu.apply(&x[0]) },
    Case {
        name: "leaky ReLU",
        shapes: repeat_shape::<1>,
        run: |_, x| Activation::LeakyRelu.apply(&x[0]),
    },
    Case {
        name: "identity",
        shapes: repeat_shape::<1>,
        run: |_, x| Activation::Identity.apply(&x[0]),
    },
    Case {
        name: "sigmoid with a bias",
        shapes: |sizes| vec![(sizes.row_count, sizes.width), (1, sizes.width)],
        run: |_, x| Activation::Sigmoid.apply_with_bias(&x[0], &x[1]),
    },
    Case {
        name: "GCN on sparse features",
        shapes: repeat_shape::<1>,
        run: |sizes, x| {
            Gcn::from_weight(x[0].clone()).forward(
                &build_graph(sizes.row_count + 3, sizes.row_count, &x[0])?,
                &build_graph(sizes.row_count, sizes.row_count + 3, &x[0])?,
            )
        },
    },
    Case {
        name: "widening GAT",
        shapes: |sizes| get_gat_shapes(sizes, 3),
        run: |sizes, x| build_gat(x).forward(&x[0], &build_edges(sizes, &x[0])?),
    },
    Case {
        name: "GAT with dropped edges",
        shapes: |sizes| get_gat_shapes(sizes, 6),
        run: |sizes, x| {
            let (layer, edges) = (build_gat(x), build_edges(sizes, &x[0])?);
            let edge_mask = edges.weights().lt(0.8)?.to_dtype(x[0].dtype())?;
            layer.attend(&layer.project(&x[0])?, &edges, Some(&edge_mask))
        },
    },
    Case {
        name: "low-rank error",
        shapes: |sizes| vec![(sizes.row_count, sizes.width), (11, sizes.width)],
        run: |sizes, x| {
            loss::low_rank_error(&build_graph(sizes.row_count, 11, &x[0])?, &x[0], &x[1])
        },
    },
    Case {
        name: "decoder error",
        shapes: |sizes| vec![(sizes.row_count, 4), (4, sizes.width)],
        run: |sizes, x| {
            loss::decoder_error(
                &build_graph(sizes.row_count, sizes.width, &x[0])?,
                &x[0],
                &x[1],
                Activation::Elu,
            )
        },
    },
    Case {
        name: "discriminator",
        shapes: |sizes| [repeat_shape::<3>(sizes), vec![(1, 1)]].concat(),
        run: |_, x| loss::discriminator(&x[0], &x[1], &x[2], &x[3]),
    },
    Case {
        name: "view contrast",
        shapes: repeat_shape::<2>,
        run: |sizes, x| {
            let scale_down = |x: &Tensor| x / (sizes.width as f64).sqrt();
            loss::view_contrast(&scale_down(&x[0])?, &scale_down(&x[1])?, 0.5)
        },
    },
    Case {
        name: "neighbour contrast",
        shapes: repeat_shape::<1>,
        run: |sizes, x| {
            let positives = Edges::new(
                &(&build_ragged_matrix(sizes.row_count, sizes.row_count)
                    + &SparseMatrix::eye(sizes.row_count)),
                x[0].device(),
            )?;
            let keys = normalize_rows(&*super::sample_variable(
                (sizes.row_count, sizes.width),
                9,
                x[0].device(),
            )?)?;
            loss::neighbor_contrast(&(&x[0] / (sizes.width as f64).sqrt())?, &keys, &positives)
        },
    },
    Case {
        name: "DEC",
        shapes: |sizes| vec![(sizes.row_count, sizes.width), (3, sizes.width)],
        run: |_, x| loss::dec(&loss::soft_assignments(&x[0], &x[1])?),
    },
];
