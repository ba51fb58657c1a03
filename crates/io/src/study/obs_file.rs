//! Joins external tables of `obs` columns.

use std::path::Path;

use rustc_hash::FxHashSet;
use tissuegraph_anndata::{AnnData, DataFrame, Element};
use tissuegraph_data::ndarray::Array2;
use tissuegraph_data::{Column, Labels};

use super::{Study, samples};
use crate::ReadOptions;
use crate::error::{Result, SampleError, TableError, WithPath};
use crate::formats::read_spot_table;
use crate::join::{JoinExt, match_rows};
use crate::names::FindColumn;
use crate::text::{DelimitedTable, read_table};

/// The table's columns, with a row for each spot of `data`. If barcodes repeat between samples, the table's sample
/// column is part of the join key.
fn read_joined_columns(
    data: &AnnData,
    path: &Path,
    sample_key: Option<&str>,
) -> Result<Vec<(String, Element)>> {
    let spots = data.obs.read_index()?;
    let mut table = read_spot_table(path, &spots)?;
    if let Some(key) = sample_key
        && let Some(columns) = read_sample_columns(data, path, key, &spots, &table)?
    {
        return Ok(columns);
    }
    let table_sample_column = sample_key.and_then(|key| table.find_column(&[key, samples::SAMPLE]));
    let rows = match sample_key.zip(table_sample_column.map(|(key, _)| key.clone())) {
        Some((spot_key, table_key)) => {
            let spot_samples = data.obs.read_column(spot_key)?.to_strings();
            let table_samples = table.read_column(&table_key)?.to_strings();
            table.columns.shift_remove(&table_key);
            let names = table.read_index()?;
            let spot_keys: Vec<_> = spot_samples.iter().zip(&*spots).collect();
            let table_keys: Vec<_> = table_samples.iter().zip(&*names).collect();
            match_rows(&spot_keys, &table_keys, |(sample, name)| format!("{name} of {sample}"))?
        }
        None => {
            let (names, mut seen) = (table.read_index()?, FxHashSet::default());
            let rows = match_rows(&spots, &names, String::clone)?;
            if let Some(&row) = rows.iter().flatten().find(|&&row| !seen.insert(row)) {
                return Err(SampleError::AmbiguousBarcode(names[row].clone()).into());
            }
            rows
        }
    };
    table.take_columns(&rows)
}

/// The columns of a table that has a row for each sample instead of each spot, as a sample sheet has.
fn read_sample_columns(
    data: &AnnData,
    path: &Path,
    key: &str,
    spots: &[String],
    spot_table: &DataFrame,
) -> Result<Option<Vec<(String, Element)>>> {
    let names = spot_table.read_index()?;
    let names: FxHashSet<_> = names.iter().collect();
    if spots.iter().any(|spot| names.contains(spot)) {
        return Ok(None);
    }
    let Ok(delimited) = DelimitedTable::open(path) else { return Ok(None) };
    let Some(column) = delimited.find_column(&[key, samples::SAMPLE]) else { return Ok(None) };
    let mut table = read_table(delimited, &[column])?;
    let (spot_samples, table_samples) =
        (data.obs.read_column(key)?.to_strings(), table.read_index()?.into_owned());
    if table_samples.iter().collect::<FxHashSet<_>>().len() < table_samples.len() {
        return Ok(None);
    }
    let rows = match_rows(&spot_samples, &table_samples, String::clone)?;
    table.columns.retain(|name, _| !name.eq_ignore_ascii_case("path"));
    table.take_columns(&rows).map(Some)
}

/// Adds the table's columns to `obs`. A column that already exists must have the same values.
pub fn join_obs_file(data: &mut AnnData, path: &Path, options: &ReadOptions) -> Result<()> {
    // The sample column may come from this table itself.
    let key = samples::resolve_sample_key(data, options.sample_key.as_deref());
    let key = key.filter(|key| data.obs.columns.contains_key(key));
    for (name, column) in read_joined_columns(data, path, key.as_deref())? {
        if name == data.obs.index_name {
            continue;
        }
        if let (Ok(existing), Some(joined)) = (data.obs.read_column(&name), column.read_column()?) {
            let mut pairs = existing.to_strings().into_iter().zip(joined.to_strings());
            if pairs.any(|(existing, joined)| existing != joined && !joined.is_empty()) {
                return Err(TableError::ConflictingColumn(name).into());
            }
        }
        data.obs.columns.entry(name).or_insert(column);
    }
    Ok(())
}

impl Study {
    /// Reads the column names and the values for the dataset's spots from a table of barcodes with two or more
    /// columns, all numeric. `None` for any other table. A spot that the table lacks has NaN.
    ///
    /// # Errors
    /// If the table cannot be read or joined.
    pub fn read_numeric_table(&self, path: &Path) -> Result<Option<(Vec<String>, Array2<f64>)>> {
        let key = self.usage().sample_key.as_deref();
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for (name, column) in read_joined_columns(&self.data, path, key).with_path(path)? {
            let Some(Column::Numbers(numbers)) = column.read_column()?.map(Column::from) else {
                return Ok(None);
            };
            names.push(name);
            values.push(numbers);
        }
        let rows = &self.selection.rows;
        let table = Array2::from_shape_fn((rows.len(), names.len()), |(spot, column)| {
            values[column][rows[spot]]
        });
        Ok((names.len() > 1).then_some((names, table)))
    }

    /// Reads labels for the dataset's spots from a table of barcodes: the first of the `preferred` columns that it
    /// has, or its only other column. The labels are not stored.
    ///
    /// # Errors
    /// If the table cannot be read or joined, or has several columns and none is preferred.
    pub fn read_label_table(&self, path: &Path, preferred: &[&str]) -> Result<Labels> {
        let key = self.usage().sample_key.as_deref();
        let columns = read_joined_columns(&self.data, path, key).with_path(path)?;
        let find_by_name = |name: &&str| {
            columns.iter().find(|(column_name, _)| column_name.eq_ignore_ascii_case(name))
        };
        let selected_column = preferred
            .iter()
            .find_map(find_by_name)
            .or(columns.first().filter(|_| columns.len() == 1));
        match selected_column.map(|(_, column)| column.read_column()).transpose()?.flatten() {
            Some(values) => Ok(values.into_labels().select(&self.selection.rows)),
            None => Err(TableError::AmbiguousLabelColumn {
                columns: columns.iter().map(|(name, _)| name.clone()).collect(),
            })
            .with_path(path),
        }
    }
}
