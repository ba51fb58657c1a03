//! Sparse graph layers, fused losses and Adam for [candle](candle_core).
//!
//! Every operation takes and returns `f32` tensors and is differentiable by candle, so it composes with other
//! candle code. Layers take their parameters from a [`candle_nn::VarBuilder`], and [`Adam`] is a
//! [`candle_nn::Optimizer`]. Each operation has a multithreaded SIMD kernel for the CPU and, with the features
//! `cuda` and `metal`, a GPU kernel. Sums have a fixed order, so results are deterministic, and no matrix of
//! spots × spots is allocated.
//!
//! The CPU kernels run on rayon's thread pool. Training is fastest when the loss consists only of this crate's
//! operations ([`backward`] explains why) and a [`HeapReservation`] is held.
//!
//! ```
//! use tissuegraph_data::{Seed, ndarray::array, sparse};
//! use tissuegraph_gnn_layers::candle_core::{Device, Tensor};
//! use tissuegraph_gnn_layers::candle_nn::Optimizer;
//! use tissuegraph_gnn_layers::{Adam, AdamParams, Gcn, SeededVarMap, SparseTensor};
//!
//! let device = Device::Cpu;
//! let graph = SparseTensor::new(&sparse::from_dense(array![[0.5, 0.5], [0.0, 1.0]].view()), &device)?;
//! let features = Tensor::new(&[[1f32, 0.0], [0.0, 1.0]], &device)?;
//! let variables = SeededVarMap::new(Seed(0).rng("weight"));
//! let layer = Gcn::new(2, 1, variables.var_builder(&device))?;
//!
//! let mut adam = Adam::new(variables.all_vars(), AdamParams::default().learning_rate(0.05))?;
//! let loss = || (layer.forward(&features, &graph)? - 3.0)?.sqr()?.sum_all();
//! for _ in 0..300 {
//!     adam.backward_step(&loss()?)?;
//! }
//! assert!(loss()?.to_scalar::<f32>()? < 1e-3);
//! # Ok::<(), tissuegraph_gnn_layers::candle_core::Error>(())
//! ```

mod activation;
mod adam;
mod assignment;
mod autograd;
mod backend;
mod convert;
mod dense;
mod edges;
mod elementwise;
mod gat;
mod gcn;
mod heap;
mod init;
pub mod loss;
mod sparse;
#[cfg(test)]
mod tests;
mod variables;

pub use activation::{Activation, normalize_rows};
pub use adam::{Adam, AdamParams};
pub use assignment::SoftAssignment;
pub use autograd::backward;
pub use backend::open_device;
pub use candle_core;
pub use candle_nn;
pub use convert::{to_array, to_tensor};
pub use dense::{Features, dot, gram, matmul, take_rows, transposed_matmul};
pub use edges::Edges;
pub use gat::{Gat, Projected};
pub use gcn::Gcn;
pub use heap::HeapReservation;
pub use init::Init;
pub use sparse::SparseTensor;
pub use variables::{SeededVarMap, Weights};
