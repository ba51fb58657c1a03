//! Builds elements from the forms that `_encode.py` describes.

use numpy::PyUntypedArray;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tissuegraph::anndata::{
    AnnData, AnnDataSlot, Array, DataFrame, Dict, Element, NaValue, SparseArray, SparseFormat,
};

use crate::error::{Exception, Result};
use crate::numpy_source::borrow_array;

pub fn extract_dict(dict: &Bound<PyDict>) -> PyResult<Dict> {
    dict.iter().map(|(key, value)| Ok((key.extract()?, extract_element(&value)?))).collect()
}

fn extract_element(value: &Bound<PyAny>) -> PyResult<Element> {
    if value.is_none() {
        return Ok(Element::Null);
    }
    if let Ok(dict) = value.cast() {
        return extract_dict(dict).map(Element::Dict);
    }
    if value.is_instance_of::<PyUntypedArray>() {
        return extract_array(value).map(Element::Array);
    }
    let get_array = |index| extract_array(&value.get_item(index)?);
    Ok(match value.get_item(0)?.extract::<String>()?.as_str() {
        "strings" => extract_array(value)?.into(),
        "sparse" => {
            let format =
                if value.get_item(1)?.eq("csr")? { SparseFormat::Csr } else { SparseFormat::Csc };
            SparseArray::new(
                format,
                value.get_item(2)?.extract()?,
                get_array(3)?,
                get_array(4)?,
                get_array(5)?,
            )
            .into()
        }
        "categorical" => Element::Categorical {
            codes: get_array(1)?,
            categories: extract_element(&value.get_item(2)?)?.into(),
            ordered: value.get_item(3)?.is_truthy()?,
        },
        "nullable" => Element::Nullable {
            values: get_array(1)?,
            mask: get_array(2)?,
            na_value: if value.get_item(3)?.is_truthy()? { NaValue::NaN } else { NaValue::Na },
        },
        "frame" => DataFrame {
            index_name: value.get_item(1)?.extract()?,
            index: extract_element(&value.get_item(2)?)?,
            columns: extract_dict(value.get_item(3)?.cast()?)?,
        }
        .into(),
        kind => return Err(PyTypeError::new_err(format!("unknown kind of element {kind:?}"))),
    })
}

fn extract_array(value: &Bound<PyAny>) -> PyResult<Array> {
    if let Ok(array) = value.cast() {
        return borrow_array(array);
    }
    let (_, strings, shape): (Bound<PyAny>, _, Vec<usize>) = value.extract()?;
    Ok(Array::from_strings(strings).with_shape(&shape))
}

/// The object that a tree from `encode_anndata` describes.
pub fn build_anndata(mut tree: Dict) -> Result<AnnData> {
    let mut take_frame = |slot: AnnDataSlot| match tree.shift_remove(slot.name()) {
        Some(Element::DataFrame(frame)) => Ok(*frame),
        _ => Err(Exception::from_message(format!("adata.{slot} is not a pandas data frame"))),
    };
    let (obs, var) = (take_frame(AnnDataSlot::Obs)?, take_frame(AnnDataSlot::Var)?);
    let mut data =
        AnnData::new(tree.shift_remove("X").filter(|x| !matches!(x, Element::Null)), obs, var);
    for (name, element) in tree {
        let Element::Dict(entries) = element else { continue };
        match AnnDataSlot::ALL.into_iter().find(|slot| slot.name() == name) {
            Some(slot) => *data.slot_mut(slot) = entries,
            None => data.raw = Some(entries),
        }
    }
    Ok(data)
}
