//! The accuracy of domain methods against annotations: built-in methods, an external embedder, labels or a program.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tissuegraph::workflows::domains::{DomainMethod, Embedder};
use tissuegraph::{Domains, data::DeviceKind};

use super::Suite;
use super::settings::{count_true_domains, run_over_seeds};
use crate::autoencoder::Autoencoder;
use crate::bench::{
    Bench, compute_mean_and_sd, get_public_path, get_repository_path, get_sample_path,
};
use crate::process::measure;

pub const SUITE: Suite = Suite {
    name: "accuracy",
    description: "every --method on every labelled section of a directory, with the true count",
    is_quick: true,
    run,
};

const DEFAULT_SEED_COUNT: u64 = 5;
/// The embedder of the `own_model` example, which `--method autoencoder` selects.
const EXAMPLE_EMBEDDER: Autoencoder = Autoencoder { epoch_count: 300 };

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let mut methods = bench.options.method.clone();
    if methods.is_empty() {
        // The networks take minutes over seeds, so they run only when they are named.
        methods = vec![DomainMethod::NAMES[0].into()];
    }
    let sections = list_sections(bench)?;
    for method in methods {
        let mut rows = Vec::new();
        for (name, path) in &sections {
            let mut row = json!({ "section": name, "method": method });
            let measurements = match method == EXAMPLE_EMBEDDER.name() {
                true => benchmark_embedder(bench, path, EXAMPLE_EMBEDDER)?,
                false => {
                    run_over_seeds(bench, path, &format!("--method {method}"), DEFAULT_SEED_COUNT)?
                }
            };
            for key in ["seeds", "ARI", "SD", "seconds"] {
                row[key] = measurements[key].clone();
            }
            rows.push(row);
        }
        add_rows_with_mean(bench, rows);
    }
    if let Some(directory) = bench.options.labels.as_ref().map(get_repository_path) {
        let build_row = |(name, path): &(String, PathBuf)| {
            Ok(
                json!({ "section": name, "method": "your labels", "ARI": score_labels(bench, path, &directory.join(format!("{name}.csv")))? }),
            )
        };
        let rows = sections.iter().map(build_row).collect::<anyhow::Result<_>>()?;
        add_rows_with_mean(bench, rows);
    }
    if let Some(program) = bench.options.program.as_ref().map(get_repository_path) {
        let rows = sections
            .iter()
            .map(|(name, path)| run_program(bench, &program, name, path))
            .collect::<anyhow::Result<_>>()?;
        add_rows_with_mean(bench, rows);
    }
    Ok(())
}

/// Scores an embedder that the command does not have. Its seconds cover the fit alone, without reading or writing.
fn benchmark_embedder(
    bench: &Bench,
    path: &Path,
    embedder: impl Embedder,
) -> anyhow::Result<Value> {
    let section = tissuegraph::io::read(path)?;
    let truth = section.spots().labels(&bench.options.truth)?;
    let device: DeviceKind = serde_json::from_value(json!(bench.options.device))?;
    let entry =
        Domains::params().embedder(embedder).count(count_true_domains(bench, path)?).benchmark(
            &section,
            &truth,
            bench.options.seeds.unwrap_or(DEFAULT_SEED_COUNT).max(1),
            &tissuegraph::Context::default().device(device),
        )?;
    Ok(
        json!({ "seeds": entry.seed_count, "ARI": entry.mean_ari, "SD": entry.ari_sd, "seconds": entry.mean_seconds }),
    )
}

/// The row of an external program, which is called as `PROGRAM SECTION COUNT SEED OUT.csv`.
fn run_program(bench: &Bench, program: &Path, name: &str, section: &Path) -> anyhow::Result<Value> {
    let (count, labels) =
        (count_true_domains(bench, section)?.to_string(), bench.get_scratch_path("labels.csv"));
    let (mut scores, mut seconds) = (Vec::new(), Vec::new());
    for seed in 0..bench.options.seeds.unwrap_or(DEFAULT_SEED_COUNT).max(1) {
        seconds.push(
            measure(
                Command::new(program).arg(section).args([&count, &seed.to_string()]).arg(&labels),
            )?
            .seconds,
        );
        scores.push(score_labels(bench, section, &labels)?);
        std::fs::remove_file(&labels)?;
    }
    let ((ari, sd), (seconds, _)) = (compute_mean_and_sd(&scores), compute_mean_and_sd(&seconds));
    Ok(
        json!({ "section": name, "method": "your program", "seeds": scores.len(), "ARI": ari, "SD": sd, "seconds": seconds }),
    )
}

fn score_labels(bench: &Bench, section: &Path, labels: &Path) -> anyhow::Result<f64> {
    bench
        .run_command("score", &[&section, &"--labels", &labels, &"--truth", &bench.options.truth])?
        .get_number("ari")
}

/// The names and paths of the `.h5ad` files in the directory of `--data`, or of that one file.
pub fn list_sections(bench: &Bench) -> anyhow::Result<Vec<(String, PathBuf)>> {
    let data_path = bench
        .get_data_path()
        .or_else(|| get_public_path("domains").ok())
        .unwrap_or_else(get_sample_path);
    let mut paths = vec![data_path.clone()];
    if data_path.is_dir() {
        paths =
            data_path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<_>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "h5ad"));
        paths.sort();
    }
    ensure!(!paths.is_empty(), "{} has no .h5ad file", data_path.display());
    let attach_name = |path: PathBuf| {
        Ok((path.file_stem().context("a file has no name")?.to_string_lossy().into_owned(), path))
    };
    paths.into_iter().map(attach_name).collect()
}

/// Adds the sections' rows, and one with the mean of each measurement.
pub fn add_rows_with_mean(bench: &mut Bench, rows: Vec<Value>) {
    let mut mean = rows[0].clone();
    for (key, value) in mean.as_object_mut().into_iter().flatten().filter(|field| field.1.is_f64())
    {
        let values: Vec<f64> = rows.iter().filter_map(|row| row[key].as_f64()).collect();
        *value = json!(compute_mean_and_sd(&values).0);
    }
    mean["section"] = json!("mean");
    rows.into_iter().chain([mean]).for_each(|row| bench.add_row(row));
}
