//! Parses file names into a role, such as `barcodes`, and a sample name.

use std::path::{Path, PathBuf};

use crate::error::{FormatError, Result};

/// The words that describe a file's contents and not its sample. A word precedes its substrings.
const ROLE_WORDS: &str = "aggregation aggr moleculesper matched cellxgene segmentations \
    filtered features feature raw matrices matrix barcodes genes gene \
    exprmat expression expr digital mapped dge forr counts count beads bead locations location \
    positions position coordinates coords coord spatial metadata meta tissue list cells cell \
    spots spot scalefactors json hires lowres image file bc by";

/// The file's name in lower case, without `.gz`.
pub fn get_lowercase_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").map(String::from).unwrap_or(name)
}

pub fn get_parent_directory(path: &Path) -> PathBuf {
    match path.parent() {
        _ if path.file_name().is_none() => path.join(".."),
        Some(parent) if parent != Path::new("") => parent.into(),
        _ => ".".into(),
    }
}

/// The sorted entries of a directory, without hidden files. Empty if the directory cannot be listed.
pub fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths
        .filter(|path| {
            !get_lowercase_name(path).starts_with(['.', '~'])
                && get_lowercase_name(path) != "__macosx"
        })
        .collect();
    paths.sort();
    paths
}

/// A file name without its role words: `gsm1_a` for `GSM1-A_barcodes.tsv.gz`. Word boundaries are kept, since `P1_1`
/// and `P11` are different samples.
pub fn extract_sample_name(path: &Path) -> String {
    let stem = split_words(path).join("_").replace("_h5", "");
    let remainder =
        ROLE_WORDS.split_whitespace().fold(stem, |remainder, word| remainder.replace(word, " "));
    let words = remainder.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// The alphanumeric words of a file's name, in lower case and without its extension.
pub fn split_words(path: &Path) -> Vec<String> {
    let name = get_lowercase_name(path);
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let words = stem.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The single element of `paths`, or `None` if it is empty. Several inputs are an error.
pub fn require_single(mut paths: Vec<PathBuf>) -> Result<Option<PathBuf>> {
    // A decompressed copy of a gzipped file is not a second input.
    paths.dedup_by_key(|path| (get_parent_directory(path), get_lowercase_name(path)));
    if paths.len() > 1 {
        return Err(FormatError::AmbiguousInput { paths }.into());
    }
    Ok(paths.pop())
}

/// A unique sample name for each input: the last path component that is not only a file's role, prefixed with as many
/// parent directories as distinguish the inputs.
pub fn derive_sample_names(paths: &[impl AsRef<Path>]) -> Vec<String> {
    let list_components = |path: &Path| -> Vec<String> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let is_role = |component: &Path| {
            let name = get_lowercase_name(component);
            let is_vendor_name = name.contains("matrix") || name.contains("_by_gene");
            ["outs", "binned_outputs", "segmented_outputs"].contains(&&*name)
                || name.starts_with("square_")
                || (is_vendor_name && extract_sample_name(component).is_empty())
        };
        let strip_roles = |component: &Path| {
            let name = component.file_name()?.to_string_lossy();
            let name = name.trim_end_matches(".gz");
            let is_file = component.is_file() || name.ends_with(".zarr");
            let stem = name.rsplit_once('.').filter(|_| is_file).map_or(name, |(stem, _)| stem);
            let roles = [
                "_filtered_feature_bc_matrix",
                "_raw_feature_bc_matrix",
                "_filtered_feature_cell_matrix",
                "_raw_feature_cell_matrix",
                "_matrix",
                "_CellxGene",
            ];
            Some(roles.iter().fold(stem, |stem, role| stem.trim_end_matches(role)).to_owned())
        };
        path.ancestors().filter(|component| !is_role(component)).filter_map(strip_roles).collect()
    };
    let all_components: Vec<_> = paths.iter().map(|path| list_components(path.as_ref())).collect();
    let mut names = Vec::<String>::new();
    for components in &all_components {
        let count_common = |other: &Vec<String>| {
            components.iter().zip(other).take_while(|(first, second)| first == second).count()
        };
        let length = all_components
            .iter()
            .filter(|other| *other != components)
            .map(count_common)
            .max()
            .unwrap_or(0)
            + 1;
        let name = components.iter().take(length).rev().cloned().collect::<Vec<_>>().join("_");
        let numbered_names = (2..).map(|number| format!("{name}-{number}"));
        names.extend(
            std::iter::once(name.clone()).chain(numbered_names).find(|name| !names.contains(name)),
        );
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_names_are_unique() {
        let paths =
            ["/a/x/outs", "/b/x/outs/filtered_feature_bc_matrix.h5", "/a/y.zarr", "/a/y.zarr"];
        assert_eq!(derive_sample_names(&paths), ["a_x", "b_x", "y", "y-2"]);
    }
}
