//! UMAP's low-dimensional similarity curve, and its gradients.

use tissuegraph_linalg::simd;

/// UMAP's similarity of two points at distance `d`: `1 / (1 + a · d²ᵇ)`.
#[derive(Clone, Copy, Debug)]
pub struct SimilarityCurve {
    a: f32,
    b: f32,
}

impl SimilarityCurve {
    /// The least-squares fit, by Gauss–Newton steps, to a similarity that is 1 up to `min_dist` and decays
    /// exponentially beyond.
    pub fn fit(min_dist: f32) -> Self {
        // Fitted as log a, which keeps a positive.
        let (mut log_a, mut b) = (0f32, 1f32);
        for _ in 0..50 {
            // The normal equations: the entries of JᵀJ, then of Jᵀ times the residuals.
            let [mut aa, mut ab, mut bb, mut ae, mut be] = [0f32; 5];
            for distance in (1..300).map(|step| step as f32 * 3.0 / 299.0) {
                let similarity = 1.0 / (1.0 + (log_a + 2.0 * b * distance.ln()).exp());
                let residual = (min_dist - distance).exp().min(1.0) - similarity;
                let derivative_a = -similarity * (1.0 - similarity);
                let derivative_b = derivative_a * 2.0 * distance.ln();
                (aa, ab, bb) = (
                    aa + derivative_a * derivative_a,
                    ab + derivative_a * derivative_b,
                    bb + derivative_b * derivative_b,
                );
                (ae, be) = (ae + derivative_a * residual, be + derivative_b * residual);
            }
            log_a += (bb * ae - ab * be) / (aa * bb - ab * ab);
            b += (aa * be - ab * ae) / (aa * bb - ab * ab);
        }
        Self { a: log_a.exp(), b }
    }

    /// The gradient of `log similarity`, as a multiple of the offset whose squared length is given.
    #[inline(always)]
    pub fn compute_attraction(self, squared_distance: f32) -> f32 {
        let scaled = self.a * approximate_powf(squared_distance, self.b);
        -2.0 * self.b * scaled / ((squared_distance + 1e-12) * (1.0 + scaled))
    }

    /// The gradient of `log(1 − similarity)`, in the same form.
    #[inline(always)]
    pub fn compute_repulsion(self, squared_distance: f32) -> f32 {
        2.0 * self.b
            / ((squared_distance + 1e-3)
                * (1.0 + self.a * approximate_powf(squared_distance, self.b)))
    }
}

/// `baseᵉˣᵖᵒⁿᵉⁿᵗ` to about three digits, without a branch or a call.
#[inline(always)]
fn approximate_powf(base: f32, exponent: f32) -> f32 {
    let bits = (base + 1e-20).to_bits();
    let (binary_exponent, mantissa) =
        ((bits >> 23) as i32 - 127, f32::from_bits(bits & 0x7f_ffff | 0x3f80_0000) - 1.0);
    let log2 =
        binary_exponent as f32 + mantissa * (1.423_1 + mantissa * (-0.587_8 + mantissa * 0.165_6));
    simd::exp(exponent * std::f32::consts::LN_2 * log2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_match_umap_learn() {
        for (min_dist, a, b) in [(0.1, 1.577, 0.895), (0.5, 0.583, 1.334), (1.0, 0.115, 1.929)] {
            let curve = SimilarityCurve::fit(min_dist);
            assert!((curve.a - a).abs() < 2e-3 && (curve.b - b).abs() < 2e-3, "{curve:?}");
        }
    }

    #[test]
    fn approximate_powf_has_three_correct_digits() {
        for base in (1..4000).map(|step| step as f32 / 100.0) {
            assert!((approximate_powf(base, 1.3) / base.powf(1.3) - 1.0).abs() < 2e-3);
        }
    }
}
