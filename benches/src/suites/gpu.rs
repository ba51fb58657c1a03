//! The networks on a device, compared with PyTorch.

use serde_json::json;

use super::Suite;
use super::settings::run_over_seeds;
use crate::bench::Bench;
use crate::simulator::WHOLE_TRANSCRIPTOME;

pub const SUITE: Suite = Suite {
    name: "gpu",
    description: "full-batch GraphST on --device, compared with its dense formulas in PyTorch",
    is_quick: false,
    run,
};

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let (spot_count, path) =
        (bench.get_spot_counts(&[100_000])[0], bench.get_scratch_path("in.h5ad"));
    WHOLE_TRANSCRIPTOME.write(spot_count, 0, &path)?;
    // The run without epochs shows what reading, clustering and writing cost.
    for epochs in [0, 600] {
        let row = run_over_seeds(
            bench,
            &path,
            &format!("--method graphst --set batch={spot_count} --epochs {epochs}"),
            1,
        )?;
        bench.add_row(row);
    }
    if !bench.options.no_peers {
        let peer = bench.run_peer(
            "dense_graphst",
            &["torch"],
            &[&bench.options.device, &spot_count.to_string()],
        )?;
        let seconds = 600.0 * peer.get_number("seconds_per_epoch")?;
        bench.add_row(json!({ "program": "dense PyTorch, scaled to 600 epochs", "spots": peer.json["spots"], "seconds": seconds }));
    }
    Ok(())
}
