//! The tissue image under a map.

use ndarray::{Array3, ArrayView3, Axis, Zip, s};

use super::panel::Bounds;

/// A tissue image that lies under a map.
#[derive(Clone, Copy, Debug)]
pub struct Backdrop<'a> {
    /// Rows × columns × channels: greyscale or RGB, with an optional alpha channel that is ignored.
    pub pixels: ArrayView3<'a, u8>,
    /// Pixels per unit of the positions, which is Space Ranger's scale factor.
    pub scale: f64,
}

impl Backdrop<'_> {
    /// The bounds and RGB pixels of the part within `view`, downsampled by averaging to at most `2 * side` pixels
    /// per side. Returns `None` if the image does not intersect `view`.
    pub(crate) fn crop(&self, view: &Bounds, side: f32) -> Option<(Bounds, Array3<u8>)> {
        let (rows, columns, channels) = self.pixels.dim();
        let image_size = [columns, rows];
        let start = [0, 1]
            .map(|axis| ((view.low[axis] * self.scale).round() as usize).min(image_size[axis]));
        let end = [0, 1]
            .map(|axis| ((view.high[axis] * self.scale).round() as usize).min(image_size[axis]));
        let lengths = [0, 1].map(|axis| end[axis].saturating_sub(start[axis]));
        let step = (lengths[0].max(lengths[1]) / side as usize).max(1);
        let [width, height] = lengths.map(|length| length / step);
        if width * height * channels == 0 {
            return None;
        }
        let end = [start[0] + width * step, start[1] + height * step];
        let mut rgb = Array3::zeros((height, width, 3));
        for (channel, plane) in rgb.axis_iter_mut(Axis(2)).enumerate() {
            let channel = if channels < 3 { 0 } else { channel };
            let source = self.pixels.slice(s![start[1]..end[1], start[0]..end[0], channel]);
            Zip::from(plane).and(source.exact_chunks((step, step))).par_for_each(|mean, block| {
                *mean = (block.fold(0, |sum, &value| sum + usize::from(value)) / block.len()) as u8;
            });
        }
        let [low, high] = [start, end].map(|origin| origin.map(|pixel| pixel as f64 / self.scale));
        Some((Bounds { low, high }, rgb))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crop_takes_x_along_the_columns_and_stays_inside_the_image() {
        let pixels = Array3::from_shape_fn((4, 8, 1), |(row, column, _)| (10 * row + column) as u8);
        let backdrop = Backdrop { pixels: pixels.view(), scale: 0.5 };
        let (bounds, rgb) =
            backdrop.crop(&Bounds { low: [8.0, -5.0], high: [99.0, 4.0] }, 2.0).unwrap();
        assert_eq!((bounds.low, bounds.high), ([8.0, 0.0], [16.0, 4.0]));
        assert_eq!(rgb, ndarray::array![[[9, 9, 9], [11, 11, 11]]]);
        assert!(backdrop.crop(&Bounds { low: [20.0, 0.0], high: [30.0, 4.0] }, 2.0).is_none());
    }
}
