//! Finds each spot's cell types from a single-cell reference.
//!
//! `cargo run --release --example cell_types -- SECTION REFERENCE COLUMN`

use tissuegraph::CellTypes;
use tissuegraph::io::{Needs, ReadOptions, Study};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, section, reference, column] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a section, a reference and its column of cell types".into());
    };
    let section = Study::open(&[section], &ReadOptions::default(), Needs::COUNTS)?;
    let reference = Study::open(&[reference], &ReadOptions::default(), Needs::REFERENCE)?;

    let cell_types = CellTypes::params(column).fit(section.dataset(), reference.dataset())?;
    print!("{}", cell_types.summarize(None, None)?);
    println!("The first spot: {:.2}", cell_types.proportions[0].shares.row(0));
    Ok(())
}
