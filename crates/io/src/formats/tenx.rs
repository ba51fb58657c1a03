//! 10x Genomics matrices, as HDF5 or Matrix Market, and their spatial companion files.

use std::path::{Path, PathBuf};

use tissuegraph_anndata::{
    AnnData, Array, DataFrame, Element, Node, NodeContent, SparseArray, SparseFormat,
};
use tissuegraph_data::{Note, Platform};

use super::companions::Companion;
use super::files::{self, get_parent_directory};
use super::genomes::{GENOME, store_other_genome};
use super::spot_table::SpotTableExt;
use super::{ReadContext, segmented_cells, visium};
use crate::conventions::StudyMetadataExt;
use crate::conventions::features::FEATURE_TYPES;
use crate::error::{GeneError, Result, UnsupportedFormat, format_names, make_corrupt_error};
use crate::text::{DelimitedTable, read_matrix_market, read_table};

pub fn read_tenx_hdf5(root: &Node, path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    // Cell Ranger 3 has one group, `read_matrix_group`. Earlier versions have one for each genome.
    let groups = root.children().filter(|(_, group)| group.get("barcodes").is_some());
    let mut matrices: Vec<_> =
        groups.map(|(name, group)| Ok((name, read_matrix_group(group)?))).collect::<Result<_>>()?;
    let genomes: Vec<_> = matrices.iter().map(|&(name, _)| name.clone()).collect();
    context.has_genome = root.get("matrix").is_none();
    let genome = context.options.genome.as_ref().filter(|_| context.has_genome);
    let selected_index = match (genome, matrices.len()) {
        (_, 0) => {
            return Err(UnsupportedFormat::UnknownHdf5.into());
        }
        (None, 1) => 0,
        (Some(genome), _) => matrices
            .iter()
            .position(|(name, _)| *name == genome)
            .ok_or_else(|| GeneError::UnknownGenome { genome: genome.clone(), genomes })?,
        (None, matrix_count) => {
            let sum_counts = |(name, _): &(&String, _)| {
                Ok(root.get_array(&format!("{name}/data"))?.to_vec::<f64>()?.iter().sum())
            };
            let totals: Vec<f64> = matrices.iter().map(sum_counts).collect::<Result<_>>()?;
            let max_index = (0..matrix_count)
                .max_by(|&first, &second| totals[first].total_cmp(&totals[second]))
                .unwrap_or(0);
            let (name, genomes) = (matrices[max_index].0, format_names(&genomes));
            let message =
                format!("of the genomes {genomes}, {name} has the most counts and is used");
            context.notes.push(Note::with_hint(message, "{genome} chooses another"));
            max_index
        }
    };
    let (_, mut data) = matrices.remove(selected_index);
    matrices.into_iter().for_each(|(name, other)| store_other_genome(&mut data, name, other));
    add_spatial(data, path, context)
}

fn read_matrix_group(group: &Node) -> Result<AnnData> {
    let mut var = DataFrame::new(
        group.get_array("features/name").or_else(|_| group.get_array("gene_names"))?,
    );
    var.columns.extend(group.get_array("genes").ok().map(|ids| ("gene_ids".into(), ids.into())));
    let features = group.get("features");
    // In a probe matrix a feature is a probe, and its gene has a column of its own.
    let has_probes = group.get("features/gene_id").is_some();
    for (name, node) in features.into_iter().flat_map(Node::children) {
        let name = match name.as_str() {
            "name" | "_all_tag_keys" => continue,
            "id" if has_probes => "probe_ids",
            "id" | "gene_id" => "gene_ids",
            "feature_type" => FEATURE_TYPES,
            other => other,
        };
        if let NodeContent::Array(column) = &node.content
            && column.shape == [var.len()]
        {
            let mut column = Element::from(column.clone());
            if [FEATURE_TYPES, GENOME].contains(&name) {
                column = column.read_column()?.map_or(column, Element::from);
            }
            var.columns.insert(name.into(), column);
        }
    }
    let mut obs = DataFrame::new(group.get_array("barcodes")?);
    if group.get_array("barcodes")?.as_strings().is_none() {
        obs = DataFrame::from_names(obs.read_index()?.into_owned());
    }
    obs.columns.extend(
        group
            .get_array("filtered_barcodes")
            .ok()
            .map(|is_filtered| ("filtered_barcodes".into(), is_filtered.into())),
    );
    if group.get_array("shape")?.to_vec::<usize>()? != [var.len(), obs.len()] {
        return Err(make_corrupt_error(
            "the matrix's shape does not match the numbers of features and barcodes",
        ));
    }
    // A features × barcodes CSC matrix is a barcodes × features CSR matrix.
    let x = SparseArray::from_group(group, SparseFormat::Csr, (obs.len(), var.len()))?;
    let data = AnnData::new(Some(x.into()), obs, var);
    Ok(data.validate().map(|()| data)?)
}

