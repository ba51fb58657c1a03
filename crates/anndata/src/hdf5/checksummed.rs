//! Writes arrays of numbers in chunks with Fletcher-32 checksums, which every HDF5 reader verifies.

use std::any::Any;

use rayon::prelude::*;
use rust_hdf5::format::messages::filter::{
    FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_LZF, FILTER_SHUFFLE, apply_filters,
};
use rust_hdf5::{FillValue, Filter, FilterPipeline, H5Dataset, H5Group};

use super::source::DatasetSource;
use super::types::{make_datatype, to_hdf5_dims};
use super::write::WriteResult;
use crate::error::Result;
use crate::tree::{Array, ArraySource, ChunkGrid, NumberType};

/// A chunk of this size is checksummed and copied within a core's L2 cache.
const CHUNK_BYTES: usize = 1 << 18;
/// The filters that h5py has without plug-ins.
const BUILT_IN_FILTERS: [u16; 4] = [FILTER_DEFLATE, FILTER_SHUFFLE, FILTER_LZF, FILTER_FLETCHER32];

/// Writes `array`, which has at least one axis and one item, a few chunks at a time.
pub fn write_numbers(
    group: &H5Group,
    name: &str,
    array: &Array,
    number_type: NumberType,
    source: &dyn ArraySource,
) -> WriteResult<H5Dataset> {
    let create_dataset = |chunk_shape: &[usize], pipeline, fill_value: Option<Vec<u8>>| {
        // A chunk may be longer than its array only along an axis that could grow that far.
        let max_shape = array
            .shape
            .iter()
            .zip(chunk_shape)
            .map(|(length, chunk_length)| Some(*length.max(chunk_length) as u64));
        let builder = group.new_dataset::<u8>().datatype(make_datatype(number_type));
        let builder =
            builder.shape(to_hdf5_dims(&array.shape)).max_shape(&max_shape.collect::<Vec<_>>());
        let builder = builder.chunk(&to_hdf5_dims(chunk_shape)).filter_pipeline(pipeline);
        fill_value
            .iter()
            .fold(builder, |builder, value| builder.fill_value_bytes(value))
            .create(name)
    };
    if let Some(original) = (source as &dyn Any).downcast_ref::<DatasetSource>()
        && let Some((grid, pipeline)) = &original.chunks
        && !pipeline.filters.is_empty()
        && pipeline.filters.iter().all(|filter| BUILT_IN_FILTERS.contains(&filter.id))
    {
        let lacks_checksum = pipeline.filters.iter().all(|filter| filter.id != FILTER_FLETCHER32);
        let added_filters = lacks_checksum.then(make_checksum_pipeline);
        let mut pipeline = pipeline.clone();
        pipeline
            .filters
            .extend(added_filters.iter().flat_map(|added_filters| added_filters.filters.clone()));
        let fill_value = match original.dataset.fill_value() {
            Ok(FillValue::UserDefined(value)) => Some(value),
            _ => None,
        };
        let dataset = create_dataset(&grid.chunk_shape, pipeline, fill_value)?;
        copy_chunks(original, grid, added_filters.as_ref(), &dataset)?;
        return Ok(dataset);
    }
    // The last chunk is stored at full size, so the rows are divided evenly.
    let row_bytes = array.row_len() * number_type.item_size();
    let chunk_rows =
        array.row_count().div_ceil((array.row_count() * row_bytes).div_ceil(CHUNK_BYTES));
    let chunk_shape = [&[chunk_rows], &array.shape[1..]].concat();
    let dataset = create_dataset(&chunk_shape, make_checksum_pipeline(), None)?;
    let mut writer = ChunkWriter {
        dataset: &dataset,
        coordinates: vec![0; chunk_shape.len()],
        chunk_bytes: chunk_rows * row_bytes,
        buffer: Vec::new(),
    };
    if let Some(bytes) = source.as_bytes() {
        writer.append(bytes)?;
    } else {
        for batch in array.list_blocks().chunks(get_batch_size()) {
            let blocks = batch.par_iter().map(|rows| array.read_block_bytes(rows.clone()));
            for block in blocks.collect::<Result<Vec<_>>>()? {
                writer.append(&block)?;
            }
        }
    }
    writer.finish()?;
    Ok(dataset)
}

fn make_checksum_pipeline() -> FilterPipeline {
    let filter = Filter { id: FILTER_FLETCHER32, flags: 0, cd_values: Vec::new(), name: None };
    FilterPipeline { filters: vec![filter] }
}

fn get_batch_size() -> usize {
    2 * rayon::current_num_threads()
}

/// Copies verified chunks without compressing them again, and applies the `added_filters` filters.
fn copy_chunks(
    original: &DatasetSource,
    grid: &ChunkGrid,
    added_filters: Option<&FilterPipeline>,
    copy: &H5Dataset,
) -> WriteResult<()> {
    let read_chunk = |coordinates: &Vec<usize>| -> WriteResult<_> {
        Ok(match (original.read_verified_chunk(coordinates)?, added_filters) {
            (Some((bytes, mask)), Some(added_filters)) => Some((
                apply_filters(added_filters, &bytes).map_err(crate::error::make_write_error)?,
                mask,
            )),
            (chunk, _) => chunk,
        })
    };
    let all_coordinates: Vec<_> = grid.iter_coordinates(0..grid.shape[0]).collect();
    for batch in all_coordinates.chunks(4 * get_batch_size()) {
        let chunks = batch.par_iter().map(read_chunk).collect::<WriteResult<Vec<_>>>()?;
        for (coordinates, chunk) in batch.iter().zip(chunks) {
            if let Some((bytes, mask)) = chunk {
                copy.write_chunk_raw_at(&to_hdf5_dims(coordinates), &bytes, mask)?;
            }
        }
    }
    Ok(())
}

/// Splits a stream of bytes into chunks of whole rows.
struct ChunkWriter<'a> {
    dataset: &'a H5Dataset,
    coordinates: Vec<u64>,
    chunk_bytes: usize,
    /// The start of the next chunk.
    buffer: Vec<u8>,
}

impl ChunkWriter<'_> {
    fn append(&mut self, mut bytes: &[u8]) -> WriteResult<()> {
        while let Some(part) = bytes.split_off(..self.chunk_bytes - self.buffer.len()) {
            if self.buffer.is_empty() {
                self.dataset.write_chunk_at(&self.coordinates, part)?;
            } else {
                self.buffer.extend_from_slice(part);
                self.dataset.write_chunk_at(&self.coordinates, &self.buffer)?;
                self.buffer.clear();
            }
            self.coordinates[0] += 1;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(mut self) -> WriteResult<()> {
        match self.buffer.len() {
            0 => Ok(()),
            length => self.append(&vec![0; self.chunk_bytes - length]),
        }
    }
}
