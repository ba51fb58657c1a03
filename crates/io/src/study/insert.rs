//! The atomic insertion of annotations.

use tissuegraph_anndata::{AnnDataSlot, ColumnValues, Element, escape_key};
use tissuegraph_data::{Column, Dataset, Note};

use super::Study;
use crate::annotations::checksum::compute_checksum;
use crate::annotations::{Annotations, Overwrite, Record, ResultKey, ResultValue};
use crate::conventions::StudyMetadataExt;
use crate::error::{Result, ResultError, WithPath};
use crate::keys::{STUDY, VERSION};

/// The side effects of [`Study::insert`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Insertion {
    /// The entries that derived from a replaced one and were dropped, each as a slot and a path of keys.
    pub dropped: Vec<(AnnDataSlot, Vec<String>)>,
}

impl Insertion {
    /// A note that lists the dropped entries, if there are any.
    pub fn to_note(&self) -> Option<Note> {
        let format_entry =
            |(slot, path): &(_, Vec<String>)| format!("{slot}[\"{}\"]", path.join("\"][\""));
        let names: Vec<_> = self.dropped.iter().map(format_entry).collect();
        (!names.is_empty()).then(|| {
            format!("these derive from a replaced result and are dropped: {}", names.join(", "))
                .into()
        })
    }
}

/// An entry that is expanded to the input's rows, and can be stored without failing.
struct PreparedEntry {
    key: ResultKey,
    element: Element,
    checksum: String,
    effect: Effect,
}

/// What an entry changes besides the tree.
enum Effect {
    None,
    SpotColumn(Column),
    AlignedPositions,
    AlignedPositions3d,
}

type PreparedGroup = (Vec<PreparedEntry>, Option<Record>);

