//! One file for each suite.

mod accuracy;
mod alignment;
mod approximations;
mod cell_types;
mod cohort;
mod communities;
mod correction;
mod denoise;
mod gpu;
mod jobs;
mod layouts;
mod markers;
mod papers;
mod python;
mod readers;
mod robustness;
mod scale;
mod settings;
mod umap;

use crate::bench::Bench;

pub struct Suite {
    pub name: &'static str,
    pub description: &'static str,
    /// Whether a plain `cargo bench` runs it. Such a suite needs no data and no peer.
    pub is_quick: bool,
    pub run: fn(&mut Bench) -> anyhow::Result<()>,
}

pub const SUITES: &[Suite] = &[
    alignment::SUITE,
    cell_types::SUITE,
    cell_types::SCALE,
    cell_types::MAPPING,
    layouts::SUITE,
    layouts::SERIES,
    accuracy::SUITE,
    cohort::SUITE,
    communities::SUITE,
    correction::SUITE,
    correction::COHORTS,
    denoise::SUITE,
    gpu::SUITE,
    markers::SUITE,
    papers::SUITE,
    python::SUITE,
    readers::SUITE,
    robustness::SUITE,
    jobs::SUITE,
    scale::RARE_DOMAIN,
    scale::NETWORKS,
    approximations::BATCHES,
    approximations::SAMPLES,
    scale::BANKSY,
    settings::SUITE,
    umap::SUITE,
];
