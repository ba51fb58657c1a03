//! The default denoiser: a gamma–Poisson regression on the principal components of each spot and its neighbourhood.
//!
//! 1. Each gene's rate, its fraction of a spot's counts, is regressed by depth-weighted least squares on the spot's
//!    components, on their means at two spatial scales, and on its log depth.
//! 2. A Wiener filter shrinks the coefficients along the directions whose variance over all genes is that of noise.
//! 3. The spot's count updates the predicted rate to its gamma–Poisson posterior mean, given the gene's dispersion.
//! 4. The result approximates the expected log-normalised value at that rate and the spot's depth.
//!
//! It takes `O(nonzeros · components)` time, apart from filling the dense result.
//!
//! ```
//! use tissuegraph_data::Context;
//! use tissuegraph_models::denoise::CountDenoiserParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let (genes, values) = CountDenoiserParams::default().denoise(&section, &[], &Context::default())?;
//! assert_eq!(values.dim(), (section.spot_count(), genes.len()));
//! # Ok::<(), tissuegraph_models::ModelError>(())
//! ```

use derive_setters::Setters;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, concatenate, s};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, SparseMatrix, median, sparse};
use tissuegraph_linalg::blocks::{for_each_block, reduce_blocks};
use tissuegraph_linalg::{
    Eigen, Pca, compute_gram_matrix, matmul, matmul_add, simd, sparse_matmul, vectorized,
};
use tissuegraph_preprocess::{FeatureParams, TARGET_DEPTH, column_sums, log_normalize};
use tissuegraph_spatial_graph::{Space, diffuse, normalize_by_row, symmetrized};

use crate::error::{Result, ensure_cpu_device, ensure_min_count, validate_ranges};

const NEIGHBOR_COUNT: usize = 6;
/// The diffusion steps from a spot to the first spatial scale, and from that to the second.
const DIFFUSION_STEP_COUNTS: [usize; 2] = [1, 3];
/// The lower bound of a predicted rate, relative to the gene's mean rate.
const MIN_RELATIVE_RATE: f32 = 0.05;

/// The parameters of the default denoiser.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CountDenoiserParams {
    /// The number of highly variable genes to denoise.
    #[serde(rename = "genes")]
    pub gene_count: usize,
    /// The number of principal components among the predictors.
    #[serde(rename = "components")]
    pub component_count: usize,
    /// The maximum number of spots that the components are fitted on.
    #[serde(rename = "sample")]
    pub sample_size: usize,
}

impl Default for CountDenoiserParams {
    fn default() -> Self {
        Self { gene_count: 3000, component_count: 12, sample_size: 50_000 }
    }
}

impl CountDenoiserParams {
    /// Denoises the highly variable genes and `extra_genes`. Returns their column indices and their expression,
    /// spots × genes, on the log-normalised scale.
    ///
    /// # Errors
    /// [`UnsupportedDevice`](crate::ModelError::UnsupportedDevice) for a GPU,
    /// [`InvalidParameter`](crate::ModelError::InvalidParameter) for a parameter out of range, and
    /// [`TooFew`](crate::ModelError::TooFew) without two spots and a gene. It also fails if the section has no
    /// positions, or on cancellation.
    ///
    /// # Panics
    /// If an index in `extra_genes` is out of range.
    pub fn denoise(
        &self,
        section: &Dataset,
        extra_genes: &[usize],
        context: &Context,
    ) -> Result<(Vec<usize>, Array2<f32>)> {
        ensure_cpu_device(context)?;
        validate_ranges(&[
            ("genes", self.gene_count as f64, 0.0, 1e6),
            ("components", self.component_count as f64, 1.0, 200.0),
            ("sample", self.sample_size as f64, 1000.0, 1e9),
        ])?;
        ensure_min_count(2, "spots", section.spot_count())?;
        context.progress.begin("Denoising", 2);
        let genes = FeatureParams::default().gene_count(self.gene_count).select_genes_including(
            section.counts(),
            extra_genes,
            context,
        );
        ensure_min_count(1, "genes", genes.len())?;
        let totals = section.depths();
        let depths: Array1<f32> = totals.iter().map(|&depth| (depth as f32).max(1e-6)).collect();
        let basis = whiten(self.build_predictors(section, &totals, &depths, context)?, &depths);
        context.progress.advance()?;

        let is_subset = genes.len() < section.gene_count();
        let subset = is_subset.then(|| sparse::select_columns(section.counts(), &genes));
        let counts = subset.as_ref().unwrap_or(section.counts());
        let mut values = predict_rates(counts, basis.view(), &depths);
        update_and_normalize(&mut values, counts, &depths);
        context.progress.advance()?;
        Ok((genes, values))
    }

