//! Rasterises a figure's shapes.

use ndarray::Array3;
use tiny_skia::{
    FillRule, FilterQuality, GradientStop, IntSize, LineCap, LineJoin, LinearGradient, Paint,
    PathBuilder, Pattern, Pixmap, Rect, Shader, SpreadMode, Stroke, Transform,
};
use tissuegraph_data::Color;

use super::{Anchor, BACKGROUND_COLOR, Figure, Point, RESOLUTION, Rectangle, Shape, Text, font};

/// A transparent pixmap for `size` CSS pixels.
pub(super) fn create_pixmap(size: Point) -> Pixmap {
    let [width, height] = size.map(|side| (side * RESOLUTION).ceil().max(1.0) as u32);
    Pixmap::new(width, height).expect("a figure's size is bounded")
}

pub(super) fn rasterize_figure(figure: &Figure) -> Pixmap {
    let mut canvas = Canvas(create_pixmap(figure.size));
    canvas.0.fill(to_opaque_color(BACKGROUND_COLOR));
    for shape in &figure.shapes {
        // An empty shape, such as blank text, returns `None` and draws nothing.
        match shape {
            Shape::Line { points, width, color } => _ = canvas.draw_line(points, *width, *color),
            Shape::Circles(circles) => circles.rasterize(&mut canvas.0, [0.0; 2]),
            Shape::Image(rectangle, pixels) => _ = canvas.draw_image(rectangle, pixels),
            Shape::Gradient(rectangle, colors) => _ = canvas.draw_gradient(rectangle, colors),
            Shape::Text(text) => _ = canvas.draw_text(text),
        }
    }
    canvas.0
}

struct Canvas(Pixmap);

impl Canvas {
    fn draw_line(&mut self, points: &[Point], width: f32, color: Color) -> Option<()> {
        let (&[x, y], remaining_points) = points.split_first()?;
        let mut path = PathBuilder::new();
        path.move_to(x, y);
        remaining_points.iter().for_each(|&[x, y]| path.line_to(x, y));
        self.0.stroke_path(
            &path.finish()?,
            &create_solid_paint(color),
            &create_round_stroke(width),
            get_pixel_transform(),
            None,
        );
        Some(())
    }

    fn draw_image(&mut self, rectangle: &Rectangle, pixels: &Array3<u8>) -> Option<()> {
        let (height, width, _) = pixels.dim();
        let rgba = pixels.rows().into_iter().flat_map(|rgb| [rgb[0], rgb[1], rgb[2], 255]);
        let source = Pixmap::from_vec(rgba.collect(), IntSize::from_wh(width as _, height as _)?)?;
        let transform = Transform::from_translate(rectangle.origin[0], rectangle.origin[1])
            .pre_scale(rectangle.size[0] / width as f32, rectangle.size[1] / height as f32);
        let quality = FilterQuality::Bilinear;
        self.fill_rectangle(
            rectangle,
            Pattern::new(source.as_ref(), SpreadMode::Pad, quality, 1.0, transform),
        )
    }

    fn draw_gradient(&mut self, rectangle: &Rectangle, colors: &[Color]) -> Option<()> {
        let last = (colors.len() - 1) as f32;
        let create_stop =
            |(index, &color)| GradientStop::new(index as f32 / last, to_opaque_color(color));
        let stops = colors.iter().enumerate().map(create_stop).collect();
        let (bottom, top) =
            ((0.0, rectangle.origin[1] + rectangle.size[1]), (0.0, rectangle.origin[1]));
        let identity = Transform::identity();
        self.fill_rectangle(
            rectangle,
            LinearGradient::new(bottom.into(), top.into(), stops, SpreadMode::Pad, identity)?,
        )
    }

    fn fill_rectangle(&mut self, rectangle: &Rectangle, shader: Shader) -> Option<()> {
        let rect = Rect::from_xywh(
            rectangle.origin[0],
            rectangle.origin[1],
            rectangle.size[0],
            rectangle.size[1],
        )?;
        self.0.fill_rect(rect, &Paint { shader, ..Paint::default() }, get_pixel_transform(), None);
        Some(())
    }

    fn draw_text(&mut self, text: &Text) -> Option<()> {
        let outline = font::build_outline(&text.content, text.size)?;
        let anchor_fraction = match text.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => 0.5,
            Anchor::End => 1.0,
        };
        let transform = get_pixel_transform()
            .pre_translate(text.position[0], text.position[1])
            .pre_rotate(if text.is_vertical { -90.0 } else { 0.0 })
            .pre_translate(
                -anchor_fraction * font::measure_width(&text.content, text.size),
                text.get_baseline_offset(),
            );
        if text.has_halo {
            self.0.stroke_path(
                &outline,
                &create_solid_paint(BACKGROUND_COLOR),
                &create_round_stroke(text.get_halo_width()),
                transform,
                None,
            );
        }
        self.0.fill_path(
            &outline,
            &create_solid_paint(text.color),
            FillRule::Winding,
            transform,
            None,
        );
        Some(())
    }
}

fn get_pixel_transform() -> Transform {
    Transform::from_scale(RESOLUTION, RESOLUTION)
}

fn to_opaque_color(Color([red, green, blue]): Color) -> tiny_skia::Color {
    tiny_skia::Color::from_rgba8(red, green, blue, 255)
}

fn create_solid_paint(color: Color) -> Paint<'static> {
    Paint { shader: Shader::SolidColor(to_opaque_color(color)), ..Paint::default() }
}

fn create_round_stroke(width: f32) -> Stroke {
    Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() }
}
