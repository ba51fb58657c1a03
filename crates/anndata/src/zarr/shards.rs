//! The sharding codec of Zarr 3: several chunks in one file, with an index of their byte ranges.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::chunks::strip_crc32c;
use crate::error::{Result, make_corrupt_error};

/// An offset and a length, as two `u64`.
const ENTRY_BYTES: usize = 16;

pub struct Shards {
    /// The number of chunks along each axis of a shard.
    pub chunks_per_shard: Vec<usize>,
    pub index_is_last: bool,
    /// The number of CRC-32C checksums after the index.
    pub checksum_count: usize,
    /// The verified index of each shard that was opened.
    pub indices: Mutex<FxHashMap<PathBuf, Arc<[u8]>>>,
}

impl Shards {
    /// The byte range of the chunk at `coordinates` in `shard`, or `None` if it was never written.
    pub fn locate_chunk(&self, shard: &Path, coordinates: &[usize]) -> Result<Option<Range<u64>>> {
        let axes = coordinates.iter().zip(&self.chunks_per_shard);
        let entry = axes.fold(0, |entry, (coordinate, count)| entry * count + coordinate % count);
        let index = self.load_index(shard)?;
        Ok(
            match bytemuck::pod_read_unaligned::<[u64; 2]>(
                &index[entry * ENTRY_BYTES..][..ENTRY_BYTES],
            ) {
                [u64::MAX, u64::MAX] => None,
                [start, length] => Some(start..start.saturating_add(length)),
            },
        )
    }

    fn load_index(&self, shard: &Path) -> Result<Arc<[u8]>> {
        let mut indices = self.indices.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = indices.get(shard) {
            return Ok(index.clone());
        }
        let entry_count: usize = self.chunks_per_shard.iter().product();
        let length = (ENTRY_BYTES * entry_count + 4 * self.checksum_count) as u64;
        let size = shard.metadata()?.len();
        let start = if self.index_is_last { size.saturating_sub(length) } else { 0 };
        let stored = read_range(shard, start..start + length)?;
        let index = (0..self.checksum_count).try_fold(stored, |bytes, _| strip_crc32c(bytes))?;
        Ok(indices.entry(shard.into()).or_insert(index.into()).clone())
    }
}

pub fn read_range(shard: &Path, range: Range<u64>) -> Result<Vec<u8>> {
    let mut file = File::open(shard)?;
    let size = file.metadata()?.len();
    if range.end > size {
        return Err(make_corrupt_error(format!(
            "expected a shard of {} bytes or more, but it has {size}",
            range.end
        )));
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.seek(SeekFrom::Start(range.start))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
