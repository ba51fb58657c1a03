//! `tissuegraph score`.

use clap::Args;
use tissuegraph::jobs::{ScoreJob, ScoreSummary};

use crate::console::Console;
use crate::input::InputArgs;

/// Score stored results against an annotation
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph score domains.h5ad --truth label")]
pub struct Score {
    #[command(flatten)]
    input: InputArgs,
    /// The column or table by barcode to score, or the key of obsm with proportions [default: domain,
    /// or proportions]
    #[arg(long, value_name = "COLUMN|FILE")]
    labels: Option<String>,
    /// The column, or a table by barcode, to score against: labels, or known proportions
    #[arg(long, value_name = "COLUMN|FILE")]
    truth: String,
    /// The key of obsm for the silhouette and iLISI [default: the one that the labels came from]
    #[arg(long, value_name = "KEY")]
    embedding: Option<String>,
}

impl Score {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut job = ScoreJob::new(&self.truth);
        (job.labels, job.embedding) = (self.labels.clone(), self.embedding.clone());
        let mut study = self.input.open(ScoreJob::NEEDS, console)?;
        match job
            .run(&mut study, &console.create_context(0))
            .map_err(|error| self.input.add_input_context(error))?
        {
            ScoreSummary::Labels(scores) => console.print_summary(&scores),
            ScoreSummary::Proportions(scores) => console.print_summary(&scores),
        }
    }
}
