//! A temporary working directory for the command, with its inputs.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use tissuegraph::io::{OutputFile, Study};
use tissuegraph::{Dataset, Labels};

pub struct TestDirectory(TempDir);

impl TestDirectory {
    /// A directory with three simulated stripes in `stripes.h5ad`.
    pub fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        directory.write_dataset("stripes.h5ad", tissuegraph_fixtures::simulate_stripes(3, 0));
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_dataset(&self, name: &str, dataset: Dataset) {
        Study::from_dataset(dataset)
            .write(&OutputFile::new(self.get_path(name), true, &[]).unwrap())
            .unwrap();
    }

    /// Copies a file here.
    pub fn copy_from(&self, name: &str, from: impl AsRef<Path>) {
        std::fs::write(self.get_path(name), std::fs::read(from).unwrap()).unwrap();
    }

    pub fn run(&self, command_line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tissuegraph"));
        command.args(command_line.split_whitespace()).current_dir(self.0.path()).output().unwrap()
    }

    /// The JSON summary of a run that must succeed.
    #[track_caller]
    pub fn run_with_json(&self, command_line: &str) -> Value {
        let output = self.run(&format!("{command_line} --json"));
        assert!(
            output.status.success(),
            "{command_line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    pub fn run_for_ari(&self, command_line: &str) -> f64 {
        self.run_with_json(&format!("{command_line} --truth label"))["ari"].as_f64().unwrap()
    }

    /// Asserts that the command exits with `status`, prints one error that contains all `phrases`, and creates no
    /// file.
    #[track_caller]
    pub fn assert_fails(&self, command_line: &str, status: i32, phrases: &[&str]) {
        let count_files = || std::fs::read_dir(self.0.path()).unwrap().count();
        let (original_file_count, output) = (count_files(), self.run(command_line));
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            (
                output.status.code(),
                message.lines().filter(|line| line.starts_with("error:")).count()
            ),
            (Some(status), 1),
            "{command_line}: {message}"
        );
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{command_line}: {message}");
        assert!(
            output.stdout.is_empty() && count_files() == original_file_count,
            "{command_line} wrote to standard output or created a file"
        );
    }

    /// A column of a file's spots.
    pub fn read_labels(&self, name: &str, column: &str) -> Labels {
        tissuegraph::io::read(self.get_path(name))
            .unwrap()
            .spots()
            .labels(column)
            .unwrap()
            .into_owned()
    }
}
