//! One column of a data frame in memory, with exact integers and missing values.

use std::hash::Hash;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tissuegraph_data::{Column, Labels};

use super::{Array, ArrayData, Element, NaValue, NumberType};
use crate::error::{Result, make_corrupt_error};

/// The decoded values of a column.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnValues {
    /// Floating-point numbers. NaN marks a missing value.
    Floats(Vec<f64>),
    /// Nullable integers.
    Integers(Vec<Option<i64>>),
    /// Nullable booleans.
    Booleans(Vec<Option<bool>>),
    /// Strings or categories.
    Labels(Labels),
}

/// Encodes each row's value as a label. Up to 10,000 categories are sorted. More are identifiers,
/// which are slow and useless to sort, so they keep their order of first occurrence.
pub fn intern_labels<T: Hash + Eq + ToString>(rows: impl IntoIterator<Item = Option<T>>) -> Labels {
    const MAX_SORTED_CATEGORIES: usize = 10_000;
    let mut categories = IndexSet::<T, FxBuildHasher>::default();
    let mut codes: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|value| categories.insert_full(value).0 as u32))
        .collect();
    let mut names: Vec<_> = categories.iter().map(T::to_string).collect();
    if names.len() <= MAX_SORTED_CATEGORIES {
        let sorted = Labels::from_names(names.iter().map(Some));
        codes.iter_mut().for_each(|code| *code = code.and_then(|old| sorted.codes()[old as usize]));
        names = sorted.names().to_vec();
    }
    Labels::new(names, codes).expect("each code is the index of a name")
}

impl Element {
    /// The element's values, or `None` if it is not one-dimensional or holds records.
    ///
    /// # Errors
    /// If the values cannot be read, or a categorical code is out of range.
    pub fn read_column(&self) -> Result<Option<ColumnValues>> {
        if self.shape().len() != 1 {
            return Ok(None);
        }
        Ok(match self {
            Self::Array(array) => array.read_column()?,
            Self::Nullable { values, mask, .. } => {
                let mask = mask.to_vec::<u8>()?.into_iter().enumerate();
                let rows: Vec<_> =
                    mask.map(|(row, is_missing)| (is_missing == 0).then_some(row)).collect();
                values.read_column()?.map(|column_values| column_values.take(&rows))
            }
            Self::Categorical { codes, categories, .. } => {
                let names = categories
                    .read_column()?
                    .map(|column_values| column_values.to_strings())
                    .unwrap_or_default();
                let convert_code =
                    |code: i64| (code >= 0).then(|| code.try_into().unwrap_or(u32::MAX));
                let codes = codes.to_vec()?.into_iter().map(convert_code).collect();
                Some(ColumnValues::Labels(Labels::new(names, codes).map_err(make_corrupt_error)?))
            }
            _ => None,
        })
    }
}

impl Array {
    fn read_column(&self) -> Result<Option<ColumnValues>> {
        Ok(Some(match &self.values {
            ArrayData::Strings(strings) => ColumnValues::Labels(intern_labels(
                strings.iter().map(|string| Some(string).filter(|string| !string.is_empty())),
            )),
            ArrayData::Numbers(NumberType::Bool, _) => ColumnValues::Booleans(
                self.to_vec::<u8>()?.into_iter().map(|flag| Some(flag != 0)).collect(),
            ),
            ArrayData::Numbers(number_type, _) if number_type.is_float() => {
                ColumnValues::Floats(self.to_vec()?)
            }
            ArrayData::Numbers(number_type, _) => {
                let integers = self.to_vec::<i64>()?;
                if *number_type == NumberType::U64 && integers.contains(&i64::MAX) {
                    ColumnValues::Labels(intern_labels(self.to_vec::<u64>()?.into_iter().map(Some)))
                } else {
                    ColumnValues::Integers(integers.into_iter().map(Some).collect())
                }
            }
            ArrayData::Records(_) => return Ok(None),
        }))
    }
}

impl From<Column> for ColumnValues {
    fn from(column: Column) -> Self {
        match column {
            Column::Numbers(values) => Self::Floats(values),
            Column::Labels(labels) => Self::Labels(labels),
        }
    }
}

impl From<ColumnValues> for Column {
    fn from(column_values: ColumnValues) -> Self {
        // A float holds integers exactly up to 2⁵³. Larger ones are identifiers.
        let is_exact = |value: &i64| value.unsigned_abs() <= 1 << 53;
        match column_values {
            ColumnValues::Integers(values) if !values.iter().flatten().all(is_exact) => {
                Self::Labels(intern_labels(values))
            }
            ColumnValues::Floats(_) | ColumnValues::Integers(_) => {
                Self::Numbers(column_values.into_floats())
            }
            ColumnValues::Booleans(_) | ColumnValues::Labels(_) => {
                Self::Labels(column_values.into_labels())
            }
        }
    }
}

