//! Graphs compared with the reference implementations and with brute-force search.

use ndarray::{Array2, Axis};
use proptest::prelude::*;
use tissuegraph_data::Labels;
use tissuegraph_fixtures::Oracle;
use tissuegraph_linalg::sparse_matmul;
use tissuegraph_spatial_graph::{
    Space, Tile, diffuse, normalize_symmetrically, symmetrized, with_loops,
};

#[test]
fn both_graphst_graphs_match_the_oracle() {
    for name in ["graphst_step", "graphst_sparse_step"] {
        let oracle = Oracle::open(name);
        let nearest = Space::new(oracle.read_matrix("coords").view(), None).nearest(3);
        oracle.assert_close("knn", (0..60).flat_map(|spot| nearest.indices(spot)), 0.0);
        let symmetric = symmetrized(&nearest.to_matrix());
        let propagation = match name {
            "graphst_step" => with_loops(&normalize_symmetrically(&symmetric)),
            _ => normalize_symmetrically(&with_loops(&symmetric)),
        };
        oracle.assert_close("a_hat", &propagation.to_dense(), 1e-6);
    }
}

#[test]
fn a_tile_matches_the_full_graph_on_its_core() {
    let oracle = Oracle::open("graphst_step");
    let space = Space::new(oracle.read_matrix("coords").view(), None);
    let (graph, features) =
        (with_loops(&space.nearest(3).to_matrix()), oracle.read_matrix_f32("counts"));
    let expected = diffuse(&graph, features.clone(), 2);
    let patches = space.split_into_patches(8);
    assert_eq!(patches.iter().map(Vec::len).sum::<usize>(), 60);
    for patch in patches {
        let tile = Tile::new(&graph, patch, 2);
        let first_hop = sparse_matmul(
            &tile.extract_subgraph(&graph, 1, 2),
            features.select(Axis(0), tile.spots(2)).view(),
        );
        assert_eq!(
            sparse_matmul(&tile.extract_subgraph(&graph, 0, 1), first_hop.view()),
            expected.select(Axis(0), tile.spots(0))
        );
    }
}

#[test]
fn the_spacing_of_a_large_grid_is_its_pitch() {
    let grid = Array2::from_shape_fn((40_000, 2), |(spot, axis)| {
        8.0 * [spot % 200, spot / 200][axis] as f64
    });
    let space = Space::new(grid.view(), None);
    assert_eq!(space.estimate_spacing(1), 8.0);
    assert_eq!(space.nearest(3).indices(201), [1, 200, 202]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]
    #[test]
    fn queries_match_brute_force_with_ties_duplicates_and_frames(
        spots in prop::collection::vec(([0..9u8, 0..9, 0..3], 0..2u32), 1..250),
        dimensions in 2..4usize,
        k in 1..12usize,
    ) {
        let positions = Array2::from_shape_fn((spots.len(), dimensions), |(spot, axis)| f64::from(spots[spot].0[axis]));
        let frames = Labels::from_clusters(&spots.iter().map(|spot| spot.1).collect::<Vec<_>>());
        let space = Space::new(positions.view(), Some(&frames));
        let (nearest, within) = (space.nearest(k), space.build_radius_graph(2.0));
        for spot in 0..spots.len() {
            let squared_distance = |other: &u32| (&positions.row(spot) - &positions.row(*other as usize)).pow2().sum() as u32;
            let mut others: Vec<u32> = (0..spots.len() as u32)
                .filter(|&other| other as usize != spot && spots[other as usize].1 == spots[spot].1)
                .collect();
            let expected_within: Vec<u32> = others.iter().copied().filter(|other| squared_distance(other) <= 4).collect();
            prop_assert_eq!(tissuegraph_data::sparse::get_row(&within, spot).0, expected_within);
            others.sort_by_key(squared_distance);
            others.truncate(k);
            prop_assert_eq!(nearest.indices(spot), others);
        }
    }
}
