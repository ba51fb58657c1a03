//! `tissuegraph cluster`.

use clap::Args;
use tissuegraph::jobs::ClusterJob;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{PartitionArgs, ResultArgs, SeedArgs, TruthArgs};

/// Cluster a stored embedding, from any method, with another count or algorithm
#[derive(Args)]
#[command(
    after_help = "Example:\n  tissuegraph cluster domains.h5ad -k 12 --key fine -o fine.h5ad"
)]
pub struct Cluster {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// The key of obsm that holds the embedding
    #[arg(long, value_name = "KEY", default_value_t = ClusterJob::default().embedding)]
    embedding: String,
    #[command(flatten)]
    partition: PartitionArgs,
    #[command(flatten)]
    seed: SeedArgs,
    #[command(flatten)]
    truth: TruthArgs,
}

impl Cluster {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut job =
            ClusterJob::default().embedding(&self.embedding).params(self.partition.to_params());
        (job.truth, job.store) = (self.truth.truth.clone(), self.result.to_options());
        let mut study = self.input.open(ClusterJob::NEEDS, console)?;
        let output = self.result.create_output(&study)?;
        let context = console.create_context(self.seed.seed);
        let (_, summary) =
            job.run(&mut study, &context).map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
