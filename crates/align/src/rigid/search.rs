//! The search for the transform that maximises the similarity of two sections: a grid search over
//! angle, reflection and translation on coarse fields, then pattern search from the best poses on
//! finer fields.

use std::f64::consts::TAU;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use tissuegraph_spatial_graph::Space;

use super::AlignmentQuality;
use super::field::{Bounds, Field, Similarity};
use crate::Transform;
use crate::section::{Section, iter_points};

const ANGLE_COUNT: usize = 30;
/// The number of grid steps across the smaller section.
const STEPS_ACROSS_SECTION: f64 = 9.0;
/// The maximum number of grid steps across both sections.
const MAX_GRID_STEPS: f64 = 48.0;
/// The number of probes per section in the grid search, the coarse refinement and the fine
/// refinement.
const PROBE_COUNTS: [usize; 3] = [64, 256, 2048];
/// The number of poses from which the coarse and the fine refinement start.
const START_POSE_COUNTS: [usize; 2] = [40, 6];
/// The minimum standard deviation of the smoothing, in spacings of the finest probes.
const MIN_SIGMA_IN_SPACINGS: f64 = 1.5;
/// The minimum fraction of one of the sections that the other must cover.
const MIN_OVERLAP_FRACTION: f64 = 0.25;

/// A section with its features and geometry.
pub(super) struct SectionFeatures<'a> {
    section: &'a Section,
    features: ArrayView2<'a, f32>,
    /// Evenly spread spots for each stage.
    probes: [Vec<[f64; 2]>; 3],
    /// The bounding box of all spots except outliers.
    bounds: Bounds,
    /// The side of the square that one of the finest probes represents.
    spacing: f64,
}

impl<'a> SectionFeatures<'a> {
    pub fn new(section: &'a Section, features: ArrayView2<'a, f32>) -> Self {
        let positions: Vec<[f64; 2]> = iter_points(&section.positions).collect();
        let probes = PROBE_COUNTS.map(|count| {
            let patches = section.space.split_into_patches(positions.len().div_ceil(count));
            patches
                .iter()
                .map(|patch| find_central_point(patch.iter().map(|&spot| positions[spot])))
                .collect::<Vec<_>>()
        });
        let [x, y] = [0, 1].map(|axis| {
            let mut values = section.positions.column(axis).to_vec();
            values.sort_unstable_by(f64::total_cmp);
            let outlier_count = values.len() / 500;
            [values[outlier_count], values[values.len() - 1 - outlier_count]]
        });
        // A disc that holds eight probes has the area of eight.
        let finest_probes = Array2::from(probes[2].clone());
        let spacing =
            Space::new(finest_probes.view(), None).estimate_spacing(8) * (TAU / 16.0).sqrt();
        Self { section, features, probes, bounds: [[x[0], y[0]], [x[1], y[1]]], spacing }
    }

    fn get_center(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.bounds[0][axis].midpoint(self.bounds[1][axis]))
    }

    /// The distance from the centre of the bounding box to a corner.
    fn get_radius(&self) -> f64 {
        get_distance(self.bounds[0], self.bounds[1]) / 2.0
    }

    /// The side of a square with the tissue's area.
    fn get_side(&self) -> f64 {
        self.spacing * (self.probes[2].len() as f64).sqrt()
    }

    fn build_field(&self, sigma: f64, stage: usize) -> Field {
        // Bound the raster's size for a section with distant fragments.
        let sigma = sigma.max(self.get_radius() / 200.0);
        Field::new(&self.section.positions, self.features, self.bounds, sigma, &self.probes[stage])
    }
}

/// The point that is nearest to the mean of `points`.
fn find_central_point(points: impl Iterator<Item = [f64; 2]> + Clone) -> [f64; 2] {
    let count = points.clone().count() as f64;
    let mean = [0, 1].map(|axis| points.clone().map(|point| point[axis]).sum::<f64>() / count);
    points.min_by(|&a, &b| get_distance(a, mean).total_cmp(&get_distance(b, mean))).unwrap_or(mean)
}

