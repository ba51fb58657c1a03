//! Conversion between HDF5's datatypes and dimensions and this crate's.

use rust_hdf5::{ByteOrder, DatatypeMessage as Datatype};

use crate::tree::NumberType;

/// The type of a number, and whether it is big-endian.
pub fn parse_number_type(datatype: &Datatype) -> Option<(NumberType, bool)> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed: true, byte_order, .. } => ('i', size, byte_order),
        Datatype::FixedPoint { size, byte_order, .. } => ('u', size, byte_order),
        Datatype::FloatingPoint { size, byte_order, .. } => ('f', size, byte_order),
        Datatype::BitField { size, byte_order, .. } => ('b', size, byte_order),
        // h5py stores a boolean as an enumeration of FALSE and TRUE.
        Datatype::Enum { base, members } => {
            let is_bool =
                base.element_size() == 1 && members.iter().any(|member| member.name == "TRUE");
            return if is_bool { Some((NumberType::Bool, false)) } else { parse_number_type(base) };
        }
        _ => return None,
    };
    Some((NumberType::from_kind(kind, *size as usize)?, *order == ByteOrder::BigEndian))
}

pub fn make_datatype(number_type: NumberType) -> Datatype {
    match number_type {
        NumberType::Bool => Datatype::bool_type(),
        NumberType::U8 => Datatype::u8_type(),
        NumberType::U16 => Datatype::u16_type(),
        NumberType::U32 => Datatype::u32_type(),
        NumberType::U64 => Datatype::u64_type(),
        NumberType::I8 => Datatype::i8_type(),
        NumberType::I16 => Datatype::i16_type(),
        NumberType::I32 => Datatype::i32_type(),
        NumberType::I64 => Datatype::i64_type(),
        NumberType::F16 => Datatype::f16_type(),
        NumberType::F32 => Datatype::f32_type(),
        NumberType::F64 => Datatype::f64_type(),
    }
}

pub fn to_hdf5_dims(dims: &[usize]) -> Vec<u64> {
    dims.iter().map(|&length| length as u64).collect()
}

pub fn from_hdf5_dims(dims: &[u64]) -> Vec<usize> {
    dims.iter().map(|&length| length.try_into().unwrap_or(usize::MAX)).collect()
}

/// The start and count of a range of rows, for a hyperslab.
pub fn make_hyperslab(shape: &[usize], rows: &std::ops::Range<usize>) -> (Vec<u64>, Vec<u64>) {
    let (mut start, mut count) = (vec![0; shape.len()], to_hdf5_dims(shape));
    (start[0], count[0]) = (rows.start as u64, rows.len() as u64);
    (start, count)
}
