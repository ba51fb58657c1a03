//! Registration of tissue sections into one coordinate frame.
//!
//! Each method takes a [`Dataset`](tissuegraph_data::Dataset) whose samples are the sections, in
//! their order, and estimates a [`Transform`] for each. The first section's frame is the common one.
//!
//! - [`RigidParams`]: serial sections at any angle, flipped or not, with partial overlap.
//! - [`PasteParams`]: PASTE (Zeira et al. 2022), on the exact [`Transport`] solver.
//! - [`stitch_sections`]: adjacent pieces of one section.

mod coupling;
mod error;
mod paste;
mod rigid;
mod section;
mod stitch;
mod transform;
mod transport;

pub use coupling::Coupling;
pub use error::AlignError;
pub use paste::{CenterFactors, InitialCoupling, PasteAlignment, PasteParams, SectionCoupling};
pub use rigid::{AlignmentQuality, Registration, RigidParams};
pub use stitch::{Axis, stitch_sections};
pub use transform::{Transform, apply_transforms};
pub use transport::Transport;