pub fn read_matrix_market_directory(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let obs = context
        .read(&Companion::BARCODES.require_sibling(path, "barcodes.tsv")?, |path| {
            read_table(name_columns(DelimitedTable::open_list(path)?, &["barcode"]), &[0])
        })?;
    let var =
        context.read(&Companion::FEATURES.require_sibling(path, "features.tsv")?, |path| {
            let table =
                name_columns(DelimitedTable::open(path)?, &["gene_ids", "name", FEATURE_TYPES]);
            let name = usize::from(table.header.len() > 1);
            let mut var = read_table(table, &[name])?;
            if let Ok(ids) = var.read_column("gene_ids") {
                var.columns["gene_ids"] = Array::from_strings(ids.to_strings()).into();
            }
            Ok(var)
        })?;
    let x = read_matrix_market(path, (obs.len(), var.len()))?;
    add_spatial(AnnData::new(Some(x.into()), obs, var), path, context)
}

/// The path whose name has the matrix's sample and role, and the directory with the other outputs.
/// For `P1_filtered_feature_bc_matrix/matrix.mtx` they are that directory and its parent.
pub fn locate_outputs(matrix: &Path) -> Result<(PathBuf, PathBuf)> {
    let directory = get_parent_directory(matrix);
    let directory_name = files::get_lowercase_name(&std::path::absolute(&directory)?);
    if !(files::get_lowercase_name(matrix).ends_with(".mtx") && directory_name.contains("_matrix"))
    {
        return Ok((matrix.into(), directory));
    }
    let parent = get_parent_directory(&directory);
    let is_vendor_name = directory_name.ends_with("_matrix") && directory_name.contains("feature_");
    let has_name = is_vendor_name && files::extract_sample_name(matrix).is_empty();
    let sample_path = if has_name { std::path::absolute(directory)? } else { matrix.into() };
    Ok((sample_path, parent))
}

/// Names the columns of a 10x list. It has no header, unless it was rewritten by R or pandas.
fn name_columns(mut table: DelimitedTable, columns: &[&str]) -> DelimitedTable {
    let header_names = [
        "x",
        "V1",
        "barcode",
        "barcodes",
        "id",
        "gene",
        "genes",
        "gene_id",
        "gene_ids",
        "feature_id",
    ];
    if table.find_column(&header_names) != Some(0) {
        return table.without_header(columns);
    }
    table.header.iter_mut().zip(columns).for_each(|(name, column)| *name = column.to_string());
    table
}

/// Adds the spatial outputs of Space Ranger or Xenium from the matrix's directory.
fn add_spatial(mut data: AnnData, matrix: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let (matrix, directory) = &locate_outputs(matrix)?;
    let directories = [directory.join("spatial"), directory.clone()];
    let find_companion =
        |kind: Companion| directories.iter().find_map(|path| kind.find(matrix, path));
    if segmented_cells::has_cell_barcodes(&data)?
        && let Some(outlines) = find_companion(Companion::CELL_SEGMENTATIONS)
    {
        context.read(&outlines, |path| segmented_cells::add_centroids(&mut data, path))?;
        let image_directory = directories.iter().find(|path| path.is_dir()).unwrap_or(directory);
        let library = visium::Library::read(matrix, image_directory)?;
        library.store(&mut data, matrix, Platform::VisiumHd, context);
    } else if let Some(positions) = find_companion(Companion::TISSUE_POSITIONS) {
        visium::add_spatial_outputs(&mut data, matrix, &positions, context)?;
    } else if let Some(cells) = Companion::XENIUM_CELLS.find(matrix, directory) {
        let columns = context.read(&cells, |path| data.join_spot_file(path))?;
        data.update_metadata(|metadata| metadata.platform = columns.map(|_| Platform::Xenium));
    } else if let Some(table) = Companion::POSITIONS.find(matrix, directory) {
        context.read(&table, |path| data.join_spot_file(path))?;
        data.record_bead_platform(&table);
    }
    Ok(data)
}
