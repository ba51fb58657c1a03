//! The map of coloured spots, in one panel or several.

use ndarray::ArrayView2;
use tissuegraph_data::{DataError, Labels};

use super::coloring::MISSING_COLOR;
use super::legend::{self, Entry};
use super::panel::Panel;
use super::{Backdrop, Coloring, MARGIN, TEXT_SIZE, TOP, finish_figure, tags};
use crate::ReportError;
use crate::figure::{
    Anchor, Circles, Figure, MUTED_COLOR, Point, RESOLUTION, Rectangle, Shape, Text, font,
};

const GAP: f32 = 16.0;
const CAPTION_HEIGHT: f32 = 20.0;

/// A scatter plot of coloured spots with equal axis scales: a tissue section, or an embedding.
///
/// Drawing takes `O(n log n)` time. The spot size follows the spot spacing, and spots without a finite position are
/// omitted.
#[derive(Clone, Debug)]
pub struct Map<'a> {
    /// The title.
    pub title: String,
    /// Spots × 2 or more coordinates, of which the first two are drawn.
    pub positions: ArrayView2<'a, f64>,
    /// The spots' colours, which all panels share.
    pub coloring: Coloring<'a>,
    /// One panel for each category, at most 200, instead of one for all spots.
    pub panels: Option<&'a Labels>,
    /// The image under each panel, in the order of the categories.
    pub backdrops: Vec<Option<Backdrop<'a>>>,
    /// The name of an embedding, such as `UMAP`. If set, the axes are labelled and `y` increases upward. Otherwise
    /// `y` increases downward, as in an image.
    pub embedding: Option<&'a str>,
}

impl<'a> Map<'a> {
    /// One panel of tissue, without an image.
    pub fn new(title: &str, positions: ArrayView2<'a, f64>, coloring: Coloring<'a>) -> Self {
        let (title, backdrops) = (title.into(), Vec::new());
        Self { title, positions, coloring, panels: None, backdrops, embedding: None }
    }

    /// Lays out the map.
    ///
    /// # Errors
    /// [`ReportError::Data`] if the lengths differ or there are fewer than 2 coordinates, [`ReportError::Empty`] if
    /// no spot has a position, or [`ReportError::TooManyPanels`].
    pub fn draw(&self) -> Result<Figure, ReportError> {
        let panels = self.split_panels()?;
        let (column_count, side) = match panels.len() {
            1 => (1, 520.0),
            count @ (2 | 3) => (count, 360.0),
            4 => (2, 360.0),
            count => {
                ((count as f32).sqrt().ceil() as usize, if count > 16 { 190.0 } else { 280.0 })
            }
        };
        let extent = |panel: &Panel| panel.view.size().map(|length| (length / panel.span) as f32);
        let get_max_extent =
            |axis| panels.iter().map(|(_, panel)| extent(panel)[axis]).fold(0.25, f32::max);
        let cell = [side * get_max_extent(0), side * get_max_extent(1)];
        let caption = if self.panels.is_some() { CAPTION_HEIGHT } else { 0.0 };
        let axes = if self.embedding.is_some() { 18.0 } else { 0.0 };
        let pitch = [axes + cell[0] + GAP, caption + cell[1] + axes + GAP];

        let tags = match &self.coloring {
            Coloring::Categories { labels, .. } => tags::create_tags(labels.names()),
            Coloring::Values { .. } => None,
        };
        let (mut figure, mut has_tags) = (Figure::default(), false);
        for (cell_index, (index, panel)) in panels.iter().enumerate() {
            let left = MARGIN + axes + pitch[0] * (cell_index % column_count) as f32;
            let top = TOP + caption + pitch[1] * (cell_index / column_count) as f32;
            if let Some(labels) = self.panels {
                let name = font::truncate_middle(&labels.names()[*index], TEXT_SIZE, cell[0]);
                let name = Text::new(&name, [left + cell[0] / 2.0, top - 10.0], TEXT_SIZE);
                figure.add(name.anchor(Anchor::Middle));
            }
            let size = extent(panel).map(|fraction| fraction * side);
            let rectangle = Rectangle { origin: [left + (cell[0] - size[0]) / 2.0, top], size };
            self.draw_panel(
                &mut figure,
                panel,
                self.backdrops.get(*index).copied().flatten(),
                rectangle,
            );
            if let (Some(tags), Coloring::Categories { labels, .. }) = (&tags, &self.coloring) {
                has_tags |= self.draw_tags(&mut figure, panel, labels, tags, rectangle);
            }
            if let Some(name) = self.embedding {
                draw_axes(&mut figure, name, [left - 2.0, top + cell[1] + 2.0]);
            }
        }
        let bottom = TOP + pitch[1] * panels.len().div_ceil(column_count) as f32 - GAP;
        let origin = [MARGIN + pitch[0] * column_count as f32, TOP + caption];
        let end = self.draw_legend(&mut figure, &panels, tags.filter(|_| has_tags), origin, bottom);
        Ok(finish_figure(figure, &self.title, [end[0], end[1].max(bottom)]))
    }

    /// The panels that have spots, each with its category.
    fn split_panels(&self) -> Result<Vec<(usize, Panel)>, ReportError> {
        let (spot_count, dimension_count) = self.positions.dim();
        if dimension_count < 2 {
            return Err(DataError::InvalidDimensionCount(dimension_count).into());
        }
        DataError::check_length("the column of colours", self.coloring.len(), spot_count)?;
        DataError::check_length(
            "the column of panels",
            self.panels.map_or(spot_count, Labels::len),
            spot_count,
        )?;
        Panel::split(self.positions, self.panels)
    }

