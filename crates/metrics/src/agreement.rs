//! Agreement between two labelings, computed from their contingency table in time linear in the spots.

use ndarray::{Array1, Array2, Axis};
use pathfinding::prelude::{Matrix, kuhn_munkres};
use serde::{Deserialize, Serialize};
use tissuegraph_data::Labels;

use crate::MetricError;
use crate::error::check_lengths;

/// The assignment problem that IoU solves takes cubic time in the number of categories.
const MAX_CATEGORY_COUNT: usize = 1000;

/// The agreement of predicted clusters with ground-truth classes. Each score is 1 for identical partitions.
///
/// ```
/// use tissuegraph_data::Labels;
/// use tissuegraph_metrics::Agreement;
///
/// let truth = Labels::from_names([Some("L1"), Some("L1"), None, Some("L2")]);
/// let scores = Agreement::between(&truth, &Labels::from_clusters(&[1, 1, 1, 0]))?;
/// assert_eq!((scores.ari, scores.iou, scores.spots), (1.0, 1.0, 3));
/// # Ok::<(), tissuegraph_metrics::MetricError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    /// The adjusted Rand index, whose expected value for random labels is 0.
    pub ari: f64,
    /// Normalised mutual information: mutual information divided by the arithmetic mean of the two entropies.
    pub nmi: f64,
    /// Intersection over union, averaged over the true classes, under the one-to-one matching that maximises the total
    /// overlap. An unmatched class scores 0.
    pub iou: f64,
    /// The number of spots scored: those with both labels.
    pub spots: usize,
}

impl Agreement {
    /// Scores `predicted` against `truth`, excluding the spots that lack either label.
    ///
    /// # Errors
    /// [`MetricError::LengthMismatch`] if the lengths differ, [`MetricError::NoLabeledSpots`] if no spot has both labels, and
    /// [`MetricError::TooManyCategories`] if either labeling uses more than 1,000 categories.
    pub fn between(truth: &Labels, predicted: &Labels) -> Result<Self, MetricError> {
        check_lengths(truth.len(), predicted.len())?;
        let pairs = truth.codes().iter().zip(predicted.codes()).filter_map(|(&a, &b)| a.zip(b));
        let table = ContingencyTable::from_pairs(pairs)?;
        let spots = table.total as usize;
        Ok(Self {
            ari: table.compute_ari(),
            nmi: table.compute_nmi(),
            iou: table.compute_iou(),
            spots,
        })
    }
}

/// The adjusted Rand index of two lists of cluster indices.
///
/// # Errors
/// As for [`Agreement::between`].
pub fn adjusted_rand_index(left: &[u32], right: &[u32]) -> Result<f64, MetricError> {
    check_lengths(left.len(), right.len())?;
    Ok(ContingencyTable::from_pairs(left.iter().copied().zip(right.iter().copied()))?.compute_ari())
}

/// The number of spots in each class (row) and cluster (column). No row or column is empty.
struct ContingencyTable {
    cells: Array2<f64>,
    class_sizes: Array1<f64>,
    cluster_sizes: Array1<f64>,
    total: f64,
}

