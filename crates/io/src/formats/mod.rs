//! Readers of all input formats, each of which builds an AnnData tree.

mod bins;
mod cell_bins;
mod centroid;
mod companions;
mod files;
mod genomes;
mod listing;
mod locate;
mod parquet;
mod segmented_cells;
mod spatialdata;
mod spot_table;
mod stereo_seq;
mod tables;
mod tenx;
mod totals;
mod visium;
mod zarr_store;

use std::path::{Path, PathBuf};

use tissuegraph_data::Note;

use tissuegraph_anndata::{AnnData, Fingerprint, Node, hdf5};

pub use files::derive_sample_names;
pub use listing::list_input_files;
use locate::Format;
pub use spot_table::read_spot_table;

use crate::ReadOptions;
use crate::error::{FormatError, Result, UnsupportedFormat, WithPath};

/// The options of a read, and the notes and file paths that it collects.
pub struct ReadContext<'a> {
    pub options: &'a ReadOptions,
    pub notes: Vec<Note>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// Whether the format has a choice of bin sizes.
    has_bins: bool,
    /// Whether the reader has selected a genome.
    has_genome: bool,
}

impl<'a> ReadContext<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, notes: Vec::new(), files: Vec::new(), has_bins: false, has_genome: false }
    }

    /// Reads one file of an input. Errors name the file, and it is recorded so that no output replaces it.
    fn read<T>(&mut self, path: &Path, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        self.files.push(path.into());
        Fingerprint::new(path).with_path(path)?.verify(read(path)).with_path(path)
    }
}

/// Reads a file, a vendor's output directory, or an ancestor of one.
pub fn read_input(input: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let (format, path) = locate::find_main_file(input, context)?;
    context.files.push(path.clone());
    let fingerprint = Fingerprint::new(&path)?;
    let data = match format {
        Format::Hdf5 => {
            hdf5::read(&path).with_path(&path).and_then(|root| read_hdf5(&root, &path, context))
        }
        Format::Zarr => zarr_store::read_zarr_store(&path),
        Format::MatrixMarket => tenx::read_matrix_market_directory(&path, context),
        Format::Gem => stereo_seq::read_gem(&path, context),
        Format::Merscope => tables::read_merscope(&path, context),
        Format::Cosmx => tables::read_cosmx(&path, context),
        Format::Seqfish => tables::read_seqfish(&path, context),
        Format::Table => tables::read_generic_table(&path, context),
    };
    let mut data = fingerprint
        .verify(data.and_then(|data| Ok(data.validate().map(|()| data)?)))
        .with_path(&path)?;
    if let Format::Zarr = format {
        spatialdata::add_positions(&mut data, &path, context)?;
    }
    apply_options(&mut data, context).with_path(&path)?;
    Ok(data)
}

/// Applies the genome and the bin size of the options, unless the format's reader has done so.
pub fn apply_options(data: &mut AnnData, context: &mut ReadContext) -> Result<()> {
    if !context.has_genome {
        genomes::select_genome(data, context)?;
    }
    match context.options.bin {
        Some(bin) if !context.has_bins => Err(FormatError::BinNotApplicable(bin).into()),
        _ => Ok(()),
    }
}

fn read_hdf5(root: &Node, path: &Path, context: &mut ReadContext) -> Result<AnnData> {
    let has_child = |name: &str| root.get(name).is_some();
    let unsupported_formats = [
        ("mod", UnsupportedFormat::MuData),
        ("row_attrs", UnsupportedFormat::Loom),
        ("assays", UnsupportedFormat::H5Seurat),
        ("feature_slices", UnsupportedFormat::FeatureSlices),
        ("barcode_idx", UnsupportedFormat::MoleculeInfo),
    ];
    match unsupported_formats.into_iter().find(|(name, _)| has_child(name)) {
        Some((_, format)) => Err(format.into()),
        None if has_child("obs") || has_child("X") => Ok(AnnData::decode(root)?),
        None if has_child("cellBin") => cell_bins::read_cell_bins(root),
        None if has_child("geneExp") => stereo_seq::read_gef(root, path, context),
        None => tenx::read_tenx_hdf5(root, path, context),
    }
}
