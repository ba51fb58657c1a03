//! The correction between batches. Everything runs through the command, so `TISSUEGRAPH_BIN` compares releases.

use std::path::PathBuf;

use serde_json::json;
use tissuegraph::Dataset;
use tissuegraph::io::{Needs, OutputFile, ReadOptions, Study};
use tissuegraph_fixtures::{add_gene_factors, get_fixture_path, split_into_samples};

use super::Suite;
use super::settings::count_true_domains;
use crate::bench::{Bench, get_public_path};
use crate::simulator::{DOMAIN_COUNT, PANEL};

pub const SUITE: Suite = Suite {
    name: "correction",
    description: "cores, cut sections and pairs, as they are and with gene factors, compared with --batch-key none",
    is_quick: false,
    run: score_studies,
};

pub const COHORTS: Suite = Suite {
    name: "many-samples",
    description: "eight HER2 patients, and the cost of correcting 200 samples",
    is_quick: false,
    run: score_cohorts,
};

fn read_study(paths: &[PathBuf]) -> anyhow::Result<Dataset> {
    Ok(Study::open(paths, &ReadOptions::default(), Needs::SPATIAL)?.dataset().clone())
}

fn read_public_study(names: &[&str]) -> anyhow::Result<Dataset> {
    let paths = names.iter().map(|name| get_public_path(&format!("domains/{name}.h5ad")));
    read_study(&paths.collect::<anyhow::Result<Vec<_>>>()?)
}

fn score_studies(bench: &mut Bench) -> anyhow::Result<()> {
    let studies = [
        (
            "single-domain cores",
            read_study(&[get_fixture_path("samples/single_domain_cores.h5ad")])?,
        ),
        (
            "half-and-half cores",
            read_study(&[get_fixture_path("samples/half_and_half_cores.h5ad")])?,
        ),
        ("MERFISH, 4 x 4", split_into_samples(&read_public_study(&["merfish_hypo_04"])?, 4)),
        ("osmFISH, 4 x 4", split_into_samples(&read_public_study(&["osmfish"])?, 4)),
        ("DLPFC, 4 x 4", split_into_samples(&read_public_study(&["dlpfc_151673"])?, 4)),
        ("DLPFC pair", read_public_study(&["dlpfc_151673", "dlpfc_151674"])?),
        ("MERFISH pair", read_public_study(&["merfish_hypo_04", "merfish_hypo_14"])?),
    ];
    let input = bench.get_scratch_path("in.h5ad");
    for (name, study) in studies {
        for seed in std::iter::once(None).chain((0..bench.options.seeds.unwrap_or(3)).map(Some)) {
            let study =
                seed.map_or_else(|| study.clone(), |seed| add_gene_factors(&study, 0.4, seed));
            Study::from_dataset(study).write(&OutputFile::new(&input, true, &[])?)?;
            let mut row = json!({ "study": name, "factors' seed": seed });
            compare_batch_keys(
                bench,
                std::slice::from_ref(&input),
                count_true_domains(bench, &input)?,
                &mut row,
            )?;
            bench.add_row(row);
        }
    }
    Ok(())
}

fn score_cohorts(bench: &mut Bench) -> anyhow::Result<()> {
    let labelled = ["A1", "G2", "H1"].map(|name| format!("domains/her2st_{name}.h5ad"));
    let unlabelled =
        ["B2", "C2", "D2", "E2", "F2"].map(|name| format!("tissues/cohorts/her2st_{name}.h5ad"));
    let patients = labelled
        .iter()
        .chain(&unlabelled)
        .map(|name| get_public_path(name))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let simulate = |sample| {
        let path = bench.get_scratch_path(&format!("sample{sample}.h5ad"));
        PANEL.write(1000, sample, &path).map(|()| path)
    };
    let samples = (0..200).map(simulate).collect::<anyhow::Result<Vec<_>>>()?;
    for (name, inputs, count) in
        [("8 HER2 patients", patients, 6), ("200 samples of 1,000 cells", samples, DOMAIN_COUNT)]
    {
        let mut row = json!({ "study": name });
        compare_batch_keys(bench, &inputs, count, &mut row)?;
        bench.add_row(row);
    }
    Ok(())
}

/// Adds the scores and the CPU time of the default and of `--batch-key none` to `row`.
fn compare_batch_keys(
    bench: &Bench,
    inputs: &[PathBuf],
    count: usize,
    row: &mut serde_json::Value,
) -> anyhow::Result<()> {
    for (suffix, option) in [("", ""), (", none", "--batch-key none")] {
        let command_line = format!(
            "domains -k {count} --truth {} -o out.h5ad --force {option}",
            bench.options.truth
        );
        let run = bench
            .run_command(&command_line, &Vec::from_iter(inputs.iter().map(|path| path as _)))?;
        row[format!("ARI{suffix}")] = run.json["ari"].clone();
        row[format!("iLISI{suffix}")] = run.json["ilisi"]["median"].clone();
        row[format!("CPU s{suffix}")] = json!(run.cpu_seconds);
    }
    Ok(())
}
