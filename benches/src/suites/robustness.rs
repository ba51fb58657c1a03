//! The invariance of the default domain method to the seed, the coordinate frame and the sequencing depth.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Binomial;
use serde_json::json;
use tissuegraph::data::{Seed, sparse};
use tissuegraph::metrics::Agreement;
use tissuegraph::ndarray::array;
use tissuegraph::{Dataset, Domains, Labels};

use super::Suite;
use super::accuracy::{add_rows_with_mean, list_sections};
use crate::bench::Bench;

pub const SUITE: Suite = Suite {
    name: "robustness",
    description: "the default without a count, on transformed and thinned sections, and its confidence",
    is_quick: false,
    run,
};

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for (name, path) in list_sections(bench)? {
        let section = tissuegraph::io::read(path)?;
        let truth =
            section.spots().labels(&bench.options.truth)?.into_owned().remove_unused_categories();
        let params = Domains::params().count(truth.names().len());
        let (domains, auto_count_domains) =
            (params.fit(&section)?, Domains::params().fit(&section)?);
        let compute_ari = |expected: &Labels, domains: Domains| {
            anyhow::Ok(Agreement::between(expected, domains.labels())?.ari)
        };

        let order = shuffle_indices(section.spot_count());
        let rotated = section
            .positions()?
            .slice_move(tissuegraph::ndarray::s![.., ..2])
            .dot(&array![[2.4, 1.8], [-1.8, 2.4]]);
        let transformed = section.clone().with_positions(rotated)?.select_spots(&order);
        let transformed =
            params.fit(&transformed.select_genes(&shuffle_indices(section.gene_count())))?;
        let gradient = thin_counts(&section, |relative_x| 1.0 - relative_x * 2.0 / 3.0)?;
        let stripes =
            thin_counts(&section, |relative_x| [1.0 / 3.0, 1.0][(relative_x * 6.0) as usize % 2])?;
        let [low_confidence, high_confidence] = score_by_confidence(&domains, &truth);
        rows.push(json!({
            "section": name,
            "ARI": compute_ari(&truth, domains.clone())?,
            "count": format!("{} for {}", auto_count_domains.labels().names().len(), truth.names().len()),
            "ARI without the count": compute_ari(&truth, auto_count_domains)?,
            "depth gradient": compute_ari(&truth, params.fit(&gradient)?)?,
            "depth stripes": compute_ari(&truth, params.fit(&stripes)?)?,
            "ARI between seeds": compute_ari(domains.labels(), params.fit_with(&section, &tissuegraph::Context::default().seed(1))?)?,
            "ARI after a transform": compute_ari(&domains.labels().select(&order), transformed)?,
            "accuracy, high confidence": high_confidence,
            "accuracy, low confidence": low_confidence,
        }));
    }
    add_rows_with_mean(bench, rows);
    Ok(())
}

fn shuffle_indices(len: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.shuffle(&mut Seed(0).rng("order"));
    order
}

/// Binomial thinning, with a probability that depends on the spot's relative x coordinate, from 0 to 1.
fn thin_counts(
    section: &Dataset,
    probability: impl Fn(f64) -> f64 + Sync,
) -> anyhow::Result<Dataset> {
    let x_coordinates = section.positions()?.column(0).to_vec();
    let (min_x, max_x) =
        x_coordinates.iter().fold((f64::MAX, f64::MIN), |ends, &x| (ends.0.min(x), ends.1.max(x)));
    let counts = sparse::from_rows(section.counts().shape(), |spot, row| {
        let (mut rng, probability) = (
            Seed(spot as u64).rng("thinning"),
            probability((x_coordinates[spot] - min_x) / (max_x - min_x)),
        );
        for (gene, count) in sparse::iter_row(section.counts(), spot) {
            let trial_count = (count + rng.random::<f32>()) as u64;
            let kept = rng.sample(
                Binomial::new(trial_count, probability).expect("a probability from 0 to 1"),
            );
            row.extend((kept > 0).then_some((gene as u32, kept as f32)));
        }
    });
    Ok(section.with_counts(counts, section.genes().clone())?)
}

/// The fraction of spots that have their domain's most frequent class, in the less and the more confident half.
fn score_by_confidence(domains: &Domains, truth: &Labels) -> [f64; 2] {
    let mut spots = Vec::new();
    for members in domains.labels().group_rows() {
        let classes = truth.select(&members).group_rows();
        let largest = (0..classes.len()).max_by_key(|&class| classes[class].len());
        for (class, member_indices) in classes.iter().enumerate() {
            spots.extend(member_indices.iter().map(|&index| {
                (domains.confidence()[members[index]], members[index], Some(class) == largest)
            }));
        }
    }
    spots.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let halves: [&[_]; 2] = spots.split_at(spots.len() / 2).into();
    halves.map(|half| half.iter().filter(|spot| spot.2).count() as f64 / half.len() as f64)
}
