//! Tail probabilities and multiple-testing correction.

/// `P(|Z| ≥ |z|)` for a standard normal `Z`.
pub fn compute_two_sided_normal_p(z: f64) -> f64 {
    libm::erfc(z.abs() / std::f64::consts::SQRT_2)
}

/// `P(X ≥ observed)` for the number `X` of successes in `draw_count` draws without replacement,
/// from a population of `population_size` with `success_count` successes.
pub fn compute_hypergeometric_tail(
    observed: usize,
    draw_count: usize,
    success_count: usize,
    population_size: usize,
) -> f64 {
    let log_factorial = |n: usize| libm::lgamma(n as f64 + 1.0);
    let log_choose = |n, k| log_factorial(n) - log_factorial(k) - log_factorial(n - k);
    if observed <= (draw_count + success_count).saturating_sub(population_size) {
        return 1.0;
    }
    let log_total = log_choose(population_size, draw_count);
    let compute_pmf = |k| {
        (log_choose(success_count, k) + log_choose(population_size - success_count, draw_count - k)
            - log_total)
            .exp()
    };
    (observed..=draw_count.min(success_count)).map(compute_pmf).sum::<f64>().min(1.0)
}

/// Benjamini–Hochberg adjusted p-values: the minimum of `p · test count / rank` over a value's rank
/// and all higher ranks.
pub fn adjust_benjamini_hochberg(p_values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<_> = p_values.iter().copied().zip(0usize..).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut adjusted, mut running_min) = (vec![1.0; sorted.len()], 1f64);
    for (rank, &(p, index)) in sorted.iter().enumerate().rev() {
        running_min = running_min.min(p * sorted.len() as f64 / (rank + 1) as f64);
        adjusted[index] = running_min;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_textbook_values() {
        assert!((compute_two_sided_normal_p(-1.959_964) - 0.05).abs() < 1e-7);
        // Fisher's lady tasting tea: three or four of the four cups right.
        assert!((compute_hypergeometric_tail(3, 4, 4, 8) - 17.0 / 70.0).abs() < 1e-12);
        assert_eq!(compute_hypergeometric_tail(1, 5, 4, 8), 1.0);
        assert_eq!(
            adjust_benjamini_hochberg(&[0.5, 0.125, 0.25, 0.125]),
            [0.5, 0.25, 1.0 / 3.0, 0.25]
        );
    }
}
