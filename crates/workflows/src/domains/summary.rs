//! The sizes and scores of domains.

use std::fmt;

use ndarray::ArrayView2;
use serde::{Deserialize, Deserializer, Serialize};
use tissuegraph_clustering::CountScore;
use tissuegraph_data::{Dataset, Labels, Seed, median};
use tissuegraph_metrics::{Agreement, LisiSummary, ilisi, silhouette};

use super::correction::write_corrections;
use super::{BatchCorrection, Partition};
use crate::error::Result;

/// The sizes and scores of some domains.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DomainSummary {
    /// Each domain that has spots.
    pub domains: Vec<DomainSize>,
    /// The scores of the labels.
    #[serde(flatten)]
    pub scores: Scores,
    /// The score of each candidate number of domains, if the number was selected from the data.
    #[serde(default, deserialize_with = "deserialize_count_scores")]
    pub count_scores: Vec<CountScore>,
    /// How much each batch was corrected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<BatchCorrection>,
    /// The number of spots that a saved model left unassigned as out of distribution.
    #[serde(default, rename = "unassigned_spots")]
    pub unassigned_spot_count: usize,
}

/// Skips the candidates whose score was not finite, which JSON stores as null.
fn deserialize_count_scores<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<CountScore>, D::Error> {
    let entries = Vec::<serde_json::Value>::deserialize(deserializer)?;
    Ok(entries.iter().filter_map(|entry| CountScore::deserialize(entry).ok()).collect())
}

/// One domain. A depth far from the others' suggests that it reflects quality, not biology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DomainSize {
    /// Its name.
    pub name: String,
    /// The number of its spots.
    #[serde(rename = "spots")]
    pub spot_count: usize,
    /// The median of their total counts, where the counts were read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub median_depth: Option<f64>,
}

/// The scores of a labelling. Each is present if its inputs are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Scores {
    /// Against an annotation, with all samples pooled.
    #[serde(flatten)]
    pub agreement: Option<Agreement>,
    /// Against an annotation, for each of several samples that has annotated spots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<SampleScore>,
    /// The mean silhouette in the embedding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silhouette: Option<f64>,
    /// How well several samples mix in the embedding.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ilisi: Option<LisiSummary>,
}

/// One sample's agreement with its annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SampleScore {
    /// The sample's name.
    pub sample: String,
    /// Its scores.
    #[serde(flatten)]
    pub agreement: Agreement,
}

impl Scores {
    /// Scores labels of a dataset's spots against the `truth`, and in the `embedding`. `seed` draws the
    /// subsamples on which large datasets are scored.
    ///
    /// # Errors
    /// If `truth` has another length than `labels`, or no spot has a value in both.
    pub fn new(
        labels: &Labels,
        section: &Dataset,
        embedding: Option<ArrayView2<f32>>,
        truth: Option<&Labels>,
        seed: Seed,
    ) -> Result<Self> {
        let samples = section.several_samples();
        let mut scores = Self {
            agreement: truth.map(|truth| Agreement::between(truth, labels)).transpose()?,
            ..Self::default()
        };
        if let Some((truth, samples)) = truth.zip(samples) {
            for (sample, spots) in samples.names().iter().zip(samples.group_rows()) {
                let agreement = Agreement::between(&truth.select(&spots), &labels.select(&spots));
                scores.samples.extend(
                    agreement.map(|agreement| SampleScore { sample: sample.clone(), agreement }),
                );
            }
        }
        if let Some(embedding) = embedding {
            // One domain, or one for each spot, has no silhouette.
            scores.silhouette = silhouette(embedding, labels, seed).ok();
            scores.ilisi = samples.and_then(|samples| ilisi(embedding, samples, seed).ok());
        }
        Ok(scores)
    }
}

impl DomainSummary {
    pub(super) fn new(
        partition: &Partition,
        section: &Dataset,
        embedding: ArrayView2<f32>,
        truth: Option<&Labels>,
        seed: Seed,
    ) -> Result<Self> {
        let depths = section.depths();
        let summarize_domain = |(name, spots): (&String, Vec<usize>)| {
            let depth = median(spots.iter().map(|&spot| depths[spot]))?;
            let median_depth = (section.counts().nnz() > 0).then_some(depth);
            Some(DomainSize { name: name.clone(), spot_count: spots.len(), median_depth })
        };
        let has_labels = partition.labels.iter_labeled().next().is_some();
        Ok(Self {
            domains: partition
                .labels
                .names()
                .iter()
                .zip(partition.labels.group_rows())
                .filter_map(summarize_domain)
                .collect(),
            scores: Scores::new(
                &partition.labels,
                section,
                Some(embedding),
                truth.filter(|_| has_labels),
                seed,
            )?,
            count_scores: partition.count_scores.clone(),
            corrections: Vec::new(),
            unassigned_spot_count: partition.labels.len() - partition.labels.iter_labeled().count(),
        })
    }
}

impl fmt::Display for DomainSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let spot_count: usize = self.domains.iter().map(|domain| domain.spot_count).sum();
        write!(formatter, "{} domains in {spot_count} spots", self.domains.len())?;
        if let [first, .., last] = &self.count_scores[..] {
            write!(formatter, ", the best count of {} to {}", first.count, last.count)?;
        }
        let has_depths = self.domains.iter().any(|domain| domain.median_depth.is_some());
        writeln!(
            formatter,
            "\n  domain    spots{}",
            if has_depths { "  median depth" } else { "" }
        )?;
        for DomainSize { name, spot_count, median_depth } in &self.domains {
            let depth = median_depth.map(|depth| format!("{depth:>14.0}")).unwrap_or_default();
            writeln!(formatter, "{name:>8} {spot_count:>8}{depth}")?;
        }
        if self.unassigned_spot_count > 0 {
            writeln!(
                formatter,
                "Unassigned: {} spots that are unlike anything the model was fitted on",
                self.unassigned_spot_count
            )?;
        }
        write_corrections(&self.corrections, formatter)?;
        self.scores.fmt(formatter)
    }
}

impl fmt::Display for Scores {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let format_agreement = |Agreement { ari, nmi, iou, spots }: &Agreement| {
            format!("ARI {ari:.3}, NMI {nmi:.3}, IoU {iou:.3} on {spots} annotated spots")
        };
        let lines =
            (self.agreement.iter().map(format_agreement))
                .chain(self.samples.iter().map(|score| {
                    format!("  {}: {}", score.sample, format_agreement(&score.agreement))
                }))
                .chain(self.silhouette.map(|silhouette| format!("Silhouette {silhouette:.3}")))
                .chain(self.ilisi.map(|LisiSummary { median, mean }| {
                    format!("iLISI {median:.2} (median), {mean:.2} (mean)")
                }));
        lines.into_iter().try_for_each(|line| writeln!(formatter, "{line}"))
    }
}
