//! PNG and JPEG encoding.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::ArrayView3;
use tiny_skia::Pixmap;

use super::RESOLUTION;

const ENCODING_INVARIANT: &str = "an image of bounded size can be encoded in memory";

pub(super) fn encode_png(pixmap: &Pixmap) -> Vec<u8> {
    let unpremultiplied = pixmap.pixels().iter().map(|pixel| pixel.demultiply());
    let bytes: Vec<_> = unpremultiplied
        .map(|pixel| [pixel.red(), pixel.green(), pixel.blue(), pixel.alpha()])
        .collect();
    let pixels_per_meter = (96.0 * RESOLUTION / 0.0254).round() as u32;
    let mut encoded = Vec::new();
    let mut encoder = png::Encoder::new(&mut encoded, pixmap.width(), pixmap.height());
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    let unit = png::Unit::Meter;
    encoder.set_pixel_dims(Some(png::PixelDimensions {
        xppu: pixels_per_meter,
        yppu: pixels_per_meter,
        unit,
    }));
    let result =
        encoder.write_header().and_then(|mut writer| writer.write_image_data(bytes.as_flattened()));
    result.expect(ENCODING_INVARIANT);
    encoded
}

pub(super) fn encode_png_uri(pixmap: &Pixmap) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(encode_png(pixmap)))
}

/// Encodes an image of rows × columns × RGB, with sides below 2¹⁶, as a JPEG `data:` URI.
pub(crate) fn encode_jpeg_uri(pixels: ArrayView3<u8>) -> String {
    let (height, width, _) = pixels.dim();
    let (bytes, mut encoded) = (pixels.iter().copied().collect::<Vec<_>>(), Vec::new());
    jpeg_encoder::Encoder::new(&mut encoded, 85)
        .encode(&bytes, width as u16, height as u16, jpeg_encoder::ColorType::Rgb)
        .expect(ENCODING_INVARIANT);
    format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(encoded))
}
