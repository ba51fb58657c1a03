//! Similarity transforms of the plane.

use ndarray::{Array2, Zip};
use serde::{Deserialize, Serialize};
use tissuegraph_data::{DataError, Dataset};

/// The similarity transform `p ↦ matrix · p + shift` of a section in its plane.
///
/// ```
/// use tissuegraph_align::Transform;
///
/// let mirror = Transform::from_rotation(0.0, true, 1.0).with_mapped_point([0.0, 0.0], [5.0, 0.0]);
/// assert_eq!(mirror.apply([1.0, 2.0]), [6.0, -2.0]);
/// assert_eq!(mirror.inverse().apply([6.0, -2.0]), [1.0, 2.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transform {
    /// The linear part, row-major: a rotation or a reflection, times a scale factor.
    pub matrix: [[f64; 2]; 2],
    /// The translation.
    pub shift: [f64; 2],
}

impl Transform {
    /// The identity transform.
    pub const IDENTITY: Self = Self { matrix: [[1.0, 0.0], [0.0, 1.0]], shift: [0.0; 2] };

    /// Negates y if `is_flipped`, then rotates by `radians` from x towards y and scales, about the
    /// origin.
    pub fn from_rotation(radians: f64, is_flipped: bool, scale: f64) -> Self {
        let (sin, cos) = (scale * radians.sin(), scale * radians.cos());
        let sign = if is_flipped { -1.0 } else { 1.0 };
        Self { matrix: [[cos, -sin * sign], [sin, cos * sign]], shift: [0.0; 2] }
    }

    /// The same linear part, with the translation that maps `source` to `target`.
    pub fn with_mapped_point(self, source: [f64; 2], target: [f64; 2]) -> Self {
        let image = Self { shift: [0.0; 2], ..self }.apply(source);
        Self { shift: [target[0] - image[0], target[1] - image[1]], ..self }
    }

    /// Transforms a point.
    #[inline]
    pub fn apply(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [[a, b], [c, d]] = self.matrix;
        [a * x + b * y + self.shift[0], c * x + d * y + self.shift[1]]
    }

    /// The composition that applies this transform, then `next`.
    pub fn then(&self, next: &Self) -> Self {
        let [[a, b], [c, d]] = self.matrix;
        let matrix = next.matrix.map(|[p, q]| [p * a + q * c, p * b + q * d]);
        Self { matrix, shift: next.apply(self.shift) }
    }

    /// The inverse transform.
    pub fn inverse(&self) -> Self {
        let [[a, b], [c, d]] = self.matrix;
        let matrix = [[d, -b], [-c, a]].map(|row| row.map(|value| value / self.determinant()));
        Self { matrix, shift: [0.0; 2] }.with_mapped_point(self.shift, [0.0; 2])
    }

    /// The rotation angle in degrees, from x towards y, in −180 to 180.
    pub fn get_rotation_degrees(&self) -> f64 {
        self.matrix[1][0].atan2(self.matrix[0][0]).to_degrees()
    }

    /// Whether the transform includes a reflection.
    pub fn is_flipped(&self) -> bool {
        self.determinant() < 0.0
    }

    /// The scale factor.
    pub fn get_scale_factor(&self) -> f64 {
        self.determinant().abs().sqrt()
    }

    fn determinant(&self) -> f64 {
        self.matrix[0][0] * self.matrix[1][1] - self.matrix[0][1] * self.matrix[1][0]
    }
}

/// Applies each sample's transform to the x and y of its spots, and returns spots × 2 positions.
///
/// # Errors
/// If the dataset has no positions, or the number of `transforms` is not its number of samples.
pub fn apply_transforms(
    dataset: &Dataset,
    transforms: &[Transform],
) -> Result<Array2<f64>, DataError> {
    let samples = dataset.samples();
    let expected = samples.map_or(1, |samples| samples.names().len());
    DataError::check_length("the list of transforms", transforms.len(), expected)?;
    let mut aligned = Array2::zeros((dataset.spot_count(), 2));
    Zip::indexed(aligned.rows_mut()).and(dataset.positions()?.rows()).for_each(
        |spot, mut target, source| {
            let sample = samples.and_then(|samples| samples.codes()[spot]).unwrap_or(0);
            [target[0], target[1]] = transforms[sample as usize].apply([source[0], source[1]]);
        },
    );
    Ok(aligned)
}
