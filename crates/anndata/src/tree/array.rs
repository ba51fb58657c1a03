//! Dense arrays, whose numbers are read lazily.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::{Number, NumberType};
use crate::check_memory;
use crate::error::{Result, make_corrupt_error};
use crate::memory::request_huge_pages;

/// The size of the block that one thread reads at a time, which fits in its cache.
const BLOCK_BYTES: usize = 1 << 19;

/// The storage behind a numeric array. A row is one index of the first axis.
pub trait ArraySource: Any + Send + Sync {
    /// Fills `out` with the little-endian bytes of `rows`, in C order. `rows` is not empty, and
    /// starts at a multiple of [`Self::rows_per_chunk`].
    ///
    /// # Errors
    /// If the storage cannot be read or is corrupt.
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()>;

    /// The number of rows that are stored together.
    fn rows_per_chunk(&self) -> usize {
        1
    }

    /// All the bytes, if they are in memory.
    fn as_bytes(&self) -> Option<&[u8]> {
        None
    }
}

/// Bytes that a value in memory owns.
struct MemorySource<O> {
    owner: O,
    get_bytes: fn(&O) -> &[u8],
}

impl<O: Send + Sync + 'static> ArraySource for MemorySource<O> {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let start = out.len() / rows.len() * rows.start;
        out.copy_from_slice(&(self.get_bytes)(&self.owner)[start..][..out.len()]);
        Ok(())
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        Some((self.get_bytes)(&self.owner))
    }
}

/// An n-dimensional array in C order. A scalar has no axes. Clones share the values.
#[derive(Clone, Debug)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The items.
    pub values: ArrayData,
}

/// The items of an [`Array`].
#[derive(Clone)]
pub enum ArrayData {
    /// Numbers or booleans, in memory or in a file.
    Numbers(NumberType, Arc<dyn ArraySource>),
    /// Strings, which are always in memory.
    Strings(Arc<Vec<String>>),
    /// A record array, field by field. A field's shape starts with the array's own.
    Records(Vec<(String, Array)>),
}

impl fmt::Debug for ArrayData {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Numbers(number_type, _) => {
                formatter.debug_tuple("Numbers").field(number_type).finish_non_exhaustive()
            }
            Self::Strings(_) => formatter.debug_tuple("Strings").finish_non_exhaustive(),
            Self::Records(fields) => formatter.debug_tuple("Records").field(fields).finish(),
        }
    }
}

impl Array {
    /// A vector of numbers, without a copy.
    pub fn from_numbers<T: Number>(values: Vec<T>) -> Self {
        Self::from_owner(values, T::TYPE, |values| cast_slice(values))
    }

    /// A vector of booleans, without a copy.
    pub fn from_bools(values: Vec<bool>) -> Self {
        Self::from_owner(values, NumberType::Bool, |values| cast_slice(values))
    }

    /// A vector of strings.
    pub fn from_strings(values: Vec<String>) -> Self {
        Self { shape: vec![values.len()], values: ArrayData::Strings(Arc::new(values)) }
    }

