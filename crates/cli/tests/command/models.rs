//! Saved models and `apply`.

use tissuegraph::workflows::domains::DomainModel;
use tissuegraph_fixtures::simulate_stripes;

use crate::support::TestDirectory;

const METHODS: [&str; 4] = [
    "",
    "--method graphst --epochs 100 --refine 6",
    "--method graphst --epochs 100 --cluster leiden",
    "--method stcluster --epochs 20 --set hidden=64",
];

#[test]
fn a_saved_model_reproduces_its_labels_and_labels_a_new_section() {
    let directory = TestDirectory::new();
    let other = simulate_stripes(3, 1);
    directory.write_dataset(
        "other.h5ad",
        other.select_genes(&(1..other.gene_count()).rev().collect::<Vec<_>>()),
    );
    for method in METHODS {
        directory.run_with_json(&format!(
            "domains stripes.h5ad -k 3 {method} -o fitted.h5ad --save-model model --force"
        ));
        directory.run_with_json("apply model stripes.h5ad -o again.h5ad --force");
        assert_eq!(
            directory.read_labels("again.h5ad", "domain"),
            directory.read_labels("fitted.h5ad", "domain"),
            "{method}"
        );
        assert!(
            directory.run_for_ari("apply model other.h5ad -o out.h5ad --force") > 0.75,
            "{method}"
        );
    }
    let notes =
        String::from_utf8(directory.run("apply model other.h5ad -o out.h5ad --force").stderr)
            .unwrap();
    assert!(notes.contains("1 of the model's 60 genes") && notes.contains("gene0"), "{notes}");
}

#[test]
fn an_incompatible_or_corrupt_model_is_rejected() {
    let directory = TestDirectory::new();
    directory.run_with_json("domains stripes.h5ad -k 3 -o fitted.h5ad --save-model model");
    directory.write_dataset("few.h5ad", simulate_stripes(3, 0).select_genes(&[0, 1, 2, 3, 4]));
    let (model, small_panel) = (
        DomainModel::load(directory.get_path("model")).unwrap(),
        simulate_stripes(3, 0).select_genes(&[1]),
    );
    assert_eq!(model.missing_genes(&small_panel)[..2], ["gene0", "gene2"]);
    directory.assert_fails("apply model few.h5ad -o out.h5ad", 1, &["few.h5ad", "lack 55"]);
    directory.assert_fails("apply model stripes.h5ad -o model --force", 1, &["is an input"]);
    directory.assert_fails("apply stripes.h5ad stripes.h5ad -o out.h5ad", 1, &["--save-model"]);

    let mut bytes = std::fs::read(directory.get_path("model")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(directory.get_path("model"), bytes).unwrap();
    directory.assert_fails("apply model stripes.h5ad -o out.h5ad", 1, &["CRC-32 mismatch"]);
}
