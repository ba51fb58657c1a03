//! The drawing of a PAGA graph.

use ndarray::ArrayView2;
use tissuegraph_data::{Color, DataError};

use super::panel::Bounds;
use super::{MARGIN, TEXT_SIZE, TOP, finish_figure};
use crate::ReportError;
use crate::figure::{Anchor, BACKGROUND_COLOR, Figure, MUTED_COLOR, Point, TEXT_COLOR, Text, font};

const BACKBONE_COLOR: Color = Color::from_hex(0x39424e);
const OTHER_EDGE_COLOR: Color = Color::from_hex(0xc9ced6);
/// The minimum connectivity of a drawn edge that is not on the backbone.
const MIN_CONNECTIVITY: f64 = 0.05;

/// A PAGA graph, with a circle for each group and edge widths that increase with the connectivity.
#[derive(Clone, Copy, Debug)]
pub struct Network<'a> {
    /// The title.
    pub title: &'a str,
    /// The groups' names.
    pub names: &'a [String],
    /// Their colours.
    pub colors: &'a [Color],
    /// Their spot counts, which determine the circles' areas.
    pub sizes: &'a [usize],
    /// Groups × 2 positions, with `y` increasing upward.
    pub positions: ArrayView2<'a, f64>,
    /// Groups × groups connectivities from 0 to 1.
    pub connectivities: ArrayView2<'a, f64>,
    /// The edges of the backbone, the maximum spanning tree.
    pub backbone: &'a [(usize, usize)],
}

impl Network<'_> {
    /// Lays out the graph.
    ///
    /// # Errors
    /// [`ReportError::Data`] if the lengths differ or a position is not finite, or [`ReportError::Empty`] if every
    /// group is empty.
    pub fn draw(&self) -> Result<Figure, ReportError> {
        let group_count = self.validate()?;
        let groups: Vec<_> = (0..group_count).filter(|&group| self.sizes[group] > 0).collect();
        let max_size = *self
            .sizes
            .iter()
            .max()
            .filter(|&&size| size > 0)
            .ok_or(ReportError::Empty("group has a spot"))?;
        let max_radius = (105.0 / (groups.len() as f32).sqrt()).clamp(13.0, 22.0);
        let get_radius = |group: usize| {
            (max_radius * (self.sizes[group] as f32 / max_size as f32).sqrt()).max(6.0)
        };
        let name = |group: usize| font::truncate_middle(&self.names[group], TEXT_SIZE, 130.0);
        let get_half_width = |&group: &usize| {
            get_radius(group).max(font::measure_width(&name(group), TEXT_SIZE) / 2.0)
        };
        let inset = [groups.iter().map(get_half_width).fold(0.0, f32::max), max_radius];

        let point = |group: usize| [self.positions[(group, 0)], -self.positions[(group, 1)]];
        let bounds = Bounds::from_points(groups.iter().copied().map(point));
        let side = (110.0 * (groups.len() as f64).sqrt()).clamp(400.0, 1200.0);
        let scale = if bounds.get_max_side() > 0.0 { side / bounds.get_max_side() } else { 0.0 };
        let get_position = |group: usize| -> Point {
            let offset =
                [0, 1].map(|axis| ((point(group)[axis] - bounds.low[axis]) * scale) as f32);
            [MARGIN + inset[0] + offset[0], TOP + inset[1] + offset[1]]
        };

        let mut figure = Figure::default();
        let get_connectivity = |a, b| self.connectivities[(a, b)].max(self.connectivities[(b, a)]);
        let pairs = groups.iter().flat_map(|&a| groups.iter().map(move |&b| (a, b)));
        let others = pairs.filter(|&(a, b)| a < b && get_connectivity(a, b) >= MIN_CONNECTIVITY);
        let backbone =
            self.backbone.iter().filter(|(a, b)| groups.contains(a) && groups.contains(b));
        let edges = others
            .map(|pair| (pair, OTHER_EDGE_COLOR))
            .chain(backbone.map(|&pair| (pair, BACKBONE_COLOR)));
        for ((a, b), color) in edges {
            figure.add_line(
                [get_position(a), get_position(b)],
                get_line_width(get_connectivity(a, b)),
                color,
            );
        }
        for &group in &groups {
            figure.add_circle(get_position(group), get_radius(group) + 1.5, BACKGROUND_COLOR);
            figure.add_circle(get_position(group), get_radius(group), self.colors[group]);
        }
        for &group in &groups {
            let ([x, y], name) = (get_position(group), name(group));
            let text = match font::measure_width(&name, TEXT_SIZE).max(TEXT_SIZE) + 4.0
                < 2.0 * get_radius(group)
            {
                true if self.colors[group].lightness() < 0.64 => {
                    Text::new(&name, [x, y], TEXT_SIZE).color(BACKGROUND_COLOR)
                }
                true => Text::new(&name, [x, y], TEXT_SIZE).color(TEXT_COLOR),
                false => Text::new(&name, [x, y + get_radius(group) + 10.0], TEXT_SIZE).with_halo(),
            };
            figure.add(text.anchor(Anchor::Middle));
        }
        let [width, height] =
            [0, 1].map(|axis| (bounds.size()[axis] * scale) as f32 + 2.0 * inset[axis]);
        let legend_end = draw_legend(&mut figure, [MARGIN + width + 24.0, TOP]);
        Ok(finish_figure(
            figure,
            self.title,
            [legend_end[0], legend_end[1].max(TOP + height + 16.0)],
        ))
    }

    fn validate(&self) -> Result<usize, DataError> {
        let group_count = self.names.len();
        DataError::check_length("the list of colours", self.colors.len(), group_count)?;
        DataError::check_length("the list of sizes", self.sizes.len(), group_count)?;
        DataError::check_length("the array of positions", self.positions.nrows(), group_count)?;
        for side in self.connectivities.shape() {
            DataError::check_length("the matrix of connectivities", *side, group_count)?;
        }
        match self.positions.indexed_iter().find(|(_, value)| !value.is_finite()) {
            Some(((group, _), _)) => Err(DataError::InvalidPosition(group)),
            None if self.positions.ncols() < 2 => {
                Err(DataError::InvalidDimensionCount(self.positions.ncols()))
            }
            None => Ok(group_count),
        }
    }
}

fn get_line_width(connectivity: f64) -> f32 {
    0.7 + 7.0 * connectivity.clamp(0.0, 1.0) as f32
}

fn draw_legend(figure: &mut Figure, [left, top]: Point) -> Point {
    figure.add(Text::new("Connectivity", [left, top + 8.0], TEXT_SIZE).color(MUTED_COLOR));
    let rows =
        [("1", 1.0, BACKBONE_COLOR), ("0.5", 0.5, BACKBONE_COLOR), ("0.1", 0.1, BACKBONE_COLOR)];
    let mut y = top + 8.0;
    for (label, connectivity, color) in
        rows.into_iter().chain([("off the backbone", 0.2, OTHER_EDGE_COLOR)])
    {
        y += 19.0;
        figure.add_line([[left + 4.0, y], [left + 24.0, y]], get_line_width(connectivity), color);
        figure.add(Text::new(label, [left + 34.0, y], TEXT_SIZE));
    }
    [left + 34.0 + font::measure_width("off the backbone", TEXT_SIZE), y + 8.0]
}
