//! The mean composition and the fit statistics of a deconvolution.

use std::fmt;

use ndarray::Array1;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Labels, median};
use tissuegraph_metrics::MetricError;

use super::{CellTypeScores, CellTypes, Proportions, Truth};
use crate::error::Result;

/// A spot with a lower goodness of fit is counted as poorly fitted.
const POOR_FIT_THRESHOLD: f32 = 0.5;

/// The mean composition and the fit statistics of some [`CellTypes`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CellTypeSummary {
    /// The number of spots with proportions.
    #[serde(rename = "spots")]
    pub spot_count: usize,
    /// The number of spots without: they have no counts in the genes used, or no labelled cell maps to them.
    #[serde(rename = "spots_without_result")]
    pub missing_spot_count: usize,
    /// The number of genes that the section and the reference share.
    #[serde(rename = "genes_matched")]
    pub matched_gene_count: usize,
    /// The section's and the reference's column of `var` that matched, or `var_names`.
    pub matched_by: [String; 2],
    /// The number of matched genes that the fit used.
    #[serde(rename = "genes_used")]
    pub used_gene_count: usize,
    /// The number of cells in the reference.
    #[serde(rename = "reference_cells")]
    pub reference_cell_count: usize,
    /// The number of those without a label.
    #[serde(rename = "unlabelled_cells")]
    pub unlabeled_cell_count: usize,
    /// The number of cells that GraphST mapped, if they are a subsample.
    #[serde(rename = "subsampled_cells")]
    pub subsampled_cell_count: Option<usize>,
    /// The median of the spots' goodness of fit.
    pub median_fit: Option<f32>,
    /// The number of spots whose goodness of fit is below 0.5.
    #[serde(rename = "poorly_fitted_spots")]
    pub poor_fit_count: Option<usize>,
    /// Each label's mean proportion.
    pub types: Vec<TypeProportion>,
    /// Each label's proportion in each group of spots, if groups were given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupProportion>,
    /// The first column's scores against a ground truth.
    #[serde(flatten)]
    pub scores: CellTypeScores,
}

/// One label's proportion over some spots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeProportion {
    /// The reference's column.
    pub column: String,
    /// The label.
    pub name: String,
    /// The sum of its proportions over the spots.
    pub sum: f64,
    /// Their mean.
    pub mean: f64,
}

/// One label's proportion in one group of spots, such as a domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupProportion {
    /// The group.
    pub group: String,
    /// The proportion.
    #[serde(flatten)]
    pub proportion: TypeProportion,
}

impl Proportions {
    /// Each label's proportion over those of `spots` that have a result; empty if none has.
    fn aggregate_spots(&self, spots: &[usize]) -> Vec<TypeProportion> {
        let (mut sums, mut spot_count) = (Array1::<f64>::zeros(self.types.len()), 0.0);
        for row in spots.iter().map(|&spot| self.shares.row(spot)).filter(|row| !row[0].is_nan()) {
            sums.zip_mut_with(&row, |sum, &proportion| *sum += f64::from(proportion));
            spot_count += 1.0;
        }
        let create_entry = |(name, sum): (&String, f64)| TypeProportion {
            column: self.column.clone(),
            name: name.clone(),
            sum,
            mean: sum / spot_count,
        };
        self.types.iter().zip(sums).filter(|_| spot_count > 0.0).map(create_entry).collect()
    }
}

