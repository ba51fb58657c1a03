//! The types shared by all tissuegraph crates: [`Dataset`] and its components, and the [`Context`] of a computation
//! with its [`Seed`] and [`Progress`] reporter.
//!
//! ```
//! use tissuegraph_data::{Dataset, ndarray::array, sparse};
//!
//! let counts = sparse::from_dense(array![[1.0, 0.0], [2.0, 5.0]].view());
//! let section = Dataset::new(counts)?.with_positions(array![[0.0, 0.0], [1.0, 0.0]])?;
//! assert_eq!(section.depths(), [1.0, 7.0]);
//! # Ok::<(), tissuegraph_data::DataError>(())
//! ```

mod context;
mod dataset;
mod destination;
mod device;
mod error;
mod gene_set;
mod hint;
mod labels;
mod median;
mod palette;
mod panels;
mod progress;
mod seed;
pub mod sparse;
mod table;
mod values;

pub use context::Context;
pub use dataset::{Dataset, Layout, Platform, Scale};
pub use destination::Destination;
pub use device::DeviceKind;
pub use error::DataError;
pub use gene_set::GeneSet;
pub use hint::{Hint, Note};
pub use labels::Labels;
pub use median::median;
pub use palette::{Color, generate_palette};
pub use panels::Panels;
pub use progress::{Cancelled, Progress, Silent};
pub use seed::{Rng, Seed};
pub use sparse::SparseMatrix;
pub use table::{Column, Table};
pub use values::ValueKind;
pub use {ndarray, sprs};