fn get_distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// A pose of the moving section. Its parameters are the x and y of its centre, and its rotation as
/// an arc length.
#[derive(Clone, Copy)]
struct Pose {
    parameters: [f64; 3],
    is_flipped: bool,
    score: f64,
}

/// The best transform at one scale.
pub(super) struct SearchResult {
    pub transform: Transform,
    pub fit: AlignmentQuality,
    pub score: f64,
}

/// Two sections at one stage of the search.
struct SearchStage {
    fields: [Field; 2],
    /// The moving section's centre of rotation.
    pivot: [f64; 2],
    scale: f64,
    /// The radius that converts radians to arc length.
    arc_radius: f64,
    /// The exponent of the overlap in a pose's score.
    overlap_exponent: f64,
}

/// The best transform of `moving`, scaled by `scale`, onto `fixed`.
pub(super) fn find_best_transform(
    fixed: &SectionFeatures,
    moving: &SectionFeatures,
    scale: f64,
) -> Option<SearchResult> {
    let max_offset = fixed.get_radius() + scale * moving.get_radius();
    let min_sigma = MIN_SIGMA_IN_SPACINGS * fixed.spacing.max(scale * moving.spacing);
    let side = fixed.get_side().min(scale * moving.get_side());
    let step = (side / STEPS_ACROSS_SECTION).max(2.0 * max_offset / MAX_GRID_STEPS);
    let make_stage = |stage: usize, sigma: f64| {
        let sigma = sigma.max(min_sigma);
        let (a, b) = rayon::join(
            || fixed.build_field(sigma, stage),
            || moving.build_field(sigma / scale, stage),
        );
        SearchStage {
            fields: [a, b],
            pivot: moving.get_center(),
            scale,
            arc_radius: scale * moving.get_side() / 2.0,
            overlap_exponent: 0.5,
        }
    };

    let grid_poses = make_stage(0, step / 2.0).search_grid(fixed.get_center(), max_offset, step);
    let coarse_poses = make_stage(1, step / 3.0).refine_poses(
        &grid_poses,
        START_POSE_COUNTS[0],
        [step / 2.0, step / 8.0],
    );
    let fine_stage = make_stage(2, min_sigma);
    let poses = fine_stage.refine_poses(
        &coarse_poses,
        START_POSE_COUNTS[1],
        [step / 4.0, min_sigma / 10.0],
    );
    let best = poses.first().filter(|best| best.score > 0.0)?;
    let runner_up = poses.iter().find(|pose| fine_stage.get_displacement(pose, best) > side / 5.0);
    let margin = 1.0 - runner_up.map_or(0.0, |runner_up| runner_up.score.max(0.0) / best.score);
    // The overlap term, which selected the pose, also biases it towards the centre. A final
    // refinement omits that term, and is discarded if it drifts far along parallel layers.
    let fine_stage = SearchStage { overlap_exponent: 0.0, ..fine_stage };
    let refined = fine_stage.refine_pose(best, [min_sigma / 2.0, min_sigma / 100.0]);
    let refined =
        if fine_stage.get_displacement(&refined, best) < side / 8.0 { refined } else { *best };
    let Similarity { correlation, overlap_fractions } = fine_stage.compare(&refined);
    let fit = AlignmentQuality {
        correlation,
        overlap: overlap_fractions[0].max(overlap_fractions[1]),
        margin,
    };
    Some(SearchResult { transform: fine_stage.get_transform(&refined), fit, score: best.score })
}

impl SearchStage {
    fn get_transform(&self, &Pose { parameters: [x, y, arc], is_flipped, .. }: &Pose) -> Transform {
        Transform::from_rotation(arc / self.arc_radius, is_flipped, self.scale)
            .with_mapped_point(self.pivot, [x, y])
    }

    fn compare(&self, pose: &Pose) -> Similarity {
        self.fields[0].compare(&self.fields[1], &self.get_transform(pose))
    }

    /// Scores a pose by Fisher's `z √n`, which weights a correlation by the area of the overlap.
    fn score_pose(&self, parameters: [f64; 3], is_flipped: bool) -> Pose {
        let pose = Pose { parameters, is_flipped, score: f64::MIN };
        let Similarity { correlation, overlap_fractions: [a, b] } = self.compare(&pose);
        if a.max(b) >= MIN_OVERLAP_FRACTION {
            // Scale below 1, so that identical patches have a finite score.
            return Pose {
                score: (0.995 * correlation).atanh() * (a * b).sqrt().powf(self.overlap_exponent),
                ..pose
            };
        }
        pose
    }

