//! The sources of arrays that are stored in an HDF5 file.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytemuck::TransparentWrapper;
use rust_hdf5::format::messages::filter::reverse_filters_masked_into;
use rust_hdf5::{DatatypeMessage, FillValue, FilterPipeline, H5Dataset, H5Type};
use rustc_hash::FxHashSet;

use super::types::{make_hyperslab, to_hdf5_dims};
use crate::AnnDataError;
use crate::check_memory;
use crate::error::{Result, format_coordinates, make_corrupt_error};
use crate::fingerprint::Fingerprint;
use crate::tree::{ArraySource, ChunkGrid};

/// The raw bytes of a dataset's elements. Chunks are decoded here and not by the library, so that
/// each thread decodes its own, directly into the result.
pub struct DatasetSource {
    pub file: Arc<Fingerprint>,
    /// The path within the file.
    pub name: String,
    pub dataset: H5Dataset,
    pub shape: Vec<usize>,
    /// The size of one element in bytes.
    pub element_size: usize,
    /// Whether a hyperslab read returns the elements' bytes unconverted.
    pub is_native: bool,
    pub chunks: Option<(ChunkGrid, FilterPipeline)>,
    /// The whole dataset, cached where hyperslab reads are not possible.
    pub cached_bytes: OnceLock<Vec<u8>>,
    /// The coordinates of the chunks that were decoded without an error.
    pub verified_chunks: Mutex<FxHashSet<Vec<usize>>>,
}

/// An element of any type. The library reads a hyperslab only into a type of the element's size.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct OpaqueElement<const WIDTH: usize>([u8; WIDTH]);

// SAFETY: `OpaqueElement` is `repr(transparent)` over that array.
unsafe impl<const WIDTH: usize> TransparentWrapper<[u8; WIDTH]> for OpaqueElement<WIDTH> {}

// SAFETY: it has `WIDTH` bytes, no padding and no invalid value.
unsafe impl<const WIDTH: usize> H5Type for OpaqueElement<WIDTH> {
    fn hdf5_type() -> DatatypeMessage {
        DatatypeMessage::Opaque { size: WIDTH as u32, tag: String::new() }
    }

    fn element_size() -> usize {
        WIDTH
    }
}

impl DatasetSource {
    /// As [`Self::read_raw_chunk`], for a chunk that is known to decode. Decoding verifies gzip's
    /// Adler-32 and any Fletcher-32, and is skipped for a chunk that was already read.
    pub fn read_verified_chunk(&self, coordinates: &[usize]) -> Result<Option<(Vec<u8>, u32)>> {
        self.file.verify_with_path(self.read_raw_chunk(coordinates).and_then(|chunk| {
            let is_verified = self.lock_verified_chunks().contains(coordinates);
            if let (false, Some(chunk), Some((grid, pipeline))) =
                (is_verified, &chunk, &self.chunks)
            {
                let byte_count = grid.chunk_len() * self.element_size;
                check_memory("a chunk", byte_count)?;
                self.decode_chunk(pipeline, coordinates, chunk, &mut vec![0; byte_count])?;
            }
            Ok(chunk)
        }))
    }

    /// A chunk as it is stored, with its mask of skipped filters. `None` if it was never written.
    fn read_raw_chunk(&self, coordinates: &[usize]) -> Result<Option<(Vec<u8>, u32)>> {
        match self.dataset.read_chunk_raw_at(&to_hdf5_dims(coordinates)) {
            // The library has no error variant for this.
            Err(error) if error.to_string().ends_with("has not been written") => Ok(None),
            chunk => chunk.map(Some).map_err(|error| self.make_chunk_error(coordinates, error)),
        }
    }

    fn decode_chunk(
        &self,
        pipeline: &FilterPipeline,
        coordinates: &[usize],
        (bytes, mask): &(Vec<u8>, u32),
        out: &mut [u8],
    ) -> Result<()> {
        reverse_filters_masked_into(pipeline, bytes, *mask, out)
            .map_err(|error| self.make_chunk_error(coordinates, error))?;
        self.lock_verified_chunks().insert(coordinates.into());
        Ok(())
    }

    fn lock_verified_chunks(&self) -> MutexGuard<'_, FxHashSet<Vec<usize>>> {
        self.verified_chunks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn make_chunk_error(
        &self,
        coordinates: &[usize],
        cause: impl std::fmt::Display,
    ) -> AnnDataError {
        make_corrupt_error(format!(
            "{} chunk {}: {cause}",
            self.name,
            format_coordinates(coordinates)
        ))
    }

