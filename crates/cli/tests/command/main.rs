//! End-to-end tests of the `tissuegraph` binary.

mod batches;
mod denoise;
mod domains;
mod errors;
mod models;
mod support;
