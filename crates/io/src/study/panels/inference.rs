//! Infers whether a gene without counts in a sample was measured in it.
//!
//! A detection is a spot with a value above zero, which does not depend on the values' scale. A gene's expected
//! detections in a sample are its rate in the samples that detect it, times the sample's size. Sizes are
//! detections of the genes that every sample detects.

use rayon::prelude::*;
use tissuegraph_data::ndarray::{Array1, Array2, ArrayView1, Axis, Zip};
use tissuegraph_data::{SparseMatrix, median, sparse};

/// A gene that is expected in this many spots is not absent by chance.
const MIN_EXPECTED_DETECTIONS: f64 = 20.0;
/// The genes that a file omits because they have no counts are mostly rare, and together a small fraction of the
/// sample's detections.
const MAX_OMITTED_MEDIAN: f64 = 10.0;
const MAX_OMITTED_FRACTION: f64 = 0.1;

/// The observed and the expected detections, samples × genes.
pub struct Detections {
    observed: Array2<f64>,
    rates: Array1<f64>,
    sizes: Array1<f64>,
    /// An indicator matrix of cell types has one entry for each spot, and no panel.
    is_indicator: bool,
}

impl Detections {
    pub fn count(matrix: &SparseMatrix, samples: &[Vec<usize>]) -> Self {
        let mut observed = Array2::<f64>::zeros((samples.len(), matrix.cols()));
        observed.outer_iter_mut().into_par_iter().zip(samples).for_each(|(mut observed, rows)| {
            let observed = observed.as_slice_mut().expect("standard layout");
            for &row in rows {
                sparse::iter_row(matrix, row)
                    .for_each(|(gene, value)| observed[gene] += f64::from(value != 0.0));
            }
        });
        let is_detected = observed.mapv(|count| f64::from(count > 0.0));
        let nonempty_count = observed.outer_iter().filter(|sample| sample.sum() > 0.0).count();
        let is_common =
            is_detected.sum_axis(Axis(0)).mapv(|count| f64::from(count == nonempty_count as f64));
        let sizes = if is_common.sum() > 0.0 {
            observed.dot(&is_common)
        } else {
            observed.sum_axis(Axis(1))
        };
        let rates = observed.sum_axis(Axis(0)) / sizes.dot(&is_detected).mapv(|size| size.max(1.0));
        Self { is_indicator: observed.sum() <= matrix.rows() as f64, observed, rates, sizes }
    }

    /// Whether the sample has no detection of each gene, while another sample has.
    pub fn find_undetected(&self, sample: usize) -> Array1<bool> {
        Zip::from(self.observed.row(sample))
            .and(&self.rates)
            .map_collect(|&count, &rate| count == 0.0 && rate > 0.0)
    }

    /// Whether the genes that a sample's file does not list were omitted for lack of counts. Genes outside a
    /// panel are as common as those in it.
    pub fn are_omitted_zeros(&self, sample: usize, is_absent: ArrayView1<bool>) -> bool {
        let rates =
            self.rates.iter().zip(is_absent).filter(|&(&rate, &is_absent)| is_absent && rate > 0.0);
        let expected: Vec<_> = rates.map(|(rate, _)| rate * self.sizes[sample]).collect();
        expected.iter().sum::<f64>() <= MAX_OMITTED_FRACTION * self.observed.row(sample).sum()
            && median(expected).is_none_or(|median| median <= MAX_OMITTED_MEDIAN)
    }

    /// Whether an outer join filled the genes outside the sample's panel with zeros. Biological differences are
    /// gradual, so they leave about as many genes below a tenth of their expectation as at exactly zero.
    pub fn is_zero_filled(&self, sample: usize, is_absent: ArrayView1<bool>) -> bool {
        let [mut zero_count, mut low_count, mut gene_count] = [0usize; 3];
        Zip::from(self.observed.row(sample)).and(&self.rates).and(is_absent).for_each(
            |&observed, rate, &is_absent| {
                let expected = rate * self.sizes[sample];
                if !is_absent && expected >= MIN_EXPECTED_DETECTIONS {
                    zero_count += usize::from(observed == 0.0);
                    low_count += usize::from(observed > 0.0 && observed < 0.1 * expected);
                    gene_count += 1;
                }
            },
        );
        !self.is_indicator && zero_count >= 3 * low_count + 5 && 50 * zero_count >= gene_count
    }
}