    fn project_point(&self, panel: &Panel, rectangle: Rectangle, point: [f64; 2]) -> Point {
        let get_fraction =
            |axis: usize| (point[axis] - panel.view.low[axis]) / panel.view.size()[axis];
        let fractions = [
            get_fraction(0),
            if self.embedding.is_some() { 1.0 - get_fraction(1) } else { get_fraction(1) },
        ];
        [0, 1].map(|axis| rectangle.origin[axis] + rectangle.size[axis] * fractions[axis] as f32)
    }

    fn draw_panel(
        &self,
        figure: &mut Figure,
        panel: &Panel,
        image: Option<Backdrop>,
        rectangle: Rectangle,
    ) {
        let side = rectangle.size[0].max(rectangle.size[1]);
        let mut radius = side * (panel.diameter / panel.view.get_max_side()) as f32 / 2.0;
        let image = image.filter(|_| self.embedding.is_none());
        if let Some((bounds, pixels)) =
            image.and_then(|backdrop| backdrop.crop(&panel.view, side * RESOLUTION))
        {
            let [origin, end] =
                [bounds.low, bounds.high].map(|point| self.project_point(panel, rectangle, point));
            let size = [end[0] - origin[0], end[1] - origin[1]];
            figure.add(Shape::Image(Rectangle { origin, size }, pixels));
            // Smaller spots leave the tissue visible between them.
            radius *= 0.85;
        }
        if self.embedding.is_some() {
            radius = (110.0 / (panel.spots.len() as f32).sqrt()).min(4.0) * side / 520.0;
        }
        // Gaps of under about two pixels would only desaturate the colours or cause moiré.
        radius = radius.max((1.5 * radius).clamp(0.5, 1.0));

        let (mut circles, mut colored) = (Vec::new(), Vec::with_capacity(panel.spots.len()));
        for index in panel.shuffle_indices() {
            let center = self.project_point(panel, rectangle, panel.points[index]);
            match self.coloring.get_color(panel.spots[index]) {
                Some(color) => colored.push((center, color)),
                None => circles.push((center, MISSING_COLOR)),
            }
        }
        circles.append(&mut colored);
        figure.add(Circles { radius, circles });
    }

    /// Draws the tags that do not overlap, and returns whether there are any.
    fn draw_tags(
        &self,
        figure: &mut Figure,
        panel: &Panel,
        labels: &Labels,
        tags: &[String],
        rectangle: Rectangle,
    ) -> bool {
        const SIZE: f32 = 11.0;
        let mut placed_tags: Vec<(Point, f32)> = Vec::new();
        for (category, point) in tags::find_anchors(panel, labels) {
            let (position, width) = (
                self.project_point(panel, rectangle, point),
                font::measure_width(&tags[category], SIZE),
            );
            let is_clear_of = |(other, other_width): &(Point, f32)| {
                (position[0] - other[0]).abs() > width.midpoint(*other_width) + 3.0
                    || (position[1] - other[1]).abs() > SIZE
            };
            if placed_tags.iter().all(is_clear_of) {
                figure.add(
                    Text::new(&tags[category], position, SIZE).anchor(Anchor::Middle).with_halo(),
                );
                placed_tags.push((position, width));
            }
        }
        !placed_tags.is_empty()
    }

    fn draw_legend(
        &self,
        figure: &mut Figure,
        panels: &[(usize, Panel)],
        tags: Option<Vec<String>>,
        origin: Point,
        bottom: f32,
    ) -> Point {
        let spots = || panels.iter().flat_map(|(_, panel)| panel.spots.iter().copied());
        let missing = spots().any(|spot| self.coloring.get_color(spot).is_none());
        let missing = missing.then_some(Entry { color: MISSING_COLOR, tag: None, name: "missing" });
        match &self.coloring {
            Coloring::Categories { labels, colors } => {
                let mut used = vec![false; labels.names().len()];
                spots()
                    .flat_map(|index| labels.codes()[index])
                    .for_each(|index| used[index as usize] = true);
                let named = labels.names().iter().zip(colors).enumerate();
                let entries =
                    named.filter(|(index, _)| used[*index]).map(|(index, (name, &color))| {
                        let tag = tags.as_ref().filter(|tags| *tags != labels.names());
                        Entry { color, tag: tag.map(|tags| &*tags[index]), name }
                    });
                let entries: Vec<_> = entries.chain(missing).collect();
                legend::draw_swatches(figure, &entries, origin, bottom - origin[1])
            }
            Coloring::Values { values, range, unit } => {
                let clipped = spots().any(|spot| values[spot] > range[1]);
                let bar = legend::draw_color_bar(figure, *range, clipped, unit, origin);
                let end =
                    legend::draw_swatches(figure, missing.as_slice(), [origin[0], bar[1]], 0.0);
                [bar[0].max(end[0]), end[1]]
            }
        }
    }
}

/// An embedding has no units, so its axes are two short labelled lines without ticks.
fn draw_axes(figure: &mut Figure, name: &str, [x, y]: Point) {
    figure.add_line([[x, y - 52.0], [x, y], [x + 52.0, y]], 0.8, MUTED_COLOR);
    figure.add(Text::new(&format!("{name} 1"), [x + 2.0, y + 10.0], 11.0).color(MUTED_COLOR));
    figure.add(
        Text::new(&format!("{name} 2"), [x - 10.0, y - 2.0], 11.0)
            .color(MUTED_COLOR)
            .rotate_vertical(),
    );
}
