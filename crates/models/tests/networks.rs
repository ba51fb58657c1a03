//! What GraphST, stCluster and the mapping have in common.

#![cfg(feature = "networks")]

use ndarray::Array2;
use rand::RngExt;
use tissuegraph_data::{Context, Dataset, Seed, sparse};
use tissuegraph_models::ModelError;
use tissuegraph_models::graphst::{GraphSt, GraphStParams};
use tissuegraph_models::mapping::MappingParams;
use tissuegraph_models::stcluster::StClusterParams;

/// A grid of `side` × `side` spots with uniformly random counts.
fn build_section(side: usize, gene_count: usize) -> Dataset {
    let (spot_count, mut rng) = (side * side, Seed(0).rng("counts"));
    let counts = Array2::from_shape_simple_fn((spot_count, gene_count), || {
        f32::from(rng.random_range(0..5u8))
    });
    let positions = Array2::from_shape_fn((spot_count, 2), |(spot, axis)| {
        [spot / side, spot % side][axis] as f64
    });
    Dataset::new(sparse::from_dense(counts.view())).unwrap().with_positions(positions).unwrap()
}

/// DEC is the only loss that consists of candle operations, so its tensors are small and it is not differentiated.
fn build_stcluster_params() -> StClusterParams {
    let params = StClusterParams::default().epochs(2).denoiser_epochs(2).hidden(64);
    params.width(16).centroids(4).dec_weight(0.0)
}

#[test]
fn embedding_another_gene_count_is_an_error() -> Result<(), ModelError> {
    let (section, context) = (build_section(10, 30), Context::default());
    let (graphst, graphst_embedding) =
        GraphStParams::default().epochs(2).fit(&section, &context)?;
    let (stcluster, stcluster_embedding) = build_stcluster_params().fit(&section, &context)?;
    assert_eq!(graphst.embed(&section)?, graphst_embedding);
    assert_eq!(stcluster.embed(&section)?, stcluster_embedding);
    for gene_count in [29, 31] {
        let other = build_section(10, gene_count);
        for result in [graphst.embed(&other), stcluster.embed(&other)] {
            assert!(matches!(
                result,
                Err(ModelError::GeneCountMismatch { expected: 30, actual }) if actual == gene_count
            ));
        }
    }

    let mut stored = serde_json::to_value(&graphst).unwrap();
    stored.as_object_mut().unwrap().remove("input_gene_count").unwrap();
    let without_count: GraphSt = serde_json::from_value(stored).unwrap();
    assert_eq!(without_count.embed(&section)?, graphst_embedding);
    assert!(matches!(without_count.embed(&build_section(10, 29)), Err(ModelError::TooFew { .. })));
    Ok(())
}

/// candle starts its busy-waiting workers at its first element-wise operation on 65,536 or more elements.
#[test]
#[cfg(target_os = "linux")]
fn training_does_not_start_candles_thread_pool() -> Result<(), ModelError> {
    let (section, context) = (build_section(47, 300), Context::default());
    for batch in [1100, 4096] {
        GraphStParams::default().epochs(2).batch(batch).fit(&section, &context)?;
        build_stcluster_params().batch(batch).denoise(&section, &[], &context)?;
    }
    let gene_pairs: Vec<_> = (0..300).map(|gene| (gene, gene)).collect();
    MappingParams::default().epochs(2).fit(
        &section,
        &build_section(8, 300),
        &gene_pairs,
        &context,
    )?;

    for thread in std::fs::read_dir("/proc/self/task").unwrap() {
        let name = std::fs::read_to_string(thread.unwrap().path().join("comm")).unwrap_or_default();
        assert!(!name.starts_with("candle"), "thread {name} is running");
    }
    Ok(())
}
