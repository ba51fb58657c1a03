//! The geometry of one panel of a map.

use ndarray::{Array2, ArrayView2};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use tissuegraph_data::{Labels, Seed};
use tissuegraph_spatial_graph::Space;

use crate::ReportError;

const MAX_PANEL_COUNT: usize = 200;

/// A rectangle, in the unit of the positions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Bounds {
    pub fn from_points(points: impl Iterator<Item = [f64; 2]>) -> Self {
        let empty = Self { low: [f64::MAX; 2], high: [f64::MIN; 2] };
        points.fold(empty, |Self { low, high }, point| Self {
            low: [0, 1].map(|axis| low[axis].min(point[axis])),
            high: [0, 1].map(|axis| high[axis].max(point[axis])),
        })
    }

    pub fn size(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.high[axis] - self.low[axis])
    }

    pub fn get_max_side(&self) -> f64 {
        self.size()[0].max(self.size()[1])
    }

    fn expand(&self, margin: f64) -> Self {
        Self { low: self.low.map(|low| low - margin), high: self.high.map(|high| high + margin) }
    }
}

/// The spots that are drawn together.
pub(crate) struct Panel {
    /// The rows that have a position.
    pub spots: Vec<usize>,
    /// Their first two coordinates.
    pub points: Vec<[f64; 2]>,
    /// The visible region: the spots' bounding box and a margin.
    pub view: Bounds,
    /// The length, in position units, that a full side of the panel represents.
    pub span: f64,
    /// The diameter at which neighbouring spots nearly touch.
    pub diameter: f64,
}

impl Panel {
    /// One panel, or one for each category that has spots, with the category's index.
    pub fn split(
        positions: ArrayView2<f64>,
        by: Option<&Labels>,
    ) -> Result<Vec<(usize, Self)>, ReportError> {
        let groups = by.map_or_else(|| vec![(0..positions.nrows()).collect()], Labels::group_rows);
        let sample_count = groups.iter().filter(|group| !group.is_empty()).count();
        if sample_count > MAX_PANEL_COUNT {
            return Err(ReportError::TooManyPanels { sample_count, limit: MAX_PANEL_COUNT });
        }
        let panel = |(index, spots)| Some((index, Self::new(positions, spots)?));
        let mut panels: Vec<_> = groups.into_par_iter().enumerate().filter_map(panel).collect();
        let get_max = |get_value: fn(&Self) -> f64| {
            panels.iter().map(|panel| get_value(&panel.1)).reduce(f64::max)
        };
        let (span, diameter) = get_max(|panel| panel.span)
            .zip(get_max(|panel| panel.diameter))
            .ok_or(ReportError::Empty("spot has a position"))?;
        // Similar spacing implies a common length unit, so a common scale makes the sizes comparable.
        if panels
            .iter()
            .all(|(_, panel)| 1.5 * panel.diameter > diameter && 4.0 * panel.span > span)
        {
            panels.iter_mut().for_each(|(_, panel)| panel.span = span);
        }
        Ok(panels)
    }

    /// The panel of the rows `spots`, or `None` if none has a position.
    fn new(positions: ArrayView2<f64>, mut spots: Vec<usize>) -> Option<Self> {
        let point = |&spot: &usize| [positions[(spot, 0)], positions[(spot, 1)]];
        spots.retain(|spot| point(spot).iter().all(|value| value.is_finite()));
        spots.first()?;
        let points: Vec<_> = spots.iter().map(point).collect();
        let bounds = Bounds::from_points(points.iter().copied());
        let space = Space::new(Array2::from(points.clone()).view(), None);
        // On a grid, the nearest neighbour gives the spacing. For irregularly placed cells it underestimates the
        // spacing, and the sixth nearest neighbour estimates the area per cell.
        let spacing_diameter =
            (0.92 * space.estimate_spacing(1)).max(0.62 * space.estimate_spacing(6));
        let extent = if bounds.get_max_side() > 0.0 { bounds.get_max_side() } else { 1.0 };
        let diameter = if spacing_diameter > 0.0 {
            spacing_diameter.min(extent / 16.0)
        } else {
            extent / 16.0
        };
        let view = bounds.expand(diameter / 2.0 + 0.02 * extent);
        Some(Self { spots, points, view, span: view.get_max_side(), diameter })
    }

    /// A random permutation of the indices into `spots`, so that the file's order does not decide which sample or
    /// domain is drawn on top.
    pub fn shuffle_indices(&self) -> impl Iterator<Item = usize> {
        let mut order: Vec<_> = (0..self.spots.len()).collect();
        order.shuffle(&mut Seed(0).rng("order of drawing"));
        order.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spots_on_a_grid_nearly_touch_in_any_unit() {
        for spacing in [1e-3, 250.0] {
            let get_coordinate =
                |(spot, axis): (usize, usize)| [spot % 30, spot / 30][axis] as f64 * spacing;
            let grid = Array2::from_shape_fn((900, 2), get_coordinate);
            let panel = Panel::new(grid.view(), (0..900).collect()).unwrap();
            assert!((0.85..1.0).contains(&(panel.diameter / spacing)));
            let mut order: Vec<_> = panel.shuffle_indices().collect();
            order.sort_unstable();
            assert_eq!(order, panel.spots);
        }
    }
}
