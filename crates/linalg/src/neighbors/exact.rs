//! Exact nearest neighbours by brute force, from blocks of inner products.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use tissuegraph_data::{SparseMatrix, sparse};

use super::Neighbors;
use super::top_k::{TopK, insert_from_products};
use crate::{column_means, matmul_add, simd, sparse_matmul, vectorized};

/// Mean-centred points, whose inner products lose no precision to a common offset.
pub(super) struct CenteredPoints {
    pub(super) points: Array2<f32>,
    /// `‖point‖² / 2`.
    pub(super) half_norms: Vec<f32>,
}

impl CenteredPoints {
    pub(super) fn new(points: ArrayView2<f32>) -> Self {
        let mean: Array1<f32> = column_means(points).iter().map(|&mean| mean as f32).collect();
        let points = points.as_standard_layout().into_owned() - mean;
        let half_norms = points.rows().into_iter().map(|row| row.dot(&row) / 2.0).collect();
        Self { points, half_norms }
    }

    #[inline(always)]
    pub(super) fn row(&self, point: usize) -> &[f32] {
        self.points.row(point).to_slice().expect("standard layout")
    }

    /// Replaces the sort keys of a point's neighbour list by Euclidean distances.
    pub(super) fn compute_distances(&self, point: usize, nearest: &mut TopK) {
        for (distance, neighbor) in nearest.iter_mut() {
            *distance =
                simd::squared_distance(self.row(point), self.row(*neighbor as usize)).sqrt();
        }
        nearest.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    }
}

/// The neighbour lists of the rows `queries`, among the first `candidate_count` rows.
pub(super) fn search_dense(
    points: ArrayView2<f32>,
    candidate_count: usize,
    k: usize,
    queries: &[usize],
) -> Neighbors {
    const TILE_SIZE: usize = 1024;
    let centered = CenteredPoints::new(points);
    let k = k.min(points.nrows().saturating_sub(1));
    Neighbors::from_blocks(queries.len(), k, 96, |block, lists| {
        let queries = &queries[block];
        let query_points = centered.points.select(Axis(0), queries);
        let mut products = Array2::zeros((queries.len(), TILE_SIZE));
        let candidates = centered.points.slice(s![..candidate_count, ..]);
        for (tile, tile_points) in candidates.axis_chunks_iter(Axis(0), TILE_SIZE).enumerate() {
            let (first, tile_len) = (tile * TILE_SIZE, tile_points.nrows());
            matmul_add(
                query_points.view(),
                tile_points.t(),
                0.0,
                products.slice_mut(s![.., ..tile_len]),
            );
            let rows = products.as_slice().expect("standard layout").chunks(TILE_SIZE);
            vectorized!(
                for ((nearest, &query), products) in lists.iter_mut().zip(queries).zip(rows) {
                    let keys =
                        (&centered.half_norms[first..first + tile_len], &products[..tile_len]);
                    insert_from_products(nearest, k, query as u32, keys, |index| {
                        (first + index) as u32
                    });
                }
            );
        }
        lists
            .iter_mut()
            .zip(queries)
            .for_each(|(nearest, &point)| centered.compute_distances(point, nearest));
    })
}

pub(super) fn search_sparse(points: &SparseMatrix, k: usize) -> Neighbors {
    let get_values = |point| sparse::get_row(points, point).1;
    let half_norms: Vec<f32> = (0..points.rows())
        .map(|point| simd::dot(get_values(point), get_values(point)) / 2.0)
        .collect();
    let k = k.min(points.rows().saturating_sub(1));
    Neighbors::from_blocks(points.rows(), k, 64, |block, lists| {
        let mut query_points = Array2::zeros((points.cols(), block.len()));
        for (index, point) in block.clone().enumerate() {
            sparse::iter_row(points, point)
                .for_each(|(column, value)| query_points[(column, index)] = value);
        }
        let products = sparse_matmul(points, query_points.view());
        for ((nearest, query), products) in lists.iter_mut().zip(block).zip(products.columns()) {
            insert_from_products(
                nearest,
                k,
                query as u32,
                (&half_norms, &products.to_vec()),
                |index| index as u32,
            );
            nearest
                .iter_mut()
                .for_each(|entry| entry.0 = (2.0 * (entry.0 + half_norms[query])).max(0.0).sqrt());
        }
    })
}
