//! Tick positions and labels for an axis or a colour bar.

/// About `count` round values from `low` to `high`, with their labels.
pub(super) fn compute_ticks([low, high]: [f64; 2], count: usize) -> Vec<(f64, String)> {
    let raw_step = (high - low) / count as f64;
    if !raw_step.is_normal() || raw_step < 0.0 {
        return Vec::new();
    }
    let power = 10f64.powf(raw_step.log10().floor());
    let multiple = [1.0, 2.0, 5.0].into_iter().find(|multiple| multiple * power * 1.5 >= raw_step);
    let step = multiple.unwrap_or(10.0) * power;
    let decimals = (-(step * 1.001).log10().floor()) as usize;
    let [first, last] = [(low / step - 1e-4).ceil(), (high / step + 1e-4).floor()];
    let label = |value: f64| match (1e-5..1e7).contains(&step) || value == 0.0 {
        true => format!("{value:.*}", if value == 0.0 { 0 } else { decimals }),
        false => format!("{:e}", value as f32),
    };
    let values = (first as i64..=last as i64).map(|index| index as f64 * step);
    values.map(|value| (value, label(value).replace('-', "−"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_inside_the_range() {
        let labels =
            |range| compute_ticks(range, 4).into_iter().map(|tick| tick.1).collect::<Vec<_>>();
        assert_eq!(labels([-0.13, 0.3]), ["−0.1", "0", "0.1", "0.2", "0.3"]);
        assert_eq!(labels([120.0, 9000.0]), ["2000", "4000", "6000", "8000"]);
        assert!(labels([1.0, 1.0]).is_empty());
    }
}
