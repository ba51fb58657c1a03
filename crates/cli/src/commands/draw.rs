//! `tissuegraph draw`.

use std::fmt;
use std::num::NonZero;

use clap::Args;
use serde::Serialize;
use tissuegraph::data::Seed;
use tissuegraph::io::{Needs, Study};
use tissuegraph::workflows::cohort;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{OutputArgs, SeedArgs};

/// Sample patches of a section, to fit one model to a large cohort
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph draw sample/outs --spots 2000 -o part.h5ad")]
pub struct Draw {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// The approximate number of spots to draw
    #[arg(long, value_name = "N")]
    spots: NonZero<usize>,
    #[command(flatten)]
    seed: SeedArgs,
}

#[derive(Serialize)]
struct Summary {
    #[serde(rename = "spots")]
    spot_count: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "Drew {} spots", self.spot_count)
    }
}

impl Draw {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let study = self.input.open(Needs::SPATIAL, console)?;
        let output = self.output.create_output(&study, "h5ad")?;
        let subsample = cohort::draw(study.dataset(), self.spots.get(), Seed(self.seed.seed))?;
        let summary = Summary { spot_count: subsample.spot_count() };
        Study::from_dataset(subsample).write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
