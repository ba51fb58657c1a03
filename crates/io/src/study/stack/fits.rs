//! Domain 4 of one fit is not domain 4 of another, and their embeddings share no axes. So the results of
//! a job are pooled only where all inputs have them from the same fit.

use indexmap::IndexSet;
use tissuegraph_anndata::{AnnData, ColumnValues, Dict, Element, escape_key};
use tissuegraph_data::{Labels, Note};

use super::Input;
use crate::annotations::FitIdentity;
use crate::error::Result;
use crate::keys::{FIT, MANIFEST, RECORDS};

/// What the inputs' records say of their results.
#[derive(Default)]
pub struct FitComparison {
    /// The entries of `uns` that hold for the whole stack, by their paths.
    shared: Vec<(Vec<String>, Element)>,
    /// The keys of `obsm` that must not be stacked.
    pub incomparable_matrices: IndexSet<String>,
}

impl FitComparison {
    /// Also renames the labels of different fits, so that equally named labels are not pooled.
    pub fn compare(inputs: &mut [Input], notes: &mut Vec<Note>) -> Result<Self> {
        let get_records =
            |input: &Input| input.data.uns.get(RECORDS).and_then(Element::as_dict).cloned();
        let keys: IndexSet<String> =
            inputs.iter().filter_map(get_records).flat_map(Dict::into_keys).collect();
        let mut comparison = Self::default();
        for key in keys {
            let read_fit = |input: &Input| {
                let stored = input.data.get_uns(&[RECORDS, &key, FIT])?.to_json().ok()?;
                serde_json::from_value::<FitIdentity>(stored).ok()
            };
            let fits: Vec<_> = inputs.iter().map(read_fit).collect();
            let Some(first) = fits.iter().flatten().next() else { continue };
            if fits.iter().all(|fit| fit.as_ref().is_some_and(|fit| fit.id == first.id)) {
                comparison.keep_shared_entries(&inputs[0].data, &key, first);
                continue;
            }
            comparison.incomparable_matrices.extend(
                fits.iter().flatten().filter_map(|fit| fit.coordinates.as_deref().map(escape_key)),
            );
            if let Some(column) = &first.labels {
                // Inputs of one fit, such as parts of one file, take the first one's name.
                for index in 0..inputs.len() {
                    let is_same =
                        |other: &Option<FitIdentity>| other.is_some() && *other == fits[index];
                    let prefix =
                        inputs[fits.iter().position(is_same).unwrap_or(index)].sample.clone();
                    prefix_labels(&mut inputs[index].data, column, &prefix)?;
                }
                notes.push(Note::with_hint(
                    format!("the inputs' \"{column}\" come from different fits, so each keeps its own, named after the input"),
                    "for shared ones run {job=domains} on the inputs together, or {job=apply} with one model on each",
                ));
            }
        }
        Ok(comparison)
    }

    /// Keeps the colours, and the record without what describes one input's spots.
    fn keep_shared_entries(&mut self, data: &AnnData, key: &str, fit: &FitIdentity) {
        let fields =
            ["job", "version", "seed", "settings", "embedding", "model_genes", FIT, MANIFEST];
        let record = fields.map(|field| vec![RECORDS.into(), key.into(), field.into()]);
        let colors = fit.labels.iter().map(|column| vec![format!("{column}_colors")]);
        for path in record.into_iter().chain(colors) {
            let entry = data.get_uns(&Vec::from_iter(path.iter().map(String::as_str))).cloned();
            self.shared.extend(entry.map(|entry| (path, entry)));
        }
    }

    /// Gives the stack what holds for all its inputs.
    pub fn write_shared_entries(self, data: &mut AnnData) {
        for (path, entry) in self.shared {
            if let Some((key, parents)) = path.split_last() {
                data.insert_uns(&Vec::from_iter(parents.iter().map(String::as_str)), key, entry);
            }
        }
    }
}

fn prefix_labels(data: &mut AnnData, column: &str, prefix: &str) -> Result<()> {
    let Ok(values) = data.obs.read_column(column) else { return Ok(()) };
    let labels = values.into_labels();
    let names = labels.names().iter().map(|name| format!("{prefix}:{name}")).collect();
    let renamed = Labels::new(names, labels.codes().to_vec())?;
    data.obs.columns.insert(column.into(), ColumnValues::Labels(renamed).into());
    Ok(())
}
