//! A data frame: an index, and columns by name.

use std::borrow::Cow;

use rayon::prelude::*;
use tissuegraph_data::{Column, DataError, Table};

use super::{Array, ColumnValues, Dict, Element};
use crate::error::{Result, make_corrupt_error};

/// A pandas data frame.
#[derive(Clone, Debug)]
pub struct DataFrame {
    /// The name of the index; `_index` if it has none.
    pub index_name: String,
    /// The row names, as a one-dimensional element.
    pub index: Element,
    /// The columns, each as long as the index.
    pub columns: Dict,
}

impl DataFrame {
    /// A data frame with an unnamed index and no columns.
    pub fn new(index: impl Into<Element>) -> Self {
        Self { index_name: "_index".into(), index: index.into(), columns: Dict::new() }
    }

    /// A data frame with these row names and no columns.
    pub fn from_names(names: Vec<String>) -> Self {
        Self::new(Array::from_strings(names))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.index.shape().first().copied().unwrap_or(0)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The row names as strings, without a copy if they are stored as strings.
    ///
    /// # Errors
    /// If the index is not one-dimensional or cannot be read.
    pub fn read_index(&self) -> Result<Cow<'_, [String]>> {
        if let Element::Array(array) = &self.index
            && let (Some(names), 1) = (array.as_strings(), array.shape.len())
        {
            return Ok(Cow::Borrowed(names));
        }
        // pandas 3 writes every index as a nullable column.
        if let Element::Nullable { values, mask, .. } = &self.index
            && let (Some(names), 1) = (values.as_strings(), values.shape.len())
            && !mask.to_vec::<u8>()?.contains(&1)
        {
            return Ok(Cow::Borrowed(names));
        }
        let values = self
            .index
            .read_column()?
            .ok_or_else(|| make_corrupt_error("a table's index is not one-dimensional"))?;
        Ok(values.to_strings().into())
    }

    /// The values of the column `name`.
    ///
    /// # Errors
    /// [`DataError::UnknownColumn`], which lists the columns, or an error from reading the values.
    pub fn read_column(&self, name: &str) -> Result<ColumnValues> {
        let values = self.columns.get(name).map(Element::read_column).transpose()?.flatten();
        Ok(values.ok_or_else(|| self.make_unknown_column_error(name))?)
    }

    /// The error for a column `name` that does not exist.
    pub fn make_unknown_column_error(&self, name: &str) -> DataError {
        DataError::UnknownColumn {
            name: name.into(),
            choices: self.columns.keys().cloned().collect(),
        }
    }

    /// Converts ascending `rows` to a dataset's table. Columns that are not one-dimensional are
    /// omitted.
    ///
    /// # Errors
    /// If the index or a column cannot be read.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn to_table(&self, rows: &[usize]) -> Result<Table> {
        let names = self.read_index()?;
        let mut table = Table::new(rows.iter().map(|&row| names[row].clone()).collect());
        let subset: Option<Vec<_>> =
            (rows.len() < self.len()).then(|| rows.iter().copied().map(Some).collect());
        let read_column = |(name, column): (_, &Element)| {
            let select_rows = |all_values: ColumnValues| {
                subset.as_ref().map(|rows| all_values.take(rows)).unwrap_or(all_values)
            };
            Ok((name, column.read_column()?.map(|values| Column::from(select_rows(values)))))
        };
        let columns: Vec<_> = self.columns.iter().collect();
        for (name, column) in
            columns.into_par_iter().map(read_column).collect::<Result<Vec<_>>>()?
        {
            column.map(|column| table.insert(name, column)).transpose()?;
        }
        Ok(table)
    }

    /// Converts a dataset's table.
    pub fn from_table(table: &Table) -> Self {
        let columns = table
            .columns()
            .map(|(name, column)| (name.into(), ColumnValues::from(column.clone()).into()));
        Self { columns: columns.collect(), ..Self::from_names(table.names().to_vec()) }
    }

    /// Selects `rows`, in their order.
    ///
    /// # Errors
    /// If a row is out of range, or a column cannot be read.
    pub fn take(&self, rows: &[usize]) -> Result<Self> {
        let columns =
            self.columns.iter().map(|(name, column)| Ok((name.clone(), column.take(0, rows)?)));
        Ok(Self {
            index_name: self.index_name.clone(),
            index: self.index.take(0, rows)?,
            columns: columns.collect::<Result<_>>()?,
        })
    }
}
