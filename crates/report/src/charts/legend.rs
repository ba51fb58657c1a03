//! Legends and colour bars. Each function draws from `origin` and returns the bottom right corner.

use tissuegraph_data::Color;

use super::TEXT_SIZE;
use super::coloring::VIRIDIS;
use super::ticks::compute_ticks;
use crate::figure::{Anchor, Figure, MUTED_COLOR, Point, Rectangle, Shape, Text, font};

const ROW_HEIGHT: f32 = 19.0;
const MAX_ENTRY_COUNT: usize = 150;
const MAX_NAME_WIDTH: f32 = 230.0;

pub(super) struct Entry<'a> {
    pub color: Color,
    pub tag: Option<&'a str>,
    pub name: &'a str,
}

/// Draws labelled swatches in as many columns of about `height` as they need.
pub(super) fn draw_swatches(
    figure: &mut Figure,
    entries: &[Entry],
    origin: Point,
    height: f32,
) -> Point {
    let (shown, hidden) = entries.split_at(entries.len().min(MAX_ENTRY_COUNT));
    let column_count =
        shown.len().div_ceil(((height / ROW_HEIGHT) as usize).max(shown.len() / 5).max(12));
    let row_count = shown.len().div_ceil(column_count.max(1)).max(1);
    let widths =
        shown.iter().flat_map(|entry| entry.tag).map(|tag| font::measure_width(tag, TEXT_SIZE));
    let indent = widths.reduce(f32::max).map_or(0.0, |max_width| max_width + 6.0);
    let (mut left, mut right) = (origin[0], origin[0]);
    for column in shown.chunks(row_count) {
        for (row, entry) in column.iter().enumerate() {
            let y = origin[1] + ROW_HEIGHT * (row as f32 + 0.5);
            figure.add_circle([left + 6.0, y], 6.0, entry.color);
            if let Some(tag) = entry.tag {
                let tag = Text::new(tag, [left + 12.0 + indent, y], TEXT_SIZE);
                figure.add(tag.anchor(Anchor::End).color(MUTED_COLOR));
            }
            let name = font::truncate_middle(entry.name, TEXT_SIZE, MAX_NAME_WIDTH);
            figure.add(Text::new(&name, [left + 18.0 + indent, y], TEXT_SIZE));
            right = right.max(left + 18.0 + indent + font::measure_width(&name, TEXT_SIZE));
        }
        left = right + 18.0;
    }
    let mut bottom = origin[1] + ROW_HEIGHT * row_count as f32;
    if !hidden.is_empty() {
        let overflow_label = format!("and {} more", hidden.len());
        figure.add(
            Text::new(&overflow_label, [origin[0], bottom + ROW_HEIGHT / 2.0], TEXT_SIZE)
                .color(MUTED_COLOR),
        );
        bottom += ROW_HEIGHT;
    }
    [right, bottom]
}

/// Draws a colour bar. `clipped` indicates that some values exceed `range`.
pub(super) fn draw_color_bar(
    figure: &mut Figure,
    range: [f32; 2],
    clipped: bool,
    unit: &str,
    origin: Point,
) -> Point {
    const SIZE: Point = [12.0, 170.0];
    let ([left, top], range) = ([origin[0], origin[1] + 16.0], range.map(f64::from));
    figure.add(Shape::Gradient(Rectangle { origin: [left, top], size: SIZE }, &VIRIDIS));
    if clipped {
        let arrowhead = [[1.5, -3.5], [SIZE[0] / 2.0, -8.0], [SIZE[0] - 1.5, -3.5]];
        figure.add_line(
            arrowhead.map(|[x, y]| [left + x, top + y]),
            2.5,
            VIRIDIS[VIRIDIS.len() - 1],
        );
    }
    let (edge, mut max_width) = (left + SIZE[0], 0f32);
    for (value, label) in compute_ticks(range, 4) {
        let y = top + SIZE[1] * ((range[1] - value) / (range[1] - range[0])) as f32;
        figure.add_line([[edge + 0.4, y], [edge + 3.5, y]], 0.8, MUTED_COLOR);
        figure.add(Text::new(&label, [edge + 7.0, y], TEXT_SIZE));
        max_width = max_width.max(font::measure_width(&label, TEXT_SIZE));
    }
    let unit = font::truncate_middle(unit, TEXT_SIZE, SIZE[1] + 30.0);
    let unit = Text::new(&unit, [edge + max_width + 22.0, top + SIZE[1] / 2.0], TEXT_SIZE);
    figure.add(unit.anchor(Anchor::Middle).rotate_vertical().color(MUTED_COLOR));
    [edge + max_width + 28.0, top + SIZE[1] + 16.0]
}
