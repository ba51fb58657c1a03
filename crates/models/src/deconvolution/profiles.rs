//! The expression profiles of the reference's cell types. Each cell is normalised to sum 1, so its depth is no
//! weight.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use tissuegraph_clustering::{ClusterMethod, ClusterParams};
use tissuegraph_data::{Context, Labels, Seed, SparseMatrix, sparse};
use tissuegraph_linalg::Pca;

use super::DeconvolutionParams;
use crate::error::{Result, ensure_min_count};

/// Larger types are subsampled to this many cells.
const MAX_CELLS_PER_TYPE: usize = 2000;
/// The maximum over all types, unless there are more types. With the background, they fill six SIMD vectors.
const MAX_PROFILE_COUNT: usize = 95;
/// A type gets at most one profile for this many cells.
const MIN_CELLS_PER_PROFILE: usize = 25;
/// The weight, in cells, of the prior that shrinks a profile towards its type's mean.
const PRIOR_CELL_COUNT: f32 = 8.0;
/// The number of principal components in which a type is subclustered.
const COMPONENT_COUNT: usize = 8;

/// The profiles over the marker genes, grouped by type.
pub(super) struct Profiles {
    /// The marker genes by rank, as indices into the shared genes.
    pub genes: Vec<usize>,
    /// Types × genes: each type's mean.
    pub means: Array2<f32>,
    /// Profiles × genes.
    pub values: Array2<f32>,
    /// Each profile's fraction of its type's cells.
    pub cell_fractions: Vec<f32>,
    /// Each type's label and its range of profiles.
    pub types: Vec<(usize, std::ops::Range<usize>)>,
}

/// A random sample of the cells of one label.
struct CellSample {
    label: usize,
    /// Cells × shared genes; each row sums to 1.
    rates: SparseMatrix,
    /// The number of cells times their median depth.
    total_count: f32,
}

