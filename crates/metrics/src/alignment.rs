//! The label accuracy of an alignment.

use tissuegraph_data::Labels;

use crate::MetricError;

/// The fraction of the mass between annotated spots that connects spots with equal labels, from 0 to 1.
///
/// `pairs` are `(spot, spot, mass)` triples. For the entries of a coupling this is PASTE's mapping accuracy. For each
/// spot paired with its nearest neighbour in the other section, it is the nearest-spot agreement.
///
/// ```
/// use tissuegraph_data::Labels;
///
/// let layers = Labels::from_names([Some("L1"), Some("L2"), Some("L1"), None]);
/// let pairs = [(0, 2, 0.375), (1, 2, 0.125), (1, 3, 0.5)];
/// assert_eq!(tissuegraph_metrics::alignment_accuracy(&layers, pairs)?, 0.75);
/// # Ok::<(), tissuegraph_metrics::MetricError>(())
/// ```
///
/// # Errors
/// [`MetricError::LengthMismatch`] if a spot index is out of range, and [`MetricError::NoLabeledSpots`] if no mass connects
/// two annotated spots.
pub fn alignment_accuracy(
    labels: &Labels,
    pairs: impl IntoIterator<Item = (usize, usize, f64)>,
) -> Result<f64, MetricError> {
    let get_label = |spot: usize| {
        labels.codes().get(spot).copied().ok_or(MetricError::LengthMismatch(labels.len(), spot + 1))
    };
    let (mut matching_mass, mut annotated_mass) = (0.0, 0.0);
    for (a, b, mass) in pairs {
        if let Some((a, b)) = get_label(a)?.zip(get_label(b)?) {
            annotated_mass += mass;
            matching_mass += if a == b { mass } else { 0.0 };
        }
    }
    if annotated_mass > 0.0 {
        Ok(matching_mass / annotated_mass)
    } else {
        Err(MetricError::NoLabeledSpots)
    }
}