impl Study {
    /// Checks that a job's record and entries can be inserted. Call it before a long computation.
    ///
    /// # Errors
    /// [`ResultError::KeyExists`] if the input has one of the `keys` and `overwrite` forbids replacing it, or
    /// [`ResultError::ReservedKey`].
    pub fn ensure_keys_available<'a>(
        &self,
        record_key: Option<&str>,
        keys: impl IntoIterator<Item = &'a ResultKey>,
        overwrite: Overwrite,
    ) -> Result<()> {
        if let Some(key @ (STUDY | VERSION)) = record_key {
            return Err(ResultError::ReservedKey(key.into()).into());
        }
        for &ResultKey { slot, ref key, .. } in keys {
            let is_index = slot == AnnDataSlot::Obs && self.data.obs.index_name == *key;
            let is_replaceable = || match overwrite {
                Overwrite::Refuse => false,
                Overwrite::Replace => true,
                Overwrite::ReplaceOwn => self.is_unmodified_output(slot, key),
            };
            if is_index || (self.contains_key(slot, key) && !is_replaceable()) {
                return Err(ResultError::KeyExists { slot, key: key.clone() })
                    .with_path(&self.name);
            }
        }
        Ok(())
    }

    /// Stores all annotations, or none of them. The [`dataset`](Self::dataset) gets their columns and layout.
    ///
    /// # Errors
    /// As [`ensure_keys_available`](Self::ensure_keys_available), or if a value does not fit its slot or the dataset's
    /// shape. The study is then unchanged.
    pub fn insert(&mut self, annotations: Annotations, overwrite: Overwrite) -> Result<Insertion> {
        for group in &annotations.groups {
            let record_key = group.record.as_ref().map(|record| record.key.as_str());
            self.ensure_keys_available(
                record_key,
                group.entries.iter().map(|(key, _)| key),
                overwrite,
            )?;
        }
        let (layout, series_key) = (annotations.layout, annotations.series_key.clone());
        let genes = annotations.iter().find_map(|(_, value)| match value {
            ResultValue::GeneSubsetLayer(genes, _) => Some(genes.clone()),
            _ => None,
        });
        let gene_count = self.dataset().gene_count();
        if let Some(&index) = genes.iter().flatten().find(|&&gene| gene >= gene_count) {
            return Err(ResultError::GeneOutOfRange { index, gene_count }.into());
        }
        // Cutting genes is the only mutation that can fail or be followed by a failure. The copy shares the arrays.
        let snapshot = genes.as_ref().map(|_| (self.data.clone(), self.selection.clone()));
        let prepared =
            (genes.iter().try_for_each(|genes| self.subset_genes(genes))).and_then(|()| {
                Ok((self.arrange_dataset(&annotations)?, self.prepare_groups(annotations)?))
            });
        let (dataset, groups) = prepared.inspect_err(|_| {
            if let Some(snapshot) = snapshot {
                (self.data, self.selection) = snapshot;
            }
        })?;

        if let Some(dataset) = dataset {
            self.selection.dataset = dataset;
            let sample_key = self.usage().sample_key.clone();
            self.data.update_metadata(|metadata| {
                if layout.is_some() {
                    (metadata.layout, metadata.sample_key) = (layout, sample_key);
                }
                metadata.series_key = series_key.or(metadata.series_key.take());
            });
        }
        let mut dropped = Vec::new();
        for (entries, record) in groups {
            let (keys, checksums): (Vec<_>, _) =
                entries.iter().map(|entry| (entry.key.clone(), entry.checksum.clone())).unzip();
            for ResultKey { slot, key, .. } in &keys {
                self.drop_dependents(*slot, key, &mut dropped);
            }
            entries.into_iter().for_each(|entry| self.commit_entry(entry));
            if let Some(record) = record {
                self.commit_record(record, keys, checksums);
            }
        }
        dropped.retain(|(slot, path)| match slot {
            AnnDataSlot::Uns => {
                self.data.get_uns(&Vec::from_iter(path.iter().map(String::as_str))).is_none()
            }
            _ => !self.contains_key(*slot, &path[0]),
        });
        Ok(Insertion { dropped })
    }

    /// The dataset with the series, layout and positions that the annotations declare, if they declare any.
    fn arrange_dataset(&self, annotations: &Annotations) -> Result<Option<Dataset>> {
        if annotations.layout.is_none() && annotations.series_key.is_none() {
            return Ok(None);
        }
        let mut dataset = self.dataset().clone();
        if let Some((layout, samples)) = annotations.layout.zip(dataset.samples().cloned()) {
            let aligned = annotations.iter().find_map(|(_, value)| match value {
                ResultValue::AlignedPositions(positions, _) => Some(positions.clone()),
                _ => None,
            });
            dataset = match aligned {
                Some(positions) => dataset.with_positions(positions)?,
                None => self.read_unaligned_dataset()?,
            };
            dataset = dataset.with_samples(samples, layout)?;
        }
        if let Some(column) = &annotations.series_key {
            let series = dataset.spots().labels(column).with_path(&self.name)?.into_owned();
            dataset = dataset.with_series(series).with_path(&self.name)?;
        }
        Ok(Some(dataset))
    }

    fn prepare_groups(&self, annotations: Annotations) -> Result<Vec<PreparedGroup>> {
        let groups = annotations.groups.into_iter().map(|group| {
            let entries =
                group.entries.into_iter().map(|(key, value)| self.prepare_entry(key, value));
            Ok((entries.collect::<Result<_>>()?, group.record))
        });
        groups.collect()
    }

    fn prepare_entry(&self, key: ResultKey, value: ResultValue) -> Result<PreparedEntry> {
        use AnnDataSlot::{Layers, Obs, Obsm, Obsp, Uns};
        let name = key.key.as_str();
        let (element, effect) = match (key.slot, value) {
            (Obs, ResultValue::Column(column)) => {
                let values = ColumnValues::from(column.clone());
                (
                    values.take(&self.map_rows_to_spots(name, values.len())?).into(),
                    Effect::SpotColumn(column),
                )
            }
            (Obsm, ResultValue::Matrix(values)) => {
                (self.expand_matrix(name, values.view())?, Effect::None)
            }
            (Obsm, ResultValue::Table(columns, values)) => {
                (self.expand_table(name, &columns, values.view())?, Effect::None)
            }
            (Obsm, ResultValue::AlignedPositions(values, _)) => {
                (self.expand_matrix(name, values.view())?, Effect::AlignedPositions)
            }
            (Obsm, ResultValue::AlignedPositions3d(values)) => {
                (self.expand_matrix(name, values.view())?, Effect::AlignedPositions3d)
            }
            (Obsm | Obsp, ResultValue::Sparse(matrix)) => {
                (self.expand_sparse(&key, &matrix)?, Effect::None)
            }
            (Layers, ResultValue::Matrix(values) | ResultValue::GeneSubsetLayer(_, values)) => {
                (self.expand_layer(name, values)?, Effect::None)
            }
            (Uns, ResultValue::Unstructured(element)) => (element, Effect::None),
            (slot, _) => return Err(ResultError::SlotMismatch { slot, key: key.key }.into()),
        };
        Ok(PreparedEntry { checksum: compute_checksum(key.slot, &element)?, key, element, effect })
    }

    fn commit_entry(&mut self, PreparedEntry { key, element, effect, .. }: PreparedEntry) {
        let stored_key = escape_key(&key.key);
        self.data.slot_mut(key.slot).insert(stored_key.clone(), element);
        match effect {
            Effect::None => {}
            Effect::SpotColumn(column) => (self.selection.dataset)
                .insert_spot_column(&key.key, column)
                .expect("prepare_entry has checked the length"),
            Effect::AlignedPositions => {
                self.data.update_metadata(|metadata| metadata.aligned = Some(stored_key))
            }
            Effect::AlignedPositions3d => {
                self.data.update_metadata(|metadata| metadata.aligned_3d = Some(stored_key))
            }
        }
    }
}
