//! The input options of every command.

use std::path::PathBuf;

use clap::Args;
use tissuegraph::data::Progress;
use tissuegraph::io::{Bin, Condition, Info, MissingGenes, Needs, ReadOptions, Study, ValueScale};

use crate::console::Console;
use crate::options::parse_choice;

#[derive(Args)]
pub struct InputArgs {
    /// A file or a vendor's directory; several are stacked as samples
    #[arg(required_unless_present = "samples", value_name = "INPUT")]
    paths: Vec<PathBuf>,
    /// A table of inputs, with the columns path, sample and any others
    #[arg(long, value_name = "SHEET.csv", conflicts_with = "paths", help_heading = "Input")]
    samples: Option<PathBuf>,
    /// The column that identifies the samples, or none
    #[arg(long, value_name = "COLUMN", help_heading = "Input")]
    sample_key: Option<String>,
    /// The layer that holds the counts, or X or raw [default: detected]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    layer: Option<String>,
    /// The scale of the matrix's values [default: inferred]
    #[arg(long, value_parser = parse_choice::<ValueScale>(ValueScale::NAMES), help_heading = "Input")]
    value_scale: Option<ValueScale>,
    /// Whether genes that some samples lack are unmeasured or zeros [default: from the data]
    #[arg(long, value_parser = parse_choice::<MissingGenes>(&["exclude", "zero"]), help_heading = "Input")]
    missing_genes: Option<MissingGenes>,
    /// The size of Visium HD or Stereo-seq bins [default: 8um, bin50]
    #[arg(long, value_name = "SIZE", help_heading = "Input")]
    bin: Option<Bin>,
    /// The genome to use from a Cell Ranger file with several
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    genome: Option<String>,
    /// A table with more columns for the spots, joined by barcode or by sample
    #[arg(long, value_name = "FILE.csv", help_heading = "Input")]
    obs: Vec<PathBuf>,
    /// The columns, or the key of obsm, with the positions [default: detected]
    #[arg(long, value_name = "X,Y[,Z]|KEY", value_delimiter = ',', help_heading = "Input")]
    positions: Vec<String>,
    /// Analyse only these spots; also COLUMN=A,B and COLUMN!=VALUE
    #[arg(long = "where", value_name = "COLUMN=VALUE", help_heading = "Input")]
    conditions: Vec<Condition>,
    /// Exclude spots with fewer counts [default: near-empty ones]
    #[arg(long, value_name = "N", value_parser = parse_min_counts, help_heading = "Input")]
    min_counts: Option<f64>,
}

fn parse_min_counts(text: &str) -> Result<f64, &'static str> {
    let count = text.parse().ok().filter(|count| (0.0..f64::INFINITY).contains(count));
    count.ok_or("expected a number of at least 0")
}

/// Prints the notes of the reading, and configures the allocator for the computation.
fn finish_reading(study: Study, console: &Console) -> Study {
    study.notes().into_iter().for_each(|note| console.note(note));
    crate::allocator::keep_freed_memory();
    study
}

impl InputArgs {
    fn to_read_options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.layer = self.layer.clone();
        options.value_scale = self.value_scale;
        options.missing_genes = self.missing_genes;
        options.bin = self.bin;
        options.genome = self.genome.clone();
        options.obs = self.obs.clone();
        options.positions = self.positions.clone();
        options.conditions = self.conditions.clone();
        options.min_counts = self.min_counts;
        options.sample_key = self.sample_key.clone();
        options
    }

    /// Opens the input and shows the choices that were made.
    pub fn open(&self, needs: Needs, console: &Console) -> anyhow::Result<Study> {
        Ok(finish_reading(self.open_silently(needs)?, console))
    }

    /// Opens the input for a command that writes every spot, without notes on excluded spots.
    pub fn open_unfiltered(&self, console: &Console) -> anyhow::Result<Study> {
        let study = self.open_silently(Needs::TABLES)?;
        study.reading_notes().iter().for_each(|note| console.note(note.clone()));
        Ok(study)
    }

    fn open_silently(&self, needs: Needs) -> anyhow::Result<Study> {
        Ok(match &self.samples {
            Some(sheet) => Study::open_sheet(sheet, &self.to_read_options(), needs)?,
            None => Study::open(&self.paths, &self.to_read_options(), needs)?,
        })
    }

    pub fn read_info(&self) -> anyhow::Result<Info> {
        Ok(match &self.samples {
            Some(sheet) => Info::from_sheet(sheet, &self.to_read_options())?,
            None => Info::of(&self.paths, &self.to_read_options())?,
        })
    }

    /// Whether the options ask for only some of the spots.
    pub fn selects_spots(&self) -> bool {
        !self.conditions.is_empty() || self.min_counts.is_some()
    }

    /// The input's name in error messages.
    pub fn format_name(&self) -> String {
        let paths = self.paths.iter().chain(&self.samples);
        paths.map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
    }

    /// Opens the input's tables, and then the counts only if `get_needs` asks for them.
    pub fn open_as_needed(
        &self,
        get_needs: impl FnOnce(&Study) -> Needs,
        console: &Console,
    ) -> anyhow::Result<Study> {
        let tables = self.open_silently(Needs::TABLES)?;
        let needs = get_needs(&tables);
        if needs.counts {
            drop(tables);
            return self.open(needs, console);
        }
        Ok(finish_reading(tables, console))
    }

    /// Prefixes an error with the input's name, unless it already has that prefix.
    pub fn add_input_context(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let (error, name) = (error.into(), self.format_name());
        if error.to_string().starts_with(&format!("{name}: ")) {
            error
        } else {
            error.context(name)
        }
    }
}
