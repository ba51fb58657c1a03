//! Traverses an HDF5 file. Strings are read eagerly, and numbers lazily.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexMap;
use rust_hdf5::format::FormatContext;
use rust_hdf5::format::global_heap::{GlobalHeapCollection, decode_vlen_reference};
use rust_hdf5::format::messages::datatype::fixed_string_content;
use rust_hdf5::{DatatypeMessage as Datatype, FilterPipeline, H5Attribute, H5File, H5Group};

use super::source::{DatasetSource, FieldSource};
use super::types::{from_hdf5_dims, parse_number_type};
use crate::check_memory;
use crate::error::{Result, make_corrupt_error};
use crate::fingerprint::Fingerprint;
use crate::limits;
use crate::tree::{Array, ArrayData, ArraySource, ChunkGrid, Node, NodeContent, NumberType};

/// Reads the hierarchy of any HDF5 file. Strings are read eagerly, and numbers lazily.
///
/// # Errors
/// If the file cannot be opened, is corrupt, or has a dataset of an unsupported datatype.
pub fn read(path: &Path) -> Result<Node> {
    let fingerprint = Arc::new(Fingerprint::new(path)?);
    let raw_file = File::open(path)?;
    // Without a file lock, which network drives reject and a notebook may hold.
    let file = H5File::options().no_locking().open(path).map_err(make_corrupt_error)?;
    let file_size = raw_file.metadata()?.len();
    let mut reader = Hdf5Reader {
        fingerprint,
        file,
        raw_file,
        file_size,
        heaps: HashMap::new(),
        visited_link_bytes: 0,
    };
    reader.read_group(&reader.file.root_group(), "", 0)
}

struct Hdf5Reader {
    fingerprint: Arc<Fingerprint>,
    file: H5File,
    raw_file: File,
    file_size: u64,
    /// The objects of each heap of variable-length strings, by address and index.
    heaps: HashMap<u64, Vec<Vec<u8>>>,
    visited_link_bytes: u64,
}

impl Hdf5Reader {
    fn read_group(&mut self, group: &H5Group, path: &str, depth: usize) -> Result<Node> {
        limits::check_limit("levels of groups", depth, limits::MAX_GROUP_DEPTH)?;
        let groups = group.group_names().map_err(make_corrupt_error)?;
        let mut children = IndexMap::new();
        for name in group.link_names().map_err(make_corrupt_error)? {
            // A link takes more than 8 bytes, so only a cycle of links exceeds the file's size.
            self.visited_link_bytes += 8;
            if self.visited_link_bytes > self.file_size {
                return Err(make_corrupt_error("its groups form a cycle"));
            }
            let path = format!("{path}/{name}");
            let child = match groups.contains(&name) {
                true => self.read_group(
                    &group.group(&name).map_err(make_corrupt_error)?,
                    &path,
                    depth + 1,
                ),
                false => self.read_dataset(&path),
            };
            children.insert(name, child?);
        }
        let attributes = self.read_attributes(group.attr_names(), |name| group.attr(name))?;
        Ok(Node { attributes, content: NodeContent::Group(children) })
    }

