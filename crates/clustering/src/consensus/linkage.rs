//! Agglomerative merging of consensus groups to the requested cluster count.

use ndarray::{Array2, Axis, s};

use crate::kmeans::compute_means;

/// Merges groups, given as rows `(size, sum of stacked posteriors)`, until `cluster_count` remain, and returns their
/// means. The pair whose sums have the highest cosine similarity is merged first.
///
/// The linkage ignores group sizes. Ward's criterion would leave a large domain split into the fragments that the
/// members produce, and merge a small domain instead.
pub(super) fn merge_groups(mut sums: Array2<f64>, cluster_count: usize) -> Array2<f64> {
    let profiles = sums.slice(s![.., 1..]);
    let mut products = tissuegraph_linalg::matmul(profiles, profiles.t());
    let mut active: Vec<usize> = (0..sums.nrows()).collect();
    while active.len() > cluster_count {
        let mut best = (f64::NEG_INFINITY, active[0], active[1]);
        for (index, &a) in active.iter().enumerate() {
            for &b in &active[index + 1..] {
                let squared_cosine =
                    products[(a, b)].powi(2) / (products[(a, a)] * products[(b, b)]);
                if squared_cosine > best.0 {
                    best = (squared_cosine, a, b);
                }
            }
        }
        let (_, target, source) = best;
        add_row(sums.view_mut(), source, target);
        add_row(products.view_mut(), source, target);
        add_row(products.view_mut().reversed_axes(), source, target);
        active.retain(|&group| group != source);
    }
    compute_means(&sums.select(Axis(0), &active))
}

fn add_row(mut matrix: ndarray::ArrayViewMut2<f64>, source: usize, target: usize) {
    let (source, mut target) = matrix.multi_slice_mut((s![source, ..], s![target, ..]));
    target += &source;
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn large_similar_groups_merge_before_a_small_distinct_one() {
        let sums = array![[100.0, 70.0, 30.0, 0.0], [2.0, 0.0, 0.0, 2.0], [100.0, 30.0, 70.0, 0.0]];
        assert_eq!(merge_groups(sums, 2), array![[0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]);
    }
}
