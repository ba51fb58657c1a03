//! NGFF coordinate transformations, which map an element into a named coordinate system.

use serde_json::Value;

use crate::error::{PositionError, Result, make_corrupt_error};

const AXES: [&str; 3] = ["x", "y", "z"];

/// The rows of `[A | b]` in `p ↦ A·p + b`, over x, y and z.
pub type Affine = [[f64; 4]; 3];

pub fn apply_affine(point: [f64; 3], affine: &Affine) -> [f64; 3] {
    affine.map(|row| row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3])
}

/// One transformation for the attributes of each element, or `null` if it has none. The preference
/// is a coordinate system that all elements share, then `global`, then an identity, then the first.
pub fn choose_transformations(elements: &[Value]) -> Vec<&Value> {
    fn list_transformations(element: &Value) -> &[Value] {
        element["coordinateTransformations"].as_array().map_or(&[], Vec::as_slice)
    }
    fn get_system(transformation: &Value) -> &Value {
        &transformation["output"]["name"]
    }
    fn find_by_system<'a>(element: &'a Value, system: &Value) -> Option<&'a Value> {
        list_transformations(element).iter().find(|candidate| get_system(candidate) == system)
    }
    fn select_preferred<'a>(candidates: impl Iterator<Item = &'a Value>) -> Option<&'a Value> {
        candidates.min_by_key(|candidate| {
            (get_system(candidate) != "global", candidate["type"] != "identity")
        })
    }
    let is_shared = |candidate: &&Value| {
        elements.iter().all(|other| find_by_system(other, get_system(candidate)).is_some())
    };
    let shared = elements
        .first()
        .and_then(|first| select_preferred(list_transformations(first).iter().filter(is_shared)));
    let selected = elements.iter().map(|element| match shared {
        Some(shared) => find_by_system(element, get_system(shared)),
        None => select_preferred(list_transformations(element).iter()),
    });
    selected.map(|transformation| transformation.unwrap_or(&Value::Null)).collect()
}

/// The affine maps to apply in order. Parameters follow the axes that each step lists.
pub fn parse_steps(transformation: &Value) -> Result<Vec<Affine>> {
    let list_axes = |side: &str| -> Vec<&str> {
        let axes = transformation[side]["axes"].as_array();
        let names = axes.map(|axes| axes.iter().filter_map(|axis| axis["name"].as_str()).collect());
        names.unwrap_or(AXES.into())
    };
    let (inputs, outputs) = (list_axes("input"), list_axes("output"));
    let find_axis = |axes: &[&str], axis: usize| axes.iter().position(|name| *name == AXES[axis]);
    let kind = transformation["type"].as_str().unwrap_or("identity");
    let parameters = &transformation[kind];
    let get_number = |value: &Value| {
        value.as_f64().ok_or_else(|| {
            make_corrupt_error(format!(
                "the parameters of the {kind} transformation do not match its axes"
            ))
        })
    };
    let mut affine = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
    for (axis, row) in affine.iter_mut().enumerate() {
        match (kind, find_axis(&inputs, axis), find_axis(&outputs, axis)) {
            ("sequence", ..) => {
                let steps = transformation["transformations"].as_array().into_iter().flatten();
                return Ok(steps.map(parse_steps).collect::<Result<Vec<_>>>()?.concat());
            }
            ("scale", Some(input), _) => row[axis] = get_number(&parameters[input])?,
            ("translation", Some(input), _) => row[3] = get_number(&parameters[input])?,
            ("affine", _, Some(output)) => {
                let coefficients = &parameters[output];
                for (column, value) in row[..3].iter_mut().enumerate() {
                    let input = find_axis(&inputs, column);
                    *value = input.map_or(Ok(0.0), |input| get_number(&coefficients[input]))?;
                }
                row[3] = get_number(&coefficients[inputs.len()])?;
            }
            ("mapAxis", _, Some(_)) => {
                let source = parameters[AXES[axis]].as_str().unwrap_or(AXES[axis]);
                *row = [0, 1, 2, 3].map(|column| f64::from(AXES.get(column) == Some(&source)));
            }
            ("identity" | "scale" | "translation" | "affine" | "mapAxis", ..) => {}
            _ => {
                return Err(PositionError::Transformation(kind.into()).into());
            }
        }
    }
    Ok(vec![affine])
}
