//! `domains`, `cluster` and `score`.

use tissuegraph_fixtures::get_public_data_path;

use crate::support::TestDirectory;

const NETWORK_OPTIONS: [&str; 2] =
    ["--method graphst --epochs 100", "--method stcluster --epochs 20 --set hidden=64"];

#[test]
fn the_demo_runs_twice() {
    let directory = TestDirectory::new();
    for _ in 0..2 {
        assert!(directory.run_with_json("demo -o here")["ari"].as_f64().unwrap() > 0.35);
    }
    assert!(std::fs::read(directory.get_path("here/demo.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(directory.read_labels("here/demo.h5ad", "domain").names().len(), 7);
}

#[test]
fn every_method_finds_the_same_stripes_on_one_and_two_threads() {
    let directory = TestDirectory::new();
    for method in NETWORK_OPTIONS.into_iter().chain([""]) {
        for threads in [1, 2] {
            let ari = directory.run_for_ari(&format!(
                "domains stripes.h5ad -k 3 {method} --threads {threads} -o {threads}.h5ad --force"
            ));
            assert!(ari > 0.8, "{method}: {ari}");
        }
        for column in ["domain", "domain_confidence"] {
            assert_eq!(
                directory.read_labels("1.h5ad", column),
                directory.read_labels("2.h5ad", column),
                "{method}"
            );
        }
    }
}

#[test]
fn mini_batches_and_ablations_find_stripes() {
    let directory = TestDirectory::new();
    let [graphst, stcluster] = NETWORK_OPTIONS;
    for (method, settings) in [
        (graphst, "--set batch=128"),
        (graphst, "--variant high-resolution --set symmetric=false"),
        (graphst, "--set contrast_weight=0"),
        (stcluster, "--set batch=128"),
        (stcluster, "--set encoder=gcn --set neighbours=6 --set target_neighbours=0"),
        (
            stcluster,
            "--set encoder=linear --set contrast=false --set centroids=3 --set target_types=3",
        ),
    ] {
        let ari = directory.run_for_ari(&format!(
            "domains stripes.h5ad -k 3 --refine 12 {method} {settings} -o out.h5ad --force"
        ));
        assert!(ari > 0.7, "{method} {settings}: {ari}");
    }
}

#[test]
fn a_stored_embedding_is_reclustered_and_scored() {
    let directory = TestDirectory::new();
    let first = directory.run_with_json(&format!(
        "domains stripes.h5ad {} --truth label -o first.h5ad",
        NETWORK_OPTIONS[0]
    ));
    assert_eq!(
        (
            first["domains"].as_array().unwrap().len(),
            first["count_scores"].as_array().unwrap().len()
        ),
        (3, 19)
    );
    let scored = directory.run_with_json("score first.h5ad --truth label");
    for score in ["ari", "nmi", "iou", "silhouette"] {
        assert!(scored[score].is_f64() && scored[score] == first[score], "{score}");
    }
    directory.assert_fails(
        "cluster first.h5ad -k 2 -o again.h5ad",
        1,
        &["domain", "--key", "--replace-keys"],
    );
    for clusterer in ["mclust", "kmeans", "louvain", "leiden", "dec"] {
        assert!(
            directory.run_for_ari(&format!(
                "cluster first.h5ad -k 3 --cluster {clusterer} --key other -o again.h5ad --force"
            )) > 0.7,
            "{clusterer}"
        );
        assert_eq!(
            directory.read_labels("again.h5ad", "domain"),
            directory.read_labels("first.h5ad", "domain")
        );
    }
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn graphst_finds_the_layers_of_the_cortex() {
    let directory = TestDirectory::new();
    directory.copy_from("in.h5ad", get_public_data_path("domains/dlpfc_151673.h5ad"));
    assert!(
        directory.run_for_ari("domains in.h5ad -k 7 --method graphst --refine 50 -o out.h5ad")
            > 0.5
    );
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn a_singular_loess_and_empty_or_coincident_cells_run() {
    let directory = TestDirectory::new();
    for (name, count) in [("pdac_A", 4), ("osmfish", 11)] {
        directory.copy_from("in.h5ad", get_public_data_path(&format!("domains/{name}.h5ad")));
        for method in NETWORK_OPTIONS {
            assert!(
                directory.run_for_ari(&format!(
                    "domains in.h5ad -k {count} {method} -o out.h5ad --force"
                )) > 0.1,
                "{name} {method}"
            );
        }
    }
}
