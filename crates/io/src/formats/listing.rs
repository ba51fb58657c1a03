//! Lists the files of an input without reading them, for workflow managers.

use std::path::{Path, PathBuf};

use tissuegraph_anndata::zarr;

use super::companions::Companion;
use super::files::{get_lowercase_name, get_parent_directory, list_directory};
use super::locate::{self, Format};
use super::{ReadContext, spatialdata, tenx};
use crate::ReadOptions;
use crate::error::{Result, WithPath};

/// The files that opening `input` reads, sorted, without those of [`ReadOptions::obs`]. They are
/// chosen by name, so the list can include a file that turns out not to be needed.
///
/// # Errors
/// If `input` does not exist, or does not resolve to one input in a supported format.
pub fn list_input_files(input: &Path, options: &ReadOptions) -> Result<Vec<PathBuf>> {
    let (format, main) =
        locate::find_main_file(input, &mut ReadContext::new(options)).with_path(input)?;
    let mut files = match format {
        Format::Zarr => {
            let shapes = spatialdata::find_shapes_directory(&main);
            shapes.iter().chain([&main]).flat_map(|path| zarr::list_files(path)).collect()
        }
        _ if get_lowercase_name(&main).ends_with(".h5ad") => vec![main],
        _ => {
            let (matrix, directory) = tenx::locate_outputs(&main)?;
            let searches = [
                (&main, get_parent_directory(&main)),
                (&matrix, directory.join("spatial")),
                (&matrix, directory),
            ];
            let companions = searches.iter().flat_map(|(main, directory)| {
                let paths = list_directory(directory);
                Companion::ALL.iter().filter_map(move |kind| kind.find_among(main, &paths))
            });
            companions.chain([main.clone()]).collect()
        }
    };
    files.sort();
    files.dedup();
    Ok(files)
}
