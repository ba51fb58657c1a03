//! The parameters of a domain fit, and the pipeline that they configure.

use serde::{Deserialize, Serialize};
use tissuegraph_clustering::ClusterMethod;
use tissuegraph_data::{Context, Dataset, DeviceKind, Note};
use tissuegraph_models::correction::{BatchEffects, EmbeddingCorrection, GeneCorrection};

use super::correction::CorrectionModel;
use super::embedder::validate_embedding;
use super::{
    BatchCorrection, BatchKey, DomainMethod, DomainModel, DomainOrigin, Domains, Embedder,
    Partition, PartitionParams, PartitionSettings,
};
use crate::MethodSettings;
use crate::error::{Error, Result};

/// Parameters for finding domains. Start from [`Domains::params`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DomainParams<E = DomainMethod> {
    /// The method that embeds the spots.
    pub method: E,
    /// The clustering and refinement of the embedding.
    #[serde(default)]
    pub partition: PartitionParams,
    /// The batches between which technical effects are corrected.
    #[serde(default)]
    pub batch_key: BatchKey,
}

/// The parameters and the context of a finished fit, as run records and model files store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DomainSettings {
    /// The embedder.
    pub method: MethodSettings,
    /// The clustering and the seed.
    pub partition: PartitionSettings,
    /// The batches.
    pub batch_key: BatchKey,
    /// The device that trained the network.
    pub device: DeviceKind,
}

impl Default for DomainParams {
    fn default() -> Self {
        let (method, partition, batch_key) = Default::default();
        Self { method, partition, batch_key }
    }
}

impl<E> DomainParams<E> {
    /// Sets a built-in method, from its parameters.
    #[must_use]
    pub fn method(self, method: impl Into<DomainMethod>) -> DomainParams {
        self.embedder(method.into())
    }

    /// Sets any [`Embedder`] as the method.
    #[must_use]
    pub fn embedder<F: Embedder>(self, method: F) -> DomainParams<F> {
        DomainParams { method, partition: self.partition, batch_key: self.batch_key }
    }

    /// Sets all parameters of the clustering.
    #[must_use]
    pub fn partition(self, partition: PartitionParams) -> Self {
        Self { partition, ..self }
    }

    /// Sets the number of domains. By default it is selected from the data.
    #[must_use]
    pub fn count(self, count: usize) -> Self {
        Self { partition: self.partition.count(count), ..self }
    }

    /// Sets the clustering algorithm. By default the method selects it.
    #[must_use]
    pub fn cluster(self, cluster: ClusterMethod) -> Self {
        Self { partition: self.partition.cluster(cluster), ..self }
    }

    /// Relabels each spot by a majority vote of this many spatial neighbours.
    #[must_use]
    pub fn refine(self, neighbor_count: usize) -> Self {
        Self { partition: self.partition.refine(neighbor_count), ..self }
    }

    /// Sets the batches: a column's name, `none`, or a [`BatchKey`].
    #[must_use]
    pub fn batch_key(self, key: impl Into<BatchKey>) -> Self {
        Self { batch_key: key.into(), ..self }
    }
}

impl<E: Embedder> DomainParams<E> {
    /// Finds the domains of one section, or the shared domains of several samples.
    ///
    /// # Errors
    /// If a parameter is out of range, the batch column does not exist, or the method cannot fit the data.
    pub fn fit(&self, section: &Dataset) -> Result<Domains<E::Model>> {
        self.fit_with(section, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed, device and progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`].
    pub fn fit_with(&self, section: &Dataset, context: &Context) -> Result<Domains<E::Model>> {
        let clustering =
            self.partition.resolve(self.method.get_default_clustering(self.partition.count));
        clustering.check(section.spot_count())?;
        self.partition.validate(section)?;
        let batches = self.batch_key.resolve(section)?;
        let batches = batches.as_deref();

        let gene_correction = GeneCorrection::fit(section, batches, context)?;
        let effects = match batches {
            Some(_) => gene_correction.estimate_effects(section, batches, |_| Vec::new())?,
            None => BatchEffects::for_reference(section.spot_count()),
        };
        let (embedder, embedding) = (self.method)
            .fit(&*effects.correct_counts(section)?, context)
            .map_err(Error::from_embedder)?;
        let embedding = validate_embedding(embedding, section)?;
        let embedding_correction = EmbeddingCorrection::fit(embedding.view(), &effects, context)?;
        if let Some(axis_count) = embedding_correction.shared_axis_count() {
            let message = format!(
                "the batches have almost no region in common even with gene factors, as is typical of tumours from \
                 different patients, so the embedding keeps the {axis_count} axes that they share"
            );
            context
                .progress
                .note(Note::with_hint(message, "{batch_key=none} keeps what is specific to each"));
        }
        let (embedding, shifts) = embedding_correction.apply(embedding, &effects)?;
        let corrections = batches
            .map_or_else(Vec::new, |_| BatchCorrection::list_batches(batches, &effects, shifts));

        let clusters = clustering.fit(embedding.view(), context)?;
        let settings = DomainSettings {
            method: MethodSettings::new(self.method.name(), &self.method),
            partition: self.partition.to_settings(&clustering, context),
            batch_key: self.batch_key.clone(),
            device: context.device,
        };
        let classifier = clusters.classifier.clone();
        Ok(Domains {
            partition: Partition::from_clusters(clusters, section, &settings.partition)?,
            embedding: embedding.into_shared(),
            model: DomainModel {
                settings,
                genes: section.genes().names().to_vec(),
                embedder,
                format_1_correction: None,
                correction: Some(CorrectionModel {
                    genes: gene_correction,
                    embedding: (self.batch_key != BatchKey::None).then_some(embedding_correction),
                }),
                classifier,
                assigns_all: false,
            },
            origin: DomainOrigin::Fitted {
                batch_count: batches.map_or(1, |batches| batches.names().len()),
            },
            corrections,
        })
    }
}
