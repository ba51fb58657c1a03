//! Each approximation for large sections, compared with the exact computation at a size where both can run.

use anyhow::Context;
use serde_json::json;
use tissuegraph::align::PasteParams;
use tissuegraph::clustering::{ClusterMethod, ClusterParams, build_fuzzy_graph, leiden};
use tissuegraph::data::{Layout, Seed};
use tissuegraph::linalg::{Neighbors, matmul};
use tissuegraph::metrics::{Agreement, ilisi, ilisi_of_sample, silhouette};
use tissuegraph::models::denoise::CountDenoiserParams;
use tissuegraph::models::parcel::ParcelParams;
use tissuegraph::ndarray::{Array2, ArrayView2, Axis, array, s};
use tissuegraph::workflows::align::AlignMethod;
use tissuegraph::workflows::denoise::DenoiseMethod;
use tissuegraph::{Dataset, Domains, Labels};

use super::Suite;
use super::denoise::CountSplitScores;
use super::scale::compare_options;
use super::settings::format_set_options;
use crate::bench::{Bench, compute_mean_and_sd};
use crate::simulator::{DOMAIN_COUNT, PANEL, WHOLE_TRANSCRIPTOME};

pub const BATCHES: Suite = Suite {
    name: "batches",
    description: "the networks on mini-batches compared with their exact training",
    is_quick: false,
    run: compare_mini_batches,
};
pub const SAMPLES: Suite = Suite {
    name: "samples",
    description: "each stage that samples or approximates compared with its exact form",
    is_quick: false,
    run: compare_approximations,
};

/// Trains each network with mini-batches and with the full batch. The settings of `--vary` apply to both.
fn compare_mini_batches(bench: &mut Bench) -> anyhow::Result<()> {
    let settings = format_set_options(&bench.options.vary.join(" "));
    let cases = [
        ("graphst", PANEL, 20_000),
        ("graphst", WHOLE_TRANSCRIPTOME, 40_000),
        ("stcluster", PANEL, 8200),
    ];
    for (method, assay, spot_count) in cases {
        let options = format!("--method {method}{settings}");
        let exact = format!("{options} --set batch=1000000");
        compare_options(bench, (assay, spot_count), 3, &[(method, &options), (method, &exact)])?;
    }
    Ok(())
}

/// One stage's score on a section: approximate, then exact.
type Stage<'a> = &'a dyn Fn(&Dataset, Seed) -> anyhow::Result<[f64; 2]>;

fn compare_approximations(bench: &mut Bench) -> anyhow::Result<()> {
    let stages: [(&str, &str, usize, Stage); 6] = [
        ("parcel", "ARI", 300_000, &score_parcel),
        ("neighbours", "ARI of Leiden", 60_000, &score_neighbors),
        ("silhouette", "silhouette", 40_000, &score_silhouette),
        ("ilisi", "median iLISI", 60_000, &score_ilisi),
        ("denoiser", "correlation with held-out counts", 150_000, &score_denoiser),
        ("paste", "agreement", 12_000, &score_paste),
    ];
    for (name, score, spot_count, stage) in stages {
        add_stage_row(bench, name, score, spot_count, stage)?;
    }
    use ClusterMethod::*;
    for method in [Consensus, Mclust, Kmeans, Dec, Louvain, Leiden] {
        let name = format!("{method:?}").to_lowercase();
        let stage = |section: &Dataset, seed| score_clustering(method, section, seed);
        add_stage_row(bench, &name, "ARI", method.default_sample_size() * 5 / 2, &stage)?;
    }
    Ok(())
}

/// Each seed also simulates a different tissue.
fn add_stage_row(
    bench: &mut Bench,
    name: &str,
    score: &str,
    spot_count: usize,
    stage: Stage,
) -> anyhow::Result<()> {
    if !bench.is_selected(name) {
        return Ok(());
    }
    let run =
        |seed| stage(&PANEL.with_tissue_seed(seed).simulate_section(spot_count, 0)?, Seed(seed));
    let pairs: Vec<[f64; 2]> =
        (0..bench.options.seeds.unwrap_or(3)).map(run).collect::<Result<_, _>>()?;
    let summarize_seeds =
        |value: fn(&[f64; 2]) -> f64| compute_mean_and_sd(&Vec::from_iter(pairs.iter().map(value)));
    let (difference, sd) = summarize_seeds(|pair| pair[0] - pair[1]);
    bench.add_row(json!({
        "stage": name,
        "spots": spot_count,
        "score": score,
        "approximate": summarize_seeds(|pair| pair[0]).0,
        "exact": summarize_seeds(|pair| pair[1]).0,
        "difference": difference,
        "SE of the difference": sd / (pairs.len() as f64).sqrt(),
    }));
    Ok(())
}

fn compute_ari(section: &Dataset, predicted: &Labels) -> anyhow::Result<f64> {
    Ok(Agreement::between(&*section.spots().labels("label")?, predicted)?.ari)
}

fn compute_embedding(section: &Dataset) -> anyhow::Result<Array2<f32>> {
    Ok(ParcelParams::default().fit(section, &tissuegraph::data::Context::default())?.1)
}