impl Profiles {
    pub fn fit(
        counts: &SparseMatrix,
        labels: &Labels,
        shared_genes: &[usize],
        params: &DeconvolutionParams,
        seed: Seed,
    ) -> Result<Self> {
        let groups = labels.group_rows();
        let draw_cells =
            |label: usize| CellSample::draw(counts, label, &groups[label], shared_genes, seed);
        // Each type is sampled twice, so that few types are in memory at once.
        let compute_type_mean =
            |label| draw_cells(label).map(|cells| (label, compute_row_mean(&cells.rates)));
        let (present_labels, means): (Vec<usize>, Vec<_>) =
            (0..groups.len()).into_par_iter().filter_map(compute_type_mean).unzip();
        ensure_min_count(2, "labels with counts in the shared genes", present_labels.len())?;
        let means =
            Array2::from_shape_fn((present_labels.len(), shared_genes.len()), |(row, gene)| {
                means[row][gene]
            });
        let genes = select_markers(means.view(), params.gene_count);
        let means = means.select(Axis(1), &genes);
        let grand_mean = means.sum_axis(Axis(0)) / present_labels.len() as f32;

        let max_profile_count =
            params.max_profile_count.min(MAX_PROFILE_COUNT / present_labels.len());
        let fit_type = |cells: CellSample| {
            // A gene that is undetected in a small sample must not have rate 0 in its type.
            let floor =
                &grand_mean * (1e-3 + shared_genes.len() as f32 / cells.total_count).min(0.2);
            let subtypes = fit_subtypes(
                &sparse::select_columns(&cells.rates, &genes),
                max_profile_count,
                seed,
            );
            (
                cells.label,
                subtypes
                    .into_iter()
                    .map(|(fraction, profile)| (fraction, profile + &floor))
                    .collect::<Vec<_>>(),
            )
        };
        let by_type: Vec<_> = present_labels
            .par_iter()
            .filter_map(|&label| draw_cells(label))
            .map(fit_type)
            .collect();

        // One common factor makes the mean profile sum to 1, so that abundances are in counts.
        let (mut values, mut cell_fractions, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for (label, subtypes) in by_type {
            types.push((label, cell_fractions.len()..cell_fractions.len() + subtypes.len()));
            cell_fractions.extend(subtypes.iter().map(|&(fraction, _)| fraction));
            values.extend(subtypes.into_iter().map(|(_, profile)| profile));
        }
        let values = Array2::from_shape_fn((cell_fractions.len(), genes.len()), |(row, gene)| {
            values[row][gene]
        });
        Ok(Self {
            genes,
            means: means / grand_mean.sum(),
            values: values / grand_mean.sum(),
            cell_fractions,
            types,
        })
    }
}

impl CellSample {
    fn draw(
        counts: &SparseMatrix,
        label: usize,
        cells: &[usize],
        shared_genes: &[usize],
        seed: Seed,
    ) -> Option<Self> {
        let sampled: Vec<usize> = seed
            .sample("reference cells", cells.len(), MAX_CELLS_PER_TYPE)
            .iter()
            .map(|&index| cells[index])
            .collect();
        let counts = sparse::select_columns(&sparse::select_rows(counts, &sampled), shared_genes);
        let mut depths: Vec<(usize, f64)> = sparse::row_sums(&counts)
            .into_iter()
            .enumerate()
            .filter(|&(_, depth)| depth > 0.0)
            .collect();
        let rates = sparse::from_rows((depths.len(), shared_genes.len()), |index, row| {
            let (cell, depth) = depths[index];
            row.extend(
                sparse::iter_row(&counts, cell)
                    .map(|(gene, count)| (gene as u32, count / depth as f32)),
            );
        });
        depths.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let total_count = (depths.get(depths.len() / 2)?.1 * depths.len() as f64) as f32;
        Some(Self { label, rates, total_count })
    }
}

fn compute_row_mean(matrix: &SparseMatrix) -> Array1<f32> {
    sum_rows(matrix, 0..matrix.rows()) / matrix.rows() as f32
}

fn sum_rows(matrix: &SparseMatrix, rows: impl Iterator<Item = usize>) -> Array1<f32> {
    let mut sums = Array1::zeros(matrix.cols());
    rows.flat_map(|row| sparse::iter_row(matrix, row))
        .for_each(|(gene, value)| sums[gene] += value);
    sums
}

/// At most `max_gene_count` expressed genes, ordered by their best rank in any type. A type ranks its genes by
/// `√rate · ln(rate / mean rate)`, which favours large fold changes and, sublinearly, high expression.
fn select_markers(means: ArrayView2<f32>, max_gene_count: usize) -> Vec<usize> {
    let grand_mean = means.sum_axis(Axis(0)) / means.nrows() as f32;
    let mut genes: Vec<usize> =
        (0..grand_mean.len()).filter(|&gene| grand_mean[gene] > 0.0).collect();
    let mut best_rank = vec![usize::MAX; grand_mean.len()];
    for mean in means.rows() {
        let scores = mean.sqrt() * (&mean / &grand_mean + f32::MIN_POSITIVE).ln();
        genes.sort_unstable_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
        for (rank, &gene) in genes.iter().enumerate() {
            best_rank[gene] = best_rank[gene].min(rank);
        }
    }
    genes.sort_unstable_by_key(|&gene| (best_rank[gene], gene));
    genes.truncate(max_gene_count);
    genes
}

/// Up to `max_profile_count` k-means clusters of one type, each as its fraction of the cells and its profile.
fn fit_subtypes(
    rates: &SparseMatrix,
    max_profile_count: usize,
    seed: Seed,
) -> Vec<(f32, Array1<f32>)> {
    let (cell_count, mean) = (rates.rows(), compute_row_mean(rates));
    let run_k_means = |count: usize| {
        let square_roots = rates.map(|rate| rate.sqrt());
        let scores =
            Pca::fit_sparse(&square_roots, COMPONENT_COUNT, seed).project_sparse(&square_roots);
        let kmeans = ClusterParams::default().method(ClusterMethod::Kmeans).count(count);
        // k-means fails on identical cells, for which one profile suffices.
        kmeans.fit(scores.view(), &Context::default().seed(seed)).ok()
    };
    let Some(clusters) = Some(max_profile_count.min(cell_count / MIN_CELLS_PER_PROFILE))
        .filter(|&count| count > 1)
        .and_then(run_k_means)
    else {
        return vec![(1.0, mean)];
    };
    let compute_profile = |members: Vec<usize>| {
        let size = members.len() as f32;
        let sum = sum_rows(rates, members.into_iter());
        (size / cell_count as f32, (sum + &mean * PRIOR_CELL_COUNT) / (size + PRIOR_CELL_COUNT))
    };
    Labels::from_clusters(&clusters.labels).group_rows().into_iter().map(compute_profile).collect()
}
