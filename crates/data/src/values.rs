//! Classification of the values of a matrix.

use rayon::prelude::*;

/// The narrowest class that contains a set of values. The variants are ordered from valid counts to invalid values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ValueKind {
    /// All values are non-negative integers.
    Integer,
    /// Some values are not integers.
    Fractional,
    /// Some values are negative.
    Negative,
    /// Some values are NaN or infinite.
    NotFinite,
}

impl ValueKind {
    /// Classifies `values` in parallel.
    ///
    /// ```
    /// use tissuegraph_data::ValueKind::{self, *};
    ///
    /// let kinds = [-0.0, 1e9, 0.5, -1.0, f32::NAN].map(|value| ValueKind::classify(&[3.0, value]));
    /// assert_eq!(kinds, [Integer, Integer, Fractional, Negative, NotFinite]);
    /// ```
    pub fn classify(values: &[f32]) -> Self {
        // Every `f32` of at least 2²³ is an integer, so adding 2²³ rounds a smaller value.
        const ROUNDING_OFFSET: f32 = 8_388_608.0;
        // A bit mask without early exit lets the loop vectorise.
        let compute_flags = |&value: &f32| {
            let is_fractional =
                ((value + ROUNDING_OFFSET) - ROUNDING_OFFSET != value) & (value < ROUNDING_OFFSET);
            u32::from(is_fractional)
                | u32::from(value < 0.0) << 1
                | u32::from(!value.is_finite()) << 2
        };
        let classify_chunk =
            |values: &[f32]| values.iter().map(compute_flags).fold(0, |mask, flags| mask | flags);
        match values.par_chunks(1 << 16).map(classify_chunk).max().unwrap_or(0) {
            0 => Self::Integer,
            1 => Self::Fractional,
            2 | 3 => Self::Negative,
            _ => Self::NotFinite,
        }
    }
}
