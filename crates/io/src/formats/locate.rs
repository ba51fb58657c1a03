//! Resolves an input path to the file that contains the counts, and detects its format.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tissuegraph_data::Note;

use super::ReadContext;
use super::files::{get_lowercase_name, get_parent_directory, list_directory, require_single};
use crate::error::{FormatError, Result, UnsupportedFormat};
use crate::text::GZIP_MAGIC;
use crate::{Bin, IoError};

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Hdf5,
    Zarr,
    MatrixMarket,
    Gem,
    Merscope,
    Cosmx,
    Seqfish,
    Table,
}

/// The maximum number of directory levels that are searched for an input.
const MAX_SEARCH_DEPTH: usize = 4;
const DEFAULT_BIN_MICRONS: u32 = 8;

/// The suffixes of the files and directories that lead to counts, in order of preference: filtered before raw, the
/// tissue before the whole chip, and a vendor's output before derived files.
const SUFFIXES: [&str; 29] = [
    "binned_outputs",
    "filtered_feature_bc_matrix.h5",
    "filtered_feature_bc_matrix",
    "filtered_feature_cell_matrix.h5",
    "filtered_feature_cell_matrix",
    "cell_feature_matrix.h5",
    "cell_feature_matrix",
    "filtered_gene_bc_matrices_h5.h5",
    "filtered_gene_bc_matrices",
    "raw_feature_bc_matrix.h5",
    "raw_feature_bc_matrix",
    "raw_feature_cell_matrix.h5",
    "raw_feature_cell_matrix",
    ".mtx",
    "cell_by_gene.csv",
    "exprmat_file.csv",
    "tissue.gef",
    "tissue.gem",
    "raw.gef",
    ".gef",
    ".gem",
    "mappeddgeforr.csv",
    "digital_expression.txt",
    "/outs",
    "/segmented_outputs",
    "/feature_expression",
    ".h5ad",
    ".zarr",
    ".h5",
];

pub fn find_main_file(input: &Path, context: &mut ReadContext) -> Result<(Format, PathBuf)> {
    if !input.try_exists()? {
        return Err(IoError::NotFound);
    }
    let start = if get_lowercase_name(input).ends_with(".xenium") {
        &get_parent_directory(input)
    } else {
        input
    };
    let path = search_directory(start, MAX_SEARCH_DEPTH, context)?
        .ok_or(FormatError::NoMatrixInDirectory)?;
    check_bin_size(&path, context)?;
    Ok((detect_format(&path)?, path))
}

/// The region's name is a prefix or, in early releases, a suffix: `Roi1_CellxGene.csv`.
fn is_seqfish_counts(name: &str) -> bool {
    name.contains("cellxgene") && name.ends_with(".csv")
}

fn is_zarr(directory: &Path) -> bool {
    [".zgroup", "zarr.json"].iter().any(|marker| directory.join(marker).is_file())
}

fn search_directory(
    path: &Path,
    depth: usize,
    context: &mut ReadContext,
) -> Result<Option<PathBuf>> {
    // A SpatialData store keeps its AnnData under `tables`.
    if !path.is_dir() || (is_zarr(path) && path.join("obs").exists()) {
        return Ok(Some(path.into()));
    }
    let (children, Some(child_depth)) = (list_directory(path), depth.checked_sub(1)) else {
        return Ok(None);
    };
    let filter_children = |predicate: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            children
                .iter()
                .filter(|entry| predicate(&format!("/{}", get_lowercase_name(entry))))
                .cloned(),
        )
    };
    if let Some(bins) = select_bin_directory(&children, context)? {
        return search_directory(&bins, child_depth, context);
    }
    let is_table = |name: &str| {
        ["count", "expr", "matrix", "dge"].iter().any(|word| name.contains(word))
            && [".csv", ".tsv", ".txt"].iter().any(|suffix| name.ends_with(suffix))
    };
    let by_suffix = SUFFIXES
        .iter()
        .map(|suffix| filter_children(&|name| name.ends_with(suffix) && !name.contains("cellbin")));
    let fallbacks = [
        // Vizgen's public data has the sample after the role: `cell_by_gene_S1R1.csv`.
        filter_children(&|name| name.contains("cell_by_gene") && name.ends_with(".csv")),
        filter_children(&is_seqfish_counts),
        filter_children(&|name| name.ends_with("cellbin.gef")),
        filter_children(&|name| name.ends_with("cellbin.gem")),
        filter_children(&is_table),
    ];
    let best = by_suffix.chain(fallbacks).find(|matches| !matches.is_empty());
    if let Some(best) = require_single(best.unwrap_or_default())? {
        // Only a symbolic link can form a cycle, so only a link consumes depth here.
        return search_directory(&best, depth - usize::from(best.is_symlink()), context);
    }
    let results = children
        .iter()
        .filter(|entry| entry.is_dir())
        .map(|entry| search_directory(entry, child_depth, context));
    require_single(results.filter_map(Result::transpose).collect::<Result<_>>()?)
}

