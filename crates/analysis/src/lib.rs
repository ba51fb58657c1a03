//! Downstream analysis of labelled spots: marker genes, gene-set enrichment, summaries by sample, UMAP and PAGA.
//!
//! ```
//! use tissuegraph_analysis::Markers;
//! use tissuegraph_data::{Dataset, Labels, ndarray::array, sparse};
//!
//! let counts = array![[9.0, 1.0], [8.0, 0.0], [1.0, 7.0], [0.0, 6.0]];
//! let section = Dataset::new(sparse::from_dense(counts.view()))?;
//! let markers = Markers::rank_genes(&section, &Labels::from_clusters(&[0, 0, 1, 1]), None)?;
//! assert_eq!(markers.groups[1].genes[0].gene, 1);
//! # Ok::<(), tissuegraph_analysis::AnalysisError>(())
//! ```

mod enrichment;
mod error;
mod markers;
mod paga;
mod statistics;
mod summary;
mod umap;

pub use enrichment::{Enrichment, EnrichmentParams};
pub use error::AnalysisError;
pub use markers::{GroupMarkers, Marker, Markers};
pub use paga::Paga;
pub use summary::{GroupPartition, SampleGroup};
pub use umap::{Umap, UmapParams};
