//! The points that PASTE couples: single spots, or in a large section small patches of them.

use ndarray::{Array2, Axis};
use tissuegraph_data::{SparseMatrix, sparse};

use crate::Coupling;
use crate::section::Section;

/// The patches of a section, in an order in which spatial neighbours are consecutive.
pub(super) struct Patches {
    /// Each patch's spots, indexed within the section.
    members: Vec<Vec<usize>>,
    /// Each patch's mean position.
    pub positions: Array2<f64>,
    /// Each patch's summed counts.
    pub counts: SparseMatrix,
}

impl Patches {
    /// Pools the section's spots into at most `max_patch_count` patches.
    pub fn new(section: &Section, counts: &SparseMatrix, max_patch_count: usize) -> Self {
        let spot_count = section.spots.len();
        // Patches come from recursive bisection, so a power of two bounds their number.
        let patch_size = if spot_count <= max_patch_count {
            1
        } else {
            spot_count.div_ceil(1 << max_patch_count.ilog2())
        };
        let members = section.space.split_into_patches(patch_size);
        let mut positions = Array2::zeros((members.len(), 2));
        for (mut mean, patch) in positions.rows_mut().into_iter().zip(&members) {
            mean +=
                &(section.positions.select(Axis(0), patch).sum_axis(Axis(0)) / patch.len() as f64);
        }
        let counts = sparse::from_rows((members.len(), counts.cols()), |patch, row| {
            for &spot in &members[patch] {
                let (genes, values) = sparse::get_row(counts, section.spots[spot]);
                row.extend(genes.iter().copied().zip(values.iter().copied()));
            }
        });
        Self { members, positions, counts }
    }

    /// The number of spots in each patch.
    pub fn get_sizes(&self) -> Vec<u32> {
        self.members.iter().map(|patch| patch.len() as u32).collect()
    }

    /// The number of spots.
    pub fn spot_count(&self) -> usize {
        self.members.iter().map(Vec::len).sum()
    }

    /// The patch of each spot.
    pub fn get_patch_indices(&self) -> Vec<usize> {
        let mut patch_indices = vec![0; self.spot_count()];
        for (patch, spots) in self.members.iter().enumerate() {
            spots.iter().for_each(|&spot| patch_indices[spot] = patch);
        }
        patch_indices
    }
}

/// Expands a coupling of patches to one of spots. The mass of each patch's spots is consumed in
/// sequence.
pub(super) fn expand_to_spots(coupling: &Coupling, rows: &Patches, columns: &Patches) -> Coupling {
    // In units of 1 / (n m) all masses are integers: a row's spot has m, and a column's has n.
    let (n, m) = (rows.spot_count(), columns.spot_count());
    let (mut sent, mut received) = (vec![0; rows.members.len()], vec![0; columns.members.len()]);
    let mut entries = Vec::new();
    for &(row, column, mass) in coupling.entries() {
        let (sent, received) = (&mut sent[row as usize], &mut received[column as usize]);
        let mut remaining = (mass * (n * m) as f64).round() as usize;
        while remaining > 0 {
            let amount = remaining.min(m - *sent % m).min(n - *received % n);
            entries.push((
                rows.members[row as usize][*sent / m] as u32,
                columns.members[column as usize][*received / n] as u32,
                amount as f64 / (n * m) as f64,
            ));
            (*sent, *received, remaining) =
                (*sent + amount, *received + amount, remaining - amount);
        }
    }
    Coupling::new(entries)
}
