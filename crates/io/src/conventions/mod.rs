//! The conventional locations of data in an AnnData tree, which the readers write and a study reads.

pub mod boxes;
pub mod features;
mod metadata;
pub mod positions;

pub use metadata::{StatedScale, StoredPanels, StudyMetadataExt};
