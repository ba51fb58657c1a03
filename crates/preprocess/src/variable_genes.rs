//! Highly variable gene selection by standardised variance: Stuart et al. 2019, scanpy's `seurat_v3` flavour.

use tissuegraph_data::SparseMatrix;

use crate::loess::{Fallback, fit_loess};
use crate::{Moments, column_sums};

/// Genes ranked by their variance relative to that of genes with the same mean.
#[derive(Clone, Debug, PartialEq)]
pub struct VariableGenes {
    /// The indices of the selected genes, by descending score. Ties are broken by the lower index.
    pub ranked_genes: Vec<usize>,
    /// Each gene's standardised variance: the variance of its counts, clipped at `mean + σ √n`, divided by the expected
    /// variance `σ²`.
    pub scores: Vec<f64>,
    /// Each gene's `log₁₀ σ²`, from the fitted mean–variance trend; 0 for a constant gene.
    pub expected_log_variances: Vec<f64>,
    /// The model that was used if the default LOESS fit was singular.
    pub fallback: Option<Fallback>,
}

impl VariableGenes {
    /// The indices of the selected genes, in ascending order.
    pub fn to_sorted_indices(&self) -> Vec<usize> {
        let mut selected = self.ranked_genes.clone();
        selected.sort_unstable();
        selected
    }
}

/// Selects the `gene_count` most variable genes from raw counts, in two passes over the entries.
pub fn highly_variable_genes(counts: &SparseMatrix, gene_count: usize) -> VariableGenes {
    let Moments { means, variances } = Moments::from_columns(counts);
    let nonconstant_genes: Vec<usize> =
        (0..counts.cols()).filter(|&gene| variances[gene] > 0.0).collect();
    let points: Vec<_> = nonconstant_genes
        .iter()
        .map(|&gene| (means[gene].log10(), variances[gene].log10()))
        .collect();
    let (fitted, fallback) = fit_loess(&points);
    let mut expected_log_variances = vec![0.0; counts.cols()];
    nonconstant_genes
        .iter()
        .zip(fitted)
        .for_each(|(&gene, fitted)| expected_log_variances[gene] = fitted);

    let spot_count = counts.rows() as f64;
    let clip_values: Vec<f64> = means
        .iter()
        .zip(&expected_log_variances)
        .map(|(mean, &log_variance)| mean + (10f64.powf(log_variance) * spot_count).sqrt())
        .collect();
    let sums = column_sums(counts, |_, gene, count| {
        [count.min(clip_values[gene]), count.min(clip_values[gene]).powi(2)]
    });
    let compute_score = |gene: usize| {
        let ([sum, sum_of_squares], mean) = (sums[gene], means[gene]);
        (spot_count * mean * mean + sum_of_squares - 2.0 * mean * sum)
            / ((spot_count - 1.0).max(1.0) * 10f64.powf(expected_log_variances[gene]))
    };
    let scores: Vec<f64> = (0..counts.cols()).map(compute_score).collect();
    let mut ranked_genes: Vec<usize> = (0..counts.cols()).collect();
    ranked_genes.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    ranked_genes.truncate(gene_count);
    VariableGenes { ranked_genes, scores, expected_log_variances, fallback }
}
