//! Spatial neighbour graphs of tissue sections, diffusion over them, and spatial subsampling.
//!
//! A [`Space`] answers neighbour queries within each coordinate frame, never across frames. A graph is a sparse
//! adjacency matrix whose row `i` lists the spots from which spot `i` aggregates.
//!
//! ```
//! use tissuegraph_data::ndarray::array;
//! use tissuegraph_spatial_graph::{Space, diffuse, normalize_by_row, symmetrized};
//!
//! let line = Space::new(array![[0.0, 0.0], [1.0, 0.0], [2.5, 0.0]].view(), None);
//! let mean = normalize_by_row(&symmetrized(&line.nearest(1).to_matrix()));
//! assert_eq!(diffuse(&mean, array![[4.0], [0.0], [0.0]], 1), array![[0.0], [2.0], [0.0]]);
//! ```

mod graph;
mod patches;
mod planes;
mod sampling;
mod space;
mod tiles;

pub use graph::{diffuse, normalize_by_row, normalize_symmetrically, symmetrized, with_loops};
pub use patches::split_into_patches;
pub use sampling::{PatchSelection, sample_patches};
pub use space::Space;
pub use tiles::Tile;
