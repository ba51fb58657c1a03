//! Positions for a SpatialData table, from the shapes that it annotates.

mod shapes;
mod transformation;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use tissuegraph_anndata::{AnnData, Array, zarr};

use super::ReadContext;
use super::files::{get_lowercase_name, get_parent_directory};
use crate::conventions::positions::{self, SPATIAL};
use crate::error::{PositionError, Result, format_names};
use crate::join::match_rows;

/// `uns["spatialdata_attrs"]`: the columns of `obs` with each row's element and its index there.
#[derive(Deserialize)]
struct TableKeys {
    region_key: String,
    instance_key: String,
}

/// `STORE/shapes` for the table `STORE/tables/NAME`.
pub fn find_shapes_directory(table: &Path) -> Option<PathBuf> {
    let tables = get_parent_directory(table);
    let is_in_store =
        ["tables", "table"].contains(&&*get_lowercase_name(&tables.canonicalize().ok()?));
    Some(get_parent_directory(&tables).join("shapes"))
        .filter(|shapes| is_in_store && shapes.is_dir())
}

/// Stores the centroids of the annotated shapes in `obsm["spatial"]`, unless the table has positions.
pub fn add_positions(data: &mut AnnData, table: &Path, context: &mut ReadContext) -> Result<()> {
    let keys = data.get_uns(&["spatialdata_attrs"]).and_then(|keys| keys.to_json().ok());
    let keys = keys.and_then(|keys| serde_json::from_value(keys).ok());
    let (Some(keys), Some(directory)) = (keys, find_shapes_directory(table)) else { return Ok(()) };
    if !context.options.positions.is_empty()
        || !matches!(positions::find_positions(data, &[]), Ok(None))
    {
        return Ok(());
    }
    match join_shapes(data, &keys, &directory, context) {
        Ok(positions) => drop(data.obsm.insert(SPATIAL.into(), positions.into())),
        // The table remains usable by the jobs that need no positions.
        Err(error) if error.is_unusable() => {
            let mut note = error.to_note();
            note.message.insert_str(0, "the shapes give no positions: ");
            context.notes.push(note);
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

fn join_shapes(
    data: &AnnData,
    keys: &TableKeys,
    directory: &Path,
    context: &mut ReadContext,
) -> Result<Array> {
    let regions = data.obs.read_column(&keys.region_key)?.into_labels().remove_unused_categories();
    let instances = data.obs.read_column(&keys.instance_key)?.to_strings();
    let elements: Vec<_> = regions.names().iter().map(|region| directory.join(region)).collect();
    if let Some(index) = elements.iter().position(|element| !element.is_dir()) {
        let region = regions.names()[index].clone();
        return Err(PositionError::MissingShapes { region }.into());
    }
    let attributes = elements.iter().map(|element| zarr::read_attributes(element));
    let attributes: Vec<_> = attributes.collect::<Result<_, _>>()?;
    let transformations = transformation::choose_transformations(&attributes);

    let mut points = vec![[f64::NAN; 3]; regions.len()];
    for ((element, transformation), code) in elements.iter().zip(&transformations).zip(0..) {
        let rows: Vec<_> =
            (0..regions.len()).filter(|&row| regions.codes()[row] == Some(code)).collect();
        let ids: Vec<_> = rows.iter().map(|&row| instances[row].clone()).collect();
        context.files.extend(zarr::list_files(element));
        context.read(element, |element| {
            let shapes = shapes::read_centroids(element)?;
            let steps = transformation::parse_steps(transformation)?;
            for (&row, shape) in rows.iter().zip(match_rows(&ids, &shapes.ids, String::clone)?) {
                if let Some(shape) = shape {
                    points[row] =
                        steps.iter().fold(shapes.centroids[shape], transformation::apply_affine);
                }
            }
            Ok(())
        })?;
    }
    let mut systems: Vec<_> = transformations
        .iter()
        .filter_map(|transformation| transformation["output"]["name"].as_str())
        .collect();
    systems.dedup();
    context.notes.push(
        format!(
            "the positions are the centroids of the shapes {}, in the coordinate system {}",
            format_names(regions.names()),
            format_names(systems)
        )
        .into(),
    );
    let axis_count = if points.iter().any(|point| point[2].abs() > 0.0) { 3 } else { 2 };
    let coordinates = points.iter().flat_map(|point| &point[..axis_count]).copied().collect();
    Ok(Array::from_numbers::<f64>(coordinates).with_shape(&[points.len(), axis_count]))
}
