//! Building blocks for loops that the compiler vectorises.
//!
//! Wrap the loop in [`vectorized!`](crate::vectorized). The functions here are branch-free and always inlined, so they
//! are compiled for the instruction set of the calling loop.

#[doc(hidden)]
pub use fearless_simd;

/// Evaluates an expression with the widest SIMD instruction set that the CPU supports. Functions that it calls benefit
/// only if they are inlined.
///
/// ```
/// use tissuegraph_linalg::{simd, vectorized};
///
/// let mut values = [0.0; 100];
/// vectorized!(values.iter_mut().for_each(|value| *value = simd::exp(*value)));
/// assert_eq!(values, [1.0; 100]);
/// ```
#[macro_export]
macro_rules! vectorized {
    ($body:expr) => {
        $crate::simd::fearless_simd::dispatch!($crate::simd::fearless_simd::Level::new(), _simd => $body)
    };
}

const LANES: usize = 16;

/// `eˣ` with a relative error below 3 · 10⁻⁷. The argument is clamped to ±87, so the result is
/// never infinite or subnormal.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits of the mantissa.
    const ROUNDING_OFFSET: f32 = 12_582_912.0;
    // ln 2 as a sum of two terms. The first has so few significant bits that its product with k is exact.
    const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDING_OFFSET;
    let k = shifted - ROUNDING_OFFSET;
    let r = x - k * LN_2.0 - k * LN_2.1;
    let series = 1.0
        + r * (1.0
            + r * (0.499_992_3 + r * (0.166_671_14 + r * (0.041_890_11 + r * 0.008_312_525))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// `ln(1 + x)` for finite `x ≥ 0`, with a relative error below 4 · 10⁻⁷.
#[inline(always)]
pub fn ln_1p(x: f32) -> f32 {
    // 1 + x = 2ᵏ m with m from √½ to √2, and ln m = 2 artanh((m − 1) / (m + 1)).
    let bits = (1.0 + x).to_bits();
    let k = bits.wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) >> 23;
    // If k is 0, x retains the low-order bits that are rounded off in 1 + x.
    let fraction = if k == 0 { x } else { f32::from_bits(bits.wrapping_sub(k << 23)) - 1.0 };
    let s = fraction / (2.0 + fraction);
    let s2 = s * s;
    let series = 2.0 + s2 * (2.0 / 3.0 + s2 * (0.4 + s2 * (2.0 / 7.0 + s2 * (2.0 / 9.0))));
    k as i32 as f32 * std::f32::consts::LN_2 + s * series
}

/// Prefetches `values` into the cache, for a loop that reads them next.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.chunks((64 / size_of::<T>().max(1)).max(1)) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 has SSE, and a prefetch has no observable effect.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}

/// `Σ term(aᵢ, bᵢ)` over the shorter length, in an order that is the same for every instruction set.
#[inline(always)]
pub fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let length = a.len().min(b.len());
    let (a, a_remainder) = a[..length].as_chunks::<LANES>();
    let (b, b_remainder) = b[..length].as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    let mut total = sum_lanes(lanes);
    for (&a, &b) in a_remainder.iter().zip(b_remainder) {
        total += term(a, b);
    }
    total
}

/// Not inlined: the horizontal sum would make the compiler split the lanes into narrower vectors.
#[inline(never)]
fn sum_lanes(lanes: [f32; LANES]) -> f32 {
    let sum_quarter =
        |lane: usize| (lanes[lane] + lanes[lane + 4]) + (lanes[lane + 8] + lanes[lane + 12]);
    (sum_quarter(0) + sum_quarter(2)) + (sum_quarter(1) + sum_quarter(3))
}

/// `Σ aᵢ`.
#[inline(always)]
pub fn sum(a: &[f32]) -> f32 {
    sum_pairs(a, a, |a, _| a)
}

/// `Σ aᵢ bᵢ`.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

/// `Σ (aᵢ − bᵢ)²`.
#[inline(always)]
pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate_over_its_range() {
        for step in -86_000..86_000 {
            let x = step as f32 / 1000.0;
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 3e-7, "exp({x}) has relative error {error:e}");
        }
        assert!(exp(-1e9).is_normal() && exp(1e9).is_normal());
    }

    #[test]
    fn ln_1p_is_accurate_over_its_range() {
        for x in (-60_000..60_000).map(|step| (step as f32 / 1000.0).exp()) {
            let error = f64::from(ln_1p(x)) / f64::from(x).ln_1p() - 1.0;
            assert!(error.abs() < 4e-7, "ln_1p({x}) has relative error {error:e}");
        }
        assert_eq!(ln_1p(0.0), 0.0);
    }

    #[test]
    fn sums_include_the_remainder() {
        let values: Vec<f32> = (1..=37).map(|value| value as f32).collect();
        assert_eq!(vectorized!(sum(&values)), 703.0);
        assert_eq!(vectorized!(dot(&values, &values)), 17_575.0);
    }
}
