//! Detects the row or column of totals that a spreadsheet adds to a table of counts.

use crate::error::{Result, TableError};

const TOTAL_NAMES: [&str; 4] = ["total", "totals", "sum", "grand total"];

/// Rejects a name of totals, which would otherwise be read as a spot or a gene.
pub fn ensure_no_totals(names: &[String]) -> Result<()> {
    let is_total = |name: &&String| TOTAL_NAMES.iter().any(|word| name.eq_ignore_ascii_case(word));
    match names.iter().find(is_total) {
        Some(name) => Err(TableError::TotalsInCounts(name.clone()).into()),
        None => Ok(()),
    }
}
