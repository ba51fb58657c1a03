//! Distinguishes genes from control probes and antibodies.

use tissuegraph_anndata::DataFrame;

use crate::error::Result;
use crate::names::{FindColumn, is_same_name};

/// The column of `var` and its values, as scanpy and 10x name them.
pub const FEATURE_TYPES: &str = "feature_types";
pub const GENE: &str = "Gene Expression";
pub const CONTROL: &str = "Negative Control";
/// The column of `var` that marks the genes which all samples measured.
pub const SHARED: &str = "shared";

/// Whether a name is that of a MERSCOPE, CosMx or Xenium control, a deprecated probe or an ERCC spike-in.
pub fn is_control(name: &str) -> bool {
    const PREFIXES: [&str; 16] = [
        "blank-",
        "blank_",
        "blank.",
        "blank ",
        "negprb",
        "negative",
        "negcontrol",
        "systemcontrol",
        "falsecode",
        "unassignedcodeword",
        "deprecatedcodeword",
        "intergenic_region",
        "deprecated_",
        // Spike-ins are ERCC-00002 and so on; ERCC1 to ERCC8 are genes.
        "ercc-0",
        "ercc_0",
        "ercc.0",
    ];
    let has_prefix = |prefix: &&str| {
        name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    PREFIXES.iter().any(has_prefix)
}

/// The rows of `var` that are genes, by feature type and by name: Cell Ranger gives spike-ins and deprecated probes
/// the feature type of genes.
pub fn list_genes(var: &DataFrame) -> Result<Vec<usize>> {
    let names = var.read_index()?;
    let mut rows: Vec<_> = (0..names.len()).filter(|&row| !is_control(&names[row])).collect();
    if let Some((column, _)) = var.find_column(&[FEATURE_TYPES, "feature_type"]) {
        let types = var.read_column(column)?.into_labels();
        let is_gene: Vec<_> = types.names().iter().map(|name| is_same_name(name, GENE)).collect();
        if is_gene.contains(&true) {
            rows.retain(|&row| types.codes()[row].is_none_or(|code| is_gene[code as usize]));
        }
    }
    Ok(rows)
}