    /// A vector that borrows its items from `owner`, without a copy. `get_bytes` returns their
    /// little-endian bytes, which need no alignment.
    pub fn from_owner<O: Send + Sync + 'static>(
        owner: O,
        number_type: NumberType,
        get_bytes: fn(&O) -> &[u8],
    ) -> Self {
        let shape = vec![get_bytes(&owner).len() / number_type.item_size()];
        Self {
            shape,
            values: ArrayData::Numbers(number_type, Arc::new(MemorySource { owner, get_bytes })),
        }
    }

    /// Reshapes an array that is in memory. The product of `shape` must equal [`Self::len`].
    pub fn with_shape(self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the array has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The little-endian bytes of a numeric array in C order, if they are in memory.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.get_source().ok()?.1.as_bytes()
    }

    /// The length of the first axis; 1 for a scalar.
    pub fn row_count(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    /// The number of items in one row.
    pub fn row_len(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// The type of the items, if they are numbers or booleans.
    pub fn number_type(&self) -> Option<NumberType> {
        self.get_source().ok().map(|(number_type, _)| number_type)
    }

    /// The items, if they are strings.
    pub fn as_strings(&self) -> Option<&[String]> {
        if let ArrayData::Strings(strings) = &self.values { Some(strings) } else { None }
    }

    /// The field `name` of a record array.
    pub fn get_field(&self, name: &str) -> Option<&Array> {
        let ArrayData::Records(fields) = &self.values else { return None };
        fields.iter().find(|(field_name, _)| field_name == name).map(|(_, field)| field)
    }

    fn get_source(&self) -> Result<(NumberType, &dyn ArraySource)> {
        match &self.values {
            ArrayData::Numbers(number_type, source) => Ok((*number_type, source.as_ref())),
            _ => Err(make_corrupt_error(
                "expected an array of numbers, but it has strings or records",
            )),
        }
    }

    fn get_rows_per_block(&self, block_bytes: usize) -> usize {
        let Ok((number_type, source)) = self.get_source() else { return 1 };
        let row_count = block_bytes / (self.row_len() * number_type.item_size()).max(1);
        row_count.max(1).next_multiple_of(source.rows_per_chunk())
    }

    /// Row ranges that cover the array and can be read independently.
    pub fn list_blocks(&self) -> Vec<Range<usize>> {
        self.list_blocks_of_size(BLOCK_BYTES)
    }

    /// As [`Self::list_blocks`], with about `block_bytes` each, for a caller that expands each
    /// number.
    pub fn list_blocks_of_size(&self, block_bytes: usize) -> Vec<Range<usize>> {
        let (row_count, step) = (
            if self.is_empty() { 0 } else { self.row_count() },
            self.get_rows_per_block(block_bytes),
        );
        (0..row_count).step_by(step).map(|start| start..row_count.min(start + step)).collect()
    }

    /// Reads one of the ranges from [`Self::list_blocks`], converted to `T`.
    ///
    /// # Errors
    /// As [`Self::to_vec`].
    pub fn read_block<T: Number>(&self, rows: Range<usize>) -> Result<Vec<T>> {
        check_memory("a chunk", rows.len() * self.row_len() * size_of::<T>())?;
        let mut out = vec![T::zeroed(); rows.len() * self.row_len()];
        self.read_into(rows, &mut out, &mut Vec::new())?;
        Ok(out)
    }

    /// Reads one of the ranges from [`Self::list_blocks`] as little-endian bytes.
    ///
    /// # Errors
    /// As [`Self::to_vec`].
    pub fn read_block_bytes(&self, rows: Range<usize>) -> Result<Vec<u8>> {
        let (number_type, source) = self.get_source()?;
        let byte_count = rows.len() * self.row_len() * number_type.item_size();
        check_memory("a chunk", byte_count)?;
        let mut out = vec![0; byte_count];
        source.read_rows(rows, &mut out)?;
        Ok(out)
    }

    fn read_into<T: Number>(
        &self,
        rows: Range<usize>,
        out: &mut [T],
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        let (number_type, source) = self.get_source()?;
        if number_type == T::TYPE {
            return source.read_rows(rows, cast_slice_mut(out));
        }
        scratch.resize(out.len() * number_type.item_size(), 0);
        source.read_rows(rows, scratch)?;
        number_type.convert(scratch, out);
        Ok(())
    }

    /// All the numbers in C order, converted to `T`. They are read and decompressed in parallel.
    ///
    /// # Errors
    /// If the array is not numeric, does not fit in memory, or its source is unreadable, corrupt or
    /// modified.
    pub fn to_vec<T: Number>(&self) -> Result<Vec<T>> {
        self.get_source()?;
        check_memory("an array", self.len() * size_of::<T>())?;
        let mut out = vec![T::zeroed(); self.len()];
        request_huge_pages(&mut out);
        out.par_chunks_mut((self.get_rows_per_block(BLOCK_BYTES) * self.row_len()).max(1))
            .zip(self.list_blocks())
            .try_for_each_init(Vec::new, |scratch, (out, rows)| {
                self.read_into(rows, out, scratch)
            })?;
        Ok(out)
    }

    /// All the numbers in C order, as little-endian bytes of their stored type.
    ///
    /// # Errors
    /// As [`Self::to_vec`].
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (number_type, source) = self.get_source()?;
        check_memory("an array", self.len() * number_type.item_size())?;
        let mut out = vec![0; self.len() * number_type.item_size()];
        out.par_chunks_mut(
            (self.get_rows_per_block(BLOCK_BYTES) * self.row_len() * number_type.item_size())
                .max(1),
        )
        .zip(self.list_blocks())
        .try_for_each(|(out, rows)| source.read_rows(rows, out))?;
        Ok(out)
    }

    /// Selects `indices` along `axis`, in their order, like `numpy.take`.
    ///
    /// # Errors
    /// If `axis` or an index is out of range, or the values cannot be read.
    pub fn take(&self, axis: usize, indices: &[usize]) -> Result<Self> {
        fn gather<T: Clone>(
            items: &[T],
            length: usize,
            stride: usize,
            indices: &[usize],
        ) -> Vec<T> {
            let slabs = items.chunks_exact((length * stride).max(1));
            let selected = slabs.flat_map(|slab| {
                indices.iter().map(move |index| &slab[index * stride..][..stride])
            });
            selected.flatten().cloned().collect()
        }
        let contains_indices = |length: &usize| indices.iter().all(|index| index < length);
        let length = self.shape.get(axis).copied().filter(contains_indices);
        let length = length.ok_or_else(|| {
            make_corrupt_error(format!(
                "an index of axis {axis} is outside the shape {:?}",
                self.shape
            ))
        })?;
        let stride: usize = self.shape[axis + 1..].iter().product();
        let mut shape = self.shape.clone();
        shape[axis] = indices.len();
        let values = match &self.values {
            ArrayData::Strings(strings) => {
                ArrayData::Strings(Arc::new(gather(strings, length, stride, indices)))
            }
            ArrayData::Numbers(number_type, _) => {
                let bytes =
                    gather(&self.to_bytes()?, length, stride * number_type.item_size(), indices);
                Self::from_owner(bytes, *number_type, |bytes| bytes).values
            }
            ArrayData::Records(fields) => ArrayData::Records(
                fields
                    .iter()
                    .map(|(name, field)| Ok((name.clone(), field.take(axis, indices)?)))
                    .collect::<Result<_>>()?,
            ),
        };
        Ok(Self { shape, values })
    }
}
