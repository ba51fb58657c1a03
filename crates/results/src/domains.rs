//! Domains and clusterings as annotations.

use serde::{Deserialize, Serialize};
use tissuegraph_anndata::AnnDataSlot;
use tissuegraph_data::{Column, Seed};
use tissuegraph_io::Study;
use tissuegraph_io::annotations::{Dependencies, FitIdentity, ResultKey, ResultValue, Role};
use tissuegraph_workflows::MethodSettings;
use tissuegraph_workflows::domains::{
    DOMAIN_COLUMN, DomainOrigin, DomainSettings, DomainSummary, Domains, Partition,
    PartitionSettings,
};

use crate::schema::{create_auxiliary_key, create_numeric_column, create_palette};
use crate::{KeySchema, RunRecord, ToAnnotations, format_colors_key, read_records};

/// The keys of [`Domains`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainKeys {
    /// The column of `obs` with the domains. It also names their confidence, colours and record.
    pub labels: String,
    /// The key of `obsm` with the embedding.
    pub embedding: String,
}

/// The keys of a [`Partition`] of a stored embedding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartitionKeys {
    /// The column to write, and the embedding that is read.
    pub keys: DomainKeys,
    /// The method that made the embedding. The new record may replace the only one that names it.
    pub method: Option<MethodSettings>,
}

/// An entry of a [`Partition`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names describe the entries")]
pub enum PartitionOutput {
    Labels,
    Confidence,
    Colors,
}

/// An entry of [`Domains`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names describe the entries")]
pub enum DomainOutput {
    Embedding,
    Partition(PartitionOutput),
}

/// The record of a domain fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DomainsRecord {
    /// The number of batches, unless this record is of a stack of outputs.
    #[serde(rename = "batches")]
    pub batch_count: Option<usize>,
    /// The parameters.
    pub settings: DomainSettings,
    /// The random seed.
    pub seed: Seed,
    /// The key of the embedding.
    pub embedding: String,
    /// The sizes and scores.
    #[serde(flatten)]
    pub summary: Option<DomainSummary>,
}

/// The record of a saved model's application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApplyRecord {
    /// The number of genes of the model.
    #[serde(rename = "model_genes")]
    pub model_gene_count: usize,
    /// The parameters of the model's fit.
    pub settings: DomainSettings,
    /// The random seed of that fit.
    pub seed: Seed,
    /// The key of the embedding.
    pub embedding: String,
    /// The sizes and scores.
    #[serde(flatten)]
    pub summary: Option<DomainSummary>,
}

/// The record of a clustering of a stored embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterRecord {
    /// The parameters.
    pub settings: ClusterSettings,
    /// The random seed.
    pub seed: Seed,
    /// The key of the embedding.
    pub embedding: String,
    /// The sizes and scores.
    #[serde(flatten)]
    pub summary: Option<DomainSummary>,
}

/// The settings of a [`ClusterRecord`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterSettings {
    /// The method that made the embedding, if a record named it.
    pub method: Option<MethodSettings>,
    /// The clustering.
    pub partition: PartitionSettings,
}

impl Default for DomainKeys {
    /// `obs["domain"]` and `obsm["X_tissuegraph"]`.
    fn default() -> Self {
        Self { labels: DOMAIN_COLUMN.into(), embedding: "X_tissuegraph".into() }
    }
}

impl DomainKeys {
    /// `obs[name]` and `obsm["X_" + name]`; for the name `domain`, the default keys.
    pub fn from_name(name: &str) -> Self {
        match name {
            DOMAIN_COLUMN => Self::default(),
            _ => Self { labels: name.into(), embedding: format!("X_{name}") },
        }
    }

    /// The column `name` of a study, with the embedding that its record names, or else as [`from_name`](Self::from_name).
    pub fn from_record(study: &Study, name: &str) -> Self {
        let stored = read_records(study).into_iter().find(|stored| stored.key == name);
        match stored.as_ref().and_then(|stored| stored.record.as_ref()?.as_partition()) {
            Some((embedding, _)) => Self { labels: name.into(), embedding: embedding.into() },
            None => Self::from_name(name),
        }
    }

    fn list_partition_outputs(&self) -> [(PartitionOutput, ResultKey); 3] {
        let labels = &self.labels;
        [
            (PartitionOutput::Labels, ResultKey::new(AnnDataSlot::Obs, labels, Role::Partition)),
            (
                PartitionOutput::Confidence,
                ResultKey::new(AnnDataSlot::Obs, format!("{labels}_confidence"), Role::Confidence),
            ),
            (
                PartitionOutput::Colors,
                create_auxiliary_key(AnnDataSlot::Uns, format_colors_key(labels)),
            ),
        ]
    }
}

