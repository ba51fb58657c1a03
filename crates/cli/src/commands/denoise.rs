//! `tissuegraph denoise`.

use clap::Args;
use clap::builder::PossibleValuesParser;
use tissuegraph::jobs::DenoiseJob;
use tissuegraph::workflows::denoise::{DenoiseMethod, DenoiseParams};

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{ModelArgs, ResultArgs, SeedArgs};

/// Denoise the expression of the highly variable genes
#[derive(Args)]
#[command(
    after_help = "Example:\n  tissuegraph denoise sample/outs --genes MBP,PCP4 -o denoised.h5ad"
)]
pub struct Denoise {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// The method [default: counts]
    #[arg(long, value_parser = PossibleValuesParser::new(DenoiseMethod::NAMES))]
    method: Option<String>,
    /// Genes to denoise besides the highly variable ones
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    genes: Vec<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    seed: SeedArgs,
}

impl Denoise {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let method = self.method.as_deref().and_then(DenoiseMethod::from_name).unwrap_or_default();
        let params = DenoiseParams::default()
            .method(self.model.override_settings(method)?)
            .genes(self.genes.clone());
        let job = DenoiseJob::default().params(params).store(self.result.to_options());
        let mut study = self.input.open(DenoiseJob::NEEDS, console)?;
        let output = self.result.create_output(&study)?;
        let context = console.create_context(self.seed.seed).device(self.model.device);
        let summary =
            job.run(&mut study, &context).map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
