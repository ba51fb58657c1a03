//! Messages and exit statuses.

use tissuegraph::Dataset;
use tissuegraph_fixtures::simulate_stripes;

use crate::support::TestDirectory;

#[test]
fn an_invalid_input_is_reported() {
    let directory = TestDirectory::new();
    directory.assert_fails("domains absent.h5ad -o out.h5ad", 1, &["absent.h5ad", "no such file"]);
    let bytes = std::fs::read(directory.get_path("stripes.h5ad")).unwrap();
    std::fs::write(directory.get_path("truncated.h5ad"), &bytes[..bytes.len() / 2]).unwrap();
    directory.assert_fails(
        "domains truncated.h5ad -o out.h5ad",
        1,
        &["truncated.h5ad", "damaged or incomplete"],
    );
    directory.write_dataset(
        "no_positions.h5ad",
        Dataset::new(simulate_stripes(3, 0).counts().clone()).unwrap(),
    );
    directory.assert_fails(
        "domains no_positions.h5ad -o out.h5ad",
        1,
        &["no_positions.h5ad", "spatial"],
    );
}

#[test]
fn an_invalid_count_or_setting_is_rejected() {
    let directory = TestDirectory::new();
    let assert_fails = |options: &str, status, phrases| {
        directory.assert_fails(
            &format!("domains stripes.h5ad -o out.h5ad {options}"),
            status,
            phrases,
        )
    };
    assert_fails("-k 0", 2, &["0"]);
    assert_fails("-k 100000", 1, &["stripes.h5ad", "100000"]);
    assert_fails("--truth lable", 1, &["lable", "label"]);
    assert_fails("--method graphst --set neighbors=4", 2, &["neighbors", "neighbours"]);
    assert_fails("--method stcluster --set encoder=mlp", 2, &["mlp", "gcn"]);
    assert_fails("--method graphst --set width=0", 1, &["width is 0"]);
    assert_fails("--device cuda", 1, &["runs only on the cpu"]);
    if !cfg!(feature = "cuda") {
        assert_fails("--method graphst --device cuda", 1, &["--features cuda"]);
    }
}

#[test]
fn an_invalid_output_is_rejected() {
    let directory = TestDirectory::new();
    directory.assert_fails(
        "domains stripes.h5ad -o absent/out.h5ad",
        1,
        &["absent/out.h5ad", "cannot write"],
    );
    directory.assert_fails("domains stripes.h5ad -o stripes.h5ad --force", 1, &["is an input"]);
    std::fs::write(directory.get_path("old.h5ad"), "original content").unwrap();
    directory.assert_fails("domains stripes.h5ad -o old.h5ad", 1, &["old.h5ad", "--force"]);
    assert_eq!(std::fs::read(directory.get_path("old.h5ad")).unwrap(), b"original content");
}

#[test]
fn the_default_deconvolution_and_denoiser_reject_a_gpu() {
    let directory = TestDirectory::new();
    for job in
        ["deconvolve stripes.h5ad --reference stripes.h5ad --label label", "denoise stripes.h5ad"]
    {
        directory.assert_fails(
            &format!("{job} --device cuda -o out.h5ad"),
            1,
            &["runs only on the cpu"],
        );
    }
}
