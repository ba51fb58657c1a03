//! The model file: a safetensors file, as `docs/model-format.md` specifies it.
//!
//! Every array of the model is a tensor, named by its dotted path in the model. The header's metadata hold the
//! format version, the rest of the model as JSON with `{"tensor": name}` for each array, and a CRC-32 of that JSON
//! and the tensors' bytes.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tissuegraph_data::Destination;

use super::DomainModel;
use crate::error::{Error, Result};

const FORMAT_KEY: &str = "tissuegraph_format";
const MODEL_KEY: &str = "model";
const CHECKSUM_KEY: &str = "crc32";
const TENSOR_KEY: &str = "tensor";
const CURRENT_FORMAT: &str = "2";
/// Format 2 only adds fields, so format 1 needs no migration.
const READABLE_FORMATS: [&str; 2] = ["1", CURRENT_FORMAT];

/// Why bytes are not a model, or a model cannot be serialised.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ModelFileError {
    #[error("cannot read the model file ({0})")]
    System(std::io::Error),
    #[error("not a complete safetensors file ({0})")]
    Safetensors(SafeTensorError),
    #[error("not a tissuegraph model: the safetensors metadata have no key \"{0}\"")]
    MissingMetadata(&'static str),
    #[error(
        "the model has format {0}, which needs a newer tissuegraph; expected 1 to {CURRENT_FORMAT}"
    )]
    UnsupportedFormat(String),
    #[error("CRC-32 mismatch: expected {expected}, computed {actual}")]
    ChecksumMismatch { expected: String, actual: String },
    #[error("the model refers to the tensor \"{0}\", which the file lacks")]
    MissingTensor(String),
    #[error("the model's JSON is invalid ({0})")]
    Json(serde_json::Error),
    #[error("a model of the method \"{method}\" cannot be loaded by this program ({cause})")]
    UnsupportedModel { method: String, cause: serde_json::Error },
}

/// `ndarray`'s serde form. It exists only in memory, between a model's fields and the file's tensors.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SerdeArray {
    #[serde(rename = "v")]
    version: u8,
    #[serde(rename = "dim")]
    shape: Vec<usize>,
    #[serde(rename = "data")]
    values: Vec<f64>,
}

struct Tensor {
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

impl From<SerdeArray> for Tensor {
    /// Uses single precision where that is lossless.
    fn from(SerdeArray { shape, values, .. }: SerdeArray) -> Self {
        if values.iter().all(|&value| f64::from(value as f32) == value) {
            let bytes = values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect();
            return Self { dtype: Dtype::F32, shape, bytes };
        }
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        Self { dtype: Dtype::F64, shape, bytes }
    }
}

impl From<&TensorView<'_>> for SerdeArray {
    fn from(tensor: &TensorView) -> Self {
        let bytes = tensor.data();
        let values = match tensor.dtype() {
            Dtype::F32 => {
                bytes.as_chunks().0.iter().map(|&chunk| f32::from_le_bytes(chunk).into()).collect()
            }
            _ => bytes.as_chunks().0.iter().map(|&chunk| f64::from_le_bytes(chunk)).collect(),
        };
        Self { version: 1, shape: tensor.shape().to_vec(), values }
    }
}

impl DomainModel {
    /// Reads the model of a built-in method, as this or an earlier version wrote it.
    ///
    /// # Errors
    /// [`Error::UnreadableModel`], with the cause.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_file(path)
    }
}

