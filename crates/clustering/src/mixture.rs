//! The Gaussian mixture with a tied covariance (mclust's "EEE" model), fitted by EM.
//!
//! With a tied covariance, a point's quadratic term is the same for every component, so an iteration is one pass of
//! linear scores: `O(points · components · dimensions)`. The pass runs in `f32` on whitened points; its sums and the
//! linear algebra are in `f64`.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use tissuegraph_data::Seed;

use crate::agglomeration::MergeTree;
use crate::blocks::{BlockedPoints, Membership};
use crate::error::{check_count, check_embedding};
use crate::whitening::Whitening;
use crate::{ClusterError, LinearClassifier};

/// mclust agglomerates at most this many points.
const MAX_INITIALIZATION_SAMPLE_SIZE: usize = 2000;
/// mclust's convergence tolerance on the relative change of the log-likelihood. A smaller value changes labels.
const TOLERANCE: Tolerance = Tolerance::Relative(1e-5);
const MAX_ITERATIONS: usize = 1000;
/// The ridge added to the covariance, as a fraction of the total variance: the precision of the `f32` sums.
const RIDGE: f64 = 1e-6;

/// A fitted mixture.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// The mixing proportions.
    pub proportions: Array1<f64>,
    /// The components' means, components × dimensions.
    pub means: Array2<f64>,
    /// The tied covariance matrix.
    pub covariance: Array2<f64>,
    /// The log-likelihood of the points.
    pub log_likelihood: f64,
    /// `2 · log-likelihood − parameters · log(points)`; larger is better.
    pub bic: f64,
    /// The number of EM iterations.
    pub iterations: usize,
    /// Assigns each point to its most probable component.
    pub classifier: LinearClassifier,
}

/// Points prepared for mclust's fit. One merge tree initialises any number of components.
///
/// ```
/// use tissuegraph_clustering::Mclust;
/// use tissuegraph_data::{Seed, ndarray::array};
///
/// let points = array![[0.0], [0.1], [0.3], [9.0], [9.1], [9.3]];
/// let mclust = Mclust::new(points.view(), Seed(0))?;
/// assert!(mclust.fit(2)?.bic > mclust.fit(1)?.bic);
/// # Ok::<(), tissuegraph_clustering::ClusterError>(())
/// ```
pub struct Mclust {
    whitened: WhitenedPoints,
    tree: MergeTree,
    /// The agglomerated points, and their `Σ x xᵀ / n`, in whitened coordinates.
    initial_sample: (BlockedPoints, DMatrix<f64>),
}

impl Mclust {
    /// Builds the merge tree of the points, or of a random sample of 2,000.
    ///
    /// # Errors
    /// [`ClusterError::InvalidShape`] or [`ClusterError::NotFinite`] for an invalid embedding.
    pub fn new(points: ArrayView2<f32>, seed: Seed) -> Result<Self, ClusterError> {
        check_embedding(points)?;
        Ok(Self::from_subset(
            points,
            &seed.sample("mclust start", points.nrows(), MAX_INITIALIZATION_SAMPLE_SIZE),
        ))
    }

    fn from_subset(points: ArrayView2<f32>, subset: &[usize]) -> Self {
        let whitened = WhitenedPoints::new(points);
        let sample_points = whitened.whitening.points.select(Axis(0), subset);
        let rows = DMatrix::from_fn(sample_points.nrows(), sample_points.ncols(), |i, j| {
            sample_points[(i, j)]
        });
        let second_moment = rows.tr_mul(&rows) / subset.len() as f64;
        let initial_sample =
            (BlockedPoints::new(sample_points.mapv(|x| x as f32).view()), second_moment);
        Self {
            whitened,
            tree: MergeTree::from_points(points.select(Axis(0), subset).view()),
            initial_sample,
        }
    }

    /// Runs EM, initialised by cutting the merge tree into `component_count` groups.
    ///
    /// # Errors
    /// [`ClusterError::InvalidCount`] if `component_count` is out of range, and [`ClusterError::Degenerate`] if a
    /// component becomes empty or the covariance singular.
    pub fn fit(&self, component_count: usize) -> Result<Mixture, ClusterError> {
        let (initial_sample, second_moment) = &self.initial_sample;
        check_count(component_count, initial_sample.len())?;
        let mut sums =
            initial_sample.sum_by_label(&self.tree.cut(component_count), component_count);
        if initial_sample.len() < self.whitened.blocks.len() {
            let step = MStep::from_sums(&sums, second_moment.clone())?;
            sums = self.whitened.blocks.accumulate(step.weights.view(), Membership::Soft).sums;
        }
        Ok(self.whitened.build_mixture(&self.whitened.run_em(sums, TOLERANCE)?))
    }
}

