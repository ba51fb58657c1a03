//! Compares two columns of a file with `io` and `metrics` alone, so without compiling candle.
//!
//! `cargo run -p tissuegraph --no-default-features --features io,metrics --example score_labels -- INPUT TRUTH LABELS`

use tissuegraph::metrics::Agreement;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, truth, labels] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an input and two of its columns".into());
    };
    let section = tissuegraph::io::read(input)?;
    let (truth, labels) = (section.spots().labels(truth)?, section.spots().labels(labels)?);
    let Agreement { ari, nmi, spots, .. } = Agreement::between(&truth, &labels)?;
    println!("ARI {ari:.3}, NMI {nmi:.3} on {spots} spots");
    Ok(())
}
