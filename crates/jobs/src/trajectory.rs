//! The job `trajectory`.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::{Context, Note};
use tissuegraph_io::annotations::{ResultKey, Role};
use tissuegraph_io::{AnnDataSlot, Needs, Study};
use tissuegraph_results::{DomainKeys, KeySchema, ToAnnotations, TrajectoryKeys};
use tissuegraph_workflows::trajectory::{TrajectoryParams, TrajectorySummary};

use crate::StoreOptions;
use crate::error::Result;
use crate::inputs::retain_embedded_spots;

/// Computes the UMAP of a stored embedding and the PAGA graph of a column, and stores them as scanpy does. Spots without
/// an embedding are left out of the study's dataset. The [crate's documentation](crate) has an example.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct TrajectoryJob {
    /// The UMAP and the groups. By default the groups are the column named like the key, or else `domain`; a study with
    /// neither gets only a UMAP.
    pub params: TrajectoryParams,
    /// The key of `obsm` with the embedding. By default that of the groups or of the domains, or else principal components.
    pub embedding: Option<String>,
    /// Where the results are stored. The key is a suffix, as in `X_umap_KEY`.
    pub store: StoreOptions,
}

impl TrajectoryJob {
    /// What the job reads of a study that was opened with [`Needs::TABLES`]: the counts too, if it has no embedding.
    pub fn get_needs(&self, study: &Study) -> Needs {
        if self.find_embedding_key(study).is_some() { Needs::TABLES } else { Needs::COUNTS }
    }

    /// Runs the job.
    ///
    /// # Errors
    /// If a key is taken, the embedding is unusable, or as [`TrajectoryParams::fit_with`].
    pub fn run(&self, study: &mut Study, context: &Context) -> Result<TrajectorySummary> {
        let mut params = self.params.clone();
        params.by = self.find_group_column(study);
        let mut keys = TrajectoryKeys::new(self.store.key.as_deref(), params.by.as_deref());
        match &params.by {
            Some(column) => {
                keys.input_group_sizes = Some(study.count_categories(column)?);
                // The sizes are optional, so an entry that may not be replaced is no conflict.
                let sizes_key = ResultKey::new(
                    AnnDataSlot::Uns,
                    keys.format_group_sizes_key(),
                    Role::Auxiliary,
                );
                keys.keeps_group_sizes =
                    study.ensure_keys_available(None, [&sizes_key], self.store.overwrite).is_err();
            }
            None => context.progress.note(Note::with_hint(
                "the input has no domains, so there is no PAGA graph",
                "name the groups with {by}",
            )),
        }
        keys.ensure_available(study, self.store.overwrite)?;
        let embedding_key = self.find_embedding_key(study);
        let embedding =
            embedding_key.as_ref().map(|key| retain_embedded_spots(study, key)).transpose()?;

        let named_embedding =
            embedding_key.as_deref().zip(embedding.as_ref().map(|values| values.view()));
        let trajectory = params.fit_with(study.dataset(), named_embedding, context)?;
        let summary = trajectory.summarize();
        let annotations = trajectory.to_annotations(&keys, &summary);
        drop((trajectory, embedding));
        self.store.insert(study, annotations, context)?;
        Ok(summary)
    }

    fn find_group_column(&self, study: &Study) -> Option<String> {
        let mut candidates = self.store.key.iter().cloned().chain([DomainKeys::default().labels]);
        self.params
            .by
            .clone()
            .or_else(|| candidates.find(|column| study.contains_key(AnnDataSlot::Obs, column)))
    }

    fn find_embedding_key(&self, study: &Study) -> Option<String> {
        let defaults = DomainKeys::default();
        let recorded = DomainKeys::from_record(
            study,
            &self.find_group_column(study).unwrap_or(defaults.labels),
        );
        let mut candidates = [recorded.embedding, defaults.embedding].into_iter();
        self.embedding
            .clone()
            .or_else(|| candidates.find(|key| study.contains_key(AnnDataSlot::Obsm, key)))
    }
}
