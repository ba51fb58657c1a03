//! The sums for the rank-sum test, from one sweep over the entries in ascending order.

use ndarray::{Array2, ArrayViewMut2, Axis};
use rayon::prelude::*;
use tissuegraph_data::{Dataset, Labels};
use tissuegraph_preprocess::TARGET_DEPTH;

use super::tie_groups::TieGroups;

/// The sums of one gene over a set of spots.
#[derive(Clone, Copy, Debug, Default)]
pub struct GeneSums {
    /// The Mann–Whitney U: the number of pairs with a reference spot in which this side is higher,
    /// with ties counting half.
    pub u_statistic: f64,
    /// The sum of the log-normalised values.
    pub sum: f64,
    /// The number of spots with a non-zero count.
    pub expressing_count: f64,
    /// The number of spots in which the gene was measured.
    pub spot_count: f64,
}

/// Groups × genes. An extra row accumulates the unlabelled spots, and then holds the total over all
/// spots.
pub struct RankSumTable {
    table: Array2<GeneSums>,
    reference: Option<usize>,
}

impl RankSumTable {
    pub fn compute(
        dataset: &Dataset,
        labels: &Labels,
        sizes: &[usize],
        reference: Option<usize>,
    ) -> Self {
        let (depths, gene_count) = (dataset.depths(), dataset.gene_count());
        let mut table = Array2::<GeneSums>::default((sizes.len() + 1, gene_count));
        count_measured_spots(dataset, labels, table.view_mut());
        // A gene's sums do not depend on which other genes are in its block.
        let genes_per_block = gene_count.div_ceil(rayon::current_num_threads()).max(1);
        let blocks =
            table.axis_chunks_iter_mut(Axis(1), genes_per_block).into_par_iter().enumerate();
        blocks.for_each(|(block_index, mut block)| {
            let tie_groups = TieGroups::new(
                dataset.counts(),
                &depths,
                block_index * genes_per_block..block_index * genes_per_block + block.ncols(),
            );
            let pool_nonzero_count =
                accumulate_ranks(&tie_groups, labels, reference, block.view_mut());
            for (mut groups, pool_nonzero_count) in
                block.columns_mut().into_iter().zip(pool_nonzero_count)
            {
                groups[sizes.len()].spot_count =
                    groups.iter().map(|group_sums| group_sums.spot_count).sum();
                let pool_zero_count =
                    groups[reference.unwrap_or(sizes.len())].spot_count - pool_nonzero_count;
                for group_sums in groups.iter_mut().take(sizes.len()) {
                    let spot_count = group_sums.spot_count;
                    // Where the pool is all spots, the group has also been compared with itself.
                    let self_pairs =
                        if reference.is_none() { spot_count * spot_count / 2.0 } else { 0.0 };
                    group_sums.u_statistic +=
                        (spot_count + group_sums.expressing_count) * pool_zero_count / 2.0
                            - self_pairs;
                }
                groups[sizes.len()].sum = groups.iter().map(|group_sums| group_sums.sum).sum();
                groups[sizes.len()].expressing_count =
                    groups.iter().map(|group_sums| group_sums.expressing_count).sum();
            }
        });
        Self { table, reference }
    }

    /// The sums of a group, and of its reference spots.
    pub fn get_comparison(&self, gene: usize, group: usize) -> (GeneSums, GeneSums) {
        let (group_sums, total) =
            (self.table[(group, gene)], self.table[(self.table.nrows() - 1, gene)]);
        let expressing_count = total.expressing_count - group_sums.expressing_count;
        let sum = if expressing_count > 0.0 { total.sum - group_sums.sum } else { 0.0 };
        let complement = GeneSums {
            u_statistic: f64::NAN,
            sum,
            expressing_count,
            spot_count: total.spot_count - group_sums.spot_count,
        };
        (group_sums, self.reference.map_or(complement, |reference| self.table[(reference, gene)]))
    }
}

/// Sets the spot counts. A spot in which a gene was not measured has no entry, so excluding it
/// from the count excludes it from the test.
fn count_measured_spots(dataset: &Dataset, labels: &Labels, mut table: ArrayViewMut2<GeneSums>) {
    let all_measured = Array2::from_elem((1, table.ncols()), true);
    let measured = dataset.panels().map_or(all_measured.view(), |panels| panels.measured());
    let mut sizes = Array2::<f64>::zeros((table.nrows(), measured.nrows()));
    for (spot, code) in labels.codes().iter().enumerate() {
        let panel = dataset.panels().map_or(0, |panels| panels.spot_panels()[spot] as usize);
        sizes[(code.map_or(table.nrows() - 1, |code| code as usize), panel)] += 1.0;
    }
    table.zip_mut_with(&sizes.dot(&measured.mapv(f64::from)), |sums, &count| {
        sums.spot_count = count
    });
}

/// Ranks the non-zero entries among those of a pool: the reference group, or else all spots.
/// Returns the number of the pool's non-zero entries of each gene.
fn accumulate_ranks(
    tie_groups: &TieGroups,
    labels: &Labels,
    reference: Option<usize>,
    mut table: ArrayViewMut2<GeneSums>,
) -> Vec<f64> {
    let mut cumulative_counts = vec![0.0; table.ncols()];
    let mut rows: Vec<_> = table.outer_iter_mut().filter_map(|row| row.into_slice()).collect();
    let unlabeled_row = labels.names().len();
    let get_group =
        |spot: u32| labels.codes()[spot as usize].map_or(unlabeled_row, |code| code as usize);
    let is_pooled = |group| reference.is_none_or(|reference| reference == group);
    for tied in tie_groups.sorted.chunk_by(|a, b| a.fraction == b.fraction) {
        let value = (f64::from(tied[0].fraction) * TARGET_DEPTH).ln_1p();
        // An entry's contribution to U is the mean of the pool's cumulative counts before and after
        // its ties. For a tie group without ties in other spots, both are known in one pass.
        let is_untied = tied.len() == 1;
        for tie_group in tied {
            let (row, cumulative_counts) =
                (&mut *rows[get_group(tie_group.spot)], &mut cumulative_counts[..]);
            let increment = f64::from(is_untied && is_pooled(get_group(tie_group.spot)));
            let weight = if is_untied { 1.0 } else { 0.5 };
            for gene in tie_groups.iter_genes(tie_group) {
                let (group_sums, count_before) = (&mut row[gene], cumulative_counts[gene]);
                group_sums.u_statistic += weight * count_before + increment / 2.0;
                group_sums.sum += value;
                group_sums.expressing_count += 1.0;
                cumulative_counts[gene] = count_before + increment;
            }
        }
        if is_untied {
            continue;
        }
        for tie_group in tied.iter().filter(|tie_group| is_pooled(get_group(tie_group.spot))) {
            tie_groups.iter_genes(tie_group).for_each(|gene| cumulative_counts[gene] += 1.0);
        }
        for tie_group in tied {
            let (row, cumulative_counts) =
                (&mut *rows[get_group(tie_group.spot)], &cumulative_counts[..]);
            tie_groups
                .iter_genes(tie_group)
                .for_each(|gene| row[gene].u_statistic += cumulative_counts[gene] / 2.0);
        }
    }
    cumulative_counts
}
