//! Alignment of serial sections, compared with PASTE in POT.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;
use tissuegraph::align::{InitialCoupling, PasteParams, Transform, apply_transforms};
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::ndarray::Axis;
use tissuegraph::spatial_graph::Space;
use tissuegraph::workflows::align::AlignMethod;
use tissuegraph::{Dataset, metrics};

use super::Suite;
use crate::bench::{Bench, get_public_path};

pub const SUITE: Suite = Suite {
    name: "alignment",
    description: "PASTE compared with POT, and the default at every angle",
    is_quick: false,
    run,
};

const POT_PACKAGES: [&str; 1] = ["anndata pot"];

/// Two serial sections with annotated layers.
pub fn get_serial_pair_paths() -> anyhow::Result<[PathBuf; 2]> {
    Ok([
        get_public_path("domains/dlpfc_151673.h5ad")?,
        get_public_path("domains/dlpfc_151674.h5ad")?,
    ])
}

fn open_sections(paths: &[PathBuf]) -> anyhow::Result<Dataset> {
    // Every spot, as in the command and in the published couplings.
    let needs = Needs::SPATIAL.min_counts(0.0);
    Ok(Study::open(paths, &ReadOptions::default(), needs)?.dataset().clone())
}

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let pair = open_sections(&get_serial_pair_paths()?)?;
    measure_speed(bench, &pair)?;
    score_initial_poses(bench, &pair)?;
    compare_published_objectives(bench)
}

fn measure_speed(bench: &mut Bench, pair: &Dataset) -> anyhow::Result<()> {
    let spatial = PasteParams::default().initial_coupling(InitialCoupling::Spatial);
    let mut pot_seconds = f64::NAN;
    if !bench.options.no_peers {
        // POT's iterations take about the same time, so three are timed and extrapolated to the required number.
        let ([a, b], iteration_count) = (
            get_serial_pair_paths()?,
            spatial.fit(pair, &tissuegraph::data::Context::default())?.couplings[0].iteration_count,
        );
        let peer = bench.run_peer("paste_pot", &POT_PACKAGES, &[&"time", &a, &b])?;
        pot_seconds = peer.get_number("setup")?
            + iteration_count as f64 * peer.get_number("per_iteration")?;
        bench.add_row(json!({ "method": format!("POT, scaled to {iteration_count} iterations"), "seconds": pot_seconds }));
    }
    let methods = [
        ("PASTE, spatial initialisation", AlignMethod::Paste(spatial)),
        ("PASTE, uniform initialisation", AlignMethod::Paste(PasteParams::default())),
        ("default", AlignMethod::default()),
    ];
    for (name, method) in methods {
        let start_time = Instant::now();
        let alignment = method.fit(pair)?;
        let seconds = start_time.elapsed().as_secs_f64();
        let scores = alignment.summarize(Some(&*pair.spots().labels("label")?))?;
        bench.add_row(json!({
            "method": name,
            "seconds": seconds,
            "speed-up": pot_seconds / seconds,
            "accuracy": scores.accuracy,
            "agreement": scores.agreement,
        }));
    }
    Ok(())
}

/// Rotates the second section in steps of 30°, with and without reflection, whole and with a quarter cropped along
/// its new x axis.
fn score_initial_poses(bench: &mut Bench, pair: &Dataset) -> anyhow::Result<()> {
    let sections = pair.samples().map(|samples| samples.group_rows()).unwrap_or_default();
    for (name, cropped_count) in [("whole", 0), ("a quarter cropped", sections[1].len() / 4)] {
        let mut scores = Vec::new();
        for pose in 0..24 {
            let rotation =
                Transform::from_rotation(f64::from(pose / 2 * 30).to_radians(), pose % 2 == 1, 1.0);
            let positions = apply_transforms(pair, &[Transform::IDENTITY, rotation])?;
            let mut kept = sections[1].clone();
            kept.sort_by(|&a, &b| positions[[a, 0]].total_cmp(&positions[[b, 0]]));
            let spots = [&sections[0][..], &kept[cropped_count..]].concat();
            let transformed = pair.clone().with_positions(positions)?.select_spots(&spots);

            let alignment = AlignMethod::default().fit(&transformed)?;
            let (fixed, moving) = alignment.positions().split_at(Axis(0), sections[0].len());
            let nearest = Space::new(fixed, None).find_nearest_to_positions(moving, 1);
            let pairs = (0..moving.nrows())
                .map(|index| (fixed.nrows() + index, nearest.indices(index)[0] as usize, 1.0));
            scores
                .push(metrics::alignment_accuracy(&*transformed.spots().labels("label")?, pairs)?);
        }
        scores.sort_by(f64::total_cmp);
        bench
            .add_row(json!({ "24 poses": name, "min agreement": scores[0], "median": scores[12] }));
    }
    Ok(())
}

fn compare_published_objectives(bench: &mut Bench) -> anyhow::Result<()> {
    let directory = get_public_path("slices")?;
    let paths = [1, 2, 3, 4].map(|number| directory.join(format!("paste_breast_{number}.h5ad")));
    let peer = (!bench.options.no_peers)
        .then(|| bench.run_peer("paste_pot", &POT_PACKAGES, &[&"published", &directory]));
    let published = peer.transpose()?.map(|peer| peer.json).unwrap_or_default();
    for (name, paths) in [("pair", &paths[..2]), ("center", &paths[..])] {
        let params = PasteParams::default().center(name == "center").normalize_distances(false);
        let couplings =
            params.fit(&open_sections(paths)?, &tissuegraph::data::Context::default())?.couplings;
        let objective = couplings.iter().map(|coupling| coupling.objective).sum::<f64>()
            / couplings.len() as f64;
        let excess = published[name]
            .as_f64()
            .map(|published_objective| 100.0 * (objective / published_objective - 1.0));
        bench.add_row(
            json!({ "breast": name, "objective": objective, "% above the published": excess }),
        );
    }
    Ok(())
}