impl ContingencyTable {
    fn from_pairs(pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Result<Self, MetricError> {
        let (row_indices, row_count) = rank_codes(pairs.clone().map(|pair| pair.0))?;
        let (column_indices, column_count) = rank_codes(pairs.clone().map(|pair| pair.1))?;
        let mut cells = Array2::zeros((row_count, column_count));
        pairs
            .for_each(|(a, b)| cells[(row_indices[a as usize], column_indices[b as usize])] += 1.0);
        let (class_sizes, cluster_sizes) = (cells.sum_axis(Axis(1)), cells.sum_axis(Axis(0)));
        Ok(Self { total: class_sizes.sum(), cells, class_sizes, cluster_sizes })
    }

    fn compute_ari(&self) -> f64 {
        let count_pairs = |&count: &f64| count * (count - 1.0) / 2.0;
        let concordant_pairs: f64 = self.cells.iter().map(count_pairs).sum();
        let (class_pairs, cluster_pairs) =
            (self.class_sizes.map(count_pairs).sum(), self.cluster_sizes.map(count_pairs).sum());
        if concordant_pairs == class_pairs && concordant_pairs == cluster_pairs {
            return 1.0;
        }
        let expected = class_pairs * cluster_pairs / count_pairs(&self.total);
        (concordant_pairs - expected) / ((class_pairs + cluster_pairs) / 2.0 - expected)
    }

    fn compute_nmi(&self) -> f64 {
        if self.cells.len() == 1 {
            return 1.0;
        }
        let entropy_term =
            |&count: &f64| if count > 0.0 { count * (self.total / count).ln() } else { 0.0 };
        let entropies =
            self.class_sizes.map(entropy_term).sum() + self.cluster_sizes.map(entropy_term).sum();
        (2.0 * (entropies - self.cells.map(entropy_term).sum()) / entropies).clamp(0.0, 1.0)
    }

    fn compute_iou(&self) -> f64 {
        let get_overlap = |cell| self.cells.get(cell).copied().unwrap_or(0.0);
        let iou = |cell: (usize, usize)| match get_overlap(cell) {
            0.0 => 0.0,
            overlap => overlap / (self.class_sizes[cell.0] + self.cluster_sizes[cell.1] - overlap),
        };
        // The overlap is the primary key; the IoU, in the low bits, only breaks ties.
        let weight =
            |cell| ((get_overlap(cell) as i128) << 64) + (iou(cell) * 2f64.powi(50)) as i128;
        let class_count = self.class_sizes.len();
        let weights =
            Matrix::from_fn(class_count, class_count.max(self.cluster_sizes.len()), weight);
        kuhn_munkres(&weights).1.into_iter().enumerate().map(iou).sum::<f64>() / class_count as f64
    }
}

/// Each code's rank among the codes in use, and the number of codes in use.
fn rank_codes(
    codes: impl Iterator<Item = u32> + Clone,
) -> Result<(Vec<usize>, usize), MetricError> {
    let max_code = codes.clone().max().ok_or(MetricError::NoLabeledSpots)?;
    let mut ranks = vec![0; max_code as usize + 1];
    codes.for_each(|code| ranks[code as usize] = 1);
    let category_count =
        ranks.iter_mut().fold(0, |next, rank| next + std::mem::replace(rank, next));
    if category_count > MAX_CATEGORY_COUNT {
        return Err(MetricError::TooManyCategories {
            category_count,
            max_category_count: MAX_CATEGORY_COUNT,
        });
    }
    Ok((ranks, category_count))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    fn compute_agreement(truth: &[u32], predicted: &[u32]) -> Result<Agreement, MetricError> {
        Agreement::between(&Labels::from_clusters(truth), &Labels::from_clusters(predicted))
    }

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("metrics");
        let scores = compute_agreement(
            &oracle.read_indices("labels_true"),
            &oracle.read_indices("labels_pred"),
        )
        .unwrap();
        oracle.assert_close("ari", &[scores.ari], 1e-9);
        oracle.assert_close("nmi", &[scores.nmi], 1e-9);
        oracle.assert_close("iou", &[scores.iou], 1e-9);
    }

    #[test]
    fn an_unmatched_class_scores_zero() {
        let scores = compute_agreement(&[0, 0, 0, 1], &[0, 0, 0, 0]).unwrap();
        assert_eq!((scores.ari, scores.nmi, scores.iou), (0.0, 0.0, 0.375));
    }

    #[test]
    fn identifiers_and_empty_columns_are_rejected() {
        let barcodes: Vec<u32> = (0..2000).collect();
        let error = compute_agreement(&barcodes, &barcodes).unwrap_err();
        assert_eq!(
            error,
            MetricError::TooManyCategories { category_count: 2000, max_category_count: 1000 }
        );
        assert_eq!(compute_agreement(&[], &[]), Err(MetricError::NoLabeledSpots));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn agreement_is_invariant_under_relabeling(labels in prop::collection::vec(0..9u32, 1..40)) {
            let renamed: Vec<u32> = labels.iter().map(|label| (label * 4 + 3) % 9).collect();
            let scores = compute_agreement(&labels, &renamed).unwrap();
            prop_assert_eq!((scores.ari, scores.iou), (1.0, 1.0));
            prop_assert!((scores.nmi - 1.0).abs() < 1e-12);
        }
    }
}
