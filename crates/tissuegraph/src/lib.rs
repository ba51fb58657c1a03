//! Tissue domains, shared domains across sections, and cell types in spots, for spatial transcriptomics.
//!
//! ```no_run
//! let section = tissuegraph::io::read("sample/outs")?;
//! let domains = tissuegraph::Domains::params().count(7).fit(&section)?;
//! println!("{:?}", domains.labels());
//! # Ok::<(), tissuegraph::Error>(())
//! ```
//!
//! This crate only re-exports the others. All features but `cuda` and `metal` are on by default.
//!
//! | Feature | Contents |
//! |---|---|
//! | `workflows` | Every analysis with its default method, in memory ([`workflows`]), as annotations ([`results`]) and on a study ([`jobs`]) |
//! | `report` | Figures and the HTML report; it implies `workflows` |
//! | `networks` | GraphST and stCluster. Only this and `gnn-layers` compile candle |
//! | `cuda`, `metal` | The networks on a GPU |
//! | `anndata`, `io`, `metrics`, `clustering`, … | The one crate of that name |

#[cfg(feature = "align")]
pub use tissuegraph_align as align;
#[cfg(feature = "analysis")]
pub use tissuegraph_analysis as analysis;
#[cfg(feature = "anndata")]
pub use tissuegraph_anndata as anndata;
#[cfg(feature = "clustering")]
pub use tissuegraph_clustering as clustering;
pub use tissuegraph_data::{self as data, Context, Dataset, Labels, ndarray, sprs};
#[cfg(feature = "gnn-layers")]
pub use tissuegraph_gnn_layers as gnn_layers;
#[cfg(feature = "io")]
pub use tissuegraph_io as io;
#[cfg(feature = "linalg")]
pub use tissuegraph_linalg as linalg;
#[cfg(feature = "metrics")]
pub use tissuegraph_metrics as metrics;
#[cfg(feature = "models")]
pub use tissuegraph_models as models;
#[cfg(feature = "preprocess")]
pub use tissuegraph_preprocess as preprocess;
#[cfg(feature = "report")]
pub use tissuegraph_report as report;
#[cfg(feature = "spatial-graph")]
pub use tissuegraph_spatial_graph as spatial_graph;
#[cfg(feature = "workflows")]
pub use {
    tissuegraph_jobs::{self as jobs, Error},
    tissuegraph_results as results,
    tissuegraph_workflows::{self as workflows, deconvolve::CellTypes, domains::Domains},
};
