//! A fitted domain model, and its application to new sections.

use serde::{Deserialize, Serialize};
use tissuegraph_clustering::Classifier;
use tissuegraph_data::{Context, Dataset, Labels, Table, sparse};
use tissuegraph_models::correction::Format1Correction;
use tissuegraph_preprocess::find_genes;

use super::correction::CorrectionModel;
use super::embedder::validate_embedding;
use super::{
    BatchCorrection, BatchKey, BuiltInModel, DomainOrigin, DomainSettings, Domains, EmbeddingModel,
    Partition,
};
use crate::error::{Error, Result, format_examples};

/// Any number of genes may be missing if they hold less than this fraction of the fitted counts.
const MAX_OMITTED_FRACTION: f32 = 0.05;

/// Everything that is needed to label a new section: gene names, preprocessing, weights, batch correction and the
/// cluster classifier.
///
/// ```
/// use tissuegraph_fixtures::simulate_stripes;
/// use tissuegraph_workflows::domains::{DomainModel, Domains};
///
/// let bytes = Domains::params().count(3).fit(&simulate_stripes(3, 0))?.model().to_bytes()?;
/// let model: DomainModel = DomainModel::from_bytes(&bytes)?;
/// assert_eq!(model.apply(&simulate_stripes(3, 1))?.labels().names(), ["1", "2", "3"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
// The serialised names are those of `docs/model-format.md`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainModel<M = BuiltInModel> {
    #[serde(rename = "params")]
    pub(super) settings: DomainSettings,
    /// All genes of the fit: those that are not features still count towards a spot's depth.
    #[serde(rename = "genes")]
    pub(super) genes: Vec<String>,
    #[serde(rename = "embedder")]
    pub(super) embedder: M,
    /// The batch correction in format 1, unless it was disabled.
    #[serde(rename = "correction", default, skip_serializing_if = "Option::is_none")]
    pub(super) format_1_correction: Option<Format1Correction>,
    /// The batch correction from format 2 on.
    #[serde(rename = "reference", default)]
    pub(super) correction: Option<CorrectionModel>,
    #[serde(rename = "classifier")]
    pub(super) classifier: Classifier,
    #[serde(skip)]
    pub(super) assigns_all: bool,
}

impl<M> DomainModel<M> {
    /// The parameters and the seed of the fit.
    pub fn settings(&self) -> &DomainSettings {
        &self.settings
    }

    /// The names of the genes of the fit.
    pub fn genes(&self) -> &[String] {
        &self.genes
    }

    /// The fitted embedder.
    pub fn embedder(&self) -> &M {
        &self.embedder
    }

    /// Sets whether [`apply`](Self::apply) also gives out-of-distribution spots their nearest domain. It is not saved.
    #[must_use]
    pub fn assign_all(self, assigns_all: bool) -> Self {
        Self { assigns_all, ..self }
    }

    /// The model's genes that the section, or any of its samples, lacks. Names are matched case-insensitively.
    pub fn missing_genes(&self, section: &Dataset) -> Vec<&str> {
        let spots = Vec::from_iter(0..section.spot_count());
        let missing_genes = list_missing_genes(section, &self.match_columns(section), &spots);
        missing_genes.into_iter().map(|gene| self.genes[gene].as_str()).collect()
    }

    /// For each of the model's genes, the section's column.
    fn match_columns(&self, section: &Dataset) -> Vec<Option<usize>> {
        let [model_genes, section_genes] = [&self.genes[..], section.genes().names()]
            .map(|names| Vec::from_iter(names.iter().map(|name| Some(name.as_str()))));
        find_genes(&model_genes, &section_genes)
    }

    /// Refuses a section whose least complete sample lacks too many genes, and notes any that it lacks.
    fn check_missing_genes(
        &self,
        section: &Dataset,
        columns: &[Option<usize>],
        context: &Context,
    ) -> Result<()> {
        let samples = section.panels().and(section.samples());
        let missing_genes = (samples.map_or_else(|| vec![Vec::new()], Labels::group_rows).iter())
            .map(|spots| list_missing_genes(section, columns, spots))
            .max_by_key(Vec::len)
            .unwrap_or_default();
        let (missing_count, gene_count) = (missing_genes.len(), self.genes.len());
        let examples = format_examples(missing_genes.iter().map(|&gene| &self.genes[gene]));
        // A cohort's model has many genes that most sections omit for lack of counts.
        let are_rare = |correction: &CorrectionModel| {
            correction.genes.sum_count_fractions(&missing_genes) < MAX_OMITTED_FRACTION
        };
        if 2 * missing_count > gene_count && !self.correction.as_ref().is_some_and(are_rare) {
            return Err(Error::MissingGenes { missing_count, gene_count, examples });
        }
        if missing_count > 0 {
            let message = format!(
                "{missing_count} of the model's {gene_count} genes are missing and count as zero, such as {examples}"
            );
            context.progress.note(message.into());
        }
        Ok(())
    }

