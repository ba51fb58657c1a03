//! A transport plan, and the rigid transform that fits it best.

use nalgebra::{Matrix2, Vector2};
use ndarray::ArrayView2;

use crate::Transform;

/// A transport plan: the mass that is moved from each spot of one section to each spot of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Coupling(Vec<(u32, u32, f64)>);

impl Coupling {
    /// The plan with these `(row, column, mass)` entries, whose masses sum to 1.
    pub(crate) fn new(mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.sort_by_key(|entry| (entry.0, entry.1));
        Self(entries)
    }

    /// The `(row, column, mass)` entries, by row and then by column.
    pub fn entries(&self) -> &[(u32, u32, f64)] {
        &self.0
    }

    /// Weighted Procrustes: the orthogonal matrix and the translation that minimise
    /// `Σ πᵢⱼ |fixedᵢ − T(movingⱼ)|²`. With `Σ πᵢⱼ yⱼ xᵢᵀ = U Σ Vᵀ` for the centred positions, the
    /// matrix is `V Uᵀ`.
    ///
    /// # Panics
    /// If an entry has no position.
    pub(crate) fn solve_procrustes(
        &self,
        fixed: ArrayView2<f64>,
        moving: ArrayView2<f64>,
    ) -> Transform {
        let get_point = |positions: &ArrayView2<f64>, index: u32| {
            Vector2::new(positions[[index as usize, 0]], positions[[index as usize, 1]])
        };
        let pairs =
            self.0.iter().map(|&(i, j, mass)| (get_point(&fixed, i), get_point(&moving, j), mass));
        let fixed_mean: Vector2<f64> = pairs.clone().map(|(x, _, mass)| x * mass).sum();
        let moving_mean: Vector2<f64> = pairs.clone().map(|(_, y, mass)| y * mass).sum();
        let cross_covariance: Matrix2<f64> =
            pairs.map(|(x, y, mass)| (x - fixed_mean) * (y - moving_mean).transpose() * mass).sum();
        // In two dimensions the best rotation and the best reflection have closed forms.
        let rotation = [
            cross_covariance.m11 + cross_covariance.m22,
            cross_covariance.m21 - cross_covariance.m12,
        ];
        let reflection = [
            cross_covariance.m11 - cross_covariance.m22,
            cross_covariance.m21 + cross_covariance.m12,
        ];
        let is_flipped = cross_covariance.determinant() < 0.0;
        let [cos, sin] = if is_flipped { reflection } else { rotation };
        Transform::from_rotation(sin.atan2(cos), is_flipped, 1.0)
            .with_mapped_point(moving_mean.into(), fixed_mean.into())
    }
}
