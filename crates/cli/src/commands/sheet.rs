//! `tissuegraph sheet`.

use std::fmt;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tissuegraph::io::{Bin, ReadOptions, SheetRow, list_input_files, read_sheet_rows};

use crate::console::Console;

/// List the samples of a sample sheet without opening them, for scripts and workflows
#[derive(Args)]
#[command(after_help = "Example:\n  tissuegraph sheet samples.csv --json")]
pub struct Sheet {
    /// A table with the columns path and sample
    sheet: PathBuf,
    /// The size of the Visium HD bins whose files --json lists [default: 8um]
    #[arg(long, value_name = "SIZE")]
    bin: Option<Bin>,
}

#[derive(Serialize)]
struct Listing {
    samples: Vec<Sample>,
}

#[derive(Serialize)]
struct Sample {
    #[serde(flatten)]
    row: SheetRow,
    /// The files that are read for this sample.
    files: Vec<PathBuf>,
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.samples.iter().try_for_each(|Sample { row, .. }| {
            writeln!(formatter, "{}\t{}", row.sample, row.path.display())
        })
    }
}

impl Sheet {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = ReadOptions::default();
        options.bin = self.bin;
        let samples = read_sheet_rows(&self.sheet)?.into_iter().map(|row| {
            // An unreadable sample must fail its own job, not the listing of the others.
            Sample { files: list_input_files(&row.path, &options).unwrap_or_default(), row }
        });
        console.print_summary(&Listing { samples: samples.collect() })
    }
}
