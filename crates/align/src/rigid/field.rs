//! A section's features as smooth functions of position, and the correlation of two such fields.

use ndarray::{Array2, ArrayView2};
use tissuegraph_data::median;
use tissuegraph_linalg::vectorized;

use crate::Transform;
use crate::section::iter_points;

/// One pixel of the raster: the features, then in the last lane the tissue coverage, from 0 to 1.
type Pixel = [f32; LANES];
const LANES: usize = 16;
pub(super) const FEATURE_COUNT: usize = LANES - 1;
/// The number of pixels per standard deviation of the Gaussian kernel.
const PIXELS_PER_SIGMA: f64 = 2.0;
/// The radius of the Gaussian kernel, in pixels.
const KERNEL_RADIUS: usize = 5;

/// A bounding box: the minimum x and y, then the maximum x and y.
pub(super) type Bounds = [[f64; 2]; 2];

/// A raster of locally averaged features, with probes: a subset of spots and the features
/// interpolated there.
pub(super) struct Field {
    origin: [f64; 2],
    pixels_per_unit: f64,
    pixels: Array2<Pixel>,
    probes: Vec<([f64; 2], Pixel)>,
}

/// The similarity of two fields in their overlap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Similarity {
    /// Pearson's correlation over all features, each centred on the overlap.
    pub correlation: f64,
    /// The fraction of each section that the other covers.
    pub overlap_fractions: [f64; 2],
}

impl Field {
    /// Averages the features of the spots within `bounds` under a Gaussian kernel with standard
    /// deviation `sigma`.
    pub fn new(
        positions: &Array2<f64>,
        features: ArrayView2<f32>,
        bounds: Bounds,
        sigma: f64,
        probes: &[[f64; 2]],
    ) -> Self {
        let pixels_per_unit = PIXELS_PER_SIGMA / sigma;
        let origin = bounds[0].map(|min| min - KERNEL_RADIUS as f64 / pixels_per_unit);
        let shape = [0, 1].map(|axis| {
            ((bounds[1][axis] - origin[axis]) * pixels_per_unit) as usize + KERNEL_RADIUS + 2
        });
        let pixels = Array2::from_elem(shape, [0.0; LANES]);
        let mut field = Self { origin, pixels_per_unit, pixels, probes: Vec::new() };
        for (point, features) in iter_points(positions).zip(features.rows()) {
            let mut spot = [0.0; LANES];
            spot.iter_mut().zip(features).for_each(|(lane, &value)| *lane = value);
            spot[FEATURE_COUNT] = 1.0;
            for (index, weight) in field.get_bilinear_weights(point).into_iter().flatten() {
                add_scaled(&mut field.pixels[index], weight, &spot);
            }
        }
        field.pixels = blur_and_transpose(&blur_and_transpose(&field.pixels));

        let densities =
            probes.iter().filter_map(|&point| Some(field.interpolate(point)?[FEATURE_COUNT]));
        let median_density = median(densities).unwrap_or(1.0) as f32;
        for pixel in &mut field.pixels {
            let density = pixel[FEATURE_COUNT];
            *pixel = pixel.map(|sum| sum / density.max(1e-6));
            pixel[FEATURE_COUNT] = (density / median_density).min(1.0);
        }
        field.probes =
            probes.iter().filter_map(|&point| Some((point, field.interpolate(point)?))).collect();
        field
    }

    /// Compares this field with `moving` under `transform`, at the probes of both.
    pub fn compare(&self, moving: &Self, transform: &Transform) -> Similarity {
        let (fixed_sums, moving_sums) = (
            moving.accumulate_probes(self, &transform.inverse()),
            self.accumulate_probes(moving, transform),
        );
        let weight = f64::from(fixed_sums.weight + moving_sums.weight);
        let [mut a_squares, mut b_squares, mut products] = [0.0; 3];
        for lane in 0..FEATURE_COUNT {
            let add_lanes = |first: Pixel, second: Pixel| f64::from(first[lane] + second[lane]);
            let (a, b) = (
                add_lanes(fixed_sums.source, moving_sums.target),
                add_lanes(fixed_sums.target, moving_sums.source),
            );
            a_squares +=
                add_lanes(fixed_sums.source_squares, moving_sums.target_squares) - a * a / weight;
            b_squares +=
                add_lanes(fixed_sums.target_squares, moving_sums.source_squares) - b * b / weight;
            products += add_lanes(fixed_sums.products, moving_sums.products) - a * b / weight;
        }
        let correlation = products / (a_squares * b_squares).sqrt();
        Similarity {
            correlation: if correlation.is_finite() { correlation.clamp(-1.0, 1.0) } else { 0.0 },
            overlap_fractions: [fixed_sums.overlap_fraction, moving_sums.overlap_fraction]
                .map(f64::from),
        }
    }

