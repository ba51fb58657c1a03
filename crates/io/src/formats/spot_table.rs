//! Reads and joins tables with one row for each spot.

use std::path::Path;

use tissuegraph_anndata::{AnnData, DataFrame};
use tissuegraph_data::Platform;

use super::{files, parquet};
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::{
    SPATIAL, find_coordinate_columns, is_coordinate, read_coordinate_columns,
};
use crate::error::Result;
use crate::join::JoinExt;
use crate::names::is_same_name;
use crate::text::{DelimitedTable, is_number, is_text, read_table};

/// The conventional names of a column of spot identifiers.
pub const SPOT_KEYS: [&str; 9] =
    ["barcode", "barcodes", "EntityID", "cell_id", "cell", "spot_id", "spot", "bead", "obs_names"];
/// The conventional names of an index column of any table.
const ROW_KEYS: [&str; 3] = ["index", "id", "name"];

const VISIUM_COLUMNS: [&str; 6] =
    ["barcode", "in_tissue", "array_row", "array_col", "pxl_row_in_fullres", "pxl_col_in_fullres"];

/// The possible names of the index column of a table of spots, the most specific first.
pub fn list_key_names() -> Vec<&'static str> {
    [&SPOT_KEYS[..], &ROW_KEYS].concat()
}

/// Reads a table that will be joined to `spots`. Its header is optional.
pub fn read_spot_table(path: &Path, spots: &[String]) -> Result<DataFrame> {
    if files::get_lowercase_name(path).ends_with(".parquet") {
        return parquet::read_parquet(path, &list_key_names());
    }
    let mut table = merge_header_rows(DelimitedTable::open(path)?, spots)?;
    let is_data = starts_with_numbers(&table);
    if is_data || spots.contains(&table.header[0]) {
        table = match table.header.len() {
            6 if is_data => table.without_header(&VISIUM_COLUMNS),
            3 | 4 if is_data => table.without_header(&["barcode", "x", "y", "z"]),
            _ => table.without_header(&["barcode"]),
        };
    }
    let key = find_key_column(&table, spots);
    read_table(table, &[key])
}

/// If the table has two header rows, keeps the one with the column names. Spreadsheets and pandas put column groups
/// above it, and the Single Cell Portal puts column types below it.
fn merge_header_rows(table: DelimitedTable, spots: &[String]) -> Result<DelimitedTable> {
    let second_row = &table.second_row;
    let has_field = |word| second_row.iter().any(|field| is_same_name(field, word));
    let has_types = has_field("type") && (has_field("numeric") || has_field("group"));
    let has_names = second_row.iter().filter(|field| is_coordinate(field)).count() >= 2;
    if !(has_types || has_names) || second_row.iter().any(|field| spots.contains(field)) {
        return Ok(table);
    }
    let upper_header = table.header.clone();
    let mut table = table.skip_header()?;
    for (name, upper_name) in table.header.iter_mut().zip(upper_header) {
        if has_types || name.is_empty() {
            *name = upper_name;
        }
    }
    Ok(table)
}

/// Whether the first row is data: a name followed by numbers. Numbers are column names, such as those of clusters, if
/// the first field is empty or a conventional name of an index column.
fn starts_with_numbers(table: &DelimitedTable) -> bool {
    let other_fields = &table.header[1..];
    !table.header[0].is_empty()
        && !list_key_names().iter().any(|name| table.find_column(&[name]) == Some(0))
        && other_fields.iter().any(|field| is_number(field))
        && !other_fields.iter().any(|field| is_text(field))
}

/// The index column. Any integer may equal a spot's name, so a conventional column name takes precedence over a
/// matching value.
fn find_key_column(table: &DelimitedTable, spots: &[String]) -> usize {
    const MAX_SEARCHED_COLUMNS: usize = 100;
    let get_first_value = |column: usize| table.second_row.get(column);
    let conventional_columns: Vec<_> =
        list_key_names().iter().filter_map(|name| table.find_column(&[name])).collect();
    let is_candidate = |&column: &usize| {
        column == 0 || get_first_value(column).is_some_and(|name| name.parse::<f64>().is_err())
    };
    let other_columns = (0..table.header.len().min(MAX_SEARCHED_COLUMNS)).filter(is_candidate);
    let matches_spot =
        |&column: &usize| get_first_value(column).is_some_and(|name| spots.contains(name));
    conventional_columns
        .iter()
        .copied()
        .chain(other_columns)
        .find(matches_spot)
        .or(conventional_columns.first().copied())
        .unwrap_or(0)
}

/// Adds a vendor's table of spots to a tree.
pub trait SpotTableExt {
    /// Joins a vendor's table of spots by name, and stores its positions as scanpy does.
    fn join_spot_table(&mut self, table: &DataFrame) -> Result<Option<Vec<String>>>;

    /// Records the platform if the file name of `positions` is that of Slide-seq or Curio Seeker.
    fn record_bead_platform(&mut self, positions: &Path);

    /// As [`Self::join_spot_table`], from a file.
    fn join_spot_file(&mut self, path: &Path) -> Result<Option<Vec<String>>>;
}

impl SpotTableExt for AnnData {
    fn join_spot_table(&mut self, table: &DataFrame) -> Result<Option<Vec<String>>> {
        self.obs.join(table)?;
        let columns = find_coordinate_columns(&self.obs);
        if let Some(columns) = &columns {
            self.obsm.insert(SPATIAL.into(), read_coordinate_columns(&self.obs, columns)?.into());
        }
        Ok(columns)
    }

    fn record_bead_platform(&mut self, positions: &Path) {
        let is_slide_seq = files::get_lowercase_name(positions).contains("bead");
        self.update_metadata(|metadata| {
            metadata.platform = is_slide_seq.then_some(Platform::SlideSeq)
        });
    }

    fn join_spot_file(&mut self, path: &Path) -> Result<Option<Vec<String>>> {
        self.join_spot_table(&read_spot_table(path, &self.obs.read_index()?)?)
    }
}
