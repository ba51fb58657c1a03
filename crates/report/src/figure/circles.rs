//! Sets of circles of equal radius, and a fast rasteriser for them.

use rayon::prelude::*;
use tiny_skia::Pixmap;
use tissuegraph_data::Color;

use super::{Point, RESOLUTION, Rectangle};

/// Circles of equal radius, in drawing order.
#[derive(Clone, Debug)]
pub(crate) struct Circles {
    pub radius: f32,
    pub circles: Vec<(Point, Color)>,
}

impl Circles {
    /// The bounding box of all circles, rounded outward to integers.
    pub(super) fn compute_bounds(&self) -> Rectangle {
        let iter_coordinates =
            |axis: usize| self.circles.iter().map(move |(center, _)| center[axis]);
        let origin = [0, 1]
            .map(|axis| (iter_coordinates(axis).fold(f32::MAX, f32::min) - self.radius).floor());
        let end = [0, 1]
            .map(|axis| (iter_coordinates(axis).fold(f32::MIN, f32::max) + self.radius).ceil());
        Rectangle { origin, size: [end[0] - origin[0], end[1] - origin[1]] }
    }

    /// Rasterises onto a pixmap whose top left corner is at `origin`. A pixel's coverage is approximated from its
    /// distance to the centre, which is a hundred times faster than filling paths.
    pub(super) fn rasterize(&self, pixmap: &mut Pixmap, origin: Point) {
        let (width, height) = (pixmap.width() as usize, pixmap.height() as usize);
        let outer_radius = self.radius * RESOLUTION + 0.5;
        let rows_per_band = height.div_ceil(rayon::current_num_threads());
        let bands = pixmap.data_mut().as_chunks_mut::<4>().0.par_chunks_mut(rows_per_band * width);
        bands.enumerate().for_each(|(band, pixels)| {
            let (top, bottom) = (band * rows_per_band, band * rows_per_band + pixels.len() / width);
            for (center, Color([red, green, blue])) in &self.circles {
                let [x, y] = [0, 1].map(|axis| (center[axis] - origin[axis]) * RESOLUTION);
                for row in top.max((y - outer_radius) as usize)
                    ..bottom.min((y + outer_radius + 1.0) as usize)
                {
                    for column in
                        (x - outer_radius) as usize..width.min((x + outer_radius + 1.0) as usize)
                    {
                        let (dx, dy) = (column as f32 + 0.5 - x, row as f32 + 0.5 - y);
                        let coverage = outer_radius - (dx * dx + dy * dy).sqrt();
                        let coverage = (coverage.clamp(0.0, 1.0) * 256.0) as u16;
                        let pixel = &mut pixels[(row - top) * width + column];
                        for (destination, source) in
                            pixel.iter_mut().zip([*red, *green, *blue, 255])
                        {
                            let blended = u16::from(source) * coverage
                                + u16::from(*destination) * (256 - coverage);
                            *destination = (blended >> 8) as u8;
                        }
                    }
                }
            }
        });
    }
}
