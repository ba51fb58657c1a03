//! Drops the results that derive from a replaced result.

use tissuegraph_anndata::{AnnDataSlot, escape_key, unescape_key};

use super::Study;
use crate::conventions::StudyMetadataExt;
use crate::keys::RECORDS;

/// The entries that were dropped, each as a slot and a path of keys.
type DroppedEntries = Vec<(AnnDataSlot, Vec<String>)>;

impl Study {
    /// Drops what derives from `slot[key]`, if that exists. The entry itself is about to be replaced or dropped.
    pub(super) fn drop_dependents(
        &mut self,
        slot: AnnDataSlot,
        key: &str,
        dropped: &mut DroppedEntries,
    ) {
        match slot {
            _ if !self.contains_key(slot, key) => {}
            AnnDataSlot::Obsm => self.drop_matrix_dependents(key, dropped),
            AnnDataSlot::Obs => self.drop_column_dependents(key, dropped),
            _ => {}
        }
    }

    fn drop_matrix_dependents(&mut self, key: &str, dropped: &mut DroppedEntries) {
        let metadata = self.data.read_metadata();
        for record in self.read_raw_records() {
            // Removing the record first ends the recursion through the job's own matrix.
            if record.manifest.depends_on_matrix(key)
                && self.data.remove_uns(&[RECORDS, &record.key])
            {
                // An output that another program has changed is the user's now.
                let is_modified = self.find_modified_outputs(&record).unwrap_or_default();
                for (index, output) in record.outputs().iter().enumerate() {
                    if is_modified.get(index) != Some(&true) {
                        self.drop_entry(output.slot, &output.key, dropped);
                    }
                }
            }
        }
        if metadata.aligned == Some(escape_key(key))
            && let Some(key_3d) = metadata.aligned_3d.filter(|key_3d| *key_3d != escape_key(key))
        {
            self.drop_entry(AnnDataSlot::Obsm, &unescape_key(&key_3d), dropped);
        }
    }

    /// Drops the entries of `uns` that describe the groups of a column: the records' fields, and scanpy's PAGA graphs,
    /// markers and dendrograms.
    fn drop_column_dependents(&mut self, column: &str, dropped: &mut DroppedEntries) {
        let names_column = |path: &[&str]| {
            self.read_uns(path)
                .ok()
                .flatten()
                .is_some_and(|value| value == column || value[0] == column)
        };
        let is_dependent = |key: &&str| {
            (key.starts_with("paga") && names_column(&[key, "groups"]))
                || names_column(&[key, "params", "groupby"])
                || names_column(&[key, "groupby"])
        };
        let keys: Vec<_> =
            self.iter_keys(AnnDataSlot::Uns).filter(is_dependent).map(String::from).collect();
        keys.iter().for_each(|key| self.drop_entry(AnnDataSlot::Uns, key, dropped));
        for suffix in ["_sizes", "_colors"] {
            self.data.remove_uns(&[&format!("{column}{suffix}")]);
        }

        for record in self.read_raw_records() {
            if record.manifest.group_columns.iter().any(|name| name == column) {
                for field in &record.manifest.group_fields {
                    let path = [RECORDS, &record.key, field];
                    if self.data.remove_uns(&path) {
                        dropped.push((AnnDataSlot::Uns, path.map(String::from).into()));
                    }
                }
            }
        }
    }

    fn drop_entry(&mut self, slot: AnnDataSlot, key: &str, dropped: &mut DroppedEntries) {
        self.drop_dependents(slot, key, dropped);
        if self.data.slot_mut(slot).shift_remove(&escape_key(key)).is_some() {
            if slot == AnnDataSlot::Obs {
                self.selection.dataset.remove_spot_column(key);
            }
            dropped.push((slot, vec![key.into()]));
        }
    }
}
