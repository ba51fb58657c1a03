//! Anisotropy correction for thin serial sections with a z coordinate.

use ndarray::{Array2, ArrayView2, s};
use tissuegraph_data::{Labels, median};

use crate::Space;

const SAMPLE_SIZE: usize = 2000;
const NEIGHBOR_COUNT: usize = 4;
/// In an isotropic volume, z accounts for a quarter of the squared distance from the median spot to its nearest
/// neighbour.
const MAX_DEPTH_FRACTION: f64 = 0.6;
const MIN_SPOTS_PER_PLANE: usize = 10;

/// The positions with z rescaled so that planes are one spot pitch apart, if the nearest neighbours in `space` lie
/// mostly along z, as they do for thin sections on a common lattice.
pub(crate) fn separate_planes(space: &Space, positions: ArrayView2<f64>) -> Option<Array2<f64>> {
    let depths = (positions.ncols() == 3).then(|| positions.column(2))?;
    let spots: Vec<_> = (0..space.len()).step_by(space.len() / SAMPLE_SIZE + 1).collect();
    let nearest = space.find_nearest_for_spots(NEIGHBOR_COUNT, &spots);
    let fractions = spots.iter().enumerate().filter_map(|(index, &spot)| {
        let mut neighbors = nearest.indices(index).iter().zip(nearest.distances(index));
        let (&neighbor, &distance) = neighbors.find(|(_, distance)| **distance > 0.0)?;
        Some(((depths[neighbor as usize] - depths[spot]) / f64::from(distance)).powi(2))
    });
    median(fractions).filter(|&fraction| fraction > MAX_DEPTH_FRACTION)?;

    let mut levels = depths.to_vec();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let plane_spacing = median(levels.array_windows().map(|[lower, upper]| upper - lower))?;
    let find_plane = |depth: &f64| levels.partition_point(|level| level < depth) as u32;
    let planes = Labels::from_clusters(&Vec::from_iter(depths.iter().map(find_plane)));
    let z_scale =
        Space::new(positions.slice(s![.., ..2]), Some(&planes)).estimate_spacing(1) / plane_spacing;
    (z_scale > 1.0 && levels.len() * MIN_SPOTS_PER_PLANE <= space.len()).then(|| {
        let mut rescaled = positions.to_owned();
        rescaled.column_mut(2).mapv_inplace(|depth| depth * z_scale);
        rescaled
    })
}
