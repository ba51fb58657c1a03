//! Rows of results as Markdown.

use serde_json::Value;

/// One table for each run of rows that have the same keys.
pub fn render_tables(rows: &[Value]) -> String {
    let list_keys = |row: &Value| {
        row.as_object().into_iter().flat_map(|row| row.keys().cloned()).collect::<Vec<_>>()
    };
    let render_table = |rows: &[Value]| {
        let header = list_keys(&rows[0]);
        let cells: Vec<Vec<_>> = rows
            .iter()
            .map(|row| header.iter().map(|key| format_cell(&row[key])).collect())
            .collect();
        let get_width = |index: usize| {
            cells.iter().chain([&header]).map(|row| row[index].chars().count()).max().unwrap_or(0)
        };
        let separator = (0..header.len()).map(|index| "-".repeat(get_width(index))).collect();
        let format_row = |row: &Vec<String>| {
            let padded: Vec<_> = row
                .iter()
                .enumerate()
                .map(|(index, cell)| format!("{cell:<0$}", get_width(index)))
                .collect();
            format!("| {} |\n", padded.join(" | "))
        };
        [&header, &separator].into_iter().chain(&cells).map(format_row).collect::<String>()
    };
    rows.chunk_by(|a, b| list_keys(a) == list_keys(b))
        .map(render_table)
        .collect::<Vec<_>>()
        .join("\n")
}

fn format_cell(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::Number(number), Some(float)) if number.is_f64() => {
            let decimals = [100.0, 10.0, 1.0].iter().filter(|&&step| float.abs() < step).count();
            format!("{float:.decimals$}")
        }
        (Value::String(text), _) => text.clone(),
        (Value::Null, _) => String::new(),
        (other, _) => other.to_string(),
    }
}
