//! tissuegraph's analyses in memory: a [`Dataset`](tissuegraph_data::Dataset) and parameters in, a typed result out.
//!
//! Every analysis is called in the same way. `params.fit(data)` runs with seed 0 on the CPU and reports nothing;
//! `params.fit_with(data, &context)` takes the seed, the device and the progress reporter from a
//! [`Context`](tissuegraph_data::Context). This crate knows no data format: `tissuegraph-results` turns a result into
//! AnnData annotations. The papers' networks, and with them candle, are behind the feature `networks`.

pub mod align;
pub mod cohort;
pub mod deconvolve;
pub mod denoise;
pub mod domains;
mod error;
mod fit_id;
pub mod markers;
mod settings;
pub mod summarize;
pub mod trajectory;

pub use error::{BoxedError, Error};
pub use settings::{MethodSettings, Setting};
