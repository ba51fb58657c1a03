//! Lists of objects as objects of lists, which AnnData can store and pandas reads as a data frame.

use serde_json::{Map, Value};

/// Transposes a non-empty list of objects. Any other value is returned unchanged.
pub(crate) fn convert_rows_to_columns(value: Value) -> Value {
    let rows = value.as_array().map_or(&[][..], Vec::as_slice);
    let Some(first_row) = rows.first().and_then(Value::as_object) else { return value };
    let collect_column =
        |name: &String| (name.clone(), rows.iter().map(|row| row[name].clone()).collect());
    first_row.keys().map(collect_column).collect::<Map<_, _>>().into()
}

/// The inverse of [`convert_rows_to_columns`].
pub(crate) fn convert_columns_to_rows(value: &Value) -> Value {
    let columns = value.as_object().filter(|columns| columns.values().all(Value::is_array));
    let row_count = columns.and_then(|columns| columns.values().next()?.as_array()).map(Vec::len);
    let Some((columns, row_count)) = columns.zip(row_count) else { return value.clone() };
    let collect_row =
        |row| columns.iter().map(|(name, column)| (name, column[row].clone())).collect::<Value>();
    (0..row_count).map(collect_row).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_conversions_are_inverses() {
        let rows = json!([{"name": "1", "shift": [0.5, 1.0]}, {"name": "2", "shift": [2.0, null]}]);
        assert_eq!(convert_rows_to_columns(rows.clone())["name"], json!(["1", "2"]));
        for value in
            [rows, json!([]), json!({}), json!({"labels": ["a"], "seed": 0}), json!(["a", "b"])]
        {
            assert_eq!(convert_columns_to_rows(&convert_rows_to_columns(value.clone())), value);
        }
    }
}
