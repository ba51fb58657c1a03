//! Finds the domains of a section and writes them with the whole input.
//!
//! `cargo run --release --example domains -- INPUT OUT.h5ad`

use tissuegraph::Domains;
use tissuegraph::io::{Needs, OutputFile, ReadOptions, Study};
use tissuegraph::results::{DomainKeys, Overwrite, ToAnnotations};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, output] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an input and an output".into());
    };
    let mut study = Study::open(&[input], &ReadOptions::default(), Needs::SPATIAL)?;
    let output = OutputFile::new(output, false, study.inputs())?;

    let domains = Domains::params().count(7).fit(study.dataset())?;
    let summary = domains.summarize(study.dataset(), None)?;
    print!("{summary}");

    study.insert(domains.to_annotations(&DomainKeys::default(), &summary), Overwrite::Refuse)?;
    Ok(study.write(&output)?)
}
