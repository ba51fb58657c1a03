//! A figure is a list of shapes, which `svg` serialises and `raster` rasterises.

mod circles;
pub(crate) mod encode;
pub(crate) mod font;
mod raster;
mod svg;

use std::path::Path;

pub(crate) use circles::Circles;
use ndarray::Array3;
use tissuegraph_data::Color;

use crate::ReportError;

/// A position in a figure, in CSS pixels (96 dpi) from the top left corner.
pub(crate) type Point = [f32; 2];

/// Device pixels per CSS pixel in a PNG and in the bitmaps of an SVG, which gives 288 dpi.
pub(crate) const RESOLUTION: f32 = 3.0;

pub(crate) const BACKGROUND_COLOR: Color = Color::from_hex(0xffffff);
pub(crate) const TEXT_COLOR: Color = Color::from_hex(0x1d232b);
pub(crate) const MUTED_COLOR: Color = Color::from_hex(0x59626e);
pub(crate) const GRID_COLOR: Color = Color::from_hex(0xdfe3e8);

/// The file formats of a [`Figure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A bitmap at 288 dpi.
    Png,
    /// Vector graphics with editable text.
    Svg,
}

impl Format {
    /// The format that the extension of `path` specifies.
    ///
    /// # Errors
    /// [`ReportError::UnsupportedFormat`] unless the extension is `png` or `svg`, in any letter case.
    pub fn of(path: &Path) -> Result<Self, ReportError> {
        match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("png") => Ok(Self::Png),
            Some(extension) if extension.eq_ignore_ascii_case("svg") => Ok(Self::Svg),
            _ => Err(ReportError::UnsupportedFormat(path.into())),
        }
    }
}

/// A plot that has been laid out and can be encoded.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub(crate) size: Point,
    shapes: Vec<Shape>,
}

impl Figure {
    /// The figure as an SVG document. Text remains editable, and more than 30,000 spots are rasterised.
    pub fn to_svg(&self) -> String {
        svg::Document(self).to_string()
    }

    /// The figure as a PNG file.
    pub fn to_png(&self) -> Vec<u8> {
        encode::encode_png(&raster::rasterize_figure(self))
    }

    /// The figure as a file in `format`.
    pub fn encode(&self, format: Format) -> Vec<u8> {
        match format {
            Format::Png => self.to_png(),
            Format::Svg => self.to_svg().into_bytes(),
        }
    }

    pub(crate) fn add(&mut self, shape: impl Into<Shape>) {
        self.shapes.push(shape.into());
    }

    pub(crate) fn add_line(&mut self, points: impl Into<Vec<Point>>, width: f32, color: Color) {
        self.add(Shape::Line { points: points.into(), width, color });
    }

    pub(crate) fn add_circle(&mut self, center: Point, radius: f32, color: Color) {
        self.add(Circles { radius, circles: vec![(center, color)] });
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rectangle {
    pub origin: Point,
    pub size: Point,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Line {
        points: Vec<Point>,
        width: f32,
        color: Color,
    },
    Circles(Circles),
    /// An image of rows × columns × RGB, scaled to fill the rectangle.
    Image(Rectangle, Array3<u8>),
    /// A linear gradient with evenly spaced stops, from the bottom of the rectangle to its top.
    Gradient(Rectangle, &'static [Color]),
    Text(Text),
}

/// One line of text. `position` is at half the cap height.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    content: String,
    position: Point,
    size: f32,
    color: Color,
    anchor: Anchor,
    is_vertical: bool,
    has_halo: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

impl Text {
    pub fn new(content: &str, position: Point, size: f32) -> Self {
        // XML cannot contain control characters, U+FFFE or U+FFFF, even escaped.
        let is_invalid = |character: char| {
            character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
        };
        let content = content.replace(is_invalid, " ");
        Self {
            content,
            position,
            size,
            color: TEXT_COLOR,
            anchor: Anchor::Start,
            is_vertical: false,
            has_halo: false,
        }
    }

    pub fn color(self, color: Color) -> Self {
        Self { color, ..self }
    }

    pub fn anchor(self, anchor: Anchor) -> Self {
        Self { anchor, ..self }
    }

    /// Rotates the text by 90° to read from bottom to top.
    pub fn rotate_vertical(self) -> Self {
        Self { is_vertical: true, ..self }
    }

    /// Adds a white outline, which keeps the text legible over spots and lines.
    pub fn with_halo(self) -> Self {
        Self { has_halo: true, ..self }
    }

    fn get_baseline_offset(&self) -> f32 {
        0.35 * self.size
    }

    fn get_halo_width(&self) -> f32 {
        0.28 * self.size
    }
}

impl From<Text> for Shape {
    fn from(text: Text) -> Self {
        Self::Text(text)
    }
}

impl From<Circles> for Shape {
    fn from(circles: Circles) -> Self {
        Self::Circles(circles)
    }
}
