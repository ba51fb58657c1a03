//! Reads spatial transcriptomics data in AnnData, vendor and text formats, and writes `.h5ad`.
//!
//! [`read`] gives the [`Dataset`] of a file or directory. A [`Study`] also keeps everything else that
//! the input holds, takes results, and writes it all to an [`OutputFile`].
//!
//! ```no_run
//! let section = tissuegraph_io::read("sample/outs")?;
//! println!("{} spots, {} genes", section.spot_count(), section.gene_count());
//! # Ok::<(), tissuegraph_io::IoError>(())
//! ```

pub mod annotations;
mod conventions;
mod error;
mod formats;
mod join;
pub mod keys;
mod names;
mod options;
mod study;
mod text;

use std::path::Path;

pub use error::{
    CountsError, FormatError, GeneError, IoError, LineError, PositionError, ResultError,
    SampleError, SelectionError, TableError, TissueMismatch, UnsupportedFormat,
};
pub use formats::list_input_files;
pub use options::{
    Bin, Condition, MissingGenes, Needs, ParseOptionError, Positions, ReadOptions, ValueScale,
};
pub use study::{
    Exclusion, Export, ExportStyle, Info, Insertion, RawRecord, SheetRow, Study, TissueImage,
    Usage, read_sheet_rows,
};
pub use text::{Field, WriteCsv, read_gene_sets};
pub use tissuegraph_anndata::{AnnData, AnnDataError, AnnDataSlot, OutputFile, check_memory};
use tissuegraph_data::Dataset;
pub use tissuegraph_data::GeneSet;

/// Reads the spots and genes of a file or a vendor's directory that pass the default filters, with their positions if
/// it has any.
///
/// # Errors
/// As [`Study::open`].
pub fn read(path: impl AsRef<Path>) -> Result<Dataset, IoError> {
    let needs = Needs::SPATIAL.positions(Positions::IfPresent);
    Ok(Study::open(&[path], &ReadOptions::default(), needs)?.dataset().clone())
}
