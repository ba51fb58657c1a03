//! One call for each command, shared by every front end.
//!
//! A job names its inputs by their keys in a [`Study`](tissuegraph_io::Study). Its `run` checks the keys, reads the
//! inputs, calls `tissuegraph-workflows` and inserts all results at once, so a failed job stores nothing. Its `NEEDS`
//! say how to open the study.
//!
//! ```
//! use tissuegraph_data::Context;
//! use tissuegraph_io::{AnnDataSlot, Study};
//! use tissuegraph_jobs::{DomainsJob, MarkersJob, TrajectoryJob};
//! use tissuegraph_workflows::domains::Domains;
//!
//! let (mut study, context) = (Study::from_dataset(tissuegraph_fixtures::simulate_stripes(3, 0)), Context::default());
//! let (_, summary) = DomainsJob::new(Domains::params().count(3)).truth("label").run(&mut study, &context)?;
//! assert!(summary.scores.agreement.unwrap().ari > 0.8);
//! TrajectoryJob::default().run(&mut study, &context)?;
//! assert!(study.contains_key(AnnDataSlot::Obsm, "X_umap"));
//! let job = MarkersJob::default();
//! assert_eq!(job.run(&study, &context)?.summarize().groups.len(), 3);
//! # Ok::<(), tissuegraph_jobs::Error>(())
//! ```

mod align;
mod apply;
mod cluster;
mod deconvolve;
mod denoise;
mod domains;
mod error;
mod inputs;
mod markers;
mod score;
mod store;
mod summarize;
mod trajectory;

pub use align::{AlignJob, SeriesOptions};
pub use apply::ApplyJob;
pub use cluster::ClusterJob;
pub use deconvolve::DeconvolveJob;
pub use denoise::DenoiseJob;
pub use domains::DomainsJob;
pub use error::Error;
pub use inputs::retain_embedded_spots;
pub use markers::MarkersJob;
pub use score::{ScoreJob, ScoreSummary};
pub use store::StoreOptions;
pub use summarize::SummarizeJob;
pub use trajectory::TrajectoryJob;
