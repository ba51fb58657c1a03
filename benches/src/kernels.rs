//! Criterion benchmarks of the numerical kernels, on the demo section. A throughput element is one floating-point
//! operation.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use tissuegraph::Dataset;
use tissuegraph::data::{Context, Seed, SparseMatrix, sparse};
use tissuegraph::gnn_layers::candle_core::{Device, Tensor};
use tissuegraph::gnn_layers::{
    Activation, Edges, Gat, Init, Projected, loss, normalize_rows, to_array,
};
use tissuegraph::linalg::{Neighbors, Pca, matmul, sparse_matmul};
use tissuegraph::preprocess::{FeatureParams, highly_variable_genes};
use tissuegraph::spatial_graph::{Space, with_loops};

const LATENT_SIZE: usize = 64;
const HIDDEN_SIZE: usize = 512;
const COMPONENT_COUNT: usize = 30;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/cli/sample/dlpfc_151673.h5ad");
    let section = tissuegraph::io::read(path)?;
    let (_, features) = FeatureParams::default().fit(section.counts(), &Context::default());
    bench_products(&mut criterion, &features)?;
    bench_layers(&mut criterion, &section)?;
    bench_preprocessing(&mut criterion, &section, &features)?;
    criterion.final_summary();
    Ok(())
}

/// The kernels whose number of floating-point operations is known.
fn bench_products(criterion: &mut Criterion, features: &SparseMatrix) -> anyhow::Result<()> {
    let (spot_count, gene_count) = features.shape();
    let transposed = sparse::transpose(features);
    let encoder = to_array(&sample_tensor("encoder", gene_count, LATENT_SIZE)?)?;
    let latent = to_array(&sample_tensor("latent", spot_count, LATENT_SIZE)?)?;
    let hidden = to_array(&sample_tensor("hidden", spot_count, HIDDEN_SIZE)?)?;
    let decoder = to_array(&sample_tensor("decoder", HIDDEN_SIZE, gene_count)?)?;

    let mut group = criterion.benchmark_group("products");
    set_multiply_add_count(&mut group, features.nnz() * LATENT_SIZE);
    bench_kernel(&mut group, "sparse", || sparse_matmul(features, encoder.view()));
    bench_kernel(&mut group, "sparse_transposed", || sparse_matmul(&transposed, latent.view()));
    set_multiply_add_count(&mut group, spot_count * HIDDEN_SIZE * gene_count);
    bench_kernel(&mut group, "dense", || matmul(hidden.view(), decoder.view()));
    set_multiply_add_count(&mut group, spot_count * LATENT_SIZE * LATENT_SIZE);
    bench_kernel(&mut group, "gram", || matmul(latent.t(), latent.view()));
    set_multiply_add_count(&mut group, spot_count * spot_count * LATENT_SIZE);
    bench_kernel(&mut group, "exact_neighbors", || Neighbors::search_exact(latent.view(), 15));
    group.finish();
    Ok(())
}

fn bench_layers(criterion: &mut Criterion, section: &Dataset) -> anyhow::Result<()> {
    let (spot_count, space) = (section.spot_count(), Space::of(section)?);
    let graph = with_loops(&space.build_radius_graph(1.05 * space.estimate_spacing(5)));
    let edges = Edges::new(&graph, &Device::Cpu)?;
    let projected = Projected {
        values: sample_tensor("values", spot_count, HIDDEN_SIZE)?,
        scores: sample_tensor("scores", spot_count, 2)?,
    };
    // `attend` reads only the bias and the activation of the layer.
    let (weights, attention_weights) = (projected.values.detach(), projected.scores.detach());
    let bias = sample_tensor("bias", 1, HIDDEN_SIZE)?;
    let layer = Gat::from_weights(weights, attention_weights, bias, Activation::Elu);
    let first_view = normalize_rows(&sample_tensor("first view", spot_count, COMPONENT_COUNT)?)?;
    let second_view = normalize_rows(&sample_tensor("second view", spot_count, COMPONENT_COUNT)?)?;

    let mut group = criterion.benchmark_group("layers");
    bench_kernel(&mut group, "attention", || {
        layer.attend(&projected, &edges, None).expect("the shapes agree")
    });
    set_multiply_add_count(&mut group, 8 * spot_count * spot_count * COMPONENT_COUNT);
    bench_kernel(&mut group, "contrastive_loss_with_gradient", || {
        loss::view_contrast(&first_view, &second_view, 0.5).expect("the shapes agree")
    });
    group.finish();
    Ok(())
}

fn bench_preprocessing(
    criterion: &mut Criterion,
    section: &Dataset,
    features: &SparseMatrix,
) -> anyhow::Result<()> {
    let space = Space::of(section)?;
    let mut group = criterion.benchmark_group("preprocessing");
    bench_kernel(&mut group, "highly_variable_genes", || {
        highly_variable_genes(section.counts(), 1000)
    });
    bench_kernel(&mut group, "sparse_pca", || Pca::fit_sparse(features, COMPONENT_COUNT, Seed(0)));
    bench_kernel(&mut group, "spatial_neighbors", || space.nearest(6));
    group.finish();
    Ok(())
}

/// A trainable tensor of uniform random values, from the random stream `purpose`.
fn sample_tensor(purpose: &str, row_count: usize, column_count: usize) -> anyhow::Result<Tensor> {
    let variable = Init::Uniform(1.0).draw(
        (row_count, column_count),
        &mut Seed(0).rng(purpose),
        &Device::Cpu,
    )?;
    Ok(variable.as_tensor().clone())
}

/// Sets the throughput of the group's following benchmarks.
fn set_multiply_add_count(group: &mut BenchmarkGroup<WallTime>, count: usize) {
    group.throughput(Throughput::Elements(2 * count as u64));
}

/// Times `kernel` on a thread of rayon's pool, which excludes the cost of entering the pool.
fn bench_kernel<T>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    kernel: impl Fn() -> T + Sync,
) {
    group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
        bencher.iter_custom(|iteration_count| {
            rayon::scope(|_| {
                let start_time = Instant::now();
                (0..iteration_count).for_each(|_| drop(black_box(kernel())));
                start_time.elapsed()
            })
        });
    });
}
