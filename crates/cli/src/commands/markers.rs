//! `tissuegraph markers`.

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use tissuegraph::io::{OutputFile, read_gene_sets};
use tissuegraph::jobs::MarkersJob;
use tissuegraph::results::tables::{tabulate_enrichment, tabulate_markers};
use tissuegraph::workflows::markers::MarkerParams;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::OutputArgs;
use crate::outputs::create_output;

/// Find the marker genes of each domain, or of the groups in any column
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph markers domains.h5ad -o markers.csv")]
pub struct Markers {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// The column that holds the groups
    #[arg(long, value_name = "COLUMN", alias = "key", default_value_t = MarkerParams::default().by)]
    by: String,
    /// The reference group [default: all other spots]
    #[arg(long, value_name = "GROUP")]
    against: Option<String>,
    /// Write only each group's top N genes [default: all]
    #[arg(long, value_name = "N")]
    top: Option<NonZero<usize>>,
    /// Gene sets to test for enrichment; the result goes to OUT.enrichment.csv
    #[arg(long, value_name = "FILE.gmt", visible_alias = "gmt")]
    gene_sets: Option<PathBuf>,
}

impl Markers {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let gene_sets =
            self.gene_sets.as_ref().map(read_gene_sets).transpose()?.unwrap_or_default();
        let mut job = MarkersJob::default().gene_sets(gene_sets);
        (job.params.by, job.params.against) = (self.by.clone(), self.against.clone());
        let study = self.input.open(MarkersJob::NEEDS, console)?;
        let inputs = [study.inputs(), self.gene_sets.as_slice()].concat();
        let create_table = |path| create_output(path, self.output.force, &inputs);
        let output = create_table(self.output.output.clone())?.require_extension("csv")?;
        let enrichment_path =
            self.gene_sets.as_ref().map(|_| output.path().with_extension("enrichment.csv"));
        let enrichment_output = enrichment_path.map(create_table).transpose()?;

        let markers = (job.run(&study, &console.create_context(0)))
            .with_context(|| format!("{}, --by {}", self.input.format_name(), self.by))?;
        tabulate_markers(&markers, self.top.map(NonZero::get)).write_csv(&output)?;
        enrichment_output
            .iter()
            .try_for_each(|output| tabulate_enrichment(&markers).write_csv(output))?;
        let paths: Vec<_> =
            [&output].into_iter().chain(&enrichment_output).map(OutputFile::path).collect();
        console.print_outcome(&study, &markers.summarize(), &paths)
    }
}
