//! The traits that every stored result implements.

use tissuegraph_anndata::{AnnDataSlot, Array, Element};
use tissuegraph_data::{Column, generate_palette};
use tissuegraph_io::annotations::{
    Annotations, Dependencies, Overwrite, Record, ResultKey, ResultValue, Role,
};
use tissuegraph_io::{IoError, Study};

use crate::RunRecord;

/// The keys of one job's results. They are known before the computation, so a conflict costs no time.
pub trait KeySchema {
    /// Distinguishes the entries.
    type Output;

    /// The key of the job's record in `uns["tissuegraph"]`.
    fn get_record_key(&self) -> String;

    /// Every entry with its slot, key and role. The check for conflicts, the insertion, invalidation and the export all
    /// derive from this one list. The job's main matrix comes first.
    fn list_outputs(&self) -> Vec<(Self::Output, ResultKey)>;

    /// Checks that `study` can take the entries.
    ///
    /// # Errors
    /// As [`Study::ensure_keys_available`].
    fn ensure_available(&self, study: &Study, overwrite: Overwrite) -> Result<(), IoError> {
        let outputs = self.list_outputs();
        study.ensure_keys_available(
            Some(&self.get_record_key()),
            outputs.iter().map(|(_, key)| key),
            overwrite,
        )
    }
}

/// A result that can be stored in an AnnData object.
///
/// A new job does not compile until it has keys with export roles ([`KeySchema`]), a value for each key, and a variant of
/// [`RunRecord`], which the report matches exhaustively.
pub trait ToAnnotations {
    /// Where the result is stored.
    type Keys: KeySchema;
    /// The scores that its record holds.
    type Summary;

    /// The value of one entry, or `None` if `keys` were made for other parameters and the result has no such part.
    fn to_value(&self, output: <Self::Keys as KeySchema>::Output) -> Option<ResultValue>;

    /// The settings and scores.
    fn to_record(&self, keys: &Self::Keys, summary: &Self::Summary) -> RunRecord;

    /// What the result derives from.
    fn list_dependencies(&self, keys: &Self::Keys) -> Dependencies;

    /// The entries and the record, for [`Study::insert`].
    fn to_annotations(&self, keys: &Self::Keys, summary: &Self::Summary) -> Annotations {
        let outputs = keys.list_outputs().into_iter();
        let entries =
            outputs.filter_map(|(output, key)| Some((key, self.to_value(output)?))).collect();
        let record = Record {
            key: keys.get_record_key(),
            fields: self.to_record(keys, summary).to_stored_fields(),
            dependencies: self.list_dependencies(keys),
        };
        Annotations::new(entries, Some(record))
    }
}

/// The key of `uns` under which scanpy looks for the colours of a column's categories.
pub fn format_colors_key(column: &str) -> String {
    format!("{column}_colors")
}

pub(crate) fn create_auxiliary_key(slot: AnnDataSlot, key: impl Into<String>) -> ResultKey {
    ResultKey::new(slot, key, Role::Auxiliary)
}

pub(crate) fn create_palette(color_count: usize) -> ResultValue {
    let colors = generate_palette(color_count).iter().map(ToString::to_string).collect();
    ResultValue::Unstructured(Array::from_strings(colors).into())
}

pub(crate) fn create_numeric_column(values: &[f32]) -> ResultValue {
    ResultValue::Column(Column::Numbers(values.iter().map(|&value| value.into()).collect()))
}

/// A mapping for `uns`: the fields of a JSON object, then some sparse matrices.
pub(crate) fn create_mapping<const N: usize>(
    fields: &serde_json::Value,
    matrices: [(&str, ndarray::ArrayView2<f32>); N],
) -> ResultValue {
    let mut mapping = Element::from_json(fields).as_dict().cloned().unwrap_or_default();
    mapping.extend(
        matrices.map(|(name, values)| {
            (name.into(), tissuegraph_data::sparse::from_dense(values).into())
        }),
    );
    ResultValue::Unstructured(Element::Dict(mapping))
}
