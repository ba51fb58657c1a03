//! Gene selection, normalisation and scaling of sparse count matrices, spots × genes.
//!
//! The functions follow scanpy's names and reproduce its results. They preserve sparsity, so every step takes
//! `O(entries)` time. [`FeatureParams`] combines them into the pipeline of GraphST and stCluster.

mod features;
mod gene_match;
mod loess;
mod moments;
mod normalize;
mod variable_genes;

pub use features::{FeatureParams, Features};
pub use gene_match::{GeneMatch, GeneMatchError, find_genes};
pub use loess::Fallback;
pub use moments::{Moments, column_sums};
pub use normalize::{TARGET_DEPTH, log_normalize, scale};
pub use variable_genes::{VariableGenes, highly_variable_genes};
