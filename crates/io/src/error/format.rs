//! Errors in locating an input and recognising its format.

use std::path::PathBuf;

use tissuegraph_data::Hint;

use super::format_names;
use crate::Bin;

/// The input cannot be located, or its format is not supported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum FormatError {
    #[error("no input was given; expected at least one")]
    NoInput,
    #[error(
        "the directory contains no count matrix in a known format; give the file itself, or an output directory of Space Ranger, Xenium, MERSCOPE, CosMx, seqFISH, Stereo-seq or Slide-seq"
    )]
    NoMatrixInDirectory,
    #[error(
        "the directory contains several inputs ({}); give the paths of those to use",
        format_names(.paths.iter().map(|path| path.to_string_lossy()))
    )]
    AmbiguousInput { paths: Vec<PathBuf> },
    #[error("the file is empty; copy or export it again")]
    EmptyFile,
    #[error(transparent)]
    Unsupported(#[from] UnsupportedFormat),
    #[error("{file_name} is missing; put it in the same directory, with the same prefix")]
    MissingCompanion { file_name: &'static str },
    #[error(
        "the header is \"{}\"; expected \"%%MatrixMarket matrix coordinate integer general\", or the same with real",
        format_names([.banner])
    )]
    MatrixMarketBanner { banner: String },
    #[error(
        "the matrix is {} × {}, but {gene_count} features and {spot_count} barcodes are listed; give the three files of one run, without header lines in the lists",
        .shape.0, .shape.1
    )]
    MatrixMarketShape { shape: (usize, usize), gene_count: usize, spot_count: usize },
    #[error(
        "the Parquet table is nested or has no columns; expected a flat table, so save it as CSV"
    )]
    NestedParquet,
    #[error(
        "the Parquet column \"{column}\" has the unsupported type {physical_type}; save the table as CSV"
    )]
    ParquetType { column: String, physical_type: String },
    #[error(
        "the bin size {0} applies only to Visium HD directories and Stereo-seq square-bin files"
    )]
    BinNotApplicable(Bin),
    #[error(
        "the input has no bins of size {requested}; the available sizes are: {}",
        format_names(.available.iter().map(Bin::to_string))
    )]
    UnavailableBin { requested: Bin, available: Vec<Bin> },
    #[error("the path contains the bins of size {actual}, not {requested}")]
    BinMismatch { requested: Bin, actual: Bin },
    #[error(
        "the bin size is {0}, but Stereo-seq bins are measured in capture points, 0.5 µm apart"
    )]
    BinUnit(Bin),
}

impl FormatError {
    /// The remedy, if it names a parameter.
    pub fn hint(&self) -> Option<Hint> {
        Some(Hint::new(match self {
            Self::BinNotApplicable(_) => "omit {bin}",
            Self::UnavailableBin { .. } => "choose one with {bin}",
            Self::BinMismatch { .. } => "give its parent directory to choose a size with {bin}",
            Self::BinUnit(_) => "give a size such as {bin=bin50}",
            _ => return None,
        }))
    }
}

/// A file format that is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum UnsupportedFormat {
    #[error("a MuData file is not supported; save its RNA modality as .h5ad")]
    MuData,
    #[error("a loom file is not supported; convert it with anndata.io.read_loom")]
    Loom,
    #[error("an h5Seurat file is not supported; convert it to .h5ad")]
    H5Seurat,
    #[error(
        "a Visium HD feature slice file is not supported; give the directory that contains binned_outputs"
    )]
    FeatureSlices,
    #[error(
        "a 10x molecule file is not supported; give filtered_feature_bc_matrix.h5 or its directory"
    )]
    MoleculeInfo,
    #[error("a gzipped HDF5 file is not supported; decompress it first")]
    GzippedHdf5,
    #[error("the HDF5 file is not AnnData, a 10x matrix or a GEF file; check the path")]
    UnknownHdf5,
    #[error("an archive is not supported; extract it first")]
    Archive,
    #[error("an R object is not supported; write it as .h5ad with anndataR or zellkonverter")]
    RObject,
    #[error("an Excel workbook is not supported; save the sheet as CSV")]
    Excel,
    #[error(
        "a Loupe or Vizualizer file is not supported; give the output directory that contains it"
    )]
    Viewer,
    #[error(
        "a table of single transcripts is not supported; give the directory with the cell-by-gene counts"
    )]
    Transcripts,
    #[error(
        "a cell-bin GEM file is not supported; give *.cellbin.gef, or the square-bin file *.tissue.gem.gz"
    )]
    CellBinGem,
    #[error(
        "the file format is unknown; expected .h5ad, AnnData Zarr, a vendor's directory, or a table of counts"
    )]
    Unknown,
}
