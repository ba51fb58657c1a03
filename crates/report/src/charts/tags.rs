//! Short labels on the regions of a map, for categories too numerous to identify by colour.

use std::collections::{HashMap, HashSet};

use tissuegraph_data::Labels;

use super::panel::Panel;

/// Up to this many categories, colours are enough.
const MAX_UNTAGGED_CATEGORIES: usize = 12;
/// The maximum number of spots that are sampled to locate the regions.
const MAX_SPOT_COUNT: usize = 200_000;
/// A category is a candidate for a grid cell if its fraction of the cell's spots exceeds this.
const MIN_DOMINANT_FRACTION: f64 = 0.6;

/// Each category's tag: its name if all names are short, and otherwise letters, which cannot be confused with
/// numeric names.
pub(super) fn create_tags(names: &[String]) -> Option<Vec<String>> {
    let are_short = names.iter().all(|name| name.chars().count() <= 4);
    let tag = |(index, name): (usize, &String)| {
        if are_short { name.clone() } else { format_letters(index) }
    };
    (names.len() > MAX_UNTAGGED_CATEGORIES).then(|| names.iter().enumerate().map(tag).collect())
}

/// `A` to `Z`, then `AA`, `AB` and so on.
fn format_letters(index: usize) -> String {
    let prefix = if index < 26 { String::new() } else { format_letters(index / 26 - 1) };
    format!("{prefix}{}", char::from(b'A' + (index % 26) as u8))
}

/// A cell of a square grid over the panel.
type GridCell = [i32; 2];

/// A grid cell that one category dominates.
struct Anchor {
    code: u32,
    cell: GridCell,
    /// The mean position of the category's spots in it.
    point: [f64; 2],
    /// The category's fractions in the surrounding cells, weighted by `1 / (1 + distance²)` and summed.
    score: f64,
}

/// An interior point of each category that dominates a region of the panel, in descending order of score.
pub(super) fn find_anchors(panel: &Panel, labels: &Labels) -> Vec<(usize, [f64; 2])> {
    let mut anchors = find_candidates(panel, labels);
    anchors.sort_by_key(|anchor| (anchor.code, anchor.cell));
    // Ties between equally interior cells are broken by the distance to the category's centroid.
    for category_anchors in anchors.chunk_by_mut(|a, b| a.code == b.code) {
        let mean = |axis: usize| {
            category_anchors.iter().map(|anchor| anchor.point[axis]).sum::<f64>()
                / category_anchors.len() as f64
        };
        let [x, y] = [0, 1].map(mean);
        for Anchor { point, score, .. } in category_anchors {
            *score -= (point[0] - x).hypot(point[1] - y) / panel.span;
        }
    }
    anchors.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut seen = HashSet::new();
    // An isolated cell scores at most 1, so spatially dispersed cell types get no tag.
    anchors.retain(|anchor| anchor.score > 2.0 && seen.insert(anchor.code));
    anchors.into_iter().map(|anchor| (anchor.code as usize, anchor.point)).collect()
}

fn find_candidates(panel: &Panel, labels: &Labels) -> Vec<Anchor> {
    let side = (panel.view.get_max_side() / 48.0).max(1.5 * panel.diameter);
    // The number of a category's spots in a cell, and the sum of their positions.
    let mut tallies = HashMap::<(GridCell, u32), (f64, [f64; 2])>::new();
    let mut totals = HashMap::<GridCell, f64>::new();
    for index in panel.shuffle_indices().take(MAX_SPOT_COUNT) {
        let point = panel.points[index];
        let cell = [0, 1].map(|axis| ((point[axis] - panel.view.low[axis]) / side) as i32);
        *totals.entry(cell).or_default() += 1.0;
        if let Some(code) = labels.codes()[panel.spots[index]] {
            let (count, sum) = tallies.entry((cell, code)).or_default();
            (*count, *sum) = (*count + 1.0, [sum[0] + point[0], sum[1] + point[1]]);
        }
    }
    let get_fraction =
        |cell, code| tallies.get(&(cell, code)).map_or(0.0, |(count, _)| count / totals[&cell]);
    let mut anchors = Vec::new();
    for (&(cell @ [x, y], code), (count, sum)) in &tallies {
        if get_fraction(cell, code) > MIN_DOMINANT_FRACTION {
            let offsets = (-2..=2).flat_map(|dx| (-2..=2).map(move |dy| (dx, dy)));
            let get_weighted_fraction = |(dx, dy): (i32, i32)| {
                get_fraction([x + dx, y + dy], code) / f64::from(1 + dx * dx + dy * dy)
            };
            let (point, score) =
                (sum.map(|sum| sum / count), offsets.map(get_weighted_fraction).sum());
            anchors.push(Anchor { code, cell, point, score });
        }
    }
    anchors
}
