//! The median, in linear time.

/// The middle value, or the mean of the two middle values, as in NumPy and R. `None` if `values` is empty.
///
/// ```
/// use tissuegraph_data::median;
///
/// assert_eq!(median([9.0, 1.0, 4.0]), Some(4.0));
/// assert_eq!(median([9.0, 1.0, 4.0, 2.0]), Some(3.0));
/// assert_eq!(median([0.0; 0]), None);
/// ```
pub fn median(values: impl IntoIterator<Item = impl Into<f64>>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().map(Into::into).collect();
    let value_count = values.len();
    if value_count == 0 {
        return None;
    }
    let (lower_half, &mut middle, _) =
        values.select_nth_unstable_by(value_count / 2, f64::total_cmp);
    if value_count % 2 == 1 {
        return Some(middle);
    }
    lower_half.iter().copied().max_by(f64::total_cmp).map(|lower| lower.midpoint(middle))
}
