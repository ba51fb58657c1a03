//! Finds the spots' positions.

use tissuegraph_anndata::{AnnData, Array, ColumnValues, DataFrame, Element};
use tissuegraph_data::ndarray::{Array2, Axis, s};

use super::boxes::GroupBoxes;
use crate::error::{PositionError, Result, make_corrupt_error};
use crate::names::{FindColumn, is_same_name};
use crate::{AnnDataSlot, ResultError};

/// The key of `obsm` under which scanpy looks for positions.
pub const SPATIAL: &str = "spatial";

const POSITION_KEYS: [&str; 11] = [
    SPATIAL,
    "X_spatial",
    "spatial_3d",
    "spatial3d",
    "X_spatial_coords",
    "spatial_coords",
    "spatialCoords",
    "coordinates",
    "coords",
    "xy",
    "positions",
];

/// The keys of `obsm` under which squidpy, spatialdata-io and others store the slide's frame.
const GLOBAL_KEYS: [&str; 5] =
    ["spatial_fov", "global", "spatial_global", "global_spatial", "X_spatial_global"];
/// The conventional names of a column of fields of view.
pub const FIELD_OF_VIEW_COLUMNS: [&str; 5] =
    ["fov", "fov_labels", "fov_id", "field_of_view", "tile"];

/// The conventional names of x, y and z. Global frames precede local frames and array indices.
const COORDINATE_COLUMNS: [[&str; 3]; 19] = [
    ["pxl_col_in_fullres", "pxl_row_in_fullres", "z"],
    ["x_centroid", "y_centroid", "z_centroid"],
    ["center_x", "center_y", "center_z"],
    ["CenterX_global_px", "CenterY_global_px", "CenterZ_global_px"],
    ["x_global_px", "y_global_px", "z_global_px"],
    ["x_slide_mm", "y_slide_mm", "z_slide_mm"],
    ["global_x", "global_y", "global_z"],
    ["centroid_x", "centroid_y", "centroid_z"],
    ["xcoord", "ycoord", "zcoord"],
    ["coord_x", "coord_y", "coord_z"],
    ["spatial_x", "spatial_y", "spatial_z"],
    ["spatial1", "spatial2", "spatial3"],
    ["imagecol", "imagerow", "z"],
    ["x_pixel", "y_pixel", "z"],
    ["pixel_x", "pixel_y", "z"],
    ["x_pos", "y_pos", "z_pos"],
    ["pos_x", "pos_y", "pos_z"],
    ["x_um", "y_um", "z_um"],
    ["x", "y", "z"],
];

/// One row for each spot of the file, with NaN where a spot has no position.
pub struct PositionArray {
    pub values: Array2<f64>,
    /// Their location as a Python expression, such as `obsm["spatial"]`.
    pub location: String,
}

/// The columns of `table` that have conventional coordinate names.
pub fn find_coordinate_columns(table: &DataFrame) -> Option<Vec<String>> {
    COORDINATE_COLUMNS.iter().find_map(|names| {
        let columns = names.iter().map_while(|name| Some(table.find_column(&[name])?.0.clone()));
        Some(columns.collect::<Vec<_>>()).filter(|columns| columns.len() >= 2)
    })
}

/// Whether `key` is a conventional key of `obsm` for positions.
pub fn is_position_key(key: &str) -> bool {
    POSITION_KEYS.iter().any(|conventional| conventional.eq_ignore_ascii_case(key))
}

/// Whether `name` is a conventional coordinate name.
pub fn is_coordinate(name: &str) -> bool {
    COORDINATE_COLUMNS.as_flattened().iter().any(|conventional| is_same_name(conventional, name))
}

/// The `columns` of `table` as a rows × columns array.
pub fn read_coordinate_columns(table: &DataFrame, columns: &[String]) -> Result<Array> {
    let mut values = vec![0.0; table.len() * columns.len()];
    for (axis, name) in columns.iter().enumerate() {
        let column_values = table.read_column(name)?;
        if let ColumnValues::Labels(labels) = &column_values
            && let Some(text) =
                labels.names().iter().find(|text| text.trim().parse::<f64>().is_err())
        {
            return Err(
                PositionError::NotANumber { column: name.clone(), value: text.clone() }.into()
            );
        }
        values
            .iter_mut()
            .skip(axis)
            .step_by(columns.len())
            .zip(column_values.into_floats())
            .for_each(|(slot, value)| *slot = value);
    }
    Ok(Array::from_numbers(values).with_shape(&[table.len(), columns.len()]))
}

