//! Aggregates by sample and group: proportions, pseudobulk counts and cell-type composition.

use std::collections::BTreeSet;

use ndarray::{Array2, ArrayView2, ArrayViewMut1};
use rayon::prelude::*;
use tissuegraph_data::{DataError, Dataset, Labels, sparse};

use crate::AnalysisError;
use crate::error::count_group_sizes;

/// The spots of one group in one sample.
#[derive(Clone, Debug, PartialEq)]
pub struct SampleGroup {
    /// The index into the samples' names; 0 where there are no samples.
    pub sample: usize,
    /// The index into the groups' names.
    pub group: usize,
    /// The indices of the spots; possibly empty.
    pub spots: Vec<usize>,
    /// Their fraction of the sample's labelled spots, or NaN if it has none.
    pub fraction: f64,
}

/// Spots partitioned by sample and group. Each aggregate takes time linear in its input.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupPartition {
    sample_groups: Vec<SampleGroup>,
    spot_count: usize,
}

impl GroupPartition {
    /// Partitions the labelled spots. Without `samples`, all spots are one sample.
    ///
    /// # Errors
    /// If `groups` has no or too many groups, or differs from `samples` in length.
    pub fn new(groups: &Labels, samples: Option<&Labels>) -> Result<Self, AnalysisError> {
        let spot_count = samples.map_or(groups.len(), Labels::len);
        let group_count = count_group_sizes(groups, spot_count)?.len();
        let mut parts = Vec::new();
        let samples = samples.map_or_else(|| vec![(0..spot_count).collect()], Labels::group_rows);
        for (sample, rows) in samples.into_iter().enumerate() {
            let mut members = vec![Vec::new(); group_count];
            let labeled = rows.into_iter().filter_map(|row| Some((row, groups.codes()[row]?)));
            labeled.for_each(|(row, group)| members[group as usize].push(row));
            let total = members.iter().map(Vec::len).sum::<usize>() as f64;
            parts.extend(members.into_iter().enumerate().map(|(group, spots)| SampleGroup {
                sample,
                group,
                fraction: spots.len() as f64 / total,
                spots,
            }));
        }
        Ok(Self { sample_groups: parts, spot_count })
    }

    /// Every pair of a sample and a group, by sample.
    pub fn sample_groups(&self) -> &[SampleGroup] {
        &self.sample_groups
    }

    /// Parts × genes: the summed counts, or NaN for a gene that was not measured in all spots of
    /// the part.
    ///
    /// # Errors
    /// [`AnalysisError::Data`] if `dataset` has a different number of spots.
    pub fn compute_pseudobulk(&self, dataset: &Dataset) -> Result<Array2<f64>, AnalysisError> {
        let mut table =
            self.sum_by_part(dataset.spot_count(), dataset.gene_count(), |spot, sums| {
                sparse::iter_row(dataset.counts(), spot)
                    .for_each(|(gene, count)| sums[gene] += f64::from(count));
            })?;
        if let Some(panels) = dataset.panels() {
            for (mut sums, part) in table.outer_iter_mut().zip(&self.sample_groups) {
                for panel in part
                    .spots
                    .iter()
                    .map(|&spot| panels.spot_panels()[spot])
                    .collect::<BTreeSet<_>>()
                {
                    sums.zip_mut_with(
                        &panels.measured().row(panel as usize),
                        |sum, &is_measured| {
                            *sum = if is_measured { *sum } else { f64::NAN };
                        },
                    );
                }
            }
        }
        Ok(table)
    }

    /// Parts × cell types: the mean of spots × cell types `proportions`, normalised to sum to 1.
    /// Spots with NaN are excluded, and a part without any other spot is NaN.
    ///
    /// # Errors
    /// [`AnalysisError::Data`] if `proportions` does not have one row per spot.
    pub fn compute_composition(
        &self,
        proportions: ArrayView2<f32>,
    ) -> Result<Array2<f64>, AnalysisError> {
        let sums = self.sum_by_part(proportions.nrows(), proportions.ncols(), |spot, sums| {
            if proportions.row(spot).iter().all(|proportion| proportion.is_finite()) {
                sums.zip_mut_with(&proportions.row(spot), |sum, &proportion| {
                    *sum += f64::from(proportion)
                });
            }
        });
        sums.map(normalize_rows)
    }

    /// As [`Self::compute_composition`], where each spot is a cell of one type.
    ///
    /// # Errors
    /// If `types` has no or too many categories, or does not have one row per spot.
    pub fn compute_label_composition(&self, types: &Labels) -> Result<Array2<f64>, AnalysisError> {
        let sums = self.sum_by_part(
            types.len(),
            count_group_sizes(types, self.spot_count)?.len(),
            |spot, sums| {
                types.codes()[spot].into_iter().for_each(|code| sums[code as usize] += 1.0);
            },
        );
        sums.map(normalize_rows)
    }

    fn sum_by_part(
        &self,
        row_count: usize,
        column_count: usize,
        add_spot: impl Fn(usize, &mut ArrayViewMut1<f64>) + Sync,
    ) -> Result<Array2<f64>, AnalysisError> {
        DataError::check_length("the table to summarise", row_count, self.spot_count)?;
        let mut table = Array2::zeros((self.sample_groups.len(), column_count));
        table.outer_iter_mut().into_par_iter().zip(&self.sample_groups).for_each(
            |(mut sums, part)| {
                part.spots.iter().for_each(|&spot| add_spot(spot, &mut sums));
            },
        );
        Ok(table)
    }
}

fn normalize_rows(mut table: Array2<f64>) -> Array2<f64> {
    table.outer_iter_mut().for_each(|mut row| row /= row.sum());
    table
}
