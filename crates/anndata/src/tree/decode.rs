//! Decodes nodes into elements, in every encoding from anndata 0.6 on.

use super::encoding::{INDEXED_DATAFRAME, INDEXED_DICT};
use super::{
    AnnData, Array, ArrayData, DataFrame, Dict, Element, NaValue, Node, NodeContent, SparseArray,
    SparseFormat,
};
use crate::check_memory;
use crate::error::{Result, make_corrupt_error};
use crate::{AnnDataError, limits};

impl AnnData {
    /// Decodes the root group of a store. Call [`Self::validate`] to check the shapes.
    ///
    /// # Errors
    /// [`AnnDataError::MissingTable`] without `obs` or `var`, [`AnnDataError::UnsupportedEncoding`]
    /// for a required element, or [`AnnDataError::Corrupt`].
    pub fn decode(root: &Node) -> Result<Self> {
        root.check_encoding_version("the root group")?;
        let mut root_entries = decode_dict(root, "")?;
        let slots = ["X", "obs", "var", "raw", "layers", "obsm", "obsp", "varm", "varp", "uns"];
        for name in slots {
            if let Some(Element::Unknown(node)) = root_entries.get(name) {
                return Err(node.make_encoding_error(name));
            }
        }
        let mut uns = decode_slot(root_entries.shift_remove("uns"))?;
        let mut take_table = |name| match root_entries.shift_remove(name) {
            Some(element) => decode_table(element, &mut uns),
            None => Err(AnnDataError::MissingTable(name)),
        };
        let (obs, var) = (take_table("obs")?, take_table("var")?);
        let x = root_entries.shift_remove("X").filter(|x| !matches!(x, Element::Null));
        let mut data = Self::new(x, obs, var);

        let mut raw = decode_slot(root_entries.shift_remove("raw"))?;
        for name in ["X", "var", "varm"] {
            raw.extend(
                root_entries.shift_remove(&format!("raw.{name}")).map(|part| (name.into(), part)),
            );
        }
        for (name, part) in &mut raw {
            match name.as_str() {
                "var" => *part = decode_table(part.clone(), &mut uns)?.into(),
                "varm" => *part = Element::Dict(decode_slot(Some(part.clone()))?),
                _ => {}
            }
        }
        data.raw = Some(raw).filter(|raw| !raw.is_empty());
        for (name, slot) in [
            ("layers", &mut data.layers),
            ("obsm", &mut data.obsm),
            ("obsp", &mut data.obsp),
            ("varm", &mut data.varm),
            ("varp", &mut data.varp),
        ] {
            *slot = decode_slot(root_entries.shift_remove(name))?;
        }
        if root.get_array("obs").is_ok() {
            unwrap_single_strings(&mut uns);
        }
        (data.uns, data.extra_elements) = (uns, root_entries);
        data.has_indexed_layout = root.has_indexed_layout();
        Ok(data)
    }
}

/// anndata 0.6 stores a string as a list of one.
fn unwrap_single_strings(dict: &mut Dict) {
    for entry in dict.values_mut() {
        match entry {
            Element::Array(array) if array.shape == [1] && array.as_strings().is_some() => {
                array.shape.clear()
            }
            Element::Dict(inner) => unwrap_single_strings(inner),
            _ => {}
        }
    }
}

/// Decodes a mapping such as `obsm`, which anndata 0.6 stores as one record array.
fn decode_slot(element: Option<Element>) -> Result<Dict> {
    match element {
        None | Some(Element::Null) => Ok(Dict::new()),
        Some(Element::Dict(dict)) => Ok(dict),
        Some(Element::Array(Array { values: ArrayData::Records(fields), .. })) => {
            Ok(fields.into_iter().map(|(name, field)| (name, field.into())).collect())
        }
        Some(_) => Err(make_corrupt_error("a mapping is not a group")),
    }
}

