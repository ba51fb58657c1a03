//! Subgraphs that can be processed independently.

use std::collections::HashMap;

use tissuegraph_data::{SparseMatrix, sparse};

/// A set of spots (the core) with its k-hop neighbourhood (the halo).
///
/// The spots are reindexed in breadth-first order, starting with the core. A layer that reads the spots within `h + 1`
/// hops and writes those within `h` hops then gives the same result as on the full graph.
#[derive(Clone, Debug)]
pub struct Tile {
    spots: Vec<usize>,
    /// The number of spots within 0, 1, … hops of the core.
    cumulative_counts: Vec<usize>,
    local_indices: HashMap<usize, u32>,
}

impl Tile {
    /// The tile of the distinct spots `core`, with a halo of `hop_count` hops in `graph`.
    pub fn new(graph: &SparseMatrix, core: Vec<usize>, hop_count: usize) -> Self {
        let local_indices = core.iter().copied().zip(0..).collect();
        let mut tile = Self { cumulative_counts: vec![core.len()], spots: core, local_indices };
        let mut frontier = 0..tile.spots.len();
        for _ in 0..hop_count {
            for index in frontier.clone() {
                for (neighbor, _) in sparse::iter_row(graph, tile.spots[index]) {
                    tile.local_indices.entry(neighbor).or_insert_with(|| {
                        tile.spots.push(neighbor);
                        tile.spots.len() as u32 - 1
                    });
                }
            }
            frontier = frontier.end..tile.spots.len();
            tile.cumulative_counts.push(frontier.end);
        }
        tile
    }

    /// The spots within `hop_count` hops of the core, as indices into the full graph.
    ///
    /// # Panics
    /// If the halo has fewer than `hop_count` hops.
    pub fn spots(&self, hop_count: usize) -> &[usize] {
        &self.spots[..self.cumulative_counts[hop_count]]
    }

    /// The local index of a spot of the full graph, if the tile contains it.
    pub fn get_local_index(&self, spot: usize) -> Option<usize> {
        self.local_indices.get(&spot).map(|&index| index as usize)
    }

    /// The submatrix of `graph` whose rows are within `row_hops` and whose columns are within `column_hops` of the
    /// core.
    ///
    /// # Panics
    /// If the halo has fewer hops than either.
    pub fn extract_subgraph(
        &self,
        graph: &SparseMatrix,
        row_hops: usize,
        column_hops: usize,
    ) -> SparseMatrix {
        let (rows, column_count) = (self.spots(row_hops), self.cumulative_counts[column_hops]);
        sparse::from_rows((rows.len(), column_count), |index, row| {
            let local_entries =
                sparse::iter_row(graph, rows[index]).filter_map(|(neighbor, weight)| {
                    Some((*self.local_indices.get(&neighbor)?, weight))
                });
            row.extend(local_entries.filter(|entry| (entry.0 as usize) < column_count));
        })
    }
}
