//! Lazy conversion of an array to another number type.

use std::ops::Range;
use std::sync::Arc;

use half::f16;

use super::{Array, ArrayData, ArraySource, Element, NumberType};
use crate::error::Result;

struct CastSource {
    array: Array,
    source: Arc<dyn ArraySource>,
    target_type: NumberType,
}

impl ArraySource for CastSource {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        fn store<const N: usize>(
            values: Vec<f64>,
            out: &mut [u8],
            encode: impl Fn(f64) -> [u8; N],
        ) {
            let items = out.as_chunks_mut().0.iter_mut();
            items.zip(values).for_each(|(item, value)| *item = encode(value));
        }
        let values = self.array.read_block::<f64>(rows)?;
        match self.target_type {
            NumberType::Bool => store(values, out, |value| [u8::from(value != 0.0)]),
            NumberType::U8 => store(values, out, |value| (value as u8).to_le_bytes()),
            NumberType::U16 => store(values, out, |value| (value as u16).to_le_bytes()),
            NumberType::U32 => store(values, out, |value| (value as u32).to_le_bytes()),
            NumberType::U64 => store(values, out, |value| (value as u64).to_le_bytes()),
            NumberType::I8 => store(values, out, |value| (value as i8).to_le_bytes()),
            NumberType::I16 => store(values, out, |value| (value as i16).to_le_bytes()),
            NumberType::I32 => store(values, out, |value| (value as i32).to_le_bytes()),
            NumberType::I64 => store(values, out, |value| (value as i64).to_le_bytes()),
            NumberType::F16 => store(values, out, |value| f16::from_f64(value).to_le_bytes()),
            NumberType::F32 => store(values, out, |value| (value as f32).to_le_bytes()),
            NumberType::F64 => store(values, out, f64::to_le_bytes),
        }
        Ok(())
    }

    fn rows_per_chunk(&self) -> usize {
        self.source.rows_per_chunk()
    }
}

impl Array {
    /// The same values as `target_type`, which must represent them. Nothing is copied.
    pub fn cast(self, target_type: NumberType) -> Self {
        match &self.values {
            ArrayData::Numbers(number_type, source) if *number_type != target_type => {
                let (shape, source) = (self.shape.clone(), source.clone());
                let cast = CastSource { array: self, source, target_type };
                Self { shape, values: ArrayData::Numbers(target_type, Arc::new(cast)) }
            }
            _ => self,
        }
    }
}

impl Element {
    /// Gives a matrix that was assembled from `parts` their number type, if they all have the same.
    pub fn cast_like<'a>(self, parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut types = parts.into_iter().map(|part| part.get_matrix_values()?.number_type());
        let common_type =
            types.next().flatten().filter(|&first| types.all(|other| other == Some(first)));
        match (self, common_type) {
            (Self::Array(array), Some(common_type)) => array.cast(common_type).into(),
            // SciPy has no sparse matrices of half precision.
            (Self::Sparse(mut sparse), Some(common_type)) if common_type != NumberType::F16 => {
                sparse.data = sparse.data.cast(common_type);
                Self::Sparse(sparse)
            }
            (matrix, _) => matrix,
        }
    }
}
