//! The union of the inputs' genes.

use rustc_hash::FxHashMap;

use crate::join::number_repeats;

/// The genes of several tables, in the order of their first appearance.
#[derive(Default)]
pub struct GeneUnion {
    pub names: Vec<String>,
    /// The number of genes that matched only when letter case was ignored.
    pub case_match_count: usize,
    /// The index of each spelling's first, second, … occurrence within a table.
    indices: FxHashMap<(String, usize), usize>,
    /// The index of the only gene with this upper-case name, or `None` if several have it.
    upper_case_indices: FxHashMap<String, Option<usize>>,
}

impl GeneUnion {
    /// Adds a table's genes and returns their indices. Equal names match first, since some species distinguish genes
    /// by letter case alone. A remaining name matches the only gene that differs from it in case, as human and mouse
    /// symbols do.
    pub fn add_table(&mut self, names: &[String]) -> Vec<usize> {
        let keys: Vec<_> =
            number_repeats(names).map(|(name, repeat)| (name.to_owned(), repeat)).collect();
        let mut is_taken = vec![false; self.names.len()];
        // Two spellings of one gene of the union are two genes in a table that has both.
        let mut take_index = |key| {
            let index = *self.indices.get(key)?;
            (!std::mem::replace(&mut is_taken[index], true)).then_some(index)
        };
        let exact_matches: Vec<_> = keys.iter().map(&mut take_index).collect();
        let mut add_gene = |key: (String, usize)| {
            let upper_case = key.0.to_uppercase();
            let case_match = self.upper_case_indices.get(&upper_case).copied().flatten();
            let index = match case_match.filter(|&index| is_taken.get(index) == Some(&false)) {
                Some(index) => {
                    is_taken[index] = true;
                    self.case_match_count += 1;
                    index
                }
                None => {
                    let index = self.names.len();
                    self.upper_case_indices
                        .entry(upper_case)
                        .and_modify(|unique_index| *unique_index = None)
                        .or_insert(Some(index));
                    self.names.push(key.0.clone());
                    index
                }
            };
            self.indices.insert(key, index);
            index
        };
        keys.into_iter()
            .zip(exact_matches)
            .map(|(key, index)| index.unwrap_or_else(|| add_gene(key)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_is_ignored_unless_it_distinguishes_genes() {
        let mut union = GeneUnion::default();
        let mut add_names = |names: &[&str]| {
            union.add_table(&Vec::from_iter(names.iter().map(|&name| name.into())))
        };
        assert_eq!(add_names(&["GFAP", "dl", "Dl", "TBCE", "TBCE"]), [0, 1, 2, 3, 4]);
        assert_eq!(add_names(&["Dl", "Gfap", "DL", "TBCE", "TBCE", "Mbp"]), [2, 0, 5, 3, 4, 6]);
        assert_eq!(add_names(&["Gfap", "MBP"]), [0, 6]);
        assert_eq!(add_names(&["GFAP", "Gfap"]), [0, 7]);
    }
}
