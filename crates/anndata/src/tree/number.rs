//! The numeric types of stored arrays, and conversion between them.

use bytemuck::{Pod, pod_read_unaligned};
use half::f16;

/// The dtype of a numeric array. Bytes in the tree are always little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are named after Rust's primitive types")]
pub enum NumberType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl NumberType {
    /// The type with NumPy's `dtype.kind` and `dtype.itemsize`, if it is supported.
    pub fn from_kind(kind: char, item_size: usize) -> Option<Self> {
        use NumberType::*;
        let types = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64];
        types
            .into_iter()
            .find(|candidate| candidate.kind() == kind && candidate.item_size() == item_size)
    }

    /// NumPy's `dtype.kind`: `b`, `u`, `i` or `f`.
    pub fn kind(self) -> char {
        match self {
            Self::Bool => 'b',
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F16 | Self::F32 | Self::F64 => 'f',
        }
    }

    /// The size of one item in bytes.
    pub fn item_size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub fn is_float(self) -> bool {
        self.kind() == 'f'
    }

    /// Converts `bytes`, which hold little-endian items of this type, into `out`.
    pub fn convert<T: Number>(self, bytes: &[u8], out: &mut [T]) {
        fn convert_items<S: Pod, T>(bytes: &[u8], out: &mut [T], convert: impl Fn(S) -> T) {
            let values = bytes.chunks_exact(size_of::<S>()).map(pod_read_unaligned);
            out.iter_mut().zip(values).for_each(|(item, value)| *item = convert(value));
        }
        match self {
            Self::Bool | Self::U8 => {
                convert_items(bytes, out, |value: u8| T::from_i64(value.into()))
            }
            Self::U16 => convert_items(bytes, out, |value: u16| T::from_i64(value.into())),
            Self::U32 => convert_items(bytes, out, |value: u32| T::from_i64(value.into())),
            Self::U64 => convert_items(bytes, out, T::from_u64),
            Self::I8 => convert_items(bytes, out, |value: i8| T::from_i64(value.into())),
            Self::I16 => convert_items(bytes, out, |value: i16| T::from_i64(value.into())),
            Self::I32 => convert_items(bytes, out, |value: i32| T::from_i64(value.into())),
            Self::I64 => convert_items(bytes, out, T::from_i64),
            Self::F16 => convert_items(bytes, out, |value: f16| T::from_f64(value.into())),
            Self::F32 => convert_items(bytes, out, |value: f32| T::from_f64(value.into())),
            Self::F64 => convert_items(bytes, out, T::from_f64),
        }
    }
}

/// A Rust type that arrays are read into. An integer that does not fit becomes the type's
/// maximum, so that an invalid index fails its range check instead of wrapping into a valid one.
pub trait Number: Pod + Send + Sync + PartialEq + std::ops::AddAssign + std::fmt::Debug {
    /// The corresponding dtype.
    const TYPE: NumberType;
    /// Converts a signed integer.
    fn from_i64(value: i64) -> Self;
    /// Converts an unsigned integer.
    fn from_u64(value: u64) -> Self;
    /// Converts a float. An integer type gives its maximum for one that it cannot represent
    /// exactly.
    fn from_f64(value: f64) -> Self;
}

macro_rules! impl_number_for_integers {
    ($($primitive:ty => $number_type:expr),*) => {$(
        impl Number for $primitive {
            const TYPE: NumberType = $number_type;
            fn from_i64(value: i64) -> Self {
                value.try_into().unwrap_or(Self::MAX)
            }
            fn from_u64(value: u64) -> Self {
                value.try_into().unwrap_or(Self::MAX)
            }
            fn from_f64(value: f64) -> Self {
                if value as Self as f64 == value { value as Self } else { Self::MAX }
            }
        }
    )*};
}
impl_number_for_integers!(
    u8 => NumberType::U8, u16 => NumberType::U16, u32 => NumberType::U32, u64 => NumberType::U64,
    i8 => NumberType::I8, i16 => NumberType::I16, i32 => NumberType::I32, i64 => NumberType::I64,
    usize => if usize::BITS == 64 { NumberType::U64 } else { NumberType::U32 }
);

macro_rules! impl_number_for_floats {
    ($($primitive:ty => $number_type:expr),*) => {$(
        impl Number for $primitive {
            const TYPE: NumberType = $number_type;
            fn from_i64(value: i64) -> Self {
                value as Self
            }
            fn from_u64(value: u64) -> Self {
                value as Self
            }
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
impl_number_for_floats!(f32 => NumberType::F32, f64 => NumberType::F64);
