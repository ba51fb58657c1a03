//! Progress and notes on standard error, and the summary on standard output.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;
use tissuegraph::data::{Cancelled, Note, Progress};
use tissuegraph::io::{OutputFile, Study};

pub struct Console {
    quiet: bool,
    json: bool,
    /// Draws nothing unless standard error is a terminal.
    progress_bar: ProgressBar,
    start_time: Instant,
}

impl Console {
    pub fn new(quiet: bool, json: bool) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")
            .expect("a valid template");
        let progress_bar = if quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        Self {
            quiet,
            json,
            progress_bar: progress_bar.with_style(style),
            start_time: Instant::now(),
        }
    }

    /// The context of a library call that reports to this console.
    pub fn create_context(&self, seed: u64) -> tissuegraph::Context<'_> {
        tissuegraph::Context::default().seed(seed).progress(self)
    }

    /// Removes the progress bar.
    pub fn clear_progress(&self) {
        self.progress_bar.finish_and_clear();
    }

    /// Prints a summary, whose text ends in a line break.
    pub fn print_summary(&self, summary: &(impl Serialize + Display)) -> anyhow::Result<()> {
        self.print(serde_json::to_value(summary)?, summary.to_string())
    }

    /// Prints the summary of a job on a study, with the excluded spots and the output paths.
    pub fn print_outcome(
        &self,
        study: &Study,
        summary: &(impl Serialize + Display),
        output_paths: &[&Path],
    ) -> anyhow::Result<()> {
        let output_paths: Vec<String> =
            output_paths.iter().map(|path| path.display().to_string()).collect();
        let seconds = self.start_time.elapsed().as_secs_f64();
        let mut object = serde_json::to_value(summary)?;
        for (key, value) in [
            ("input", json!(study.usage())),
            ("written", json!(output_paths)),
            ("seconds", json!(seconds)),
        ] {
            object[key] = value;
        }
        let exclusions = study
            .usage()
            .exclusions
            .iter()
            .map(|group| format!("Left out: {} {}\n", group.spot_count, group.reason));
        let exclusions: String = exclusions.collect();
        self.print(
            object,
            format!("{summary}{exclusions}Wrote {} in {seconds:.1} s\n", output_paths.join(", ")),
        )
    }

    fn print(&self, object: serde_json::Value, text: String) -> anyhow::Result<()> {
        self.clear_progress();
        match (self.json, self.quiet) {
            (true, _) => write_stdout(format!("{object}\n").as_bytes()),
            (false, false) => write_stdout(text.as_bytes()),
            (false, true) => Ok(()),
        }
    }
}

/// Writes to standard output. A broken pipe, as caused by `head`, is not an error.
pub fn write_stdout(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

impl Progress for Console {
    fn begin(&self, stage: &str, steps: usize) {
        self.progress_bar.set_message(stage.to_owned());
        self.progress_bar.set_length(steps as u64);
        self.progress_bar.reset();
    }

    fn advance(&self) -> Result<(), Cancelled> {
        self.progress_bar.inc(1);
        Ok(())
    }

    fn note(&self, note: Note) {
        if !self.quiet {
            let message = crate::hints::format_note(&note);
            // A failure to write to standard error does not stop the job.
            self.progress_bar.suspend(|| writeln!(io::stderr(), "note: {message}")).ok();
        }
    }
}

/// The summary of a command that only writes what it has read.
#[derive(Serialize)]
pub struct WriteSummary {
    #[serde(rename = "spots")]
    spot_count: usize,
    written: [String; 1],
}

impl WriteSummary {
    pub fn new(spot_count: usize, output: &OutputFile) -> Self {
        Self { spot_count, written: [output.path().display().to_string()] }
    }
}

impl Display for WriteSummary {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(formatter, "Wrote {} spots to {}", self.spot_count, self.written[0])
    }
}

/// The empty summary of a job whose only result is a file.
#[derive(Serialize)]
pub struct NoSummary {}

impl Display for NoSummary {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
        Ok(())
    }
}
