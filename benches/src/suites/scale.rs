//! Suites on simulated sections.

use serde_json::json;
use tissuegraph::Labels;
use tissuegraph::clustering::ClusterParams;
use tissuegraph::data::{Context, Seed};
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::linalg::Pca;
use tissuegraph::metrics::Agreement;
use tissuegraph::preprocess::FeatureParams;

use super::Suite;
use super::settings::run_over_seeds;
use crate::bench::Bench;
use crate::simulator::{Assay, DOMAIN_COUNT, PANEL, RARE_DOMAIN_CODE, WHOLE_TRANSCRIPTOME};

pub const RARE_DOMAIN: Suite = Suite {
    name: "rare",
    description: "whether the default finds a domain of 0.5% of a million cells, in several tissues",
    is_quick: false,
    run: score_rare_domain,
};
pub const NETWORKS: Suite = Suite {
    name: "wide",
    description: "every domain method on simulated spots with 20,000 genes",
    is_quick: false,
    run: score_wide_section,
};
pub const BANKSY: Suite = Suite {
    name: "banksy",
    description: "the default compared with pybanksy, on simulated cells",
    is_quick: false,
    run: compare_with_banksy,
};

fn score_rare_domain(bench: &mut Bench) -> anyhow::Result<()> {
    for spot_count in bench.get_spot_counts(&[1_000_000]) {
        for tissue in 0..bench.options.seeds.unwrap_or(6) {
            PANEL.with_tissue_seed(tissue).write(
                spot_count,
                0,
                &bench.get_scratch_path("in.h5ad"),
            )?;
            let run = bench
                .run_command("domains in.h5ad -k 8 --truth label -o domains.h5ad --force", &[])?;
            bench.add_row(json!({
                "spots": spot_count,
                "tissue": tissue,
                "ARI": run.json["ari"],
                "ARI without positions": score_without_positions(PANEL.with_tissue_seed(tissue))?,
                "IoU of the rare domain": compute_rare_domain_iou(bench)?,
                "seconds": run.seconds,
                "peak MiB": run.peak_mib,
            }));
        }
    }
    Ok(())
}

/// The best intersection over union of a predicted domain with the rare one.
fn compute_rare_domain_iou(bench: &Bench) -> anyhow::Result<f64> {
    let study = Study::open(
        &[bench.get_scratch_path("domains.h5ad")],
        &ReadOptions::default(),
        Needs::TABLES,
    )?;
    let (truth, predicted) =
        (study.dataset().spots().labels("label")?, study.dataset().spots().labels("domain")?);
    let size = truth.group_rows()[RARE_DOMAIN_CODE as usize].len();
    let compute_iou = |spots: &Vec<usize>| {
        let intersection =
            spots.iter().filter(|&&spot| truth.codes()[spot] == Some(RARE_DOMAIN_CODE)).count();
        intersection as f64 / (spots.len() + size - intersection) as f64
    };
    Ok(predicted.group_rows().iter().map(compute_iou).fold(0.0, f64::max))
}

/// A non-spatial baseline: the ARI of a Gaussian mixture on principal components.
fn score_without_positions(assay: Assay) -> anyhow::Result<f64> {
    let section = assay.simulate_section(10_000, 0)?;
    let (_, x) = FeatureParams::default().fit(section.counts(), &Context::default());
    let components = Pca::fit_sparse(&x, 20, Seed(0)).project_sparse(&x);
    let clusters =
        ClusterParams::default().count(DOMAIN_COUNT).fit(components.view(), &Context::default())?;
    Ok(Agreement::between(
        &*section.spots().labels("label")?,
        &Labels::from_clusters(&clusters.labels),
    )?
    .ari)
}

/// Runs `domains` with each of the named options on a simulated section.
pub fn compare_options(
    bench: &mut Bench,
    (assay, spot_count): (Assay, usize),
    seed_count: u64,
    runs: &[(&str, &str)],
) -> anyhow::Result<()> {
    let path = bench.get_scratch_path("in.h5ad");
    for spot_count in bench.get_spot_counts(&[spot_count]) {
        assay.write(spot_count, 0, &path)?;
        for (_, options) in runs.iter().filter(|run| bench.is_selected(run.0)).collect::<Vec<_>>() {
            let mut row = run_over_seeds(bench, &path, options, seed_count)?;
            row["spots"] = json!(spot_count);
            bench.add_row(row);
        }
    }
    Ok(())
}

fn score_wide_section(bench: &mut Bench) -> anyhow::Result<()> {
    compare_options(
        bench,
        (WHOLE_TRANSCRIPTOME, 100_000),
        1,
        &[("default", ""), ("graphst", "--method graphst"), ("stcluster", "--method stcluster")],
    )?;
    bench
        .add_row(json!({ "ARI without positions": score_without_positions(WHOLE_TRANSCRIPTOME)? }));
    Ok(())
}

fn compare_with_banksy(bench: &mut Bench) -> anyhow::Result<()> {
    compare_options(bench, (PANEL, 100_000), 3, &[("default", "")])?;
    if bench.options.no_peers {
        return Ok(());
    }
    let peer = bench.run_peer(
        "banksy_domains",
        &["python=3.13", "pybanksy==1.3.5"],
        &[&bench.get_scratch_path("in.h5ad"), &DOMAIN_COUNT.to_string()],
    )?;
    bench.add_row(json!({ "program": "pybanksy", "ARI": peer.json["ari"], "seconds": peer.json["seconds"], "peak MiB": peer.peak_mib }));
    Ok(())
}
