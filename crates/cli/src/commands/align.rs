//! `tissuegraph align`.

use clap::Args;
use tissuegraph::align::PasteParams;
use tissuegraph::jobs::AlignJob;
use tissuegraph::workflows::Setting;
use tissuegraph::workflows::align::AlignMethod;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{ResultArgs, SeedArgs, SeriesArgs, TruthArgs};

/// Register serial sections into one coordinate frame
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph align first/outs second/outs -o stack.h5ad")]
pub struct Align {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// A published method [default: a rigid search over rotations, reflections and overlaps]
    #[arg(long, value_parser = ["paste"])]
    method: Option<String>,
    /// Align every section to a common centre, by PASTE
    #[arg(long, alias = "centre")]
    center: bool,
    /// Any setting of the method; an unknown name lists them all
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<Setting>,
    #[command(flatten)]
    series: SeriesArgs,
    #[command(flatten)]
    truth: TruthArgs,
    #[command(flatten)]
    seed: SeedArgs,
}

/// The names that `--set` accepts.
#[derive(serde::Serialize, serde::Deserialize)]
struct AlignSettings {
    #[serde(flatten)]
    method: AlignMethod,
    seed: u64,
}

impl Align {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let method = match self.method.is_some() || self.center {
            true => AlignMethod::Paste(PasteParams::default().center(self.center)),
            false => AlignMethod::default(),
        };
        let defaults = AlignSettings { method, seed: self.seed.seed };
        let AlignSettings { method, seed } =
            self.settings.iter().try_fold(defaults, |current, setting| setting.apply(&current))?;
        let mut job = AlignJob::default().method(method).series(self.series.to_options());
        (job.truth, job.store) = (self.truth.truth.clone(), self.result.to_options());

        let mut study = self.input.open(AlignJob::NEEDS, console)?;
        let output = self.result.create_output(&study)?;
        let (_, summary) = job
            .run(&mut study, &console.create_context(seed))
            .map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
