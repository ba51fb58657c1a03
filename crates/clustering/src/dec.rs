//! Deep embedded clustering (Xie et al. 2016):
//!
//! ```text
//! q_ik ∝ 1 / (1 + ‖z_i − μ_k‖²)      p_ik ∝ q_ik² / Σ_j q_jk      loss = Σ p log(p / q) / n
//! ```
//!
//! The target distribution `p` is held fixed between convergence checks. stCluster also differentiates through it, but
//! without another loss term that objective is minimised when all centroids coincide.

use ndarray::{Array, Array2, ArrayView2, Axis, Dimension, Zip};
use tissuegraph_data::Seed;
use tissuegraph_linalg::matmul;

use crate::kmeans::KMeans;
use crate::{Assignment, LinearClassifier};

const LEARNING_RATE: f64 = 0.01;
const STEPS_PER_CHECK: i32 = 10;
const MAX_STEP_COUNT: i32 = 500;

/// The soft assignment `q` of points to centroids under a Student's t kernel. Takes `O(points · centroids ·
/// dimensions)` time.
struct SoftAssignment<'a> {
    points: ArrayView2<'a, f64>,
    centroids: ArrayView2<'a, f64>,
    kernel: Array2<f64>,
    q: Array2<f64>,
}

fn sum_rows(matrix: &Array2<f64>) -> Array2<f64> {
    matrix.sum_axis(Axis(1)).insert_axis(Axis(1))
}

impl<'a> SoftAssignment<'a> {
    fn new(points: ArrayView2<'a, f64>, centroids: ArrayView2<'a, f64>) -> Self {
        let mut kernel = matmul(points, centroids.t()) * -2.0 + sum_rows(&points.pow2());
        kernel += &centroids.pow2().sum_axis(Axis(1));
        kernel.mapv_inplace(|squared_distance| 1.0 / (1.0 + squared_distance + 1e-8));
        Self { points, centroids, q: &kernel / sum_rows(&kernel), kernel }
    }

    fn compute_target(&self) -> Array2<f64> {
        let p = self.q.pow2() / self.q.sum_axis(Axis(0));
        &p / sum_rows(&p)
    }

    /// The loss's gradients with respect to the points and to the centroids.
    fn compute_gradients(&self, target: &Array2<f64>) -> (Array2<f64>, Array2<f64>) {
        let coefficients = (target - &self.q) * &self.kernel * (2.0 / self.points.nrows() as f64);
        let centroid_coefficients = coefficients.sum_axis(Axis(0)).insert_axis(Axis(1));
        (
            &self.points * sum_rows(&coefficients) - matmul(coefficients.view(), self.centroids),
            &self.centroids * centroid_coefficients - matmul(coefficients.t(), self.points),
        )
    }
}

/// Initialises the centroids by k-means, then trains them and a linear map of the points until fewer than 0.1% of the
/// labels change in ten steps.
pub(crate) fn fit(points: ArrayView2<f32>, cluster_count: usize, seed: Seed) -> LinearClassifier {
    let initial = KMeans::fit(points, cluster_count, seed);
    // The kernel has a fixed length scale, so the points are rescaled to unit root-mean-square distance from their
    // centroids.
    let scale = if initial.inertia > 0.0 { initial.inertia.sqrt().recip() } else { 1.0 };
    let inputs = (points.mapv(f64::from) - &initial.center) * scale;
    let mut map = Adam::new(Array2::eye(points.ncols()));
    let mut centroids = Adam::new(initial.centroids * scale);
    let (mut labels, mut target) = (Vec::new(), Array2::zeros((0, 0)));
    for step in 0..MAX_STEP_COUNT {
        let mapped = matmul(inputs.view(), map.value.view());
        let assignment = SoftAssignment::new(mapped.view(), centroids.value.view());
        if step % STEPS_PER_CHECK == 0 {
            let new_labels =
                Assignment::from_posteriors(assignment.q.t().mapv(|q| q as f32).view()).labels;
            let unchanged_count = new_labels
                .iter()
                .zip(&labels)
                .filter(|(current, previous)| current == previous)
                .count();
            if (new_labels.len() - unchanged_count) * 1000 < new_labels.len() {
                break;
            }
            (labels, target) = (new_labels, assignment.compute_target());
        }
        let (point_gradient, centroid_gradient) = assignment.compute_gradients(&target);
        map.step(&matmul(inputs.t(), point_gradient.view()), step + 1);
        centroids.step(&centroid_gradient, step + 1);
    }
    let mapped = matmul(inputs.view(), map.value.view());
    let min_squared_distance = |point: ndarray::ArrayView1<f64>| {
        let distances =
            centroids.value.outer_iter().map(|centroid| (&point - &centroid).pow2().sum());
        distances.fold(f64::INFINITY, f64::min)
    };
    let inertia = (mapped.outer_iter().map(min_squared_distance).sum::<f64>()
        / points.nrows() as f64)
        .max(1e-3);
    let center = ndarray::Array1::zeros(points.ncols());
    let trained = KMeans { center, centroids: centroids.value, inertia };
    trained.to_classifier().compose(initial.center.view(), (map.value * scale).view())
}

/// A parameter with Adam's first and second moment estimates.
struct Adam<D> {
    value: Array<f64, D>,
    moments: Array<(f64, f64), D>,
}

impl<D: Dimension> Adam<D> {
    fn new(value: Array<f64, D>) -> Self {
        Self { moments: value.map(|_| (0.0, 0.0)), value }
    }

    fn step(&mut self, gradient: &Array<f64, D>, step: i32) {
        let (first_bias, second_bias) = (1.0 - 0.9f64.powi(step), 1.0 - 0.999f64.powi(step));
        Zip::from(&mut self.value).and(&mut self.moments).and(gradient).for_each(
            |x, (m, v), &g| {
                (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
                *x -= LEARNING_RATE * (*m / first_bias) / ((*v / second_bias).sqrt() + 1e-8);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle_and_finite_differences() {
        let oracle = Oracle::open("stcluster_step");
        let inputs = [oracle.read_matrix("z"), oracle.read_matrix("centroids")];
        let assignment = SoftAssignment::new(inputs[0].view(), inputs[1].view());
        let p = assignment.compute_target();
        let loss = |q: &Array2<f64>| (&p * (&p / (q + 1e-6)).ln()).sum() / 60.0;
        oracle.assert_close("q", &assignment.q, 1e-6);
        oracle.assert_close("loss_dec", &[loss(&assignment.q)], 1e-6);

        for (input_index, gradient) in
            <[_; 2]>::from(assignment.compute_gradients(&p)).iter().enumerate()
        {
            let perturb_loss = |delta: f64| {
                let mut inputs = inputs.clone();
                inputs[input_index][(1, 3)] += delta;
                loss(&SoftAssignment::new(inputs[0].view(), inputs[1].view()).q)
            };
            let finite_difference = (perturb_loss(1e-5) - perturb_loss(-1e-5)) / 2e-5;
            assert!((finite_difference / gradient[(1, 3)] - 1.0).abs() < 1e-2);
        }
    }
}
