//! The annotation tables of spots and genes.

use std::borrow::Cow;

use crate::{DataError, Labels};

/// One column of a [`Table`].
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numeric values, with NaN for missing ones.
    Numbers(Vec<f64>),
    /// Categorical, string or boolean values.
    Labels(Labels),
}

impl Column {
    /// The column as categorical labels. Each distinct number becomes a category.
    pub fn to_labels(&self) -> Cow<'_, Labels> {
        match self {
            Self::Labels(labels) => Cow::Borrowed(labels),
            Self::Numbers(values) => Cow::Owned(Labels::from_names(
                values.iter().map(|value| (!value.is_nan()).then(|| value.to_string())),
            )),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Labels(labels) => labels.len(),
        }
    }

    fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(values) => Self::Numbers(rows.iter().map(|&row| values[row]).collect()),
            Self::Labels(labels) => Self::Labels(labels.select(rows)),
        }
    }
}

/// The annotations of spots or of genes: named rows and named columns, as in AnnData's `obs` and `var`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    names: Vec<String>,
    columns: Vec<(String, Column)>,
}

impl Table {
    /// A table with the given row names and no columns.
    pub fn new(names: Vec<String>) -> Self {
        Self { names, columns: Vec::new() }
    }

    /// A table whose rows are named `0`, `1`, …
    pub fn with_index_names(row_count: usize) -> Self {
        Self::new((0..row_count).map(|row| row.to_string()).collect())
    }

    /// Adds a column, or replaces the column with that name.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] unless `column` has one value per row.
    pub fn insert(&mut self, name: impl Into<String>, column: Column) -> Result<(), DataError> {
        let name = name.into();
        DataError::check_length(&format!("column \"{name}\""), column.len(), self.names.len())?;
        match self.columns.iter_mut().find(|(column_name, _)| *column_name == name) {
            Some((_, existing)) => *existing = column,
            None => self.columns.push((name, column)),
        }
        Ok(())
    }

    /// Removes the column `name`, if it exists.
    pub fn remove(&mut self, name: &str) {
        self.columns.retain(|(column_name, _)| column_name != name);
    }

    /// The row names: barcodes or gene names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The index of the row `name`. Tries an exact match, then a case-insensitive match, then a case-insensitive match
    /// in columns of mostly unique strings, as when rows are named by gene identifiers and a column holds the symbols.
    pub fn find_row(&self, name: &str) -> Option<usize> {
        let is_match = |candidate: &str| candidate.eq_ignore_ascii_case(name);
        let find_in_column = |(_, column): (_, &Column)| match column {
            Column::Labels(labels) if 2 * labels.names().len() > labels.len() => {
                labels.iter().position(|candidate| candidate.is_some_and(is_match))
            }
            _ => None,
        };
        (self.names.iter().position(|candidate| candidate == name))
            .or_else(|| self.names.iter().position(|candidate| is_match(candidate)))
            .or_else(|| self.columns().find_map(find_in_column))
    }

    /// Every column with its name, in order.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.columns.iter().map(|(name, column)| (name.as_str(), column))
    }

    /// The column `name`.
    ///
    /// # Errors
    /// [`DataError::UnknownColumn`], which lists the available columns, if it does not exist.
    pub fn column(&self, name: &str) -> Result<&Column, DataError> {
        let entry = self.columns().find(|(column_name, _)| *column_name == name);
        entry.map(|(_, column)| column).ok_or_else(|| DataError::UnknownColumn {
            name: name.into(),
            choices: self.columns().map(|(name, _)| name.into()).collect(),
        })
    }

    /// The column `name` as categorical labels.
    ///
    /// # Errors
    /// [`DataError::UnknownColumn`] if it does not exist.
    pub fn labels(&self, name: &str) -> Result<Cow<'_, Labels>, DataError> {
        self.column(name).map(Column::to_labels)
    }

    /// The given rows, in the given order.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            names: rows.iter().map(|&row| self.names[row].clone()).collect(),
            columns: self
                .columns()
                .map(|(name, column)| (name.into(), column.select(rows)))
                .collect(),
        }
    }
}
