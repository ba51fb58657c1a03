//! Clustering of an embedding. [`ClusterParams`] is the entry point for every method; the building blocks that other
//! models use are also public.
//!
//! ```
//! use tissuegraph_clustering::ClusterParams;
//! use tissuegraph_data::{Context, ndarray::array};
//!
//! let embedding = array![[0.0], [0.1], [0.3], [9.0], [9.1]];
//! let clusters = ClusterParams::default().count(2).fit(embedding.view(), &Context::default())?;
//! assert_eq!(clusters.labels, [0, 0, 0, 1, 1]);
//! assert_eq!(clusters.classifier.classify(array![[8.0]].view())?.labels, [1]);
//! # Ok::<(), tissuegraph_clustering::ClusterError>(())
//! ```

mod agglomeration;
mod assignment;
mod bisection;
mod blocks;
mod classifier;
mod community;
mod consensus;
mod dec;
mod error;
mod kmeans;
mod linear;
mod mixture;
mod nearest;
mod params;
mod refine;
mod whitening;

pub use assignment::Assignment;
pub use bisection::BisectingKMeans;
pub use classifier::Classifier;
pub use community::{build_fuzzy_graph, build_neighbor_graph, leiden, louvain, modularity};
pub use consensus::ConsensusClassifier;
pub use error::{ClusterError, MAX_CLUSTER_COUNT, check_count};
pub use linear::LinearClassifier;
pub use mixture::{Mclust, Mixture};
pub use nearest::NearestClassifier;
pub use params::{ClusterMethod, ClusterParams, Clusters, CountScore};
pub use refine::refine_labels;
