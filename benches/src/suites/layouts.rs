//! Domains of stacked and of stitched sections.

use std::path::PathBuf;

use serde_json::json;
use tissuegraph::Dataset;
use tissuegraph::io::{OutputFile, Study};

use super::Suite;
use super::alignment::get_serial_pair_paths;
use crate::bench::{Bench, compute_mean_and_sd, get_public_path};

pub const SUITE: Suite = Suite {
    name: "layouts",
    description: "shared domains of stacked sections, and of a section cut and stitched",
    is_quick: false,
    run,
};

pub const SERIES: Suite = Suite {
    name: "series",
    description: "serial sections, stacked compared with separate",
    is_quick: false,
    run: compare_layouts,
};

fn compare_layouts(bench: &mut Bench) -> anyhow::Result<()> {
    let list_public = |names: &[String]| {
        names.iter().map(|name| get_public_path(name)).collect::<anyhow::Result<Vec<_>>>()
    };
    let list_simulated =
        |name: &str| vec![tissuegraph_fixtures::get_fixture_path(&format!("samples/{name}.h5ad"))];
    let series = [
        ("DLPFC pair", get_serial_pair_paths()?.to_vec(), 7),
        (
            "MERFISH pair",
            list_public(&["04", "14"].map(|name| format!("domains/merfish_hypo_{name}.h5ad")))?,
            8,
        ),
        (
            "heart",
            list_public(
                &[1, 2, 3, 4, 5].map(|name| format!("tissues/domains/heart_st_{name}.h5ad")),
            )?,
            6,
        ),
        ("changing series", list_simulated("changing_series"), 5),
        ("sparse series", list_simulated("sparse_series"), 4),
    ];
    for (name, inputs, count) in series {
        let mut row = json!({ "series": name });
        for layout in ["separate", "stacked"] {
            let command_line =
                format!("domains -k {count} --truth label -o out.h5ad --force --layout {layout}");
            row[layout] = json!(
                bench
                    .run_command(
                        &command_line,
                        &Vec::from_iter(inputs.iter().map(|path| path as _))
                    )?
                    .get_number("ari")?
            );
        }
        bench.add_row(row);
    }
    Ok(())
}

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let pair = get_serial_pair_paths()?;
    let section = tissuegraph::io::read(&pair[0])?;
    let cases = [
        ("stacked pair", "--layout stacked", &pair[..]),
        ("stacked pair, GraphST", "--layout stacked --method graphst", &pair[..]),
        ("whole section", "", &pair[..1]),
        ("stitched halves", "--layout stitched", &write_halves(bench, &section)?[..]),
    ];
    for (name, options, inputs) in cases {
        let (mut scores, mut ilisi_values) = (Vec::new(), Vec::new());
        for seed in 0..bench.options.seeds.unwrap_or(3).max(1) {
            let command_line =
                format!("domains -k 7 --truth label --seed {seed} -o out.h5ad --force {options}");
            let run = bench
                .run_command(&command_line, &Vec::from_iter(inputs.iter().map(|path| path as _)))?;
            scores.push(run.get_number("ari")?);
            ilisi_values.extend(run.json["ilisi"]["median"].as_f64());
        }
        let (ari, sd) = compute_mean_and_sd(&scores);
        bench.add_row(
            json!({ "input": name, "ARI": ari, "SD": sd, "iLISI": compute_mean_and_sd(&ilisi_values).0 }),
        );
    }
    Ok(())
}

/// Files of the left and the right half, each in a frame that starts at 0.
fn write_halves(bench: &Bench, section: &Dataset) -> anyhow::Result<[PathBuf; 2]> {
    let positions = section.positions()?;
    let middle = positions.column(0).mean().unwrap_or(0.0);
    let paths = ["left.h5ad", "right.h5ad"].map(|name| bench.get_scratch_path(name));
    for (path, is_left) in paths.iter().zip([true, false]) {
        let is_in_half = |&spot: &usize| (positions[[spot, 0]] < middle) == is_left;
        let half =
            section.select_spots(&Vec::from_iter((0..section.spot_count()).filter(is_in_half)));
        let mut half_positions = half.positions()?.to_owned();
        for mut axis in half_positions.columns_mut() {
            axis -= axis.fold(f64::MAX, |low, value| value.min(low));
        }
        Study::from_dataset(half.with_positions(half_positions)?).write(&OutputFile::new(
            path,
            true,
            &[],
        )?)?;
    }
    Ok(paths)
}
