//! Evaluation metrics: the [`Agreement`] of two labelings, the [`silhouette()`] of clusters in an embedding,
//! batch mixing ([`ilisi`]), the [`alignment_accuracy`] of sections, and cell-type proportions against ground truth
//! ([`ProportionScores`]) or an annotated region ([`RegionScores`]).

mod agreement;
mod alignment;
mod error;
mod lisi;
mod proportions;
mod region;
mod silhouette;

pub use agreement::{Agreement, adjusted_rand_index};
pub use alignment::alignment_accuracy;
pub use error::MetricError;
pub use lisi::{LisiSummary, ilisi, ilisi_of_sample};
pub use proportions::{ProportionAgreement, ProportionScores};
pub use region::RegionScores;
pub use silhouette::{silhouette, silhouettes};
