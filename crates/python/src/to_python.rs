//! Converts results into the forms that `_decode.py` reads.

use std::any::Any;
use std::sync::Arc;

use numpy::PyArray1;
use numpy::ndarray::ArrayView1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use rayon::ThreadPool;
use tissuegraph::anndata::{
    AnnData, AnnDataSlot, Array, ArrayData, Dict, Element, NaValue, SparseFormat, escape_key,
};

use crate::changes::Change;
use crate::error::Exception;
use crate::figure::Figure;
use crate::numpy_source::NumpySource;

/// The result of a call.
pub enum Output {
    Element(Element),
    Changes(Vec<Change>),
    /// A new object with the entries that are indexed by gene, and the changes to the others.
    GeneSubset(Element, Vec<Change>),
    Json(serde_json::Value),
    Figure(tissuegraph::report::Figure),
}

/// The tree of a whole object.
pub fn flatten_anndata(mut data: AnnData) -> Element {
    let mappings = AnnDataSlot::ALL
        .into_iter()
        .filter(|slot| !matches!(slot, AnnDataSlot::Obs | AnnDataSlot::Var));
    let mut tree: Dict = mappings
        .map(|slot| (slot.name().into(), Element::Dict(std::mem::take(data.slot_mut(slot)))))
        .collect();
    if data.get_raw_matrix().is_some() {
        tree.extend(data.raw.map(|raw| ("raw".into(), Element::Dict(raw))));
    }
    tree.extend([
        ("X".into(), data.x.unwrap_or(Element::Null)),
        ("obs".into(), data.obs.into()),
        ("var".into(), data.var.into()),
    ]);
    Element::Dict(tree)
}

/// Owns the memory of a NumPy array.
#[pyclass(frozen)]
struct ArrayOwner(Array);

pub struct Converter<'a, 'py> {
    pub py: Python<'py>,
    /// Reads the arrays that are not in memory.
    pub pool: &'a ThreadPool,
}

impl<'py> Converter<'_, 'py> {
    pub fn convert_output(&self, output: Output) -> PyResult<Bound<'py, PyAny>> {
        match output {
            Output::Element(element) => self.convert_element(element),
            Output::Changes(changes) => self.convert_changes(changes),
            Output::GeneSubset(tree, changes) => {
                (self.convert_element(tree)?, self.convert_changes(changes)?)
                    .into_bound_py_any(self.py)
            }
            Output::Json(value) => value.to_string().into_bound_py_any(self.py),
            Output::Figure(figure) => Figure(figure).into_bound_py_any(self.py),
        }
    }

    fn convert_changes(&self, changes: Vec<Change>) -> PyResult<Bound<'py, PyAny>> {
        let list = PyList::empty(self.py);
        for Change { slot, path, element } in changes {
            list.append((
                slot.name(),
                path,
                self.convert_element(element.unwrap_or(Element::Null))?,
            ))?;
        }
        Ok(list.into_any())
    }

    fn convert_element(&self, element: Element) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        match element {
            Element::Null | Element::Unknown(_) => Ok(py.None().into_bound(py)),
            Element::Array(array) => self.convert_array(array),
            Element::Dict(entries) => self.convert_entries(entries),
            Element::Sparse(sparse) => {
                let format = if sparse.format == SparseFormat::Csr { "csr" } else { "csc" };
                let (data, indices) =
                    (self.convert_array(sparse.data)?, self.convert_array(sparse.indices)?);
                ("sparse", format, sparse.shape, data, indices, self.convert_array(sparse.indptr)?)
                    .into_bound_py_any(py)
            }
            Element::Categorical { codes, categories, ordered } => (
                "categorical",
                self.convert_array(codes)?,
                self.convert_element(*categories)?,
                ordered,
            )
                .into_bound_py_any(py),
            Element::Nullable { values, mask, na_value } => (
                "nullable",
                self.convert_array(values)?,
                self.convert_array(mask)?,
                na_value == NaValue::NaN,
            )
                .into_bound_py_any(py),
            Element::DataFrame(frame) => {
                let (index, columns) =
                    (self.convert_element(frame.index)?, self.convert_entries(frame.columns)?);
                ("frame", frame.index_name, index, columns).into_bound_py_any(py)
            }
        }
    }

    /// Keys are spelled as the command stores them, so that anndata can write the object.
    fn convert_entries(
        &self,
        entries: impl IntoIterator<Item = (String, impl Into<Element>)>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let dict = PyDict::new(self.py);
        for (key, element) in entries {
            dict.set_item(escape_key(&key), self.convert_element(element.into())?)?;
        }
        Ok(dict.into_any())
    }

    fn convert_array(&self, array: Array) -> PyResult<Bound<'py, PyAny>> {
        let (py, shape) = (self.py, array.shape.clone());
        let (number_type, source) = match &array.values {
            ArrayData::Strings(strings) => {
                return ("strings", &strings[..], shape).into_bound_py_any(py);
            }
            ArrayData::Records(fields) => {
                return ("records", self.convert_entries(fields.clone())?).into_bound_py_any(py);
            }
            ArrayData::Numbers(number_type, source) => (*number_type, source),
        };
        let is_exclusive =
            Arc::strong_count(source) == 1 && !(&**source as &dyn Any).is::<NumpySource>();
        let bytes = if is_exclusive && array.as_bytes().is_some() {
            let owner = Bound::new(py, ArrayOwner(array))?;
            let bytes = ArrayView1::from(owner.get().0.as_bytes().unwrap_or_default());
            // SAFETY: `owner` holds the only reference to the bytes, never reads them again, and outlives the NumPy array.
            unsafe { PyArray1::borrow_from_array(&bytes, owner.clone().into_any()) }
        } else {
            py.check_signals()?;
            let pool = self.pool;
            PyArray1::from_vec(
                py,
                py.detach(|| pool.install(|| array.to_bytes())).map_err(Exception::from)?,
            )
        };
        let dtype = format!("<{}{}", number_type.kind(), number_type.item_size());
        bytes.call_method1("view", (dtype,))?.call_method1("reshape", (shape,))
    }
}
