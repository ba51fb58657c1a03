//! A SIMD layout of points, and the single-pass kernel shared by the mixture and k-means.
//!
//! Both methods give point `x` a linear score `w_k · (1, x)` for each cluster, convert the scores to memberships `z`,
//! and require the sufficient statistics `Σ z_k · (1, x)`. The leading 1 multiplies the intercept in the scores and
//! yields the cluster sizes in the sums. It is 0 in padding, which therefore contributes nothing.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use tissuegraph_linalg::simd::{self, exp};

use crate::Assignment;

const LANES: usize = 16;
const VECTORS_PER_BLOCK: usize = 8;
/// The number of points per block.
pub(crate) const BLOCK_SIZE: usize = LANES * VECTORS_PER_BLOCK;
/// Sums are accumulated in `f32` within this many blocks, and in `f64` across tasks.
const BLOCKS_PER_TASK: usize = 32;

type Vectors<S> = [f32x16<S>; VECTORS_PER_BLOCK];

/// One coordinate of a block's points.
#[derive(Clone)]
#[repr(align(64))]
struct Column([f32; BLOCK_SIZE]);

impl Column {
    #[inline(always)]
    fn load_vector<S: Simd>(&self, simd: S, vector_index: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0[vector_index * LANES..][..LANES])
    }
}

/// How scores are converted to memberships.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Membership {
    /// The softmax of the scores.
    Soft,
    /// One-hot on the highest score; tied clusters get equal fractions.
    Hard,
}

/// The sums of one pass over the points.
pub(crate) struct SufficientStatistics {
    /// `Σ z_k · (1, x)`, one row per cluster: its size, then the sum of its points.
    pub sums: Array2<f64>,
    /// The sum of each point's log-sum-exp of scores (soft), or of its highest score (hard).
    pub score: f64,
}

/// Points in blocks, with each block stored in column-major order.
pub(crate) struct BlockedPoints {
    columns: Vec<Column>,
    len: usize,
    dimension: usize,
}

impl BlockedPoints {
    pub fn new(points: ArrayView2<f32>) -> Self {
        let (len, dimension) = points.dim();
        let mut columns =
            vec![Column([0.0; BLOCK_SIZE]); len.div_ceil(BLOCK_SIZE) * (dimension + 1)];
        for (row, point) in points.outer_iter().enumerate() {
            let block = &mut columns[row / BLOCK_SIZE * (dimension + 1)..];
            block[0].0[row % BLOCK_SIZE] = 1.0;
            block[1..]
                .iter_mut()
                .zip(point)
                .for_each(|(column, &x)| column.0[row % BLOCK_SIZE] = x);
        }
        Self { columns, len, dimension }
    }

    /// The points with the given row indices.
    pub fn select(&self, rows: &[usize]) -> Self {
        let stride = self.dimension + 1;
        let mut columns = vec![Column([0.0; BLOCK_SIZE]); rows.len().div_ceil(BLOCK_SIZE) * stride];
        let copy_block = |(block, rows): (&mut [Column], &[usize])| {
            let mut offset = 0;
            // Rows from the same source block are copied together, so that its columns are read sequentially.
            for rows in rows.chunk_by(|a, b| a / BLOCK_SIZE == b / BLOCK_SIZE) {
                let source = &self.columns[rows[0] / BLOCK_SIZE * stride..][..stride];
                for (target_column, source_column) in block.iter_mut().zip(source) {
                    let slots = target_column.0[offset..].iter_mut().zip(rows);
                    slots.for_each(|(slot, row)| *slot = source_column.0[row % BLOCK_SIZE]);
                }
                offset += rows.len();
            }
        };
        columns
            .par_chunks_exact_mut(stride)
            .zip(rows.par_chunks(BLOCK_SIZE))
            .with_min_len(8)
            .for_each(copy_block);
        Self { columns, len: rows.len(), dimension: self.dimension }
    }

    /// The points `x · map`. A `map` with fewer rows than the dimension reads only the leading coordinates.
    pub fn transform(&self, map: ArrayView2<f32>) -> Self {
        let (used_column_count, dimension) = map.dim();
        let weights: Vec<f32> = map.t().iter().copied().collect();
        let mut columns = Vec::with_capacity(self.len.div_ceil(BLOCK_SIZE) * (dimension + 1));
        dispatch!(Level::new(), simd => for block in self.columns.chunks_exact(self.dimension + 1) {
            columns.push(block[0].clone());
            for weights in weights.chunks_exact(used_column_count.max(1)) {
                let mut column = Column([0.0; BLOCK_SIZE]);
                let slots = column.0.as_chunks_mut::<LANES>().0.iter_mut();
                for (vector, slot) in combine_columns(simd, &block[1..], weights).iter().zip(slots) {
                    vector.store_slice(slot);
                }
                columns.push(column);
            }
        });
        Self { columns, len: self.len, dimension }
    }

