//! Converts any input to `.h5ad`: `cargo run -p tissuegraph-io --example convert -- INPUT OUT.h5ad`.

use tissuegraph_io::{Needs, OutputFile, ReadOptions, Study};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let (output, inputs) = paths.split_last().ok_or("expected one or more inputs and an output")?;
    let study = Study::open(inputs, &ReadOptions::default(), Needs::TABLES)?;
    study.write(&OutputFile::new(output, false, study.inputs())?)?;
    Ok(())
}
