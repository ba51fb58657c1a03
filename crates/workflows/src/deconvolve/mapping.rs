//! GraphST's mapping of cells onto spots, sample by sample.

use ndarray::{Array2, ArrayView2};
use tissuegraph_data::{Context, Dataset, Labels, Seed, sparse};
use tissuegraph_models::mapping::{MAX_PAIR_COUNT, MappingParams};
use tissuegraph_preprocess::Features;

use super::params::{MatchedInput, MethodOutput};
use super::{DeconvolveParams, MappedCells};
use crate::error::{Error, Result, format_examples};

/// The number of weights per spot that the sparse mapping keeps.
const STORED_CELLS_PER_SPOT: usize = 100;

impl DeconvolveParams {
    pub(super) fn map_cells(
        &self,
        params: &MappingParams,
        input: &MatchedInput,
        context: &Context,
    ) -> Result<MethodOutput> {
        if !(self.kept_fraction > 0.0 && self.kept_fraction <= 1.0) {
            return Err(Error::from_parameter(
                "the kept fraction",
                self.kept_fraction,
                "a value above 0 and up to 1",
            ));
        }
        let (section, genes) = (input.section, self.find_projected_genes(input.reference)?);
        let spot_count = section.spot_count();
        let samples =
            section.samples().map_or_else(|| vec![(0..spot_count).collect()], Labels::group_rows);
        let capacity = MAX_PAIR_COUNT / samples.iter().map(Vec::len).fold(1, usize::max);
        let max_cell_count = self.max_cell_count.map_or(capacity, |count| count.min(capacity));
        let cells = subsample_stratified(&input.labels[0], max_cell_count, context.seed);
        let reference = select_spots(input.reference, &cells);
        let labels: Vec<Labels> = input.labels.iter().map(|labels| labels.select(&cells)).collect();
        let expression = Features { genes, standard_deviations: None }.apply(reference.counts());

        let mut proportions: Vec<_> =
            labels.iter().map(|labels| Array2::zeros((spot_count, labels.names().len()))).collect();
        let mut projected = Array2::zeros((spot_count, expression.cols()));
        let mut top_weights = vec![Vec::new(); spot_count];
        let (mut best_spots, mut used_gene_count) = (Vec::new(), usize::MAX);
        for (sample, spots) in samples.iter().enumerate() {
            let mapping =
                params.fit(&select_spots(section, spots), &reference, input.gene_pairs, context)?;
            for (proportions, labels) in proportions.iter_mut().zip(&labels) {
                let mut transferred = mapping.transfer_labels(labels, self.kept_fraction);
                // A spot to which only unlabelled cells map has no composition.
                let empty_rows = transferred.rows_mut().into_iter().filter(|row| row.sum() == 0.0);
                empty_rows.for_each(|mut row| row.fill(f32::NAN));
                scatter_rows(transferred.view(), spots, proportions);
            }
            scatter_rows(mapping.project_values(&expression).view(), spots, &mut projected);
            let weights = mapping.to_sparse(STORED_CELLS_PER_SPOT);
            for (row, &spot) in spots.iter().enumerate() {
                top_weights[spot].extend(
                    sparse::iter_row(&weights, row).map(|(cell, weight)| (cell as u32, weight)),
                );
            }
            let barcodes = mapping
                .find_most_likely_spots()
                .into_iter()
                .map(|row| section.spots().names()[spots[row]].clone());
            let sample_name =
                section.several_samples().map(|samples| samples.names()[sample].clone());
            best_spots.push((sample_name, barcodes.collect()));
            used_gene_count = used_gene_count.min(mapping.gene_count());
        }
        let mapping = sparse::from_rows((spot_count, cells.len()), |spot, row| {
            row.extend(&top_weights[spot])
        });
        let cells = MappedCells {
            names: reference.spots().names().to_vec(),
            best_spots,
            mapping,
            projected,
        };
        Ok(MethodOutput { proportions, fit: None, cells: Some(cells), used_gene_count })
    }

    /// The reference's columns for `genes`, matched case-insensitively by its gene names or any text column.
    fn find_projected_genes(&self, reference: &Dataset) -> Result<Vec<usize>> {
        let mut columns = Vec::new();
        for gene in &self.genes {
            let column =
                reference.genes().find_row(gene).ok_or_else(|| Error::UnknownReferenceGene {
                    gene: gene.clone(),
                    examples: format_examples(reference.genes().names()),
                })?;
            if columns.contains(&column) {
                return Err(Error::from_parameter("genes", self.genes.join(","), "each gene once"));
            }
            columns.push(column);
        }
        Ok(columns)
    }
}

/// At most `max_count` cells in ascending order, with each label in proportion, and at least once if there is capacity.
fn subsample_stratified(labels: &Labels, max_count: usize, seed: Seed) -> Vec<usize> {
    let mut strata = labels.group_rows();
    strata.push((0..labels.len()).filter(|&cell| labels.codes()[cell].is_none()).collect());
    strata.retain(|cells| !cells.is_empty());
    // One cell per stratum; the remaining capacity is allocated by rounding cumulative counts.
    let (capacity, remaining_count) =
        (max_count.saturating_sub(strata.len()), labels.len() - strata.len());
    let compute_quota =
        |count: usize| count * capacity.min(remaining_count) / remaining_count.max(1);
    let (mut selected, mut cumulative_count) = (Vec::new(), 0);
    for (cells, stratum) in strata.iter().zip(0..) {
        let previous_quota = compute_quota(cumulative_count);
        cumulative_count += cells.len() - 1;
        let sample_size = 1 + compute_quota(cumulative_count) - previous_quota;
        let indices = seed.child(stratum).sample("cells", cells.len(), sample_size);
        selected.extend(indices.into_iter().map(|index| cells[index]));
    }
    selected.truncate(max_count);
    selected.sort_unstable();
    selected
}

/// Selects ascending spots, without copying the counts if all are selected.
fn select_spots(dataset: &Dataset, spots: &[usize]) -> Dataset {
    if spots.len() == dataset.spot_count() { dataset.clone() } else { dataset.select_spots(spots) }
}

fn scatter_rows(source: ArrayView2<f32>, rows: &[usize], target: &mut Array2<f32>) {
    rows.iter().zip(source.rows()).for_each(|(&row, values)| target.row_mut(row).assign(&values));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subsample_keeps_the_proportions_and_the_rarest_type() {
        let labels = Labels::from_clusters(&[vec![0; 900], vec![1], vec![2; 300]].concat());
        let count_by_type = |max_count| {
            let subsample = labels.select(&subsample_stratified(&labels, max_count, Seed(0)));
            Vec::from_iter(subsample.group_rows().iter().map(Vec::len))
        };
        assert_eq!(count_by_type(120), [88, 1, 31]);
        assert_eq!(count_by_type(5000), [900, 1, 300]);
    }
}
