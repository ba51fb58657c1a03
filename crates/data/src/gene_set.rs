//! A named set of genes.

/// A named set of genes, such as a pathway.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneSet {
    /// The set's name.
    pub name: String,
    /// The names of its genes.
    pub genes: Vec<String>,
}