/// The bin size, in µm, of a Visium HD directory such as `square_008um`.
pub fn parse_bin_size(directory: &Path) -> Option<u32> {
    get_lowercase_name(directory).strip_prefix("square_")?.strip_suffix("um")?.parse().ok()
}

/// The Visium HD directory with the requested bin size, or `None` if none of `directories` contains bins.
fn select_bin_directory(
    directories: &[PathBuf],
    context: &mut ReadContext,
) -> Result<Option<PathBuf>> {
    let sizes: Vec<_> = directories
        .iter()
        .filter_map(|directory| Some((parse_bin_size(directory)?, directory)))
        .collect();
    let requested = match (context.options.bin, &sizes[..]) {
        (_, []) => return Ok(None),
        (Some(bin), _) => bin,
        (None, &[(size, _)]) => Bin::Microns(size),
        (None, _) => Bin::Microns(DEFAULT_BIN_MICRONS),
    };
    let Some((size, directory)) = sizes.iter().find(|(size, _)| Bin::Microns(*size) == requested)
    else {
        let available = sizes.iter().map(|&(size, _)| Bin::Microns(size)).collect();
        return Err(FormatError::UnavailableBin { requested, available }.into());
    };
    if context.options.bin.is_none() {
        let message = format!("the {size} µm bins are used");
        context.notes.push(Note::with_hint(message, "{bin} chooses another size"));
    }
    Ok(Some(directory.to_path_buf()))
}

/// Checks the requested bin size against a path within the directory of one bin size.
fn check_bin_size(path: &Path, context: &mut ReadContext) -> Result<()> {
    let Some(size) = std::path::absolute(path)?.ancestors().take(3).find_map(parse_bin_size) else {
        return Ok(());
    };
    context.has_bins = true;
    match context.options.bin {
        Some(bin) if bin != Bin::Microns(size) => {
            Err(FormatError::BinMismatch { requested: bin, actual: Bin::Microns(size) }.into())
        }
        _ => Ok(()),
    }
}

fn detect_format(path: &Path) -> Result<Format> {
    if path.is_dir() {
        return Ok(Format::Zarr);
    }
    let mut magic_bytes = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut magic_bytes)?;
    let name = get_lowercase_name(path);
    let unsupported_format = match name.rsplit('.').next().unwrap_or_default() {
        _ if magic_bytes.is_empty() => return Err(FormatError::EmptyFile.into()),
        _ if magic_bytes == b"\x89HDF\r\n\x1a\n" => return Ok(Format::Hdf5),
        "h5ad" | "h5" | "gef" if magic_bytes.starts_with(&GZIP_MAGIC) => {
            UnsupportedFormat::GzippedHdf5
        }
        "h5ad" | "h5" | "gef" => return Ok(Format::Hdf5),
        "mtx" => return Ok(Format::MatrixMarket),
        "gem" => return Ok(Format::Gem),
        "zip" | "tar" | "tgz" | "7z" => UnsupportedFormat::Archive,
        "rds" | "rdata" | "rda" | "qs" => UnsupportedFormat::RObject,
        "xlsx" | "xls" => UnsupportedFormat::Excel,
        "cloupe" | "vzg" | "vzg2" => UnsupportedFormat::Viewer,
        _ if name.contains("transcripts") || name.contains("tx_file") => {
            UnsupportedFormat::Transcripts
        }
        _ if name.contains("cell_by_gene") => return Ok(Format::Merscope),
        _ if name.contains("exprmat") => return Ok(Format::Cosmx),
        _ if is_seqfish_counts(&name) => return Ok(Format::Seqfish),
        "csv" | "tsv" | "txt" => return Ok(Format::Table),
        _ => UnsupportedFormat::Unknown,
    };
    Err(unsupported_format.into())
}
