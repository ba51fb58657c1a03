//! Label refinement by majority vote of spatial neighbours.

use rayon::prelude::*;

use crate::Assignment;

/// GraphST's refinement: each spot takes the most frequent label among its neighbours, which `get_neighbors(spot)`
/// lists in ascending order of distance, excluding the spot itself. Ties are broken by the nearest neighbour, and a
/// spot without neighbours keeps its label.
///
/// All votes use the input labels, and a cluster can become empty. The confidence is the majority label's fraction of
/// the votes. Takes time linear in the total length of the neighbour lists.
///
/// ```
/// let lists = [[1, 2], [0, 2], [1, 0]];
/// assert_eq!(tissuegraph_clustering::refine_labels(&[4, 4, 5], |spot| &lists[spot]).labels, [4, 4, 4]);
/// ```
///
/// # Panics
/// If a neighbour index is out of range.
pub fn refine_labels<'a>(
    labels: &[u32],
    get_neighbors: impl Fn(usize) -> &'a [u32] + Sync,
) -> Assignment {
    let refine_spot = |label_counts: &mut Vec<(u32, usize)>, spot: usize| {
        let neighbors = get_neighbors(spot);
        label_counts.clear();
        for label in neighbors.iter().map(|&neighbor| labels[neighbor as usize]) {
            match label_counts.iter_mut().find(|entry| entry.0 == label) {
                Some(entry) => entry.1 += 1,
                None => label_counts.push((label, 1)),
            }
        }
        // `max_by_key` returns the last of equal maxima.
        let majority = label_counts.iter().rev().max_by_key(|entry| entry.1);
        majority.map_or((labels[spot], 0.0), |&(label, votes)| {
            (label, votes as f32 / neighbors.len() as f32)
        })
    };
    let (labels, confidence) =
        (0..labels.len()).into_par_iter().map_init(Vec::new, refine_spot).unzip();
    Assignment { labels, confidence }
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("graphst_step");
        let positions = oracle.read_matrix("coords");
        let sort_neighbors = |spot: usize| {
            let squared_distance =
                |other: &u32| (&positions.row(*other as usize) - &positions.row(spot)).pow2().sum();
            let mut others: Vec<u32> = (0..60).filter(|&other| other != spot as u32).collect();
            others.sort_by(|a, b| squared_distance(a).total_cmp(&squared_distance(b)));
            others
        };
        let lists: Vec<_> = (0..60).map(sort_neighbors).collect();
        let refined = refine_labels(&oracle.read_indices("refine_in"), |spot| &lists[spot][..6]);
        assert_eq!(refined.labels, oracle.read_indices("refine_out"));
    }
}
