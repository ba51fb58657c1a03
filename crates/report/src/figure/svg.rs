//! Writes a figure's shapes as SVG.

use std::fmt::{Display, Formatter, Result};

use super::{
    Anchor, BACKGROUND_COLOR, Circles, Figure, Rectangle, Shape, Text, encode, font, raster,
};

/// Vector editors become unresponsive with more circles than this, so larger sets are rasterised.
const MAX_VECTOR_CIRCLES: usize = 30_000;

pub(super) struct Document<'a>(pub &'a Figure);

impl Display for Document<'_> {
    fn fmt(&self, formatter: &mut Formatter) -> Result {
        let Figure { size, shapes } = self.0;
        let [width, height] = size.map(f32::ceil);
        writeln!(
            formatter,
            r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="{}" stroke-linecap="round" stroke-linejoin="round">"#,
            font::FONT_FAMILIES
        )?;
        writeln!(
            formatter,
            r#"<rect width="{width}" height="{height}" fill="{BACKGROUND_COLOR}"/>"#
        )?;
        let count_circles =
            |shape: &Shape| if let Shape::Circles(set) = shape { set.circles.len() } else { 0 };
        let should_rasterize = shapes.iter().map(count_circles).sum::<usize>() > MAX_VECTOR_CIRCLES;
        for (id, shape) in shapes.iter().enumerate() {
            match shape {
                Shape::Line { points, width, color } => {
                    write!(formatter, r#"<polyline points=""#)?;
                    points.iter().try_for_each(|[x, y]| write!(formatter, "{x:.2},{y:.2} "))?;
                    writeln!(
                        formatter,
                        r#"" fill="none" stroke="{color}" stroke-width="{width:.2}"/>"#
                    )?;
                }
                Shape::Circles(circles) if should_rasterize && count_circles(shape) > 1 => {
                    write_bitmap(formatter, circles)?
                }
                Shape::Circles(circles) => write_circles(formatter, circles)?,
                Shape::Image(rectangle, pixels) => {
                    write_image(formatter, rectangle, &encode::encode_jpeg_uri(pixels.view()))?
                }
                Shape::Gradient(rectangle, colors) => {
                    write!(
                        formatter,
                        r#"<linearGradient id="ramp{id}" x1="0" y1="1" x2="0" y2="0">"#
                    )?;
                    for (index, color) in colors.iter().enumerate() {
                        let offset = index as f32 / (colors.len() - 1) as f32;
                        write!(formatter, r#"<stop offset="{offset}" stop-color="{color}"/>"#)?;
                    }
                    writeln!(
                        formatter,
                        r#"</linearGradient><rect {rectangle} fill="url(#ramp{id})"/>"#
                    )?;
                }
                Shape::Text(line) => write_text(formatter, line)?,
            }
        }
        writeln!(formatter, "</svg>")
    }
}

impl Display for Rectangle {
    fn fmt(&self, formatter: &mut Formatter) -> Result {
        let Self { origin: [x, y], size: [width, height] } = self;
        write!(formatter, r#"x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}""#)
    }
}

fn write_circles(formatter: &mut Formatter, Circles { radius, circles }: &Circles) -> Result {
    writeln!(formatter, "<g>")?;
    for ([x, y], color) in circles {
        writeln!(formatter, r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" fill="{color}"/>"#)?;
    }
    writeln!(formatter, "</g>")
}

fn write_bitmap(formatter: &mut Formatter, circles: &Circles) -> Result {
    let rectangle = circles.compute_bounds();
    let mut pixmap = raster::create_pixmap(rectangle.size);
    circles.rasterize(&mut pixmap, rectangle.origin);
    write_image(formatter, &rectangle, &encode::encode_png_uri(&pixmap))
}

fn write_image(formatter: &mut Formatter, rectangle: &Rectangle, uri: &str) -> Result {
    writeln!(formatter, r#"<image {rectangle} preserveAspectRatio="none" xlink:href="{uri}"/>"#)
}

fn write_text(formatter: &mut Formatter, text: &Text) -> Result {
    let Text { position: [x, y], size, color, .. } = text;
    let anchor = match text.anchor {
        Anchor::Start => "start",
        Anchor::Middle => "middle",
        Anchor::End => "end",
    };
    let baseline = y + text.get_baseline_offset();
    let mut attributes =
        format!(r#"x="{x:.2}" y="{baseline:.2}" font-size="{size}" text-anchor="{anchor}""#);
    if text.is_vertical {
        attributes += &format!(r#" transform="rotate(-90 {x:.2} {y:.2})""#);
    }
    let content = text.content.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    if text.has_halo {
        let stroke =
            format!(r#"stroke="{BACKGROUND_COLOR}" stroke-width="{:.2}""#, text.get_halo_width());
        writeln!(
            formatter,
            r#"<text {attributes} fill="{BACKGROUND_COLOR}" {stroke} aria-hidden="true">{content}</text>"#
        )?;
    }
    writeln!(formatter, r#"<text {attributes} fill="{color}">{content}</text>"#)
}
