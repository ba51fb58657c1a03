//! Stores a matrix of small integer counts in half the memory.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Array, ArrayData, ArraySource, Element, NumberType};
use crate::error::Result;

/// `f32` or `i32` values that are stored as `u16`.
struct CompactSource {
    values: Vec<u16>,
    number_type: NumberType,
}

impl ArraySource for CompactSource {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let pairs = out.as_chunks_mut().0.iter_mut().zip(&self.values[rows]);
        match self.number_type {
            NumberType::F32 => {
                pairs.for_each(|(out, &value)| *out = f32::from(value).to_le_bytes())
            }
            _ => pairs.for_each(|(out, &value)| *out = i32::from(value).to_le_bytes()),
        }
        Ok(())
    }
}

fn make_compact_array(values: Vec<u16>, number_type: NumberType) -> Array {
    Array {
        shape: vec![values.len()],
        values: ArrayData::Numbers(number_type, Arc::new(CompactSource { values, number_type })),
    }
}

impl Element {
    /// Halves the memory of an in-memory CSR matrix whose values and column indices all fit in
    /// `u16`. Its values and types do not change, but [`Self::to_shared_csr`] then copies it, so
    /// use this when the analysis takes a submatrix anyway.
    pub fn compact_counts(&mut self) {
        let Self::Sparse(sparse) = self else { return };
        let fits_u16 = |value: &f32| f32::from(*value as u16) == *value;
        let indices_fit_u16 = sparse.shape.1 <= 1 << 16;
        if let Some(matrix) = sparse
            .loaded
            .take_if(|matrix| indices_fit_u16 && matrix.data().par_iter().all(fits_u16))
        {
            let (columns, values) = (matrix.indices().par_iter(), matrix.data().par_iter());
            sparse.indices =
                make_compact_array(columns.map(|&column| column as u16).collect(), NumberType::I32);
            sparse.data =
                make_compact_array(values.map(|&count| count as u16).collect(), NumberType::F32);
        }
    }
}
