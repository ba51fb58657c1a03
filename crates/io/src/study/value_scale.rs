//! Infers whether normalised values are log-transformed, and inverts the transform.

use std::f32::consts::{LN_2, LN_10};

use rayon::prelude::*;
use tissuegraph_data::{SparseMatrix, sparse};

use crate::ValueScale;

/// The largest plausible log-expression value: about log₂ 10⁹.
const MAX_LOGARITHM: f32 = 30.0;
/// The maximum number of spots that are examined.
const MAX_EXAMINED_SPOTS: usize = 200;

/// How stored values relate to linear ones.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    Identity,
    /// `log(1 + x)`, with the natural logarithm of the base.
    Logarithm(f32),
}

impl From<ValueScale> for Transform {
    fn from(scale: ValueScale) -> Self {
        match scale {
            ValueScale::Counts | ValueScale::Linear => Self::Identity,
            ValueScale::Log1p => Self::Logarithm(1.0),
            ValueScale::Log2p1 => Self::Logarithm(LN_2),
        }
    }
}

impl Transform {
    fn invert(self, value: f32) -> f32 {
        match self {
            Self::Identity => value,
            Self::Logarithm(ln_base) => (value * ln_base).exp_m1(),
        }
    }
}

pub fn find_max_value(matrix: &SparseMatrix) -> f32 {
    let find_max = |values: &[f32]| values.iter().copied().fold(0.0, f32::max);
    matrix.data().par_chunks(1 << 16).map(find_max).reduce(|| 0.0, f32::max)
}

/// The spots with fractional values, if the other spots hold counts and among them `max_value`: samples of counts
/// were concatenated with normalised ones, so only these spots can hold logarithms.
pub fn list_normalized_spots(matrix: &SparseMatrix, max_value: f32) -> Option<Vec<usize>> {
    let get_values = |spot: usize| sparse::get_row(matrix, spot).1;
    let is_fractional = |&spot: &usize| get_values(spot).iter().any(|value| value.fract() != 0.0);
    let spots: Vec<_> = (0..matrix.rows()).into_par_iter().filter(is_fractional).collect();
    (!spots.par_iter().any(|&spot| get_values(spot).contains(&max_value))).then_some(spots)
}

/// Infers the transform of fractional values. `None` if they are ambiguous.
///
/// Under the inverse of the correct transform, the values are integers, or the second smallest value of a spot is an
/// integer multiple of the smallest, or all spots have the same total.
pub fn infer_transform(matrix: &SparseMatrix, max_value: f32) -> Option<Transform> {
    if max_value > MAX_LOGARITHM {
        return Some(Transform::Identity);
    }
    let spots: Vec<Vec<f32>> = (0..matrix.rows())
        .step_by(matrix.rows() / MAX_EXAMINED_SPOTS + 1)
        .map(|row| {
            sparse::get_row(matrix, row).1.iter().copied().filter(|&value| value > 0.0).collect()
        })
        .filter(|values: &Vec<_>| !values.is_empty())
        .collect();
    let [natural, binary, decimal] = [1.0, LN_2, LN_10].map(Transform::Logarithm);
    let transforms = [Transform::Identity, natural, binary, decimal];

    let find_smallest_two = |values: &Vec<f32>| {
        let min = values.iter().copied().reduce(f32::min)?;
        Some((min, values.iter().copied().filter(|&value| value > min).reduce(f32::min)?))
    };
    let pairs: Vec<_> = spots.iter().filter_map(find_smallest_two).collect();
    let has_integer_ratios = |transform: &Transform| {
        let ratios = pairs.iter().map(|pair| transform.invert(pair.1) / transform.invert(pair.0));
        let integer_ratios =
            ratios.filter(|ratio| *ratio > 1.5 && (ratio - ratio.round()).abs() < 5e-3);
        integer_ratios.count() * 2 > pairs.len()
    };
    // The tolerance admits values that a text file has rounded to two decimals.
    let has_equal_totals = |transform: &Transform| {
        let sum =
            |values: &Vec<f32>| values.iter().map(|&value| transform.invert(value)).sum::<f32>();
        spots.len() > 2 && {
            let first_total = sum(&spots[0]);
            spots.iter().all(|values| (sum(values) / first_total - 1.0).abs() < 5e-3)
        }
    };
    let has_integer_values = |transform: &Transform| {
        // Large values are integers within any relative tolerance, so at least one value must be small.
        let mut values = spots.iter().flatten().map(|&value| transform.invert(value));
        values.clone().any(|value| value < 100.0) && values.all(is_nearly_integer)
    };
    let tests: [&dyn Fn(&Transform) -> bool; 3] =
        [&has_integer_values, &has_integer_ratios, &has_equal_totals];
    tests.into_iter().find_map(|test| transforms.into_iter().find(test))
}

/// Whether a value is an integer, up to the rounding error of a logarithm.
fn is_nearly_integer(value: f32) -> bool {
    (value - value.round()).abs() <= 1e-5 * value
}

/// Inverts `log(1 + x)`. If all results are nearly integers, they are rounded.
pub fn invert_log1p(values: &mut [f32], ln_base: f32) {
    values.par_iter_mut().for_each(|value| *value = (*value * ln_base).exp_m1());
    if values.par_iter().all(|&value| is_nearly_integer(value)) {
        values.par_iter_mut().for_each(|value| *value = value.round());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_normalized(total: f32, transform_value: impl Fn(f32) -> f32 + Sync) -> SparseMatrix {
        sparse::from_rows((30, 40), |spot, entries| {
            let counts = (0..40).map(|gene| ((gene * gene + spot * gene) % (5 + spot % 7)) as f32);
            let depth: f32 = counts.clone().sum();
            entries.extend((0..).zip(counts.map(|count| transform_value(count / depth * total))));
        })
    }

    #[test]
    fn the_transform_is_inferred_or_ambiguous() {
        let infer = |matrix: SparseMatrix| infer_transform(&matrix, find_max_value(&matrix));
        assert_eq!(infer(create_normalized(50.0, |x| x)), Some(Transform::Identity));
        assert_eq!(infer(create_normalized(1e4, |x| x)), Some(Transform::Identity));
        assert_eq!(infer(create_normalized(1e4, f32::ln_1p)), Some(Transform::Logarithm(1.0)));
        assert_eq!(
            infer(create_normalized(1e6, |x| (1.0 + x).log2())),
            Some(Transform::Logarithm(LN_2))
        );
        assert_eq!(infer(create_normalized(50.0, f32::sqrt)), None);
    }

    #[test]
    fn inverted_log_counts_are_integers() {
        let mut values = [0.0, 1.0, 7.0, 1234.0].map(f32::ln_1p);
        invert_log1p(&mut values, 1.0);
        assert_eq!(values, [0.0, 1.0, 7.0, 1234.0]);
    }
}
