//! An embedder from outside the library gets the whole pipeline.

#[path = "../../crates/tissuegraph/examples/own_model/autoencoder.rs"]
mod autoencoder;

use autoencoder::{Autoencoder, AutoencoderModel};
use serde::{Deserialize, Serialize};
use tissuegraph::data::{Cancelled, Layout, Progress};
use tissuegraph::io::{OutputFile, Study};
use tissuegraph::jobs::{ApplyJob, DomainsJob};
use tissuegraph::ndarray::Array2;
use tissuegraph::report::ReportParams;
use tissuegraph::results::{RunRecord, read_records};
use tissuegraph::workflows::domains::{DomainModel, Embedder, EmbeddingModel};
use tissuegraph::workflows::{BoxedError, Error};
use tissuegraph::{Context, Dataset, Domains, Labels};
use tissuegraph_fixtures::{add_gene_factors, simulate_stripes};

use crate::support::score_domains;

/// Two copies of a section, with gene-wise batch effects.
fn simulate_batches() -> Dataset {
    let spots = Vec::from_iter((0..1200).map(|spot| spot % 600));
    let samples = Labels::from_clusters(&[[0; 600], [1; 600]].concat());
    let study = simulate_stripes(3, 0)
        .select_spots(&spots)
        .with_samples(samples, Layout::Separate)
        .unwrap();
    add_gene_factors(&study, 1.0, 0)
}

#[test]
fn the_example_is_corrected_clustered_refined_stored_saved_and_applied() {
    let (sections, context) = (simulate_batches(), Context::default().seed(3));
    let params = Domains::params().embedder(Autoencoder { epoch_count: 100 }).count(3).refine(6);
    let mut study = Study::from_dataset(sections.clone());
    let (domains, summary) = DomainsJob::new(params).run(&mut study, &context).unwrap();
    assert!(score_domains(&sections, &domains) > 0.75, "{}", score_domains(&sections, &domains));
    assert!(summary.corrections.iter().all(|batch| batch.gene_factor_sd > 0.2), "{summary}");
    assert_eq!(summary.corrections.len(), 2);

    assert_eq!(&*study.dataset().spots().labels("domain").unwrap(), domains.labels());
    let Some(RunRecord::Domains(record)) = read_records(&study).remove(0).record else {
        panic!("no record")
    };
    assert_eq!((record.settings.method.name.as_str(), record.seed.0), ("autoencoder", 3));
    assert_eq!(record.settings.method.parameters["epoch_count"], 100);
    assert_eq!(record.settings.partition.params.refine, 6);
    assert!(ReportParams::default().render(&study).unwrap().contains("“autoencoder” method"));

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model.safetensors");
    domains.model().save(&OutputFile::new(&path, false, &[]).unwrap()).unwrap();
    let job = ApplyJob::new(DomainModel::<AutoencoderModel>::from_file(&path).unwrap());
    let (applied, _) = job.run(&mut Study::from_dataset(sections), &context).unwrap();
    assert_eq!(applied.labels(), domains.labels());
    let error = DomainModel::load(&path).unwrap_err().to_string();
    assert!(error.contains("the method \"autoencoder\" cannot be loaded"), "{error}");
}

#[test]
fn the_example_gets_a_benchmark_entry() {
    let section = simulate_stripes(3, 0);
    let params = Domains::params().embedder(Autoencoder { epoch_count: 50 }).count(3);
    let entry = params
        .benchmark(&section, &section.spots().labels("label").unwrap(), 2, &Context::default())
        .unwrap();
    assert!(
        entry.method == "autoencoder" && entry.mean_ari > 0.7 && entry.ari_sd.is_some(),
        "{entry}"
    );
}

#[test]
fn a_cancellation_keeps_its_type() {
    struct CancelImmediately;

    impl Progress for CancelImmediately {
        fn advance(&self) -> Result<(), Cancelled> {
            Err(Cancelled)
        }
    }

    let params = Domains::params().embedder(Autoencoder { epoch_count: 5 });
    let result =
        params.fit_with(&simulate_stripes(2, 0), &Context::default().progress(&CancelImmediately));
    assert!(matches!(result, Err(Error::Cancelled(_))));
}

#[test]
fn an_invalid_embedding_is_an_error() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Constant(usize, f32);

    impl Embedder for Constant {
        type Model = Self;

        fn name(&self) -> &str {
            "constant"
        }

        fn fit(&self, dataset: &Dataset, _: &Context) -> Result<(Self, Array2<f32>), BoxedError> {
            Ok((self.clone(), self.embed(dataset)?))
        }
    }

    impl EmbeddingModel for Constant {
        fn embed(&self, _: &Dataset) -> Result<Array2<f32>, BoxedError> {
            Ok(Array2::from_elem((self.0, 2), self.1))
        }
    }

    for (embedder, expected) in
        [(Constant(5, 0.0), "has 5 rows"), (Constant(1200, f32::NAN), "NaN in row 0")]
    {
        let error =
            Domains::params().embedder(embedder).fit(&simulate_batches()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
