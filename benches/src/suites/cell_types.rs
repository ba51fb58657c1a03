//! Cell types against known proportions.

use std::path::{Path, PathBuf};

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Gamma, LogNormal};
use serde_json::json;
use tissuegraph::data::{Column, Rng, Seed, Table, sparse};
use tissuegraph::io::{OutputFile, Study};
use tissuegraph::ndarray::{Array1, Array2};
use tissuegraph::{Dataset, Labels};

use super::Suite;
use super::papers::GRAPHST_PACKAGES;
use crate::bench::{Bench, get_public_path};

pub const SUITE: Suite = Suite {
    name: "cell-types",
    description: "the default on seven pairs with known proportions, compared with flashdeconv",
    is_quick: false,
    run: score_known_pairs,
};

pub const SCALE: Suite = Suite {
    name: "many-spots",
    description: "the default on 100,000 simulated spots, compared with flashdeconv",
    is_quick: false,
    run: score_simulation,
};

pub const MAPPING: Suite = Suite {
    name: "mapping",
    description: "GraphST's mapping compared with the package",
    is_quick: false,
    run: measure_mapping,
};

/// Each data set, its reference, and whether GraphST's mapping runs on it.
const PAIRS: [(&str, &str, bool); 7] = [
    ("iss_heart", "reference", true),
    ("merfish_hypothalamus", "reference", true),
    ("seqfishplus_qukun4", "reference", false),
    ("starmap_qukun10", "reference", true),
    ("starmap_qukun10", "reference_scrna", false),
    ("starmap_sdeper", "reference", true),
    ("starmap_sdeper", "reference_scrna", false),
];

/// The section, the reference and the true proportions.
type Files = [PathBuf; 3];

fn list_files(directory: &Path, reference: &str) -> Files {
    ["spatial.h5ad", &format!("{reference}.h5ad"), "truth.csv"].map(|name| directory.join(name))
}

/// The mean correlation and RMSE over the types, the whole command's seconds, and its peak memory.
fn run_deconvolve(
    bench: &Bench,
    [section, reference, truth]: &Files,
    options: &str,
) -> anyhow::Result<[f64; 4]> {
    let command_line = format!("deconvolve --label cell_type -o out.h5ad --force {options}");
    let run = bench
        .run_command(&command_line, &[section, &"--reference", reference, &"--truth", truth])?;
    Ok([run.get_number("pcc")?, run.get_number("rmse")?, run.seconds, run.peak_mib])
}

/// As [`run_deconvolve`], but the seconds are those of its fit alone.
fn run_flashdeconv(bench: &Bench, [section, reference, truth]: &Files) -> anyhow::Result<[f64; 4]> {
    if bench.options.no_peers {
        return Ok([f64::NAN; 4]);
    }
    let run = bench.run_peer(
        "flashdeconv_types",
        &["anndata flashdeconv"],
        &[section, reference, truth],
    )?;
    Ok([run.get_number("pcc")?, run.get_number("rmse")?, run.get_number("seconds")?, run.peak_mib])
}

fn score_known_pairs(bench: &mut Bench) -> anyhow::Result<()> {
    let build_row = |name: &str, scores: &Array1<f64>| json!({ "set": name, "PCC": scores[0], "RMSE": scores[1], "flashdeconv PCC": scores[2], "flashdeconv RMSE": scores[3] });
    let mut sums = Array1::zeros(4);
    for (set, reference, _) in PAIRS {
        let files = list_files(&get_public_path("deconvolution")?.join(set), reference);
        let scores = Array1::from(
            [&run_deconvolve(bench, &files, "")?[..2], &run_flashdeconv(bench, &files)?[..2]]
                .concat(),
        );
        bench.add_row(build_row(&format!("{set}, {reference}"), &scores));
        sums += &scores;
    }
    bench.add_row(build_row("mean", &(sums / PAIRS.len() as f64)));
    Ok(())
}

fn measure_mapping(bench: &mut Bench) -> anyhow::Result<()> {
    /// The package's epochs take the same time, so this many per stage are timed and extrapolated to its 1,200.
    const TIMED_EPOCH_COUNT: &str = "30";
    for (set, reference, _) in PAIRS.into_iter().filter(|pair| pair.2) {
        let files = list_files(&get_public_path("deconvolution")?.join(set), reference);
        let [pcc, _, seconds, _] = run_deconvolve(
            bench,
            &files,
            &format!("--method graphst --device {}", bench.options.device),
        )?;
        let mut package_seconds = f64::NAN;
        if !bench.options.no_peers {
            let run = bench.run_peer(
                "graphst_mapping",
                &GRAPHST_PACKAGES,
                &[&files[0], &files[1], &TIMED_EPOCH_COUNT],
            )?;
            package_seconds = 1200.0 * run.get_number("seconds_per_epoch")?;
        }
        bench.add_row(json!({ "set": set, "PCC": pcc, "seconds": seconds, "package, scaled": package_seconds, "speed-up": package_seconds / seconds }));
    }
    Ok(())
}

