//! The embedded font. It is metrically compatible with Arial, so an SVG keeps its layout in other programs.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder, Transform};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

pub(super) const FONT_FAMILIES: &str = "Arial, Helvetica, Arimo, 'Liberation Sans', sans-serif";

static FACE: LazyLock<Face<'static>> = LazyLock::new(|| {
    Face::parse(include_bytes!("../../assets/Arimo-Regular.ttf"), 0).expect("the font is valid")
});

/// A character's glyph and its advance width at size 1. A character that the font lacks gets the `.notdef` glyph
/// and one em, the width that it may have in an SVG.
fn get_glyph(character: char) -> (GlyphId, f32) {
    let glyph_id = FACE.glyph_index(character);
    let advance = glyph_id.and_then(|glyph| FACE.glyph_hor_advance(glyph));
    let width = advance.map_or(1.0, |units| f32::from(units) / f32::from(FACE.units_per_em()));
    (glyph_id.unwrap_or_default(), width)
}

pub(crate) fn measure_width(text: &str, size: f32) -> f32 {
    size * text.chars().map(|character| get_glyph(character).1).sum::<f32>()
}

/// Replaces the middle of `text` with an ellipsis if it is wider than `max_width`. Long names tend to differ at
/// their ends.
pub(crate) fn truncate_middle(text: &str, size: f32, max_width: f32) -> String {
    if measure_width(text, size) <= max_width {
        return text.into();
    }
    let measure_prefix = |characters: &mut dyn Iterator<Item = char>| {
        let mut remaining_width = (max_width / size - 1.0) / 2.0;
        let fits = |character: &char| {
            remaining_width -= get_glyph(*character).1;
            remaining_width >= 0.0
        };
        characters.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    let (head, tail) = (measure_prefix(&mut text.chars()), measure_prefix(&mut text.chars().rev()));
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// The outline of `text` with its baseline starting at the origin, or `None` if it is blank.
pub(super) fn build_outline(text: &str, size: f32) -> Option<Path> {
    let units = f32::from(FACE.units_per_em());
    let mut builder = GlyphPathBuilder { path: PathBuilder::new(), x: 0.0 };
    for (glyph, width) in text.chars().map(get_glyph) {
        FACE.outline_glyph(glyph, &mut builder);
        builder.x += width * units;
    }
    builder.path.finish()?.transform(Transform::from_scale(size / units, -size / units))
}

struct GlyphPathBuilder {
    path: PathBuilder,
    x: f32,
}

impl OutlineBuilder for GlyphPathBuilder {
    fn move_to(&mut self, x: f32, y: f32) {
        self.path.move_to(self.x + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.path.line_to(self.x + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.path.quad_to(self.x + x1, y1, self.x + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.path.cubic_to(self.x + x1, y1, self.x + x2, y2, self.x + x, y);
    }

    fn close(&mut self) {
        self.path.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_both_ends_and_fits() {
        let truncated =
            truncate_middle("Layer 2/3 γ-aminobutyric interneurons, 皮質 type 12", 12.0, 150.0);
        assert!(
            truncated.starts_with("Layer 2/3") && truncated.ends_with("type 12"),
            "{truncated}"
        );
        assert!(measure_width(&truncated, 12.0) <= 150.0);
        assert_eq!(truncate_middle("WM", 12.0, 150.0), "WM");
    }
}
