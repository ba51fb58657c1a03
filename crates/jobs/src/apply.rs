//! The job `apply`.

use derive_setters::Setters;
use tissuegraph_data::Context;
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{KeySchema, ToAnnotations};
use tissuegraph_workflows::domains::{
    BuiltInModel, DomainModel, DomainSummary, Domains, EmbeddingModel,
};

use crate::StoreOptions;
use crate::error::Result;
use crate::inputs::read_truth;

/// Labels a study with the domains of a fitted model, and stores them.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_fixtures::simulate_stripes;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::ApplyJob;
/// use tissuegraph_workflows::domains::Domains;
///
/// let model = Domains::params().count(3).fit(&simulate_stripes(3, 0))?.model().clone();
/// let mut study = Study::from_dataset(simulate_stripes(3, 1));
/// let (_, summary) = ApplyJob::new(model).truth("label").run(&mut study, &Context::default())?;
/// assert!(summary.scores.agreement.unwrap().ari > 0.8);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Setters)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct ApplyJob<M = BuiltInModel> {
    /// The model.
    #[setters(skip)]
    pub model: DomainModel<M>,
    /// A column, or a table by barcode, to score against.
    pub truth: Option<String>,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl ApplyJob {
    /// What the job reads. Each sample is labelled from all the genes that it measured.
    pub const NEEDS: Needs = {
        let mut needs = Needs::SPATIAL;
        needs.partial_genes = true;
        needs
    };
}

impl<M: EmbeddingModel + Clone> ApplyJob<M> {
    /// The job with this model, and the default options.
    pub fn new(model: DomainModel<M>) -> Self {
        Self { model, truth: None, store: StoreOptions::default() }
    }

    /// Runs the job.
    ///
    /// # Errors
    /// If a key is taken, the truth is unusable, or as [`DomainModel::apply_with`].
    pub fn run(&self, study: &mut Study, context: &Context) -> Result<(Domains<M>, DomainSummary)> {
        let keys = self.store.to_domain_keys();
        keys.ensure_available(study, self.store.overwrite)?;
        let truth = read_truth(study, self.truth.as_deref())?;

        let domains = self.model.apply_with(study.dataset(), context)?;
        let summary = domains.summarize(study.dataset(), truth.as_ref())?;
        self.store.insert(study, domains.to_annotations(&keys, &summary), context)?;
        Ok((domains, summary))
    }
}
