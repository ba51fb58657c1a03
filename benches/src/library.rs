//! Criterion benchmarks of each job's library call, on a small simulated section in memory.

use std::fmt::Debug;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use tissuegraph::clustering::ClusterMethod;
use tissuegraph::data::Layout;
use tissuegraph::models::graphst::GraphStParams;
use tissuegraph::models::stcluster::StClusterParams;
use tissuegraph::ndarray::array;
use tissuegraph::workflows::align::AlignMethod;
use tissuegraph::workflows::denoise::DenoiseParams;
use tissuegraph::workflows::domains::PartitionParams;
use tissuegraph::workflows::markers::MarkerParams;
use tissuegraph::workflows::summarize::SummaryParams;
use tissuegraph::workflows::trajectory::TrajectoryParams;
use tissuegraph::{CellTypes, Dataset, Domains, Labels};
use tissuegraph_benches::simulator::{DOMAIN_COUNT, PANEL};

const SPOT_COUNT: usize = 2000;
/// All epochs of a network cost the same, so a few suffice to detect a change.
const EPOCH_COUNT: usize = 5;

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let section = PANEL.simulate_section(SPOT_COUNT, 0)?;
    let other_section = PANEL.simulate_section(SPOT_COUNT, 1)?;
    let reference = PANEL.simulate_section(SPOT_COUNT, 2)?;
    let serial_pair = split_into_serial_pair(&section)?;
    let default_params = Domains::params().count(DOMAIN_COUNT);
    let domains = default_params.fit(&section)?;

    let mut group = criterion.benchmark_group("library");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(SPOT_COUNT as u64));
    bench_call(&mut group, "domains", || default_params.fit(&section));
    let params = default_params.clone().method(GraphStParams::default().epochs(EPOCH_COUNT));
    bench_call(&mut group, "domains_graphst", || params.fit(&section));
    let params = default_params.clone().method(StClusterParams::default().epochs(EPOCH_COUNT));
    bench_call(&mut group, "domains_stcluster", || params.fit(&section));
    let params = PartitionParams::default().count(DOMAIN_COUNT).cluster(ClusterMethod::Consensus);
    bench_call(&mut group, "cluster", || params.fit(&section, domains.embedding()));
    bench_call(&mut group, "apply", || domains.model().apply(&other_section));
    bench_call(&mut group, "align", || AlignMethod::default().fit(&serial_pair));
    bench_call(&mut group, "deconvolve", || {
        CellTypes::params("cell_type").fit(&section, &reference)
    });
    bench_call(&mut group, "denoise", || DenoiseParams::default().fit(&section));
    bench_call(&mut group, "markers", || MarkerParams::default().by("label").fit(&section, &[]));
    bench_call(&mut group, "summarize", || {
        SummaryParams::default().by("label").fit(&section, None)
    });
    let params = TrajectoryParams::default().by("label");
    bench_call(&mut group, "trajectory", || {
        params.fit(&section, Some(("embedding", domains.embedding())))
    });
    group.finish();
    criterion.final_summary();
    Ok(())
}

/// Assigns every other spot to a second sample, which is rotated.
fn split_into_serial_pair(section: &Dataset) -> anyhow::Result<Dataset> {
    let mut positions = section.positions()?.to_owned();
    for mut position in positions.outer_iter_mut().skip(1).step_by(2) {
        let rotated = position.dot(&array![[0.8, 0.6], [-0.6, 0.8]]);
        position.assign(&rotated);
    }
    let samples = Labels::from_clusters(&Vec::from_iter((0..2).cycle().take(positions.nrows())));
    Ok(section.clone().with_positions(positions)?.with_samples(samples, Layout::Separate)?)
}

/// Panics if `call` fails, so that an error is never timed as a fast result.
fn bench_call<T, E: Debug>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    call: impl Fn() -> Result<T, E>,
) {
    group.bench_function(name, |bencher| bencher.iter(|| call().expect(name)));
}
