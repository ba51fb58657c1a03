//! The benchmark suites: `cargo bench --bench suites -- SUITE… [OPTIONS]`.

#[path = "../../crates/tissuegraph/examples/own_model/autoencoder.rs"]
mod autoencoder;
mod bench;
mod environment;
mod process;
mod suites;
mod table;

use anyhow::Context;
use clap::Parser;
use tissuegraph_benches::simulator;

use crate::bench::{Bench, Options};
use crate::suites::SUITES;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if !options.bench {
        return Ok(());
    }
    let listing: Vec<_> =
        SUITES.iter().map(|suite| format!("  {:<14}{}", suite.name, suite.description)).collect();
    let find_suite = |name: &String| {
        let suite = SUITES.iter().find(|suite| suite.name == name);
        suite.with_context(|| {
            format!("unknown suite \"{name}\"; expected one of:\n{}", listing.join("\n"))
        })
    };
    let selected_suites: Vec<_> = match options.suites.is_empty() {
        true => SUITES.iter().filter(|suite| suite.is_quick).collect(),
        false => options.suites.iter().map(find_suite).collect::<Result<_, _>>()?,
    };
    let mut bench = Bench::new(options)?;
    for suite in selected_suites {
        println!("\n## {}: {}\n", suite.name, suite.description);
        (suite.run)(&mut bench)?;
        bench.write_results(suite.name)?;
    }
    Ok(())
}