    /// Null attributes and references are omitted: a reference is an address in this file only.
    fn read_attributes(
        &self,
        names: rust_hdf5::Result<Vec<String>>,
        open: impl Fn(&str) -> rust_hdf5::Result<H5Attribute>,
    ) -> Result<IndexMap<String, Array>> {
        let mut attributes = IndexMap::new();
        for name in names.map_err(make_corrupt_error)? {
            let attribute = open(&name).map_err(make_corrupt_error)?;
            let datatype = attribute.datatype().map_err(make_corrupt_error)?;
            let shape = from_hdf5_dims(&attribute.shape().map_err(make_corrupt_error)?);
            limits::check_declared_size(&name, &shape, 1, 0)?;
            let array = match (parse_number_type(&datatype), datatype) {
                _ if attribute.is_null().map_err(make_corrupt_error)? => continue,
                (Some((number, big_endian)), _) => {
                    let mut bytes = attribute.read_raw().map_err(make_corrupt_error)?;
                    bytes.truncate(shape.iter().product::<usize>() * number.item_size());
                    if big_endian {
                        bytes.chunks_mut(number.item_size()).for_each(<[u8]>::reverse);
                    }
                    Array::from_owner(bytes, number, |bytes| bytes)
                }
                (_, Datatype::FixedString { .. } | Datatype::VarLenString { .. }) => {
                    Array::from_strings(attribute.read_strings_lossy().map_err(make_corrupt_error)?)
                }
                _ => continue,
            };
            if array.len() != shape.iter().product::<usize>() {
                return Err(make_corrupt_error(format!(
                    "the attribute \"{name}\" has {} items, expected the shape {shape:?}",
                    array.len()
                )));
            }
            attributes.insert(name, array.with_shape(&shape));
        }
        Ok(attributes)
    }

    fn read_dataset(&mut self, path: &str) -> Result<Node> {
        let dataset = self.file.dataset(&path[1..]).map_err(make_corrupt_error)?;
        let attributes = self.read_attributes(dataset.attr_names(), |name| dataset.attr(name))?;
        if dataset.is_null() {
            return Ok(Node { attributes, content: NodeContent::Null });
        }
        let (datatype, element_size) =
            (dataset.datatype().map_err(make_corrupt_error)?, dataset.element_size());
        let shape = from_hdf5_dims(&dataset.shape().map_err(make_corrupt_error)?);
        limits::check_declared_size(path, &shape, element_size, self.file_size)?;
        let mut chunks = None;
        if let Some(chunk_shape) = dataset.chunk_dims().as_deref().map(from_hdf5_dims) {
            limits::check_declared_size(path, &chunk_shape, element_size, self.file_size)?;
            let grid = ChunkGrid::new(&shape, &chunk_shape).ok_or_else(|| {
                make_corrupt_error(format!("{path} has the invalid chunk shape {chunk_shape:?}"))
            })?;
            chunks = Some((
                grid,
                FilterPipeline { filters: dataset.filters().map_err(make_corrupt_error)? },
            ));
        }
        let is_little_endian_number =
            |datatype: &Datatype| matches!(parse_number_type(datatype), Some((_, false)));
        let is_native = match &datatype {
            Datatype::Compound { members, .. } => {
                members.iter().all(|member| is_little_endian_number(&member.datatype))
            }
            other => is_little_endian_number(other),
        };
        let dataset_source = Arc::new(DatasetSource {
            file: Arc::clone(&self.fingerprint),
            name: path[1..].into(),
            dataset,
            shape,
            element_size,
            is_native,
            chunks,
            cached_bytes: OnceLock::new(),
            verified_chunks: Mutex::default(),
        });
        let array = self.read_array(path, &dataset_source, 0, &datatype)?;
        Ok(Node { attributes, content: NodeContent::Array(array) })
    }

