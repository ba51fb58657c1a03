//! `tissuegraph trajectory`.

use clap::Args;
use tissuegraph::analysis::UmapParams;
use tissuegraph::jobs::TrajectoryJob;

use crate::console::Console;
use crate::input::InputArgs;
use crate::options::{ResultArgs, SeedArgs};

/// Add a UMAP of the embedding and a PAGA graph of the domains, as scanpy stores them
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph trajectory domains.h5ad -o trajectory.h5ad")]
pub struct Trajectory {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    result: ResultArgs,
    /// The column that holds PAGA's groups [default: that of --key, or domain]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// The key of obsm that holds the embedding [default: the domains', or else principal components]
    #[arg(long, value_name = "KEY")]
    embedding: Option<String>,
    /// The number of nearest neighbours in the embedding
    #[arg(long, alias = "neighbors", value_name = "N", default_value_t = UmapParams::default().neighbor_count)]
    neighbours: usize,
    /// UMAP's minimum distance between spots, from 0 to 1
    #[arg(long, value_name = "DISTANCE", default_value_t = UmapParams::default().min_dist)]
    min_dist: f32,
    #[command(flatten)]
    seed: SeedArgs,
}

impl Trajectory {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut job = TrajectoryJob::default().store(self.result.to_options());
        job.params.umap =
            UmapParams::default().neighbor_count(self.neighbours).min_dist(self.min_dist);
        (job.params.by, job.embedding) = (self.by.clone(), self.embedding.clone());
        let mut study = self.input.open_as_needed(|tables| job.get_needs(tables), console)?;
        let output = self.result.create_output(&study)?;
        let summary = job
            .run(&mut study, &console.create_context(self.seed.seed))
            .map_err(|error| self.input.add_input_context(error))?;
        study.write(&output)?;
        console.print_outcome(&study, &summary, &[output.path()])
    }
}
