//! A view of one sample's counts in the marker genes, without a copy.

use ndarray::Array1;
use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::blocks::reduce_blocks;
use tissuegraph_linalg::simd::prefetch;

const UNUSED: u32 = u32::MAX;

pub(super) struct Counts<'a> {
    /// Each column's index among the marker genes, or [`UNUSED`].
    gene_indices: Vec<u32>,
    /// The rows of the spots that have counts.
    pub spots: Vec<usize>,
    /// Their column indices and values. The spots may be in any order, so a lookup in the matrix would miss the
    /// cache.
    rows: Vec<(&'a [u32], &'a [f32])>,
    /// Each spot's total count in the marker genes.
    pub depths: Vec<f32>,
    /// Each marker gene's total count.
    pub totals: Array1<f64>,
}

impl<'a> Counts<'a> {
    pub fn new(matrix: &'a SparseMatrix, spots: &[usize], genes: &[usize]) -> Self {
        let mut gene_indices = vec![UNUSED; matrix.cols()];
        genes.iter().zip(0..).for_each(|(&gene, gene_index)| gene_indices[gene] = gene_index);
        let iter_marker_entries = |spot| {
            sparse::iter_row(matrix, spot).filter(|&(column, _)| gene_indices[column] != UNUSED)
        };
        let compute_depth =
            |&spot: &usize| (spot, iter_marker_entries(spot).map(|(_, count)| count).sum::<f32>());
        let (spots, depths): (Vec<_>, _) =
            spots.par_iter().map(compute_depth).filter(|&(_, depth)| depth > 0.0).unzip();
        let sum_block = |block: std::ops::Range<usize>| {
            let mut totals = Array1::zeros(genes.len());
            for (column, count) in spots[block].iter().flat_map(|&spot| iter_marker_entries(spot)) {
                totals[gene_indices[column] as usize] += f64::from(count);
            }
            totals
        };
        let totals = reduce_blocks(0..spots.len(), 1024, &sum_block, &|a, b| a + b);
        let rows = spots.par_iter().map(|&spot| sparse::get_row(matrix, spot)).collect();
        Self { gene_indices, spots, rows, depths, totals }
    }

    /// The `(gene, count)` pairs of `spots[spot_index]` in the first `gene_count` marker genes, gathered in
    /// `scratch`.
    #[inline(always)]
    pub fn gather_entries<'s>(
        &self,
        spot_index: usize,
        gene_count: usize,
        scratch: &'s mut Vec<(u32, f32)>,
    ) -> &'s [(u32, f32)] {
        if let Some((columns, counts)) = self.rows.get(spot_index + 1) {
            // The hardware prefetcher handles the rest of a longer row.
            prefetch(&columns[..columns.len().min(128)]);
            prefetch(&counts[..counts.len().min(128)]);
        }
        let (columns, counts) = self.rows[spot_index];
        scratch.resize(scratch.len().max(columns.len()), (0, 0.0));
        let mut entry_count = 0;
        // Branchless, because membership in the marker genes is unpredictable.
        for (&column, &count) in columns.iter().zip(counts) {
            let gene_index = self.gene_indices[column as usize];
            scratch[entry_count] = (gene_index, count);
            entry_count += usize::from((gene_index as usize) < gene_count);
        }
        &scratch[..entry_count]
    }
}
