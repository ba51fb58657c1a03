//! Concatenates columns and keeps their pandas dtype.

use rustc_hash::FxHashMap;
use tissuegraph_data::Labels;

use super::{Array, ArrayData, ColumnValues, DataFrame, Element, NaValue, NumberType};
use crate::error::Result;

impl Element {
    /// Concatenates `parts`. A part that is `None` contributes `row_counts[index]` missing values.
    /// Parts of one dtype keep it; others get the narrowest common variant of [`ColumnValues`].
    ///
    /// # Errors
    /// If the values of a part cannot be read.
    pub fn concat_columns(parts: &[Option<&Self>], row_counts: &[usize]) -> Result<Self> {
        if let Some(column) = concat_arrays(parts, row_counts)? {
            return Ok(column);
        }
        let values = parts.iter().zip(row_counts).map(|(part, &row_count)| {
            let values = part.map(Self::read_column).transpose()?.flatten();
            Ok(values.unwrap_or_else(|| ColumnValues::Floats(vec![f64::NAN; row_count])))
        });
        let values = ColumnValues::concat(values.collect::<Result<_>>()?);
        let categoricals = parts.iter().flatten().map(|part| match part {
            Self::Categorical { categories, ordered, .. } => Some((&**categories, *ordered)),
            _ => None,
        });
        match (values, categoricals.collect::<Option<Vec<_>>>()) {
            (ColumnValues::Labels(labels), Some(categoricals)) => {
                encode_categorical(labels, &categoricals)
            }
            (values, _) => Ok(values.into()),
        }
    }

    /// Selects `rows` of a column, with a missing value for each `None`.
    ///
    /// # Errors
    /// If a row is out of range, or the values cannot be read.
    pub fn take_or_missing(&self, rows: &[Option<usize>]) -> Result<Self> {
        if let Some(rows) = rows.iter().copied().collect::<Option<Vec<_>>>() {
            return self.take(0, &rows);
        }
        let row_count = self.shape().first().copied().unwrap_or(0);
        let rows: Vec<_> = rows.iter().map(|row| row.unwrap_or(row_count)).collect();
        Self::concat_columns(&[Some(self), None], &[row_count, 1])?.take(0, &rows)
    }

    fn get_na_value(&self) -> Option<NaValue> {
        match self {
            Self::Nullable { values, na_value, .. } if values.as_strings().is_some() => {
                Some(*na_value)
            }
            _ => None,
        }
    }
}

/// pandas' rule: `string` with `str` gives `string`.
fn combine_na_values<'a>(parts: impl Iterator<Item = &'a Element>) -> Option<NaValue> {
    parts.filter_map(Element::get_na_value).max()
}

impl DataFrame {
    /// A data frame without columns whose index has the string dtype of the indices of `sources`.
    pub fn with_index_like<'a>(
        names: Vec<String>,
        sources: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        let Some(na_value) = combine_na_values(sources.into_iter().map(|source| &source.index))
        else {
            return Self::from_names(names);
        };
        let mask = Array::from_bools(vec![false; names.len()]);
        Self::new(Element::Nullable { values: Array::from_strings(names), mask, na_value })
    }
}

/// `None` unless the parts are plain or nullable columns, all of strings or all of one number type.
fn concat_arrays(parts: &[Option<&Element>], row_counts: &[usize]) -> Result<Option<Element>> {
    let types = parts.iter().flatten().map(|part| match part {
        Element::Array(values) | Element::Nullable { values, .. }
            if values.shape.len() == 1 && !matches!(values.values, ArrayData::Records(_)) =>
        {
            Some(values.number_type())
        }
        _ => None,
    });
    let Some(number_type) = types.reduce(|a, b| a.filter(|_| a == b)).flatten() else {
        return Ok(None);
    };
    let is_float = number_type.is_some_and(NumberType::is_float);
    let (mut strings, mut bytes, mut mask, mut is_nullable) = (vec![], vec![], vec![], false);
    for (part, &row_count) in parts.iter().zip(row_counts) {
        let values = match (part, number_type) {
            (Some(Element::Nullable { values, mask: part_mask, .. }), _) => {
                mask.extend(part_mask.to_vec::<u8>()?.into_iter().map(|flag| flag != 0));
                is_nullable = true;
                values.clone()
            }
            (Some(Element::Array(values)), _) => {
                mask.resize(mask.len() + row_count, false);
                values.clone()
            }
            (_, number_type) => {
                mask.resize(mask.len() + row_count, true);
                is_nullable |= !is_float;
                // NaN becomes 0 in an integer type.
                let fill =
                    |number_type| Array::from_numbers(vec![f64::NAN; row_count]).cast(number_type);
                number_type
                    .map_or_else(|| Array::from_strings(vec![String::new(); row_count]), fill)
            }
        };
        match values.as_strings() {
            Some(values) => strings.extend_from_slice(values),
            None => bytes.extend(values.to_bytes()?),
        }
    }
    let values = match number_type {
        Some(number_type) => Array::from_owner(bytes, number_type, |bytes| bytes),
        None => Array::from_strings(strings),
    };
    // pandas reads a plain array of strings as `str`.
    let default = if number_type.is_none() { NaValue::NaN } else { NaValue::Na };
    let na_value = combine_na_values(parts.iter().flatten().copied()).unwrap_or(default);
    Ok(Some(match is_nullable {
        true => Element::Nullable { values, mask: Array::from_bools(mask), na_value },
        false => values.into(),
    }))
}

/// Encodes `labels` with the dtype of the parts' categories. If all parts have the same
/// categories, their order, the unused ones and the `ordered` flag are kept too.
fn encode_categorical(labels: Labels, parts: &[(&Element, bool)]) -> Result<Element> {
    let names = parts.iter().map(|(categories, _)| DataFrame::new((*categories).clone()));
    let names: Vec<_> =
        names.map(|frame| Ok(frame.read_index()?.into_owned())).collect::<Result<_>>()?;
    let index_names =
        |names: &[String]| -> FxHashMap<String, usize> { names.iter().cloned().zip(0..).collect() };
    let (labels, categories, ordered) = match parts.first() {
        None => return Ok(ColumnValues::Labels(labels).into()),
        Some((categories, _)) if names.iter().all(|other| *other == names[0]) => {
            let indices = index_names(&names[0]);
            let codes = labels.iter().map(|name| Some(*indices.get(name?)? as u32)).collect();
            let ordered = parts.iter().all(|(_, ordered)| *ordered);
            (Labels::new(names[0].clone(), codes)?, (*categories).clone(), ordered)
        }
        Some(_) => {
            let categories: Vec<_> =
                parts.iter().map(|(categories, _)| Some(*categories)).collect();
            let lengths: Vec<_> = names.iter().map(Vec::len).collect();
            let Some(categories) = concat_arrays(&categories, &lengths)? else {
                return Ok(ColumnValues::Labels(labels).into());
            };
            let indices = index_names(&names.concat());
            let rows: Vec<_> = labels.names().iter().map(|name| indices[name]).collect();
            (labels, categories.take(0, &rows)?, false)
        }
    };
    Ok(match ColumnValues::Labels(labels).into() {
        Element::Categorical { codes, .. } => {
            Element::Categorical { codes, categories: Box::new(categories), ordered }
        }
        column => column,
    })
}
