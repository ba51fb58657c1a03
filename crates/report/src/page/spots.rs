//! The binary encoding of the spots on the page's map, which bounds the size of the page.
//!
//! The zlib stream contains every spot's `x`, then every `y`, each patch's length, each label layer by spot, and
//! each value layer by patch. Values have 8 bits. The other arrays have 16 bits, stored as a plane of low bytes and
//! then a plane of high bytes. Code 0 denotes a missing label or value.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use ndarray::Array2;
use rayon::prelude::*;
use serde_json::{Value, json};
use tissuegraph_data::{Color, Labels, Seed};
use tissuegraph_io::Study;
use tissuegraph_spatial_graph::Space;

use super::format_hex_colors;
use crate::ReportError;
use crate::charts::coloring::{MISSING_COLOR, VIRIDIS, compute_robust_range};
use crate::charts::panel::Panel;
use crate::figure::encode::encode_jpeg_uri;
use crate::stored::{self, Sections};

/// Above this many spots, a uniform subsample is drawn.
const MAX_SPOT_COUNT: usize = 1_000_000;
/// If spots × layers exceeds this, each value is the mean over a patch of neighbouring spots.
const MAX_VALUE_COUNT: usize = 8_000_000;
/// The side length in pixels of the image of a single panel. Several panels divide that area.
const IMAGE_SIDE: f32 = 1200.0;

#[derive(Clone)]
pub struct LabelLayer<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub colors: Vec<Color>,
}

impl<'a> LabelLayer<'a> {
    pub fn new(study: &Study, name: &'a str, labels: &'a Labels) -> Result<Self, ReportError> {
        Ok(Self { name, labels, colors: stored::read_colors(study, name, labels)? })
    }
}

/// Value layers that are stored together, with one row per spot.
pub struct ValueTable<'a> {
    /// The heading that the layers are listed under.
    pub kind: &'static str,
    pub names: Vec<&'a str>,
    pub unit: &'static str,
    pub add_row: Box<AddRow<'a>>,
}

/// Adds a spot's values to the sum of each layer, and returns false if the spot has no values.
type AddRow<'a> = dyn Fn(usize, &mut [f32]) -> bool + Sync + 'a;

/// Encodes the spots as at most `max_bytes` of JSON, halving the limits on spots and values up to four times.
pub fn encode_spots(
    sections: &Sections,
    labels: &[LabelLayer],
    values: &[ValueTable],
    max_bytes: usize,
) -> Result<Value, ReportError> {
    let mut divisor = 1;
    loop {
        let encoded = encode_subsample(sections, labels, values, divisor)?;
        if divisor == 16 || encoded.to_string().len() <= max_bytes {
            return Ok(encoded);
        }
        divisor *= 2;
    }
}

