//! stCluster's minibatch training, compared with full-batch training.

mod simulation;

use ndarray::{Array2, Axis};
use simulation::{SECTION, Simulation, create_stripes};
use tissuegraph_data::{Context, Labels};
use tissuegraph_models::stcluster::StClusterParams;

/// The fraction of the embedding's variance that is between domains.
fn compute_between_domain_fraction(embedding: &Array2<f32>, domains: &[u32]) -> f32 {
    let compute_scatter =
        |rows: &Array2<f32>| rows.var_axis(Axis(0), 0.0).sum() * rows.nrows() as f32;
    let groups = Labels::from_clusters(domains).group_rows();
    let within: f32 =
        groups.iter().map(|rows| compute_scatter(&embedding.select(Axis(0), rows))).sum();
    1.0 - within / compute_scatter(embedding)
}

#[test]
fn minibatch_training_preserves_between_domain_variance() {
    let (section, domains) =
        Simulation { grid_size: 48, depth: 20.0, mixing_fraction: 0.7, ..SECTION }
            .generate(create_stripes(5));
    let [batched, exact] = [288, 4096].map(|batch_size| {
        let params = StClusterParams::default().batch(batch_size).hidden(128).epochs(200);
        compute_between_domain_fraction(
            &params.fit(&section, &Context::default()).unwrap().1,
            &domains,
        )
    });
    assert!(batched > 0.87 * exact, "batched {batched}, exact {exact}");
}
