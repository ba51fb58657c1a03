//! Subsets a study's genes.

use std::mem::{replace, take};

use tissuegraph_anndata::{AnnData, Dict, Element};

use super::value_scale::find_max_value;
use super::{Study, counts};
use crate::conventions::{StatedScale, StudyMetadataExt};
use crate::error::{Result, WithPath};

/// The key of `uns` for a file's gene-indexed elements after `raw` has replaced them.
const PROCESSED_KEY: &str = "processed";

impl Study {
    /// Subsets the dataset and the file to `genes`, which are distinct indices into the dataset, in that order.
    ///
    /// If one of them is only in `raw`, then `X` and `var` become those of `raw`, and the file's own
    /// move to `uns["processed"]` with the layers, `varm` and `varp`.
    ///
    /// # Errors
    /// If a matrix of the file cannot be read.
    ///
    /// # Panics
    /// If an index is out of range.
    pub(super) fn subset_genes(&mut self, genes: &[usize]) -> Result<()> {
        let selection = &mut self.selection;
        let previous_count = Some(selection.dataset.gene_count())
            .filter(|&previous_count| previous_count > genes.len());
        self.data.update_metadata(|metadata| {
            metadata.original_gene_count = metadata.original_gene_count.or(previous_count)
        });
        let var_rows: Vec<_> = genes.iter().filter_map(|&gene| selection.columns[gene]).collect();
        selection.source_columns =
            genes.iter().map(|&gene| selection.source_columns[gene]).collect();
        selection.columns = (0..genes.len()).map(Some).collect();
        selection.dataset = selection.dataset.select_genes(genes);
        let stated_scale = self.data.read_metadata().value_scale;
        let stated_scale = stated_scale
            .filter(|stated| read_max_value(&self.data, &stated.matrix) == Some(stated.max_value));
        subset_genes(&mut self.data, &var_rows).with_path(&self.name)?;
        if var_rows.len() < genes.len() {
            promote_raw(&mut self.data, &selection.source_columns).with_path(&self.name)?;
        }
        // The stated scale still applies to the remaining genes, whose maximum may be lower.
        let stated_scale = stated_scale.and_then(|stated| {
            Some(StatedScale { max_value: read_max_value(&self.data, &stated.matrix)?, ..stated })
        });
        self.data.update_metadata(|metadata| metadata.value_scale = stated_scale);
        Ok(())
    }
}

fn read_max_value(data: &AnnData, key: &str) -> Option<f32> {
    let matrix = counts::select_matrix(data, Some(key), None).ok()?.matrix.to_shared_csr().ok()?;
    Some(find_max_value(&matrix))
}

/// Keeps the rows `genes` of `var`, and of every element that it indexes.
fn subset_genes(data: &mut AnnData, genes: &[usize]) -> Result<()> {
    for matrix in data.x.iter_mut().chain(data.layers.values_mut()) {
        *matrix = matrix.take(1, genes)?;
    }
    for entry in data.varm.values_mut() {
        *entry = entry.take(0, genes)?;
    }
    for pairs in data.varp.values_mut() {
        *pairs = pairs.take(0, genes)?.take(1, genes)?;
    }
    data.var = data.var.take(genes)?;
    Ok(())
}

/// Replaces `X` and `var` with these `genes` of `raw`.
fn promote_raw(data: &mut AnnData, genes: &[usize]) -> Result<()> {
    let Some((matrix, var)) = data.get_raw_matrix() else { return Ok(()) };
    let (matrix, var) = (matrix.take(1, genes)?, var.take(genes)?);
    let mut processed = Dict::from([("var".into(), replace(&mut data.var, var).into())]);
    processed.extend(data.x.replace(matrix).map(|x| ("X".into(), x)));
    for (name, dict) in
        [("layers", &mut data.layers), ("varm", &mut data.varm), ("varp", &mut data.varp)]
    {
        processed.insert(name.into(), Element::Dict(take(dict)));
    }
    let mut key = PROCESSED_KEY.to_owned();
    while data.uns.contains_key(&key) {
        key.push('_');
    }
    data.uns.insert(key, Element::Dict(processed));
    Ok(())
}
