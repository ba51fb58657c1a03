//! `tissuegraph report`.

use clap::Args;
use tissuegraph::report::ReportParams;

use crate::console::{Console, NoSummary};
use crate::input::InputArgs;
use crate::options::OutputArgs;

/// Write one HTML file with a zoomable map, markers and all other results; it works offline
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph report domains.h5ad -o report.html")]
pub struct Report {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// The column for whose groups markers are ranked [default: domain]
    #[arg(long, value_name = "COLUMN", alias = "key")]
    by: Option<String>,
    /// A column of cell types, or a key of obsm with proportions [default: deconvolve's]
    #[arg(long, value_name = "COLUMN|KEY")]
    composition: Option<String>,
    /// Additional label columns for the map; the report contains no other column of the input
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The title [default: the input's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

impl Report {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let study = self.input.open(ReportParams::NEEDS, console)?;
        let output = self.output.create_output(&study, "html")?;
        let mut params = ReportParams::default().columns(self.columns.clone());
        (params.by, params.composition, params.title) =
            (self.by.clone(), self.composition.clone(), self.title.clone());
        output
            .write(params.render(&study).map_err(|error| self.input.add_input_context(error))?)?;
        console.print_outcome(&study, &NoSummary {}, &[output.path()])
    }
}
