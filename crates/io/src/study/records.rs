//! The run records in `uns["tissuegraph"]`.

use serde::Deserialize;
use serde_json::{Value, json};
use tissuegraph_anndata::{AnnDataSlot, Element, escape_key, unescape_key};
use tissuegraph_data::Layout;

use super::Study;
use crate::annotations::checksum::{compute_checksum, is_comparable};
use crate::annotations::legacy::infer_manifest;
use crate::annotations::manifest::Manifest;
use crate::annotations::{Dependencies, FitIdentity, Record, ResultKey};
use crate::conventions::StudyMetadataExt;
use crate::keys::{FIT, JOB, MANIFEST, RECORDS, VERSION};

/// A run record as the file holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct RawRecord {
    /// Its key in `uns["tissuegraph"]`.
    pub key: String,
    /// Its fields.
    pub fields: Value,
    pub(super) manifest: Manifest,
}

impl RawRecord {
    /// The entries that the job wrote, its main matrix first. Some may have been removed since.
    pub fn outputs(&self) -> &[ResultKey] {
        &self.manifest.outputs
    }
}

impl Study {
    /// The run records, in the file's order. `tissuegraph-results` gives their typed form.
    pub fn read_raw_records(&self) -> Vec<RawRecord> {
        let records = self.data.uns.get(RECORDS).and_then(Element::as_dict).into_iter().flatten();
        records.filter_map(|(key, _)| self.read_raw_record(&unescape_key(key))).collect()
    }

    /// Whether `slot[key]` is known to hold what a recorded job wrote.
    pub(super) fn is_unmodified_output(&self, slot: AnnDataSlot, key: &str) -> bool {
        let is_in_record = |record: &RawRecord| {
            let index =
                record.outputs().iter().position(|output| output.slot == slot && output.key == key);
            index.is_some_and(|index| {
                self.find_modified_outputs(record).is_some_and(|is_modified| !is_modified[index])
            })
        };
        self.read_raw_records().iter().any(is_in_record)
            || (slot == AnnDataSlot::Obsm
                && self.data.read_metadata().aligned_3d == Some(escape_key(key)))
    }

    /// For each output, whether another program has changed it. One without a checksum counts as changed if any other is.
    /// `None` if that cannot be told: the record has no checksums, or spots were removed or added since.
    pub(super) fn find_modified_outputs(&self, record: &RawRecord) -> Option<Vec<bool>> {
        let checksums = &record.manifest.checksums;
        let is_usable =
            |checksum: &String| checksum.is_empty() || is_comparable(checksum, self.data.obs.len());
        if checksums.len() != record.outputs().len() || !checksums.iter().all(is_usable) {
            return None;
        }
        let compare_output = |(output, checksum): (&ResultKey, &String)| {
            let element = self
                .data
                .slot(output.slot)
                .get(&escape_key(&output.key))
                .filter(|_| !checksum.is_empty())?;
            Some(compute_checksum(output.slot, element).ok().as_ref() != Some(checksum))
        };
        let differences: Vec<_> =
            record.outputs().iter().zip(checksums).map(compare_output).collect();
        let is_any_modified = differences.contains(&Some(true));
        Some(
            differences
                .into_iter()
                .map(|is_modified| is_modified.unwrap_or(is_any_modified))
                .collect(),
        )
    }

    fn read_raw_record(&self, key: &str) -> Option<RawRecord> {
        let fields = self.data.get_uns(&[RECORDS, key])?.to_json().ok()?;
        let manifest = (Manifest::deserialize(fields.get(MANIFEST).unwrap_or(&Value::Null)).ok())
            .or_else(|| infer_manifest(&self.data, key, &fields))?;
        Some(RawRecord { key: key.into(), fields, manifest })
    }

    /// Stores a record with its manifest, the spots that were left out, and the program's version.
    ///
    /// Jobs of different kinds can share a key. A partition then keeps it for its record, or else the earliest job
    /// does, and the other records are under `KEY_JOB`.
    pub(super) fn commit_record(
        &mut self,
        record: Record,
        outputs: Vec<ResultKey>,
        checksums: Vec<String>,
    ) {
        let Record { mut key, fields, dependencies } = record;
        let Dependencies { mut fit, inputs, uses_positions, group_columns, group_fields } =
            dependencies;
        let mut manifest = Manifest { outputs, checksums, inputs, group_columns, group_fields };
        let metadata = self.data.read_metadata();
        if uses_positions && matches!(metadata.layout, Some(Layout::Stacked | Layout::Stitched)) {
            manifest.inputs.extend(metadata.aligned.as_deref().map(unescape_key));
        }

        let mut fields = Value::Object(fields);
        let format_shared_key =
            |fields: &Value| format!("{key}_{}", fields[JOB].as_str().unwrap_or_default());
        match self.read_raw_record(&key) {
            Some(previous) if manifest.has_partition() && previous.manifest.has_partition() => {
                adopt_outputs(&mut manifest, &mut fit, previous);
            }
            Some(previous) if manifest.has_partition() => {
                let displaced =
                    self.data.get_uns(&[RECORDS, &key]).cloned().unwrap_or(Element::Null);
                self.data.insert_uns(&[RECORDS], &format_shared_key(&previous.fields), displaced);
            }
            Some(previous) if previous.fields[JOB] != fields[JOB] => {
                key = format_shared_key(&fields)
            }
            _ => {}
        }

        let version = json!(env!("CARGO_PKG_VERSION"));
        let left_out =
            self.usage().exclusions.iter().map(|group| (&group.reason, group.spot_count));
        let (reasons, spot_counts): (Vec<_>, Vec<_>) = left_out.unzip();
        fields["left_out"] = if reasons.is_empty() {
            json!([])
        } else {
            json!({ "reason": reasons, "spots": spot_counts })
        };
        (fields[FIT], fields[MANIFEST], fields[VERSION]) =
            (json!(fit), json!(manifest), version.clone());
        self.data.insert_uns(&[RECORDS], &key, Element::from_json(&fields));
        self.data.insert_uns(&[RECORDS], VERSION, Element::from_json(&version));
    }
}

/// A job that replaces a record but reads one of its outputs, as a clustering reads an embedding, takes over that
/// output with its inputs and its coordinate system.
fn adopt_outputs(manifest: &mut Manifest, fit: &mut Option<FitIdentity>, previous: RawRecord) {
    let is_read = |output: &ResultKey| {
        output.slot == AnnDataSlot::Obsm
            && manifest.inputs.contains(&output.key)
            && !manifest.outputs.contains(output)
    };
    let Some(index) = previous.outputs().iter().position(is_read) else { return };
    let output = previous.outputs()[index].clone();
    if let Some(fit) = fit.as_mut().filter(|_| previous.fields[FIT]["coordinates"] == output.key) {
        fit.coordinates = Some(output.key.clone());
    }
    manifest.outputs.insert(0, output);
    // An output of a migrated record has no checksum, and this one is comparable with nothing.
    manifest
        .checksums
        .insert(0, previous.manifest.checksums.get(index).cloned().unwrap_or("unknown".into()));
    manifest.inputs.extend(previous.manifest.inputs);
    manifest.inputs.sort();
    manifest.inputs.dedup();
}
