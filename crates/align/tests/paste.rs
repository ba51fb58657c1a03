//! PASTE and its transport solver against the oracle and against optimality conditions.

use ndarray::{Array2, Axis, concatenate};
use rand::RngExt;
use tissuegraph_align::{
    AlignError, Coupling, InitialCoupling, PasteParams, Transport, apply_transforms,
};
use tissuegraph_data::{Context, Dataset, Labels, Layout, Seed, sparse};
use tissuegraph_fixtures::Oracle;

fn stack_sections(sections: &[(Array2<f32>, Array2<f64>)]) -> Dataset {
    let counts: Vec<_> = sections.iter().map(|section| section.0.view()).collect();
    let positions: Vec<_> = sections.iter().map(|section| section.1.view()).collect();
    let samples: Vec<u32> =
        (0..).zip(sections).flat_map(|(sample, section)| vec![sample; section.0.nrows()]).collect();
    Dataset::new(sparse::from_dense(concatenate(Axis(0), &counts).unwrap().view()))
        .and_then(|dataset| dataset.with_positions(concatenate(Axis(0), &positions).unwrap()))
        .and_then(|dataset| dataset.with_samples(Labels::from_clusters(&samples), Layout::Separate))
        .unwrap()
}

fn to_dense(coupling: &Coupling, shape: (usize, usize)) -> Array2<f64> {
    let mut plan = Array2::zeros(shape);
    coupling.entries().iter().for_each(|&(i, j, mass)| plan[[i as usize, j as usize]] += mass);
    plan
}

/// Scattered spots whose six genes follow the position, and the same spots rotated by 90°.
fn simulate_rotated_pair(spot_count: usize) -> [(Array2<f32>, Array2<f64>); 2] {
    let mut rng = Seed(1).rng("spots");
    let positions = Array2::from_shape_fn((spot_count, 2), |(_, axis)| {
        rng.random::<f64>() * [30.0, 20.0][axis]
    });
    let get_count = |(spot, gene): (usize, usize)| {
        let peak =
            [[0.0, 0.0], [30.0, 0.0], [0.0, 20.0], [30.0, 20.0], [9.0, 9.0], [20.0, 5.0]][gene];
        let distance = (positions[[spot, 0]] - peak[0]).hypot(positions[[spot, 1]] - peak[1]);
        (200.0 * (-distance / 3.0).exp()).round() as f32
    };
    let counts = Array2::from_shape_fn((spot_count, 6), get_count);
    let rotated = positions.dot(&ndarray::array![[0.0, 1.0], [-1.0, 0.0]]) + 100.0;
    [(counts.clone(), positions), (counts, rotated)]
}

/// A plan is optimal exactly when its residual graph has no negative cycle.
fn assert_optimal(plan: &Array2<f64>, costs: &Array2<f64>, tolerance: f64) {
    let (mut rows, mut columns) = (vec![0.0; plan.nrows()], vec![0.0; plan.ncols()]);
    let has_converged = (0..rows.len() + columns.len() + 1).any(|_| {
        let mut is_changed = false;
        for ((i, j), &cost) in costs.indexed_iter() {
            if rows[i] + cost < columns[j] - tolerance {
                (columns[j], is_changed) = (rows[i] + cost, true);
            }
            if plan[[i, j]] > 0.0 && columns[j] - cost < rows[i] - tolerance {
                (rows[i], is_changed) = (columns[j] - cost, true);
            }
        }
        !is_changed
    });
    assert!(has_converged, "the plan can be improved");
}

#[test]
fn matches_oracle() {
    let oracle = Oracle::open("paste");
    let section = |side| {
        (
            oracle.read_matrix_f32(&format!("counts_{side}")),
            oracle.read_matrix(&format!("coords_{side}")),
        )
    };
    let pair = stack_sections(&[section("a"), section("b")]);
    let paste =
        PasteParams::default().normalize_distances(false).fit(&pair, &Context::default()).unwrap();
    oracle.assert_close("coupling", &to_dense(&paste.couplings[0].coupling, (60, 52)), 1e-6);
    oracle.assert_close("objective", &[paste.couplings[0].objective], 1e-6);

    // The oracle moves the first section's centre to the origin too.
    let aligned = apply_transforms(&pair, &paste.transforms).unwrap()
        - oracle.read_matrix("coords_a").mean_axis(Axis(0)).unwrap();
    let (a, b) = aligned.view().split_at(Axis(0), 60);
    oracle.assert_close("aligned_a", a, 1e-6);
    oracle.assert_close("aligned_b", b, 1e-6);
}

