//! Over-representation analysis of gene sets among each group's markers.

use std::collections::HashMap;

use derive_setters::Setters;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::DataError;

use crate::statistics::{adjust_benjamini_hochberg, compute_hypergeometric_tail};
use crate::{AnalysisError, GroupMarkers, Markers};

/// The one-sided hypergeometric test of each gene set against each group's top markers.
///
/// The background is the genes that the compared spots express, not the genome. Names are matched case-insensitively.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct EnrichmentParams {
    /// The maximum number of markers per group.
    #[serde(rename = "top")]
    pub max_markers: usize,
    /// The maximum adjusted p-value of a marker.
    pub max_p_adjusted: f64,
    /// The minimum log2 fold change of a marker.
    pub min_log2_fold_change: f64,
    /// Sets with fewer genes in the background are not tested.
    pub min_set_size: usize,
}

impl Default for EnrichmentParams {
    fn default() -> Self {
        Self { max_markers: 200, max_p_adjusted: 0.05, min_log2_fold_change: 0.25, min_set_size: 3 }
    }
}

/// The test of one gene set against one group's markers.
#[derive(Clone, Debug, PartialEq)]
pub struct Enrichment {
    /// The index into [`Markers::groups`].
    pub group: usize,
    /// The index into the gene sets.
    pub set: usize,
    /// The number of the set's genes in the background.
    pub set_size: usize,
    /// The number of the group's markers that were tested.
    pub marker_count: usize,
    /// The markers that are in the set, by rank, as gene indices of the dataset.
    pub genes: Vec<usize>,
    /// The ratio of their number to its expectation under the null hypothesis.
    pub fold_enrichment: f64,
    /// The probability of at least that number under the null hypothesis.
    pub p_value: f64,
    /// The Benjamini–Hochberg adjusted p-value, over the group's sets.
    pub p_adjusted: f64,
}

impl EnrichmentParams {
    /// Tests each set, and returns those that contain a marker, for each group by ascending
    /// p-value. `genes` are the dataset's gene names, and each set lists names. A confounded group
    /// has no significant markers.
    ///
    /// # Errors
    /// [`AnalysisError::NoGeneSet`] if no set has `min_set_size` genes in the background, or
    /// [`AnalysisError::Data`] if `genes` is shorter than the markers' indices.
    pub fn test_gene_sets<'a>(
        &self,
        markers: &Markers,
        genes: &[String],
        sets: impl IntoIterator<Item = &'a [String]>,
    ) -> Result<Vec<Enrichment>, AnalysisError> {
        // Columns with the same name are one gene, which the first of them represents.
        let mut index_by_name = HashMap::new();
        let get_canonical_index = |(gene, name): (usize, &String)| {
            *index_by_name.entry(name.to_uppercase()).or_insert(gene)
        };
        let canonical_indices: Vec<_> = genes.iter().enumerate().map(get_canonical_index).collect();
        let find_members = |set: &[String]| {
            let mut indices: Vec<_> = set
                .iter()
                .filter_map(|name| index_by_name.get(&name.to_uppercase()))
                .copied()
                .collect();
            indices.sort_unstable();
            indices.dedup();
            indices
        };
        let sets: Vec<_> = sets.into_iter().map(find_members).collect();
        for group in &markers.groups {
            let min_length = group.genes.iter().map(|marker| marker.gene + 1).max().unwrap_or(0);
            DataError::check_length("the list of genes", genes.len(), min_length.max(genes.len()))?;
        }
        let groups = markers.groups.par_iter().enumerate();
        let results: Vec<_> = groups
            .map(|(group_index, group)| {
                self.test_group(group_index, group, &canonical_indices, &sets)
            })
            .collect();
        if results.iter().all(Vec::is_empty) {
            return Err(AnalysisError::NoGeneSet { min_set_size: self.min_set_size.max(1) });
        }
        Ok(results.into_iter().flatten().filter(|set| !set.genes.is_empty()).collect())
    }

    fn test_group(
        &self,
        group_index: usize,
        group: &GroupMarkers,
        canonical_indices: &[usize],
        sets: &[Vec<usize>],
    ) -> Vec<Enrichment> {
        let (mut expressed, mut ranks) =
            (vec![false; canonical_indices.len()], vec![None; canonical_indices.len()]);
        let mut marker_count = 0;
        for marker in &group.genes {
            let gene = canonical_indices[marker.gene];
            expressed[gene] |= marker.fraction_in_group + marker.fraction_in_reference > 0.0;
            let is_significant = marker.score > 0.0
                && marker.p_adjusted <= self.max_p_adjusted
                && marker.log2_fold_change >= self.min_log2_fold_change;
            if is_significant && marker_count < self.max_markers && ranks[gene].is_none() {
                ranks[gene] = Some(marker_count);
                marker_count += 1;
            }
        }
        let background_size = expressed.iter().filter(|&&is_expressed| is_expressed).count();
        let test_set = |(set, members): (usize, &Vec<usize>)| {
            let set_size = members.iter().filter(|&&gene| expressed[gene]).count();
            let mut genes: Vec<_> =
                members.iter().copied().filter(|&gene| ranks[gene].is_some()).collect();
            genes.sort_by_key(|&gene| ranks[gene]);
            (set_size >= self.min_set_size.max(1)).then(|| Enrichment {
                group: group_index,
                set,
                set_size,
                marker_count,
                fold_enrichment: (genes.len() * background_size) as f64
                    / (marker_count * set_size) as f64,
                p_value: compute_hypergeometric_tail(
                    genes.len(),
                    marker_count,
                    set_size,
                    background_size,
                ),
                p_adjusted: f64::NAN,
                genes,
            })
        };
        let mut results: Vec<_> = sets.iter().enumerate().filter_map(test_set).collect();
        results.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
        let p_values: Vec<_> = results.iter().map(|set| set.p_value).collect();
        results
            .iter_mut()
            .zip(adjust_benjamini_hochberg(&p_values))
            .for_each(|(set, p)| set.p_adjusted = p);
        results
    }
}