    /// The values of type `datatype` that are at `offset` in each element.
    fn read_array(
        &mut self,
        path: &str,
        dataset_source: &Arc<DatasetSource>,
        offset: usize,
        datatype: &Datatype,
    ) -> Result<Array> {
        let (axes, item): (Vec<_>, _) = match datatype {
            Datatype::Array { dims, base } => {
                (dims.iter().map(|&length| length as usize).collect(), &**base)
            }
            item => (Vec::new(), item),
        };
        let item_width = item.element_size() as usize;
        let width = axes.iter().fold(item_width, |width, &axis| width.saturating_mul(axis));
        if width == 0 || width > dataset_source.element_size.saturating_sub(offset) {
            return Err(make_corrupt_error(format!(
                "the datatype of {path} has {width} bytes at offset {offset}, in elements of {} bytes",
                dataset_source.element_size
            )));
        }
        let make_field_source = |swapped_size| {
            Arc::new(FieldSource {
                dataset: dataset_source.clone(),
                bytes: offset..offset + width,
                swapped_size,
            })
        };
        let values = match (parse_number_type(item), item) {
            (Some((number, false)), _)
                if dataset_source.is_native
                    && item_width == dataset_source.element_size
                    && axes.is_empty() =>
            {
                ArrayData::Numbers(number, dataset_source.clone())
            }
            (Some((number, big_endian)), _) => {
                ArrayData::Numbers(number, make_field_source(big_endian.then_some(item_width)))
            }
            (_, Datatype::FixedString { .. } | Datatype::VarLenString { .. }) => {
                let source: Arc<dyn ArraySource> = if width == dataset_source.element_size {
                    dataset_source.clone()
                } else {
                    make_field_source(None)
                };
                let rows =
                    if dataset_source.shape.is_empty() { &[1] } else { &dataset_source.shape[..] };
                let values = ArrayData::Numbers(NumberType::U8, source);
                let bytes = Array { shape: [rows, &[width]].concat(), values };
                check_memory(path, bytes.len() / item_width * size_of::<String>())?;
                let mut strings = Vec::new();
                for block in bytes.list_blocks() {
                    for bytes in bytes.read_block(block)?.chunks(item_width) {
                        strings.push(
                            String::from_utf8_lossy(self.read_string(item, bytes)?).into_owned(),
                        );
                    }
                }
                self.heaps.clear();
                ArrayData::Strings(Arc::new(strings))
            }
            (_, Datatype::Compound { members, .. }) if axes.is_empty() => {
                let fields = members.iter().map(|member| {
                    let member_offset = offset + member.offset as usize;
                    Ok((
                        member.name.clone(),
                        self.read_array(path, dataset_source, member_offset, &member.datatype)?,
                    ))
                });
                ArrayData::Records(fields.collect::<Result<_>>()?)
            }
            _ => {
                let (path, datatype) = (path.into(), datatype.to_string());
                return Err(crate::AnnDataError::UnsupportedHdf5Type { path, datatype });
            }
        };
        Ok(Array { shape: [&dataset_source.shape[..], &axes].concat(), values })
    }

    /// The bytes of one string: the element itself, or the heap object that it points to.
    fn read_string<'a>(&'a mut self, datatype: &Datatype, element: &'a [u8]) -> Result<&'a [u8]> {
        if let Datatype::FixedString { padding, .. } = datatype {
            let content = fixed_string_content(element, *padding).unwrap_or(element);
            return Ok(&content[..memchr::memchr(0, content).unwrap_or(content.len())]);
        }
        let context = FormatContext::default_v3();
        let (length, address, index) =
            decode_vlen_reference(element, &context).map_err(make_corrupt_error)?;
        if length == 0 {
            return Ok(&[]);
        }
        let heap = match self.heaps.entry(address) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let start = address.saturating_add(self.file.userblock_size()).min(self.file_size);
                self.raw_file.seek(SeekFrom::Start(start))?;
                let mut bytes = Vec::new();
                (&self.raw_file).take(16).read_to_end(&mut bytes)?;
                let size = GlobalHeapCollection::decode_size(&bytes, &context)
                    .map_err(make_corrupt_error)?;
                bytes.reserve(size.min(self.file_size as usize));
                (&self.raw_file).take(size.saturating_sub(16) as u64).read_to_end(&mut bytes)?;
                let (heap, _) =
                    GlobalHeapCollection::decode(&bytes, &context).map_err(make_corrupt_error)?;
                let mut objects = vec![Vec::new(); usize::from(heap.max_index()) + 1];
                heap.objects
                    .into_iter()
                    .for_each(|object| objects[usize::from(object.index)] = object.data);
                entry.insert(objects)
            }
        };
        let object = heap.get(index as usize).and_then(|object| object.get(..length as usize));
        object.ok_or_else(|| {
            make_corrupt_error("a string reference is outside its global heap collection")
        })
    }
}