#[test]
fn warm_started_plans_are_feasible_and_optimal() {
    let mut rng = Seed(0).rng("problems");
    for case in 0..60 {
        let shape = (rng.random_range(1..40), rng.random_range(1..70));
        // Equal weights and few distinct costs make the most degenerate problems.
        let (max_weight, level_count) = if case % 2 == 0 { (1, 4) } else { (9, 1_000_000) };
        let weights = [shape.0, shape.1].map(|count| {
            (0..count).map(|_| rng.random_range(1..=max_weight)).collect::<Vec<u32>>()
        });
        let mut transport = Transport::new(&weights[0], &weights[1]).unwrap();
        for _ in 0..3 {
            let costs = Array2::from_shape_simple_fn(shape, || {
                f64::from(rng.random_range(0..level_count)) / f64::from(level_count) - 0.3
            });
            let total = transport.solve(costs.view()).unwrap();
            let plan = to_dense(&transport.coupling(), shape);
            assert!((total - (&plan * &costs).sum()).abs() < 1e-12);
            for (axis, weights) in [Axis(1), Axis(0)].into_iter().zip(&weights) {
                let sum = f64::from(weights.iter().sum::<u32>());
                for (mass, &weight) in plan.sum_axis(axis).iter().zip(weights) {
                    assert!((mass - f64::from(weight) / sum).abs() < 1e-12);
                }
            }
            assert_optimal(&plan, &costs, 1e-10);
        }
    }
}

#[test]
fn gradient_bounds_exclude_no_better_plan() {
    let [(counts, a), _] = simulate_rotated_pair(400);
    let mut rng = Seed(2).rng("other spots");
    let b = Array2::from_shape_simple_fn((370, 2), || rng.random::<f64>() * 25.0);
    let pair = stack_sections(&[(counts, a.clone()), (Array2::ones((370, 6)), b.clone())]);
    let params = PasteParams::default().alpha(1.0).initial_coupling(InitialCoupling::Spatial);
    let plan = to_dense(
        &params.fit(&pair, &Context::default()).unwrap().couplings[0].coupling,
        (400, 370),
    );
    let compute_distances = |points: &Array2<f64>| {
        let get_distance = |(i, k): (usize, usize)| {
            (points[[i, 0]] - points[[k, 0]]).hypot(points[[i, 1]] - points[[k, 1]])
        };
        Array2::from_shape_fn((points.nrows(), points.nrows()), get_distance)
    };
    assert_optimal(&plan, &-compute_distances(&a).dot(&plan).dot(&compute_distances(&b)), 1e-5);
}

#[test]
fn pooled_and_center_alignments_recover_a_rotation() {
    let pair = stack_sections(&simulate_rotated_pair(600));
    for (center, max_spots) in [(false, 100), (true, 100), (true, 600)] {
        let params = PasteParams::default().center(center).max_spots(max_spots).alpha(0.002);
        let paste = params.fit(&pair, &Context::default()).unwrap();
        let transform = paste.transforms[1];
        assert!(
            !transform.is_flipped() && (transform.get_rotation_degrees() + 90.0).abs() < 2.0,
            "{transform:?}"
        );
        let plan = to_dense(&paste.couplings[0].coupling, (600, 600));
        let masses = plan.sum_axis(Axis(0)).into_iter().chain(plan.sum_axis(Axis(1)));
        assert!(masses.into_iter().all(|mass| (mass * 600.0 - 1.0).abs() < 1e-9));
        assert_eq!(
            paste.center.map(|factors| factors.w.dot(&factors.h).dim()),
            center.then_some((600, 6))
        );
    }
}

#[test]
fn rejects_invalid_sections_with_typed_errors() {
    let [a, b] = simulate_rotated_pair(30);
    let get_error = |sections: &[_]| {
        PasteParams::default().fit(&stack_sections(sections), &Context::default()).unwrap_err()
    };
    assert_eq!(get_error(std::slice::from_ref(&a)), AlignError::SingleSection);
    assert_eq!(
        get_error(&[a.clone(), (&b.0 * 0.0, b.1.clone())]),
        AlignError::NoCounts("2".into())
    );
    assert!(matches!(
        get_error(&[a, (b.0, &b.1 * 0.0)]),
        AlignError::TooFewPositions { actual: 1, .. }
    ));
}
