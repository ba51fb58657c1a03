//! Stitching: translates adjacent pieces of a section so that their edges meet.

use serde::{Deserialize, Serialize};
use tissuegraph_data::Dataset;

use crate::section::{Section, find_min_max, iter_points};
use crate::{AlignError, Transform};

/// The width of a piece's border, in spot pitches.
const BORDER_WIDTH_IN_PITCHES: f64 = 3.0;
/// The maximum fraction of a piece's spots that may overlap an adjacent piece.
const MAX_OVERLAP_FRACTION: f64 = 0.1;

/// A direction in the plane of a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Axis {
    /// The first coordinate.
    X,
    /// The second coordinate.
    Y,
}

/// The translations that put each sample one pitch beyond the previous one along `axis`, with the
/// midpoints of their facing edges aligned.
///
/// Without an axis, pieces that are already adjacent are not moved, and others are arranged along
/// x.
///
/// # Errors
/// [`AlignError::SingleSection`], [`AlignError::TooFewPositions`], or [`AlignError::Data`] if the
/// dataset has no positions.
pub fn stitch_sections(
    dataset: &Dataset,
    axis: Option<Axis>,
) -> Result<Vec<Transform>, AlignError> {
    let pieces = Section::split_dataset(dataset, 2)?;
    if axis.is_none() && are_adjacent(&pieces) {
        return Ok(vec![Transform::IDENTITY; pieces.len()]);
    }
    let axis_index = usize::from(axis == Some(Axis::Y));
    let mut transforms = vec![Transform::IDENTITY];
    for (index, pair) in pieces.windows(2).enumerate() {
        let mut seam = transforms[index].apply(find_edge_midpoint(&pair[0], axis_index, 1));
        seam[axis_index] += pair[0].pitch.midpoint(pair[1].pitch);
        transforms.push(
            Transform::IDENTITY
                .with_mapped_point(find_edge_midpoint(&pair[1], axis_index, 0), seam),
        );
    }
    Ok(transforms)
}

/// The midpoint of a piece's lower (`end` 0) or upper (`end` 1) edge along an axis.
fn find_edge_midpoint(piece: &Section, axis_index: usize, end: usize) -> [f64; 2] {
    let points = iter_points(&piece.positions);
    let edge = find_min_max(points.clone().map(|point| point[axis_index]))[end];
    let border_points = points
        .filter(|point| (point[axis_index] - edge).abs() <= BORDER_WIDTH_IN_PITCHES * piece.pitch);
    let [min, max] = find_min_max(border_points.map(|point| point[1 - axis_index]));
    let mut midpoint = [min.midpoint(max); 2];
    midpoint[axis_index] = edge;
    midpoint
}

/// Whether no piece overlaps another, and each touches at least one.
fn are_adjacent(pieces: &[Section]) -> bool {
    pieces.iter().enumerate().all(|(index, piece)| {
        let mut is_touching = false;
        for other in pieces[..index].iter().chain(&pieces[index + 1..]) {
            let nearest = other.space.find_nearest_to_positions(piece.positions.view(), 1);
            let count_within = |radius_in_pitches: f64| {
                let is_within = |&spot: &usize| {
                    f64::from(nearest.distances(spot)[0]) < radius_in_pitches * other.pitch
                };
                (0..piece.spots.len()).filter(is_within).count() as f64
            };
            if count_within(0.75) > MAX_OVERLAP_FRACTION * piece.spots.len() as f64 {
                return false;
            }
            is_touching |= count_within(BORDER_WIDTH_IN_PITCHES) > 0.0;
        }
        is_touching
    })
}
