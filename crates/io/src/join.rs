//! Joins tables by row name, never by row order.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use tissuegraph_anndata::{DataFrame, Element};

use crate::error::{Result, TableError};

/// The row in `table_keys` of each of `keys`. `format_key` formats a key for an error message.
pub fn match_rows<K: Hash + Eq>(
    keys: &[K],
    table_keys: &[K],
    format_key: impl Fn(&K) -> String,
) -> Result<Vec<Option<usize>>> {
    if keys == table_keys {
        return Ok((0..table_keys.len()).map(Some).collect());
    }
    let mut row_by_key = FxHashMap::with_capacity_and_hasher(table_keys.len(), Default::default());
    for (row, key) in table_keys.iter().enumerate() {
        if row_by_key.insert(key, row).is_some() {
            return Err(TableError::DuplicateRow(format_key(key)).into());
        }
    }
    let rows: Vec<_> = keys.iter().map(|key| row_by_key.get(key).copied()).collect();
    if !keys.is_empty() && rows.iter().all(Option::is_none) {
        let list_examples = |all_keys: &[K]| all_keys.iter().take(2).map(&format_key).collect();
        return Err(TableError::NoMatchingRows {
            row_examples: list_examples(table_keys),
            spot_examples: list_examples(keys),
        }
        .into());
    }
    Ok(rows)
}

/// Joins data frames by row name.
pub trait JoinExt {
    /// Each column at `rows`, with a missing value for each `None`.
    fn take_columns(&self, rows: &[Option<usize>]) -> Result<Vec<(String, Element)>>;

    /// Adds the columns of `other`, matched by name.
    fn join(&mut self, other: &Self) -> Result<()>;
}

impl JoinExt for DataFrame {
    fn take_columns(&self, rows: &[Option<usize>]) -> Result<Vec<(String, Element)>> {
        let is_identity = rows.iter().copied().eq((0..self.len()).map(Some));
        let take_column = |(name, column): (&String, &Element)| {
            Ok((
                name.clone(),
                if is_identity {
                    column.clone()
                } else {
                    self.read_column(name)?.take(rows).into()
                },
            ))
        };
        self.columns.iter().map(take_column).collect()
    }

    fn join(&mut self, other: &Self) -> Result<()> {
        let rows = match_rows(&self.read_index()?, &other.read_index()?, String::clone)?;
        self.columns.extend(other.take_columns(&rows)?);
        Ok(())
    }
}

/// Each name with the number of its earlier occurrences, which makes repeated names distinct.
pub fn number_repeats(names: &[String]) -> impl Iterator<Item = (&str, usize)> {
    let mut occurrence_counts = FxHashMap::<&str, usize>::default();
    names.iter().map(move |name| {
        (&**name, *occurrence_counts.entry(name).and_modify(|count| *count += 1).or_default())
    })
}

/// As [`match_rows`] for genes, whose names may repeat: the n-th occurrence of a name matches its n-th occurrence.
pub fn match_repeated(keys: &[String], table_keys: &[String]) -> Vec<Option<usize>> {
    let row_by_key: FxHashMap<_, _> = number_repeats(table_keys).zip(0..).collect();
    number_repeats(keys).map(|key| row_by_key.get(&key).copied()).collect()
}
