//! k-nearest-neighbour search in an embedding.

mod exact;
mod forest;
mod top_k;

use ndarray::ArrayView2;
use tissuegraph_data::{Seed, SparseMatrix, sparse};

/// Each point's nearest neighbours with their Euclidean distances, in ascending order of distance.
///
/// A point is excluded from its own list by index, so coincident points are allowed, and ties are broken by the lower
/// index. A list has fewer than `k` entries only if there are too few other points.
///
/// ```
/// use tissuegraph_linalg::Neighbors;
///
/// let neighbors = Neighbors::search_exact(ndarray::array![[0.0], [1.0], [3.0]].view(), 2);
/// assert_eq!((neighbors.indices(2), neighbors.distances(2)), (&[1, 0][..], &[2.0, 3.0][..]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbors {
    point_count: usize,
    stride: usize,
    /// `stride` slots per point; unused slots hold [`EMPTY`].
    indices: Vec<u32>,
    distances: Vec<f32>,
}

const EMPTY: u32 = u32::MAX;

impl Neighbors {
    /// The maximum point count for which [`search`](Self::search) is exact.
    pub const MAX_EXACT_POINT_COUNT: usize = 20_000;

    /// The `k` nearest neighbours of each row: exact up to [`MAX_EXACT_POINT_COUNT`](Self::MAX_EXACT_POINT_COUNT) rows,
    /// and otherwise approximate in `O(n log n)` time, by random projection trees and nearest-neighbour descent.
    pub fn search(points: ArrayView2<f32>, k: usize, seed: Seed) -> Self {
        if points.nrows() <= Self::MAX_EXACT_POINT_COUNT {
            Self::search_exact(points, k)
        } else {
            forest::search(points, k, seed)
        }
    }

    /// The exact `k` nearest neighbours of each row, by blocked matrix products in `O(n²)` time and `O(n k)` memory.
    pub fn search_exact(points: ArrayView2<f32>, k: usize) -> Self {
        exact::search_dense(points, points.nrows(), k, &(0..points.nrows()).collect::<Vec<_>>())
    }

    /// As [`search_exact`](Self::search_exact), with lists only for the rows `queries`, in their order.
    pub fn search_exact_for_rows(points: ArrayView2<f32>, k: usize, queries: &[usize]) -> Self {
        exact::search_dense(points, points.nrows(), k, queries)
    }

    /// For each row of `queries`, the `k` nearest rows of `points`.
    pub fn search_exact_for_queries(
        points: ArrayView2<f32>,
        k: usize,
        queries: ArrayView2<f32>,
    ) -> Self {
        let combined = ndarray::concatenate![ndarray::Axis(0), points, queries];
        let query_rows: Vec<_> = (points.nrows()..combined.nrows()).collect();
        exact::search_dense(combined.view(), points.nrows(), k, &query_rows)
    }

    /// As [`search_exact`](Self::search_exact), for the rows of a sparse matrix, in `O(n · entries)` time.
    pub fn search_exact_sparse(points: &SparseMatrix, k: usize) -> Self {
        exact::search_sparse(points, k)
    }

    /// Builds lists of at most `k` entries in parallel. `fill_list(point, list)` pushes `(distance, index)` pairs in
    /// ascending order of distance.
    pub fn from_fn(
        point_count: usize,
        k: usize,
        fill_list: impl Fn(usize, &mut Vec<(f32, u32)>) + Sync,
    ) -> Self {
        Self::from_blocks(point_count, k, 256, |block, lists| {
            block.zip(lists).for_each(|(point, list)| fill_list(point, list));
        })
    }

    fn from_blocks(
        point_count: usize,
        k: usize,
        block_size: usize,
        fill_block: impl Fn(std::ops::Range<usize>, &mut [Vec<(f32, u32)>]) + Sync,
    ) -> Self {
        use rayon::prelude::*;
        let stride = k.max(1);
        let (mut indices, mut distances) =
            (vec![EMPTY; point_count * stride], vec![f32::INFINITY; point_count * stride]);
        let blocks = indices
            .par_chunks_mut(block_size * stride)
            .zip(distances.par_chunks_mut(block_size * stride));
        blocks.enumerate().for_each_init(
            || vec![Vec::new(); block_size],
            |lists, (block_index, (indices, distances))| {
                let block =
                    block_index * block_size..point_count.min((block_index + 1) * block_size);
                lists.iter_mut().for_each(Vec::clear);
                fill_block(block.clone(), &mut lists[..block.len()]);
                for (row, list) in lists[..block.len()].iter().enumerate() {
                    for (slot, &entry) in (row * stride..).zip(list.iter().take(k)) {
                        (distances[slot], indices[slot]) = entry;
                    }
                }
            },
        );
        Self { point_count, stride, indices, distances }
    }