/// Decodes `obs` or `var`. In anndata 0.6 it is a record array whose categories are in `uns`.
fn decode_table(element: Element, uns: &mut Dict) -> Result<DataFrame> {
    let mut columns = match element {
        Element::DataFrame(frame) => return Ok(*frame),
        records @ Element::Array(_) => decode_slot(Some(records))?,
        _ => return Err(make_corrupt_error("obs or var is not a table")),
    };
    let (index_name, index) =
        columns.shift_remove_index(0).ok_or_else(|| make_corrupt_error("a table has no index"))?;
    for (name, column) in &mut columns {
        if let Element::Array(codes) = column
            && codes.number_type().is_some_and(|number_type| number_type.kind() == 'i')
            && let Some(Element::Array(names)) = uns.shift_remove(&format!("{name}_categories"))
        {
            let names = if names.shape.is_empty() { names.with_shape(&[1]) } else { names };
            let categories = Box::new(names.into());
            *column = Element::Categorical { codes: codes.clone(), categories, ordered: false };
        }
    }
    Ok(DataFrame { index_name, index, columns })
}

fn decode_dict(node: &Node, path: &str) -> Result<Dict> {
    let children = match INDEXED_DICT.matches(node) {
        true => INDEXED_DICT.list_children(node, path)?,
        false => node.children().map(|(name, child)| (name.clone(), child)).collect(),
    };
    decode_children(children, path)
}

fn decode_children(children: Vec<(String, &Node)>, path: &str) -> Result<Dict> {
    let decode_child = |(name, child): (String, _)| {
        let element = Element::decode(child, format!("{path}/{name}").trim_start_matches('/'))?;
        Ok((name, element))
    };
    children.into_iter().map(decode_child).collect()
}

impl Element {
    /// `path` names the node in errors.
    fn decode(node: &Node, path: &str) -> Result<Self> {
        node.check_encoding_version(path)?;
        // A part such as "indices" is ambiguous without the path of its element.
        let add_path = |error| match error {
            AnnDataError::Corrupt(cause) => make_corrupt_error(format!("{path}: {cause}")),
            error => error,
        };
        let encoding = node.get_string_attribute("encoding-type");
        let encoding = encoding.or_else(|| node.get_string_attribute("h5sparse_format"));
        Ok(match (&node.content, encoding) {
            (NodeContent::Null, None) | (_, Some("null")) => Self::Null,
            (
                NodeContent::Array(array),
                None | Some("array" | "string-array" | "string" | "numeric-scalar" | "rec-array"),
            ) => array.clone().into(),
            (NodeContent::Group(_), None | Some("dict" | "raw")) => {
                Self::Dict(decode_dict(node, path)?)
            }
            (_, Some("csr_matrix" | "csr")) => {
                decode_sparse(node, SparseFormat::Csr).map_err(add_path)?.into()
            }
            (_, Some("csc_matrix" | "csc")) => {
                decode_sparse(node, SparseFormat::Csc).map_err(add_path)?.into()
            }
            (_, Some("dataframe")) => decode_frame(node, path)?.into(),
            (_, Some("categorical")) => decode_categorical(
                node.get_array("codes").map_err(add_path)?,
                node,
                "categories",
                path,
            )?,
            (_, Some("nullable-integer" | "nullable-boolean" | "nullable-string-array")) => {
                let values = node.get_array("values").map_err(add_path)?;
                let mask = node.get_array("mask").map_err(add_path)?;
                if values.shape != mask.shape {
                    return Err(make_corrupt_error(format!(
                        "{path}/mask has the shape {:?}, expected {:?}",
                        mask.shape, values.shape
                    )));
                }
                let is_nan = node.get_string_attribute("na-value") == Some("NaN");
                let na_value = if is_nan { NaValue::NaN } else { NaValue::Na };
                Self::Nullable { values, mask, na_value }
            }
            _ => Self::Unknown(node.clone()),
        })
    }
}

fn decode_sparse(node: &Node, format: SparseFormat) -> Result<SparseArray> {
    let shape = node.attributes.get("shape").or_else(|| node.attributes.get("h5sparse_shape"));
    let Some(&[row_count, column_count]) = shape.map(Array::to_vec).transpose()?.as_deref() else {
        return Err(make_corrupt_error("a sparse matrix has no valid shape attribute"));
    };
    limits::check_limit(
        "rows or columns",
        usize::max(row_count, column_count),
        limits::MAX_OBS_COUNT,
    )?;
    SparseArray::from_group(node, format, (row_count, column_count))
}

