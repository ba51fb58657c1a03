//! Denoising, scored by count splitting.

use std::time::Instant;

use rand_distr::{Binomial, Distribution};
use serde_json::json;
use tissuegraph::Dataset;
use tissuegraph::data::{Seed, SparseMatrix, sparse};
use tissuegraph::ndarray::{Array2, ArrayView1};
use tissuegraph::preprocess::Features;
use tissuegraph::workflows::Setting;
use tissuegraph::workflows::denoise::{DenoiseMethod, DenoiseParams};

use super::Suite;
use crate::bench::Bench;

pub const SUITE: Suite = Suite {
    name: "denoise",
    description: "one half of the counts, denoised, against the other",
    is_quick: true,
    run,
};

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let section = tissuegraph::io::read(bench.get_section_path())?;
    for name in DenoiseMethod::NAMES {
        // The networks take minutes, so they run only when they are named.
        if !bench.is_selected(name)
            || (bench.options.method.is_empty() && *name != DenoiseMethod::NAMES[0])
        {
            continue;
        }
        for variant in std::iter::once(String::new()).chain(bench.options.vary.clone()) {
            let mut method = DenoiseMethod::from_name(name).unwrap_or_default();
            for setting in variant.split_whitespace() {
                method = setting.parse::<Setting>()?.apply(&method)?;
            }
            let CountSplitScores { genes, raw, denoised, seconds } =
                CountSplitScores::score(&section, method)?;
            bench.add_row(json!({ "method": format!("{name} {variant}").trim(), "genes": genes, "raw": raw, "denoised": denoised, "ratio": denoised / raw, "seconds": seconds }));
        }
    }
    Ok(())
}

/// The common genes' mean correlation between two halves of the counts, before and after denoising one.
pub struct CountSplitScores {
    genes: usize,
    raw: f64,
    pub denoised: f64,
    seconds: f64,
}

impl CountSplitScores {
    pub fn score(section: &Dataset, method: DenoiseMethod) -> anyhow::Result<Self> {
        let (counts, mut rng) = (section.counts(), Seed(0).rng("count splitting"));
        let mut training_counts = counts.clone();
        for count in training_counts.data_mut() {
            *count = Binomial::new(*count as u64, 0.5)?.sample(&mut rng) as f32;
        }
        let held_out = counts - &training_counts;
        let half = section.with_counts(training_counts, section.genes().clone())?;

        let start_time = Instant::now();
        let denoised = DenoiseParams::default().method(method).fit(&half)?;
        let seconds = start_time.elapsed().as_secs_f64();
        let log_normalize = |counts: &SparseMatrix| {
            Features { genes: denoised.genes.clone(), standard_deviations: None }
                .apply(counts)
                .to_dense()
        };
        let by_gene = sparse::transpose(counts);
        let is_common = |index: &usize| {
            10 * sparse::get_row(&by_gene, denoised.genes[*index]).0.len() >= counts.rows()
        };
        let (target, scored): (_, Vec<usize>) =
            (log_normalize(&held_out), (0..denoised.genes.len()).filter(is_common).collect());
        let score = |values: &Array2<f32>| {
            scored
                .iter()
                .map(|&index| compute_correlation(values.column(index), target.column(index)))
                .sum::<f64>()
                / scored.len() as f64
        };
        let (raw, denoised) =
            (score(&log_normalize(half.counts())), score(&denoised.values.into_owned()));
        Ok(Self { genes: scored.len(), raw, denoised, seconds })
    }
}

fn compute_correlation(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f64 {
    let [a, b] =
        [a, b].map(|values| values.mapv(f64::from) - f64::from(values.sum()) / values.len() as f64);
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt().max(1e-30)
}
