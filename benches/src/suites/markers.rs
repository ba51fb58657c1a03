//! Marker genes compared with scanpy.

use serde_json::json;
use tissuegraph::analysis::Markers;

use super::Suite;
use crate::bench::{Bench, get_public_path, get_sample_path, time_fastest_call};

pub const SUITE: Suite = Suite {
    name: "markers",
    description: "the rank-sum test, compared with scanpy's",
    is_quick: false,
    run,
};

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let path = bench
        .get_data_path()
        .or(get_public_path("domains/dlpfc_151673.h5ad").ok())
        .unwrap_or_else(get_sample_path);
    let (section, by) = (tissuegraph::io::read(&path)?, bench.options.truth.clone());
    let groups = section.spots().labels(&by)?;
    let seconds = time_fastest_call(|| Markers::rank_genes(&section, &groups, None));
    let table_path = bench.get_scratch_path("markers.csv");
    let command =
        bench.run_command("markers --force", &[&path, &"--by", &by, &"-o", &table_path])?;
    let (spot_count, gene_count) = section.counts().shape();
    bench.add_row(json!({ "spots": spot_count, "genes": gene_count, "test seconds": seconds, "command seconds": command.seconds }));
    if !bench.options.no_peers {
        let mut peer =
            bench.run_peer("scanpy_markers", &["scanpy==1.13.1"], &[&path, &by, &table_path])?;
        peer.json["speed-up"] = json!(peer.get_number("scanpy seconds")? / seconds);
        bench.add_row(peer.json);
    }
    Ok(())
}
