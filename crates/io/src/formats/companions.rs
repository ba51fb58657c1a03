//! Finds the companion files of a count matrix. Barcodes repeat between samples, so a join with another sample's file
//! would succeed; only the file names can prevent it.

use std::path::{Path, PathBuf};

use super::files::{
    extract_sample_name, get_lowercase_name, get_parent_directory, list_directory, split_words,
};
use crate::error::{FormatError, Result};

const TABLE_EXTENSIONS: &[&str] = &[".csv", ".tsv", ".txt", ".parquet"];

/// A kind of file, whose name contains one of the `keywords` and ends in one of the `extensions`.
/// Both lists are in order of preference.
#[derive(Clone, Copy)]
pub struct Companion {
    keywords: &'static [&'static str],
    extensions: &'static [&'static str],
}

/// Defines the constants and [`Companion::ALL`] together, so that no kind is missing from the list.
macro_rules! define_companions {
    ($($name:ident: $keywords:expr, $extensions:expr;)*) => {
        impl Companion {
            $(pub const $name: Self = Self { keywords: &$keywords, extensions: $extensions };)*
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

define_companions! {
    BARCODES: ["barcodes"], TABLE_EXTENSIONS;
    FEATURES: ["features", "genes"], TABLE_EXTENSIONS;
    POSITIONS: ["position", "location", "coord", "spatial", "meta"], TABLE_EXTENSIONS;
    CELL_METADATA: ["metadata"], TABLE_EXTENSIONS;
    SEQFISH_CELLS: ["cellcoordinates"], TABLE_EXTENSIONS;
    XENIUM_CELLS: ["cells."], &[".parquet", ".csv"];
    TISSUE_POSITIONS: ["tissue_positions"], &[".parquet", ".csv"];
    CELL_SEGMENTATIONS: ["cell_segmentations"], &[".geojson"];
    AGGREGATION: ["aggregation"], &[".csv"];
    SCALE_FACTORS: ["scalefactors"], &[".json"];
    HIRES_IMAGE: ["hires"], &[".png"];
    LOWRES_IMAGE: ["lowres"], &[".png"];
}

impl Companion {
    /// The file of this kind in `directory` that has the sample name of `main`, or else no sample name. If `main` has
    /// no sample name, the only file of this kind also matches.
    pub fn find(self, main: &Path, directory: &Path) -> Option<PathBuf> {
        self.find_among(main, &list_directory(directory))
    }

    /// As [`Self::find`], among the entries of a directory.
    pub fn find_among(self, main: &Path, paths: &[PathBuf]) -> Option<PathBuf> {
        let sample = extract_sample_name(main);
        let list_candidates = |keyword: &&str| -> Vec<&PathBuf> {
            let has_role = |path: &&PathBuf| {
                get_lowercase_name(path).contains(keyword)
                    && get_lowercase_name(path) != get_lowercase_name(main)
                    && !are_both_counts(main, path)
            };
            let files: Vec<_> =
                paths.iter().filter(has_role).filter(|path| path.is_file()).collect();
            let by_extension = self.extensions.iter().flat_map(|extension| {
                files
                    .iter()
                    .copied()
                    .filter(move |path| get_lowercase_name(path).ends_with(extension))
            });
            by_extension.collect()
        };
        let candidates: Vec<_> = self.keywords.iter().map(list_candidates).collect();
        let find_for_sample = |sample: &str| {
            candidates.iter().find_map(|paths| {
                let paths = paths.iter().filter(|path| extract_sample_name(path) == sample);
                let paths = paths.filter(|path| !has_closer_sibling(main, path));
                paths.min_by_key(|path| measure_distance(&split_words(main), &split_words(path)))
            })
        };
        let single_candidate = candidates.iter().flatten().next().filter(|first| {
            sample.is_empty()
                && !has_closer_sibling(main, first)
                && candidates.iter().flatten().all(|path| path == *first)
        });
        find_for_sample(&sample)
            .or_else(|| find_for_sample(""))
            .or(single_candidate)
            .map(|path| (*path).clone())
    }

    /// As [`Self::find`], in the directory of `main`.
    pub fn find_sibling(self, main: &Path) -> Option<PathBuf> {
        self.find(main, &get_parent_directory(main))
    }

    /// As [`Self::find_sibling`], for a file without which `main` cannot be read.
    pub fn require_sibling(self, main: &Path, file_name: &'static str) -> Result<PathBuf> {
        self.find_sibling(main).ok_or_else(|| FormatError::MissingCompanion { file_name }.into())
    }
}

/// The number of words in two names after their common prefix. A sample name may contain a role word, as `P1_meta`
/// does, and then only the literal prefix distinguishes it from `P1`.
fn measure_distance(first: &[String], second: &[String]) -> usize {
    let prefix_length = first
        .iter()
        .zip(second)
        .take_while(|(first_word, second_word)| first_word == second_word)
        .count();
    first.len() + second.len() - 2 * prefix_length
}

/// Whether two names end in the same word for a table of counts.
fn are_both_counts(first: &Path, second: &Path) -> bool {
    const COUNT_WORDS: [&str; 7] =
        ["matrix", "counts", "count", "expression", "expr", "dge", "gene"];
    let last_word = split_words(first).pop().filter(|word| COUNT_WORDS.contains(&word.as_str()));
    last_word.is_some() && last_word == split_words(second).pop()
}

/// Whether `candidate` belongs to another file of counts, whose name differs from that of `main`
/// by role words in its sample name. Raw and filtered counts share their companions.
fn has_closer_sibling(main: &Path, candidate: &Path) -> bool {
    let split_name = |path: &Path| {
        let mut words = split_words(path);
        words.retain(|word| word != "raw" && word != "filtered");
        words
    };
    let (main_words, candidate_words) = (split_name(main), split_name(candidate));
    let distance = measure_distance(&main_words, &candidate_words);
    let sample = extract_sample_name(candidate);
    !sample.is_empty()
        && list_directory(&get_parent_directory(main)).iter().any(|sibling| {
            are_both_counts(main, sibling)
                && extract_sample_name(sibling) == sample
                && measure_distance(&split_name(sibling), &candidate_words) < distance
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_positions(main: &str, others: &[&str]) -> Option<String> {
        let directory = tempfile::tempdir().unwrap();
        others.iter().for_each(|name| std::fs::write(directory.path().join(name), "").unwrap());
        Companion::POSITIONS
            .find_sibling(&directory.path().join(main))
            .map(|path| get_lowercase_name(&path))
    }

    #[test]
    fn a_companion_of_another_sample_does_not_match() {
        let files = ["s1_tissue_positions.csv"];
        assert_eq!(find_positions("S1_counts.tsv.gz", &files).unwrap(), files[0]);
        assert_eq!(find_positions("s2_counts.tsv.gz", &files), None);
    }

    #[test]
    fn the_sample_name_may_be_a_suffix() {
        let files = ["positions_s1.csv", "meta_s1.csv"];
        assert_eq!(find_positions("cell_counts_s1.csv", &files).unwrap(), files[0]);
    }

    #[test]
    fn the_literal_prefix_takes_precedence() {
        let files = ["p1_positions.csv", "p1_meta_positions.csv"];
        assert_eq!(find_positions("p1_counts.csv", &files).unwrap(), files[0]);
        assert_eq!(find_positions("p1_meta_counts.csv", &files).unwrap(), files[1]);
        assert_eq!(
            find_positions("p1_counts.csv", &["p1_meta_counts.csv", files[1]]).as_deref(),
            None
        );
        assert_eq!(find_positions("p1_meta_counts.csv", &["p1_counts.csv", files[0]]), None);
        assert_eq!(
            find_positions("p1_raw_counts.csv", &["p1_counts.csv", files[0]]).unwrap(),
            files[0]
        );
    }
}