    /// The two best distinct translations for each angle and reflection, by descending score.
    fn search_grid(&self, center: [f64; 2], max_offset: f64, step: f64) -> Vec<Pose> {
        let count = (max_offset / step) as i32;
        let offsets = || (-count..=count).map(|index| f64::from(index) * step);
        let shifts: Vec<[f64; 2]> = offsets()
            .flat_map(|x| offsets().map(move |y| [center[0] + x, center[1] + y]))
            .filter(|&shift| get_distance(shift, center) < 0.8 * max_offset)
            .collect();
        let search_orientation = |orientation: usize| {
            let arc = self.arc_radius * TAU * (orientation / 2) as f64 / ANGLE_COUNT as f64;
            let poses =
                shifts.iter().map(|&[x, y]| self.score_pose([x, y, arc], orientation % 2 == 1));
            self.select_distinct(&sort_by_score(poses.collect()), 2, 2.5 * step)
        };
        sort_by_score(
            (0..2 * ANGLE_COUNT).into_par_iter().flat_map_iter(search_orientation).collect(),
        )
    }

    /// Refines the first `count` distinct poses, with step sizes that decrease between the two
    /// `steps`. The result is sorted by descending score.
    fn refine_poses(&self, poses: &[Pose], count: usize, steps: [f64; 2]) -> Vec<Pose> {
        let starts = self.select_distinct(poses, count, 3.0 * steps[0]);
        sort_by_score(starts.par_iter().map(|start| self.refine_pose(start, steps)).collect())
    }

    /// Hooke and Jeeves' pattern search, whose pattern moves follow the ridges that layered tissue
    /// creates in the score.
    fn refine_pose(&self, start: &Pose, [mut step, min_step]: [f64; 2]) -> Pose {
        let explore = |base: [f64; 3], step: f64| {
            (0..3).fold(self.score_pose(base, start.is_flipped), |best, axis| {
                let neighbors = [step, -step].into_iter().map(|delta| {
                    let mut parameters = best.parameters;
                    parameters[axis] += delta;
                    self.score_pose(parameters, start.is_flipped)
                });
                neighbors.into_iter().find(|pose| pose.score > best.score).unwrap_or(best)
            })
        };
        let mut best = self.score_pose(start.parameters, start.is_flipped);
        let mut pattern_point = best.parameters;
        while step >= min_step {
            let candidate = explore(pattern_point, step);
            if candidate.score > best.score + 1e-6 {
                pattern_point =
                    [0, 1, 2].map(|axis| 2.0 * candidate.parameters[axis] - best.parameters[axis]);
                best = candidate;
            } else if std::mem::replace(&mut pattern_point, best.parameters) == best.parameters {
                step /= 2.0;
            }
        }
        best
    }

    /// The first `count` poses that are more than `min_distance` from every pose selected before.
    fn select_distinct(&self, poses: &[Pose], count: usize, min_distance: f64) -> Vec<Pose> {
        let mut selected: Vec<Pose> = Vec::new();
        for pose in poses {
            if selected.len() < count
                && selected.iter().all(|other| self.get_displacement(pose, other) > min_distance)
            {
                selected.push(*pose);
            }
        }
        selected
    }

    /// The approximate displacement of the spots between two poses.
    fn get_displacement(&self, a: &Pose, b: &Pose) -> f64 {
        if a.is_flipped != b.is_flipped {
            return f64::INFINITY;
        }
        let chord = 2.0
            * self.arc_radius
            * ((a.parameters[2] - b.parameters[2]) / self.arc_radius / 2.0).sin();
        get_distance([a.parameters[0], a.parameters[1]], [b.parameters[0], b.parameters[1]])
            .hypot(chord)
    }
}

fn sort_by_score(mut poses: Vec<Pose>) -> Vec<Pose> {
    poses.sort_by(|a, b| b.score.total_cmp(&a.score));
    poses
}
