//! Space Ranger's `spatial` directory: positions, images and scale factors.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tissuegraph_anndata::limits;
use tissuegraph_anndata::{AnnData, Array, ColumnValues, DataFrame, Dict, Element, intern_labels};
use tissuegraph_data::Platform;

use super::companions::Companion;
use super::files::{
    derive_sample_names, extract_sample_name, get_lowercase_name, get_parent_directory,
    list_directory,
};
use super::spot_table::SpotTableExt;
use super::{ReadContext, locate, read_spot_table};
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::SPATIAL;
use crate::error::{PositionError, Result, TissueMismatch, WithPath, make_corrupt_error};
use crate::join::match_rows;
use crate::names::{FindColumn, parse_barcode_suffix};
use crate::text::{DelimitedTable, TextFile, open_decompressed, read_table};

const LIBRARY_COLUMN: &str = "library_id";

pub fn add_spatial_outputs(
    data: &mut AnnData,
    matrix: &Path,
    positions: &Path,
    context: &mut ReadContext,
) -> Result<()> {
    let directory = get_parent_directory(positions);
    let barcodes = data.obs.read_index()?;
    let (library, table) = rayon::join(
        || Library::read(matrix, &directory),
        || context.read(positions, |path| read_spot_table(path, &barcodes)),
    );
    let table = table?;
    if let Some(mismatch) =
        find_mismatch(matrix, &barcodes, positions, &table).with_path(positions)?
    {
        let error = PositionError::OtherSample { path: positions.into(), mismatch };
        if context.options.obs.is_empty() {
            return Err(error.into());
        }
        context.notes.push(format!("{error}; it is not used").into());
        return Ok(());
    }
    let Some(columns) = data.join_spot_table(&table).with_path(positions)? else {
        let columns = data.obs.columns.keys().cloned().collect();
        return Err(PositionError::MissingVisiumColumns { columns }).with_path(positions);
    };
    data.obs.columns.retain(|name, _| !columns.contains(name));
    add_libraries(data, matrix, &directory, context)?;

    let library = library?;
    let is_hd = library.scale_factors.get("bin_size_um").is_some()
        || locate::parse_bin_size(&get_parent_directory(&directory)).is_some();
    library.store(data, matrix, if is_hd { Platform::VisiumHd } else { Platform::Visium }, context);
    Ok(())
}

/// Evidence that `positions` belongs to another sample. Every slide has the same barcodes, but a filtered matrix has
/// exactly those under its own tissue. Users subset matrices, so missing barcodes are evidence only if the table's
/// file name matches another matrix better.
fn find_mismatch(
    matrix: &Path,
    barcodes: &[String],
    positions: &Path,
    table: &DataFrame,
) -> Result<Option<TissueMismatch>> {
    let is_filtered = |path: &Path| {
        get_lowercase_name(path).contains("filtered_feature")
            && !get_lowercase_name(path).contains("unfiltered")
    };
    let Some((column, _)) = table.find_column(&["in_tissue"]).filter(|_| is_filtered(matrix))
    else {
        return Ok(None);
    };
    let in_tissue = table.read_column(column)?.into_floats();
    let (barcode_count, in_tissue_count) =
        (barcodes.len(), in_tissue.iter().filter(|&&flag| flag != 0.0).count());
    if in_tissue_count < in_tissue.len() {
        let rows = match_rows(barcodes, &table.read_index()?, String::clone)?;
        let off_tissue_count =
            rows.into_iter().flatten().filter(|&row| in_tissue[row] == 0.0).count();
        if off_tissue_count > 0 {
            return Ok(Some(TissueMismatch::OffTissue { off_tissue_count, barcode_count }));
        }
    }
    let sample = extract_sample_name(positions);
    if barcode_count == in_tissue_count || extract_sample_name(matrix) == sample {
        return Ok(None);
    }
    let mut siblings = list_directory(&get_parent_directory(matrix)).into_iter();
    let other_matrix =
        siblings.find(|path| is_filtered(path) && extract_sample_name(path) == sample);
    Ok(other_matrix.map(|other_matrix| TissueMismatch::OtherMatrix {
        in_tissue_count,
        barcode_count,
        other_matrix: get_lowercase_name(&other_matrix),
    }))
}

