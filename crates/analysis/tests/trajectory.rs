//! UMAP and PAGA on simulated manifolds.

use ndarray::{Array2, array};
use rand::RngExt;
use tissuegraph_analysis::{AnalysisError, Paga, UmapParams};
use tissuegraph_data::{Context, Labels, Seed};
use tissuegraph_linalg::Neighbors;

/// A noisy helix in six dimensions, cut into five consecutive groups.
fn simulate_helix() -> (Array2<f32>, Labels) {
    let mut rng = Seed(0).rng("helix");
    let points = Array2::from_shape_fn((1000, 6), |(spot, axis)| {
        let angle = spot as f32 / 120.0;
        [angle.cos(), angle.sin(), angle / 4.0].get(axis).unwrap_or(&0.0)
            + rng.random_range(-0.1..0.1)
    });
    (points, Labels::from_clusters(&Vec::from_iter((0..1000).map(|spot| spot / 200))))
}

#[test]
fn helix_layout_is_deterministic_and_its_spanning_tree_is_a_path() {
    let (points, groups) = simulate_helix();
    let fit = |thread_count| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        pool.install(|| UmapParams::default().fit(points.view(), &Context::default()).unwrap())
    };
    let umap = fit(1);
    assert_eq!(umap.positions, fit(3).positions);
    let layout_neighbors = Neighbors::search_exact(umap.positions.view(), 5);
    let is_preserved = |spot: &usize| {
        layout_neighbors
            .indices(*spot)
            .iter()
            .all(|&neighbor| spot.abs_diff(neighbor as usize) < 60)
    };
    assert!((0..1000).filter(is_preserved).count() > 950);

    let paga = Paga::from_neighbors(&umap.neighbors, &groups).unwrap();
    assert_eq!(paga.spanning_tree, [(0, 1), (1, 2), (2, 3), (3, 4)]);
}

#[test]
fn connectivity_is_observed_over_expected_edges() {
    // Nearest neighbours: 0 → 1, 1 → 0, 2 → 1, 3 → 4, 4 → 3.
    let neighbors = Neighbors::search_exact(array![[0.0], [1.0], [2.5], [9.0], [9.5]].view(), 1);
    let paga = Paga::from_neighbors(&neighbors, &Labels::from_clusters(&[0, 0, 1, 1, 2])).unwrap();
    assert_eq!(paga.connectivities, array![[0.0, 0.5, 0.0], [0.5, 0.0, 1.0], [0.0, 1.0, 0.0]]);
}

#[test]
fn degenerate_embeddings_are_embedded_or_rejected() {
    let fit = |points: Array2<f32>| UmapParams::default().fit(points.view(), &Context::default());
    for points in [Array2::ones((300, 4)), array![[0.0], [1.0], [5.0]]] {
        assert!(fit(points).unwrap().positions.iter().all(|value| value.is_finite()));
    }
    assert!(matches!(fit(Array2::ones((2, 4))), Err(AnalysisError::EmbeddingTooSmall { .. })));
    assert!(matches!(
        fit(array![[0.0], [f32::NAN], [1.0]]),
        Err(AnalysisError::NonFiniteEmbedding(1))
    ));

    let node_positions =
        Paga::compute_layout(&Labels::from_clusters(&[0, 1]), Array2::ones((2, 2)).view()).unwrap();
    assert!((&node_positions.row(0) - &node_positions.row(1)).pow2().sum() > 0.1);
}
