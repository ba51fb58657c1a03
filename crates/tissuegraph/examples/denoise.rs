//! Denoises one gene of a section, and prints the spot where it is highest.
//!
//! `cargo run --release --example denoise -- INPUT GENE`

use tissuegraph::workflows::denoise::DenoiseParams;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, gene] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an input and a gene".into());
    };
    let section = tissuegraph::io::read(input)?;
    let denoised = DenoiseParams::default().genes(vec![gene.clone()]).fit(&section)?;

    let is_requested = |&index: &usize| section.genes().names()[index].eq_ignore_ascii_case(gene);
    let column = denoised.genes.iter().position(is_requested).ok_or("the gene was not denoised")?;
    let spots = section.spots().names().iter().zip(denoised.values.column(column));
    if let Some((barcode, value)) = spots.max_by(|a, b| a.1.total_cmp(b.1)) {
        println!("{gene} is highest in {barcode}: {value:.2}");
    }
    Ok(())
}
