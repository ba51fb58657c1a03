//! `denoise`.

use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::preprocess::Features;
use tissuegraph_fixtures::simulate_stripes;

use crate::support::TestDirectory;

#[test]
fn every_denoiser_reduces_the_error_against_a_replicate() {
    let directory = TestDirectory::new();
    let genes: Vec<usize> = (0..60).collect();
    let [raw, second] = [0, 1].map(|seed| {
        Features { genes: genes.clone(), standard_deviations: None }
            .apply(simulate_stripes(3, seed).counts())
            .to_dense()
    });
    for method in [
        "counts",
        "graphst --epochs 300 --set learning_rate=0.01 --set width=8",
        "stcluster --epochs 20 --set hidden=64 --set denoiser_epochs=300",
    ] {
        directory
            .run_with_json(&format!("denoise stripes.h5ad --method {method} -o out.h5ad --force"));
        let study =
            Study::open(&[directory.get_path("out.h5ad")], &ReadOptions::default(), Needs::TABLES)
                .unwrap();
        let error = (study.read_layer("denoised", &genes).unwrap() - &second).pow2().sum();
        assert!(error < 0.75 * (&raw - &second).pow2().sum(), "{method}");
    }
}

#[test]
fn named_genes_are_added_to_the_highly_variable_genes() {
    let directory = TestDirectory::new();
    directory.run_with_json("denoise stripes.h5ad --set genes=0 --genes GENE7,gene3 -o out.h5ad");
    assert_eq!(
        tissuegraph::io::read(directory.get_path("out.h5ad")).unwrap().genes().names(),
        ["gene3", "gene7"]
    );
    directory.assert_fails(
        "denoise stripes.h5ad --genes unknown_gene -o other.h5ad",
        1,
        &["unknown_gene", "gene0"],
    );
}
