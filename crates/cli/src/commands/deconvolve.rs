//! `tissuegraph deconvolve`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use tissuegraph::CellTypes;
use tissuegraph::data::Progress;
use tissuegraph::io::{Condition, Needs, OutputFile, ReadOptions, Study, ValueScale};
use tissuegraph::jobs::DeconvolveJob;
use tissuegraph::workflows::deconvolve::DeconvolveMethod;

use crate::console::Console;
use crate::hints::append_reference_hint;
use crate::input::InputArgs;
use crate::options::{ModelArgs, ResultArgs, SeedArgs, TruthArgs, parse_choice};

/// Estimate each spot's cell type proportions from a single-cell reference
#[derive(Args)]
#[command(
    after_help = "Example:\n  tissuegraph deconvolve sample/outs --reference atlas.h5ad --label cell_type -o types.h5ad"
)]
pub struct Deconvolve {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// The single-cell reference, with counts
    #[arg(long, value_name = "FILE", help_heading = "Reference")]
    reference: PathBuf,
    /// The column with the cells' labels; repeat it for several
    #[arg(long, value_name = "COLUMN", required = true, help_heading = "Reference")]
    label: Vec<String>,
    /// The reference's layer that holds the counts, or X or raw
    #[arg(long, value_name = "NAME", help_heading = "Reference")]
    reference_layer: Option<String>,
    /// The scale of the reference's values [default: inferred]
    #[arg(long, value_parser = parse_choice::<ValueScale>(ValueScale::NAMES), help_heading = "Reference")]
    reference_value_scale: Option<ValueScale>,
    /// Use only the cells with this value; COLUMN=A,B and COLUMN!=A work too
    #[arg(long, value_name = "COLUMN=VALUE", help_heading = "Reference")]
    reference_where: Vec<Condition>,
    /// A published method, with its paper's defaults [default: mixture]
    #[arg(long, value_parser = ["graphst"])]
    method: Option<String>,
    /// Also report the composition of each group of this column, such as domain
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    /// Genes of the reference to project onto the spots
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        requires = "method",
        help_heading = "GraphST"
    )]
    genes: Vec<String>,
    /// The fraction of top-ranked cells that each spot retains [default: 0.1]
    #[arg(long, value_name = "FRACTION", requires = "method", help_heading = "GraphST")]
    keep: Option<f64>,
    /// Subsample a larger reference by type [default: as many as fit in 5 GB]
    #[arg(long, value_name = "N", requires = "method", help_heading = "GraphST")]
    max_cells: Option<usize>,
    #[command(flatten)]
    truth: TruthArgs,
    #[command(flatten)]
    seed: SeedArgs,
}

impl Deconvolve {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let job = self.build_job()?;
        let mut study = self.input.open(DeconvolveJob::NEEDS, console)?;
        let output = self.result.create_output(&study)?;
        job.validate(&study).map_err(|error| self.input.add_input_context(error))?;
        let reference = self.open_reference(console)?;
        // The reference is an input too, which the output may not replace.
        OutputFile::new(output.path(), true, reference.inputs())?;
        let reference_dataset = reference.dataset().clone();
        drop(reference);

        let context = console.create_context(self.seed.seed).device(self.model.device);
        let format_inputs =
            || format!("{} with {}", self.input.format_name(), self.reference.display());
        let (_, summary) =
            job.run(&mut study, reference_dataset, &context).with_context(format_inputs)?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }

    fn build_job(&self) -> anyhow::Result<DeconvolveJob> {
        let mut params = CellTypes::params(&self.label[0]).genes(self.genes.clone());
        for label in &self.label {
            if !params.labels.contains(label) {
                params.labels.push(label.clone());
            }
        }
        let method =
            self.method.as_deref().and_then(DeconvolveMethod::from_name).unwrap_or_default();
        params.method = self.model.override_settings(method)?;
        params.kept_fraction = self.keep.unwrap_or(params.kept_fraction);
        params.max_cell_count = self.max_cells;
        let mut job = DeconvolveJob::new(params).store(self.result.to_options());
        (job.by, job.truth) = (self.by.clone(), self.truth.truth.clone());
        Ok(job)
    }

    fn open_reference(&self, console: &Console) -> anyhow::Result<Study> {
        let mut options = ReadOptions::default().conditions(self.reference_where.clone());
        (options.layer, options.value_scale) =
            (self.reference_layer.clone(), self.reference_value_scale);
        let reference = Study::open(&[&self.reference], &options, Needs::REFERENCE)
            .map_err(|error| anyhow::Error::msg(append_reference_hint(&error, error.hint())))
            .context("the reference")?;
        for note in reference.notes() {
            console.note(
                format!("reference: {}", append_reference_hint(note.message, note.hint)).into(),
            );
        }
        Ok(reference)
    }
}
