//! Ablations, and any other variant of a method.

use std::path::Path;

use serde_json::{Value, json};
use tissuegraph::io::{Needs, ReadOptions, Study};

use super::Suite;
use crate::bench::{Bench, compute_mean_and_sd};

pub const SUITE: Suite = Suite {
    name: "settings",
    description: "any --vary of a --method over seeds; by default the papers' ablations",
    is_quick: false,
    run,
};

const ABLATIONS: [(&str, &[&str]); 2] = [
    (
        "graphst",
        &[
            "",
            "contrast_weight=0",
            "symmetric=false",
            "neighbours=2",
            "neighbours=4",
            "neighbours=6",
            "neighbours=10",
        ],
    ),
    (
        "stcluster",
        &[
            "",
            "expression_weight=0",
            "adjacency_weight=0",
            "dec_weight=0",
            "contrast=false",
            "encoder=gcn",
            "encoder=linear",
        ],
    ),
];

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let section = bench.get_section_path();
    let mut methods = bench.options.method.clone();
    if methods.is_empty() {
        methods = ABLATIONS.map(|(method, _)| method.into()).into();
    }
    for method in methods {
        let mut variants = bench.options.vary.clone();
        if variants.is_empty() {
            let ablations = ABLATIONS
                .iter()
                .find(|ablations| ablations.0 == method)
                .map_or(&[""][..], |ablations| ablations.1);
            variants = ablations.iter().map(ToString::to_string).collect();
        }
        for variant in variants {
            let settings = format_set_options(&variant);
            let row = run_over_seeds(bench, &section, &format!("--method {method}{settings}"), 5)?;
            bench.add_row(row);
        }
    }
    Ok(())
}

/// The settings of a variant as the command's options, each after a space.
pub fn format_set_options(variant: &str) -> String {
    variant.split_whitespace().map(|setting| format!(" --set {setting}")).collect()
}

/// The row of `tissuegraph domains` with these options and the true count: mean ARI, median time and peak memory.
pub fn run_over_seeds(
    bench: &Bench,
    section: &Path,
    options: &str,
    default_seed_count: u64,
) -> anyhow::Result<Value> {
    let truth = &bench.options.truth;
    let count = count_true_domains(bench, section)?;
    let (mut scores, mut seconds, mut peak_mib) = (Vec::new(), Vec::new(), 0f64);
    for seed in 0..bench.options.seeds.unwrap_or(default_seed_count).max(1) {
        let command_line = format!(
            "domains -k {count} --seed {seed} --device {} -o out.h5ad --force {options}",
            bench.options.device
        );
        let run = bench.run_command(&command_line, &[&section, &"--truth", truth])?;
        scores.push(run.get_number("ari")?);
        seconds.push(run.seconds);
        peak_mib = peak_mib.max(run.peak_mib);
    }
    seconds.sort_by(f64::total_cmp);
    let (ari, sd) = compute_mean_and_sd(&scores);
    Ok(
        json!({ "options": options, "seeds": scores.len(), "ARI": ari, "SD": sd, "seconds": seconds[seconds.len() / 2], "peak MiB": peak_mib }),
    )
}

/// How many domains a section's annotation has.
pub fn count_true_domains(bench: &Bench, section: &Path) -> anyhow::Result<usize> {
    let study = Study::open(&[section], &ReadOptions::default(), Needs::TABLES)?;
    Ok(study
        .dataset()
        .spots()
        .labels(&bench.options.truth)?
        .into_owned()
        .remove_unused_categories()
        .names()
        .len())
}
