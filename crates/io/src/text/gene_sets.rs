//! GMT files: one line for each gene set, with its name, a description and its genes, separated by tabs.

use std::path::Path;

use tissuegraph_data::GeneSet;

use super::{Block, TextFile};
use crate::error::{LineError, Result, TableError, WithPath};

/// Reads a GMT file, as distributed by MSigDB and Enrichr.
///
/// # Errors
/// If the file cannot be read, has an invalid line, or contains no gene set.
pub fn read_gene_sets(path: impl AsRef<Path>) -> Result<Vec<GeneSet>> {
    let read_sets = || {
        let mut sets = Vec::new();
        TextFile::open(path.as_ref())?.parse(parse_block, |block_sets| {
            sets.extend(block_sets);
            Ok(())
        })?;
        if sets.is_empty() { Err(TableError::NoGeneSets.into()) } else { Result::<_>::Ok(sets) }
    };
    read_sets().with_path(path.as_ref())
}

fn parse_block(block: &Block) -> Result<Vec<GeneSet>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(b'\t').has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut sets = Vec::new();
    for record in builder.from_reader(&block.bytes[..]).records() {
        let make_error = |position: Option<&csv::Position>, cause| {
            block.make_error(position.map_or(0, |position| position.byte() as usize), cause)
        };
        let record = record.map_err(|error| make_error(error.position(), LineError::NotUtf8))?;
        if record.iter().all(str::is_empty) || record[0].starts_with('#') {
            continue;
        }
        if record.len() < 2 || record.iter().any(|field| field.contains('\n')) {
            return Err(make_error(record.position(), LineError::InvalidGeneSet));
        }
        // Enrichr may give a gene a weight, as in `MBP,1.0`.
        let genes = record.iter().skip(2).filter_map(|field| field.split(',').next());
        let genes = genes.filter(|gene| !gene.is_empty()).map(String::from).collect();
        sets.push(GeneSet { name: record[0].into(), genes });
    }
    Ok(sets)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(text: &str) -> Result<Vec<GeneSet>> {
        let temp_file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&temp_file, text).unwrap();
        read_gene_sets(&temp_file)
    }

    #[test]
    fn a_spreadsheet_export_gives_the_same_sets() {
        let expected = parse_text("myelin, central\t\tMBP\tMOBP\nL5\tlayer\tPCP4").unwrap();
        assert_eq!(
            expected[0],
            GeneSet { name: "myelin, central".into(), genes: vec!["MBP".into(), "MOBP".into()] }
        );
        let exported =
            "\u{feff}\"myelin, central\"\t\tMBP,1.0\tMOBP \r\n\t\t\t\r\nL5\tlayer\tPCP4\t\r\n";
        assert_eq!(parse_text(exported).unwrap(), expected);
    }

    #[test]
    fn the_error_names_a_line_without_tabs() {
        assert!(
            parse_text("a\t\tMBP\nb,,PCP4\n")
                .unwrap_err()
                .to_string()
                .contains("line 2: a GMT line")
        );
    }
}
