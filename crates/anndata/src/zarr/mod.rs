//! Zarr 2 and 3 directory stores as [`Node`]s.

mod chunks;
mod completeness;
mod data_type;
mod metadata;
mod shards;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::error::{Result, WithPath, make_corrupt_error};
use crate::fingerprint::Fingerprint;
use crate::limits;
use crate::tree::{AnnData, Array, ArrayData, Node, NodeContent, NumberType};
use chunks::ChunkStore;
use data_type::DataType;

pub use completeness::{has_nan_fill_value, list_absent_chunks};

impl AnnData {
    /// Opens a Zarr 2 or 3 store. Numbers are read lazily.
    ///
    /// # Errors
    /// If the store is unreadable, corrupt, incomplete, not AnnData or in an unsupported encoding.
    pub fn read_zarr(root: impl AsRef<Path>) -> Result<Self> {
        let root = root.as_ref();
        let read_complete = || {
            completeness::check_consolidated_metadata(root)?;
            let data = Self::decode(&read(root)?)?;
            completeness::check_chunks(&data)?;
            data.validate().map(|()| data)
        };
        read_complete().with_path(root)
    }
}

/// Reads the hierarchy of any Zarr store. Strings are read eagerly, and numbers lazily.
///
/// # Errors
/// If the store is unreadable or corrupt, or uses an unsupported data type or codec.
pub fn read(root: &Path) -> Result<Node> {
    let files = list_files(root);
    let size = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
    read_node(root, root, size, 0)?.ok_or_else(|| make_corrupt_error("it has no Zarr metadata"))
}

/// All files below `directory`. Symbolic links are followed, and each target is visited once.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending, mut visited) =
        (vec![], vec![directory.to_owned()], HashSet::new());
    while let Some(directory) = pending.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            match entry.file_type() {
                Ok(file_type) if file_type.is_dir() => pending.push(path),
                Ok(file_type) if file_type.is_symlink() && path.is_dir() => {
                    pending.extend(visited.insert(path.canonicalize().ok()).then_some(path));
                }
                _ => files.push(path),
            }
        }
    }
    files
}

/// Python writes `NaN` and `Infinity` without quotes, which JSON5 allows. Both become `null`.
fn read_json(directory: &Path, name: &str) -> Result<Option<Value>> {
    let path = directory.join(name);
    let parse = || json5::from_str(&std::fs::read_to_string(&path)?).map_err(make_corrupt_error);
    path.is_file().then(parse).transpose().with_path(&path)
}

/// The attributes of a group or array in either version, including nested objects.
///
/// # Errors
/// If the metadata file is unreadable or is not JSON.
pub fn read_attributes(directory: &Path) -> Result<Value> {
    Ok(match read_json(directory, "zarr.json")? {
        Some(metadata) => metadata["attributes"].clone(),
        None => read_json(directory, ".zattrs")?.unwrap_or_default(),
    })
}

fn read_node(root: &Path, directory: &Path, store_size: u64, depth: usize) -> Result<Option<Node>> {
    limits::check_limit("levels of groups", depth, limits::MAX_GROUP_DEPTH)?;
    let (attributes, chunks) =
        match (read_json(directory, "zarr.json")?, read_json(directory, ".zarray")?) {
            (Some(metadata), _) => {
                let chunks = (metadata["node_type"] == "array")
                    .then(|| metadata::parse_version_3(directory, &metadata));
                (Some(metadata["attributes"].clone()), chunks)
            }
            (_, Some(metadata)) => (
                read_json(directory, ".zattrs")?,
                Some(metadata::parse_version_2(directory, &metadata)),
            ),
            _ if directory.join(".zgroup").is_file() => (read_json(directory, ".zattrs")?, None),
            _ => return Ok(None),
        };
    let attributes = attributes.iter().filter_map(Value::as_object).flatten();
    let attributes =
        attributes.filter_map(|(name, value)| Some((name.clone(), Array::from_json(value)?)));
    let content = match chunks {
        Some(chunks) => NodeContent::Array(
            chunks
                .and_then(|chunks| {
                    let name =
                        directory.strip_prefix(root).unwrap_or(directory).display().to_string();
                    open_array(ChunkStore { name, ..chunks }, store_size)
                })
                .with_path(directory)?,
        ),
        None => {
            let mut children = IndexMap::new();
            for entry in directory.read_dir()? {
                let entry = entry?;
                let child = read_node(root, &entry.path(), store_size, depth + 1)?;
                children
                    .extend(child.map(|child| (entry.file_name().to_string_lossy().into(), child)));
            }
            children.sort_keys();
            NodeContent::Group(children)
        }
    };
    Ok(Some(Node { attributes: attributes.collect(), content }))
}

fn open_array(mut chunks: ChunkStore, store_size: u64) -> Result<Array> {
    for path in list_files(&chunks.directory) {
        let fingerprint = Fingerprint::new(&path).with_path(&path)?;
        chunks.files.insert(path, fingerprint);
    }
    let (shape, data_type) = (chunks.shape.clone(), chunks.data_type.clone());
    limits::check_declared_size("the array", &shape, data_type.item_size(), store_size)?;
    limits::check_declared_size(
        "a chunk",
        &chunks.grid.chunk_shape,
        data_type.item_size(),
        store_size,
    )?;
    Ok(match data_type {
        DataType::Number(number_type, false) => {
            Array { shape, values: ArrayData::Numbers(number_type, Arc::new(chunks)) }
        }
        DataType::Utf8 => Array::from_strings(chunks.read_strings()?).with_shape(&shape),
        _ => {
            let byte_shape = [&chunks.grid.shape[..], &[data_type.item_size()]].concat();
            let bytes = Array {
                shape: byte_shape,
                values: ArrayData::Numbers(NumberType::U8, Arc::new(chunks)),
            };
            data_type.decode_items(&bytes.to_bytes()?, data_type.item_size(), 0, &shape)
        }
    })
}
