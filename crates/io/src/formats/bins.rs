//! Sums counts at points into square bins, in little more memory than the result.

use rustc_hash::FxHashMap;
use tissuegraph_anndata::CsrBuilder;
use tissuegraph_anndata::limits;
use tissuegraph_data::SparseMatrix;

use crate::error::Result;

/// The side length of a tile, in bins. The hash map of tiles fits in the cache, which one of bins would not.
const TILE_SIZE: i32 = 16;
const NO_ROW: u32 = u32::MAX;
const REPEAT_FLAG: u32 = 1 << 31;

/// A count of one gene in one bin. Points with the same bin and gene are summed.
pub struct Point {
    pub bin: [i32; 2],
    pub gene: u32,
    pub count: f32,
}

#[derive(Default)]
pub struct Bins {
    /// The bins' grid coordinates, in order of first occurrence.
    pub coordinates: Vec<[i32; 2]>,
    /// The offset of each tile in `row_indices`, which has the row of each of its bins.
    tile_offsets: FxHashMap<[i32; 2], usize>,
    row_indices: Vec<u32>,
    /// Each bin's last entry.
    last_entries: Vec<usize>,
    rows: Vec<u32>,
    counts: Vec<f32>,
    /// Each entry's gene, run-length encoded: the value `REPEAT_FLAG + n` repeats the previous gene `n` times. The
    /// list is tiny for a file that is sorted by gene, and no longer than an unencoded list for any other.
    genes: Vec<u32>,
    /// The last gene, and the first entry of its run.
    run: Option<(u32, usize)>,
}

impl Bins {
    pub fn add(&mut self, points: &[Point]) -> Result<()> {
        limits::check_growth(&self.counts, points.len())?;
        limits::check_growth(&self.row_indices, points.len())?;
        for &Point { bin, gene, count } in points {
            let (row, entry) = (self.get_or_insert_row(bin), self.counts.len());
            let last_entry = &mut self.last_entries[row as usize];
            match (self.run, self.genes.last_mut()) {
                (Some((run_gene, start)), _)
                    if run_gene == gene && (start..entry).contains(last_entry) =>
                {
                    self.counts[*last_entry] += count;
                    continue;
                }
                (Some((run_gene, _)), Some(code @ REPEAT_FLAG..)) if run_gene == gene => *code += 1,
                (Some((run_gene, _)), _) if run_gene == gene => self.genes.push(REPEAT_FLAG + 1),
                _ => {
                    self.genes.push(gene);
                    self.run = Some((gene, entry));
                }
            }
            *last_entry = entry;
            self.rows.push(row);
            self.counts.push(count);
        }
        Ok(limits::check_limit("bins", self.coordinates.len(), limits::MAX_OBS_COUNT)?)
    }

    #[inline]
    fn get_or_insert_row(&mut self, bin: [i32; 2]) -> u32 {
        let tile_offset = *self
            .tile_offsets
            .entry(bin.map(|coordinate| coordinate.div_euclid(TILE_SIZE)))
            .or_insert_with(|| {
                let start = self.row_indices.len();
                self.row_indices.resize(start + (TILE_SIZE * TILE_SIZE) as usize, NO_ROW);
                start
            });
        let [x, y] = bin.map(|coordinate| coordinate.rem_euclid(TILE_SIZE));
        let row = &mut self.row_indices[tile_offset + (y * TILE_SIZE + x) as usize];
        if *row == NO_ROW {
            *row = self.coordinates.len() as u32;
            self.coordinates.push(bin);
            self.last_entries.push(usize::MAX);
        }
        *row
    }

    /// The bins × genes count matrix.
    pub fn finish(self, gene_count: usize) -> Result<SparseMatrix> {
        let mut gene = 0;
        let columns = self.genes.into_iter().flat_map(|code| {
            gene = if code < REPEAT_FLAG { code } else { gene };
            std::iter::repeat_n(gene, code.checked_sub(REPEAT_FLAG).unwrap_or(1) as usize)
        });
        Ok(CsrBuilder::from_triplets(self.coordinates.len(), &self.rows, columns, self.counts)
            .finish(gene_count)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn points_in_any_order_are_summed(points in prop::collection::vec((-2..2i32, 0..2u32), 1..60)) {
            let to_point = |&(coordinate, gene): &(i32, u32)| Point { bin: [9 * coordinate, -coordinate], gene, count: 1.0 };
            let mut bins = Bins::default();
            bins.add(&Vec::from_iter(points.iter().map(to_point)))?;
            let coordinates = bins.coordinates.clone();
            for ((bin, gene), &sum) in bins.finish(2)?.to_dense().indexed_iter() {
                let expected = (-coordinates[bin][1], gene as u32);
                prop_assert_eq!(sum as usize, points.iter().filter(|&&point| point == expected).count());
            }
        }
    }
}
