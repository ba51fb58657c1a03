//! A matrix's entries, sorted by their depth-normalised values.
//!
//! A spot has thousands of entries but few distinct counts. The genes with equal counts in one spot
//! therefore form one tie group, and only the tie groups are sorted.

use std::ops::Range;

use tissuegraph_data::{SparseMatrix, sparse};
use tissuegraph_linalg::vectorized;

/// The genes that have the same count in one spot.
#[derive(Clone, Copy)]
pub struct TieGroup {
    /// The count divided by the spot's depth.
    pub fraction: f32,
    pub spot: u32,
    start: usize,
    length: u32,
}

pub struct TieGroups {
    /// By ascending fraction.
    pub sorted: Vec<TieGroup>,
    genes: Vec<u32>,
}

impl TieGroups {
    /// Groups the non-zero entries of `columns`, which are re-indexed from 0.
    pub fn new(counts: &SparseMatrix, depths: &[f64], columns: Range<usize>) -> Self {
        let mut tie_groups = Self { sorted: Vec::new(), genes: Vec::new() };
        // Pages that are never written cost nothing, and growing would copy.
        tie_groups
            .genes
            .reserve(counts.nnz().min(2 * counts.nnz() / counts.cols() * columns.len()));
        let (mut entries, mut scratch) = (Vec::new(), Vec::new());
        for (spot, &depth) in depths.iter().enumerate() {
            let (genes, counts) = sparse::get_row(counts, spot);
            let [start, end] = [columns.start, columns.end]
                .map(|bound| genes.partition_point(|&gene| (gene as usize) < bound));
            // Non-negative floats sort like their bit patterns, and as integers the loops vectorise.
            let pairs = counts[start..end].iter().zip(&genes[start..end]);
            entries.clear();
            entries
                .extend(pairs.map(|(count, gene)| (count.to_bits(), gene - columns.start as u32)));
            tie_groups.add_spot(spot as u32, depth as f32, [&mut entries, &mut scratch]);
        }
        tie_groups.sorted.sort_unstable_by_key(|tie_group| tie_group.fraction.to_bits());
        tie_groups
    }

    #[inline]
    pub fn iter_genes(&self, tie_group: &TieGroup) -> impl Iterator<Item = usize> {
        self.genes[tie_group.start..][..tie_group.length as usize].iter().map(|&gene| gene as usize)
    }

    /// `entries` are a spot's counts and genes, and `remainder` is a scratch buffer.
    fn add_spot(&mut self, spot: u32, depth: f32, [entries, remainder]: [&mut Vec<(u32, u32)>; 2]) {
        let Self { sorted, genes } = self;
        let mut push_group = |count: u32, start, length: usize| {
            let fraction = f32::from_bits(count) / depth;
            if fraction > 0.0 {
                sorted.push(TieGroup { fraction, spot, start, length: length as u32 });
            }
        };
        // The minimum count is by far the most frequent, so it is partitioned out, without a
        // branch, while it is at least an eighth of the entries.
        while let Some(min_count) = vectorized!(entries.iter().map(|entry| entry.0).min()) {
            let (start, entry_count, mut tie_count) = (genes.len(), entries.len(), 0);
            genes.resize(start + entry_count, 0);
            remainder.resize(entry_count, (0, 0));
            let (tied_genes, others) = (&mut genes[start..], &mut remainder[..]);
            for (index, &entry) in entries.iter().enumerate() {
                (tied_genes[tie_count], others[index - tie_count]) = (entry.1, entry);
                tie_count += usize::from(entry.0 == min_count);
            }
            genes.truncate(start + tie_count);
            remainder.truncate(entry_count - tie_count);
            std::mem::swap(entries, remainder);
            push_group(min_count, start, tie_count);
            if 8 * tie_count < entry_count {
                break;
            }
        }
        entries.sort_unstable_by_key(|entry| entry.0);
        for tied in entries.chunk_by(|a, b| a.0 == b.0) {
            push_group(tied[0].0, genes.len(), tied.len());
            genes.extend(tied.iter().map(|entry| entry.1));
        }
    }
}
