//! LOESS: local quadratic regression, interpolated between knots (Cleveland, Grosse and Shyu 1992).

use std::fmt;

use rayon::prelude::*;

const SPAN_TENTHS: usize = 3;

/// The mean–variance model that replaced the default LOESS fit, which is singular if too many genes have the same mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fallback {
    /// LOESS with this larger span.
    Span(f64),
    /// Linear regression.
    Line,
}

impl fmt::Display for Fallback {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "many genes have the same mean count, so gene selection fitted the mean–variance trend "
        )?;
        match self {
            Self::Span(span) => {
                write!(formatter, "by LOESS with span {span} instead of 0.{SPAN_TENTHS}")
            }
            Self::Line => write!(formatter, "by linear regression instead of LOESS"),
        }
    }
}

/// The fitted value at each of the `(x, y)` points.
pub(crate) fn fit_loess(points: &[(f64, f64)]) -> (Vec<f64>, Option<Fallback>) {
    let mut sorted = points.to_vec();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    for tenths in SPAN_TENTHS..=10 {
        let span = tenths as f64 / 10.0;
        if let Some(knots) = fit_knots(&sorted, span) {
            let fitted = points.iter().map(|point| interpolate(&knots, point.0)).collect();
            return (fitted, (tenths > SPAN_TENTHS).then_some(Fallback::Span(span)));
        }
    }
    (fit_line(points), Some(Fallback::Line))
}

struct Knot {
    x: f64,
    value: f64,
    slope: f64,
}

fn fit_knots(sorted: &[(f64, f64)], span: f64) -> Option<Vec<Knot>> {
    let (first, last) = (sorted.first()?.0, sorted.last()?.0);
    let margin = 0.005 * (last - first);
    let bounds = (first - margin, last + margin);
    let point_count = sorted.len() as f64;
    let mut knot_positions = vec![bounds.0];
    collect_knots(sorted, bounds, (point_count * span * 0.2) as usize, &mut knot_positions);
    knot_positions.push(bounds.1);
    let window_size = sorted.len().min((point_count * span + 1e-5) as usize);
    knot_positions.par_iter().map(|&x| fit_knot(sorted, x, window_size)).collect()
}

/// Recursively splits the points between two knots near the median, at a change of x, until each cell has at most
/// `max_cell_size` points.
fn collect_knots(
    sorted: &[(f64, f64)],
    bounds: (f64, f64),
    max_cell_size: usize,
    knot_positions: &mut Vec<f64>,
) {
    if sorted.len() <= max_cell_size.max(1) {
        return;
    }
    let middle = (sorted.len() - 1) / 2;
    let indices_from_middle = (0isize..)
        .flat_map(|step| [-step, step + 1])
        .map(|offset| middle.checked_add_signed(offset));
    let mut split_candidates =
        indices_from_middle.map_while(|index| index.filter(|index| index + 1 < sorted.len()));
    let split_index =
        split_candidates.find(|&index| sorted[index].0 != sorted[index + 1].0).unwrap_or(middle);
    let x = sorted[split_index].0;
    if x != bounds.0 && x != bounds.1 {
        collect_knots(&sorted[..=split_index], (bounds.0, x), max_cell_size, knot_positions);
        knot_positions.push(x);
        collect_knots(&sorted[split_index + 1..], (x, bounds.1), max_cell_size, knot_positions);
    }
}

