//! A method of your own with everything that the built-in ones get: batch correction, clustering, refinement, stored
//! results, a saved model, `apply` and a benchmark entry. `autoencoder.rs` has the method.
//!
//! `cargo run --release --example own_model -- INPUT TRUTH_COLUMN [OUT.h5ad MODEL]`

mod autoencoder;

use autoencoder::{Autoencoder, AutoencoderModel};
use tissuegraph::io::{OutputFile, ReadOptions, Study};
use tissuegraph::jobs::DomainsJob;
use tissuegraph::workflows::domains::DomainModel;
use tissuegraph::{Context, Domains};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, input, column, outputs @ ..] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an input and the column of its annotation".into());
    };
    let mut study = Study::open(&[input], &ReadOptions::default(), DomainsJob::NEEDS)?;
    let truth = study.dataset().spots().labels(column)?.into_owned().remove_unused_categories();
    let context = Context::default();

    // Several samples are batch-corrected by default.
    let default_params = Domains::params().count(truth.names().len()).refine(6);
    let job = DomainsJob::new(default_params.clone().embedder(Autoencoder { epoch_count: 300 }))
        .truth(column);
    let (domains, summary) = job.run(&mut study, &context)?;
    print!("{summary}");

    if let [result_path, model_path] = outputs {
        study.write(&OutputFile::new(result_path, false, study.inputs())?)?;
        domains.model().save(&OutputFile::new(model_path, false, study.inputs())?)?;
        let applied =
            DomainModel::<AutoencoderModel>::from_file(model_path)?.apply(study.dataset())?;
        println!("The saved model:\n{}", applied.summarize(study.dataset(), Some(&truth))?.scores);
    }

    println!("{}", job.params.benchmark(study.dataset(), &truth, 3, &context)?);
    println!("{}", default_params.benchmark(study.dataset(), &truth, 3, &context)?);
    Ok(())
}
