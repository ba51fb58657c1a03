//! Predicted cell-type proportions against ground truth, with the metrics of Li et al. 2022.

use ndarray::{Array1, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::MetricError;
use crate::error::check_lengths;

/// The scores of one cell type over the spots. An undefined score is `None`.
///
/// ```
/// use ndarray::array;
/// use tissuegraph_metrics::ProportionAgreement;
///
/// let scores = ProportionAgreement::between(array![0.0, 0.5].view(), array![0.25, 0.25].view())?;
/// assert_eq!((scores.pcc, scores.rmse), (None, Some(0.25)));
/// # Ok::<(), tissuegraph_metrics::MetricError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProportionAgreement {
    /// Pearson's correlation.
    pub pcc: Option<f64>,
    /// The structural similarity index over a single window, after dividing each input by its maximum.
    pub ssim: Option<f64>,
    /// The root-mean-square error.
    pub rmse: Option<f64>,
    /// The Jensen–Shannon distance (the square root of the divergence), after normalising each input to sum to 1.
    pub jsd: Option<f64>,
}

impl ProportionAgreement {
    /// Scores the values as given, without normalising each spot.
    ///
    /// # Errors
    /// [`MetricError::LengthMismatch`] if the lengths differ.
    pub fn between(
        truth: ArrayView1<f64>,
        predicted: ArrayView1<f64>,
    ) -> Result<Self, MetricError> {
        check_lengths(truth.len(), predicted.len())?;
        let keep_finite = |score: f64| score.is_finite().then_some(score);
        let is_nonconstant =
            |values: ArrayView1<f64>| values.iter().any(|&value| value != values[0]);
        let (_, [truth_variance, predicted_variance], covariance) =
            compute_moments(truth, predicted);
        let pcc = covariance / (truth_variance * predicted_variance).sqrt();
        Ok(Self {
            pcc: keep_finite(pcc).filter(|_| is_nonconstant(truth) && is_nonconstant(predicted)),
            ssim: keep_finite(compute_ssim(truth, predicted)),
            rmse: (&truth - &predicted).pow2().mean().map(f64::sqrt),
            jsd: keep_finite(compute_jsd(truth, predicted)),
        })
    }

    /// Each score's mean over the cell types for which it is defined.
    fn average(type_scores: impl Iterator<Item = Self> + Clone) -> Self {
        let mean = |score: fn(Self) -> Option<f64>| {
            Array1::from_iter(type_scores.clone().filter_map(score)).mean()
        };
        Self {
            pcc: mean(|scores| scores.pcc),
            ssim: mean(|scores| scores.ssim),
            rmse: mean(|scores| scores.rmse),
            jsd: mean(|scores| scores.jsd),
        }
    }
}

/// The scores of every cell type common to the ground truth and the prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProportionScores {
    /// The mean over the cell types.
    pub mean: ProportionAgreement,
    /// The cell type names, in the order of the ground truth.
    pub types: Vec<String>,
    /// The scores of each cell type.
    pub by_type: Vec<ProportionAgreement>,
    /// The number of spots scored: those whose rows have a finite, positive sum in both inputs.
    #[serde(rename = "spots")]
    pub spot_count: usize,
}

impl ProportionScores {
    /// Normalises each spot's proportions to sum to 1, then scores the cell types whose names occur in both inputs.
    /// Each input is a list of cell type names and a spots × types array.
    ///
    /// # Errors
    /// [`MetricError::LengthMismatch`] if the shapes are inconsistent, [`MetricError::NoLabeledSpots`] if no spot can be
    /// scored, and [`MetricError::NoCommonCellType`] if no name occurs in both inputs.
    pub fn between(
        truth: (&[String], ArrayView2<f64>),
        predicted: (&[String], ArrayView2<f64>),
    ) -> Result<Self, MetricError> {
        check_lengths(truth.1.nrows(), predicted.1.nrows())?;
        check_lengths(truth.0.len(), truth.1.ncols())?;
        check_lengths(predicted.0.len(), predicted.1.ncols())?;
        let totals = [truth.1.sum_axis(Axis(1)), predicted.1.sum_axis(Axis(1))];
        let is_scorable = |&spot: &usize| {
            totals.iter().all(|row_totals| row_totals[spot] > 0.0 && row_totals[spot].is_finite())
        };
        let spots: Vec<usize> = (0..truth.1.nrows()).filter(is_scorable).collect();
        if spots.is_empty() {
            return Err(MetricError::NoLabeledSpots);
        }
        let normalize = |values: ArrayView1<f64>, totals: &Array1<f64>| -> Array1<f64> {
            spots.iter().map(|&spot| (values[spot] / totals[spot]).clamp(0.0, 1.0)).collect()
        };
        let (mut types, mut by_type) = (Vec::new(), Vec::new());
        for (name, true_values) in truth.0.iter().zip(truth.1.columns()) {
            if let Some(column) = predicted.0.iter().position(|other| other == name) {
                let (true_values, predicted_values) = (
                    normalize(true_values, &totals[0]),
                    normalize(predicted.1.column(column), &totals[1]),
                );
                types.push(name.clone());
                by_type.push(ProportionAgreement::between(
                    true_values.view(),
                    predicted_values.view(),
                )?);
            }
        }
        if types.is_empty() {
            return Err(MetricError::NoCommonCellType {
                truth: truth.0.to_vec(),
                predicted: predicted.0.to_vec(),
            });
        }
        Ok(Self {
            mean: ProportionAgreement::average(by_type.iter().copied()),
            types,
            by_type,
            spot_count: spots.len(),
        })
    }
}