/// Whitened points, whose total covariance is the identity.
pub(crate) struct WhitenedPoints {
    whitening: Whitening,
    pub blocks: BlockedPoints,
}

/// The change of the log-likelihood at which EM has converged.
#[derive(Clone, Copy)]
pub(crate) enum Tolerance {
    /// A fraction of the log-likelihood, which depends on the scale of the points.
    Relative(f64),
    /// An absolute change per point.
    PerPoint(f64),
}

/// The result of EM, in whitened coordinates.
pub(crate) struct EmSolution {
    pub weights: Array2<f32>,
    pub sums: Array2<f64>,
    pub log_likelihood: f64,
    iterations: usize,
}

impl WhitenedPoints {
    pub fn new(points: ArrayView2<f32>) -> Self {
        let whitening = Whitening::fit(points);
        Self { blocks: BlockedPoints::new(whitening.points.mapv(|x| x as f32).view()), whitening }
    }

    /// Runs EM from the sufficient statistics `sums`.
    pub fn run_em(
        &self,
        mut sums: Array2<f64>,
        tolerance: Tolerance,
    ) -> Result<EmSolution, ClusterError> {
        let (point_count, dimension) = (self.blocks.len() as f64, self.blocks.dimension());
        let constant =
            self.whitening.log_determinant + dimension as f64 * std::f64::consts::TAU.ln();
        let (mut previous, mut iterations) = (f64::INFINITY, 0);
        loop {
            let MStep { weights, covariance_term, .. } =
                MStep::from_sums(&sums, DMatrix::identity(dimension, dimension))?;
            let statistics = self.blocks.accumulate(weights.view(), Membership::Soft);
            let log_likelihood =
                statistics.score - point_count * (covariance_term + constant) / 2.0;
            (sums, iterations) = (statistics.sums, iterations + 1);
            let threshold = match tolerance {
                Tolerance::Relative(fraction) => fraction * (1.0 + log_likelihood.abs()),
                Tolerance::PerPoint(change) => change * point_count,
            };
            if (log_likelihood - previous).abs() <= threshold || iterations == MAX_ITERATIONS {
                return Ok(EmSolution { weights, sums, log_likelihood, iterations });
            }
            previous = log_likelihood;
        }
    }

    /// The classifier of `solution`, in the original coordinates.
    pub fn build_classifier(&self, solution: &EmSolution) -> LinearClassifier {
        let weights = solution.weights.mapv(f64::from);
        let slopes = weights.slice(s![.., 1..]).dot(&self.whitening.matrix.t());
        LinearClassifier::new(self.whitening.center.view(), weights.column(0), slopes.view())
    }

    fn build_mixture(&self, solution: &EmSolution) -> Mixture {
        let EmSolution { ref sums, log_likelihood, iterations, .. } = *solution;
        let (point_count, component_count, dimension) =
            (self.blocks.len() as f64, sums.nrows(), self.blocks.dimension());
        let (proportions, inverse_whitening) =
            (&sums.column(0) / point_count, &self.whitening.inverse);
        let means = (&sums.slice(s![.., 1..]) / &sums.slice(s![.., ..1])).dot(inverse_whitening);
        let between = (&means.t() * &proportions).dot(&means);
        let parameter_count =
            component_count - 1 + component_count * dimension + dimension * (dimension + 1) / 2;
        Mixture {
            proportions,
            means: means + &self.whitening.center,
            covariance: inverse_whitening.t().dot(inverse_whitening) - between,
            log_likelihood,
            bic: 2.0 * log_likelihood - parameter_count as f64 * point_count.ln(),
            iterations,
            classifier: self.build_classifier(solution),
        }
    }
}

impl EmSolution {
    /// The linear map of whitened points under which the tied covariance is the identity.
    pub fn compute_sphering_matrix(&self) -> Result<Array2<f32>, ClusterError> {
        let dimension = self.sums.ncols() - 1;
        let factor = MStep::from_sums(&self.sums, DMatrix::identity(dimension, dimension))?.factor;
        let inverse = factor.solve_lower_triangular(&DMatrix::identity(dimension, dimension));
        let inverse = inverse.ok_or(ClusterError::Degenerate(self.sums.nrows()))?;
        Ok(Array2::from_shape_fn((dimension, dimension), |(from, to)| inverse[(to, from)] as f32))
    }
}

