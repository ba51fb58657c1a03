//! Models of spatial domains, batch effects, cell types and expression: GraphST, stCluster and tissuegraph's own.
//!
//! Each model has a parameter struct with working defaults, whose `fit` takes the data and a
//! [`Context`](tissuegraph_data::Context) and returns a fitted value. Every domain model yields an embedding, which
//! `tissuegraph-clustering` partitions into domains. GraphST and stCluster need candle, and are behind the default
//! feature `networks`.

#[cfg(feature = "networks")]
mod batches;
pub mod correction;
pub mod deconvolution;
pub mod denoise;
mod error;
#[cfg(feature = "networks")]
pub mod graphst;
#[cfg(feature = "networks")]
pub mod mapping;
pub mod parcel;
#[cfg(feature = "networks")]
pub mod stcluster;
#[cfg(all(test, feature = "networks"))]
mod testing;
#[cfg(feature = "networks")]
mod training;

pub use error::ModelError;
