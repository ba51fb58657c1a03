//! Genome selection for matrices with the features of several genomes, such as a xenograft's.

use tissuegraph_anndata::{AnnData, DataFrame, Dict, Element, intern_labels};
use tissuegraph_data::{Labels, Note};

use super::ReadContext;
use crate::error::{GeneError, Result, format_names};

/// The column of `var`, as Cell Ranger and scanpy name it.
pub const GENOME: &str = "genome";

/// Stores a matrix that is not analysed in `uns["other_genomes"]`.
pub fn store_other_genome(data: &mut AnnData, genome: &str, other: AnnData) {
    let x = other.x.unwrap_or(Element::Null);
    let parts = [("X", x), ("obs", other.obs.into()), ("var", other.var.into())];
    let parts = Dict::from(parts.map(|(key, part)| (key.into(), part)));
    data.insert_uns(&["other_genomes"], genome, Element::Dict(parts));
}

/// Keeps the features of the requested genome, and those without a genome, such as antibodies.
pub fn select_genome(data: &mut AnnData, context: &mut ReadContext) -> Result<()> {
    let genomes = get_feature_genomes(&data.var)?;
    let Some(requested) = context.options.genome.as_deref() else {
        if genomes.names().len() > 1 {
            let message = format!("the genes of {} are all used", format_names(genomes.names()));
            context.notes.push(Note::with_hint(message, "{genome} selects one genome"));
        }
        return Ok(());
    };
    match genomes.names() {
        [] => context
            .notes
            .push(Note::with_hint("the input names no genome", "{genome} has no effect")),
        names if names.iter().all(|name| name != requested) => {
            let (genome, genomes) = (requested.into(), names.to_vec());
            return Err(GeneError::UnknownGenome { genome, genomes }.into());
        }
        [_] => {}
        _ if data.raw.is_some() || data.layers.len() + data.varm.len() + data.varp.len() > 0 => {
            return Err(GeneError::GenomeNotSeparable { genome: requested.into() }.into());
        }
        names => {
            let take_features = |keep: &dyn Fn(Option<&str>) -> bool| -> Result<_> {
                let rows = genomes.iter().enumerate().filter(|(_, genome)| keep(*genome));
                let rows: Vec<_> = rows.map(|(row, _)| row).collect();
                let x = data.x.as_ref().map(|x| x.take(1, &rows)).transpose()?;
                Ok(AnnData::new(x, DataFrame::new(data.obs.index.clone()), data.var.take(&rows)?))
            };
            let others = (names.iter().filter(|name| *name != requested))
                .map(|name| Ok((name, take_features(&|genome| genome == Some(name))?)))
                .collect::<Result<Vec<_>>>()?;
            let selected = take_features(&|genome| genome.is_none_or(|name| name == requested))?;
            (data.x, data.var) = (selected.x, selected.var);
            others.into_iter().for_each(|(name, other)| store_other_genome(data, name, other));
        }
    }
    Ok(())
}

/// Each feature's genome. Matrix Market output has no such column, but with several genomes its
/// ids have a prefix that is padded to one length: `GRCh38_ENSG…` and `mm10___ENSMUSG…`.
fn get_feature_genomes(var: &DataFrame) -> Result<Labels> {
    if let Ok(genomes) = var.read_column(GENOME) {
        let genomes = genomes.into_labels();
        return Ok(intern_labels(
            genomes.iter().map(|genome| genome.filter(|name| !name.is_empty())),
        ));
    }
    let ids = var.read_column("gene_ids").map(|ids| ids.to_strings()).unwrap_or_default();
    let prefixes =
        intern_labels(ids.iter().map(|id| Some(id.split_once("_ENS")?.0.trim_end_matches('_'))));
    Ok(intern_labels(ids.iter().map(|id| {
        let is_prefix =
            |name: &&String| id.strip_prefix(*name).is_some_and(|id| id.starts_with('_'));
        prefixes.names().iter().filter(is_prefix).max_by_key(|name| name.len())
    })))
}
