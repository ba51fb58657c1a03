//! Reads the index and centroids of a SpatialData shapes element.

use std::path::Path;

use geo_traits::{
    CoordTrait, Dimensions, GeometryTrait, GeometryType, LineStringTrait, MultiPolygonTrait,
    PointTrait, PolygonTrait,
};
use tissuegraph_anndata::zarr;
use tissuegraph_anndata::{DataFrame, Node};

use crate::error::{PositionError, Result, make_corrupt_error};
use crate::formats::centroid::Centroid;
use crate::formats::parquet;

pub struct Shapes {
    pub ids: Vec<String>,
    /// x, y and z. Shapes in a plane have z = 0.
    pub centroids: Vec<[f64; 3]>,
}

pub fn read_centroids(element: &Path) -> Result<Shapes> {
    let path = element.join("shapes.parquet");
    if !path.is_file() {
        return read_ragged_arrays(&zarr::read(element)?);
    }
    let (ids, geometries) = parquet::read_geometries(&path)?;
    let centroids = geometries.iter().map(|geometry| match geometry {
        Some(bytes) => compute_wkb_centroid(bytes.data()),
        None => Ok([f64::NAN; 3]),
    });
    Ok(Shapes { ids, centroids: centroids.collect::<Result<_>>()? })
}

fn compute_wkb_centroid(bytes: &[u8]) -> Result<[f64; 3]> {
    fn add_polygon(centroid: &mut Centroid, polygon: &impl PolygonTrait<T = f64>) {
        let rings = polygon.exterior().into_iter().chain(polygon.interiors());
        centroid.add_polygon(
            rings.map(|ring| Vec::from_iter(ring.coords().map(|coord| [coord.x(), coord.y()]))),
        );
    }
    let geometry = wkb::reader::read_wkb(bytes).map_err(make_corrupt_error)?;
    let mut centroid = Centroid::default();
    match geometry.as_type() {
        GeometryType::Point(point) => {
            let has_z = matches!(point.dim(), Dimensions::Xyz | Dimensions::Xyzm);
            return Ok(point.coord().map_or([f64::NAN; 3], |coord| {
                [coord.x(), coord.y(), coord.nth(2).filter(|_| has_z).unwrap_or(0.0)]
            }));
        }
        GeometryType::Polygon(polygon) => add_polygon(&mut centroid, polygon),
        GeometryType::MultiPolygon(polygons) => {
            polygons.polygons().for_each(|polygon| add_polygon(&mut centroid, &polygon));
        }
        _ => {
            let actual = format!("{:?}", geometry.geometry_type());
            return Err(PositionError::GeometryType(actual).into());
        }
    }
    let [x, y] = centroid.finish();
    Ok([x, y, 0.0])
}

/// Version 0.1 of the element has shapely's ragged arrays: `coords` lists the vertices, and
/// `offset0` to `offset2` group them into rings, polygons and multipolygons.
fn read_ragged_arrays(element: &Node) -> Result<Shapes> {
    let ids = DataFrame::new(element.get_array("Index")?).read_index()?.into_owned();
    let coords = element.get_array("coords")?;
    let [_, axis_count @ 2..=3] = coords.shape[..] else {
        return Err(make_corrupt_error(format!("coords has the shape {:?}", coords.shape)));
    };
    let coords = coords.to_vec::<f64>()?;
    let points = coords
        .chunks(axis_count)
        .map(|point| [point[0], point[1], point.get(2).copied().unwrap_or(0.0)]);
    let points: Vec<_> = points.collect();
    let centroids = match element.get("offset0") {
        None => points,
        Some(_) => {
            let rings = split_at_offsets(&points, element, "offset0")?;
            let polygons = split_at_offsets(&rings, element, "offset1")?;
            let geometries = match element.get("offset2") {
                Some(_) => split_at_offsets(&polygons, element, "offset2")?,
                None => polygons.chunks(1).collect(),
            };
            let compute_centroid = |polygons: &[&[&[[f64; 3]]]]| {
                let mut centroid = Centroid::default();
                for rings in polygons {
                    centroid.add_polygon(
                        rings.iter().map(|ring| ring.iter().map(|point| [point[0], point[1]])),
                    );
                }
                let [x, y] = centroid.finish();
                [x, y, 0.0]
            };
            geometries.into_iter().map(compute_centroid).collect()
        }
    };
    if centroids.len() != ids.len() {
        return Err(make_corrupt_error(format!(
            "Index has {} of {} shapes",
            ids.len(),
            centroids.len()
        )));
    }
    Ok(Shapes { ids, centroids })
}

fn split_at_offsets<'a, T>(items: &'a [T], element: &Node, name: &str) -> Result<Vec<&'a [T]>> {
    let offsets = element.get_array(name)?.to_vec::<usize>()?;
    let groups = offsets.array_windows().map(|&[start, end]| items.get(start..end));
    groups
        .collect::<Option<_>>()
        .ok_or_else(|| make_corrupt_error(format!("{name} is out of range")))
}
