//! Aligns serial sections, and finds the domains that they share.
//!
//! `cargo run --release --example align -- FIRST SECOND...`

use tissuegraph::Domains;
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::workflows::align::AlignMethod;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let inputs: Vec<String> = std::env::args().skip(1).collect();
    let study = Study::open(&inputs, &ReadOptions::default(), Needs::SPATIAL)?;

    let alignment = AlignMethod::default().fit(study.dataset())?;
    print!("{}", alignment.summarize(None)?);

    let stack = alignment.applied_to(study.dataset())?;
    print!("{}", Domains::params().count(7).fit(&stack)?.summarize(&stack, None)?);
    Ok(())
}