/// The images and scale factors of a section: scanpy's `uns["spatial"][library]`.
pub struct Library {
    images: Dict,
    scale_factors: serde_json::Value,
    files: Vec<PathBuf>,
}

impl Library {
    pub fn read(matrix: &Path, directory: &Path) -> Result<Self> {
        let sizes = [("hires", Companion::HIRES_IMAGE), ("lowres", Companion::LOWRES_IMAGE)];
        let (sizes, mut files): (Vec<String>, Vec<_>) = (sizes.into_iter())
            .filter_map(|(size, kind)| Some((size.into(), kind.find(matrix, directory)?)))
            .unzip();
        let images =
            files.par_iter().map(|path| read_image(path).map(Element::from).with_path(path));
        let images = sizes.into_iter().zip(images.collect::<Result<Vec<_>>>()?).collect();
        let mut scale_factors = serde_json::json!({});
        if let Some(path) = Companion::SCALE_FACTORS.find(matrix, directory) {
            let text = TextFile::open(&path).with_path(&path)?.head.bytes;
            scale_factors =
                serde_json::from_slice(&text).map_err(make_corrupt_error).with_path(&path)?;
            files.push(path);
        }
        Ok(Self { images, scale_factors, files })
    }

    pub fn store(
        self,
        data: &mut AnnData,
        matrix: &Path,
        platform: Platform,
        context: &mut ReadContext,
    ) {
        context.files.extend(self.files);
        data.update_metadata(|metadata| metadata.platform = Some(platform));
        let library = Dict::from([
            ("images".into(), Element::Dict(self.images)),
            ("scalefactors".into(), Element::from_json(&self.scale_factors)),
        ]);
        data.insert_uns(
            &[SPATIAL],
            &derive_sample_names(&[matrix]).concat(),
            Element::Dict(library),
        );
    }
}

/// `spaceranger aggr` puts several sections in one matrix, each with its own image's coordinates.
/// A barcode's suffix is its section's row in `aggregation.csv`.
fn add_libraries(
    data: &mut AnnData,
    matrix: &Path,
    directory: &Path,
    context: &mut ReadContext,
) -> Result<()> {
    let rows: Option<Vec<usize>> =
        data.obs.read_index()?.iter().map(|name| parse_barcode_suffix(name)).collect();
    let Some(rows) = rows.filter(|rows| rows.iter().any(|row| *row != rows[0])) else {
        return Ok(());
    };
    let names = match Companion::AGGREGATION.find(matrix, directory) {
        Some(path) => context.read(&path, read_library_names)?,
        None => Vec::new(),
    };
    let labels = intern_labels(rows.iter().map(|row| {
        let name = row.checked_sub(1).and_then(|index| names.get(index));
        Some(name.cloned().unwrap_or_else(|| row.to_string()))
    }));
    data.obs.columns.insert(LIBRARY_COLUMN.into(), ColumnValues::Labels(labels).into());
    data.update_metadata(|metadata| metadata.sample_key = Some(LIBRARY_COLUMN.into()));
    Ok(())
}

fn read_library_names(path: &Path) -> Result<Vec<String>> {
    let table = DelimitedTable::open(path)?;
    let column = table.require_column(&[LIBRARY_COLUMN, "sample_id"])?;
    let libraries = read_table(table, &[column])?;
    Ok(libraries.read_index()?.into_owned())
}

/// Reads a PNG, which GEO gzips, as a rows × columns × channels array of bytes.
fn read_image(path: &Path) -> Result<Array> {
    let (mut bytes, file_size) = (Vec::new(), path.metadata()?.len());
    open_decompressed(path)?.read_to_end(&mut bytes).map_err(make_corrupt_error)?;
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(make_corrupt_error)?;
    let (width, height) = reader.info().size();
    let channels = reader.output_color_type().0.samples();
    let mut shape = vec![height as usize, width as usize, channels];
    limits::check_declared_size("the image", &shape, 1, file_size)?;
    let mut pixels = vec![0u8; shape.iter().product()];
    reader.next_frame(&mut pixels).map_err(make_corrupt_error)?;
    // Matplotlib shows three or four channels, or a plain grey image.
    if channels < 3 {
        pixels = pixels.into_iter().step_by(channels).collect();
        shape.pop();
    }
    Ok(Array::from_numbers(pixels).with_shape(&shape))
}
