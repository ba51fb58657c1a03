//! The papers' methods compared with the GraphST package.

use serde_json::json;

use super::Suite;
use super::settings::run_over_seeds;
use crate::bench::Bench;

pub const SUITE: Suite = Suite {
    name: "papers",
    description: "whole commands compared with the training of the GraphST package",
    is_quick: false,
    run,
};

pub const GRAPHST_PACKAGES: [&str; 2] =
    ["torch scanpy scikit-misc pot tqdm", "--no-deps GraphST==1.1.1"];
/// The package's epochs take the same time, so this many are timed and extrapolated to its 600.
const TIMED_EPOCH_COUNT: &str = "30";
/// stCluster's reference implementation is not on PyPI. This is the measured ratio of its epoch time to the
/// package's.
const STCLUSTER_EPOCH_RATIO: f64 = 0.8;

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let section = bench.get_section_path();
    let mut seconds_per_epoch = f64::NAN;
    if !bench.options.no_peers {
        let package = bench.run_peer(
            "graphst_domains",
            &GRAPHST_PACKAGES,
            &[&section, &TIMED_EPOCH_COUNT],
        )?;
        seconds_per_epoch = package.get_number("seconds_per_epoch")?;
        let program = format!("GraphST 1.1.1, {TIMED_EPOCH_COUNT} epochs scaled to 600");
        bench.add_row(
            json!({ "program": program, "seconds": 600.0 * seconds_per_epoch, "peak MiB": package.peak_mib }),
        );
    }
    let runs = [
        ("graphst", "--method graphst --refine 50", 10, 600.0 * seconds_per_epoch),
        // Without early stopping, both programs run 1,000 epochs.
        (
            "stcluster",
            "--method stcluster --set stop_share=0",
            1,
            1000.0 * STCLUSTER_EPOCH_RATIO * seconds_per_epoch,
        ),
        ("default", "", 5, 600.0 * seconds_per_epoch),
    ];
    for (method, options, seed_count, peer_seconds) in runs {
        if bench.is_selected(method) {
            let mut row = run_over_seeds(bench, &section, options, seed_count)?;
            row["speed-up"] = json!(row["seconds"].as_f64().map(|seconds| peer_seconds / seconds));
            bench.add_row(row);
        }
    }
    Ok(())
}