    fn read_chunk(
        &self,
        pipeline: &FilterPipeline,
        coordinates: &[usize],
        out: &mut [u8],
    ) -> Result<()> {
        match self.read_raw_chunk(coordinates)? {
            Some(chunk) => self.decode_chunk(pipeline, coordinates, &chunk, out)?,
            None => match self.dataset.fill_value().map_err(make_corrupt_error)? {
                FillValue::UserDefined(value) => {
                    out.iter_mut().zip(value.iter().cycle()).for_each(|(item, byte)| *item = *byte);
                }
                _ => out.fill(0),
            },
        }
        Ok(())
    }

    fn read_hyperslab<const WIDTH: usize>(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let (start, count) = make_hyperslab(&self.shape, &rows);
        let elements = OpaqueElement::<WIDTH>::wrap_slice_mut(out.as_chunks_mut().0);
        self.dataset.read_slice_into(elements, &start, &count).map_err(make_corrupt_error)
    }

    fn read_from_cache(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let cached_bytes =
            self.cached_bytes.get_or_init(|| self.dataset.read_raw_bytes().unwrap_or_default());
        let start = out.len() / rows.len() * rows.start;
        let part = cached_bytes.get(start..start + out.len());
        out.copy_from_slice(part.ok_or_else(|| {
            make_corrupt_error(format!("the array {} cannot be read", self.name))
        })?);
        Ok(())
    }
}

impl ArraySource for DatasetSource {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        self.file.verify_with_path(match (&self.chunks, self.element_size) {
            (Some((grid, pipeline)), element_size) => {
                grid.read(rows, element_size, out, |coordinates, out| {
                    self.read_chunk(pipeline, coordinates, out)
                })
            }
            _ if !self.is_native || self.shape.is_empty() => self.read_from_cache(rows, out),
            (None, 1) => self.read_hyperslab::<1>(rows, out),
            (None, 2) => self.read_hyperslab::<2>(rows, out),
            (None, 4) => self.read_hyperslab::<4>(rows, out),
            (None, 8) => self.read_hyperslab::<8>(rows, out),
            // The records of a GEF file.
            (None, 6) => self.read_hyperslab::<6>(rows, out),
            (None, 9) => self.read_hyperslab::<9>(rows, out),
            (None, 10) => self.read_hyperslab::<10>(rows, out),
            (None, 12) => self.read_hyperslab::<12>(rows, out),
            (None, _) => self.read_from_cache(rows, out),
        })
    }

    fn rows_per_chunk(&self) -> usize {
        self.chunks.as_ref().map_or(1, |(grid, _)| grid.chunk_shape[0])
    }
}

/// The same byte range of each element of a dataset: a field of a record, or a big-endian number.
pub struct FieldSource {
    pub dataset: Arc<DatasetSource>,
    pub bytes: Range<usize>,
    /// The size of the numbers whose byte order must be reversed.
    pub swapped_size: Option<usize>,
}

impl ArraySource for FieldSource {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        #[inline(always)]
        fn gather(elements: &[u8], stride: usize, start: usize, width: usize, out: &mut [u8]) {
            for (part, element) in out.chunks_exact_mut(width).zip(elements.chunks_exact(stride)) {
                part.copy_from_slice(&element[start..][..width]);
            }
        }
        let (stride, start, width) =
            (self.dataset.element_size, self.bytes.start, self.bytes.len());
        let row_len = out.len() / width / rows.len();
        // Read in batches of rows that fit in the cache.
        let step = ((1 << 16) / (row_len * stride)).max(1).next_multiple_of(self.rows_per_chunk());
        let mut elements = Vec::new();
        for (first, out) in rows.clone().step_by(step).zip(out.chunks_mut(step * row_len * width)) {
            elements.resize(out.len() / width * stride, 0);
            self.dataset.read_rows(first..rows.end.min(first + step), &mut elements)?;
            // A constant width makes the copy one instruction.
            match width {
                1 => gather(&elements, stride, start, 1, out),
                4 => gather(&elements, stride, start, 4, out),
                _ => gather(&elements, stride, start, width, out),
            }
        }
        if let Some(width) = self.swapped_size {
            out.chunks_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    fn rows_per_chunk(&self) -> usize {
        self.dataset.rows_per_chunk()
    }
}