    /// Moves list `i` to index `order[i]`, and replaces each neighbour index `j` by `map_index(j)`. `order` must be a
    /// permutation.
    pub fn permute(&self, order: &[usize], map_index: impl Fn(u32) -> u32 + Sync) -> Self {
        let mut sources = vec![0; order.len()];
        order.iter().enumerate().for_each(|(source, &target)| sources[target] = source);
        Self::from_fn(self.point_count, self.stride, |target, list| {
            let neighbors =
                self.indices(sources[target]).iter().map(|&neighbor| map_index(neighbor));
            list.extend(self.distances(sources[target]).iter().copied().zip(neighbors));
        })
    }

    /// The number of lists.
    pub fn len(&self) -> usize {
        self.point_count
    }

    /// Whether there are no lists.
    pub fn is_empty(&self) -> bool {
        self.point_count == 0
    }

    /// The neighbour indices of one point.
    #[inline]
    pub fn indices(&self, point: usize) -> &[u32] {
        let slots = &self.indices[point * self.stride..][..self.stride];
        if slots.last() == Some(&EMPTY) {
            &slots[..slots.partition_point(|&index| index != EMPTY)]
        } else {
            slots
        }
    }

    /// The distances to the neighbours of one point.
    #[inline]
    pub fn distances(&self, point: usize) -> &[f32] {
        &self.distances[point * self.stride..][..self.indices(point).len()]
    }

    /// The directed kNN graph: entry `(i, j)` is 1 if `j` is a neighbour of `i`.
    pub fn to_matrix(&self) -> SparseMatrix {
        sparse::from_rows((self.point_count, self.point_count), |point, row| {
            row.extend(self.indices(point).iter().map(|&other| (other, 1.0)));
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate_random_matrix;

    #[test]
    fn exact_search_matches_brute_force_far_from_the_origin() {
        let points = generate_random_matrix((700, 5), 0) + 300.0;
        let actual = Neighbors::search_exact(points.view(), 6);
        for point in 0..700 {
            let distance =
                |other: &u32| (&points.row(point) - &points.row(*other as usize)).pow2().sum();
            let mut others: Vec<u32> = (0..700).filter(|&other| other as usize != point).collect();
            others.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            assert_eq!(actual.indices(point), &others[..6]);
        }
    }

    #[test]
    fn coincident_points_list_the_lowest_other_indices() {
        let actual = Neighbors::search_exact(ndarray::Array2::ones((4, 2)).view(), 9);
        assert_eq!((actual.indices(1), actual.distances(1)), (&[0, 2, 3][..], &[0.0; 3][..]));
    }

    #[test]
    fn sparse_search_matches_dense_search() {
        let points = generate_random_matrix((200, 30), 0).mapv(|value| value.max(0.0));
        let actual = Neighbors::search_exact_sparse(&sparse::from_dense(points.view()), 5);
        assert_eq!(actual.indices, Neighbors::search_exact(points.view(), 5).indices);
    }

    #[test]
    fn approximate_search_has_recall_above_97_percent() {
        let points = generate_random_matrix((6000, 12), 0);
        let (exact, actual) = (
            Neighbors::search_exact(points.view(), 14),
            forest::search(points.view(), 14, Seed(0)),
        );
        let true_pairs = (0..6000)
            .flat_map(|point| exact.indices(point).iter().map(move |other| (point, other)));
        assert!(
            true_pairs.filter(|(point, other)| actual.indices(*point).contains(other)).count()
                > 6000 * 14 * 97 / 100
        );
    }

    #[test]
    fn approximate_search_handles_identical_points() {
        let actual = forest::search(ndarray::Array2::ones((2000, 3)).view(), 4, Seed(0));
        assert!((0..2000).all(|point| actual.distances(point) == [0.0; 4]));
    }
}