fn score_simulation(bench: &mut Bench) -> anyhow::Result<()> {
    let files = list_files(&bench.get_scratch_path(""), "reference");
    write_simulation(&files)?;
    for (program, [pcc, rmse, seconds, peak_mib]) in [
        ("tissuegraph, whole command", run_deconvolve(bench, &files, "")?),
        ("flashdeconv, fit alone", run_flashdeconv(bench, &files)?),
    ] {
        bench.add_row(json!({ "program": program, "PCC": pcc, "RMSE": rmse, "seconds": seconds, "peak MiB": peak_mib }));
    }
    Ok(())
}

/// Simulates spots of 2 to 8 cells and 1,000 counts, with sinusoidal cell type abundances and a platform effect per
/// gene, and 100 overdispersed reference cells of each type.
fn write_simulation([section, reference, truth]: &Files) -> anyhow::Result<()> {
    const SPOT_COUNT: usize = 100_000;
    const GENE_COUNT: usize = 2000;
    const CELL_TYPE_COUNT: usize = 20;
    let mut rng = Seed(0).rng("cell types");
    let sample_log_normal = |rng: &mut Rng, sigma| {
        LogNormal::new(0.0, sigma).map(|distribution| rng.sample::<f64, _>(distribution))
    };
    let (mut profiles, mut factors) =
        (Array2::zeros((CELL_TYPE_COUNT, GENE_COUNT)), Array1::zeros(GENE_COUNT));
    for (mut levels, factor) in profiles.columns_mut().into_iter().zip(&mut factors) {
        let base = sample_log_normal(&mut rng, 1.2)?;
        *factor = sample_log_normal(&mut rng, 0.4)?;
        for level in &mut levels {
            *level = base
                * sample_log_normal(&mut rng, 0.3)?
                * if rng.random_bool(0.03) { 6.0 } else { 1.0 };
        }
    }
    let create_sampler = |weights: Array1<f64>| WeightedAliasIndex::new(weights.to_vec());
    let genes = Table::new((0..GENE_COUNT).map(|gene| format!("gene{gene}")).collect());
    let write =
        |dataset, path| Study::from_dataset(dataset).write(&OutputFile::new(path, true, &[])?);

    let (type_codes, noise) = (
        Vec::from_iter((0..100 * CELL_TYPE_COUNT as u32).map(|cell| cell / 100)),
        Gamma::new(4.0, 0.25)?,
    );
    let cell = |&cell_type: &u32| {
        create_sampler(profiles.row(cell_type as usize).mapv(|level| level * rng.sample(noise)))
    };
    let cells = type_codes.iter().map(cell).collect::<Result<Vec<_>, _>>()?;
    let counts =
        sample_counts((cells.len(), GENE_COUNT), 2000, |cell, rng| rng.sample(&cells[cell]));
    let mut table = Table::with_index_names(cells.len());
    let names = type_codes.iter().map(|cell_type| Some(format!("type{cell_type}")));
    table.insert("cell_type", Column::Labels(Labels::from_names(names)))?;
    write(Dataset::with_tables(counts, table, genes.clone())?, reference)?;

    let positions = Array2::from_shape_fn((SPOT_COUNT, 2), |(spot, axis)| {
        [spot % 317, spot / 317][axis] as f64
    });
    let wave_vectors =
        Array2::from_shape_simple_fn((2, CELL_TYPE_COUNT), || rng.random_range(-0.14..0.14));
    let mut members = Vec::new();
    for phases in positions.dot(&wave_vectors).rows() {
        let local_sampler = create_sampler((phases.sin() * 1.5).exp())?;
        members
            .push(Vec::from_iter((0..rng.random_range(2..=8)).map(|_| rng.sample(&local_sampler))));
    }
    let types = profiles
        .rows()
        .into_iter()
        .map(|levels| create_sampler(&levels * &factors))
        .collect::<Result<Vec<_>, _>>()?;
    let counts = sample_counts((SPOT_COUNT, GENE_COUNT), 1000, |spot, rng| {
        let cell_type = members[spot][rng.random_range(0..members[spot].len())];
        rng.sample(&types[cell_type])
    });
    write(
        Dataset::with_tables(counts, Table::with_index_names(SPOT_COUNT), genes)?
            .with_positions(positions)?,
        section,
    )?;

    let mut text = (0..CELL_TYPE_COUNT)
        .fold("barcode".to_owned(), |line, cell_type| format!("{line},type{cell_type}"));
    for (spot, cells) in members.iter().enumerate() {
        let fraction = |cell_type| {
            cells.iter().filter(|&&cell| cell == cell_type).count() as f64 / cells.len() as f64
        };
        text += &(0..CELL_TYPE_COUNT)
            .fold(format!("\n{spot}"), |line, cell_type| format!("{line},{}", fraction(cell_type)));
    }
    Ok(std::fs::write(truth, text)?)
}

/// Rows of `depth` counts, whose genes `sample_gene` draws.
fn sample_counts(
    shape: (usize, usize),
    depth: usize,
    sample_gene: impl Fn(usize, &mut Rng) -> usize + Sync,
) -> sparse::SparseMatrix {
    sparse::from_rows(shape, |row, entries| {
        let (mut rng, mut counts) = (Seed(row as u64).rng("counts"), vec![0.0; shape.1]);
        (0..depth).for_each(|_| counts[sample_gene(row, &mut rng)] += 1.0);
        entries.extend((0..).zip(counts).filter(|entry| entry.1 > 0.0));
    })
}
