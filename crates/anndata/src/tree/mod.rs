//! The lazy tree of AnnData elements, which every format is read into and every output is written
//! from.
//!
//! A store is read as [`Node`]s, which [`AnnData::decode`] converts to [`Element`]s, from any
//! version of the encoding. [`AnnData::encode`] converts them back to nodes in the current
//! encoding.

mod anndata;
mod array;
mod cast;
mod chunks;
mod column;
mod compact;
mod concat;
mod coo_builder;
mod csr_builder;
mod data_frame;
mod decode;
mod element;
mod encode;
mod encoding;
mod json;
mod node;
mod number;
mod slot;
mod sparse;

pub use anndata::AnnData;
pub use array::{Array, ArrayData, ArraySource};
pub use chunks::ChunkGrid;
pub use column::{ColumnValues, intern_labels};
pub use coo_builder::CooBuilder;
pub use csr_builder::CsrBuilder;
pub use data_frame::DataFrame;
pub use element::{Dict, Element, NaValue};
pub use encode::{escape_key, unescape_key};
pub use node::{Node, NodeContent};
pub use number::{Number, NumberType};
pub use slot::AnnDataSlot;
pub use sparse::{Csr, SparseArray, SparseFormat, retain_submatrix};