    /// Accumulates sums over the probes of `source`, transformed into this field.
    fn accumulate_probes(&self, source: &Self, transform: &Transform) -> ProbeSums {
        let mut sums = ProbeSums::default();
        let (mut overlap, mut source_coverage) = (0.0, 0.0);
        vectorized!(for (point, source_pixel) in &source.probes {
            source_coverage += source_pixel[FEATURE_COUNT];
            let Some(target_pixel) = self.interpolate(transform.apply(*point)) else { continue };
            let weight = target_pixel[FEATURE_COUNT];
            overlap += weight.min(source_pixel[FEATURE_COUNT]);
            sums.weight += weight;
            for lane in 0..LANES {
                let (source, target) = (weight * source_pixel[lane], weight * target_pixel[lane]);
                sums.source[lane] += source;
                sums.target[lane] += target;
                sums.source_squares[lane] += source * source_pixel[lane];
                sums.target_squares[lane] += target * target_pixel[lane];
                sums.products[lane] += source * target_pixel[lane];
            }
        });
        ProbeSums { overlap_fraction: overlap / source_coverage, ..sums }
    }

    /// The four pixels around a point with their bilinear weights, if they are inside the raster.
    #[inline(always)]
    fn get_bilinear_weights(&self, point: [f64; 2]) -> Option<[([usize; 2], f32); 4]> {
        let x = ((point[0] - self.origin[0]) * self.pixels_per_unit) as f32;
        let y = ((point[1] - self.origin[1]) * self.pixels_per_unit) as f32;
        let (rows, columns) = self.pixels.dim();
        if !(x >= 0.0 && y >= 0.0 && x < (rows - 1) as f32 && y < (columns - 1) as f32) {
            return None;
        }
        let (i, j) = (x as u32, y as u32);
        let (u, v, i, j) = (x - i as f32, y - j as f32, i as usize, j as usize);
        Some([
            ([i, j], (1.0 - u) * (1.0 - v)),
            ([i, j + 1], (1.0 - u) * v),
            ([i + 1, j], u * (1.0 - v)),
            ([i + 1, j + 1], u * v),
        ])
    }

    #[inline(always)]
    fn interpolate(&self, point: [f64; 2]) -> Option<Pixel> {
        let mut value = [0.0; LANES];
        for (index, weight) in self.get_bilinear_weights(point)? {
            add_scaled(&mut value, weight, &self.pixels[index]);
        }
        Some(value)
    }
}

/// Sums over probes, weighted by the target field's coverage.
#[derive(Clone, Copy, Default)]
struct ProbeSums {
    source: Pixel,
    target: Pixel,
    source_squares: Pixel,
    target_squares: Pixel,
    products: Pixel,
    weight: f32,
    overlap_fraction: f32,
}

#[inline(always)]
fn add_scaled(sum: &mut Pixel, weight: f32, pixel: &Pixel) {
    for lane in 0..LANES {
        sum[lane] += weight * pixel[lane];
    }
}

/// One pass of the separable Gaussian filter.
fn blur_and_transpose(pixels: &Array2<Pixel>) -> Array2<Pixel> {
    let kernel: [f32; KERNEL_RADIUS + 1] = std::array::from_fn(|offset| {
        (-0.5 * (offset as f64 / PIXELS_PER_SIGMA).powi(2)).exp() as f32
    });
    let (rows, columns) = pixels.dim();
    Array2::from_shape_fn((columns, rows), |(column, row)| {
        let mut sum = [0.0; LANES];
        for other in column.saturating_sub(KERNEL_RADIUS)..columns.min(column + KERNEL_RADIUS + 1) {
            add_scaled(&mut sum, kernel[column.abs_diff(other)], &pixels[[row, other]]);
        }
        sum
    })
}
