//! Every job, timed as a whole command and as its main library call.

use anyhow::Result;
use serde_json::{Value, json};
use tissuegraph::clustering::ClusterMethod;
use tissuegraph::data::Seed;
use tissuegraph::io::{Export, Info, Needs, OutputFile, ReadOptions, Study};
use tissuegraph::jobs::retain_embedded_spots;
use tissuegraph::ndarray::Array2;
use tissuegraph::report::{PlotParams, ReportParams};
use tissuegraph::results::DomainKeys;
use tissuegraph::workflows::align::AlignMethod;
use tissuegraph::workflows::cohort;
use tissuegraph::workflows::denoise::DenoiseParams;
use tissuegraph::workflows::domains::{DomainMethod, DomainModel, PartitionParams, Scores};
use tissuegraph::workflows::markers::MarkerParams;
use tissuegraph::workflows::summarize::SummaryParams;
use tissuegraph::workflows::trajectory::TrajectoryParams;
use tissuegraph::{CellTypes, Domains};

use super::Suite;
use crate::bench::{Bench, time_fastest_call};
use crate::simulator::{ARRAY, Assay, DOMAIN_COUNT, PANEL};

pub const SUITE: Suite = Suite {
    name: "jobs",
    description: "every command and its library call, on simulated sections",
    is_quick: true,
    run,
};

/// No parameter was tuned on this tissue.
const TISSUE_SEED: u64 = 100;

struct Job {
    name: &'static str,
    /// The command's arguments. It reads the section or the output of `domains`.
    command_line: &'static str,
    /// The key of the accuracy score in the command's JSON.
    score: Option<&'static str>,
    /// Opens the inputs, and returns the seconds of the library call alone.
    time_library_call: fn(&Bench) -> Result<f64>,
}

/// These take minutes, so they run only when they are named.
const SLOW_JOBS: [&str; 2] = ["graphst", "stcluster"];

const JOBS: &[Job] = &[
    Job {
        name: "domains",
        command_line: "domains in.h5ad -k 8 --truth label --save-model model -o domains.h5ad",
        score: Some("ari"),
        time_library_call: |bench| time_domains(bench, "parcel"),
    },
    Job {
        name: "graphst",
        command_line: "domains in.h5ad -k 8 --truth label --method graphst -o out.h5ad",
        score: Some("ari"),
        time_library_call: |bench| time_domains(bench, "graphst"),
    },
    Job {
        name: "stcluster",
        command_line: "domains in.h5ad -k 8 --truth label --method stcluster -o out.h5ad",
        score: Some("ari"),
        time_library_call: |bench| time_domains(bench, "stcluster"),
    },
    Job {
        name: "cluster",
        command_line: "cluster domains.h5ad -k 8 --truth label --key other -o out.h5ad",
        score: Some("ari"),
        time_library_call: |bench| {
            let (study, embedding) = open_embedded(bench)?;
            let params =
                PartitionParams::default().count(DOMAIN_COUNT).cluster(ClusterMethod::Consensus);
            time_fallible_call(|| params.fit(study.dataset(), embedding.view()))
        },
    },
    Job {
        name: "apply",
        command_line: "apply model other.h5ad --truth label -o out.h5ad",
        score: Some("ari"),
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["other.h5ad"], Needs::SPATIAL)?;
            let model = DomainModel::load(bench.get_scratch_path("model"))?;
            time_fallible_call(|| model.apply(study.dataset()))
        },
    },
    Job {
        name: "draw",
        command_line: "draw in.h5ad --spots 2000 -o out.h5ad",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["in.h5ad"], Needs::SPATIAL)?;
            time_fallible_call(|| cohort::draw(study.dataset(), 2000, Seed(0)))
        },
    },
    Job {
        name: "align",
        command_line: "align in.h5ad other.h5ad --truth label -o out.h5ad",
        score: Some("agreement"),
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["in.h5ad", "other.h5ad"], Needs::SPATIAL)?;
            time_fallible_call(|| AlignMethod::default().fit(study.dataset()))
        },
    },
    Job {
        name: "deconvolve",
        command_line: "deconvolve in.h5ad --reference reference.h5ad --label cell_type -o out.h5ad",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["in.h5ad"], Needs::COUNTS)?;
            let reference = open_scratch_study(bench, &["reference.h5ad"], Needs::REFERENCE)?;
            time_fallible_call(|| {
                CellTypes::params("cell_type").fit(study.dataset(), reference.dataset())
            })
        },
    },
    Job {
        name: "denoise",
        command_line: "denoise in.h5ad -o out.h5ad",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["in.h5ad"], Needs::SPATIAL)?;
            time_fallible_call(|| DenoiseParams::default().fit(study.dataset()))
        },
    },
    Job {
        name: "markers",
        command_line: "markers domains.h5ad -o out.csv",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["domains.h5ad"], Needs::COUNTS)?;
            time_fallible_call(|| MarkerParams::default().fit(study.dataset(), &[]))
        },
    },
    Job {
        name: "summarize",
        command_line: "summarize domains.h5ad -o summary",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["domains.h5ad"], Needs::COUNTS)?;
            time_fallible_call(|| SummaryParams::default().fit(study.dataset(), None))
        },
    },
    Job {
        name: "trajectory",
        command_line: "trajectory domains.h5ad -o out.h5ad",
        score: None,
        time_library_call: |bench| {
            let (study, embedding) = open_embedded(bench)?;
            let params = TrajectoryParams::default().by("domain");
            time_fallible_call(|| {
                params.fit(study.dataset(), Some(("embedding", embedding.view())))
            })
        },
    },
    Job {
        name: "score",
        command_line: "score domains.h5ad --truth label",
        score: None,
        time_library_call: |bench| {
            let (study, embedding) = open_embedded(bench)?;
            let section = study.dataset();
            let (predicted, truth) =
                (section.spots().labels("domain")?, section.spots().labels("label")?);
            time_fallible_call(|| {
                Scores::new(&predicted, section, Some(embedding.view()), Some(&truth), Seed(0))
            })
        },
    },
    Job {
        name: "plot",
        command_line: "plot domains.h5ad --color domain -o out.png",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["domains.h5ad"], Needs::TABLES)?;
            time_fallible_call(|| PlotParams::default().draw(&study).map(|figure| figure.to_png()))
        },
    },
    Job {
        name: "report",
        command_line: "report domains.h5ad -o out.html",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["domains.h5ad"], Needs::SPATIAL)?;
            time_fallible_call(|| ReportParams::default().render(&study))
        },
    },
    Job {
        name: "export",
        command_line: "export domains.h5ad -o out.csv",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["domains.h5ad"], Needs::TABLES)?;
            let output = OutputFile::new(bench.get_scratch_path("out.csv"), true, &[])?;
            time_fallible_call(|| study.export(&Export::default(), &output))
        },
    },
    Job {
        name: "convert",
        command_line: "convert in.h5ad -o out.h5ad",
        score: None,
        time_library_call: |bench| {
            let study = open_scratch_study(bench, &["in.h5ad"], Needs::TABLES)?;
            let output = OutputFile::new(bench.get_scratch_path("out.h5ad"), true, &[])?;
            time_fallible_call(|| study.write(&output))
        },
    },
    Job {
        name: "info",
        command_line: "info in.h5ad",
        score: None,
        time_library_call: |bench| {
            time_fallible_call(|| {
                Info::of(&[bench.get_scratch_path("in.h5ad")], &ReadOptions::default())
            })
        },
    },
];