/// An M-step.
struct MStep {
    /// The Cholesky factor `L`, where `Σ = L Lᵀ`.
    factor: DMatrix<f64>,
    /// Row k is `(log π_k − ½ μ_kᵀ Σ⁻¹ μ_k, Σ⁻¹ μ_k)`.
    weights: Array2<f32>,
    /// `log det Σ + tr Σ⁻¹`: the terms of the whitened points' log-likelihood that the linear scores omit.
    covariance_term: f64,
}

impl MStep {
    /// `Σ = second_moment − Σ_k π_k μ_k μ_kᵀ`.
    fn from_sums(sums: &Array2<f64>, second_moment: DMatrix<f64>) -> Result<Self, ClusterError> {
        let (component_count, dimension, sizes) = (sums.nrows(), sums.ncols() - 1, sums.column(0));
        if !sizes.iter().all(|&size| size > f64::EPSILON.sqrt()) {
            return Err(ClusterError::Degenerate(component_count));
        }
        let total = sizes.sum();
        let means =
            DMatrix::from_fn(dimension, component_count, |j, k| sums[(k, j + 1)] / sizes[k]);
        let mut covariance = second_moment + DMatrix::identity(dimension, dimension) * RIDGE;
        for (mean, size) in means.column_iter().zip(sizes) {
            covariance.syger(-size / total, &mean, &mean, 1.0);
        }
        let factor = covariance.cholesky().ok_or(ClusterError::Degenerate(component_count))?;
        let slopes = factor.solve(&means);
        let squared_mahalanobis_norm = |k: usize| slopes.column(k).dot(&means.column(k));
        let weights = Array2::from_shape_fn((component_count, dimension + 1), |(k, j)| match j {
            0 => ((sizes[k] / total).ln() - squared_mahalanobis_norm(k) / 2.0) as f32,
            _ => slopes[(j - 1, k)] as f32,
        });
        // For whitened points, (1 + ridge) I = Σ + Σ_k π_k μ_k μ_kᵀ, which gives the trace without inverting Σ.
        let between: f64 =
            (0..component_count).map(|k| sizes[k] / total * squared_mahalanobis_norm(k)).sum();
        let trace = (dimension as f64 + between) / (1.0 + RIDGE);
        Ok(Self {
            weights,
            covariance_term: factor.ln_determinant() + trace,
            factor: factor.unpack(),
        })
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("mclust");
        let points = oracle.read_matrix_f32("points");
        let mclust = Mclust::new(points.view(), Seed(0)).unwrap();
        let fit = mclust.fit(5).unwrap();
        assert_eq!(fit.iterations as f64, oracle.read_scalar("iterations"));
        oracle.assert_close("loglik", &[fit.log_likelihood], 1e-6);
        oracle.assert_close("bic", &[fit.bic], 1e-6);
        oracle.assert_close("proportions", &fit.proportions, 1e-3);
        oracle.assert_close("means", &fit.means, 1e-3);
        oracle.assert_close("covariance", &fit.covariance, 1e-3);
        oracle.assert_close(
            "posterior",
            fit.classifier.compute_posteriors(points.view()).t(),
            1e-3,
        );
        assert_eq!(fit.classifier.classify(points.view()).labels, oracle.read_indices("labels"));
        let bic_by_count: Vec<f64> =
            (1..=8).map(|component_count| mclust.fit(component_count).unwrap().bic).collect();
        oracle.assert_close("bic_by_k", &bic_by_count, 1e-5);
    }

    #[test]
    fn initialization_from_a_subset_matches_the_oracle() {
        let oracle = Oracle::open("mclust");
        let points = oracle.read_matrix_f32("points");
        let subset: Vec<usize> =
            oracle.read_indices("subset").iter().map(|&row| row as usize).collect();
        let fit = Mclust::from_subset(points.view(), &subset).fit(5).unwrap();
        oracle.assert_close("subset_loglik", &[fit.log_likelihood], 1e-6);
        assert_eq!(
            fit.classifier.classify(points.view()).labels,
            oracle.read_indices("subset_labels")
        );
    }
}
