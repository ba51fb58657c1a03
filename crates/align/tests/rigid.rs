//! Rigid registration and stitching on simulated tissue.

use ndarray::{Array2, Axis as ArrayAxis};
use rand::RngExt;
use rand_distr::Poisson;
use tissuegraph_align::{
    AlignError, Axis, RigidParams, Transform, apply_transforms, stitch_sections,
};
use tissuegraph_data::{Context, Dataset, Labels, Layout, Seed, sparse};

const GENE_COUNT: usize = 30;

fn make_grid(columns: std::ops::Range<i32>, rows: std::ops::Range<i32>) -> Vec<[f64; 2]> {
    columns.flat_map(|x| rows.clone().map(move |y| [f64::from(x), f64::from(y)])).collect()
}

/// Sections of one tissue with patches of expression, each with its own gene efficiencies and transform.
fn simulate_sections(layouts: &[(Vec<[f64; 2]>, Transform)]) -> Dataset {
    let mut rng = Seed(0).rng("tissue");
    let peaks: Vec<[f64; 2]> =
        (0..GENE_COUNT).map(|_| [0; 2].map(|_| rng.random_range(0.0..40.0))).collect();
    let (mut counts, mut positions, mut samples) = (Vec::new(), Vec::new(), Vec::new());
    for (sample, (points, transform)) in (0..).zip(layouts) {
        let efficiencies: Vec<f64> = (0..GENE_COUNT).map(|_| rng.random_range(0.6..1.6)).collect();
        for point in points {
            for (peak, efficiency) in peaks.iter().zip(&efficiencies) {
                let distance = (point[0] - peak[0]).hypot(point[1] - peak[1]);
                let mean = efficiency * (1.0 + 6.0 * (-(distance / 7.0).powi(2)).exp());
                counts.push(rng.sample(Poisson::new(mean).unwrap()) as f32);
            }
            positions.push(transform.apply(*point));
            samples.push(sample);
        }
    }
    Dataset::new(sparse::from_dense(
        Array2::from_shape_vec((samples.len(), GENE_COUNT), counts).unwrap().view(),
    ))
    .and_then(|dataset| dataset.with_positions(positions.into()))
    .and_then(|dataset| dataset.with_samples(Labels::from_clusters(&samples), Layout::Separate))
    .unwrap()
}

fn compute_max_error(dataset: &Dataset, transforms: &[Transform], expected: Vec<[f64; 2]>) -> f64 {
    let errors = apply_transforms(dataset, transforms).unwrap() - Array2::from(expected);
    errors.pow2().sum_axis(ArrayAxis(1)).fold(0.0, |max, error| error.sqrt().max(max))
}

fn make_transform(degrees: f64, is_flipped: bool, scale: f64) -> Transform {
    Transform::from_rotation(degrees.to_radians(), is_flipped, scale)
        .with_mapped_point([0.0; 2], [500.0, -70.0])
}

#[test]
fn registers_rotated_flipped_rescaled_and_partial_sections() {
    let layouts = [
        (make_grid(0..30, 0..40), Transform::IDENTITY),
        (make_grid(12..40, 0..34), make_transform(131.0, true, 1.0)),
        (make_grid(5..40, 8..40), make_transform(-47.0, false, 3.5)),
        (make_grid(10..30, 15..35), make_transform(200.0, true, 1.0)),
    ];
    let dataset = simulate_sections(&layouts);
    let registration = RigidParams::default().fit(&dataset, &Context::default()).unwrap();
    let expected = layouts.into_iter().flat_map(|layout| layout.0).collect();
    let error = compute_max_error(&dataset, &registration.transforms, expected);
    assert!(error < 1.0, "{error}");
    assert!(registration.qualities.iter().all(|fit| !fit.is_unreliable()), "{registration:?}");
    assert!((registration.qualities[0].overlap - 18.0 / 28.0).abs() < 0.07, "{registration:?}");
}

#[test]
fn uncorrelated_section_is_unreliable() {
    let layouts = [
        (make_grid(0..40, 0..40), Transform::IDENTITY),
        (make_grid(100..140, 0..40), Transform::IDENTITY),
    ];
    assert!(
        RigidParams::default()
            .fit(&simulate_sections(&layouts), &Context::default())
            .unwrap()
            .qualities[0]
            .is_unreliable()
    );
}

#[test]
fn rejects_section_with_five_spots() {
    let layouts = [
        (make_grid(0..9, 0..9), Transform::IDENTITY),
        (make_grid(0..5, 0..1), Transform::IDENTITY),
    ];
    assert_eq!(
        RigidParams::default().fit(&simulate_sections(&layouts), &Context::default()).unwrap_err(),
        AlignError::TooFewPositions { section: "2".into(), actual: 5, min: 20 }
    );
}

#[test]
fn stitching_restores_adjacency() {
    let (identity, translation) = (Transform::IDENTITY, make_transform(0.0, false, 1.0));
    for (axis, layouts) in [
        (None, [(make_grid(0..9, 0..7), identity), (make_grid(9..20, 0..7), translation)]),
        (Some(Axis::Y), [(make_grid(0..9, 0..7), identity), (make_grid(0..9, 7..12), translation)]),
        // Pieces that are already adjacent are not moved, in any order.
        (None, [(make_grid(0..9, 7..12), identity), (make_grid(3..20, 0..7), identity)]),
    ] {
        let dataset = simulate_sections(&layouts);
        let expected = layouts.into_iter().flat_map(|layout| layout.0).collect();
        assert!(
            compute_max_error(&dataset, &stitch_sections(&dataset, axis).unwrap(), expected) < 1e-9
        );
    }
}
