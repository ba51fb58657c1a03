//! The biological subspace: the directions in which patches of one batch differ by more than noise.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use tissuegraph_data::Seed;
use tissuegraph_linalg::{Eigen, matmul};

use super::profiles::Profiles;
use super::stack_rows;

const MAX_AXIS_COUNT: usize = 30;
/// An axis must exceed the Marchenko–Pastur edge of the noise by this factor.
const EDGE_MARGIN: f32 = 1.2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Subspace {
    /// Genes × axes, orthonormal.
    #[serde(rename = "axes")]
    pub axes: Array2<f32>,
    /// The within-batch variance along each axis.
    #[serde(rename = "variances")]
    pub variances: Array1<f32>,
    /// The variance for each gene outside the subspace, in a patch of weight 1.
    #[serde(rename = "noise")]
    pub noise: f32,
}

/// A mean profile, decomposed by the subspace.
pub(super) struct Offset {
    /// Its coordinates in the subspace.
    pub scores: Array1<f32>,
    /// Its mean square for each gene outside the subspace.
    pub residual: f32,
}

/// The residuals of all `groups`, each about its own mean.
pub(super) fn stack_residuals(groups: &[Profiles]) -> Array2<f32> {
    stack_rows(&Vec::from_iter(groups.iter().map(Profiles::compute_residuals)))
}

impl Subspace {
    /// The principal axes of the `groups`, each centred on its own mean. There is at least one axis.
    pub fn fit(groups: &[Profiles]) -> Self {
        let residuals = stack_residuals(groups);
        let gene_count = residuals.ncols();
        let degrees_of_freedom = residuals.nrows().saturating_sub(groups.len()).max(1);
        let axis_count = MAX_AXIS_COUNT.min(gene_count / 3).min(degrees_of_freedom / 3).max(1);
        let multiply = |vectors: ArrayView2<f32>| {
            matmul(residuals.t(), matmul(residuals.view(), vectors).view())
        };
        let eigen =
            Eigen::decompose_leading(gene_count, axis_count, 3 * axis_count, Seed(0), multiply);

        let variances =
            eigen.values.mapv(|value| (value as f32 / degrees_of_freedom as f32).max(f32::EPSILON));
        let outside_square_sum =
            residuals.pow2().sum() - variances.sum() * degrees_of_freedom as f32;
        let outside_degrees_of_freedom =
            (gene_count - axis_count).max(1) * (degrees_of_freedom - axis_count).max(1);
        let noise = (outside_square_sum / outside_degrees_of_freedom as f32).max(f32::EPSILON);
        let edge = noise * (1.0 + (gene_count as f32 / degrees_of_freedom as f32).sqrt()).powi(2);
        let axis_count =
            variances.iter().filter(|&&variance| variance > EDGE_MARGIN * edge).count().max(1);
        let axes = eigen.truncate(axis_count).vectors.mapv(|value| value as f32);
        Self { axes, variances: variances.into_iter().take(axis_count).collect(), noise }
    }

    /// The dimension of the subspace's orthogonal complement.
    fn count_outside_dimensions(&self) -> f32 {
        (self.axes.nrows() - self.axes.ncols()).max(1) as f32
    }

    pub fn decompose(&self, profile: ArrayView1<f32>) -> Offset {
        let scores = profile.dot(&self.axes);
        let residual = (profile.dot(&profile) - scores.dot(&scores)).max(0.0);
        Offset { residual: residual / self.count_outside_dimensions(), scores }
    }

    /// The mean over the axes of the fraction of its variance that a batch reproduces, beyond the batch's own noise.
    /// It is near 1 for the same anatomy, and near 0 for a uniform or a foreign tissue.
    pub fn measure_shared_variation(&self, batch: &Profiles) -> f32 {
        let (residuals, degrees_of_freedom) =
            (batch.compute_residuals(), (batch.weights.len() - 1).max(1) as f32);
        let variances = residuals.dot(&self.axes).pow2().sum_axis(Axis(0)) / degrees_of_freedom;
        let noise = (residuals.pow2().sum() / degrees_of_freedom - variances.sum())
            / self.count_outside_dimensions();
        let fractions = (variances - noise)
            / self.variances.mapv(|variance| (variance - self.noise).max(self.noise));
        fractions.clamp(0.0, 1.0).mean().unwrap_or(0.0)
    }
}
