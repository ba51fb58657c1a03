//! The charts. They take arrays and labels, and are independent of file formats.

mod backdrop;
pub(crate) mod coloring;
mod count_scores;
mod legend;
mod map;
mod network;
pub(crate) mod panel;
mod tags;
mod ticks;

pub use backdrop::Backdrop;
pub use coloring::Coloring;
pub use count_scores::CountScores;
pub use map::Map;
pub use network::Network;

use crate::figure::{Figure, Point, Text, font};

const MARGIN: f32 = 16.0;
const TEXT_SIZE: f32 = 12.0;
const TITLE_SIZE: f32 = 15.0;
/// Where a plot starts, below its title.
const TOP: f32 = MARGIN + 28.0;

/// Sets the size of a figure whose content ends at `end`, and adds its title.
fn finish_figure(mut figure: Figure, title: &str, end: Point) -> Figure {
    let title = font::truncate_middle(title, TITLE_SIZE, end[0].max(480.0) - MARGIN);
    figure.size =
        [end[0].max(MARGIN + font::measure_width(&title, TITLE_SIZE)) + MARGIN, end[1] + MARGIN];
    figure.add(Text::new(&title, [MARGIN, MARGIN + TITLE_SIZE / 2.0], TITLE_SIZE));
    figure
}