/// Tricube-weighted least squares on the `window_size` points nearest to `x`; `None` if the system is singular.
fn fit_knot(sorted: &[(f64, f64)], x: f64, window_size: usize) -> Option<Knot> {
    let mut distances: Vec<f64> = sorted.iter().map(|point| (point.0 - x).abs()).collect();
    let radius = *distances.select_nth_unstable_by(window_size.checked_sub(1)?, f64::total_cmp).1;
    let window_points: Vec<_> =
        sorted.iter().filter(|point| (point.0 - x).abs() < radius).collect();
    window_points.chunk_by(|a, b| a.0 == b.0).nth(2)?;

    // A polynomial basis in t that is orthogonal under the weights avoids solving a linear system: 1, t − a, and (t −
    // b)(t − a) − c.
    let weighted: Vec<_> = window_points
        .iter()
        .map(|&&(point_x, y)| {
            let t = (point_x - x) / radius;
            (t, y, (1.0 - t.abs().powi(3)).powi(3))
        })
        .collect();
    let sum_weighted = |term: &dyn Fn(f64, f64) -> f64| {
        weighted.iter().map(|&(t, y, weight)| weight * term(t, y)).sum::<f64>()
    };
    let total_weight = sum_weighted(&|_, _| 1.0);
    let a = sum_weighted(&|t, _| t) / total_weight;
    let linear_norm = sum_weighted(&|t, _| (t - a).powi(2));
    let (b, c) =
        (sum_weighted(&|t, _| t * (t - a).powi(2)) / linear_norm, linear_norm / total_weight);
    let quadratic = |t: f64| (t - b) * (t - a) - c;
    let intercept = sum_weighted(&|_, y| y) / total_weight;
    let linear_coefficient = sum_weighted(&|t, y| (y - intercept) * (t - a)) / linear_norm;
    let quadratic_coefficient =
        sum_weighted(&|t, y| (y - intercept - linear_coefficient * (t - a)) * quadratic(t))
            / sum_weighted(&|t, _| quadratic(t).powi(2));
    let knot = Knot {
        x,
        value: intercept - linear_coefficient * a + quadratic_coefficient * quadratic(0.0),
        slope: (linear_coefficient - quadratic_coefficient * (a + b)) / radius,
    };
    (knot.value.is_finite() && knot.slope.is_finite()).then_some(knot)
}

/// Cubic Hermite interpolation between the two knots that enclose `x`.
fn interpolate(knots: &[Knot], x: f64) -> f64 {
    let right_index = knots.partition_point(|knot| knot.x < x).clamp(1, knots.len() - 1);
    let (left, right) = (&knots[right_index - 1], &knots[right_index]);
    let width = right.x - left.x;
    let s = (x - left.x) / width;
    (1.0 - s).powi(2) * ((1.0 + 2.0 * s) * left.value + width * s * left.slope)
        + s * s * ((3.0 - 2.0 * s) * right.value - width * (1.0 - s) * right.slope)
}

fn fit_line(points: &[(f64, f64)]) -> Vec<f64> {
    let compute_mean = |term: &dyn Fn(&(f64, f64)) -> f64| {
        points.iter().map(term).sum::<f64>() / points.len() as f64
    };
    let (x, y) = (compute_mean(&|point| point.0), compute_mean(&|point| point.1));
    let variance = compute_mean(&|point| (point.0 - x).powi(2));
    let slope = if variance > 1e-24 {
        compute_mean(&|point| (point.0 - x) * (point.1 - y)) / variance
    } else {
        0.0
    };
    points.iter().map(|point| y + slope * (point.0 - x)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_ties_increase_the_span_and_a_parabola_is_fitted_exactly() {
        let points: Vec<_> = (0..200)
            .map(|index| f64::from((index - 90).max(0)) / 50.0)
            .map(|x| (x, x * x))
            .collect();
        let (fitted, fallback) = fit_loess(&points);
        assert!(matches!(fallback, Some(Fallback::Span(_))));
        assert!(fitted.iter().zip(&points).all(|(fitted, point)| (fitted - point.1).abs() < 1e-9));
    }

    #[test]
    fn too_few_distinct_means_fall_back_to_linear_regression() {
        assert_eq!(fit_loess(&[(0.0, 1.0), (0.0, 3.0), (1.0, 5.0)]).1, Some(Fallback::Line));
        assert_eq!(fit_loess(&[(2.0, 1.0), (2.0, 3.0)]).0, [2.0, 2.0]);
        assert!(fit_loess(&[]).0.is_empty());
    }
}