/// A Visium-like section, and a panel of each size in `--spots`.
fn run(bench: &mut Bench) -> Result<()> {
    let panels = bench.get_spot_counts(&[20_000]).into_iter().map(|spot_count| (PANEL, spot_count));
    for (assay, spot_count) in [(ARRAY, 4000)].into_iter().chain(panels) {
        measure_all(bench, assay.with_tissue_seed(TISSUE_SEED), spot_count)?
            .into_iter()
            .for_each(|row| bench.add_row(row));
    }
    Ok(())
}

fn measure_all(bench: &Bench, assay: Assay, spot_count: usize) -> Result<Vec<Value>> {
    assay.write(spot_count, 0, &bench.get_scratch_path("in.h5ad"))?;
    assay.write(spot_count, 1, &bench.get_scratch_path("other.h5ad"))?;
    assay.with_single_cells().write(3000, 2, &bench.get_scratch_path("reference.h5ad"))?;
    let is_selected = |job: &&Job| match bench.options.method.is_empty() {
        true => !SLOW_JOBS.contains(&job.name),
        false => job.name == JOBS[0].name || bench.is_selected(job.name),
    };
    let jobs: Vec<&Job> = JOBS.iter().filter(is_selected).collect();
    // The commands run first, because a child's peak memory includes what this process holds.
    let mut rows = Vec::new();
    for job in &jobs {
        let force = if job.command_line.contains(" -o ") { "--force" } else { "" };
        let run = bench.run_fastest_of(
            bench.options.seeds.unwrap_or(2),
            &format!("{} {force}", job.command_line),
            &[],
        )?;
        rows.push(json!({
            "job": job.name,
            "spots": spot_count,
            "genes": assay.gene_count(),
            "score": job.score.map(|key| anyhow::Ok(format!("{key} {:.3}", run.get_number(key)?))).transpose()?,
            "peak MiB": run.peak_mib,
            "command, s": run.seconds,
        }));
    }
    for (job, row) in jobs.iter().zip(&mut rows) {
        row["library, s"] = json!((job.time_library_call)(bench)?);
    }
    Ok(rows)
}

fn open_scratch_study(bench: &Bench, names: &[&str], needs: Needs) -> Result<Study> {
    let paths: Vec<_> = names.iter().map(|name| bench.get_scratch_path(name)).collect();
    Ok(Study::open(&paths, &ReadOptions::default(), needs)?)
}

fn open_embedded(bench: &Bench) -> Result<(Study, Array2<f32>)> {
    let mut study = open_scratch_study(bench, &["domains.h5ad"], Needs::TABLES)?;
    let embedding = retain_embedded_spots(&mut study, &DomainKeys::default().embedding)?;
    Ok((study, embedding))
}

fn time_domains(bench: &Bench, method: &str) -> Result<f64> {
    let study = open_scratch_study(bench, &["in.h5ad"], Needs::SPATIAL)?;
    let params = Domains::params()
        .count(DOMAIN_COUNT)
        .method(DomainMethod::from_name(method).unwrap_or_default());
    time_fallible_call(|| params.fit(study.dataset()))
}

/// The seconds of a call that must succeed.
fn time_fallible_call<T, E: Into<anyhow::Error>>(
    mut function: impl FnMut() -> Result<T, E>,
) -> Result<f64> {
    let mut failure = None;
    let seconds = time_fastest_call(|| function().map_err(|error| failure = Some(error.into())));
    failure.map_or(Ok(seconds), Err)
}
