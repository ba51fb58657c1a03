//! `tissuegraph export`.

use clap::Args;
use tissuegraph::data::Progress;
use tissuegraph::io::{self, ExportStyle};

use crate::console::{Console, WriteSummary};
use crate::input::InputArgs;
use crate::options::{OutputArgs, parse_choice};

/// Write the spots' results as CSV, for Seurat, Loupe or Xenium Explorer
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph export domains.h5ad --for loupe -o domains.csv")]
pub struct Export {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Columns of obs and data frames of obsm [default: every job's results]
    #[arg(long, visible_alias = "key", value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The program that will load it; Seurat, R and spreadsheets use the table format
    #[arg(long = "for", value_name = "PROGRAM", default_value = "table", value_parser = parse_choice::<ExportStyle>(&["table", "loupe", "xenium-explorer"]))]
    style: ExportStyle,
}

impl Export {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let study = self.input.open_unfiltered(console)?;
        let output = self.output.create_output(&study, "csv")?;
        let export = io::Export::default().keys(self.columns.clone()).style(self.style);
        if self.style == ExportStyle::Table && study.dataset().several_samples().is_some() {
            console.note("barcodes may repeat between the samples; join by sample and barcode, or export one with --where".into());
        }
        console.print_summary(&WriteSummary::new(study.export(&export, &output)?, &output))
    }
}
