//! The part of a run record that lists its outputs and inputs.

use serde::{Deserialize, Serialize};
use tissuegraph_anndata::AnnDataSlot;

use super::{ResultKey, Role};

/// The field [`MANIFEST`](crate::keys::MANIFEST) of a record. See [`Dependencies`](super::Dependencies).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredManifest", into = "StoredManifest")]
pub struct Manifest {
    pub outputs: Vec<ResultKey>,
    /// The [checksum](super::checksum) of each output. A migrated manifest has none.
    pub checksums: Vec<String>,
    pub inputs: Vec<String>,
    pub group_columns: Vec<String>,
    pub group_fields: Vec<String>,
}

impl Manifest {
    /// Whether replacing `obsm[key]` invalidates the job: it is an input, or the job's first matrix.
    pub fn depends_on_matrix(&self, key: &str) -> bool {
        let first_matrix = self.outputs.iter().find(|output| output.slot == AnnDataSlot::Obsm);
        self.inputs.iter().chain(first_matrix.map(|output| &output.key)).any(|name| name == key)
    }

    pub fn has_partition(&self) -> bool {
        self.outputs.iter().any(|output| output.role == Role::Partition)
    }
}

/// The outputs are parallel lists, since AnnData cannot store a list of mappings.
#[derive(Serialize, Deserialize)]
struct StoredManifest {
    output_slots: Vec<String>,
    output_keys: Vec<String>,
    output_roles: Vec<Role>,
    #[serde(default)]
    output_checksums: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    group_columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    group_fields: Vec<String>,
}

impl From<Manifest> for StoredManifest {
    fn from(
        Manifest { outputs, checksums, inputs, group_columns, group_fields }: Manifest,
    ) -> Self {
        let (output_slots, output_keys, output_roles) = outputs
            .into_iter()
            .map(|output| (output.slot.to_string(), output.key, output.role))
            .collect();
        Self {
            output_slots,
            output_keys,
            output_roles,
            output_checksums: checksums,
            inputs,
            group_columns,
            group_fields,
        }
    }
}

impl From<StoredManifest> for Manifest {
    fn from(stored: StoredManifest) -> Self {
        let StoredManifest {
            output_slots,
            output_keys,
            output_roles,
            output_checksums,
            inputs,
            group_columns,
            group_fields,
        } = stored;
        let outputs = output_slots.iter().zip(output_keys).zip(output_roles).filter_map(
            |((name, key), role)| {
                let slot = AnnDataSlot::ALL.into_iter().find(|slot| slot.name() == name)?;
                Some(ResultKey { slot, key, role })
            },
        );
        Self {
            outputs: outputs.collect(),
            checksums: output_checksums,
            inputs,
            group_columns,
            group_fields,
        }
    }
}
