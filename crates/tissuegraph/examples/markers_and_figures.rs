//! Prints the markers of a file's domains, and writes a map and a report with UMAP and PAGA.
//!
//! `cargo run --release --example markers_and_figures -- domains.h5ad map.svg report.html`

use tissuegraph::Context;
use tissuegraph::io::{Needs, OutputFile, ReadOptions, Study};
use tissuegraph::jobs::{StoreOptions, TrajectoryJob};
use tissuegraph::report::{Format, PlotParams, ReportParams};
use tissuegraph::results::Overwrite;
use tissuegraph::workflows::markers::MarkerParams;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, map, report] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an input with domains, and the paths of a figure and a report".into());
    };
    let mut study = Study::open(&[input], &ReadOptions::default(), Needs::EXPRESSION)?;
    let map = OutputFile::new(map, false, study.inputs())?;
    let report = OutputFile::new(report, false, study.inputs())?;

    print!("{}", MarkerParams::default().fit(study.dataset(), &[])?.summarize());
    map.write(PlotParams::default().draw(&study)?.encode(Format::of(map.path())?))?;

    // Only the study in memory changes.
    let store = StoreOptions::default().overwrite(Overwrite::Replace);
    TrajectoryJob::default().store(store).run(&mut study, &Context::default())?;
    Ok(report.write(ReportParams::default().render(&study)?)?)
}
