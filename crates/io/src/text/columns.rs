//! Reads a delimited table into typed columns.

use rayon::prelude::*;
use tissuegraph_anndata::limits;
use tissuegraph_anndata::{ColumnValues, DataFrame, intern_labels};

use super::DelimitedTable;
use super::delimited::Record;
use super::number_format::{
    has_decimal_commas, has_numeric_labels, parse_grouped, parse_localized,
};
use crate::error::{LineError, Result, TableError};

/// How spreadsheets, R and pandas write a missing value.
pub const MISSING_VALUES: [&str; 9] =
    ["", "NA", "n/a", "N/A", "NaN", "nan", "NULL", "#N/A", "<NA>"];

/// Whether a field is a number, with either decimal mark.
pub fn is_number(field: &str) -> bool {
    field.replace(',', ".").parse::<f64>().is_ok()
}

/// Whether a field is neither a number nor a missing value.
pub fn is_text(field: &str) -> bool {
    !MISSING_VALUES.contains(&field) && !is_number(field)
}

/// The fields of one column of a block, before type inference.
#[derive(Default)]
struct Fields {
    text: String,
    ends: Vec<u32>,
    /// The parsed values, up to the first field that is neither a number nor missing.
    numbers: Vec<f64>,
}

/// One column of a block with its inferred type, and its original fields unless that type is text.
type ColumnBlock = (ColumnValues, Option<Fields>);

impl Fields {
    fn push(&mut self, record: &Record, column: usize) -> Result<(), LineError> {
        let text = record.read_text(column)?;
        if self.numbers.len() == self.ends.len() {
            // The meaning of a comma depends on the whole column, so `concat_column` parses such numbers.
            let number = record.parse_number(column).filter(|_| !text.contains(','));
            self.numbers
                .extend(number.or_else(|| MISSING_VALUES.contains(&text).then_some(f64::NAN)));
        }
        if text.is_ascii() {
            self.text.push_str(text);
        } else {
            // Text copied from a web page has no-break and zero-width spaces, which are normalised.
            let visible = text
                .chars()
                .filter(|character| !matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}'));
            let normalized: String = visible
                .map(|character| if character.is_whitespace() { ' ' } else { character })
                .collect();
            self.text.push_str(normalized.trim());
        }
        self.ends.push(self.text.len() as u32);
        Ok(())
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.text[start as usize..end as usize])
    }

    fn parse_all<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Option<Vec<Option<T>>> {
        let parse_field =
            |text| parse(text).map(Some).or_else(|| MISSING_VALUES.contains(&text).then_some(None));
        self.iter().map(parse_field).collect()
    }

    fn into_column_block(mut self) -> ColumnBlock {
        match self.infer_values() {
            labels @ ColumnValues::Labels(_) => (labels, None),
            other => (other, Some(self)),
        }
    }

    fn infer_values(&mut self) -> ColumnValues {
        let numbers = std::mem::take(&mut self.numbers);
        // Parsing would drop the leading zeros of 007 and the last digits of a 20-digit identifier.
        let is_identifier = |text: &str| {
            (text.len() > 1 && text.starts_with('0')
                || text.len() > 18 && text.parse::<i64>().is_err())
                && text.bytes().all(|byte| byte.is_ascii_digit())
        };
        if numbers.len() == self.ends.len() && !self.iter().any(is_identifier) {
            return self
                .parse_all(|text| text.parse().ok())
                .map_or(ColumnValues::Floats(numbers), ColumnValues::Integers);
        }
        let booleans = self.parse_all(|text| text.to_ascii_lowercase().parse().ok());
        booleans.map_or_else(|| self.to_labels(), ColumnValues::Booleans)
    }

    fn to_labels(&self) -> ColumnValues {
        ColumnValues::Labels(intern_labels(
            self.iter().map(|text| Some(text).filter(|text| !MISSING_VALUES.contains(text))),
        ))
    }
}

/// In a table with decimal commas, `12.155` is 12155 if all points in its column separate groups of three digits.
fn reparse_points_as_grouping(parts: &mut [ColumnBlock]) {
    let parse =
        |(typed_values, original_fields): &ColumnBlock| match (typed_values, original_fields) {
            (ColumnValues::Floats(_), Some(fields)) => {
                fields.parse_all(|text| parse_grouped(text, ',')).map(Some)
            }
            _ => Some(None),
        };
    let Some(parsed) = parts.iter().map(parse).collect::<Option<Vec<_>>>() else { return };
    for (part, values) in parts.iter_mut().zip(parsed) {
        if let Some(values) = values {
            *part = (
                ColumnValues::Floats(
                    values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect(),
                ),
                None,
            );
        }
    }
}

