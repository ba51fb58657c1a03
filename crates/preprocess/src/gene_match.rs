//! Matching genes between two gene tables.

use std::collections::{HashMap, HashSet};

use tissuegraph_data::{Column, Table};

/// The genes common to two tables.
///
/// The row names and string columns of each table are compared with those of the other, and the pair with the most
/// matches is used. Ensembl IDs therefore match gene symbols if either file has both. Names also match if they differ
/// only in letter case, an Ensembl version suffix, or `.` or `_` for `-`.
///
/// ```
/// use tissuegraph_data::Table;
/// use tissuegraph_preprocess::GeneMatch;
///
/// let build_table = |names: &[&str]| Table::new(names.iter().map(|&name| name.into()).collect());
/// let matches = GeneMatch::from_tables(&build_table(&["Gfap", "Nkx2.1"]), &build_table(&["NKX2-1", "MBP", "GFAP"]))?;
/// assert_eq!((matches.left, matches.right), (vec![0, 1], vec![2, 0]));
/// # Ok::<(), tissuegraph_preprocess::GeneMatchError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneMatch {
    /// The row indices of the common genes in the first table, in ascending order.
    pub left: Vec<usize>,
    /// The corresponding row indices in the second table.
    pub right: Vec<usize>,
    /// The matched column of each table; `None` denotes the row names.
    pub columns: [Option<String>; 2],
}

/// Two tables have too few genes in common.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "only {match_count} genes match, expected at least {min_match_count}: one file has names like {}, the other \
     like {}; check the species, or add a column to var with the other file's type of identifier",
    .examples[0].join(", "), .examples[1].join(", ")
)]
pub struct GeneMatchError {
    /// The largest number of matches between any two columns.
    pub match_count: usize,
    /// The minimum required number of matches.
    pub min_match_count: usize,
    /// Example gene names from each table.
    pub examples: [Vec<String>; 2],
}

impl GeneMatch {
    /// Matches the genes of two tables.
    ///
    /// # Errors
    /// [`GeneMatchError`] unless at least ten genes match (or all genes of the smaller table, but at least two), and at least
    /// 2% of the smaller table.
    pub fn from_tables(left: &Table, right: &Table) -> Result<Self, GeneMatchError> {
        let min_gene_count = left.names().len().min(right.names().len());
        let min_match_count = min_gene_count.clamp(2, 10).max(min_gene_count / 50);
        let candidates = [list_identifier_columns(left), list_identifier_columns(right)];
        let column_pairs =
            candidates[0].iter().flat_map(|a| candidates[1].iter().map(move |b| (a, b)));
        // Numeric identifiers, such as Entrez IDs, may also be lengths or counts, so they have the lowest priority.
        let best = column_pairs.map(|(a, b)| (a, b, match_rows(&a.names, &b.names))).min_by_key(
            |(a, _, pairs)| {
                (pairs.len() < min_match_count, a.is_numeric, std::cmp::Reverse(pairs.len()))
            },
        );
        match best {
            Some((a, b, pairs)) if pairs.len() >= min_match_count => {
                let (left, right) = pairs.into_iter().unzip();
                Ok(Self {
                    left,
                    right,
                    columns: [a, b].map(|candidate| candidate.column.map(String::from)),
                })
            }
            _ => Err(GeneMatchError {
                match_count: best.map_or(0, |(_, _, pairs)| pairs.len()),
                min_match_count,
                examples: [left, right]
                    .map(|table| table.names().iter().take(3).cloned().collect()),
            }),
        }
    }
}

/// A candidate column of gene identifiers.
struct IdentifierColumn<'a> {
    column: Option<&'a str>,
    names: Vec<Option<&'a str>>,
    is_numeric: bool,
}

/// The row names and the string columns whose values are mostly unique.
fn list_identifier_columns(table: &Table) -> Vec<IdentifierColumn<'_>> {
    let row_names =
        (None, table.names().iter().map(|name| Some(name.as_str())).collect::<Vec<_>>());
    let columns = table.columns().filter_map(|(name, column)| match column {
        Column::Labels(labels) => Some((Some(name), labels.iter().collect())),
        Column::Numbers(_) => None,
    });
    let to_candidate = |(column, names): (_, Vec<Option<_>>)| {
        let iter_present = || names.iter().flatten();
        let numbers: Option<Vec<u64>> =
            iter_present().map(|name: &&str| name.parse().ok()).collect();
        // Row indices, even of a filtered table, do not identify genes.
        let is_row_index = numbers.as_ref().is_some_and(|numbers| {
            numbers.is_sorted()
                && numbers.last().is_none_or(|&last| last < 4 * numbers.len() as u64)
        });
        let is_mostly_unique =
            2 * iter_present().collect::<HashSet<_>>().len() > iter_present().count();
        (is_mostly_unique && !is_row_index).then_some(IdentifierColumn {
            column,
            is_numeric: numbers.is_some(),
            names,
        })
    };
    [row_names].into_iter().chain(columns).filter_map(to_candidate).collect()
}

