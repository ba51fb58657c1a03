//! Samples and the correction between them.

use tissuegraph::data::sparse;
use tissuegraph_fixtures::simulate_stripes;

use crate::support::TestDirectory;

/// A directory that also has `other.h5ad`: the same stripes, with every fifth gene four times as high.
fn create_directory_with_batch_effect() -> TestDirectory {
    let (directory, other) = (TestDirectory::new(), simulate_stripes(3, 1));
    let mut counts = other.counts().clone();
    sparse::map_values_in_place(
        &mut counts,
        |gene, count| if gene % 5 == 0 { 4.0 * count } else { count },
    );
    directory
        .write_dataset("other.h5ad", other.with_counts(counts, other.genes().clone()).unwrap());
    directory
}

#[test]
fn samples_are_mixed_unless_the_batch_key_is_none() {
    let directory = create_directory_with_batch_effect();
    let command_line = "domains stripes.h5ad other.h5ad -k 3 --truth label -o out.h5ad --force";
    for method in ["", "--method graphst --epochs 100"] {
        let [corrected, uncorrected] = ["", "--batch-key none"]
            .map(|key| directory.run_with_json(&format!("{command_line} {method} {key}")));
        assert!(corrected["ari"].as_f64().unwrap() > 0.8, "{method}");
        let [corrected_ilisi, uncorrected_ilisi] =
            [corrected, uncorrected].map(|run| run["ilisi"]["median"].as_f64().unwrap());
        assert!(
            corrected_ilisi > 1.5 && corrected_ilisi > uncorrected_ilisi + 0.2,
            "{method}: {corrected_ilisi} and {uncorrected_ilisi}"
        );
    }
    directory.assert_fails(&format!("{command_line} --batch-key slide"), 1, &["slide"]);
}

#[test]
fn a_model_of_one_section_corrects_a_new_one() {
    let directory = create_directory_with_batch_effect();
    directory.run_with_json("domains stripes.h5ad -k 3 -o fitted.h5ad --save-model model");
    let applied = directory
        .run_with_json("apply model stripes.h5ad other.h5ad --truth label -o applied.h5ad");
    assert!(applied["ari"].as_f64().unwrap() > 0.9, "{applied}");
    assert!(applied["ilisi"]["median"].as_f64().unwrap() > 1.5, "{applied}");
}

#[test]
fn a_corrected_fit_is_reproduced_by_its_model_and_by_reclustering() {
    let directory = create_directory_with_batch_effect();
    directory
        .run_with_json("domains stripes.h5ad other.h5ad -k 5 -o fitted.h5ad --save-model model");
    directory.run_with_json("apply model stripes.h5ad other.h5ad -o applied.h5ad");
    directory.run_with_json("cluster fitted.h5ad -k 5 --replace-keys -o again.h5ad");
    for output in ["applied.h5ad", "again.h5ad"] {
        assert_eq!(
            directory.read_labels(output, "domain"),
            directory.read_labels("fitted.h5ad", "domain"),
            "{output}"
        );
    }
}
