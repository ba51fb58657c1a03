//! The batch correction of a domain model, and its summary.

use std::fmt;

use serde::{Deserialize, Serialize};
use tissuegraph_data::Labels;
use tissuegraph_models::correction::{BatchEffects, EmbeddingCorrection, GeneCorrection};

/// Corrects a model's own batches and any later ones, and detects out-of-distribution tissue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CorrectionModel {
    #[serde(rename = "genes")]
    pub genes: GeneCorrection,
    /// `None` if correction is disabled, which leaves only the out-of-distribution test.
    #[serde(rename = "embedding")]
    pub embedding: Option<EmbeddingCorrection>,
}

/// How much one batch was corrected. Both measures are 0 where the data show no technical effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchCorrection {
    /// The batch's name, which is empty for a section that is one batch.
    pub batch: String,
    /// The standard deviation of the natural logarithm of its gene factors.
    pub gene_factor_sd: f32,
    /// The root mean square of its spots' displacements in the embedding, divided by the embedding's standard deviation.
    pub embedding_shift: f32,
}

impl BatchCorrection {
    /// One entry for each batch of `effects`, whose spots were displaced by `shifts`.
    pub(super) fn list_batches(
        batches: Option<&Labels>,
        effects: &BatchEffects,
        shifts: Vec<f32>,
    ) -> Vec<Self> {
        let entries = effects.batches().iter().zip(shifts).enumerate();
        entries
            .map(|(index, (effect, embedding_shift))| Self {
                batch: batches.map(|batches| batches.names()[index].clone()).unwrap_or_default(),
                gene_factor_sd: effect.gene_factor_sd(),
                embedding_shift,
            })
            .collect()
    }
}

/// Writes how many batches were corrected, and the most corrected ones.
pub(super) fn write_corrections(
    corrections: &[BatchCorrection],
    formatter: &mut fmt::Formatter,
) -> fmt::Result {
    const MAX_LISTED_COUNT: usize = 20;
    let mut corrected: Vec<_> = corrections
        .iter()
        .filter(|batch| batch.gene_factor_sd + batch.embedding_shift > 0.0)
        .collect();
    match (corrected.len(), corrections.len()) {
        (0, 0 | 1) => return Ok(()),
        (0, total) => {
            return writeln!(
                formatter,
                "The {total} batches show no technical effect, so none is corrected"
            );
        }
        (count, total) => writeln!(
            formatter,
            "Corrected {count} of {total} batches\n  SD of log gene factors  embedding shift"
        )?,
    }
    corrected.sort_by(|a, b| b.gene_factor_sd.total_cmp(&a.gene_factor_sd));
    for BatchCorrection { batch, gene_factor_sd, embedding_shift } in
        corrected.iter().take(MAX_LISTED_COUNT)
    {
        writeln!(formatter, "{gene_factor_sd:>24.2} {embedding_shift:>16.2}  {batch}")?;
    }
    match corrected.len().saturating_sub(MAX_LISTED_COUNT) {
        0 => Ok(()),
        count => {
            writeln!(formatter, "  and {count} with smaller factors, which the run record lists")
        }
    }
}