/// Concatenates the blocks of the column `name`. Labels that look like numbers keep their spelling: `1.10` stays
/// `1.10`.
fn concat_column(name: &str, parts: Vec<ColumnBlock>, separator: u8) -> Result<ColumnValues> {
    let (mut typed_values, original_fields): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let convert_to_text = |typed_values: Vec<ColumnValues>| {
        let restore_text = |(typed_values, original_fields): (_, &Option<Fields>)| {
            original_fields.as_ref().map_or(typed_values, Fields::to_labels)
        };
        typed_values.into_iter().zip(&original_fields).map(restore_text).collect()
    };
    if typed_values.iter().any(|part| matches!(part, ColumnValues::Floats(_)))
        && has_numeric_labels(name, original_fields.iter().flatten().flat_map(Fields::iter))
    {
        typed_values = convert_to_text(typed_values);
    }
    match ColumnValues::concat_or_else(typed_values, convert_to_text) {
        ColumnValues::Labels(labels) => match parse_localized(name, &labels, separator) {
            Ok(values) => Ok(values.map_or(ColumnValues::Labels(labels), ColumnValues::Floats)),
            Err(value) => Err(TableError::AmbiguousNumber { column: name.into(), value }.into()),
        },
        other => Ok(other),
    }
}

/// Reads a table whose row names are the `keys` columns, joined by `_`. A single key column becomes the index;
/// several key columns also remain as columns.
pub fn read_table(table: DelimitedTable, keys: &[usize]) -> Result<DataFrame> {
    let (header, separator) = (table.header.clone(), table.separator);
    let value_columns: Vec<_> = (0..header.len())
        .filter(|&field_index| keys != [field_index] && !header[field_index].is_empty())
        .collect();
    let (mut names, mut parts) =
        (Vec::new(), Vec::from_iter(value_columns.iter().map(|_| Vec::new())));
    table.parse(
        |(names, columns): &mut (Vec<_>, Vec<Fields>), record| {
            names.push(record.read_name(keys)?);
            columns.resize_with(value_columns.len(), Fields::default);
            columns
                .iter_mut()
                .zip(&value_columns)
                .try_for_each(|(fields, &field_index)| fields.push(record, field_index))
        },
        |(names, columns)| {
            (names, columns.into_iter().map(Fields::into_column_block).collect::<Vec<_>>())
        },
        |(block_names, columns)| {
            names.extend(block_names);
            parts
                .iter_mut()
                .zip(columns)
                .for_each(|(parts, typed_values)| parts.push(typed_values));
            Ok(limits::check_limit("rows", names.len(), limits::MAX_OBS_COUNT)?)
        },
    )?;
    let mut frame = DataFrame::from_names(names);
    let has_comma_values = |part: &ColumnBlock| matches!(&part.0, ColumnValues::Labels(labels) if has_decimal_commas(labels.names()));
    if separator != b',' && parts.iter().flatten().any(has_comma_values) {
        parts.iter_mut().for_each(|column| reparse_points_as_grouping(column));
    }
    let columns = parts
        .into_par_iter()
        .zip(&value_columns)
        .map(|(parts, &index)| concat_column(&header[index], parts, separator));
    for (&field_index, typed_values) in value_columns.iter().zip(columns.collect::<Vec<_>>()) {
        if frame.columns.insert(header[field_index].clone(), typed_values?.into()).is_some() {
            return Err(TableError::DuplicateColumn(header[field_index].clone()).into());
        }
    }
    Ok(frame)
}

impl Record<'_> {
    /// The row's name: the `keys` columns, joined by `_`.
    pub fn read_name(&self, keys: &[usize]) -> Result<String, LineError> {
        match keys {
            [key] => self.read_text(*key).map(String::from),
            _ => Ok(keys
                .iter()
                .map(|&key| self.read_text(key))
                .collect::<Result<Vec<_>, _>>()?
                .join("_")),
        }
    }
}
