//! Zarr's decompressors, most of which the HDF5 library provides.

use rust_hdf5::format::messages::filter::{FILTER_DEFLATE, reverse_filters_masked_bounded};
use rust_hdf5::{Filter, FilterPipeline, blosc_decompress_ctx};

use crate::check_memory;
use crate::error::{Result, make_corrupt_error};

/// A chunk's compressor.
#[derive(Clone, Copy, Debug)]
pub enum Codec {
    Blosc,
    Zlib,
    Zstd,
}

impl Codec {
    /// Decompresses to at most `max_bytes`.
    pub fn decode(self, compressed: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
        match self {
            Self::Zlib => {
                let filters =
                    vec![Filter { id: FILTER_DEFLATE, flags: 0, cd_values: vec![1], name: None }];
                reverse_filters_masked_bounded(
                    &FilterPipeline { filters },
                    compressed,
                    0,
                    max_bytes,
                )
                .map_err(make_corrupt_error)
            }
            // The reference decoder is faster than the HDF5 library's, and Parquet links it anyway.
            Self::Zstd => {
                let declared_size =
                    zstd::zstd_safe::get_frame_content_size(compressed).ok().flatten();
                let size =
                    declared_size.map_or(max_bytes, |size| size.min(max_bytes as u64) as usize);
                check_memory("a chunk", size)?;
                zstd::bulk::decompress(compressed, size).map_err(make_corrupt_error)
            }
            Self::Blosc => {
                let size = (compressed.get(4..8).map(bytemuck::pod_read_unaligned::<u32>))
                    .ok_or_else(|| make_corrupt_error("the Blosc header is truncated"))?
                    as usize;
                if size > max_bytes {
                    return Err(make_corrupt_error(format!(
                        "the Blosc header declares {size} bytes, expected at most {max_bytes}"
                    )));
                }
                let mut out = vec![0; size];
                blosc_decompress_ctx(compressed, &mut out, 1).map_err(make_corrupt_error)?;
                Ok(out)
            }
        }
    }
}