    fn build_predictors(
        &self,
        section: &Dataset,
        totals: &[f64],
        depths: &Array1<f32>,
        context: &Context,
    ) -> Result<Array2<f32>> {
        let median_depth =
            median(totals.iter().copied().filter(|&total| total > 0.0)).unwrap_or(1.0);
        let normalize = |mut counts: SparseMatrix| {
            let totals = sparse::row_sums(&counts);
            log_normalize(&mut counts, &totals, median_depth);
            counts
        };
        let (counts, spot_count) = (section.counts(), section.spot_count());
        let sample = normalize(sparse::select_rows(
            counts,
            &context.seed.sample("denoiser", spot_count, self.sample_size),
        ));
        // With few spots, more predictors would overfit.
        let pca = Pca::fit_sparse(
            &sample,
            self.component_count.min(spot_count.div_ceil(12)),
            context.seed,
        );
        let mut scores = Array2::zeros((spot_count, pca.axes.ncols()));
        for_each_block(scores.view_mut(), 2048, |rows, mut scores| {
            scores.assign(&pca.project_sparse(&normalize(counts.slice_outer(rows).to_owned())));
        });

        let transition = normalize_by_row(&symmetrized(
            &Space::from_sections(section)?.nearest(NEIGHBOR_COUNT).to_matrix(),
        ));
        let weights = depths.view().insert_axis(Axis(1));
        // The last column diffuses the depths, which normalise the depth-weighted means.
        let mut sums = concatenate![Axis(1), &scores * &weights, weights];
        let width = scores.ncols();
        let mut columns =
            Array2::zeros((spot_count, (1 + DIFFUSION_STEP_COUNTS.len()) * width + 1));
        columns.slice_mut(s![.., ..width]).assign(&scores);
        columns.slice_mut(s![.., -1..]).assign(&weights.ln());
        for (step_count, first_column) in
            DIFFUSION_STEP_COUNTS.into_iter().zip((width..).step_by(width.max(1)))
        {
            sums = diffuse(&transition, sums, step_count);
            Zip::from(columns.slice_mut(s![.., first_column..first_column + width]).rows_mut())
                .and(sums.rows())
                .par_for_each(|mut means, sums| {
                    means.zip_mut_with(&sums.slice(s![..width]), |mean, sum| {
                        *mean = sum / sums[width].max(1e-6)
                    });
                });
        }
        Ok(columns)
    }
}

/// A basis of the centred predictors that is orthonormal under `weights`.
fn whiten(mut predictors: Array2<f32>, weights: &Array1<f32>) -> Array2<f32> {
    predictors -= &(weights.dot(&predictors) / weights.sum());
    let weighted = &predictors * &weights.sqrt().insert_axis(Axis(1));
    let Eigen { values, vectors } = Eigen::decompose(
        compute_gram_matrix(weighted.view(), &vec![0.0; predictors.ncols()]).view(),
    );
    let scales =
        values.mapv(|value| if value > 1e-7 * values[0] { value.sqrt().recip() } else { 0.0 });
    matmul(predictors.view(), (vectors * scales).mapv(|value| value as f32).view())
}

