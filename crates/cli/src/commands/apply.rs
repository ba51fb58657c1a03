//! `tissuegraph apply`.

use std::path::PathBuf;

use clap::Args;
use tissuegraph::io::OutputFile;
use tissuegraph::jobs::ApplyJob;
use tissuegraph::workflows::domains::DomainModel;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{ResultArgs, TruthArgs};

/// Label new sections with the domains of a saved model
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph apply model.safetensors other/outs -o other.h5ad")]
pub struct Apply {
    /// A file that `domains --save-model` wrote
    model: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    #[command(flatten)]
    truth: TruthArgs,
    /// Also label out-of-distribution spots, with their nearest domain
    #[arg(long)]
    assign_all: bool,
}

impl Apply {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut job = ApplyJob::new(DomainModel::load(&self.model)?.assign_all(self.assign_all));
        (job.truth, job.store) = (self.truth.truth.clone(), self.result.to_options());
        // The model is an input too, which the output may not replace.
        OutputFile::new(
            &self.result.file.output,
            self.result.file.force,
            std::slice::from_ref(&self.model),
        )?;
        let mut study = self.input.open(ApplyJob::NEEDS, console)?;
        let output = self.result.create_output(&study)?;
        let (_, summary) = job
            .run(&mut study, &console.create_context(0))
            .map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