impl CellTypes {
    /// The composition of the section and of each of its `groups`, scored against `truth` if it is given.
    ///
    /// # Errors
    /// If `groups` or `truth` has another number of spots, or `truth` has nothing to score.
    pub fn summarize(
        &self,
        groups: Option<&Labels>,
        truth: Option<&Truth>,
    ) -> Result<CellTypeSummary> {
        let first = self.proportions.first().ok_or(MetricError::NoLabeledSpots)?;
        let total_count = first.shares.nrows();
        if let Some(groups) = groups.filter(|groups| groups.len() != total_count) {
            return Err(MetricError::LengthMismatch(groups.len(), total_count).into());
        }
        let aggregate_spots = |spots: &[usize]| {
            Vec::from_iter(
                self.proportions.iter().flat_map(|proportions| proportions.aggregate_spots(spots)),
            )
        };
        let aggregate_group = |(group, spots): (&String, Vec<usize>)| {
            let proportions = aggregate_spots(&spots).into_iter();
            Vec::from_iter(
                proportions.map(|proportion| GroupProportion { group: group.clone(), proportion }),
            )
        };
        let spot_count = first.shares.column(0).iter().filter(|value| !value.is_nan()).count();
        let fits: Vec<f32> =
            self.fit.iter().flatten().copied().filter(|fit| !fit.is_nan()).collect();
        let mapped_cell_count = self.cells.as_ref().map(|cells| cells.names.len());
        let scores =
            truth.map(|truth| CellTypeScores::new(&first.types, first.shares.view(), truth));
        Ok(CellTypeSummary {
            spot_count,
            missing_spot_count: total_count - spot_count,
            matched_gene_count: self.gene_match.left.len(),
            matched_by: self
                .gene_match
                .columns
                .clone()
                .map(|column| column.unwrap_or("var_names".into())),
            used_gene_count: self.used_gene_count,
            reference_cell_count: self.reference_cell_count,
            unlabeled_cell_count: self.unlabeled_cell_count,
            subsampled_cell_count: mapped_cell_count
                .filter(|&count| count < self.reference_cell_count),
            median_fit: median(fits.iter().copied()).map(|median| median as f32),
            poor_fit_count: self
                .fit
                .as_ref()
                .map(|_| fits.iter().filter(|&&fit| fit < POOR_FIT_THRESHOLD).count()),
            types: aggregate_spots(&Vec::from_iter(0..total_count)),
            groups: (groups
                .iter()
                .flat_map(|groups| groups.names().iter().zip(groups.group_rows())))
            .flat_map(aggregate_group)
            .collect(),
            scores: scores.transpose()?.unwrap_or_default(),
        })
    }
}

impl fmt::Display for CellTypeSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let format_remark = |count: usize, description: &str| {
            if count > 0 { format!(" ({count} {description})") } else { String::new() }
        };
        writeln!(
            formatter,
            "Cell types of {} spots{} from {} cells{}",
            self.spot_count,
            format_remark(self.missing_spot_count, "more have no result"),
            self.reference_cell_count,
            format_remark(self.unlabeled_cell_count, "unlabelled"),
        )?;
        if let Some(cell_count) = self.subsampled_cell_count {
            writeln!(formatter, "The reference was subsampled by type to {cell_count} cells")?;
        }
        let [section_column, reference_column] = &self.matched_by;
        writeln!(
            formatter,
            "{} genes match ({section_column} against {reference_column}), and {} are used",
            self.matched_gene_count, self.used_gene_count
        )?;
        for types in self.types.chunk_by(|a, b| a.column == b.column) {
            writeln!(formatter, "   mean  {}", types[0].column)?;
            types
                .iter()
                .try_for_each(|entry| writeln!(formatter, "{:>7.3}  {}", entry.mean, entry.name))?;
        }
        let is_same_row = |a: &GroupProportion, b: &GroupProportion| {
            a.group == b.group && a.proportion.column == b.proportion.column
        };
        for row in self.groups.chunk_by(is_same_row) {
            let mut types: Vec<_> = row.iter().map(|entry| &entry.proportion).collect();
            types.sort_by(|a, b| b.mean.total_cmp(&a.mean));
            let top_types: Vec<_> = types
                .iter()
                .take(3)
                .map(|entry| format!("{} {:.2}", entry.name, entry.mean))
                .collect();
            writeln!(formatter, "{}: {}", row[0].group, top_types.join(", "))?;
        }
        if let Some((median, count)) = self.median_fit.zip(self.poor_fit_count) {
            let remark = format_remark(count, "spots are below 0.5; a type may be missing there");
            writeln!(formatter, "Median fit {median:.2}{remark}")?;
        }
        self.scores.fmt(formatter)
    }
}
