//! The scores of proportions against a ground truth.

use std::fmt;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::Labels;
use tissuegraph_metrics::{MetricError, ProportionAgreement, ProportionScores, RegionScores};

use crate::error::Result;

/// Each region is scored against each type.
const MAX_REGION_COUNT: usize = 100;

/// The ground truth for proportions.
#[derive(Clone, Debug, PartialEq)]
pub enum Truth {
    /// The types' names and their known proportions or numbers of cells, spots × types.
    Proportions(Vec<String>, Array2<f64>),
    /// Annotated regions.
    Regions(Labels),
}

/// The scores of proportions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CellTypeScores {
    /// Against known proportions: the means over the types.
    #[serde(flatten)]
    pub mean: Option<ProportionAgreement>,
    /// Against known proportions: each type on both sides.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub type_scores: Vec<NamedScores>,
    /// Against regions: every type in every region.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub region_scores: Vec<RegionScore>,
}

/// One type's scores against its known proportions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedScores {
    /// The type.
    pub name: String,
    /// Its scores.
    #[serde(flatten)]
    pub scores: ProportionAgreement,
}

/// How well one type separates one region from the other annotated spots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RegionScore {
    /// The region.
    pub region: String,
    /// The type.
    pub name: String,
    /// Its scores.
    #[serde(flatten)]
    pub scores: RegionScores,
}

impl CellTypeScores {
    /// Scores spots × `types` proportions.
    ///
    /// # Errors
    /// If `truth` has another number of spots, has no type or region to score, or has more than 100 regions.
    pub fn new(types: &[String], proportions: ArrayView2<f32>, truth: &Truth) -> Result<Self> {
        match truth {
            Truth::Proportions(names, known) => {
                let scores = ProportionScores::between(
                    (names, known.view()),
                    (types, proportions.mapv(f64::from).view()),
                )?;
                let named = scores.types.into_iter().zip(scores.by_type);
                let type_scores =
                    named.map(|(name, scores)| NamedScores { name, scores }).collect();
                Ok(Self { mean: Some(scores.mean), type_scores, ..Self::default() })
            }
            Truth::Regions(regions) => Ok(Self {
                region_scores: score_regions(
                    types,
                    proportions,
                    &regions.clone().remove_unused_categories(),
                )?,
                ..Self::default()
            }),
        }
    }
}

fn score_regions(
    types: &[String],
    proportions: ArrayView2<f32>,
    regions: &Labels,
) -> Result<Vec<RegionScore>, MetricError> {
    let region_count = regions.names().len();
    if region_count > MAX_REGION_COUNT {
        return Err(MetricError::TooManyCategories {
            category_count: region_count,
            max_category_count: MAX_REGION_COUNT,
        });
    }
    if (regions.len(), types.len()) != proportions.dim() {
        return Err(MetricError::LengthMismatch(regions.len(), proportions.nrows()));
    }
    let score_pair = |pair: usize| {
        let (region, cell_type) = (pair / types.len(), pair % types.len());
        let spots = regions.codes().iter().zip(proportions.column(cell_type));
        let annotated = spots
            .filter_map(|(&code, &proportion)| Some((code? as usize == region, proportion.into())));
        let (region, name) = (regions.names()[region].clone(), types[cell_type].clone());
        Some(RegionScore { region, name, scores: RegionScores::from_spots(annotated)? })
    };
    let scores: Vec<_> =
        (0..region_count * types.len()).into_par_iter().filter_map(score_pair).collect();
    if scores.is_empty() { Err(MetricError::NoLabeledSpots) } else { Ok(scores) }
}

impl fmt::Display for CellTypeScores {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let format_score =
            |score: Option<f64>| score.map_or("-".into(), |score| format!("{score:.3}"));
        if let Some(mean) = &self.mean {
            writeln!(formatter, "    PCC   SSIM   RMSE    JSD")?;
            let named = self.type_scores.iter().map(|entry| (entry.name.as_str(), &entry.scores));
            for (name, scores) in named.chain([("(mean)", mean)]) {
                let [pcc, ssim, rmse, jsd] =
                    [scores.pcc, scores.ssim, scores.rmse, scores.jsd].map(format_score);
                writeln!(formatter, "{pcc:>7}{ssim:>7}{rmse:>7}{jsd:>7}  {name}")?;
            }
        }
        for region_scores in self.region_scores.chunk_by(|a, b| a.region == b.region) {
            let best = region_scores.iter().max_by(|a, b| a.scores.auc.total_cmp(&b.scores.auc));
            if let Some(RegionScore { region, name, scores }) = best {
                let (auc, odds_ratio) = (scores.auc, format_score(scores.odds_ratio));
                writeln!(
                    formatter,
                    "{region} is best marked by {name}: AUC {auc:.3}, odds ratio {odds_ratio}"
                )?;
            }
        }
        Ok(())
    }
}
