//! UMAP compared with umap-learn.

use serde_json::json;
use tissuegraph::analysis::UmapParams;
use tissuegraph::data::Context;
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::jobs::retain_embedded_spots;
use tissuegraph::results::DomainKeys;

use super::Suite;
use crate::bench::{Bench, get_public_path, get_sample_path, time_fastest_call};

pub const SUITE: Suite = Suite {
    name: "umap",
    description: "UMAP of the default embedding, compared with umap-learn",
    is_quick: false,
    run,
};

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let path = bench
        .get_data_path()
        .or(get_public_path("domains/dlpfc_151673.h5ad").ok())
        .unwrap_or_else(get_sample_path);
    let (domains_path, umap_path) =
        (bench.get_scratch_path("umap-domains.h5ad"), bench.get_scratch_path("umap.h5ad"));
    bench.run_command("domains -k 7 --force --replace-keys", &[&path, &"-o", &domains_path])?;
    bench.run_command("trajectory --force --replace-keys", &[&domains_path, &"-o", &umap_path])?;
    let mut study = Study::open(&[&domains_path], &ReadOptions::default(), Needs::TABLES)?;
    let embedding = retain_embedded_spots(&mut study, &DomainKeys::default().embedding)?;
    let seconds =
        time_fastest_call(|| UmapParams::default().fit(embedding.view(), &Context::default()));
    bench.add_row(
        json!({ "spots": embedding.nrows(), "features": embedding.ncols(), "seconds": seconds }),
    );
    if !bench.options.no_peers {
        let mut peer =
            bench.run_peer("umap_learn", &["anndata umap-learn==0.6.1"], &[&umap_path])?;
        peer.json["speed-up"] = json!(peer.get_number("umap-learn seconds")? / seconds);
        bench.add_row(peer.json);
    }
    Ok(())
}
