//! Detects overlaid sections from the positions alone.
//!
//! The spots of one section have a minimum distance: the pitch of an array, or the diameter of a cell. Spots of
//! different sections do not. Among the closest pairs of overlaid sections, within-section pairs are therefore rarer
//! than among more distant pairs. In a single tissue no grouping of the spots shows that deficit, since nearby spots
//! are at least as similar as distant ones.

use rayon::prelude::*;

use crate::conventions::boxes::BoundingBox;
use crate::conventions::positions::PositionArray;

/// Pairs are taken within windows of this many nearest spots around an anchor.
const WINDOW_SIZE: usize = 512;
/// The total number of windows over all samples, except that each sample gets at least one.
const MAX_WINDOW_COUNT: usize = 16;
/// The number of bands of distant pairs. Band `j` has the pairs of rank `2ʲ` to `2ʲ⁺¹` times the window size.
const BAND_COUNT: usize = 5;
/// Overlay is reported when the closest pairs within a group are below this fraction of the expected count,
/// and [`MIN_Z_SCORE`] Poisson standard deviations below it.
const MAX_OBSERVED_FRACTION: f64 = 0.6;
const MIN_Z_SCORE: f64 = 5.0;

/// Two indices into [`SpotPairs::rows`].
type Pair = (u32, u32);

/// Pairs of nearby spots of one sample, by their distance.
pub struct SpotPairs {
    /// The sample's rows that have a position, ascending.
    rows: Vec<usize>,
    /// For each window, its closest pairs by ascending distance.
    windows: Vec<Vec<Pair>>,
    /// The smallest run of consecutive rows that covers an area and not only a few lines of a raster.
    min_run_length: f64,
}

impl SpotPairs {
    /// Takes `O(rows)` time. `sample_count` samples share the windows.
    pub fn new(positions: &PositionArray, rows: &[usize], sample_count: usize) -> Self {
        let rows: Vec<_> =
            rows.iter().copied().filter(|&row| positions.has_position(row)).collect();
        let get_point = |&row: &usize| [0, 1].map(|axis| positions.values[[row, axis]]);
        let points: Vec<_> = rows.iter().map(get_point).collect();
        let max_window_count = MAX_WINDOW_COUNT.div_ceil(sample_count);
        let window_count = (rows.len() / WINDOW_SIZE).clamp(1, max_window_count).min(rows.len());
        let list_pairs = |index| {
            list_closest_pairs(&points, points[(2 * index + 1) * rows.len() / (2 * window_count)])
        };
        let windows = (0..window_count).into_par_iter().map(list_pairs).collect();
        let aspect_ratio =
            BoundingBox::new(positions, &rows).map_or(1.0, |bounds| bounds.aspect_ratio());
        Self { min_run_length: 4.0 * (rows.len() as f64 * aspect_ratio).sqrt(), rows, windows }
    }

    /// Whether runs of consecutive rows are overlaid, as concatenated sections are.
    pub fn has_overlaid_runs(&self) -> bool {
        let row_count = self.rows.len();
        (1..32)
            .map(|exponent| 1usize << exponent)
            .take_while(|&run_count| (row_count / run_count) as f64 >= self.min_run_length)
            .any(|run_count| self.has_deficit(|index| index * run_count / row_count))
    }

    /// Whether the groups that `codes` assigns to the file's rows are overlaid.
    pub fn has_overlaid_groups(&self, codes: &[Option<u32>]) -> bool {
        self.has_deficit(|index| codes[self.rows[index]])
    }

