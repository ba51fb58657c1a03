//! Finds and decodes the chunks of an array.

use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use flate2::read::MultiGzDecoder;
use rustc_hash::FxHashMap;
use serde_json::Value;
use tissuegraph_data::ndarray::{ArrayViewD, IxDyn};

use super::data_type::DataType;
use super::shards::{Shards, read_range};
use crate::AnnDataError;
use crate::check_memory;
use crate::error::{Result, WithPath, make_corrupt_error};
use crate::fingerprint::Fingerprint;
use crate::hdf5::Codec;
use crate::limits;
use crate::tree::{ArraySource, ChunkGrid};

#[derive(Clone, Copy)]
pub enum DecodeStep {
    Decompress(Codec),
    Gunzip,
    VerifyCrc32c,
}

pub struct ChunkStore {
    pub directory: PathBuf,
    /// The path within the store.
    pub name: String,
    /// The files below `directory` when the store was opened.
    pub files: FxHashMap<PathBuf, Fingerprint>,
    pub shape: Vec<usize>,
    pub grid: ChunkGrid,
    pub data_type: DataType,
    pub fill_value: Value,
    /// Whether a chunk's name starts with `c`.
    pub has_key_prefix: bool,
    pub separator: String,
    pub is_column_major: bool,
    /// In the order in which they were applied when encoding.
    pub steps: Vec<DecodeStep>,
    pub shards: Option<Shards>,
}

/// Verifies and removes the checksum in the last four bytes.
pub fn strip_crc32c(mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    let (content, checksum) =
        bytes.split_last_chunk().ok_or_else(|| make_corrupt_error("the CRC-32C is missing"))?;
    let (expected, actual) = (u32::from_le_bytes(*checksum), crc32c::crc32c(content));
    if expected != actual {
        let cause = format!("CRC-32C mismatch: expected {expected:08x}, computed {actual:08x}");
        return Err(make_corrupt_error(cause));
    }
    bytes.truncate(content.len());
    Ok(bytes)
}

impl ChunkStore {
    /// The file that holds the chunk at `coordinates`, if it exists.
    fn find_file(&self, coordinates: &[usize]) -> Option<&Fingerprint> {
        let get_chunks_per_file =
            |axis: usize| self.shards.as_ref().map_or(1, |shards| shards.chunks_per_shard[axis]);
        let axes = if self.has_key_prefix { self.shape.len() } else { coordinates.len() };
        let parts =
            (0..axes).map(|axis| (coordinates[axis] / get_chunks_per_file(axis)).to_string());
        let name: Vec<_> =
            self.has_key_prefix.then(|| "c".into()).into_iter().chain(parts).collect();
        self.files.get(&self.directory.join(name.join(&self.separator)))
    }

    /// The index ranges, by axis, of each chunk that is not stored.
    pub fn list_absent(&self) -> Result<Vec<Vec<Range<usize>>>> {
        let mut absent = Vec::new();
        for coordinates in self.grid.iter_coordinates(0..self.grid.shape[0]) {
            let is_stored = match (self.find_file(&coordinates), &self.shards) {
                (Some(file), Some(shards)) => {
                    file.verify_with_path(shards.locate_chunk(file.path(), &coordinates))?.is_some()
                }
                (file, _) => file.is_some(),
            };
            if !is_stored {
                let axes = coordinates.iter().zip(&self.grid.chunk_shape).zip(&self.grid.shape);
                let ranges = axes
                    .map(|((index, size), length)| index * size..((index + 1) * size).min(*length));
                absent.push(ranges.collect());
            }
        }
        Ok(absent)
    }

    /// A chunk's decoded bytes, or `None` if it was never written.
    fn read_chunk(&self, coordinates: &[usize]) -> Result<Option<Vec<u8>>> {
        let Some(file) = self.find_file(coordinates) else { return Ok(None) };
        let read_stored = || match &self.shards {
            Some(shards) => {
                let range = shards.locate_chunk(file.path(), coordinates)?;
                range.map(|range| read_range(file.path(), range)).transpose()
            }
            None => Ok(Some(std::fs::read(file.path())?)),
        };
        file.verify_with_path(
            read_stored().and_then(|stored| stored.map(|bytes| self.decode(bytes)).transpose()),
        )
    }

