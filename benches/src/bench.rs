//! The state that all suites share: options, data paths, the command, the peers and the result table.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::Parser;
use serde_json::Value;
use tempfile::TempDir;

use crate::environment::prepare_environment;
use crate::process::{Measurement, measure};
use crate::table;

/// Accuracy, time and memory of tissuegraph. Each suite prints a table and writes it as JSON.
#[derive(Parser)]
pub struct Options {
    /// The suites to run; an unknown name lists them [default: the quick ones]
    pub suites: Vec<String>,
    /// A labelled section, or a directory of them [default: depends on the suite]
    #[arg(long, value_name = "PATH")]
    pub data: Option<PathBuf>,
    /// The column with the true domains
    #[arg(long, default_value = "label")]
    pub truth: String,
    /// The number of seeds to average over, or of runs to take the fastest of [default: depends on the suite]
    #[arg(long)]
    pub seeds: Option<u64>,
    /// The methods or jobs to run [default: depends on the suite]
    #[arg(long, value_delimiter = ',')]
    pub method: Vec<String>,
    /// A variant of the method to run: settings as NAME=VALUE, with spaces between them
    #[arg(long, value_name = "SETTINGS")]
    pub vary: Vec<String>,
    /// A directory with a table NAME.csv of barcodes and labels for each section, to be scored too
    #[arg(long, value_name = "DIRECTORY")]
    pub labels: Option<PathBuf>,
    /// An external method to benchmark too, called as PROGRAM SECTION COUNT SEED OUT.csv
    #[arg(long, value_name = "PROGRAM")]
    pub program: Option<PathBuf>,
    /// The spot counts of the simulated sections [default: depends on the suite]
    #[arg(long, value_delimiter = ',')]
    pub spots: Vec<usize>,
    /// The device that trains networks
    #[arg(long, default_value = "cpu")]
    pub device: String,
    /// Skip the peer programs
    #[arg(long)]
    pub no_peers: bool,
    /// Passed by `cargo bench`, but not by `cargo test --all-targets`.
    #[arg(long, hide = true)]
    pub bench: bool,
}

pub struct Bench {
    pub options: Options,
    binary: PathBuf,
    scratch: TempDir,
    rows: Vec<Value>,
}

/// Resolves `path` relative to the repository root.
pub fn get_repository_path(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// The demo's section.
pub fn get_sample_path() -> PathBuf {
    get_repository_path("crates/cli/sample/dlpfc_151673.h5ad")
}

/// A file of the public data sets that `TISSUEGRAPH_DATA` points to.
pub fn get_public_path(name: &str) -> anyhow::Result<PathBuf> {
    let directory = std::env::var_os("TISSUEGRAPH_DATA").context(
        "this suite needs TISSUEGRAPH_DATA to name the directory of the public data sets",
    )?;
    Ok(get_repository_path(directory).join(name))
}

/// Calls `function` repeatedly for half a second, at least once, and returns the minimum seconds of a call.
pub fn time_fastest_call<T>(mut function: impl FnMut() -> T) -> f64 {
    let (start_time, mut min_seconds) = (Instant::now(), f64::INFINITY);
    while min_seconds.is_infinite() || start_time.elapsed() < Duration::from_millis(500) {
        let call_start = Instant::now();
        std::hint::black_box(function());
        min_seconds = min_seconds.min(call_start.elapsed().as_secs_f64());
    }
    min_seconds
}

/// The mean and the standard deviation, which is NaN for one value.
pub fn compute_mean_and_sd(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (
        mean,
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
            / (values.len() as f64 - 1.0))
            .sqrt(),
    )
}

impl Bench {
    /// Builds the command, unless `TISSUEGRAPH_BIN` names one.
    pub fn new(options: Options) -> anyhow::Result<Self> {
        let binary = match std::env::var_os("TISSUEGRAPH_BIN") {
            Some(binary) => binary.into(),
            None => {
                let features = if options.device == "cpu" { "" } else { &options.device };
                let build = [
                    "build",
                    "--quiet",
                    "--release",
                    "--bin",
                    "tissuegraph",
                    "--features",
                    features,
                ];
                measure(
                    Command::new(env!("CARGO")).args(build).current_dir(get_repository_path("")),
                )?;
                get_release_directory().join("tissuegraph")
            }
        };
        Ok(Self { options, binary, scratch: tempfile::tempdir()?, rows: Vec::new() })
    }

