//! Results as AnnData annotations and as tables.
//!
//! Each result type of `tissuegraph-workflows` implements [`ToAnnotations`]: its keys, their values, and a typed
//! [`RunRecord`]. No file is involved until a [`Study`](tissuegraph_io::Study) is written.
//!
//! ```
//! use tissuegraph_io::Study;
//! use tissuegraph_results::{DomainKeys, Overwrite, RunRecord, ToAnnotations, read_records};
//! use tissuegraph_workflows::domains::Domains;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let domains = Domains::params().count(3).fit(&section)?;
//! let annotations = domains.to_annotations(&DomainKeys::default(), &domains.summarize(&section, None)?);
//!
//! let mut study = Study::from_dataset(section);
//! study.insert(annotations, Overwrite::Refuse)?;
//! assert!(matches!(read_records(&study)[0].record, Some(RunRecord::Domains(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod align;
mod columns;
mod deconvolve;
mod denoise;
mod domains;
mod record;
mod schema;
pub mod tables;
mod trajectory;

pub use align::{AlignRecord, AlignmentKeys, AlignmentOutput, Positions3dKey};
pub use deconvolve::{CellTypeKeys, CellTypeOutput, DeconvolveRecord, find_proportions_key};
pub use denoise::{DenoiseKeys, DenoiseRecord};
pub use domains::{
    ApplyRecord, ClusterRecord, ClusterSettings, DomainKeys, DomainOutput, DomainsRecord,
    PartitionKeys, PartitionOutput, find_embedding_method,
};
pub use record::{LeftOutSpots, RunRecord, StoredRecord, read_records};
pub use schema::{KeySchema, ToAnnotations, format_colors_key};
pub use tissuegraph_io::annotations::{Annotations, Overwrite, Role};
pub use trajectory::{TrajectoryKeys, TrajectoryOutput, TrajectoryRecord, list_paga_graphs};
