//! Matches column names across spellings, and parses barcodes.

use tissuegraph_anndata::{DataFrame, Element};

/// Whether two names differ only in case, spaces and punctuation.
pub fn is_same_name(first: &str, second: &str) -> bool {
    fn normalize(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|character| character.is_alphanumeric())
            .map(|character| character.to_ascii_lowercase())
    }
    normalize(first).eq(normalize(second))
}

/// The index in `available` of the first of `names` that it contains. An exact match precedes an [approximate
/// one](is_same_name).
pub fn find_name<'first>(
    available: impl Iterator<Item = &'first String> + Clone,
    names: &[&str],
) -> Option<usize> {
    names.iter().find_map(|name| {
        let find_approximate =
            || available.clone().position(|candidate| is_same_name(candidate, name));
        available.clone().position(|candidate| candidate == name).or_else(find_approximate)
    })
}

/// Looks up a column of a data frame by any spelling of its name.
pub trait FindColumn {
    /// The column with the first of `names` that exists, ignoring case, spaces and punctuation.
    fn find_column(&self, names: &[&str]) -> Option<(&String, &Element)>;
}

impl FindColumn for DataFrame {
    fn find_column(&self, names: &[&str]) -> Option<(&String, &Element)> {
        self.columns.get_index(find_name(self.columns.keys(), names)?)
    }
}

/// The suffix of a 10x barcode, such as 2 for `AACG-2`: the row of its section in `aggregation.csv`.
pub fn parse_barcode_suffix(barcode: &str) -> Option<usize> {
    let (bases, number) = barcode.rsplit_once('-')?;
    number.parse().ok().filter(|_| bases.chars().all(|base| "ACGT".contains(base)))
}
