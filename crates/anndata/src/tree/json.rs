//! Conversion of elements to and from JSON values.

use serde_json::Value;

use super::{Array, ArrayData, ColumnValues, Dict, Element};
use crate::error::Result;

impl Array {
    /// Converts a scalar, or nested lists of equal lengths with one type of value. Among numbers,
    /// `null` stands for NaN. Returns `None` for any other value.
    pub fn from_json(value: &Value) -> Option<Self> {
        let (mut shape, mut leaves) = (Vec::new(), vec![value]);
        while let Some(length) = leaves.first().and_then(|leaf| leaf.as_array()).map(Vec::len) {
            let lists =
                leaves.iter().map(|leaf| leaf.as_array().filter(|list| list.len() == length));
            leaves = lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
            shape.push(length);
        }
        fn parse_leaves<T>(
            leaves: &[&Value],
            parse: impl Fn(&Value) -> Option<T>,
        ) -> Option<Vec<T>> {
            leaves.iter().map(|leaf| parse(leaf)).collect()
        }
        let parse_float =
            |leaf: &Value| if leaf.is_null() { Some(f64::NAN) } else { leaf.as_f64() };
        let array = (parse_leaves(&leaves, Value::as_i64).map(Self::from_numbers))
            .or_else(|| parse_leaves(&leaves, Value::as_u64).map(Self::from_numbers))
            .or_else(|| parse_leaves(&leaves, parse_float).map(Self::from_numbers))
            .or_else(|| parse_leaves(&leaves, Value::as_bool).map(Self::from_bools))
            .or_else(|| {
                parse_leaves(&leaves, |leaf| leaf.as_str().map(String::from))
                    .map(Self::from_strings)
            })?;
        Some(array.with_shape(&shape))
    }

    fn to_json(&self) -> Result<Value> {
        let mut level: Vec<Value> = match &self.values {
            ArrayData::Strings(strings) => strings.iter().cloned().map(Value::from).collect(),
            ArrayData::Numbers(number_type, _) => match number_type.kind() {
                'b' => self.to_vec::<u8>()?.into_iter().map(|flag| (flag != 0).into()).collect(),
                'u' => self.to_vec::<u64>()?.into_iter().map(Value::from).collect(),
                'i' => self.to_vec::<i64>()?.into_iter().map(Value::from).collect(),
                _ => self.to_vec::<f64>()?.into_iter().map(Value::from).collect(),
            },
            ArrayData::Records(fields) => {
                return fields.iter().map(|(name, field)| Ok((name, field.to_json()?))).collect();
            }
        };
        for &length in self.shape.iter().rev() {
            level = level.chunks(length.max(1)).map(Value::from).collect();
        }
        Ok(level.pop().unwrap_or(Value::Array(Vec::new())))
    }
}

impl Element {
    /// Converts a JSON value. AnnData has no heterogeneous lists, so those become dicts with the
    /// keys `0`, `1`, … A `null` entry is omitted, since anndata before 0.12 cannot open a file
    /// with one.
    pub fn from_json(value: &Value) -> Self {
        fn convert_entries<'a>(
            entries: impl Iterator<Item = (impl ToString, &'a Value)>,
        ) -> Element {
            let non_null = entries.filter(|(_, value)| !value.is_null());
            Element::Dict(
                non_null.map(|(key, entry)| (key.to_string(), Element::from_json(entry))).collect(),
            )
        }
        match (Array::from_json(value), value) {
            (Some(array), _) => array.into(),
            (None, Value::Array(list)) => convert_entries(list.iter().enumerate()),
            (None, other) => convert_entries(other.as_object().into_iter().flatten()),
        }
    }

    /// Converts to JSON. A sparse matrix of up to 2²⁰ items becomes nested lists, and a value that
    /// JSON cannot represent becomes `null`.
    ///
    /// # Errors
    /// If the values cannot be read.
    pub fn to_json(&self) -> Result<Value> {
        let convert_entries =
            |dict: &Dict| dict.iter().map(|(key, entry)| Ok((key, entry.to_json()?))).collect();
        match self {
            Self::Array(array) => array.to_json(),
            Self::Dict(dict) => convert_entries(dict),
            Self::DataFrame(frame) => convert_entries(&frame.columns),
            Self::Sparse(sparse) if sparse.shape.0.saturating_mul(sparse.shape.1) <= 1 << 20 => {
                let dense = self.to_csr::<f64>()?.to_dense();
                Ok(dense.rows().into_iter().map(|row| row.to_vec()).collect())
            }
            other => Ok(match other.read_column()? {
                Some(ColumnValues::Floats(values)) => values.into(),
                Some(ColumnValues::Integers(values)) => values.into(),
                Some(ColumnValues::Booleans(values)) => values.into(),
                Some(ColumnValues::Labels(labels)) => labels.iter().collect(),
                None => Value::Null,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_round_trips() {
        let value = json!({"k": 7, "seed": u64::MAX, "m": [[1.5, null], [2.0, 3.0]], "s": {"t": ["a"], "on": true}, "none": []});
        assert_eq!(Element::from_json(&value).to_json().unwrap(), value);
        let mixed = Element::from_json(&json!({"list": [1, "a"], "unset": null}));
        assert_eq!(mixed.to_json().unwrap(), json!({"list": {"0": 1, "1": "a"}}));
    }
}
