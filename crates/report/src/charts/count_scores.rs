//! The line chart of the score of each number of domains.

use tissuegraph_data::Color;

use super::ticks::compute_ticks;
use super::{MARGIN, TEXT_SIZE, TOP, finish_figure};
use crate::ReportError;
use crate::figure::{Anchor, BACKGROUND_COLOR, Figure, GRID_COLOR, MUTED_COLOR, Text, font};

const LINE_COLOR: Color = Color::from_hex(0x0072b2);
const CHOSEN_COLOR: Color = Color::from_hex(0xd55e00);

/// The score of each number of domains that was evaluated.
#[derive(Clone, Copy, Debug)]
pub struct CountScores<'a> {
    /// Each count with its score, in ascending order of count. Non-finite scores are omitted.
    pub scores: &'a [(usize, f64)],
    /// The selected count, which is highlighted.
    pub chosen: usize,
    /// The name of the score, such as `Silhouette`.
    pub measure: &'a str,
}

impl CountScores<'_> {
    /// Lays out the line chart.
    ///
    /// # Errors
    /// [`ReportError::Empty`] if no score is finite.
    pub fn draw(&self) -> Result<Figure, ReportError> {
        let scores: Vec<_> = self.scores.iter().filter(|entry| entry.1.is_finite()).collect();
        let (Some(first), Some(last)) = (scores.first(), scores.last()) else {
            return Err(ReportError::Empty("count has a score"));
        };
        let counts = [first.0 as f64 - 0.6, last.0 as f64 + 0.6];
        let low = scores.iter().map(|entry| entry.1).fold(f64::MAX, f64::min);
        let high = scores.iter().map(|entry| entry.1).fold(f64::MIN, f64::max);
        let span = if high > low { high - low } else { high.abs().max(1.0) };
        let range = [low - 0.1 * span, high + 0.16 * span];

        let y_ticks = compute_ticks(range, 5);
        let max_label_width =
            y_ticks.iter().map(|tick| font::measure_width(&tick.1, TEXT_SIZE)).fold(0.0, f32::max);
        let left = MARGIN + 28.0 + max_label_width;
        let (right, bottom) = (left + 440.0, TOP + 240.0);
        let normalize = |value: f64, [low, high]: [f64; 2]| ((value - low) / (high - low)) as f32;
        let x = |count: usize| left + (right - left) * normalize(count as f64, counts);
        let y = |score: f64| bottom + (TOP - bottom) * normalize(score, range);
        let create_tick_label =
            |text: &str, position| Text::new(text, position, TEXT_SIZE).color(MUTED_COLOR);

        let mut figure = Figure::default();
        for (score, label) in y_ticks {
            figure.add_line([[left, y(score)], [right, y(score)]], 0.8, GRID_COLOR);
            figure.add(create_tick_label(&label, [left - 6.0, y(score)]).anchor(Anchor::End));
        }
        figure.add_line([[left, bottom], [right, bottom]], 0.8, MUTED_COLOR);
        let step = (last.0.saturating_sub(first.0) + 1).div_ceil(21);
        for count in (first.0..=last.0).filter(|count| count % step == 0) {
            figure.add_line([[x(count), bottom], [x(count), bottom + 3.5]], 0.8, MUTED_COLOR);
            figure.add(
                create_tick_label(&count.to_string(), [x(count), bottom + 13.0])
                    .anchor(Anchor::Middle),
            );
        }
        let x_label_position = [left.midpoint(right), bottom + 33.0];
        figure.add(
            Text::new("Number of domains", x_label_position, TEXT_SIZE).anchor(Anchor::Middle),
        );
        let y_label = Text::new(self.measure, [MARGIN + 6.0, TOP.midpoint(bottom)], TEXT_SIZE);
        figure.add(y_label.anchor(Anchor::Middle).rotate_vertical());

        let points: Vec<_> = scores.iter().map(|&&(count, score)| [x(count), y(score)]).collect();
        figure.add_line(points.clone(), 1.8, LINE_COLOR);
        for (&&(count, _), position) in scores.iter().zip(points) {
            let (radius, color) =
                if count == self.chosen { (5.5, CHOSEN_COLOR) } else { (3.2, LINE_COLOR) };
            figure.add_circle(position, radius + 1.2, BACKGROUND_COLOR);
            figure.add_circle(position, radius, color);
            if count == self.chosen {
                let note = Text::new("chosen", [position[0], position[1] - 16.0], TEXT_SIZE);
                figure.add(note.anchor(Anchor::Middle).color(CHOSEN_COLOR).with_halo());
            }
        }
        Ok(finish_figure(figure, "Choice of the number of domains", [right, bottom + 39.0]))
    }
}
