//! The colour of each spot, from its category or its value.

use tissuegraph_data::{Color, Labels, generate_palette};

/// The colour of a spot without a label or a value.
pub(crate) const MISSING_COLOR: Color = Color::from_hex(0xd0d0d0);

/// Viridis (van der Walt and Smith, CC0). It is perceptually uniform, also in greyscale and with colour vision
/// deficiency.
pub(crate) const VIRIDIS: [Color; 11] = [
    Color::from_hex(0x440154),
    Color::from_hex(0x482475),
    Color::from_hex(0x414487),
    Color::from_hex(0x355f8d),
    Color::from_hex(0x2a788e),
    Color::from_hex(0x21918c),
    Color::from_hex(0x22a884),
    Color::from_hex(0x44bf70),
    Color::from_hex(0x7ad151),
    Color::from_hex(0xbddf26),
    Color::from_hex(0xfde725),
];

/// The variable that colours the spots.
#[derive(Clone, Debug)]
pub enum Coloring<'a> {
    /// A colour for each category.
    Categories {
        /// Each spot's category.
        labels: &'a Labels,
        /// One colour for each of the labels' names.
        colors: Vec<Color>,
    },
    /// A sequential colormap from dark to light.
    Values {
        /// Each spot's value, or NaN.
        values: &'a [f32],
        /// The limits of the colormap. Values outside them are clipped.
        range: [f32; 2],
        /// What the values measure.
        unit: String,
    },
}

impl<'a> Coloring<'a> {
    /// Categories in the colours of the [`generate_palette`].
    pub fn categories(labels: &'a Labels) -> Self {
        Self::Categories { labels, colors: generate_palette(labels.names().len()) }
    }

    /// Values with an upper limit at the 99th percentile of those above the minimum, so that outliers do not
    /// compress the range.
    pub fn values(values: &'a [f32], unit: impl Into<String>) -> Self {
        Self::Values { values, range: compute_robust_range(values), unit: unit.into() }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Categories { labels, .. } => labels.len(),
            Self::Values { values, .. } => values.len(),
        }
    }

    pub(super) fn get_color(&self, spot: usize) -> Option<Color> {
        match self {
            Self::Categories { labels, colors } => {
                colors.get(labels.codes()[spot]? as usize).copied()
            }
            Self::Values { values, range: [low, high], .. } => (!values[spot].is_nan())
                .then(|| interpolate_viridis((values[spot] - low) / (high - low))),
        }
    }
}

pub(crate) fn compute_robust_range(values: &[f32]) -> [f32; 2] {
    let iter_finite = || values.iter().copied().filter(|value| value.is_finite());
    let low = iter_finite().reduce(f32::min).unwrap_or(0.0);
    let mut above_minimum: Vec<f32> = iter_finite().filter(|&value| value > low).collect();
    match above_minimum.len() {
        0 => [low, low + low.abs().max(1.0)],
        count => {
            let high = *above_minimum.select_nth_unstable_by(count * 99 / 100, f32::total_cmp).1;
            [if (0.0..high / 10.0).contains(&low) { 0.0 } else { low }, high]
        }
    }
}

fn interpolate_viridis(fraction: f32) -> Color {
    let position = fraction.clamp(0.0, 1.0) * (VIRIDIS.len() - 1) as f32;
    let lower_index = (position as usize).min(VIRIDIS.len() - 2);
    let [from, to] =
        [VIRIDIS[lower_index], VIRIDIS[lower_index + 1]].map(|color| color.0.map(f32::from));
    Color([0, 1, 2].map(|channel| {
        (from[channel] + (to[channel] - from[channel]) * (position - lower_index as f32) + 0.5)
            as u8
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_ignores_an_outlier_and_covers_a_rare_gene() {
        let mut values: Vec<f32> = (0..=200).map(|value| value as f32).collect();
        values.extend([1e9, f32::NAN]);
        let coloring = Coloring::values(&values, "");
        assert_eq!(
            [0, 200, 202].map(|index| coloring.get_color(index)),
            [Some(VIRIDIS[0]), Some(VIRIDIS[10]), None]
        );

        let mut rare = vec![0.0; 1000];
        assert_eq!(compute_robust_range(&rare), [0.0, 1.0]);
        rare[7] = 3.0;
        assert_eq!(compute_robust_range(&rare), [0.0, 3.0]);
    }
}
