//! The HDF5 writer: groups, attributes, strings and records.

use std::path::Path;

use rust_hdf5::format::messages::datatype::CompoundMember;
use rust_hdf5::{
    DatatypeMessage as Datatype, H5Dataset, H5File, H5Group, Hdf5Error, VarLenUnicode,
};

use super::checksummed::write_numbers;
use super::types::{make_datatype, to_hdf5_dims};
use crate::AnnDataError;
use crate::error::{Result, make_write_error};
use crate::tree::{Array, ArrayData, Node, NodeContent};

pub fn write(root: &Node, path: &Path) -> Result<()> {
    let file = H5File::options().no_locking().create(path).map_err(make_write_error)?;
    let result = write_group(&file, &file.root_group(), root).map_err(|error| error.0);
    // Close after a failure too: dropping an open file prints the library's own message.
    result.and(file.close_no_sync().map_err(make_write_error))
}

/// Lets `?` distinguish an error of the HDF5 library, which concerns the output, from an error in
/// reading the input.
pub struct WriteError(AnnDataError);

impl From<Hdf5Error> for WriteError {
    fn from(error: Hdf5Error) -> Self {
        Self(make_write_error(error))
    }
}

impl From<AnnDataError> for WriteError {
    fn from(error: AnnDataError) -> Self {
        Self(error)
    }
}

pub type WriteResult<T> = Result<T, WriteError>;

fn write_group(file: &H5File, group: &H5Group, node: &Node) -> WriteResult<()> {
    for (name, value) in &node.attributes {
        let shape = to_hdf5_dims(&value.shape);
        match (&value.values, shape.is_empty()) {
            (ArrayData::Strings(strings), _) => {
                group.set_attr_string_array_nd(name, &truncate_at_nul(strings), &shape)?
            }
            (ArrayData::Numbers(number_type, _), true) => {
                group.set_attr_typed(name, make_datatype(*number_type), value.to_bytes()?)?;
            }
            (ArrayData::Numbers(number_type, _), false) if number_type.is_float() => {
                group.set_attr_array_numeric_nd(name, &value.to_vec::<f64>()?, &shape)?;
            }
            _ => group.set_attr_array_numeric_nd(name, &value.to_vec::<i64>()?, &shape)?,
        }
    }
    for (name, child) in node.children() {
        let dataset = match &child.content {
            NodeContent::Group(_) => {
                write_group(file, &group.create_group(name)?, child)?;
                continue;
            }
            NodeContent::Null => group.new_dataset::<f32>().null().create(name)?,
            NodeContent::Array(array) => write_array(file, group, name, array)?,
        };
        for (name, value) in &child.attributes {
            let shape = to_hdf5_dims(&value.shape);
            match &value.values {
                ArrayData::Strings(strings) => {
                    let attribute =
                        dataset.new_attr::<VarLenUnicode>().shape(shape).create(name)?;
                    attribute.write_string_array(&truncate_at_nul(strings))?;
                }
                ArrayData::Numbers(number_type, _) if shape.is_empty() => {
                    dataset.set_attr_typed(name, make_datatype(*number_type), value.to_bytes()?)?;
                }
                _ => {
                    let attribute = dataset.new_attr::<f64>().shape(shape).create(name)?;
                    attribute.write_array(&value.to_vec::<f64>()?)?;
                }
            }
        }
    }
    Ok(())
}

/// HDF5 terminates a string at its first NUL byte, and rejects one with bytes after that.
fn truncate_at_nul(strings: &[String]) -> Vec<&str> {
    strings.iter().map(|string| string.split('\0').next().unwrap_or_default()).collect()
}

fn write_array(
    file: &H5File,
    group: &H5Group,
    name: &str,
    array: &Array,
) -> WriteResult<H5Dataset> {
    let shape = to_hdf5_dims(&array.shape);
    let (datatype, bytes) = match &array.values {
        ArrayData::Strings(strings) => {
            return Ok(group.write_vlen_strings_nd(name, &truncate_at_nul(strings), &shape)?);
        }
        ArrayData::Numbers(number_type, source) if !shape.is_empty() && !array.is_empty() => {
            return write_numbers(group, name, array, *number_type, source.as_ref());
        }
        // HDF5 cannot checksum scalars or variable-length strings, which records may contain.
        _ => encode_items(file, array, array.shape.len())?,
    };
    let builder = group.new_dataset::<u8>().datatype(datatype);
    let builder = if shape.is_empty() { builder.scalar() } else { builder.shape(&shape) };
    let dataset = builder.create(name)?;
    dataset.write_raw_bytes(&bytes)?;
    Ok(dataset)
}

/// The datatype and bytes of a record array or of one of its fields. The first `rank` axes are the
/// record array's own.
fn encode_items(file: &H5File, array: &Array, rank: usize) -> WriteResult<(Datatype, Vec<u8>)> {
    let (item, bytes) = match &array.values {
        ArrayData::Numbers(number_type, _) => (make_datatype(*number_type), array.to_bytes()?),
        ArrayData::Strings(strings) => {
            (Datatype::vlen_string_utf8(), store_strings(file, strings)?)
        }
        ArrayData::Records(fields) => {
            let (mut members, mut columns, mut size) = (Vec::new(), Vec::new(), 0);
            for (name, field) in fields {
                let (datatype, bytes) = encode_items(file, field, array.shape.len())?;
                let item_size = datatype.element_size();
                members.push(CompoundMember { name: name.clone(), offset: size, datatype });
                columns.push((item_size as usize, bytes));
                size += item_size;
            }
            let get_record_bytes = |index| {
                columns
                    .iter()
                    .flat_map(move |(item_size, bytes)| &bytes[index * item_size..][..*item_size])
            };
            (
                Datatype::compound(size, members),
                (0..array.len()).flat_map(get_record_bytes).copied().collect(),
            )
        }
    };
    let axes: Vec<_> = array.shape[rank..].iter().map(|&axis| axis as u32).collect();
    Ok((if axes.is_empty() { item } else { Datatype::array(axes, item) }, bytes))
}

/// Stores strings in the file's global heap and returns their references. The library does that
/// only for a dataset of strings, so a temporary one is written, cleared of its references and
/// deleted.
fn store_strings(file: &H5File, strings: &[String]) -> WriteResult<Vec<u8>> {
    const TEMPORARY_DATASET: &str = "strings of a record array";
    let scratch = file.write_vlen_strings(TEMPORARY_DATASET, &truncate_at_nul(strings))?;
    let references = scratch.read_raw_bytes()?;
    scratch.write_raw_bytes(&vec![0; references.len()])?;
    drop(scratch);
    file.delete_dataset(TEMPORARY_DATASET)?;
    Ok(references)
}
