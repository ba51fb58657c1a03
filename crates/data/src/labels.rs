//! A categorical column.

use std::cmp::Ordering;
use std::collections::HashMap;

use crate::DataError;

/// A categorical column with missing values: domains, samples, cell types or other annotations.
///
/// ```
/// use tissuegraph_data::Labels;
///
/// let layers = Labels::from_names([Some("L10"), None, Some("L2"), Some("L10")]);
/// assert_eq!(layers.names(), ["L2", "L10"]);
/// assert_eq!(layers.codes(), [Some(1), None, Some(0), Some(1)]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    names: Vec<String>,
    codes: Vec<Option<u32>>,
}

impl Labels {
    /// Labels from the category names and each row's index into them.
    ///
    /// # Errors
    /// [`DataError::UnknownCode`] if a code is not an index into `names`.
    pub fn new(names: Vec<String>, codes: Vec<Option<u32>>) -> Result<Self, DataError> {
        match codes.iter().flatten().find(|&&code| code as usize >= names.len()) {
            Some(&code) => Err(DataError::UnknownCode { code, category_count: names.len() }),
            None => Ok(Self { names, codes }),
        }
    }

    /// Labels from zero-based cluster indices. The clusters are named `1`, `2`, …
    pub fn from_clusters(clusters: &[u32]) -> Self {
        let cluster_count = clusters.iter().max().map_or(0, |&max_index| max_index as usize + 1);
        Self {
            names: (1..=cluster_count).map(|number| number.to_string()).collect(),
            codes: clusters.iter().copied().map(Some).collect(),
        }
    }

    /// Labels from each row's category name. Categories are sorted in natural order: `L2` before `L10`.
    pub fn from_names<S: AsRef<str>>(rows: impl IntoIterator<Item = Option<S>>) -> Self {
        let mut codes_by_name = HashMap::<String, u32>::new();
        let mut get_or_insert_code = |name: S| match codes_by_name.get(name.as_ref()) {
            Some(&code) => code,
            None => {
                let code = codes_by_name.len() as u32;
                codes_by_name.insert(name.as_ref().to_owned(), code);
                code
            }
        };
        let mut codes: Vec<_> =
            rows.into_iter().map(|row| row.map(&mut get_or_insert_code)).collect();
        let mut categories: Vec<_> = codes_by_name.into_iter().collect();
        categories.sort_unstable_by(|a, b| compare_naturally(&a.0, &b.0));
        let mut sorted_codes = vec![0; categories.len()];
        for (sorted_index, (_, code)) in categories.iter().enumerate() {
            sorted_codes[*code as usize] = sorted_index as u32;
        }
        codes.iter_mut().flatten().for_each(|code| *code = sorted_codes[*code as usize]);
        Self { names: categories.into_iter().map(|(name, _)| name).collect(), codes }
    }

    /// The category names, including those of unused categories.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each row's index into [`names`](Self::names).
    pub fn codes(&self) -> &[Option<u32>] {
        &self.codes
    }

    /// Each row's category name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.codes.iter().map(|code| code.map(|code| self.names[code as usize].as_str()))
    }

    /// The `(row index, code)` pairs of the rows whose label is not missing.
    pub fn iter_labeled(&self) -> impl Iterator<Item = (usize, u32)> {
        self.codes.iter().enumerate().filter_map(|(row, code)| Some((row, (*code)?)))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// The row indices of each category, in ascending order.
    pub fn group_rows(&self) -> Vec<Vec<usize>> {
        let mut groups = vec![Vec::new(); self.names.len()];
        self.iter_labeled().for_each(|(row, code)| groups[code as usize].push(row));
        groups
    }

    /// The labels of the given rows. Unused categories are retained.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self { names: self.names.clone(), codes: rows.iter().map(|&row| self.codes[row]).collect() }
    }

    /// Removes the unused categories, preserving the order of the others.
    pub fn remove_unused_categories(mut self) -> Self {
        let mut new_codes = vec![None; self.names.len()];
        self.codes.iter().flatten().for_each(|&code| new_codes[code as usize] = Some(0));
        new_codes.iter_mut().flatten().zip(0..).for_each(|(code, next)| *code = next);
        self.codes.iter_mut().for_each(|code| *code = code.and_then(|old| new_codes[old as usize]));
        let mut used = new_codes.iter();
        self.names.retain(|_| used.next().is_some_and(Option::is_some));
        self
    }
}

/// Natural sort order: lexicographic, with each run of digits compared as one number.
fn compare_naturally(a: &str, b: &str) -> Ordering {
    fn split_runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| if run[0].is_ascii_digit() { (run.len(), run) } else { (usize::MAX, run) })
    }
    split_runs(a).cmp(split_runs(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unused_categories_are_dropped_in_order() {
        let labels =
            Labels::from_clusters(&[3, 0, 1, 3]).select(&[0, 2, 3]).remove_unused_categories();
        assert_eq!(labels.names(), ["2", "4"]);
        assert_eq!(labels.group_rows(), [vec![1], vec![0, 2]]);
    }

    #[test]
    fn a_code_out_of_range_is_rejected() {
        let error = Labels::new(vec!["a".into()], vec![Some(1)]).unwrap_err();
        assert_eq!(error, DataError::UnknownCode { code: 1, category_count: 1 });
    }
}