fn encode_subsample(
    sections: &Sections,
    labels: &[LabelLayer],
    values: &[ValueTable],
    divisor: usize,
) -> Result<Value, ReportError> {
    let spot_count = sections.positions.nrows();
    let mut positions = Array2::from_elem(sections.positions.dim(), f64::NAN);
    for spot in Seed(0).sample("spots of the report", spot_count, MAX_SPOT_COUNT / divisor) {
        positions.row_mut(spot).assign(&sections.positions.row(spot));
    }
    let panels = Panel::split(positions.view(), sections.samples.as_deref())?;
    let patch_size =
        compute_patch_size(&panels, values.iter().map(|table| divisor * table.names.len()).sum());

    let backdrops = sections.get_backdrops();
    let (mut patches, mut coordinates, mut descriptions) = (Vec::new(), Vec::new(), Vec::new());
    for (index, panel) in &panels {
        let scale = f64::from(u16::MAX) / panel.span;
        let scale_point =
            |point: [f64; 2]| [0, 1].map(|axis| (point[axis] - panel.view.low[axis]) * scale);
        let space = Space::new(Array2::from(panel.points.clone()).view(), None);
        for patch in space.split_into_patches(patch_size) {
            coordinates.extend(
                patch.iter().map(|&index| {
                    scale_point(panel.points[index]).map(|value| value.round() as u16)
                }),
            );
            patches.push(patch.into_iter().map(|index| panel.spots[index]).collect::<Vec<_>>());
        }
        let side = IMAGE_SIDE / (panels.len() as f32).sqrt();
        let image = backdrops.get(*index).and_then(|image| image.as_ref()?.crop(&panel.view, side));
        let image = image.map(|(image_bounds, pixels)| {
            let bounds =
                [scale_point(image_bounds.low), image_bounds.size().map(|side| side * scale)]
                    .concat();
            json!({"bounds": bounds, "uri": encode_jpeg_uri(pixels.view())})
        });
        descriptions.push(json!({
            "name": sections.samples.as_ref().map(|samples| &samples.names()[*index]),
            "count": panel.spots.len(),
            "size": scale_point(panel.view.high),
            "diameter": panel.diameter * scale,
            "image": image,
        }));
    }

    let mut bytes = Vec::new();
    (0..2)
        .for_each(|axis| push_u16_planes(&mut bytes, coordinates.iter().map(|point| point[axis])));
    push_u16_planes(&mut bytes, patches.iter().map(|patch| patch.len() as u16));
    for layer in labels {
        let code = |&spot: &usize| layer.labels.codes()[spot].map_or(0, |code| code as u16 + 1);
        push_u16_planes(&mut bytes, patches.iter().flatten().map(code));
    }
    let (values, codes): (Vec<_>, Vec<_>) =
        values.iter().flat_map(|table| quantize(table, &patches)).unzip();
    bytes.extend(codes.into_iter().flatten());
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::new(3));
    let deflated = deflater.write_all(&bytes).and_then(|()| deflater.finish());

    let labels = labels.iter().map(|LabelLayer { name, labels, colors }| {
        json!({"kind": "Labels", "name": name, "names": labels.names(), "colors": format_hex_colors(colors)})
    });
    Ok(json!({
        "count": coordinates.len(),
        "patch_count": patches.len(),
        "panels": descriptions,
        "labels": labels.collect::<Vec<_>>(),
        "values": values,
        "missing": MISSING_COLOR.to_string(),
        "colormap": format_hex_colors(&VIRIDIS),
        "bytes": BASE64_STANDARD.encode(deflated.expect("writing to a Vec cannot fail")),
    }))
}

/// The smallest patch size at which all layers fit within [`MAX_VALUE_COUNT`]. Patches result from recursive
/// bisection, so they may have only half that size.
fn compute_patch_size(panels: &[(usize, Panel)], layer_count: usize) -> usize {
    let count_patches =
        |spot_count: usize, size| spot_count.div_ceil(size).next_power_of_two().min(spot_count);
    let count_values = |size| {
        layer_count
            * panels.iter().map(|(_, panel)| count_patches(panel.spots.len(), size)).sum::<usize>()
    };
    (1..usize::from(u16::MAX))
        .find(|&size| count_values(size) <= MAX_VALUE_COUNT)
        .unwrap_or(u16::MAX.into())
}

fn push_u16_planes(bytes: &mut Vec<u8>, values: impl Iterator<Item = u16> + Clone) {
    (0..2).for_each(|byte_index| {
        bytes.extend(values.clone().map(|value| value.to_le_bytes()[byte_index]))
    });
}

/// Each layer's description, and each patch's mean quantised to `1..=255` over the layer's range.
fn quantize(table: &ValueTable, patches: &[Vec<usize>]) -> Vec<(Value, Vec<u8>)> {
    let ValueTable { kind, names, unit, add_row } = table;
    let mut patch_means = vec![0.0; patches.len() * names.len()];
    patch_means.par_chunks_mut(names.len().max(1)).zip(patches).for_each(|(sums, patch)| {
        let valid_count = patch.iter().filter(|&&spot| add_row(spot, sums)).count();
        sums.iter_mut().for_each(|sum| *sum /= valid_count as f32);
    });
    let encode_layer = |(index, name)| {
        let means: Vec<f32> =
            patch_means.iter().skip(index).step_by(names.len()).copied().collect();
        let [low, high] = compute_robust_range(&means);
        let clipped = means.iter().any(|&mean| mean > high);
        // NaN becomes 0.
        let encode_mean =
            |mean: &f32| (1.5 + 254.0 * ((mean - low) / (high - low)).clamp(0.0, 1.0)) as u8;
        let description = json!({"kind": kind, "name": name, "unit": unit, "range": [low, high], "clipped": clipped});
        (description, means.iter().map(encode_mean).collect())
    };
    names.par_iter().enumerate().map(encode_layer).collect()
}
