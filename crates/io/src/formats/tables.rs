//! Reads a dense table of counts with a table of positions: MERSCOPE, CosMx, seqFISH, Slide-seq, or a generic table.

use std::path::Path;

use rustc_hash::FxHashSet;
use tissuegraph_anndata::{AnnData, ColumnValues, DataFrame, Element, intern_labels};
use tissuegraph_data::Platform;

use super::companions::Companion;
use super::spot_table::{SPOT_KEYS, SpotTableExt, list_key_names, read_spot_table};
use super::totals::ensure_no_totals;
use super::{ReadContext, stereo_seq};
use crate::conventions::StudyMetadataExt;
use crate::conventions::features::{CONTROL, FEATURE_TYPES, GENE, is_control};
use crate::conventions::positions::is_coordinate;
use crate::error::{Result, SampleError, TableError, WithPath};
use crate::join::JoinExt;
use crate::names::is_same_name;
use crate::text::{DelimitedTable, is_text, read_counts, read_table};

const GENE_KEYS: [&str; 7] =
    ["gene", "genes", "gene_id", "gene_name", "symbol", "feature", "features"];
const TEXT_ANNOTATIONS: [&str; 4] = ["cell_type", "label", "sample", "description"];
/// Metadata columns that segmentation tools, scanpy, Seurat and pandas write next to a spot's counts.
const METADATA_COLUMNS: &str = "area cell_area nucleus_area volume fov in_tissue array_row array_col \
    total_counts transcript_counts n_counts n_genes n_genes_by_counts pct_counts_mt nCount_RNA \
    nFeature_RNA nCount_Spatial nFeature_Spatial percent.mt cluster leiden louvain seurat_clusters \
    cell_type label sample batch Unnamed:0";

pub fn read_merscope(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let table = DelimitedTable::open(path)?;
    let key = find_key_column(&table);
    let mut data = read_count_table(path, table, &[key], true, |_| true, context)?;
    if let Some(cells) = Companion::CELL_METADATA.find_sibling(path) {
        context.read(&cells, |path| data.join_spot_file(path))?;
    }
    annotate_controls(data, Platform::Merscope)
}

pub fn read_cosmx(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    // Cell ids restart in each field of view.
    let find_keys = |table: &DelimitedTable| {
        Result::<_>::Ok([table.require_column(&["cell_ID"])?, table.require_column(&["fov"])?])
    };
    let table = DelimitedTable::open(path)?;
    let cell_keys = find_keys(&table)?;
    // Cell 0 has the transcripts of a field of view that are not assigned to a cell.
    let mut data =
        read_count_table(path, table, &cell_keys, true, |name| !name.starts_with("0_"), context)?;
    if let Some(cells) = Companion::CELL_METADATA.find_sibling(path) {
        context.read(&cells, |path| {
            let table = DelimitedTable::open(path)?;
            let keys = find_keys(&table)?;
            data.join_spot_table(&read_table(table, &keys)?)
        })?;
    }
    annotate_controls(data, Platform::Cosmx)
}

/// Reads Spatial Genomics' output, in which both tables identify a cell by its segmentation `label`. Without the
/// table of cells, the file is read as a generic table.
pub fn read_seqfish(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let Some(cells) = Companion::SEQFISH_CELLS.find_sibling(path) else {
        return read_generic_table(path, context);
    };
    let find_key = |table: &DelimitedTable| {
        table.find_column(&["label", ""]).unwrap_or_else(|| find_key_column(table))
    };
    let table = DelimitedTable::open(path)?;
    let key = find_key(&table);
    let mut data = read_count_table(path, table, &[key], true, |_| true, context)?;
    context.read(&cells, |path| {
        let table = DelimitedTable::open(path)?;
        let key = find_key(&table);
        data.join_spot_table(&read_table(table, &[key])?)
    })?;
    Ok(data)
}

pub fn read_generic_table(path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let table = DelimitedTable::open(path)?;
    if stereo_seq::is_gem(&table) {
        return stereo_seq::read_gem(path, context);
    }
    let key = find_key_column(&table);
    let positions_path = Companion::POSITIONS.find_sibling(path);
    let read_spots = |path: &Path| {
        let (rows, columns) = list_axis_names(&table, key);
        read_spot_table(path, &[rows, columns].concat()).with_path(path)
    };
    let table_path = positions_path.as_ref().or(context.options.obs.first());
    let known_spots = table_path.map(|path| read_spots(path)).transpose()?;
    let spots_in_rows = infer_spots_in_rows(&table, key, known_spots.as_ref())?;
    if !spots_in_rows && table.find_column(&["x"]).is_some() && table.find_column(&["y"]).is_some()
    {
        return Err(TableError::LongFormat.into());
    }
    let mut data = read_count_table(path, table, &[key], spots_in_rows, |_| true, context)?;
    if let Some((path, spots)) = positions_path.zip(known_spots) {
        context.read(&path, |_| data.join_spot_table(&spots))?;
        data.record_bead_platform(&path);
    }
    Ok(data)
}

fn has_text(table: &DelimitedTable, column: usize) -> bool {
    table.second_row.get(column).is_some_and(|field| is_text(field))
}

