//! Parses an array's metadata, in either version of the format.

use std::path::Path;

use serde_json::Value;

use super::chunks::{ChunkStore, DecodeStep};
use super::data_type::DataType;
use super::shards::Shards;
use crate::error::{Result, make_corrupt_error};
use crate::hdf5::Codec;
use crate::tree::ChunkGrid;

fn parse_dims(list: &Value) -> Result<Vec<usize>> {
    serde_json::from_value(list.clone()).map_err(make_corrupt_error)
}

fn make_unsupported_error(feature: &'static str, value: &Value) -> crate::AnnDataError {
    crate::AnnDataError::UnsupportedZarrFeature { feature, value: value.to_string() }
}

/// Parses the fields that both versions have. The result has no decoding steps yet.
fn parse_common_fields(
    directory: &Path,
    metadata: &Value,
    data_type: &Value,
    chunk_shape: &Value,
) -> Result<ChunkStore> {
    let data_type =
        DataType::parse(data_type).ok_or_else(|| make_unsupported_error("data type", data_type))?;
    let shape = parse_dims(&metadata["shape"])?;
    // An empty array may have empty chunks.
    let min_length = usize::from(shape.contains(&0));
    let chunk_shape: Vec<_> =
        parse_dims(chunk_shape)?.into_iter().map(|length| length.max(min_length)).collect();
    let grid = ChunkGrid::new(&shape, &chunk_shape).ok_or_else(|| {
        make_corrupt_error(format!(
            "the chunk shape {chunk_shape:?} is invalid for the shape {shape:?}"
        ))
    })?;
    Ok(ChunkStore {
        directory: directory.into(),
        name: String::new(),
        files: Default::default(),
        fill_value: metadata["fill_value"].clone(),
        shape,
        grid,
        data_type,
        has_key_prefix: false,
        separator: ".".into(),
        is_column_major: false,
        steps: Vec::new(),
        shards: None,
    })
}

/// The step that decodes a codec, or `None` if the data type implies it.
fn parse_codec(name: &Value) -> Result<Option<DecodeStep>> {
    Ok(Some(match name.as_str().unwrap_or_default().trim_start_matches("numcodecs.") {
        "vlen-utf8" | "bytes" => return Ok(None),
        "blosc" => DecodeStep::Decompress(Codec::Blosc),
        "zstd" => DecodeStep::Decompress(Codec::Zstd),
        "zlib" => DecodeStep::Decompress(Codec::Zlib),
        "gzip" => DecodeStep::Gunzip,
        "crc32c" => DecodeStep::VerifyCrc32c,
        _ => return Err(make_unsupported_error("codec", name)),
    }))
}

pub fn parse_version_2(directory: &Path, metadata: &Value) -> Result<ChunkStore> {
    let mut chunks =
        parse_common_fields(directory, metadata, &metadata["dtype"], &metadata["chunks"])?;
    chunks.separator = metadata["dimension_separator"]
        .as_str()
        .filter(|&separator| separator == "/")
        .unwrap_or(".")
        .into();
    chunks.is_column_major = metadata["order"] == "F";
    let codecs =
        metadata["filters"].as_array().into_iter().flatten().chain([&metadata["compressor"]]);
    for codec in codecs.filter(|codec| !codec.is_null()) {
        chunks.steps.extend(parse_codec(&codec["id"])?);
    }
    Ok(chunks)
}

pub fn parse_version_3(directory: &Path, metadata: &Value) -> Result<ChunkStore> {
    let outer_shape = &metadata["chunk_grid"]["configuration"]["chunk_shape"];
    let sharding = Some(&metadata["codecs"][0])
        .filter(|codec| codec["name"] == "sharding_indexed" && metadata["codecs"][1].is_null());
    let sharding = sharding.map(|codec| &codec["configuration"]);
    let mut chunks = parse_common_fields(
        directory,
        metadata,
        &metadata["data_type"],
        sharding.map_or(outer_shape, |inner| &inner["chunk_shape"]),
    )?;
    if let Some(sharding) = sharding {
        let shard = ChunkGrid::new(&chunks.shape, &parse_dims(outer_shape)?)
            .map(|grid| grid.chunk_shape)
            .unwrap_or_default();
        let chunks_per_shard: Vec<_> = shard
            .iter()
            .zip(&chunks.grid.chunk_shape)
            .map(|(shard, chunk)| shard / chunk)
            .collect();
        crate::limits::check_declared_size("a shard's index", &chunks_per_shard, 16, 0)?;
        if (chunks_per_shard.is_empty() || chunks_per_shard.contains(&0))
            && !chunks.shape.contains(&0)
        {
            return Err(make_corrupt_error(format!(
                "the shard shape {outer_shape} is invalid for the chunk shape {:?}",
                chunks.grid.chunk_shape
            )));
        }
        let checksums = sharding["index_codecs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|codec| codec["name"] == "crc32c");
        let index_is_last = sharding["index_location"] != "start";
        chunks.shards = Some(Shards {
            chunks_per_shard,
            index_is_last,
            checksum_count: checksums.count(),
            indices: Default::default(),
        });
    }
    let key_encoding = &metadata["chunk_key_encoding"];
    chunks.has_key_prefix = key_encoding["name"] != "v2";
    let has_dots = key_encoding["configuration"]["separator"]
        .as_str()
        .map_or(!chunks.has_key_prefix, |separator| separator == ".");
    chunks.separator = if has_dots { "." } else { "/" }.into();
    for codec in sharding.unwrap_or(metadata)["codecs"].as_array().into_iter().flatten() {
        let configuration = &codec["configuration"];
        if let DataType::Number(_, big_endian) = &mut chunks.data_type {
            *big_endian |= configuration["endian"] == "big";
        }
        match parse_dims(&configuration["order"]) {
            Ok(order) if order.is_sorted() => {}
            Ok(order) if order.iter().rev().is_sorted() => chunks.is_column_major = true,
            _ => chunks.steps.extend(parse_codec(&codec["name"])?),
        }
    }
    Ok(chunks)
}