/// The positions at `location`, which is one key of `obsm` or several columns of `obs`. If it is empty, those under a
/// conventional name.
pub fn find_positions(data: &AnnData, location: &[String]) -> Result<Option<PositionArray>> {
    match location {
        [] => match POSITION_KEYS.iter().find_map(|key| find_obsm_key(data, key)) {
            Some(key) => prefer_global_frame(data, read_obsm_positions(data, key)?).map(Some),
            None => find_coordinate_columns(&data.obs)
                .map(|columns| read_obs_columns(data, &columns))
                .transpose(),
        },
        [key] => read_obsm_positions(data, key).map(Some),
        columns => read_obs_columns(data, columns).map(Some),
    }
}

fn find_obsm_key<'a>(data: &'a AnnData, key: &str) -> Option<&'a String> {
    data.obsm.keys().find(|candidate| candidate.eq_ignore_ascii_case(key))
}

/// Replaces positions that are local to each field of view with a global frame, in which the fields are disjoint.
/// Programs disagree on which key holds which frame, so the fields' coverage decides and not the key.
fn prefer_global_frame(data: &AnnData, default: PositionArray) -> Result<PositionArray> {
    let Some((column, _)) = data.obs.find_column(&FIELD_OF_VIEW_COLUMNS) else {
        return Ok(default);
    };
    let fields = data.obs.read_column(column)?.into_labels();
    let compute_coverage =
        |positions: &PositionArray| GroupBoxes::new(positions, &fields).compute_coverage();
    let default_coverage = compute_coverage(&default);
    if default_coverage < 1.5 {
        return Ok(default);
    }
    let keys = GLOBAL_KEYS.iter().filter_map(|key| find_obsm_key(data, key));
    let column_positions =
        find_coordinate_columns(&data.obs).map(|columns| read_obs_columns(data, &columns));
    let mut alternatives =
        keys.map(|key| read_obsm_positions(data, key)).chain(column_positions).flatten();
    let is_global =
        |positions: &PositionArray| compute_coverage(positions) < 0.7 * default_coverage;
    Ok(alternatives.find(is_global).unwrap_or(default))
}

fn read_obs_columns(data: &AnnData, columns: &[String]) -> Result<PositionArray> {
    PositionArray::new(&read_coordinate_columns(&data.obs, columns)?, format!("obs[{columns:?}]"))
}

pub fn read_obsm_positions(data: &AnnData, key: &str) -> Result<PositionArray> {
    let source = format!("obsm[\"{key}\"]");
    match data.obsm.get(key) {
        Some(Element::Array(array)) if array.as_strings().is_none() => {
            PositionArray::new(array, source)
        }
        Some(Element::DataFrame(table)) => {
            let list_all_columns = || table.columns.keys().cloned().collect();
            let columns = find_coordinate_columns(table).unwrap_or_else(list_all_columns);
            PositionArray::new(&read_coordinate_columns(table, &columns)?, source)
        }
        Some(_) => Err(PositionError::NotNumeric { location: source }.into()),
        None => {
            let choices = data.obsm.keys().cloned().collect();
            Err(ResultError::UnknownKey { slot: AnnDataSlot::Obsm, key: key.into(), choices }
                .into())
        }
    }
}

impl PositionArray {
    fn new(array: &Array, source: String) -> Result<Self> {
        let [row_count, axis_count @ 2..=3] = array.shape[..] else {
            return Err(PositionError::InvalidShape {
                location: source,
                shape: array.shape.clone(),
            }
            .into());
        };
        let values = Array2::from_shape_vec((row_count, axis_count), array.to_vec()?)
            .map_err(make_corrupt_error)?;
        Ok(Self { values, location: source })
    }

    /// Whether these are the positions in `obsm["spatial"]`.
    pub fn is_default(&self) -> bool {
        self.location == format!("obsm[\"{SPATIAL}\"]")
    }

    pub fn has_position(&self, row: usize) -> bool {
        self.values.row(row).iter().all(|value| value.is_finite())
    }

    /// Drops a z coordinate that is constant or missing for all spots.
    pub fn without_constant_z(mut self) -> Self {
        if self.values.ncols() == 3 {
            let mut z_values = self.values.column(2).into_iter().filter(|z| z.is_finite());
            let first = z_values.next();
            if z_values.all(|z| Some(z) == first) {
                self.values = self.values.slice(s![.., ..2]).to_owned();
            }
        }
        self
    }

    pub fn select_rows(&self, rows: &[usize]) -> Array2<f64> {
        self.values.select(Axis(0), rows).as_standard_layout().into_owned()
    }

    pub fn to_element(&self) -> Element {
        Array::from_numbers(self.values.iter().copied().collect())
            .with_shape(self.values.shape())
            .into()
    }
}
