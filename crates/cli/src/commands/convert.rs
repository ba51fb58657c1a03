//! `tissuegraph convert`.

use clap::Args;
use tissuegraph::data::Progress;

use crate::console::{Console, WriteSummary};
use crate::input::InputArgs;
use crate::options::OutputArgs;

/// Write any input, or several stacked, as one .h5ad
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph convert sample/outs -o sample.h5ad")]
pub struct Convert {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Convert {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let study = self.input.open_unfiltered(console)?;
        let output = self.output.create_output(&study, "h5ad")?;
        if self.input.selects_spots() {
            console.note(
                "an output keeps every spot; pass --where and --min-counts to the analysis command"
                    .into(),
            );
        }
        study.write(&output)?;
        let spot_count = study.usage().spot_count + study.usage().count_excluded_spots();
        console.print_summary(&WriteSummary::new(spot_count, &output))
    }
}
