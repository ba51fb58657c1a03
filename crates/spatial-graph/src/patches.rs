//! Partitioning of spots into compact patches.

use ndarray::{ArrayView1, ArrayView2};

/// Splits `spots`, which are row indices of `positions`, into compact patches of at most `max_patch_size` spots, by
/// recursive median splits along the longest side of the bounding box. Patches are returned in spatial order:
/// consecutive patches are close in space. Takes `O(n log n)` time and builds no index.
///
/// ```
/// use tissuegraph_data::ndarray::array;
///
/// let positions = array![[0.0, 0.0], [9.0, 0.0], [1.0, 0.0], [8.0, 0.0]];
/// let patches = tissuegraph_spatial_graph::split_into_patches(positions.view(), &[0, 1, 2, 3], 2);
/// assert_eq!(patches, [[0, 2], [1, 3]]);
/// ```
pub fn split_into_patches(
    positions: ArrayView2<f64>,
    spots: &[usize],
    max_patch_size: usize,
) -> Vec<Vec<usize>> {
    let mut points: Vec<_> =
        spots.iter().map(|&spot| (to_point(positions.row(spot)), spot)).collect();
    bisect_recursively(&mut points, max_patch_size.max(1))
}

/// A missing third coordinate is 0.
pub(crate) fn to_point(position: ArrayView1<f64>) -> [f64; 3] {
    [position[0], position[1], position.get(2).copied().unwrap_or(0.0)]
}

/// Recursively splits `(position, spot)` pairs into patches of at most `max_patch_size` spots.
pub(crate) fn bisect_recursively(
    spots: &mut [([f64; 3], usize)],
    max_patch_size: usize,
) -> Vec<Vec<usize>> {
    if spots.len() <= max_patch_size {
        let mut patch: Vec<usize> = spots.iter().map(|spot| spot.1).collect();
        patch.sort_unstable();
        return vec![patch];
    }
    let (mut min, mut max) = (spots[0].0, spots[0].0);
    for (point, _) in &*spots {
        for axis in 0..3 {
            // Positions are finite, so the NaN handling of `min` and `max` is unnecessary.
            min[axis] = if point[axis] < min[axis] { point[axis] } else { min[axis] };
            max[axis] = if point[axis] > max[axis] { point[axis] } else { max[axis] };
        }
    }
    let get_extent = |axis: &usize| max[*axis] - min[*axis];
    let axis = (0..3).max_by(|a, b| get_extent(a).total_cmp(&get_extent(b))).unwrap_or(0);
    let middle = spots.len() / 2;
    spots.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    let (left, right) = spots.split_at_mut(middle);
    let (mut left, right) = rayon::join(
        || bisect_recursively(left, max_patch_size),
        || bisect_recursively(right, max_patch_size),
    );
    left.extend(right);
    left
}
