//! The data types of Zarr arrays.

use bytemuck::bytes_of;
use half::f16;
use serde_json::Value;

use crate::tree::{Array, ArrayData, NumberType};

#[derive(Clone, Debug)]
pub enum DataType {
    /// A number, and whether it is big-endian.
    Number(NumberType, bool),
    /// A variable-length string.
    Utf8,
    /// A UTF-32 string, padded to this many bytes.
    Utf32(usize),
    /// A byte string, padded to this many bytes.
    Bytes(usize),
    Record(Vec<(String, DataType)>),
}

impl DataType {
    /// Parses a NumPy type string, which Zarr 2 uses, or a Zarr 3 data type.
    pub fn parse(specification: &Value) -> Option<Self> {
        let get_length_bytes = || {
            specification["configuration"]["length_bytes"]
                .as_u64()
                .map(|bytes| bytes as u32 as usize)
        };
        if let Some(fields) =
            specification.as_array().or(specification["configuration"]["fields"].as_array())
        {
            let parse_field = |field: &Value| {
                let data_type = Self::parse(field.get(1).unwrap_or(&field["data_type"]));
                let name = field.get(0).unwrap_or(&field["name"]).as_str()?;
                Some((
                    name.into(),
                    data_type.filter(|data_type| {
                        !matches!(data_type, Self::Utf8) && field.get(2).is_none()
                    })?,
                ))
            };
            return fields
                .iter()
                .map(parse_field)
                .collect::<Option<Vec<_>>>()
                .filter(|fields| !fields.is_empty())
                .map(Self::Record);
        }
        let data_type = match specification.as_str().or(specification["name"].as_str())? {
            "|O" | "string" | "variable_length_utf8" => Self::Utf8,
            "fixed_length_utf32" => Self::Utf32(get_length_bytes()?),
            "null_terminated_bytes" => Self::Bytes(get_length_bytes()?),
            "bool" => Self::Number(NumberType::Bool, false),
            name => {
                let (prefix, size) =
                    name.split_at(name.find(|character: char| character.is_ascii_digit())?);
                let size = size.parse::<u32>().ok()? as usize;
                match prefix {
                    "int" | "uint" | "float" => Self::Number(
                        NumberType::from_kind(prefix.chars().next()?, size / 8)?,
                        false,
                    ),
                    "<U" => Self::Utf32(4 * size),
                    "|S" => Self::Bytes(size),
                    _ => Self::Number(
                        NumberType::from_kind(prefix.chars().nth(1)?, size)?,
                        prefix.starts_with('>'),
                    ),
                }
            }
        };
        (data_type.item_size() > 0).then_some(data_type)
    }

    /// The size of one item in bytes: in the file or, for a variable-length string, in memory.
    pub fn item_size(&self) -> usize {
        match self {
            Self::Number(number_type, _) => number_type.item_size(),
            Self::Utf8 => size_of::<String>(),
            Self::Utf32(bytes) | Self::Bytes(bytes) => *bytes,
            Self::Record(fields) => fields.iter().map(|(_, field)| field.item_size()).sum(),
        }
    }

    /// Encodes the fill value, which stands for each item of a chunk that was never written.
    pub fn encode_fill_value(&self, value: &Value) -> Vec<u8> {
        let Self::Number(number_type, big_endian) = self else { return vec![0] };
        let parsed = value.as_str().and_then(|text| text.parse().ok());
        let float = value.as_f64().or(parsed).unwrap_or(0.0);
        let mut bytes = match number_type {
            NumberType::F16 => bytes_of(&f16::from_f64(float)).to_vec(),
            NumberType::F32 => bytes_of(&(float as f32)).to_vec(),
            NumberType::F64 => bytes_of(&float).to_vec(),
            _ => bytes_of(&value.as_i64().unwrap_or((value == true).into()))
                [..number_type.item_size()]
                .to_vec(),
        };
        if *big_endian {
            bytes.reverse();
        }
        bytes
    }

    /// Decodes the fixed-size items at `offset` in each `stride` bytes.
    pub fn decode_items(
        &self,
        bytes: &[u8],
        stride: usize,
        offset: usize,
        shape: &[usize],
    ) -> Array {
        let items = bytes.chunks(stride).map(|record| &record[offset..][..self.item_size()]);
        let decode_strings = |decode: fn(&[u8]) -> String| {
            Array::from_strings(
                items.clone().map(|item| decode(item).trim_end_matches('\0').into()).collect(),
            )
        };
        let array = match self {
            Self::Number(number_type, big_endian) => {
                let mut bytes: Vec<_> = items.clone().flatten().copied().collect();
                if *big_endian {
                    bytes.chunks_mut(number_type.item_size()).for_each(<[u8]>::reverse);
                }
                Array::from_owner(bytes, *number_type, |bytes| bytes)
            }
            Self::Utf32(_) => decode_strings(|item| {
                let code_points = item.as_chunks().0.iter().copied().map(u32::from_le_bytes);
                code_points.filter_map(char::from_u32).collect()
            }),
            Self::Bytes(_) | Self::Utf8 => {
                decode_strings(|item| String::from_utf8_lossy(item).into())
            }
            Self::Record(fields) => {
                let mut field_end = offset;
                let fields = fields.iter().map(|(name, field)| {
                    field_end += field.item_size();
                    (
                        name.clone(),
                        field.decode_items(bytes, stride, field_end - field.item_size(), shape),
                    )
                });
                Array { shape: Vec::new(), values: ArrayData::Records(fields.collect()) }
            }
        };
        array.with_shape(shape)
    }
}