/// The index column: the one with a conventional name, else the first with text, else the first.
fn find_key_column(table: &DelimitedTable) -> usize {
    let find_text_column = || (0..table.header.len()).find(|&column| has_text(table, column));
    table
        .find_column(&SPOT_KEYS)
        .or_else(|| table.find_column(&GENE_KEYS))
        .or_else(find_text_column)
        .unwrap_or(0)
}

/// The names of the first rows, and the names of the columns.
fn list_axis_names(table: &DelimitedTable, key: usize) -> (Vec<String>, Vec<String>) {
    let rows = if key == 0 {
        &table.first_names[..]
    } else {
        table.second_row.get(key..=key).unwrap_or_default()
    };
    (rows.to_vec(), [&table.header[..key], &table.header[key + 1..]].concat())
}

/// Infers the orientation from the names in the table of `spots`, else from the index column's name, else from which
/// names look like barcodes.
fn infer_spots_in_rows(
    table: &DelimitedTable,
    key: usize,
    spots: Option<&DataFrame>,
) -> Result<bool> {
    let (rows, columns) = list_axis_names(table, key);
    let infer_from_names = |is_spot: &dyn Fn(&String) -> bool| {
        let (in_rows, in_columns) = (rows.iter().any(is_spot), columns.iter().any(is_spot));
        (in_rows != in_columns).then_some(in_rows)
    };
    let names = spots.map(DataFrame::read_index).transpose()?.unwrap_or_default();
    let names: FxHashSet<_> = names.iter().collect();
    let is_index_named =
        |keys: &[&str]| keys.iter().any(|name| is_same_name(name, &table.header[key]));
    let is_barcode = |name: &String| {
        name.split(|character| !"ACGT".contains(character)).any(|run| run.len() >= 10)
    };
    let has_coordinates = columns.iter().any(|name| is_coordinate(name));
    if is_index_named(&["path"]) || columns.iter().any(|name| is_same_name(name, "path")) {
        return Err(SampleError::UnexpectedSheet.into());
    }
    infer_from_names(&|name| names.contains(name))
        .or(is_index_named(&GENE_KEYS).then_some(false))
        .or((is_index_named(&SPOT_KEYS) || has_coordinates).then_some(true))
        .or_else(|| infer_from_names(&is_barcode))
        .ok_or_else(|| TableError::AmbiguousOrientation.into())
}

/// Reads the counts. Columns of text, coordinates or conventional metadata become annotations of the rows.
fn read_count_table(
    path: &Path,
    table: DelimitedTable,
    keys: &[usize],
    spots_in_rows: bool,
    keep: impl Fn(&str) -> bool + Sync,
    context: &mut ReadContext,
) -> Result<AnnData> {
    let mut header = table.header.clone();
    let non_key_columns =
        (0..header.len()).filter(|column| !keys.contains(column) && !header[*column].is_empty());
    let has_positions =
        spots_in_rows && header.iter().filter(|name| is_coordinate(name)).count() >= 2;
    let (annotation_columns, count_columns): (Vec<_>, Vec<_>) =
        non_key_columns.partition(|&column| {
            (has_positions && is_coordinate(&header[column]))
                || (spots_in_rows && is_metadata_column(&header[column]))
                || is_text_annotation(&table, column)
        });
    let parsed = read_counts(table, keys, &count_columns, keep)?;
    if parsed.missing_count > 0 {
        context.notes.push(
            format!("{} empty fields among the counts are read as 0", parsed.missing_count).into(),
        );
    }
    ensure_no_totals(&parsed.names)?;
    ensure_no_totals(&header)?;
    let mut rows = DataFrame::from_names(parsed.names);
    if !annotation_columns.is_empty() {
        let mut table = DelimitedTable::open(path)?;
        count_columns.iter().for_each(|&column| table.header[column].clear());
        rows.join(&read_table(table, keys)?)?;
    }
    let columns = DataFrame::from_names(
        count_columns.iter().map(|&column| std::mem::take(&mut header[column])).collect(),
    );
    Ok(match spots_in_rows {
        true => AnnData::new(Some(parsed.rows.finish(columns.len())?.into()), rows, columns),
        false => {
            AnnData::new(Some(parsed.rows.finish_transposed(columns.len())?.into()), columns, rows)
        }
    })
}

fn is_metadata_column(name: &str) -> bool {
    METADATA_COLUMNS.split_whitespace().any(|conventional| is_same_name(conventional, name))
}

/// Whether a column contains text and has a name that no gene or spot has. Text in any other column is a mistyped
/// count, and treating it as an annotation would silently drop that gene.
fn is_text_annotation(table: &DelimitedTable, column: usize) -> bool {
    let is_named =
        |keys: &[&str]| keys.iter().any(|name| is_same_name(name, &table.header[column]));
    has_text(table, column)
        && (is_named(&TEXT_ANNOTATIONS) || is_named(&list_key_names()) || is_named(&GENE_KEYS))
}

fn annotate_controls(mut data: AnnData, platform: Platform) -> Result<AnnData> {
    let feature_types = intern_labels(
        data.var
            .read_index()?
            .iter()
            .map(|name| Some(if is_control(name) { CONTROL } else { GENE })),
    );
    data.x.iter_mut().for_each(Element::compact_counts);
    data.var.columns.insert(FEATURE_TYPES.into(), ColumnValues::Labels(feature_types).into());
    data.update_metadata(|metadata| metadata.platform = Some(platform));
    Ok(data)
}