/// The means, the variances and the covariance, with the divisor `n`.
fn compute_moments(x: ArrayView1<f64>, y: ArrayView1<f64>) -> ([f64; 2], [f64; 2], f64) {
    let count = x.len() as f64;
    let means = [x.sum() / count, y.sum() / count];
    let (x, y) = (&x - means[0], &y - means[1]);
    (means, [x.dot(&x) / count, y.dot(&y) / count], x.dot(&y) / count)
}

fn compute_ssim(x: ArrayView1<f64>, y: ArrayView1<f64>) -> f64 {
    let scale_by_max =
        |values: ArrayView1<f64>| &values / values.fold(0.0, |max, value| value.max(max));
    let ([a, b], variances, covariance) =
        compute_moments(scale_by_max(x).view(), scale_by_max(y).view());
    (2.0 * a * b + 1e-4) * (2.0 * covariance + 9e-4)
        / ((a * a + b * b + 1e-4) * (variances[0] + variances[1] + 9e-4))
}

fn compute_jsd(x: ArrayView1<f64>, y: ArrayView1<f64>) -> f64 {
    let (x, y) = (&x / x.sum(), &y / y.sum());
    let term = |p: f64, mixture: f64| if p == 0.0 { 0.0 } else { p * (p / mixture).ln() };
    let terms = x.iter().zip(&y).map(|(&p, &q)| term(p, p.midpoint(q)) + term(q, p.midpoint(q)));
    // For identical inputs, rounding can make the sum slightly negative.
    (terms.sum::<f64>().abs() / 2.0).sqrt()
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use tissuegraph_fixtures::Oracle;

    use super::*;

    #[test]
    fn matches_the_oracle() {
        let oracle = Oracle::open("metrics");
        let (truth, predicted) = (oracle.read_matrix("prop_true"), oracle.read_matrix("prop_pred"));
        let pairs = truth.columns().into_iter().zip(predicted.columns());
        let type_scores: Vec<_> =
            pairs.map(|(x, y)| ProportionAgreement::between(x, y).unwrap()).collect();
        oracle.assert_close("pcc", type_scores.iter().flat_map(|scores| &scores.pcc), 1e-9);
        oracle.assert_close("ssim", type_scores.iter().flat_map(|scores| &scores.ssim), 1e-9);
        oracle.assert_close("rmse", type_scores.iter().flat_map(|scores| &scores.rmse), 1e-9);
        oracle.assert_close("jsd", type_scores.iter().flat_map(|scores| &scores.jsd), 1e-9);
    }

    #[test]
    fn rows_are_normalized_before_types_are_matched_by_name() {
        let names = |names: [&str; 3]| names.map(String::from);
        let truth = array![[1.0, 3.0, 0.0], [1.0, 1.0, 0.0], [1.0, 1.0, 0.0]];
        let predicted = array![[0.75, 0.25, 0.0], [0.5, 0.5, 0.0], [f64::NAN; 3]];
        let scores = ProportionScores::between(
            (&names(["T/NK", "lost", "absent"]), truth.view()),
            (&names(["extra", "T/NK", "absent"]), predicted.view()),
        )
        .unwrap();
        assert_eq!((scores.types, scores.spot_count), (vec!["T/NK".into(), "absent".into()], 2));
        assert_eq!(
            scores.by_type[1],
            ProportionAgreement { pcc: None, ssim: None, rmse: Some(0.0), jsd: None }
        );
        assert_eq!(
            scores.mean,
            ProportionAgreement {
                pcc: Some(1.0),
                ssim: Some(1.0),
                rmse: Some(0.0),
                jsd: Some(0.0)
            }
        );
    }
}