    /// The section with the model's genes as its columns.
    fn reindex_genes(&self, section: &Dataset, columns: &[Option<usize>]) -> Result<Dataset> {
        if section.genes().names() == self.genes && section.panels().is_none() {
            return Ok(section.clone());
        }
        let mut column_genes = vec![None; section.gene_count()];
        for (column, gene) in columns.iter().zip(0..) {
            column.inspect(|&column| column_genes[column] = Some(gene));
        }
        let counts = sparse::from_rows((section.spot_count(), self.genes.len()), |spot, row| {
            let entries = sparse::iter_row(section.counts(), spot);
            row.extend(entries.filter_map(|(column, count)| Some((column_genes[column]?, count))));
        });
        Ok(section.with_counts(counts, Table::new(self.genes.clone()))?)
    }
}

impl<M: EmbeddingModel + Clone> DomainModel<M> {
    /// Labels a section with the model's domains. Genes are matched by name, and missing ones count as zero.
    /// Out-of-distribution spots get no domain, except from a model of format 1 or after [`assign_all`](Self::assign_all).
    ///
    /// # Errors
    /// [`Error::MissingGenes`] if a sample lacks more than half of the model's genes, unless those are rare.
    pub fn apply(&self, section: &Dataset) -> Result<Domains<M>> {
        self.apply_with(section, &Context::default())
    }

    /// [`apply`](Self::apply) with the progress reporter of `context`. It runs on the CPU with the seed of the fit.
    ///
    /// # Errors
    /// As [`apply`](Self::apply).
    pub fn apply_with(&self, section: &Dataset, context: &Context) -> Result<Domains<M>> {
        let columns = self.match_columns(section);
        self.check_missing_genes(section, &columns, context)?;
        // New sections need not have the column that named the fit's batches.
        let batches = (self.settings.batch_key.resolve(section))
            .or_else(|_| BatchKey::Samples.resolve(section))?;
        let (batches, input) = (batches.as_deref(), self.reindex_genes(section, &columns)?);
        let estimate_effects = |correction: &CorrectionModel| {
            correction.genes.estimate_effects(&input, batches, |spots| {
                list_missing_genes(section, &columns, spots)
            })
        };
        let effects = self.correction.as_ref().map(estimate_effects).transpose()?;

        let validate = |embedding: Result<_, _>| {
            validate_embedding(embedding.map_err(Error::from_embedder)?, section)
        };
        let correction =
            self.correction.as_ref().and_then(|correction| correction.embedding.as_ref());
        let (embedding, corrections) = match effects.as_ref().zip(correction) {
            Some((effects, correction)) => {
                let embedding = validate(self.embedder.embed(&*effects.correct_counts(&input)?))?;
                let (embedding, shifts) = correction.apply(embedding, effects)?;
                (embedding, BatchCorrection::list_batches(batches, effects, shifts))
            }
            None => {
                let mut embedding = validate(self.embedder.embed_uncorrected(&input, batches))?;
                if let Some(correction) = &self.format_1_correction {
                    correction.apply(embedding.view_mut(), batches)?;
                }
                (embedding, Vec::new())
            }
        };

        let assignment = self.classifier.classify(embedding.view())?;
        let mut partition =
            Partition::new(assignment, &self.classifier, section, &self.settings.partition)?;
        if !self.assigns_all {
            let batch_effects = effects.iter().flat_map(|effects| effects.batches());
            partition
                .unassign_spots(batch_effects.flat_map(|batch| batch.foreign_spots()).copied())?;
        }
        Ok(Domains {
            partition,
            embedding: embedding.into_shared(),
            model: self.clone(),
            origin: DomainOrigin::Applied,
            corrections,
        })
    }
}

/// The indices into `columns` of the genes that have no column, or that were not measured in one of `spots`.
fn list_missing_genes(section: &Dataset, columns: &[Option<usize>], spots: &[usize]) -> Vec<usize> {
    // One representative spot of each panel.
    let mut representatives = Vec::new();
    if let Some(panels) = section.panels() {
        let mut panel_spots = vec![None; panels.measured().nrows()];
        spots
            .iter()
            .for_each(|&spot| panel_spots[panels.spot_panels()[spot] as usize] = Some(spot));
        representatives.extend(panel_spots.into_iter().flatten());
    }
    let is_measured =
        |column| representatives.iter().all(|&spot| section.is_measured(spot, column));
    (0..columns.len()).filter(|&gene| !columns[gene].is_some_and(is_measured)).collect()
}
