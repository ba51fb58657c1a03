//! The ensemble of mixtures behind a consensus. Members differ in the number of leading columns that they use, and in
//! how those columns are scaled and sheared for their k-means initialisation.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;
use tissuegraph_data::{Cancelled, Progress, Seed};

use super::outlier_components::{self, add_outlier_components};
use super::pruning::prune_components;
use crate::ClusterError;
use crate::assignment::reindex_by_size;
use crate::bisection::{bisect, center_points};
use crate::blocks::{BlockedPoints, Membership};
use crate::kmeans::assign_to_nearest;
use crate::mixture::{Tolerance, WhitenedPoints};

/// The minimum dimension of a member is one column per this many points, clamped to [`MIN_DIMENSION_BOUNDS`], unless
/// more clusters are requested. Low-dimensional members capture only the strongest contrasts and split those into
/// boundary bands, so they are used only if there are too few points to estimate more dimensions.
const POINTS_PER_COLUMN: usize = 300;
const MIN_DIMENSION_BOUNDS: (usize, usize) = (6, 10);
/// The number of members per dimension. Their initialisations divide each column by a power of its standard deviation,
/// from 0 to [`MAX_SCALING_EXPONENT`]; near 1 they would split along noise.
const MEMBERS_PER_DIMENSION: usize = 3;
const MAX_SCALING_EXPONENT: f64 = 0.75;
const TOLERANCE: Tolerance = Tolerance::PerPoint(2e-4);
/// Sufficient to decide which components to prune.
const COARSE_TOLERANCE: Tolerance = Tolerance::PerPoint(2e-3);

pub(super) struct Ensemble<'a> {
    points: ArrayView2<'a, f32>,
    pub center: Array1<f32>,
    pub centered: BlockedPoints,
    deviations: Array1<f32>,
}

impl<'a> Ensemble<'a> {
    pub fn new(points: ArrayView2<'a, f32>) -> Self {
        let (center, centered) = center_points(points);
        let to_deviation =
            |&(_, variance): &(f64, f64)| if variance > 0.0 { variance.sqrt() as f32 } else { 1.0 };
        let deviations = centered.compute_column_moments().iter().map(to_deviation).collect();
        Self { points, center: center.mapv(|x| x as f32), centered, deviations }
    }

    /// The weights of the members with `cluster_count` components, at `dimension_count` geometrically spaced
    /// dimensions. Two in three members start with `extra_component_count` additional components, gain outlier
    /// components in a large section, and are then pruned.
    pub fn fit(
        &self,
        cluster_count: usize,
        extra_component_count: usize,
        dimension_count: usize,
        progress: &dyn Progress,
    ) -> Result<Vec<Array2<f32>>, ClusterError> {
        let max_dimension = self.points.ncols();
        let estimable_dimension = (self.points.nrows() / POINTS_PER_COLUMN)
            .clamp(MIN_DIMENSION_BOUNDS.0, MIN_DIMENSION_BOUNDS.1);
        let min_dimension =
            cluster_count.min(max_dimension * 2 / 3).max(estimable_dimension).min(max_dimension);
        let ratio =
            (max_dimension as f64 / min_dimension as f64).powf(1.0 / (dimension_count - 1) as f64);
        let fit_step = |step: usize| {
            let dimension = (min_dimension as f64 * ratio.powi(step as i32)).round() as usize;
            let members = self.fit_members(dimension, cluster_count, extra_component_count, step);
            progress.advance().map(|()| members)
        };
        let members: Vec<_> = (0..dimension_count)
            .into_par_iter()
            .with_max_len(1)
            .map(fit_step)
            .collect::<Result<_, Cancelled>>()?;
        Some(members.concat())
            .filter(|members| !members.is_empty())
            .ok_or(ClusterError::Degenerate(cluster_count))
    }

    fn fit_members(
        &self,
        dimension: usize,
        cluster_count: usize,
        extra_component_count: usize,
        step: usize,
    ) -> Vec<Array2<f32>> {
        let whitened = WhitenedPoints::new(self.points.slice(s![.., ..dimension]));
        let fit_member = |member_index: usize| {
            // A golden-ratio sequence distributes the exponents evenly for any number of steps.
            let exponent = (member_index as f64 + (step as f64 * 0.618_034).fract())
                / MEMBERS_PER_DIMENSION as f64
                * MAX_SCALING_EXPONENT;
            let scales =
                self.deviations.slice(s![..dimension]).powf(-exponent as f32).insert_axis(Axis(1));
            let map = generate_shear_matrix(
                dimension,
                Seed((step * MEMBERS_PER_DIMENSION + member_index) as u64),
            ) * scales;
            let scaled = self.centered.transform(map.view());
            let extra_component_count =
                if (member_index + step) % 3 < 2 { extra_component_count } else { 0 };
            let mut labels =
                assign_to_nearest(&scaled, &bisect(&scaled, cluster_count + extra_component_count));
            let component_count = reindex_by_size(&mut labels);
            let mut sums = whitened.blocks.sum_by_label(&labels, component_count);
            if component_count > cluster_count {
                let mut coarse_solution = whitened.run_em(sums, COARSE_TOLERANCE).ok()?;
                let mut transform_distance: fn(f64) -> f64 = |squared_distance| squared_distance;
                if labels.len() >= outlier_components::MIN_POINT_COUNT {
                    let extended_solution =
                        add_outlier_components(&whitened.blocks, &coarse_solution)
                            .and_then(|sums| whitened.run_em(sums, COARSE_TOLERANCE));
                    (coarse_solution, transform_distance) = (
                        extended_solution.unwrap_or(coarse_solution),
                        outlier_components::shrink_and_cap_distance,
                    );
                }
                let retained_weights = coarse_solution.weights.select(
                    Axis(0),
                    &prune_components(&coarse_solution, cluster_count, transform_distance),
                );
                sums = whitened.blocks.accumulate(retained_weights.view(), Membership::Soft).sums;
            }
            let solution = whitened.run_em(sums, TOLERANCE).ok()?;
            Some(whitened.build_classifier(&solution).weights)
        };
        (0..MEMBERS_PER_DIMENSION).filter_map(fit_member).collect()
    }
}

/// The identity plus uniform noise of equal expected norm. It is seeded by the member's index, not by the run's seed,
/// so that the consensus is a deterministic function of the points.
fn generate_shear_matrix(dimension: usize, member_seed: Seed) -> Array2<f32> {
    let (mut rng, noise_bound) = (member_seed.rng("shear"), (3.0 / dimension as f32).sqrt());
    Array2::from_shape_simple_fn((dimension, dimension), || {
        rng.random_range(-noise_bound..noise_bound)
    }) + Array2::<f32>::eye(dimension)
}