impl SparseArray {
    /// The matrix whose `data`, `indices` and `indptr` are arrays of `group`.
    ///
    /// # Errors
    /// [`AnnDataError::Corrupt`] if one is missing, or an error from reading indices that are
    /// stored as floats.
    pub fn from_group(group: &Node, format: SparseFormat, shape: (usize, usize)) -> Result<Self> {
        // R writes indices as floats, which SciPy rejects.
        let get_integers = |name| match group.get_array(name)? {
            floats if floats.number_type().is_some_and(|number_type| number_type.is_float()) => {
                floats.to_vec::<i64>().map(Array::from_numbers)
            }
            integers => Ok(integers),
        };
        let (data, indices, indptr) =
            (group.get_array("data")?, get_integers("indices")?, get_integers("indptr")?);
        Ok(Self::new(format, shape, data, indices, indptr))
    }
}

fn decode_categorical(codes: Array, group: &Node, key: &str, path: &str) -> Result<Element> {
    let categories =
        group.get(key).ok_or_else(|| make_corrupt_error(format!("{path} has no categories")))?;
    // anndata 0.7 marks the order on the categories, later versions on the column.
    let flag = [group, categories].into_iter().find_map(|node| node.attributes.get("ordered"));
    let ordered = flag.is_some_and(|flag| flag.to_vec::<u8>().is_ok_and(|flag| flag == [1]));
    let path = format!("{path}/categories");
    let categories = match Element::decode(categories, &path)? {
        Element::Unknown(node) => return Err(node.make_encoding_error(&path)),
        categories => Box::new(categories),
    };
    Ok(Element::Categorical { codes, categories, ordered })
}

fn decode_frame(node: &Node, path: &str) -> Result<DataFrame> {
    let frame = match INDEXED_DATAFRAME.matches(node) {
        true => decode_indexed_frame(node, path)?,
        false => decode_named_frame(node, path)?,
    };
    if let Element::Unknown(index) = &frame.index {
        return Err(index.make_encoding_error(&format!("{path}/{}", frame.index_name)));
    }
    for (name, column) in &frame.columns {
        if let Some(row_count) = column.shape().first().filter(|&&count| count != frame.len()) {
            let expected = frame.len();
            return Err(make_corrupt_error(format!(
                "{path}/{name} has {row_count} rows, expected {expected}"
            )));
        }
    }
    Ok(frame)
}

/// `dataframe` 0.1.0 and 0.2.0: each column is the child of its name.
fn decode_named_frame(node: &Node, path: &str) -> Result<DataFrame> {
    let decode_column = |name: &str| {
        let path = format!("{path}/{name}");
        let column =
            node.get(name).ok_or_else(|| make_corrupt_error(format!("{path} is missing")))?;
        let legacy_categories_key = format!("__categories/{name}");
        match node.get(&legacy_categories_key) {
            Some(_) => {
                decode_categorical(node.get_array(name)?, node, &legacy_categories_key, &path)
            }
            None => Element::decode(column, &path),
        }
    };
    let index_name = node.get_string_attribute("_index").unwrap_or("_index");
    let names = node.attributes.get("column-order").and_then(Array::as_strings).unwrap_or_default();
    let columns = names.iter().map(|name| Ok((name.clone(), decode_column(name)?)));
    let (index, columns) = (decode_column(index_name)?, columns.collect::<Result<_>>()?);
    Ok(DataFrame { index_name: index_name.into(), index, columns })
}

/// `dataframe` 0.3.0: `df:index` is the index's column number. Without it the rows are numbered.
fn decode_indexed_frame(node: &Node, path: &str) -> Result<DataFrame> {
    let mut children = INDEXED_DATAFRAME.list_children(node, path)?;
    let get_number = |name| node.attributes.get(name)?.to_vec::<usize>().ok()?.first().copied();
    let mut frame = match (get_number("df:index"), get_number("df:shape")) {
        (Some(index), _) if index < children.len() => {
            let (name, child) = children.remove(index);
            let mut frame =
                DataFrame::new(Element::decode(child, &format!("the index of {path}"))?);
            if !name.is_empty() {
                frame.index_name = name;
            }
            frame
        }
        (None, Some(row_count)) => {
            limits::check_limit("rows", row_count, limits::MAX_OBS_COUNT)?;
            check_memory(path, row_count * size_of::<i64>())?;
            DataFrame::new(Array::from_numbers((0..row_count as i64).collect()))
        }
        _ => {
            return Err(make_corrupt_error(format!(
                "{path} has no valid df:index or df:shape attribute"
            )));
        }
    };
    frame.columns = decode_children(children, path)?;
    Ok(frame)
}
