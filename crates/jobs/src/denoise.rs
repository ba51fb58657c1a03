//! The job `denoise`.

use derive_setters::Setters;
use tissuegraph_data::Context;
use tissuegraph_io::{Needs, Study};
use tissuegraph_results::{DenoiseKeys, KeySchema, ToAnnotations};
use tissuegraph_workflows::denoise::{DenoiseParams, DenoiseSummary};

use crate::StoreOptions;
use crate::error::Result;

/// Denoises a study's expression, cuts the study to the denoised genes, and stores their values as a layer.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::DenoiseJob;
///
/// let mut study = Study::from_dataset(tissuegraph_fixtures::simulate_stripes(3, 0));
/// let summary = DenoiseJob::default().run(&mut study, &Context::default())?;
/// assert_eq!(study.read_layer("denoised", &[0])?.nrows(), summary.spot_count);
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Setters)]
#[non_exhaustive]
pub struct DenoiseJob {
    /// The method and the genes.
    pub params: DenoiseParams,
    /// Where the results are stored.
    pub store: StoreOptions,
}

impl DenoiseJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::SPATIAL;

    /// Runs the job. The values move into the study without a copy.
    ///
    /// # Errors
    /// If the key is taken, or as [`DenoiseParams::fit_with`].
    pub fn run(&self, study: &mut Study, context: &Context) -> Result<DenoiseSummary> {
        let keys = self.store.key.clone().map(|layer| DenoiseKeys { layer }).unwrap_or_default();
        keys.ensure_available(study, self.store.overwrite)?;
        let denoised = self.params.fit_with(study.dataset(), context)?;
        let summary = denoised.summarize();
        let annotations = denoised.to_annotations(&keys, &summary);
        drop(denoised);
        self.store.insert(study, annotations, context)?;
        Ok(summary)
    }
}