fn score_parcel(section: &Dataset, seed: Seed) -> anyhow::Result<[f64; 2]> {
    let score = |method: ParcelParams| {
        let params = Domains::params().method(method).count(DOMAIN_COUNT);
        compute_ari(
            section,
            params.fit_with(section, &tissuegraph::Context::default().seed(seed))?.labels(),
        )
    };
    let exact = ParcelParams::default().sample_size(section.spot_count());
    Ok([score(ParcelParams::default())?, score(exact)?])
}

fn score_clustering(
    method: ClusterMethod,
    section: &Dataset,
    seed: Seed,
) -> anyhow::Result<[f64; 2]> {
    let points = compute_embedding(section)?;
    let score = |sample_size| {
        let params =
            ClusterParams::default().method(method).count(DOMAIN_COUNT).sample_size(sample_size);
        let context = tissuegraph::data::Context::default().seed(seed);
        compute_ari(section, &Labels::from_clusters(&params.fit(points.view(), &context)?.labels))
    };
    Ok([score(method.default_sample_size())?, score(points.nrows())?])
}

fn score_neighbors(section: &Dataset, seed: Seed) -> anyhow::Result<[f64; 2]> {
    let points = compute_embedding(section)?;
    let score = |neighbors| {
        compute_ari(
            section,
            &Labels::from_clusters(&leiden(&build_fuzzy_graph(&neighbors), 0.1, seed)),
        )
    };
    Ok([
        score(Neighbors::search(points.view(), 14, seed))?,
        score(Neighbors::search_exact(points.view(), 14))?,
    ])
}

fn score_silhouette(section: &Dataset, seed: Seed) -> anyhow::Result<[f64; 2]> {
    let (points, labels) = (compute_embedding(section)?, section.spots().labels("label")?);
    Ok([
        silhouette(points.view(), &labels, seed)?,
        compute_exact_silhouette(points.view(), &labels.group_rows()),
    ])
}

/// The silhouette by its definition, over all pairs.
fn compute_exact_silhouette(points: ArrayView2<f32>, groups: &[Vec<usize>]) -> f64 {
    let groups: Vec<_> = groups.iter().map(|rows| points.select(Axis(0), rows)).collect();
    let get_squared_norms = |points: ArrayView2<f32>| points.pow2().sum_axis(Axis(1));
    let mut total = 0.0;
    for (group_index, group) in groups.iter().enumerate() {
        for block in group.axis_chunks_iter(Axis(0), 256) {
            let mean_distance = |(index, others): (usize, &Array2<f32>)| {
                let squared = matmul(block, others.t()) * -2.0
                    + get_squared_norms(others.view())
                    + get_squared_norms(block).insert_axis(Axis(1));
                let sums = squared.mapv_into(|squared| squared.max(0.0).sqrt()).sum_axis(Axis(1));
                sums / (others.nrows() - usize::from(index == group_index)) as f32
            };
            let mut means: Vec<_> = groups.iter().enumerate().map(mean_distance).collect();
            for (point, &within) in means.swap_remove(group_index).iter().enumerate() {
                let nearest_other = means.iter().map(|means| means[point]).fold(f32::MAX, f32::min);
                total += f64::from((nearest_other - within) / nearest_other.max(within));
            }
        }
    }
    total / points.nrows() as f64
}

/// The section's left and right halves serve as two samples.
fn score_ilisi(section: &Dataset, seed: Seed) -> anyhow::Result<[f64; 2]> {
    let x_coordinates = section.positions()?.column(0).to_owned();
    let middle = x_coordinates.sum() / x_coordinates.len() as f64;
    let halves = Labels::from_clusters(&Vec::from_iter(
        x_coordinates.iter().map(|&x| u32::from(x > middle)),
    ));
    let points =
        compute_embedding(&section.clone().with_samples(halves.clone(), Layout::Separate)?)?;
    let exact = ilisi_of_sample(points.view(), &halves, points.nrows(), seed)?;
    Ok([ilisi(points.view(), &halves, seed)?.median, exact.median])
}

fn score_denoiser(section: &Dataset, _: Seed) -> anyhow::Result<[f64; 2]> {
    let score = |params| {
        CountSplitScores::score(section, DenoiseMethod::Counts(params))
            .map(|scores| scores.denoised)
    };
    let exact = CountDenoiserParams::default().sample_size(section.spot_count());
    Ok([score(CountDenoiserParams::default())?, score(exact)?])
}

/// Every other spot, rotated, serves as a second section.
fn score_paste(section: &Dataset, _: Seed) -> anyhow::Result<[f64; 2]> {
    let mut positions = section.positions()?.to_owned();
    let rotated = positions.slice(s![1..;2, ..]).dot(&array![[0.8, 0.6], [-0.6, 0.8]]);
    positions.slice_mut(s![1..;2, ..]).assign(&rotated);
    let samples = Labels::from_clusters(&Vec::from_iter((0..2).cycle().take(positions.nrows())));
    let pair =
        section.clone().with_positions(positions)?.with_samples(samples, Layout::Separate)?;
    let score = |params| {
        let alignment = AlignMethod::Paste(params).fit(&pair)?;
        let summary = alignment.summarize(Some(&*pair.spots().labels("label")?))?;
        summary.agreement.context("the sections have no agreement")
    };
    let exact = PasteParams::default().max_spots(section.spot_count());
    Ok([score(PasteParams::default())?, score(exact)?])
}