    fn has_deficit<G: PartialEq>(&self, get_group: impl Fn(usize) -> G) -> bool {
        // The number of pairs within a group, and of all pairs, among these ranks of each window.
        let count_pairs = |start: usize, end: usize| {
            let pairs = self.windows.iter().flat_map(|pairs| pairs.iter().take(end).skip(start));
            pairs.fold((0.0, 0.0), |(within, total), &(first, second)| {
                let is_within = get_group(first as usize) == get_group(second as usize);
                (within + f64::from(is_within), total + 1.0)
            })
        };
        let size = self.rows.len().min(WINDOW_SIZE);
        let (observed, total) = count_pairs(0, size / 4);
        let rates = (0..BAND_COUNT).map(|band| count_pairs(size << band, size << (band + 1)));
        let expected = total * rates.map(|(within, total)| within / total).fold(0.0, f64::max);
        observed < MAX_OBSERVED_FRACTION * expected
            && expected - observed > MIN_Z_SCORE * expected.sqrt()
    }
}

/// The closest pairs among the [`WINDOW_SIZE`] points nearest to `anchor`, by ascending distance.
fn list_closest_pairs(points: &[[f64; 2]], anchor: [f64; 2]) -> Vec<Pair> {
    // The bits of non-negative floats sort as the floats do.
    let compute_distance_key = |first: [f64; 2], second: [f64; 2]| {
        (((first[0] - second[0]).powi(2) + (first[1] - second[1]).powi(2)) as f32).to_bits()
    };
    let distances = points
        .iter()
        .zip(0u32..)
        .map(|(&point, index)| (compute_distance_key(point, anchor), index));
    let window = keep_smallest(distances.collect(), WINDOW_SIZE);
    let mut pairs = Vec::with_capacity(window.len().pow(2) / 2);
    for (rank, &first) in window.iter().enumerate() {
        let point = points[first as usize];
        let others = window[..rank].iter();
        pairs.extend(others.map(|&second| {
            (compute_distance_key(point, points[second as usize]), (first, second))
        }));
    }
    keep_smallest(pairs, window.len() << BAND_COUNT)
}

/// The values of the `count` smallest keys, by ascending key.
fn keep_smallest<T>(mut entries: Vec<(u32, T)>, count: usize) -> Vec<T> {
    if count < entries.len() {
        entries.select_nth_unstable_by_key(count, |entry| entry.0);
        entries.truncate(count);
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    entries.into_iter().map(|entry| entry.1).collect()
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use tissuegraph_data::Seed;
    use tissuegraph_data::ndarray::Array2;

    use super::*;

    fn create_lattice(width: usize, height: usize, pitch: [f64; 2], offset: f64) -> Vec<[f64; 2]> {
        let point = |index| [(index % width) as f64 * pitch[0], (index / width) as f64 * pitch[1]];
        (0..width * height).map(point).map(|point| point.map(|value| value + offset)).collect()
    }

    fn is_overlaid(points: &[[f64; 2]]) -> bool {
        let positions =
            PositionArray { values: Array2::from(points.to_vec()), location: String::new() };
        SpotPairs::new(&positions, &Vec::from_iter(0..points.len()), 1).has_overlaid_runs()
    }

    #[test]
    fn one_lattice_is_not_overlaid_in_any_shape_or_row_order() {
        for (width, height) in [(60, 60), (1000, 12), (12, 1000), (64, 8), (300, 1), (1, 1)] {
            for pitch in [[1.0, 1.0], [1.0, 0.99], [2.0, 1.0], [1.0, 2.0]] {
                let mut points = create_lattice(width, height, pitch, 0.0);
                assert!(!is_overlaid(&points), "{width} x {height}, pitch {pitch:?}");
                points.shuffle(&mut Seed(0).rng("order"));
                assert!(!is_overlaid(&points), "{width} x {height}, pitch {pitch:?}, shuffled");
            }
        }
    }

    #[test]
    fn concatenated_lattices_are_overlaid_at_any_offset() {
        for section_count in [2, 3, 12] {
            for offset in [0.0, 0.13, 0.37] {
                let create = |index| create_lattice(40, 40, [1.0; 2], offset * f64::from(index));
                let points: Vec<_> = (0..section_count).flat_map(create).collect();
                assert!(is_overlaid(&points), "{section_count} sections, offset {offset}");
            }
        }
    }
}
