//! Each format's reader compared with its usual one in Python.

use serde_json::json;

use super::Suite;
use crate::bench::{Bench, get_repository_path};

pub const SUITE: Suite = Suite {
    name: "readers",
    description: "100,000 spots in each format, compared with scanpy, anndata and pandas",
    is_quick: false,
    run,
};

const FORMATS: [&str; 11] = [
    "h5ad",
    "zarr2",
    "zarr3",
    "visium",
    "visium_hd",
    "xenium",
    "merscope",
    "cosmx",
    "slide_seq",
    "gem",
    "gef",
];
const PEER_PACKAGES: [&str; 1] = ["scanpy anndata>=0.14 zarr>=3 pyarrow pillow"];

/// tissuegraph's time is the whole process of `info`, which reads the counts and the positions. The peer's time
/// excludes Python's start-up and imports.
fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let directory = bench.get_data_path().unwrap_or_else(|| bench.get_scratch_path("formats"));
    if !directory.exists() {
        bench.run_peer("readers", &PEER_PACKAGES, &[&"generate", &directory])?;
    }
    let peers = match bench.options.no_peers {
        true => json!({}),
        false => bench.run_peer("readers", &PEER_PACKAGES, &[&"read", &directory])?.json,
    };
    let section = directory.join("h5ad");
    let mut rows = Vec::new();
    for format in FORMATS {
        let baseline =
            bench.run_command("info", &[&get_repository_path("fixtures/formats").join(format)])?;
        rows.push((
            format,
            baseline.peak_mib,
            bench.run_fastest_of(3, "info", &[&directory.join(format)])?,
        ));
    }
    // This is read last, because a child's peak memory includes that of its parent.
    let section = tissuegraph::io::read(section)?;
    let sparse_mib =
        (8 * (section.counts().nnz() + section.spot_count())) as f64 / f64::from(1 << 20);
    for (format, baseline_mib, measurement) in rows {
        let peer = peers[format].as_f64();
        bench.add_row(json!({
            "format": format,
            "seconds": measurement.seconds,
            "peer's seconds": peer,
            "speed-up": peer.map(|peer| peer / measurement.seconds),
            "peak MiB": measurement.peak_mib,
            "above baseline / sparse matrix size": (measurement.peak_mib - baseline_mib) / sparse_mib,
        }));
    }
    Ok(())
}
