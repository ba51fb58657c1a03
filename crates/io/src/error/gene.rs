//! Errors in genomes and in the genes that inputs share.

use tissuegraph_data::Hint;

use super::format_names;

/// The genes cannot be selected or matched between inputs.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum GeneError {
    #[error("the input has no genome \"{genome}\"; its genomes are: {}", format_names(.genomes))]
    UnknownGenome { genome: String, genomes: Vec<String> },
    #[error(
        "the genome \"{genome}\" cannot be selected from an input with raw, layers, varm or varp"
    )]
    GenomeNotSeparable { genome: String },
    /// `min_gene_count` is the gene count of the smallest sample.
    #[error(
        "the input has {} in common with the inputs before it (it has {}; the first has {}); give inputs of one species, with one kind of gene identifier",
        format_overlap(*.shared_count, *.min_gene_count), format_names(.examples), format_names(.first_input_examples)
    )]
    TooFewShared {
        shared_count: usize,
        min_gene_count: usize,
        examples: Vec<String>,
        first_input_examples: Vec<String>,
    },
}

fn format_overlap(shared_count: usize, min_gene_count: usize) -> String {
    match shared_count {
        0 => "no gene".into(),
        _ => format!("only {shared_count} of {min_gene_count} genes"),
    }
}

impl GeneError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::UnknownGenome { .. } => "choose one with {genome}",
            Self::GenomeNotSeparable { .. } => {
                "omit {genome}, or select the genes by var[\"genome\"] in anndata"
            }
            Self::TooFewShared { shared_count: 0, .. } => return None,
            Self::TooFewShared { .. } => "{missing_genes=exclude} analyses the common genes",
        }))
    }
}