/// Steps 1 and 2: the predicted rates, spots × genes.
fn predict_rates(
    counts: &SparseMatrix,
    basis: ArrayView2<f32>,
    depths: &Array1<f32>,
) -> Array2<f32> {
    let (gene_count, width, total) = (counts.cols(), basis.ncols(), f64::from(depths.sum()));
    // A rate times its depth is a count, so the coefficients are `countsᵀ · basis`.
    let coefficients = multiply_transposed(counts, basis);
    let sums =
        column_sums(counts, |spot, _, count| [count, count * count / f64::from(depths[spot])]);
    let mut standardized = coefficients.clone();
    for (mut row, [sum, square_sum]) in standardized.rows_mut().into_iter().zip(&sums) {
        let residual_sum_of_squares = square_sum - sum * sum / total - f64::from(row.dot(&row));
        row /= (residual_sum_of_squares / counts.rows().saturating_sub(width).max(1) as f64)
            .sqrt()
            .max(1e-12) as f32;
    }
    // Noise alone gives each direction a variance of about 1 over the genes. The Wiener filter subtracts it, with a
    // margin for the spread of sample eigenvalues.
    let Eigen { values, vectors } = Eigen::decompose(
        (compute_gram_matrix(standardized.view(), &vec![0.0; width]) / gene_count as f64).view(),
    );
    let noise_variance = 1.0 + (width as f64 / gene_count as f64).sqrt();
    let filter = (&vectors
        * &values.mapv(|value| 1.0 - noise_variance / value.max(noise_variance)))
        .dot(&vectors.t());
    let coefficients = filter.mapv(|value| value as f32).dot(&coefficients.t());

    let means: Array1<f32> = sums.iter().map(|[sum, _]| (sum / total) as f32).collect();
    let mut rates = Array2::zeros((counts.rows(), gene_count));
    for_each_block(rates.view_mut(), 96, |spots, mut block| {
        matmul_add(basis.slice(s![spots, ..]), coefficients.view(), 0.0, block.view_mut());
        block.zip_mut_with(&means, |rate, mean| {
            *rate = (*rate + mean).max(MIN_RELATIVE_RATE * mean)
        });
    });
    rates
}

/// `countsᵀ · basis`, in blocks of spots, so that the whole matrix is never transposed.
fn multiply_transposed(counts: &SparseMatrix, basis: ArrayView2<f32>) -> Array2<f32> {
    let multiply_block = |rows: std::ops::Range<usize>| {
        let by_gene = counts.slice_outer(rows.clone()).transpose_view().to_other_storage();
        sparse_matmul(&by_gene, basis.slice(s![rows, ..]))
    };
    reduce_blocks(0..counts.rows(), 2048, &multiply_block, &|a, b| a + b)
}

/// Steps 3 and 4, in place.
fn update_and_normalize(rates: &mut Array2<f32>, counts: &SparseMatrix, depths: &Array1<f32>) {
    // For predicted means `m`, `Σ ((count − m)² − count)` estimates `dispersion · Σ m²`.
    let excess = column_sums(counts, |spot, gene, count| {
        [count * (count - 1.0 - 2.0 * f64::from(rates[(spot, gene)] * depths[spot]))]
    });
    let sum_block = |spots: std::ops::Range<usize>| {
        let mut square_sums = Array1::<f64>::zeros(counts.cols());
        for (row, depth) in spots.map(|spot| (rates.row(spot), depths[spot])) {
            square_sums.zip_mut_with(&row, |sum, rate| *sum += f64::from(rate * depth).powi(2));
        }
        square_sums
    };
    let square_sums = reduce_blocks(0..counts.rows(), 1024, &sum_block, &|a, b| a + b);
    let dispersions: Vec<f32> = excess
        .iter()
        .zip(&square_sums)
        .map(|([excess], square_sum)| (1.0 + excess / square_sum.max(1e-30)).max(0.0) as f32)
        .collect();

    for_each_block(rates.view_mut(), 32, |spots, mut block| {
        for (spot, row) in spots.zip(block.rows_mut()) {
            let (row, depth) = (row.into_slice().expect("standard layout"), depths[spot]);
            for (rate, dispersion) in row.iter_mut().zip(&dispersions) {
                *rate = *rate * depth / (1.0 + dispersion * *rate * depth);
            }
            sparse::iter_row(counts, spot)
                .for_each(|(gene, count)| row[gene] *= 1.0 + dispersions[gene] * count);
            // `P(count > 0)` times the log-normalised value of `E[count | count > 0]`.
            let scale = TARGET_DEPTH as f32 / depth;
            vectorized!(for mean in row {
                let detection_probability = 1.0 - simd::exp(-*mean);
                *mean = detection_probability
                    * simd::ln_1p(scale * (*mean / detection_probability.max(1e-4)).max(1.0));
            });
        }
    });
}