impl<M: DeserializeOwned> DomainModel<M> {
    /// Reads the model of any embedder, as in `DomainModel::<MyModel>::from_file(path)`.
    ///
    /// # Errors
    /// [`Error::UnreadableModel`], with the cause.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        (std::fs::read(path).map_err(ModelFileError::System))
            .and_then(|bytes| Self::from_bytes(&bytes))
            .map_err(|cause| Error::UnreadableModel { path: path.into(), cause })
    }

    /// Decodes the contents of a model file.
    ///
    /// # Errors
    /// If the bytes are corrupt, have a newer format, or hold a model of another type than `M`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelFileError> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(ModelFileError::Safetensors)?;
        let get_metadata = |key| {
            let entry = header.metadata().as_ref().and_then(|entries| entries.get(key));
            entry.ok_or(ModelFileError::MissingMetadata(key))
        };
        let format = get_metadata(FORMAT_KEY)?;
        if !READABLE_FORMATS.contains(&format.as_str()) {
            return Err(ModelFileError::UnsupportedFormat(format.clone()));
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(ModelFileError::Safetensors)?;
        let tensors: BTreeMap<_, _> = tensors.tensors().into_iter().collect();
        let (text, expected) = (get_metadata(MODEL_KEY)?, get_metadata(CHECKSUM_KEY)?.clone());
        let actual = compute_checksum(text, tensors.values().map(TensorView::data));
        if actual != expected {
            return Err(ModelFileError::ChecksumMismatch { expected, actual });
        }

        let mut model: Value = serde_json::from_str(text).map_err(ModelFileError::Json)?;
        visit_objects(&mut model, "", &mut |value, _| {
            if let Some(name) = value.get(TENSOR_KEY).and_then(Value::as_str) {
                let tensor =
                    tensors.get(name).ok_or_else(|| ModelFileError::MissingTensor(name.into()))?;
                *value = json!(SerdeArray::from(tensor));
            }
            Ok(())
        })?;
        let method = model["params"]["method"]["name"].as_str().unwrap_or_default().to_owned();
        serde_json::from_value(model)
            .map_err(|cause| ModelFileError::UnsupportedModel { method, cause })
    }
}

impl<M: Serialize> DomainModel<M> {
    /// Writes the model file, for example to an `OutputFile`.
    ///
    /// # Errors
    /// [`Error::UnwritableModel`], with the cause.
    pub fn save(&self, output: &impl Destination) -> Result<()> {
        let bytes = self.to_bytes().map_err(|cause| Error::UnwritableModel(cause.into()))?;
        output.write_bytes(&bytes).map_err(|cause| Error::UnwritableModel(cause.into()))
    }

    /// The contents of the model file.
    ///
    /// # Errors
    /// If the embedder's model cannot be serialised as JSON.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ModelFileError> {
        let mut model = serde_json::to_value(self).map_err(ModelFileError::Json)?;
        let mut tensors = BTreeMap::new();
        visit_objects(&mut model, "", &mut |value, path| {
            if let Ok(array) = SerdeArray::deserialize(&*value) {
                tensors.insert(path.to_owned(), Tensor::from(array));
                *value = json!({ TENSOR_KEY: path });
            }
            Ok(())
        })?;
        let text = model.to_string();
        let checksum = compute_checksum(&text, tensors.values().map(|tensor| &tensor.bytes[..]));
        let metadata = HashMap::from([
            (FORMAT_KEY.into(), CURRENT_FORMAT.into()),
            (MODEL_KEY.into(), text),
            (CHECKSUM_KEY.into(), checksum),
        ]);
        let views = tensors.iter().map(|(name, tensor)| {
            Ok((name, TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.bytes)?))
        });
        (views.collect::<Result<Vec<_>, _>>())
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(ModelFileError::Safetensors)
    }
}

/// Calls `visit` on every object of a JSON tree with its dotted path, in post-order.
fn visit_objects(
    value: &mut Value,
    path: &str,
    visit: &mut dyn FnMut(&mut Value, &str) -> Result<(), ModelFileError>,
) -> Result<(), ModelFileError> {
    let join_path = |segment: &dyn std::fmt::Display| {
        if path.is_empty() { segment.to_string() } else { format!("{path}.{segment}") }
    };
    match value {
        Value::Object(fields) => {
            fields
                .iter_mut()
                .try_for_each(|(name, field)| visit_objects(field, &join_path(name), visit))?;
            visit(value, path)
        }
        Value::Array(items) => (items.iter_mut().enumerate())
            .filter(|(_, item)| item.is_object() || item.is_array())
            .try_for_each(|(index, item)| visit_objects(item, &join_path(&index), visit)),
        _ => Ok(()),
    }
}

fn compute_checksum<'a>(model: &str, tensors: impl Iterator<Item = &'a [u8]>) -> String {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(model.as_bytes());
    tensors.for_each(|bytes| hasher.update(bytes));
    format!("{:08x}", hasher.finalize())
}
