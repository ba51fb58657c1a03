//! The geometry of sections that are already in one frame.

use ndarray::{Array2, s};
use tissuegraph_data::{Context, Dataset, Layout};
use tissuegraph_spatial_graph::Space;

use crate::error::{Error, Result};

/// The aligned x and y of stacked `sections`, and z. The first section of each series has z = 0, and each later one is
/// `spacing` further, in the unit of the aligned positions.
///
/// # Errors
/// If the sections are not stacked, or `spacing` is not positive and finite.
pub fn compute_3d_positions(sections: &Dataset, spacing: f64) -> Result<Array2<f64>> {
    let create_error = |expected| Error::from_parameter("the section spacing", spacing, expected);
    let samples = (sections.samples().filter(|_| sections.layout() == Layout::Stacked))
        .ok_or_else(|| create_error("it only for stacked sections"))?;
    if !(spacing > 0.0 && spacing.is_finite()) {
        return Err(create_error("a positive distance"));
    }
    let mut positions = Array2::zeros((sections.spot_count(), 3));
    positions.slice_mut(s![.., ..2]).assign(&sections.positions()?.slice(s![.., ..2]));
    let groups = samples.group_rows();
    for series in sections.group_samples_by_series() {
        for (index, sample) in series.into_iter().enumerate() {
            groups[sample].iter().for_each(|&spot| positions[(spot, 2)] = index as f64 * spacing);
        }
    }
    Ok(positions)
}

/// Reports how many edges of the 6-nearest-neighbour graph connect different samples.
///
/// # Errors
/// If the sections have no positions.
pub fn note_cross_sample_edges(sections: &Dataset, context: &Context) -> Result<()> {
    let Some(samples) = sections.several_samples() else { return Ok(()) };
    let (neighbors, codes) = (Space::of(sections)?.nearest(6), samples.codes());
    let iter_cross_edges = |spot| {
        neighbors
            .indices(spot)
            .iter()
            .filter(move |&&neighbor| codes[neighbor as usize] != codes[spot])
    };
    context.progress.note(match (0..codes.len()).flat_map(iter_cross_edges).count() {
        0 => "no spot has a neighbour in another sample; check that their positions adjoin".into(),
        edge_count => {
            format!("{edge_count} edges to a spot's 6 nearest neighbours cross between samples")
                .into()
        }
    });
    Ok(())
}
