//! Marker genes by the Wilcoxon rank-sum test, as scanpy's `rank_genes_groups` computes it.

mod rank_sums;
mod tie_groups;

use rayon::prelude::*;
use tissuegraph_data::{Dataset, Labels};

use crate::AnalysisError;
use crate::error::count_group_sizes;
use crate::statistics::{adjust_benjamini_hochberg, compute_two_sided_normal_p};
use rank_sums::{GeneSums, RankSumTable};

/// The differential expression of one gene between a group and its reference spots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Marker {
    /// The gene's index in the dataset.
    pub gene: usize,
    /// The z-score, which is positive if expression is higher in the group.
    pub score: f64,
    /// `log2((e^mean − 1) / (e^other mean − 1))`, of the log-normalised values.
    pub log2_fold_change: f64,
    /// The two-sided p-value, or NaN where the group is [confounded](GroupMarkers::is_confounded).
    pub p_value: f64,
    /// The Benjamini–Hochberg adjusted p-value, over the group's genes; NaN where `p_value` is.
    pub p_adjusted: f64,
    /// The area under the ROC curve: the probability that a spot of the group has higher expression
    /// than a reference spot, with ties counting half.
    pub auc: f64,
    /// The fraction of the group's spots that express the gene.
    pub fraction_in_group: f64,
    /// The fraction of the reference spots that express it.
    pub fraction_in_reference: f64,
}

/// The genes of one group.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupMarkers {
    /// The group's name.
    pub name: String,
    /// Its number of spots.
    pub spot_count: usize,
    /// Whether the comparison is one between whole samples. Spots are not replicates of a sample, so
    /// there are effect sizes but no p-values; test the [pseudobulk](crate::GroupPartition::compute_pseudobulk) instead.
    pub is_confounded: bool,
    /// Every gene that was measured on both sides of the comparison, by descending score.
    pub genes: Vec<Marker>,
}

/// The marker genes of every group.
#[derive(Clone, Debug, PartialEq)]
pub struct Markers {
    /// The groups that have spots, in the order of the labels' names.
    pub groups: Vec<GroupMarkers>,
}

impl Markers {
    /// Compares each group with all other spots, unlabelled ones included, or with `reference_group`.
    ///
    /// Values are `log(1 + 10⁴ · count / depth)`. With `U` the number of pairs in which the group's spot
    /// is higher, ties counting half, `z = (U − n₁ n₂ / 2) / √(n₁ n₂ (n₁ + n₂ + 1) / 12)`. Zeros are ranked
    /// as one block, and a gene is tested among the spots in which it was measured.
    /// This takes `O(entries · log entries + groups · genes · log genes)` time.
    ///
    /// # Errors
    /// [`AnalysisError::UnknownGroup`] for `reference_group`; [`AnalysisError::SingleGroup`],
    /// [`AnalysisError::NoLabeledSpots`] or [`AnalysisError::TooManyGroups`]; or
    /// [`AnalysisError::Data`] if `labels` does not have one row per spot.
    pub fn rank_genes(
        dataset: &Dataset,
        labels: &Labels,
        reference_group: Option<&str>,
    ) -> Result<Self, AnalysisError> {
        let sizes = count_group_sizes(labels, dataset.spot_count())?;
        let non_empty_groups: Vec<_> = (0..sizes.len()).filter(|&group| sizes[group] > 0).collect();
        let find_group = |name: &str| {
            let index =
                non_empty_groups.iter().copied().find(|&group| labels.names()[group] == name);
            index.ok_or_else(|| AnalysisError::UnknownGroup {
                name: name.into(),
                choices: non_empty_groups
                    .iter()
                    .map(|&group| labels.names()[group].clone())
                    .collect(),
            })
        };
        let reference = reference_group.map(find_group).transpose()?;
        let count_reference_spots = |group: usize| {
            reference.map_or(labels.len() - sizes[group], |reference| sizes[reference])
        };
        let tested: Vec<_> = non_empty_groups
            .iter()
            .filter(|&&group| Some(group) != reference && count_reference_spots(group) > 0)
            .collect();
        if tested.is_empty() {
            return Err(AnalysisError::SingleGroup);
        }

        let rank_sums = RankSumTable::compute(dataset, labels, &sizes, reference);
        let confounded = find_confounded_groups(dataset, labels, reference);
        let test_group = |&group: &usize| {
            let test_gene = |gene| {
                let (group_sums, reference_sums) = rank_sums.get_comparison(gene, group);
                (group_sums.spot_count > 0.0 && reference_sums.spot_count > 0.0)
                    .then(|| Marker::new(gene, group_sums, reference_sums))
            };
            let mut genes: Vec<_> = (0..dataset.gene_count()).filter_map(test_gene).collect();
            genes.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.gene.cmp(&b.gene)));
            if !confounded[group] {
                let p_values: Vec<_> =
                    genes.iter().map(|gene| compute_two_sided_normal_p(gene.score)).collect();
                for (gene, pair) in genes
                    .iter_mut()
                    .zip(p_values.iter().copied().zip(adjust_benjamini_hochberg(&p_values)))
                {
                    (gene.p_value, gene.p_adjusted) = pair;
                }
            }
            let name = labels.names()[group].clone();
            GroupMarkers { name, spot_count: sizes[group], is_confounded: confounded[group], genes }
        };
        Ok(Self { groups: tested.into_par_iter().map(test_group).collect() })
    }
}

