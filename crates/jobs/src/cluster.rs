//! The job `cluster`.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::Context;
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{
    DomainKeys, KeySchema, PartitionKeys, ToAnnotations, find_embedding_method,
};
use tissuegraph_workflows::domains::{
    DomainMethod, DomainSummary, Embedder, Partition, PartitionParams,
};

use crate::StoreOptions;
use crate::error::Result;
use crate::inputs::{read_truth, retain_embedded_spots};

/// Clusters a stored embedding, and stores the labels. Unset parameters take the defaults of the built-in method that
/// made the embedding. Spots without an embedding are left out of the study's dataset.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::ClusterJob;
/// use tissuegraph_workflows::domains::PartitionParams;
///
/// let mut study = Study::from_dataset(tissuegraph_fixtures::simulate_stripes(3, 0));
/// let job = ClusterJob::default().embedding("spatial").params(PartitionParams::default().count(2));
/// job.run(&mut study, &Context::default())?;
/// assert_eq!(study.dataset().spots().labels("domain")?.names(), ["1", "2"]);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct ClusterJob {
    /// The key of `obsm` with the embedding.
    pub embedding: String,
    /// The clustering.
    pub params: PartitionParams,
    /// A column, or a table by barcode, to score against. It never reaches the fit.
    pub truth: Option<String>,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl Default for ClusterJob {
    fn default() -> Self {
        let (params, truth, store) = Default::default();
        Self { embedding: DomainKeys::default().embedding, params, truth, store }
    }
}

impl ClusterJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::TABLES;

    /// Runs the job.
    ///
    /// # Errors
    /// If a key is taken, the embedding or the truth is unusable, or as [`PartitionParams::fit_with`].
    pub fn run(&self, study: &mut Study, context: &Context) -> Result<(Partition, DomainSummary)> {
        let keys = DomainKeys { embedding: self.embedding.clone(), ..self.store.to_domain_keys() };
        let keys = PartitionKeys::new(keys, find_embedding_method(study, &self.embedding));
        keys.ensure_available(study, self.store.overwrite)?;
        let embedding = retain_embedded_spots(study, &self.embedding)?;
        let truth = read_truth(study, self.truth.as_deref())?;

        let method = keys.method.as_ref().and_then(|method| DomainMethod::from_name(&method.name));
        let mut params = self.params.clone();
        params.defaults =
            params.defaults.or(method.map(|method| method.get_default_clustering(params.count)));
        let partition = params.fit_with(study.dataset(), embedding.view(), context)?;
        let summary = partition.summarize(study.dataset(), embedding.view(), truth.as_ref())?;
        self.store.insert(study, partition.to_annotations(&keys, &summary), context)?;
        Ok((partition, summary))
    }
}
