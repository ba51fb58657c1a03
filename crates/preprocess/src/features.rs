//! The preprocessing pipeline from raw counts to the input features of GraphST and stCluster.

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, SparseMatrix, sparse};

use crate::{Moments, TARGET_DEPTH, highly_variable_genes, log_normalize, scale};

/// Scaled values are clipped to this maximum, as by scanpy's `max_value`.
const MAX_SCALED_VALUE: f32 = 10.0;

/// The preprocessing of GraphST and stCluster: select highly variable genes on the raw counts, normalise each spot to
/// a total of [`TARGET_DEPTH`] over all genes, apply `log1p` and, for GraphST, scale each gene to unit variance.
///
/// ```
/// use tissuegraph_data::{Context, ndarray::array, sparse};
/// use tissuegraph_preprocess::FeatureParams;
///
/// let counts = sparse::from_dense(array![[1.0, 3.0], [0.0, 2.0]].view());
/// let (features, matrix) = FeatureParams::default().fit(&counts, &Context::default());
/// assert_eq!(features.genes, [0, 1]);
/// assert!((matrix.to_dense()[(0, 0)] - 2501f32.ln()).abs() < 1e-5);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct FeatureParams {
    /// The number of highly variable genes to select. If the matrix has no more genes than this, all are selected.
    #[serde(rename = "genes")]
    pub gene_count: usize,
    /// Whether to divide each gene by its standard deviation and clip the result at 10.
    pub scale: bool,
}

impl Default for FeatureParams {
    fn default() -> Self {
        Self { gene_count: 3000, scale: false }
    }
}

/// Fitted preprocessing, which can be applied to other spots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features {
    /// The column indices of the selected genes.
    #[serde(rename = "genes")]
    pub genes: Vec<usize>,
    /// The standard deviation of each selected gene, if genes are scaled.
    #[serde(rename = "deviations")]
    pub standard_deviations: Option<Vec<f64>>,
}

impl FeatureParams {
    /// Returns the fitted preprocessing and the features of `counts`, spots × selected genes.
    pub fn fit(&self, counts: &SparseMatrix, context: &Context) -> (Features, SparseMatrix) {
        self.fit_including_genes(counts, &[], context)
    }

    /// As [`fit`](Self::fit), but also selects `required_genes`, whether or not they are highly variable.
    pub fn fit_including_genes(
        &self,
        counts: &SparseMatrix,
        required_genes: &[usize],
        context: &Context,
    ) -> (Features, SparseMatrix) {
        self.fit_selected_genes(
            counts,
            self.select_genes_including(counts, required_genes, context),
        )
    }

    /// As [`fit`](Self::fit), but on the distinct column indices `genes`, without gene selection.
    ///
    /// # Panics
    /// If an index in `genes` is not a column of `counts`.
    pub fn fit_selected_genes(
        &self,
        counts: &SparseMatrix,
        genes: Vec<usize>,
    ) -> (Features, SparseMatrix) {
        let mut features = Features { genes, standard_deviations: None };
        let mut matrix = features.apply(counts);
        if self.scale {
            let deviations = features
                .standard_deviations
                .insert(Moments::from_columns(&matrix).compute_standard_deviations());
            scale(&mut matrix, deviations, MAX_SCALED_VALUE);
        }
        (features, matrix)
    }

    /// The column indices of the highly variable genes, in ascending order.
    pub fn select_genes(&self, counts: &SparseMatrix, context: &Context) -> Vec<usize> {
        if counts.cols() <= self.gene_count {
            return (0..counts.cols()).collect();
        }
        let variable_genes = highly_variable_genes(counts, self.gene_count);
        if let Some(fallback) = variable_genes.fallback {
            context.progress.note(fallback.to_string().into());
        }
        variable_genes.to_sorted_indices()
    }

    /// The union of the highly variable genes and `required_genes`, in ascending order.
    pub fn select_genes_including(
        &self,
        counts: &SparseMatrix,
        required_genes: &[usize],
        context: &Context,
    ) -> Vec<usize> {
        let mut genes = [&self.select_genes(counts, context), required_genes].concat();
        genes.sort_unstable();
        genes.dedup();
        genes
    }
}

impl Features {
    /// The features of `counts`, whose columns must be the genes of the training data.
    ///
    /// # Panics
    /// If a selected gene is not a column of `counts`.
    pub fn apply(&self, counts: &SparseMatrix) -> SparseMatrix {
        let mut matrix = sparse::select_columns(counts, &self.genes);
        log_normalize(&mut matrix, &sparse::row_sums(counts), TARGET_DEPTH);
        if let Some(deviations) = &self.standard_deviations {
            scale(&mut matrix, deviations, MAX_SCALED_VALUE);
        }
        matrix
    }
}
