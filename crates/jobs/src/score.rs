//! The job `score`.

use derive_setters::Setters;
use serde::Deserialize;
use tissuegraph_data::Context;
use tissuegraph_io::{AnnDataSlot, Needs, Study};
use tissuegraph_results::{CellTypeKeys, DomainKeys};
use tissuegraph_workflows::deconvolve::{CellTypeScores, Truth};
use tissuegraph_workflows::domains::{DOMAIN_COLUMN, Scores};

use crate::error::Result;
use crate::inputs::{read_cell_type_truth, read_labels, read_truth, retain_embedded_spots};

/// Scores stored labels or proportions against a ground truth.
///
/// ```
/// use tissuegraph_data::Context;
/// use tissuegraph_io::Study;
/// use tissuegraph_jobs::{ScoreJob, ScoreSummary};
///
/// let mut study = Study::from_dataset(tissuegraph_fixtures::simulate_stripes(3, 0));
/// let summary = ScoreJob::new("label").labels("label").run(&mut study, &Context::default())?;
/// assert!(matches!(summary, ScoreSummary::Labels(scores) if scores.agreement.unwrap().ari == 1.0));
/// # Ok::<(), tissuegraph_jobs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct ScoreJob {
    /// The ground truth: a column, a table by barcode, or a key of `obsm` with known proportions.
    pub truth: String,
    /// The column or table by barcode to score, or the key of `obsm` with proportions. By default `domain`, or else
    /// `proportions`.
    pub labels: Option<String>,
    /// The key of `obsm` for the silhouette and iLISI. By default the embedding that the labels came from.
    pub embedding: Option<String>,
}

/// The result of a [`ScoreJob`].
#[derive(Clone, Debug, PartialEq)]
pub enum ScoreSummary {
    /// The scores of labels.
    Labels(Scores),
    /// The scores of proportions.
    Proportions(CellTypeScores),
}

impl ScoreJob {
    /// What the job reads.
    pub const NEEDS: Needs = Needs::TABLES;

    /// The job with this ground truth, and the default options.
    pub fn new(truth: impl Into<String>) -> Self {
        Self { truth: truth.into(), labels: None, embedding: None }
    }

    /// Runs the job. Spots without the embedding are left out of the study's dataset.
    ///
    /// # Errors
    /// If the labels, the truth or the embedding is unusable, or they have no spot in common.
    pub fn run(&self, study: &mut Study, context: &Context) -> Result<ScoreSummary> {
        if let Some((key, truth)) = self.find_proportions(study)? {
            let (types, proportions) = study.read_obsm_frame(key)?;
            return Ok(ScoreSummary::Proportions(CellTypeScores::new(
                &types,
                proportions.view(),
                &truth,
            )?));
        }
        let keys = DomainKeys::from_record(study, self.labels.as_deref().unwrap_or(DOMAIN_COLUMN));
        let recorded_key =
            Some(&keys.embedding).filter(|key| study.contains_key(AnnDataSlot::Obsm, key));
        let embedding = self
            .embedding
            .as_ref()
            .or(recorded_key)
            .map(|key| retain_embedded_spots(study, key))
            .transpose()?;
        let labels =
            read_labels(study, &keys.labels).map_err(|error| error.for_parameter("{labels}"))?;
        let truth = read_truth(study, Some(&self.truth))?;
        let embedding = embedding.as_ref().map(|embedding| embedding.view());
        Ok(ScoreSummary::Labels(Scores::new(
            &labels,
            study.dataset(),
            embedding,
            truth.as_ref(),
            context.seed,
        )?))
    }

    /// The key of the proportions and their truth, if it is proportions that are to be scored.
    fn find_proportions(&self, study: &Study) -> Result<Option<(&str, Truth)>> {
        let has_column = |name: &str| study.dataset().spots().column(name).is_ok();
        let key = self.labels.as_deref().unwrap_or(CellTypeKeys::DEFAULT_NAME);
        if has_column(key) || !study.contains_key(AnnDataSlot::Obsm, key) {
            return Ok(None);
        }
        let truth = read_cell_type_truth(study, &self.truth)?;
        let is_for_domains = self.labels.is_none()
            && matches!(truth, Truth::Regions(_))
            && has_column(DOMAIN_COLUMN);
        Ok((!is_for_domains).then_some((key, truth)))
    }
}
