//! `tissuegraph demo`.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use tissuegraph::Domains;
use tissuegraph::data::Progress;
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::jobs::{DomainsJob, TrajectoryJob};
use tissuegraph::report::{PlotParams, ReportParams};

use crate::console::Console;
use crate::outputs::create_output;

/// Six cortical layers and the white matter.
const DOMAIN_COUNT: usize = 7;

/// Find the layers of a real section of human cortex, which is built in
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph demo")]
pub struct Demo {
    /// The directory for the results; those of an earlier demo are replaced
    #[arg(short, long, value_name = "DIRECTORY", default_value = "tissuegraph-demo")]
    output: PathBuf,
}

impl Demo {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let format_error = || {
            format!(
                "{}: cannot create this directory; choose another with -o",
                self.output.display()
            )
        };
        std::fs::create_dir_all(&self.output).with_context(format_error)?;
        let create_file = |name| create_output(self.output.join(name), true, &[]);
        let (result, figure, report) =
            (create_file("demo.h5ad")?, create_file("demo.png")?, create_file("demo.html")?);
        console.note("the sample is part of Visium section 151673 of human prefrontal cortex (Maynard et al. 2021)".into());
        let mut study =
            Study::from_bytes(crate::DEMO_SECTION, &ReadOptions::default(), Needs::SPATIAL)?;
        crate::allocator::keep_freed_memory();

        let context = console.create_context(0);
        let job = DomainsJob::new(Domains::params().count(DOMAIN_COUNT)).truth("label");
        let (_, summary) = job.run(&mut study, &context)?;
        TrajectoryJob::default().run(&mut study, &context)?;
        study.write(&result)?;
        figure.write(PlotParams::default().draw(&study)?.to_png())?;
        let title = "Human prefrontal cortex, Visium section 151673";
        report.write(ReportParams::default().title(title).render(&study)?)?;
        console.print_outcome(&study, &summary, &[result.path(), figure.path(), report.path()])
    }
}