/// For each gene name in `queries`, its index in `targets`. Each index is used at most once.
///
/// Names match as in a [`GeneMatch`]. Exact matches take priority, because in some species distinct genes differ only
/// in letter case. Duplicates of a name match in order.
///
/// ```
/// let queries = ["TBCE", "Gfap", "TBCE", "MBP"].map(Some);
/// let targets = ["GFAP", "TBCE", "TBCE"].map(Some);
/// let indices = tissuegraph_preprocess::find_genes(&queries, &targets);
/// assert_eq!(indices, [Some(1), Some(0), Some(2), None]);
/// ```
pub fn find_genes(queries: &[Option<&str>], targets: &[Option<&str>]) -> Vec<Option<usize>> {
    let (mut indices, mut is_matched) = (vec![None; queries.len()], vec![false; targets.len()]);
    for to_key in [str::to_owned, normalize_name] {
        // A stack of the unmatched indices of each name, with the lowest index on top.
        let mut unmatched = HashMap::<String, Vec<usize>>::new();
        for (index, name) in targets.iter().enumerate().rev() {
            if let (Some(name), false) = (name, is_matched[index]) {
                unmatched.entry(to_key(name)).or_default().push(index);
            }
        }
        unmatched.remove("");
        for (index, name) in indices.iter_mut().zip(queries).filter(|(index, _)| index.is_none()) {
            *index = name.and_then(|name| unmatched.get_mut(&to_key(name))?.pop());
            index.iter().for_each(|&index| is_matched[index] = true);
        }
    }
    indices
}

/// The matching `(left, right)` row indices, ordered by the left index.
fn match_rows(left: &[Option<&str>], right: &[Option<&str>]) -> Vec<(usize, usize)> {
    let indices = find_genes(left, right).into_iter().enumerate();
    indices.filter_map(|(row, index)| Some((row, index?))).collect()
}

fn normalize_name(name: &str) -> String {
    let name = name.trim().to_uppercase();
    let is_ensembl =
        |id: &str| id.starts_with("ENS") && id.bytes().filter(u8::is_ascii_digit).count() >= 11;
    match name.split_once('.') {
        Some((id, version)) if is_ensembl(id) && version.parse::<u32>().is_ok() => id.into(),
        _ => name.replace(['.', '_'], "-"),
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_data::Labels;

    use super::*;

    fn build_table(names: &[&str], columns: &[(&str, &[&str])]) -> Table {
        let mut table = Table::new(names.iter().map(|&name| name.into()).collect());
        for (name, values) in columns {
            table
                .insert(*name, Column::Labels(Labels::from_names(values.iter().map(Some))))
                .unwrap();
        }
        table
    }

    #[test]
    fn ids_match_symbols_through_a_column_of_either_table() {
        let ids = ["ENSG00000000003.15", "ENSG00000000005.6", "ENSG00000000419.2"];
        let symbols = build_table(&["dpm1", "Tspan6", "TNMD"], &[("kind", &["gene"; 3])]);
        let atlas = build_table(
            &ids,
            &[("kind", &["gene"; 3]), ("feature_name", &["TSPAN6", "TNMD", "DPM1"])],
        );
        let matches = GeneMatch::from_tables(&symbols, &atlas).unwrap();
        assert_eq!(
            (matches.right, matches.columns),
            (vec![2, 0, 1], [None, Some("feature_name".into())])
        );

        let unversioned = ["ENSG00000000005", "ENSG00000000003", "ENSG00000000419"];
        let visium = build_table(&["A", "B", "C"], &[("gene_ids", &unversioned)]);
        assert_eq!(
            GeneMatch::from_tables(&visium, &build_table(&ids, &[])).unwrap().right,
            [1, 0, 2]
        );
    }

    #[test]
    fn exact_matches_take_priority_and_only_ensembl_versions_are_stripped() {
        let (left, right) = (["Dl", "dl", "AC004.1", "b"], ["dl", "Dl", "AC004.2", "B"]);
        assert_eq!(match_rows(&left.map(Some), &right.map(Some)), [(0, 1), (1, 0), (3, 3)]);
    }

    #[test]
    fn duplicate_names_match_in_order() {
        let (queries, targets) = (["a", "a", "b", "a"], ["b", "a", "a", "a"]);
        assert_eq!(find_genes(&queries.map(Some), &targets.map(Some)), [1, 2, 0, 3].map(Some));
    }

    #[test]
    fn the_error_has_examples_from_both_tables_and_row_indices_never_match() {
        let error = GeneMatch::from_tables(
            &build_table(&["Gfap", "Mbp"], &[]),
            &build_table(&["ENSG1", "ENSG2"], &[]),
        );
        assert!(error.unwrap_err().to_string().contains("Gfap, Mbp, the other like ENSG1, ENSG2"));
        assert!(
            GeneMatch::from_tables(&Table::with_index_names(50), &Table::with_index_names(60))
                .is_err()
        );
    }
}