impl PartitionKeys {
    /// The keys for labels of an embedding that `method` made.
    pub fn new(keys: DomainKeys, method: Option<MethodSettings>) -> Self {
        Self { keys, method }
    }
}

impl KeySchema for DomainKeys {
    type Output = DomainOutput;

    fn get_record_key(&self) -> String {
        self.labels.clone()
    }

    fn list_outputs(&self) -> Vec<(DomainOutput, ResultKey)> {
        let mut outputs = vec![(
            DomainOutput::Embedding,
            create_auxiliary_key(AnnDataSlot::Obsm, &self.embedding),
        )];
        outputs.extend(
            self.list_partition_outputs()
                .map(|(output, key)| (DomainOutput::Partition(output), key)),
        );
        outputs
    }
}

impl KeySchema for PartitionKeys {
    type Output = PartitionOutput;

    fn get_record_key(&self) -> String {
        self.keys.get_record_key()
    }

    fn list_outputs(&self) -> Vec<(PartitionOutput, ResultKey)> {
        self.keys.list_partition_outputs().into()
    }
}

impl ToAnnotations for Partition {
    type Keys = PartitionKeys;
    type Summary = DomainSummary;

    fn to_value(&self, output: PartitionOutput) -> Option<ResultValue> {
        Some(match output {
            PartitionOutput::Labels => ResultValue::Column(Column::Labels(self.labels.clone())),
            PartitionOutput::Confidence => create_numeric_column(&self.confidence),
            PartitionOutput::Colors => create_palette(self.labels.names().len()),
        })
    }

    fn to_record(&self, keys: &PartitionKeys, summary: &DomainSummary) -> RunRecord {
        RunRecord::Cluster(ClusterRecord {
            settings: ClusterSettings {
                method: keys.method.clone(),
                partition: self.settings().clone(),
            },
            seed: self.settings().seed,
            embedding: keys.keys.embedding.clone(),
            summary: Some(summary.clone()),
        })
    }

    fn list_dependencies(&self, PartitionKeys { keys, .. }: &PartitionKeys) -> Dependencies {
        let fit = FitIdentity {
            id: self.fit_id().into(),
            labels: Some(keys.labels.clone()),
            coordinates: None,
        };
        Dependencies { fit: Some(fit), inputs: vec![keys.embedding.clone()], ..Default::default() }
    }
}

impl<M> ToAnnotations for Domains<M> {
    type Keys = DomainKeys;
    type Summary = DomainSummary;

    fn to_value(&self, output: DomainOutput) -> Option<ResultValue> {
        match output {
            DomainOutput::Partition(output) => self.partition().to_value(output),
            DomainOutput::Embedding => {
                // Unassigned spots get no embedding, so that later jobs leave them out too.
                let mut embedding = self.to_shared_embedding();
                for (spot, _) in
                    self.labels().codes().iter().enumerate().filter(|(_, code)| code.is_none())
                {
                    embedding.row_mut(spot).fill(f32::NAN);
                }
                Some(ResultValue::Matrix(embedding))
            }
        }
    }

    fn to_record(&self, keys: &DomainKeys, summary: &DomainSummary) -> RunRecord {
        let settings = self.model().settings().clone();
        let (seed, embedding, summary) =
            (settings.partition.seed, keys.embedding.clone(), Some(summary.clone()));
        match self.origin() {
            DomainOrigin::Fitted { batch_count } => RunRecord::Domains(DomainsRecord {
                batch_count: Some(batch_count),
                settings,
                seed,
                embedding,
                summary,
            }),
            DomainOrigin::Applied => {
                let model_gene_count = self.model().genes().len();
                RunRecord::Apply(ApplyRecord {
                    model_gene_count,
                    settings,
                    seed,
                    embedding,
                    summary,
                })
            }
        }
    }

    fn list_dependencies(&self, keys: &DomainKeys) -> Dependencies {
        let fit = FitIdentity {
            id: self.partition().fit_id().into(),
            labels: Some(keys.labels.clone()),
            coordinates: Some(keys.embedding.clone()),
        };
        Dependencies { fit: Some(fit), uses_positions: true, ..Default::default() }
    }
}

/// The method that made `obsm[key]`, if a record of the study names it.
pub fn find_embedding_method(study: &Study, key: &str) -> Option<MethodSettings> {
    // Clusterings come last, and only repeat what the embedding's own record said.
    read_records(study).into_iter().find_map(|stored| match stored.record? {
        RunRecord::Domains(DomainsRecord { settings, embedding, .. })
        | RunRecord::Apply(ApplyRecord { settings, embedding, .. }) => {
            (embedding == key).then_some(settings.method)
        }
        RunRecord::Cluster(record) => record.settings.method.filter(|_| record.embedding == key),
        _ => None,
    })
}