    fn decode(&self, stored: Vec<u8>) -> Result<Vec<u8>> {
        let max_bytes = match self.data_type {
            DataType::Utf8 => limits::get_max_decoded_bytes(stored.len() as u64),
            _ => self.grid.chunk_len() * self.data_type.item_size() + 4,
        };
        let decode = |bytes: Vec<u8>, step: &DecodeStep| match step {
            DecodeStep::Decompress(codec) => codec.decode(&bytes, max_bytes),
            DecodeStep::Gunzip => {
                let mut out = Vec::new();
                MultiGzDecoder::new(&bytes[..])
                    .take(max_bytes as u64)
                    .read_to_end(&mut out)
                    .map_err(make_corrupt_error)?;
                Ok(out)
            }
            DecodeStep::VerifyCrc32c => strip_crc32c(bytes),
        };
        self.steps.iter().rev().try_fold(stored, decode)
    }

    /// Copies the decoded chunk at `coordinates` into C order. One array element is `width` items,
    /// and `unit` names the items in an error.
    fn copy_in_c_order<T: Clone>(
        &self,
        coordinates: &[usize],
        items: &[T],
        (width, unit): (usize, &'static str),
        out: &mut [T],
    ) -> Result<()> {
        if items.len() != out.len() {
            return Err(AnnDataError::ChunkSizeMismatch {
                array: self.name.clone(),
                coordinates: coordinates.into(),
                unit,
                expected: out.len(),
                actual: items.len(),
            });
        }
        if !self.is_column_major || self.grid.chunk_shape.len() == 1 {
            out.clone_from_slice(items);
            return Ok(());
        }
        let rank = self.grid.chunk_shape.len();
        let stored_shape: Vec<_> =
            self.grid.chunk_shape.iter().rev().copied().chain([width]).collect();
        let order: Vec<_> = (0..rank).rev().chain([rank]).collect();
        let view = ArrayViewD::from_shape(IxDyn(&stored_shape), items)
            .map_err(make_corrupt_error)?
            .permuted_axes(order);
        out.iter_mut().zip(view).for_each(|(target, item)| target.clone_from(item));
        Ok(())
    }

    /// Reads an array of variable-length strings. A chunk holds their count, then each one's length
    /// and bytes.
    pub fn read_strings(&self) -> Result<Vec<String>> {
        fn read_length(bytes: &mut &[u8]) -> Option<usize> {
            Some(bytemuck::pod_read_unaligned::<u32>(bytes.split_off(..4)?) as usize)
        }
        let parse = |mut bytes: &[u8]| -> Option<Vec<String>> {
            let count = read_length(&mut bytes)?;
            let mut read_next =
                || read_length(&mut bytes).and_then(|length| bytes.split_off(..length));
            (0..count).map(|_| Some(String::from_utf8_lossy(read_next()?).into())).collect()
        };
        let length: usize = self.shape.iter().product();
        check_memory("an array of strings", length * size_of::<String>())?;
        let mut strings = vec![String::new(); length];
        self.grid.read(0..self.grid.shape[0], 1, &mut strings, |coordinates, out| {
            match self.read_chunk(coordinates)? {
                Some(bytes) => self.copy_in_c_order(
                    coordinates,
                    &parse(&bytes).unwrap_or_default(),
                    (1, "strings"),
                    out,
                ),
                None => {
                    out.fill(self.fill_value.as_str().unwrap_or_default().into());
                    Ok(())
                }
            }
        })?;
        Ok(strings)
    }
}

impl ArraySource for ChunkStore {
    fn read_rows(&self, rows: Range<usize>, out: &mut [u8]) -> Result<()> {
        let width = self.data_type.item_size();
        let decode_chunk =
            |coordinates: &[usize], out: &mut [u8]| match self.read_chunk(coordinates)? {
                Some(bytes) => self.copy_in_c_order(coordinates, &bytes, (width, "bytes"), out),
                None => {
                    out.iter_mut()
                        .zip(self.data_type.encode_fill_value(&self.fill_value).iter().cycle())
                        .for_each(|(target, byte)| *target = *byte);
                    Ok(())
                }
            };
        self.grid.read(rows, width, out, decode_chunk).with_path(&self.directory)
    }

    fn rows_per_chunk(&self) -> usize {
        self.grid.chunk_shape[0]
    }
}