    /// The squared distance of each point from the row of `centers` that its label indexes.
    pub fn compute_squared_residuals(&self, centers: ArrayView2<f32>, labels: &[u32]) -> Vec<f32> {
        let by_coordinate = centers.t().as_standard_layout().into_owned();
        let mut residuals = vec![0.0; self.len];
        let blocks = self.columns.chunks(self.dimension + 1).zip(labels.chunks(BLOCK_SIZE));
        for ((block, labels), residuals) in blocks.zip(residuals.chunks_mut(BLOCK_SIZE)) {
            for (column, centers) in block[1..].iter().zip(by_coordinate.rows()) {
                for ((sum, x), &label) in residuals.iter_mut().zip(&column.0).zip(labels) {
                    *sum += (x - centers[label as usize]).powi(2);
                }
            }
        }
        residuals
    }

    /// The mean and the variance of each coordinate.
    pub fn compute_column_moments(&self) -> Vec<(f64, f64)> {
        let compute_moments = |column: usize| {
            let (mut sum, mut sum_of_squares) = (0.0, 0.0);
            for Column(values) in self.columns[column..].iter().step_by(self.dimension + 1) {
                sum += f64::from(simd::sum(values));
                sum_of_squares += f64::from(simd::dot(values, values));
            }
            let mean = sum / self.len as f64;
            (mean, sum_of_squares / self.len as f64 - mean * mean)
        };
        (1..=self.dimension).map(compute_moments).collect()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// `(1, x)` for one point.
    pub fn iter_point(&self, row: usize) -> impl Iterator<Item = f32> {
        let block = &self.columns[row / BLOCK_SIZE * (self.dimension + 1)..][..=self.dimension];
        block.iter().map(move |column| column.0[row % BLOCK_SIZE])
    }

    /// The squared distance of every point from point `origin_row`.
    pub fn compute_squared_distances(&self, origin_row: usize) -> Vec<f32> {
        let origin: Vec<f32> = self.iter_point(origin_row).collect();
        let mut distances = vec![0.0; self.len];
        for (block, output) in
            self.columns.chunks(self.dimension + 1).zip(distances.chunks_mut(BLOCK_SIZE))
        {
            for (column, origin) in block.iter().zip(&origin) {
                output.iter_mut().zip(&column.0).for_each(|(sum, x)| *sum += (x - origin).powi(2));
            }
        }
        distances
    }

    /// The sufficient statistics of a given partition into `cluster_count` clusters.
    pub fn sum_by_label(&self, labels: &[u32], cluster_count: usize) -> Array2<f64> {
        let mut sums = Array2::zeros((cluster_count, self.dimension + 1));
        for (row, &label) in labels.iter().enumerate() {
            let sum = sums.row_mut(label as usize);
            sum.into_iter().zip(self.iter_point(row)).for_each(|(sum, x)| *sum += f64::from(x));
        }
        sums
    }

    /// The sufficient statistics under `weights`, which is clusters × (1 + dimension), in one pass over the points.
    pub fn accumulate(
        &self,
        weights: ArrayView2<f32>,
        membership: Membership,
    ) -> SufficientStatistics {
        let (cluster_count, stride, level) = (weights.nrows(), self.dimension + 1, Level::new());
        let weights: Vec<f32> = weights.iter().copied().collect();
        let partial_statistics: Vec<SufficientStatistics> = (self.columns.par_chunks(BLOCKS_PER_TASK * stride))
            .map(|blocks| dispatch!(level, simd => accumulate_blocks(simd, blocks, &weights, stride, membership)))
            .collect();
        let mut total =
            SufficientStatistics { sums: Array2::zeros((cluster_count, stride)), score: 0.0 };
        for statistics in partial_statistics {
            total.sums += &statistics.sums;
            total.score += statistics.score;
        }
        if membership == Membership::Soft {
            // Padding scores 0 for every cluster.
            total.score -= (self.len.next_multiple_of(BLOCK_SIZE) - self.len) as f64
                * (cluster_count as f64).ln();
        }
        total
    }

    /// The memberships under `weights`, clusters × points. Weights with fewer columns read only the leading
    /// coordinates.
    pub fn compute_memberships(
        &self,
        weights: ArrayView2<f32>,
        membership: Membership,
    ) -> Array2<f32> {
        let ((cluster_count, used_column_count), padded_len) =
            (weights.dim(), self.len.next_multiple_of(BLOCK_SIZE));
        let weights: Vec<f32> = weights.iter().copied().collect();
        let mut output = vec![0.0; cluster_count * padded_len];
        dispatch!(Level::new(), simd => store_memberships(simd, self, &weights, used_column_count, membership, &mut output));
        let output = Array2::from_shape_vec((cluster_count, padded_len), output)
            .expect("the buffer has clusters × padded points values");
        output.slice_move(ndarray::s![.., ..self.len])
    }

    /// Each point's highest-scoring cluster under `weights`.
    pub fn assign_labels(&self, weights: ArrayView2<f32>) -> Vec<u32> {
        Assignment::from_posteriors(self.compute_memberships(weights, Membership::Hard).view())
            .labels
    }
}

#[inline(always)]
fn accumulate_blocks<S: Simd>(
    simd: S,
    blocks: &[Column],
    weights: &[f32],
    stride: usize,
    membership: Membership,
) -> SufficientStatistics {
    let (cluster_count, zero) = (weights.len() / stride, f32x16::splat(simd, 0.0));
    let (mut responsibilities, mut sums) =
        (vec![[zero; VECTORS_PER_BLOCK]; cluster_count], vec![zero; weights.len()]);
    let mut score = 0.0;
    for block in blocks.chunks_exact(stride) {
        score += compute_block_memberships(simd, block, weights, membership, &mut responsibilities);
        for (&responsibility, sums) in responsibilities.iter().zip(sums.chunks_exact_mut(stride)) {
            for (sum, column) in sums.iter_mut().zip(block) {
                let mut accumulator = *sum;
                for (vector_index, responsibility) in responsibility.into_iter().enumerate() {
                    accumulator =
                        responsibility.mul_add(column.load_vector(simd, vector_index), accumulator);
                }
                *sum = accumulator;
            }
        }
    }
    let mut totals = Array2::zeros((cluster_count, stride));
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = f64::from(sum.reduce_sum());
    }
    SufficientStatistics { sums: totals, score }
}

