//! Cohorts and saved models.

use serde_json::json;

use super::Suite;
use crate::bench::{Bench, compute_mean_and_sd, get_public_path};
use crate::simulator::PANEL;

pub const SUITE: Suite = Suite {
    name: "cohort",
    description: "the cohort workflow's steps on 5 and 50 sections, and a model on a second section",
    is_quick: false,
    run,
};

/// The workflow's default.
const DRAWN_SPOT_COUNT: usize = 50_000;

fn run(bench: &mut Bench) -> anyhow::Result<()> {
    let spot_count = bench.get_spot_counts(&[20_000])[0];
    for sample in 0..50 {
        PANEL.write(spot_count, sample, &bench.get_scratch_path(&format!("{sample}.h5ad")))?;
    }
    for section_count in [5, 50] {
        let draws = (0..section_count).map(|index| {
            format!(
                "draw {index}.h5ad --spots {} -o part{index}.h5ad",
                DRAWN_SPOT_COUNT / section_count
            )
        });
        let parts: String = (0..section_count).map(|index| format!("part{index}.h5ad ")).collect();
        let fit = format!("domains {parts} -k 8 --save-model model -o out.h5ad");
        let applies = (0..section_count)
            .map(|index| format!("apply model {index}.h5ad --truth label -o out.h5ad"));
        let steps = draws
            .chain([fit])
            .chain(applies)
            .map(|command_line| bench.run_command(&command_line, &[&"--force"]));
        let steps = steps.collect::<anyhow::Result<Vec<_>>>()?;
        let scores: Vec<f64> = steps.iter().filter_map(|step| step.json["ari"].as_f64()).collect();
        bench.add_row(json!({
            "sections": section_count,
            "spots each": spot_count,
            "seconds": steps.iter().map(|step| step.seconds).sum::<f64>(),
            "peak MiB": steps.iter().map(|step| step.peak_mib).fold(0.0, f64::max),
            "mean ARI": compute_mean_and_sd(&scores).0,
        }));
    }
    if get_public_path("").is_ok() { score_transfer(bench) } else { Ok(()) }
}

/// Fits on one DLPFC section and labels the other, both restricted to their common genes.
fn score_transfer(bench: &mut Bench) -> anyhow::Result<()> {
    use tissuegraph::io::{OutputFile, Study, read};
    let sections = [
        read(get_public_path("domains/dlpfc_151673.h5ad")?)?,
        read(get_public_path("domains/dlpfc_151674.h5ad")?)?,
    ];
    for (index, section) in sections.iter().enumerate() {
        let others: std::collections::HashSet<_> =
            sections[1 - index].genes().names().iter().collect();
        let shared: Vec<_> = (0..section.gene_count())
            .filter(|&gene| others.contains(&section.genes().names()[gene]))
            .collect();
        Study::from_dataset(section.select_genes(&shared)).write(&OutputFile::new(
            bench.get_scratch_path(&format!("{index}.h5ad")),
            true,
            &[],
        )?)?;
    }
    for (method, options) in [("default", ""), ("graphst", "--method graphst --refine 50")] {
        if bench.is_selected(method) {
            let run_for_ari = |command_line: String| {
                bench
                    .run_command(&format!("{command_line} --truth label -o out.h5ad --force"), &[])?
                    .get_number("ari")
            };
            run_for_ari(format!("domains 0.h5ad -k 7 {options} --save-model model"))?;
            let (applied, fitted) = (
                run_for_ari("apply model 1.h5ad".into())?,
                run_for_ari(format!("domains 1.h5ad -k 7 {options}"))?,
            );
            bench.add_row(json!({ "method": method, "ARI on 151674, applied": applied, "ARI on 151674, fitted": fitted }));
        }
    }
    Ok(())
}
