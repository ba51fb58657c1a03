//! Space Ranger's `segmented_outputs`: a cell's position is the centroid of its GeoJSON outline.

use std::io::BufReader;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use tissuegraph_anndata::{AnnData, Array};

use super::centroid::Centroid;
use crate::conventions::positions::SPATIAL;
use crate::error::{Result, make_corrupt_error};
use crate::join::match_rows;
use crate::text::open_decompressed;

const BARCODE_PREFIX: &str = "cellid_";

#[derive(Deserialize)]
struct FeatureCollection {
    features: Vec<Cell>,
}

/// An outline is reduced to its centroid when it is parsed, so that memory does not grow with the vertex count.
#[derive(Deserialize)]
#[serde(from = "Feature")]
struct Cell {
    id: u64,
    centroid: [f64; 2],
}

#[derive(Deserialize)]
struct Feature {
    geometry: Option<Geometry>,
    properties: Properties,
}

#[derive(Deserialize)]
struct Properties {
    cell_id: u64,
}

type Polygon = Vec<Vec<[f64; 2]>>;

#[derive(Deserialize)]
#[serde(tag = "type", content = "coordinates")]
enum Geometry {
    Polygon(Polygon),
    MultiPolygon(Vec<Polygon>),
}

impl From<Feature> for Cell {
    fn from(feature: Feature) -> Self {
        let mut centroid = Centroid::default();
        match feature.geometry {
            Some(Geometry::Polygon(rings)) => centroid.add_polygon(rings),
            Some(Geometry::MultiPolygon(polygons)) => {
                polygons.into_iter().for_each(|rings| centroid.add_polygon(rings));
            }
            None => {}
        }
        Self { id: feature.properties.cell_id, centroid: centroid.finish() }
    }
}

/// Whether the barcodes are those of segmented cells, such as `cellid_000000012-1`.
pub fn has_cell_barcodes(data: &AnnData) -> Result<bool> {
    Ok(data.obs.read_index()?.first().is_some_and(|barcode| barcode.starts_with(BARCODE_PREFIX)))
}

/// Stores the centroids of the outlines in `path`, in pixels of the full-resolution image.
pub fn add_centroids(data: &mut AnnData, path: &Path) -> Result<()> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(open_decompressed(path)?);
    let FeatureCollection { features: cells } =
        serde_json::from_reader(BufReader::new(text)).map_err(make_corrupt_error)?;
    let barcodes: Vec<_> =
        cells.iter().map(|cell| format!("{BARCODE_PREFIX}{:09}-1", cell.id)).collect();
    let rows = match_rows(&data.obs.read_index()?, &barcodes, String::clone)?;
    let centroids =
        rows.iter().flat_map(|row| row.map_or([f64::NAN; 2], |row| cells[row].centroid));
    let positions = Array::from_numbers(centroids.collect()).with_shape(&[rows.len(), 2]);
    data.obsm.insert(SPATIAL.into(), positions.into());
    Ok(())
}