impl From<ColumnValues> for Element {
    fn from(column_values: ColumnValues) -> Self {
        fn make_nullable<T: Default>(
            rows: Vec<Option<T>>,
            make_array: fn(Vec<T>) -> Array,
        ) -> Element {
            let mask: Vec<_> = rows.iter().map(Option::is_none).collect();
            let values = make_array(rows.into_iter().map(Option::unwrap_or_default).collect());
            match mask.contains(&true) {
                true => Element::Nullable {
                    values,
                    mask: Array::from_bools(mask),
                    na_value: NaValue::Na,
                },
                false => values.into(),
            }
        }
        match column_values {
            ColumnValues::Floats(values) => Array::from_numbers(values).into(),
            ColumnValues::Integers(values) => make_nullable(values, Array::from_numbers),
            ColumnValues::Booleans(values) => make_nullable(values, Array::from_bools),
            ColumnValues::Labels(labels) => {
                let codes = labels.codes().iter().map(|code| code.map_or(-1, |code| code as i32));
                let codes = match i8::try_from(labels.names().len()) {
                    Ok(_) => Array::from_numbers(codes.map(|code| code as i8).collect()),
                    Err(_) => Array::from_numbers(codes.collect()),
                };
                let categories = Box::new(Array::from_strings(labels.names().to_vec()).into());
                Self::Categorical { codes, categories, ordered: false }
            }
        }
    }
}

impl ColumnValues {
    /// Selects `rows`, with a missing value for each `None` and each row that is out of range.
    pub fn take(&self, rows: &[Option<usize>]) -> Self {
        fn take<T: Copy>(values: &[T], rows: &[Option<usize>], missing: T) -> Vec<T> {
            rows.iter()
                .map(|row| row.and_then(|row| values.get(row).copied()).unwrap_or(missing))
                .collect()
        }
        match self {
            Self::Floats(values) => Self::Floats(take(values, rows, f64::NAN)),
            Self::Integers(values) => Self::Integers(take(values, rows, None)),
            Self::Booleans(values) => Self::Booleans(take(values, rows, None)),
            Self::Labels(labels) => Self::Labels(
                Labels::new(labels.names().to_vec(), take(labels.codes(), rows, None))
                    .expect("the codes are those of valid labels"),
            ),
        }
    }

    /// Concatenates `parts` into the narrowest variant that represents them all.
    pub fn concat(parts: Vec<Self>) -> Self {
        Self::concat_or_else(parts, |parts| parts)
    }

    /// As [`Self::concat`]. If the only common type is strings, `convert_parts` is applied to the
    /// parts first, and may format them.
    pub fn concat_or_else(
        mut parts: Vec<Self>,
        convert_parts: impl FnOnce(Vec<Self>) -> Vec<Self>,
    ) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        // A part whose values are all missing is compatible with any variant.
        let all_match = |is_variant: fn(&Self) -> bool| {
            parts.iter().all(|part| is_variant(part) || part.is_all_missing())
        };
        if all_match(|part| matches!(part, Self::Integers(_))) {
            let rows =
                |part| if let Self::Integers(rows) = part { rows } else { vec![None; part.len()] };
            Self::Integers(parts.into_iter().flat_map(rows).collect())
        } else if all_match(|part| matches!(part, Self::Booleans(_))) {
            let rows =
                |part| if let Self::Booleans(rows) = part { rows } else { vec![None; part.len()] };
            Self::Booleans(parts.into_iter().flat_map(rows).collect())
        } else if all_match(|part| matches!(part, Self::Integers(_) | Self::Floats(_))) {
            Self::Floats(parts.into_iter().flat_map(Self::into_floats).collect())
        } else {
            let parts: Vec<_> = convert_parts(parts).into_iter().map(Self::into_labels).collect();
            Self::Labels(intern_labels(parts.iter().flat_map(Labels::iter)))
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Floats(rows) => rows.len(),
            Self::Integers(rows) => rows.len(),
            Self::Booleans(rows) => rows.len(),
            Self::Labels(rows) => rows.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn is_all_missing(&self) -> bool {
        match self {
            Self::Floats(rows) => rows.iter().all(|value| value.is_nan()),
            Self::Integers(rows) => rows.iter().all(Option::is_none),
            Self::Booleans(rows) => rows.iter().all(Option::is_none),
            Self::Labels(rows) => rows.codes().iter().all(Option::is_none),
        }
    }

    /// The values as floats, with NaN for a missing value and for a string that is not a number.
    pub fn into_floats(self) -> Vec<f64> {
        fn map_rows<T: Copy>(rows: &[Option<T>], to_float: impl Fn(T) -> f64) -> Vec<f64> {
            rows.iter().map(|row| row.map_or(f64::NAN, &to_float)).collect()
        }
        match self {
            Self::Floats(values) => values,
            Self::Integers(values) => map_rows(&values, |value| value as f64),
            Self::Booleans(values) => map_rows(&values, f64::from),
            Self::Labels(labels) => {
                let parse = |name: &String| name.trim().parse().unwrap_or(f64::NAN);
                let values: Vec<_> = labels.names().iter().map(parse).collect();
                map_rows(labels.codes(), |code| values[code as usize])
            }
        }
    }

    /// The values as labels. Booleans become `True` and `False`, as in Python.
    pub fn into_labels(self) -> Labels {
        match self {
            Self::Floats(values) => Column::Numbers(values).to_labels().into_owned(),
            Self::Integers(values) => intern_labels(values),
            Self::Booleans(values) => intern_labels(
                values
                    .iter()
                    .map(|flag| flag.map(|is_true| if is_true { "True" } else { "False" })),
            ),
            Self::Labels(labels) => labels,
        }
    }

    /// The values as strings. A missing value is the empty string.
    pub fn to_strings(&self) -> Vec<String> {
        let labels = self.clone().into_labels();
        labels.iter().map(|name| name.unwrap_or_default().to_owned()).collect()
    }
}
