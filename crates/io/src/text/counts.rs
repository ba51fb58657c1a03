//! Reads a dense table of counts into sparse rows.

use tissuegraph_anndata::CsrBuilder;
use tissuegraph_anndata::limits;

use super::{DelimitedTable, MISSING_VALUES};
use crate::error::Result;

#[derive(Default)]
pub struct CountsTable {
    pub names: Vec<String>,
    pub rows: CsrBuilder<f32>,
    /// The number of empty fields, which pivoted tables use for zero.
    pub missing_count: usize,
}

/// Reads the `columns` of each row whose name passes `keep`. A row's name consists of its `keys` columns.
pub fn read_counts(
    table: DelimitedTable,
    keys: &[usize],
    columns: &[usize],
    keep: impl Fn(&str) -> bool + Sync,
) -> Result<CountsTable> {
    let mut counts = CountsTable::default();
    table.parse(
        |block: &mut CountsTable, record| {
            let name = record.read_name(keys)?;
            if !keep(&name) {
                return Ok(());
            }
            block.names.push(name);
            for (column, &field) in
                columns.iter().enumerate().filter(|(_, field)| record.bytes(**field) != b"0")
            {
                match record.parse_finite(field) {
                    Ok(0.0) => {}
                    Ok(value) => block.rows.push(column, value as f32),
                    Err(_) if MISSING_VALUES.contains(&record.read_text(field)?) => {
                        block.missing_count += 1
                    }
                    Err(error) => return Err(error),
                }
            }
            block.rows.end_row();
            Ok(())
        },
        |block| block,
        |block| {
            counts.names.extend(block.names);
            counts.missing_count += block.missing_count;
            limits::check_limit("rows", counts.names.len(), limits::MAX_OBS_COUNT)?;
            Ok(counts.rows.append(block.rows)?)
        },
    )?;
    Ok(counts)
}
