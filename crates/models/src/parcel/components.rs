//! The components of highest spatial autocovariance: the leading eigenvectors of `Xᵀ W X`, where `X` holds the
//! centred, log-normalised and scaled genes, and `W` is the normalised adjacency matrix. `W` has no self-loops, so
//! noise that is independent between spots contributes nothing in expectation.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{DataError, Seed, SparseMatrix, median, sparse};
use tissuegraph_linalg::{Eigen, blocks::for_each_block, sparse_matmul, sum_weighted_rows};
use tissuegraph_preprocess::log_normalize;

use super::{ParcelParams, SpotSample};
use crate::error::{Result, ensure_min_count};

/// Spots are projected in blocks, so that no normalised copy of the counts is allocated.
const BLOCK_SIZE: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SpatialComponents {
    /// The normalisation target: the median depth. A larger one would binarise the counts, and so turn depth into a
    /// spatial pattern.
    #[serde(rename = "depth")]
    depth: f64,
    /// Genes × components, with the genes' scaling folded in. Rows of unused genes are zero.
    #[serde(rename = "axes")]
    axes: Array2<f32>,
    /// The scores of the mean spot.
    #[serde(rename = "offset")]
    offset: Array1<f32>,
}

impl SpatialComponents {
    pub fn fit(counts: &SparseMatrix, sample: &SpotSample, params: &ParcelParams) -> Result<Self> {
        let mut features = match sample.spots.iter().copied().eq(0..counts.rows()) {
            true => counts.clone(),
            false => sparse::select_rows(counts, &sample.spots),
        };
        let depths = sparse::row_sums(&features);
        let positive_depths: Vec<f64> =
            depths.iter().copied().filter(|&depth| depth > 0.0).collect();
        ensure_min_count(1, "spots with counts", positive_depths.len())?;
        let depth = median(positive_depths).unwrap_or(1.0);
        log_normalize(&mut features, &depths, depth);
        let by_gene = sparse::transpose(&features);

        let genes = rank_genes(&by_gene, &sample.graph, params.gene_count);
        ensure_min_count(1, "genes with nonzero variance", genes.len())?;
        let compute_scale =
            |gene: &GeneStatistics| gene.standard_deviation.powf(-params.gene_scaling) as f32;
        let scales = genes.iter().map(compute_scale).collect::<Array1<f32>>().insert_axis(Axis(1));
        let expand_to_all_genes = |vectors: ArrayView2<f32>| {
            let mut axes = Array2::zeros((counts.cols(), vectors.ncols()));
            let scaled = &vectors * &scales;
            genes
                .iter()
                .zip(scaled.rows())
                .for_each(|(gene, row)| axes.row_mut(gene.column).assign(&row));
            axes
        };
        let multiply = |vectors: ArrayView2<f32>| {
            let scores =
                center_columns(sparse_matmul(&features, expand_to_all_genes(vectors).view()));
            let spatial_lag = center_columns(sparse_matmul(&sample.graph, scores.view()));
            let mut product = Array2::zeros(vectors.dim());
            let terms = |index: usize| sparse::get_row(&by_gene, genes[index].column);
            sum_weighted_rows(&terms, by_gene.nnz(), spatial_lag.view(), product.view_mut());
            product * &scales
        };
        // The genes are sorted by rank, so with a fixed seed the result does not depend on their input order.
        let eigen = Eigen::decompose_leading(
            genes.len(),
            params.component_count,
            5 * params.component_count,
            Seed(0),
            multiply,
        );
        let axes = expand_to_all_genes(eigen.vectors.mapv(|value| value as f32).view());
        let mut offset = Array1::zeros(axes.ncols());
        genes.iter().for_each(|gene| offset.scaled_add(gene.mean as f32, &axes.row(gene.column)));
        Ok(Self { depth, axes, offset })
    }

    /// Checks that `counts` has the fitted number of genes.
    pub fn validate_gene_count(&self, counts: &SparseMatrix) -> Result<()> {
        Ok(DataError::check_length("the table of genes", counts.cols(), self.axes.nrows())?)
    }

    /// The scores, spots × components. A spot without counts gets the mean scores, which are 0.
    pub fn project(&self, counts: &SparseMatrix) -> Array2<f32> {
        let mut scores = Array2::zeros((counts.rows(), self.axes.ncols()));
        for_each_block(scores.view_mut(), BLOCK_SIZE, |rows, mut scores| {
            let mut features = counts.slice_outer(rows).to_owned();
            let depths = sparse::row_sums(&features);
            log_normalize(&mut features, &depths, self.depth);
            sum_weighted_rows(
                &|index| sparse::get_row(&features, index),
                features.nnz(),
                self.axes.view(),
                scores.view_mut(),
            );
            let nonempty =
                scores.rows_mut().into_iter().zip(depths).filter(|&(_, depth)| depth > 0.0);
            nonempty.for_each(|(mut scores, _)| scores -= &self.offset);
        });
        scores
    }
}

fn center_columns(scores: Array2<f32>) -> Array2<f32> {
    let means: Array1<f32> =
        tissuegraph_linalg::column_means(scores.view()).iter().map(|&mean| mean as f32).collect();
    scores - means
}

struct GeneStatistics {
    column: usize,
    mean: f64,
    standard_deviation: f64,
    /// The spatial autocovariance divided by the standard deviation.
    spatial_score: f64,
}

/// Up to `max_gene_count` genes with nonzero variance, by descending `spatial_score`.
fn rank_genes(
    by_gene: &SparseMatrix,
    graph: &SparseMatrix,
    max_gene_count: usize,
) -> Vec<GeneStatistics> {
    let spot_count = by_gene.cols() as f64;
    let degrees = sparse::row_sums(graph);
    let total_weight: f64 = degrees.iter().sum();
    let compute_statistics = |dense: &mut Vec<f32>, column: usize| {
        sparse::iter_row(by_gene, column).for_each(|(spot, value)| dense[spot] = value);
        let [mut sum, mut square_sum, mut lag_product_sum, mut degree_weighted_sum] = [0.0; 4];
        for (spot, value) in sparse::iter_row(by_gene, column) {
            let spatial_lag: f32 =
                sparse::iter_row(graph, spot).map(|(other, weight)| weight * dense[other]).sum();
            let value = f64::from(value);
            (sum, square_sum) = (sum + value, square_sum + value * value);
            (lag_product_sum, degree_weighted_sum) = (
                lag_product_sum + value * f64::from(spatial_lag),
                degree_weighted_sum + value * degrees[spot],
            );
        }
        sparse::iter_row(by_gene, column).for_each(|(spot, _)| dense[spot] = 0.0);
        let mean = sum / spot_count;
        let standard_deviation = (square_sum / spot_count - mean * mean).sqrt();
        let covariance = (lag_product_sum - 2.0 * mean * degree_weighted_sum
            + mean * mean * total_weight)
            / spot_count;
        (standard_deviation > 1e-5 * mean).then(|| GeneStatistics {
            column,
            mean,
            standard_deviation,
            spatial_score: covariance / standard_deviation,
        })
    };
    let statistics = (0..by_gene.rows())
        .into_par_iter()
        .map_init(|| vec![0.0; by_gene.cols()], compute_statistics);
    let mut genes: Vec<GeneStatistics> = statistics.flatten().collect();
    genes.sort_by(|a, b| b.spatial_score.total_cmp(&a.spatial_score));
    genes.truncate(max_gene_count);
    genes
}
