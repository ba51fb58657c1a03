//! The kinds of element that AnnData stores.

use indexmap::IndexMap;

use super::{Array, DataFrame, Node, SparseArray};
use crate::error::Result;

/// Elements by key, in insertion order.
pub type Dict = IndexMap<String, Element>;

/// Any value that AnnData stores under a key.
#[derive(Clone, Debug)]
pub enum Element {
    /// Python's `None`.
    Null,
    /// A dense array or a scalar.
    Array(Array),
    /// A CSR or CSC matrix.
    Sparse(Box<SparseArray>),
    /// A `pandas.Categorical`.
    Categorical {
        /// Each row's index into `categories`, as a signed integer; −1 if it is missing.
        codes: Array,
        /// The distinct values, as a one-dimensional element.
        categories: Box<Element>,
        /// Whether the order of `categories` is meaningful.
        ordered: bool,
    },
    /// A pandas column of integers, booleans or strings with missing values.
    Nullable {
        /// Each row's value, which is arbitrary where `mask` is true.
        values: Array,
        /// Booleans with the shape of `values`: true where the value is missing.
        mask: Array,
        /// The missing-value marker.
        na_value: NaValue,
    },
    /// A `pandas.DataFrame`.
    DataFrame(Box<DataFrame>),
    /// A mapping from strings to elements.
    Dict(Dict),
    /// An encoding that is not decoded, such as an awkward array. It is written back unchanged.
    Unknown(Node),
}

/// The missing value of a nullable column. For strings it selects pandas' dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NaValue {
    /// `numpy.nan`: the dtype `str`.
    NaN,
    /// `pandas.NA`: the dtype `string`, and every nullable column of numbers.
    Na,
}

impl From<Array> for Element {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<DataFrame> for Element {
    fn from(frame: DataFrame) -> Self {
        Self::DataFrame(Box::new(frame))
    }
}

impl From<Dict> for Element {
    fn from(dict: Dict) -> Self {
        Self::Dict(dict)
    }
}

impl From<SparseArray> for Element {
    fn from(sparse: SparseArray) -> Self {
        Self::Sparse(Box::new(sparse))
    }
}

impl Element {
    /// The length of each axis. It is empty for a scalar and for an element that is not array-like.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Array(array)
            | Self::Categorical { codes: array, .. }
            | Self::Nullable { values: array, .. } => array.shape.clone(),
            Self::Sparse(sparse) => vec![sparse.shape.0, sparse.shape.1],
            Self::DataFrame(frame) => vec![frame.len(), frame.columns.len()],
            Self::Null | Self::Dict(_) | Self::Unknown(_) => Vec::new(),
        }
    }

    /// The entries, if this is a dict.
    pub fn as_dict(&self) -> Option<&Dict> {
        if let Self::Dict(dict) = self { Some(dict) } else { None }
    }

    /// The data frame, if this is one.
    pub fn as_data_frame(&self) -> Option<&DataFrame> {
        if let Self::DataFrame(frame) = self { Some(frame) } else { None }
    }

    /// Selects distinct `indices` along `axis`, in their order, like `numpy.take`. A data frame is
    /// always indexed by row.
    ///
    /// # Errors
    /// If the values cannot be read, or an index of a dense element is out of range.
    ///
    /// # Panics
    /// If a column index of a sparse matrix is out of range.
    pub fn take(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        Ok(match self {
            Self::Array(array) => array.take(axis, indices)?.into(),
            Self::Sparse(sparse) => Self::from(sparse.take(axis, indices)?).cast_like([self]),
            Self::DataFrame(frame) => frame.take(indices)?.into(),
            Self::Categorical { codes, categories, ordered } => Self::Categorical {
                codes: codes.take(axis, indices)?,
                categories: categories.clone(),
                ordered: *ordered,
            },
            Self::Nullable { values, mask, na_value } => Self::Nullable {
                values: values.take(axis, indices)?,
                mask: mask.take(axis, indices)?,
                na_value: *na_value,
            },
            Self::Null | Self::Dict(_) | Self::Unknown(_) => self.clone(),
        })
    }
}