#[inline(always)]
fn store_memberships<S: Simd>(
    simd: S,
    points: &BlockedPoints,
    weights: &[f32],
    used_column_count: usize,
    membership: Membership,
    output: &mut [f32],
) {
    let (stride, padded_len) = (points.dimension + 1, points.len.next_multiple_of(BLOCK_SIZE));
    let mut responsibilities =
        vec![[f32x16::splat(simd, 0.0); VECTORS_PER_BLOCK]; weights.len() / used_column_count];
    for (index, block) in points.columns.chunks_exact(stride).enumerate() {
        compute_block_memberships(
            simd,
            &block[..used_column_count],
            weights,
            membership,
            &mut responsibilities,
        );
        for (responsibility, row) in
            responsibilities.iter().zip(output.chunks_exact_mut(padded_len))
        {
            for (vector, slot) in
                responsibility.iter().zip(row[index * BLOCK_SIZE..].as_chunks_mut::<LANES>().0)
            {
                vector.store_slice(slot);
            }
        }
    }
}

/// `Σ weight · column`.
#[inline(always)]
fn combine_columns<S: Simd>(simd: S, columns: &[Column], weights: &[f32]) -> Vectors<S> {
    let mut sums = [f32x16::splat(simd, 0.0); VECTORS_PER_BLOCK];
    for (column, &weight) in columns.iter().zip(weights) {
        for (vector_index, sum) in sums.iter_mut().enumerate() {
            *sum = column.load_vector(simd, vector_index).mul_add(weight, *sum);
        }
    }
    sums
}

/// Fills `responsibilities` with a block's memberships, and returns its contribution to
/// [`SufficientStatistics::score`].
#[inline(always)]
fn compute_block_memberships<S: Simd>(
    simd: S,
    block: &[Column],
    weights: &[f32],
    membership: Membership,
    responsibilities: &mut [Vectors<S>],
) -> f64 {
    let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    let mut max_scores = [f32x16::splat(simd, f32::MIN); VECTORS_PER_BLOCK];
    for (responsibility, weights) in
        responsibilities.iter_mut().zip(weights.chunks_exact(block.len()))
    {
        let scores = combine_columns(simd, block, weights);
        for (max_score, score) in max_scores.iter_mut().zip(scores) {
            *max_score = max_score.max(score);
        }
        *responsibility = scores;
    }
    let mut totals = [zero; VECTORS_PER_BLOCK];
    for responsibility in responsibilities.iter_mut() {
        for index in 0..VECTORS_PER_BLOCK {
            responsibility[index] = match membership {
                Membership::Soft => {
                    // The lower bound prevents subnormal products, which are slow.
                    let mut lanes = (responsibility[index] - max_scores[index]).max(-50.0);
                    for lane in lanes.as_mut_slice() {
                        *lane = exp(*lane);
                    }
                    lanes
                }
                Membership::Hard => {
                    responsibility[index].simd_ge(max_scores[index]).select(one, zero)
                }
            };
            totals[index] += responsibility[index];
        }
    }
    let (mut max_score_sum, mut product) = (zero, one);
    for index in 0..VECTORS_PER_BLOCK {
        (max_score_sum, product) = (max_score_sum + max_scores[index], product * totals[index]);
        let scale = one / totals[index];
        for responsibility in responsibilities.iter_mut() {
            responsibility[index] *= scale;
        }
    }
    let mut score = f64::from(max_score_sum.reduce_sum());
    if membership == Membership::Soft {
        // Each total is at most the cluster count, so a product of 64 totals does not overflow.
        for lanes in product.as_slice().as_chunks::<8>().0 {
            score += lanes.iter().map(|&lane| f64::from(lane)).product::<f64>().ln();
        }
    }
    score
}
