//! `tissuegraph summarize`.

use std::path::PathBuf;

use clap::Args;
use tissuegraph::data::Progress;
use tissuegraph::jobs::SummarizeJob;
use tissuegraph::results::tables::SampleTableSet;

use crate::console::Console;
use crate::input::InputArgs;
use crate::outputs::create_output;

/// Write each sample's domain fractions, cell types and pseudobulk counts, for edgeR or DESeq2
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph summarize cohort.h5ad -o tables")]
pub struct Summarize {
    #[command(flatten)]
    input: InputArgs,
    /// The directory for the tables
    #[arg(short, long, value_name = "DIRECTORY")]
    output: PathBuf,
    /// Overwrite existing tables
    #[arg(long, help_heading = "Output")]
    force: bool,
    /// The column that holds the groups
    #[arg(long, value_name = "COLUMN", alias = "key", default_value_t = SummarizeJob::default().by)]
    by: String,
    /// A column of cell types, or a key of obsm with proportions [default: deconvolve's]
    #[arg(long, value_name = "COLUMN|KEY")]
    composition: Option<String>,
}

impl Summarize {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut job = SummarizeJob::default().by(&self.by);
        job.composition = self.composition.clone();
        let study = self.input.open(SummarizeJob::NEEDS, console)?;
        let aggregates = job
            .run(&study, &console.create_context(0))
            .map_err(|error| self.input.add_input_context(error))?;
        let tables = SampleTableSet::new(&aggregates);
        tables.notes.iter().for_each(|note| console.note(note.clone()));
        let paths = tables
            .write_csv(&self.output, |path| create_output(path, self.force, study.inputs()))?;
        console.print_outcome(
            &study,
            &aggregates.summarize(),
            &Vec::from_iter(paths.iter().map(PathBuf::as_path)),
        )
    }
}
