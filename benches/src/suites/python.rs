//! The Python package beside the library calls that it makes.

use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::jobs::{DeconvolveJob, DenoiseJob, DomainsJob, MarkersJob};
use tissuegraph::models::graphst::GraphStParams;
use tissuegraph::workflows::markers::MarkerParams;
use tissuegraph::{CellTypes, Context, Domains};

use super::Suite;
use crate::bench::{Bench, get_repository_path};
use crate::simulator::{DOMAIN_COUNT, PANEL};

pub const SUITE: Suite = Suite {
    name: "python",
    description: "Python functions on an AnnData object, beside the same jobs on an open study",
    is_quick: false,
    run,
};

fn run(bench: &mut Bench) -> Result<()> {
    let [input, reference] = ["in.h5ad", "reference.h5ad"].map(|name| bench.get_scratch_path(name));
    let requirement = get_repository_path("").display().to_string();
    PANEL.with_single_cells().write(3000, 2, &reference)?;
    for spot_count in bench.get_spot_counts(&[100_000]) {
        PANEL.write(spot_count, 0, &input)?;
        for job in ["domains", "graphst", "deconvolve", "denoise", "markers"] {
            if !bench.is_selected(job) {
                continue;
            }
            // The two alternate, so that other load affects both.
            let (mut library_seconds, mut python_seconds) = (f64::INFINITY, f64::INFINITY);
            for _ in 0..bench.options.seeds.unwrap_or(3) {
                library_seconds = library_seconds.min(time_job(bench, job)?);
                let peer = bench.run_peer(
                    "python_package",
                    &[&requirement],
                    &[&job, &input, &reference],
                )?;
                python_seconds = python_seconds.min(peer.get_number("seconds")?);
            }
            bench.add_row(json!({
                "job": job,
                "spots": spot_count,
                "library, s": library_seconds,
                "Python, s": python_seconds,
                "ratio": python_seconds / library_seconds,
            }));
        }
    }
    Ok(())
}

/// The seconds of a job on a study whose dataset is already in memory.
fn time_job(bench: &Bench, job: &str) -> Result<f64> {
    let open =
        |name, needs| Study::open(&[bench.get_scratch_path(name)], &ReadOptions::default(), needs);
    let (mut study, reference) =
        (open("in.h5ad", Needs::SPATIAL)?, open("reference.h5ad", Needs::REFERENCE)?);
    let context = Context::default();
    let params = Domains::params().count(DOMAIN_COUNT);
    let start_time = Instant::now();
    match job {
        "domains" => drop(DomainsJob::new(params).run(&mut study, &context)?),
        "graphst" => drop(
            DomainsJob::new(params.method(GraphStParams::default())).run(&mut study, &context)?,
        ),
        "deconvolve" => {
            let job = DeconvolveJob::new(CellTypes::params("cell_type"));
            job.run(&mut study, reference.dataset().clone(), &context)?;
        }
        "denoise" => _ = DenoiseJob::default().run(&mut study, &context)?,
        _ => drop(
            MarkersJob::default()
                .params(MarkerParams::default().by("label"))
                .run(&study, &context)?,
        ),
    }
    Ok(start_time.elapsed().as_secs_f64())
}