impl Marker {
    fn new(gene: usize, group_sums: GeneSums, reference_sums: GeneSums) -> Self {
        let (n1, n2) = (group_sums.spot_count, reference_sums.spot_count);
        let get_mean_expression = |sum: f64, spots: f64| (sum / spots).exp_m1() + 1e-9;
        Self {
            gene,
            score: (group_sums.u_statistic - n1 * n2 / 2.0)
                / (n1 * n2 * (n1 + n2 + 1.0) / 12.0).sqrt(),
            log2_fold_change: (get_mean_expression(group_sums.sum, n1)
                / get_mean_expression(reference_sums.sum, n2))
            .log2(),
            p_value: f64::NAN,
            p_adjusted: f64::NAN,
            auc: group_sums.u_statistic / (n1 * n2),
            fraction_in_group: group_sums.expressing_count / n1,
            fraction_in_reference: reference_sums.expressing_count / n2,
        }
    }
}

/// For each group, whether it has no sample in common with its reference spots.
fn find_confounded_groups(
    dataset: &Dataset,
    labels: &Labels,
    reference: Option<usize>,
) -> Vec<bool> {
    let group_count = labels.names().len();
    let Some(samples) = dataset.several_samples() else {
        return vec![false; group_count];
    };
    let (mut is_confounded, mut is_in_any_sample) =
        (vec![true; group_count], vec![false; group_count]);
    let mut has_unlabeled_sample = false;
    for spots in samples.group_rows() {
        let mut present = vec![false; group_count];
        spots
            .iter()
            .flat_map(|&spot| labels.codes()[spot])
            .for_each(|group| present[group as usize] = true);
        // A few unlabelled spots do not make a sample's condition vary within it.
        let present_groups: Vec<_> = (0..group_count).filter(|&group| present[group]).collect();
        let has_both_sides =
            reference.map_or(present_groups.len() > 1, |reference| present[reference]);
        for &group in &present_groups {
            is_confounded[group] &= !has_both_sides;
            is_in_any_sample[group] = true;
        }
        has_unlabeled_sample |= present_groups.is_empty();
    }
    // A single group that is present in every sample is compared with the unlabelled spots there.
    let is_single_group = is_in_any_sample.iter().filter(|&&is_present| is_present).count() == 1
        && !has_unlabeled_sample;
    if is_single_group { vec![false; group_count] } else { is_confounded }
}
