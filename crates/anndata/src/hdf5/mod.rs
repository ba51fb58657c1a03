//! HDF5 files as [`Node`](crate::Node)s. Only this module uses the `rust-hdf5` crate.

mod checksummed;
mod codec;
mod read;
mod source;
mod types;
mod write;

pub(crate) use codec::Codec;
pub use read::read;
pub(crate) use write::write;
