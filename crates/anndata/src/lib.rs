//! A lazy [AnnData](https://anndata.readthedocs.io) element tree in pure Rust.
//!
//! [`AnnData::read_h5ad`] and [`AnnData::read_zarr`] decode every encoding from anndata 0.6 on.
//! Strings are read at once; numbers stay in the file until they are requested or written.
//! [`AnnData::write_h5ad`] writes the encoding of anndata 0.8 and later, atomically and with
//! checksums. Elements with an unknown encoding are written back unchanged.
//!
//! ```
//! use tissuegraph_anndata::{AnnData, AnnDataSlot, Array, ColumnValues, DataFrame, OutputFile};
//!
//! # let directory = tempfile::tempdir()?;
//! # let (input, output) = (directory.path().join("in.h5ad"), directory.path().join("out.h5ad"));
//! // Build and write two cells × three genes.
//! let counts = Array::from_numbers(vec![1.0f32, 0.0, 2.0, 0.0, 5.0, 0.0]).with_shape(&[2, 3]);
//! let obs = DataFrame::from_names(["AAAC-1", "AAAG-1"].map(String::from).into());
//! let var = DataFrame::from_names(["MBP", "PCP4", "SNAP25"].map(String::from).into());
//! AnnData::new(Some(counts.into()), obs, var).write_h5ad(&OutputFile::new(&input, false, &[])?)?;
//!
//! // Read it, add a column, and write a copy.
//! let mut data = AnnData::read_h5ad(&input)?;
//! let matrix = data.x.as_ref().expect("X was written").to_csr::<f32>()?;
//! let totals: Vec<f32> = matrix.outer_iterator().map(|row| row.data().iter().sum()).collect();
//! data.slot_mut(AnnDataSlot::Obs).insert("total".into(), Array::from_numbers(totals).into());
//! data.write_h5ad(&OutputFile::new(&output, false, &[input])?)?;
//!
//! let totals = AnnData::read_h5ad(&output)?.obs.read_column("total")?;
//! assert_eq!(totals, ColumnValues::Floats(vec![3.0, 5.0]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Python value | [`Element`] variant | Construct with | Read with |
//! |---|---|---|---|
//! | `numpy.ndarray` of numbers | `Array` | [`Array::from_numbers`], [`Array::from_owner`] (no copy) | [`Array::to_vec`], [`Array::as_bytes`] |
//! | `numpy.ndarray` of strings | `Array` | [`Array::from_strings`] | [`Array::as_strings`] |
//! | SciPy CSR or CSC matrix | `Sparse` | [`SparseArray::new`], [`SparseArray::from_matrix`] | its fields, [`Element::to_csr`] |
//! | `pandas.Categorical` | `Categorical` | the variant, or [`ColumnValues`] | its fields, [`Element::read_column`] |
//! | pandas masked array | `Nullable` | the variant, or [`ColumnValues`] | its fields, [`Element::read_column`] |
//! | `pandas.DataFrame` | `DataFrame` | [`DataFrame::new`] | its fields, [`DataFrame::read_column`] |
//! | `dict` | `Dict` | [`Dict`], [`Element::from_json`] | [`Element::as_dict`], [`Element::to_json`] |
//!
//! [`hdf5::read`] and [`zarr::read`] give the untyped [`Node`]s of any file or store.

mod error;
mod fingerprint;
pub mod hdf5;
pub mod limits;
mod memory;
mod output;
mod tree;
pub mod zarr;

pub use error::AnnDataError;
pub use fingerprint::Fingerprint;
pub use memory::check_memory;
pub use output::OutputFile;
pub use tree::{
    AnnData, AnnDataSlot, Array, ArrayData, ArraySource, ColumnValues, CooBuilder, Csr, CsrBuilder,
    DataFrame, Dict, Element, NaValue, Node, NodeContent, Number, NumberType, SparseArray,
    SparseFormat, escape_key, intern_labels, retain_submatrix, unescape_key,
};