    /// The path of `--data`, resolved relative to the repository root.
    pub fn get_data_path(&self) -> Option<PathBuf> {
        self.options.data.as_ref().map(get_repository_path)
    }

    /// Whether `--method` is empty or includes `method`.
    pub fn is_selected(&self, method: &str) -> bool {
        self.options.method.is_empty()
            || self.options.method.iter().any(|selected| selected == method)
    }

    /// The values of `--spots`, or `defaults` if there are none.
    pub fn get_spot_counts(&self, defaults: &[usize]) -> Vec<usize> {
        if self.options.spots.is_empty() { defaults.to_vec() } else { self.options.spots.clone() }
    }

    /// The section of `--data`, or else DLPFC 151673 of the public data, or else the demo's part of it.
    pub fn get_section_path(&self) -> PathBuf {
        self.get_data_path()
            .or_else(|| get_public_path("domains/dlpfc_151673.h5ad").ok())
            .unwrap_or_else(get_sample_path)
    }

    /// A path in a temporary directory that is removed when the benchmarks end.
    pub fn get_scratch_path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Runs `tissuegraph COMMAND_LINE ARGUMENTS… --json --quiet` in the scratch directory.
    pub fn run_command(
        &self,
        command_line: &str,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> anyhow::Result<Measurement> {
        let mut command = Command::new(&self.binary);
        measure(
            command
                .args(command_line.split_whitespace())
                .args(arguments)
                .args(["--json", "--quiet"])
                .current_dir(self.scratch.path()),
        )
    }

    /// The fastest of `run_count` runs of [`run_command`](Self::run_command), which is the least affected by other
    /// load.
    pub fn run_fastest_of(
        &self,
        run_count: u64,
        command_line: &str,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> anyhow::Result<Measurement> {
        let run = || {
            // Overwriting a large output would add the time of deleting it.
            std::fs::remove_file(self.get_scratch_path("out.h5ad")).ok();
            self.run_command(command_line, arguments)
        };
        (1..run_count).try_fold(run()?, |fastest_run, _| {
            run().map(|next| if next.seconds < fastest_run.seconds { next } else { fastest_run })
        })
    }

    /// Runs `peers/SCRIPT.py`, whose last line of output is JSON, in an environment of its own with
    /// `installs` (see [`prepare_environment`]). `TISSUEGRAPH_PYTHON` names an interpreter to use instead.
    pub fn run_peer(
        &self,
        script: &str,
        installs: &[&str],
        arguments: &[&dyn AsRef<OsStr>],
    ) -> anyhow::Result<Measurement> {
        let python = match std::env::var_os("TISSUEGRAPH_PYTHON") {
            Some(python) => python.into(),
            None => {
                prepare_environment(&get_release_directory().join("peers").join(script), installs)?
            }
        };
        measure(
            Command::new(python)
                .arg(get_repository_path(format!("benches/peers/{script}.py")))
                .args(arguments),
        )
    }

    /// Adds a row, a JSON object, to the suite's table.
    pub fn add_row(&mut self, row: Value) {
        self.rows.push(row);
    }

    /// Prints the table and writes it as JSON.
    pub fn write_results(&mut self, suite: &str) -> anyhow::Result<()> {
        let (rows, path) = (
            std::mem::take(&mut self.rows),
            get_release_directory().join(format!("bench-{suite}.json")),
        );
        std::fs::write(&path, serde_json::to_string_pretty(&rows)?)?;
        println!("{}\nAs JSON: {}", table::render_tables(&rows), path.display());
        Ok(())
    }
}

/// `target/release`, wherever Cargo keeps it.
fn get_release_directory() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release")
}
