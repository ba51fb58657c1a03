//! A categorical palette that is distinguishable with colour vision deficiency.

use std::fmt;

/// An sRGB colour, displayed as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Color(pub [u8; 3]);

impl Color {
    /// The colour `0xrrggbb`.
    pub const fn from_hex(value: u32) -> Self {
        Self([(value >> 16) as u8, (value >> 8) as u8, value as u8])
    }

    /// Parses `#rrggbb` or `#rrggbbaa`, as scanpy stores colours. The alpha channel is ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('#').filter(|digits| matches!(digits.len(), 6 | 8))?;
        u32::from_str_radix(digits.get(..6)?, 16).ok().map(Self::from_hex)
    }

    /// The perceived lightness, from 0 (black) to 1 (white).
    pub fn lightness(self) -> f32 {
        convert_to_oklab(self.to_linear_rgb())[0]
    }

    fn to_linear_rgb(self) -> [f32; 3] {
        self.0.map(|channel| match f32::from(channel) / 255.0 {
            value if value <= 0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        })
    }
}

impl fmt::Display for Color {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(formatter, "#{red:02x}{green:02x}{blue:02x}")
    }
}

/// The Okabe–Ito palette, without black.
const OKABE_ITO_COLORS: [u32; 7] =
    [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0xf0e442];
/// The background colour, and the grey of unlabelled spots.
const RESERVED_COLORS: [u32; 2] = [0xffffff, 0xd0d0d0];
/// The palette repeats after this many colours.
const MAX_DISTINCT_COLORS: usize = 256;

/// One colour for each of `category_count` categories. A shorter palette is a prefix of a longer one.
///
/// The first seven colours are the Okabe–Ito palette. Each further colour maximises its minimum distance to the
/// previous ones under normal vision, protanopia, deuteranopia and tritanopia.
///
/// ```
/// assert_eq!(tissuegraph_data::generate_palette(45)[0].to_string(), "#0072b2");
/// ```
pub fn generate_palette(category_count: usize) -> Vec<Color> {
    let mut colors = OKABE_ITO_COLORS.map(Color::from_hex).to_vec();
    if category_count > colors.len() {
        let grid = (0..4096).map(|index: u32| {
            [index >> 8, index >> 4 & 15, index & 15].map(|channel| 17 * channel as u8)
        });
        let mut candidates: Vec<_> = grid
            .map(|channels| {
                (Color(channels), Appearance::from_color(Color(channels)), f32::INFINITY)
            })
            .filter(|(_, appearance, _)| appearance.is_moderate())
            .collect();
        let mut new_colors: Vec<_> =
            RESERVED_COLORS.iter().chain(&OKABE_ITO_COLORS).copied().map(Color::from_hex).collect();
        while colors.len() < category_count.min(MAX_DISTINCT_COLORS) {
            for new_appearance in new_colors.drain(..).map(Appearance::from_color) {
                for (_, appearance, min_distance) in &mut candidates {
                    *min_distance = min_distance.min(appearance.distance_to(&new_appearance));
                }
            }
            new_colors
                .extend(candidates.iter().max_by(|a, b| a.2.total_cmp(&b.2)).map(|best| best.0));
            colors.extend(&new_colors);
        }
    }
    colors.iter().copied().cycle().take(category_count).collect()
}

type Matrix = [[f32; 3]; 3];

/// Simulation matrices on linear RGB: normal vision, then the three dichromacies of Machado, Oliveira and Fernandes
/// (2009).
const VISION_MATRICES: [Matrix; 4] = [
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
    [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
];

/// A colour's Oklab coordinates under each of the [`VISION_MATRICES`].
struct Appearance([[f32; 3]; 4]);

impl Appearance {
    fn from_color(color: Color) -> Self {
        let linear = color.to_linear_rgb();
        Self(VISION_MATRICES.map(|vision| {
            convert_to_oklab(
                multiply_vector(&vision, linear).map(|channel| channel.clamp(0.0, 1.0)),
            )
        }))
    }

    /// Whether lightness and chroma are moderate: not so dark that hues are indistinguishable, nor pale, grey or
    /// fluorescent.
    fn is_moderate(&self) -> bool {
        let [lightness, a, b] = self.0[0];
        (0.36..0.9).contains(&lightness) && (0.05..0.2).contains(&a.hypot(b))
    }

    /// The minimum Oklab distance over the vision types. The distance under normal vision is halved, so that most
    /// readers get twice the margin.
    fn distance_to(&self, other: &Self) -> f32 {
        let compute_distance = |vision: usize| {
            let pairs = self.0[vision].iter().zip(other.0[vision]);
            pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt()
        };
        (1..4).map(compute_distance).fold(compute_distance(0) / 2.0, f32::min)
    }
}

fn convert_to_oklab(linear: [f32; 3]) -> [f32; 3] {
    const RGB_TO_LMS: Matrix =
        [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]];
    const LMS_TO_OKLAB: Matrix =
        [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]];
    multiply_vector(&LMS_TO_OKLAB, multiply_vector(&RGB_TO_LMS, linear).map(f32::cbrt))
}

fn multiply_vector(matrix: &Matrix, vector: [f32; 3]) -> [f32; 3] {
    matrix.map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forty_five_colors_are_distinguishable_under_every_vision_type() {
        let appearances: Vec<_> =
            generate_palette(45).into_iter().map(Appearance::from_color).collect();
        for (index, appearance) in appearances.iter().enumerate() {
            // The just-noticeable difference in Oklab is about 0.02.
            assert!(
                appearances[..index].iter().all(|other| appearance.distance_to(other) > 0.035),
                "colour {index}"
            );
        }
        assert_eq!(generate_palette(1000)[..45], generate_palette(45));
    }

    #[test]
    fn parsing_and_formatting_round_trip() {
        assert_eq!(Color::parse("#0072B2ff").unwrap().to_string(), "#0072b2");
        assert_eq!([Color::parse("red"), Color::parse("#ééé")], [None, None]);
    }
}
