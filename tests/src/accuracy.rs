//! Regression tests of the README's figures: the defaults may not fall more than [`TOLERANCE`] below their released
//! scores.

use tissuegraph::CellTypes;
use tissuegraph::io::{Needs, ReadOptions, Study};
use tissuegraph::workflows::deconvolve::Truth;
use tissuegraph::workflows::domains::BatchKey;
use tissuegraph_fixtures::get_public_data_path;

use crate::support::{find_domains, open_study, score_domains};

const TOLERANCE: f64 = 0.02;

/// Each technology's sections and their mean ARI with the true count.
const TECHNOLOGIES: [(&str, &[&str], f64); 6] = [
    ("Visium", &["dlpfc_151673", "dlpfc_151674"], 0.641),
    ("MERFISH", &["merfish_hypo_04", "merfish_hypo_14"], 0.469),
    ("STARmap", &["starmap_mpfc_BZ5", "starmap_v1_BY3"], 0.759),
    ("BaristaSeq", &["baristaseq_slice1"], 0.628),
    ("osmFISH", &["osmfish"], 0.687),
    ("coarse arrays", &["her2st_A1", "her2st_G2", "her2st_H1", "mob_st_rep12", "pdac_A"], 0.391),
];

/// Each section with its reference.
const PAIRS: [(&str, &str); 7] = [
    ("iss_heart", "reference"),
    ("merfish_hypothalamus", "reference"),
    ("seqfishplus_qukun4", "reference"),
    ("starmap_qukun10", "reference"),
    ("starmap_qukun10", "reference_scrna"),
    ("starmap_sdeper", "reference"),
    ("starmap_sdeper", "reference_scrna"),
];
const MEAN_PEARSON: f64 = 0.772;

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn domains_keep_their_ari_on_every_technology() {
    for (technology, sections, expected) in TECHNOLOGIES {
        let score = |name: &&str| {
            let study = open_study(&[get_public_data_path(&format!("domains/{name}.h5ad"))]);
            score_domains(study.dataset(), &find_domains(study.dataset(), BatchKey::default()))
        };
        let actual = sections.iter().map(score).sum::<f64>() / sections.len() as f64;
        assert!(
            actual >= expected - TOLERANCE,
            "{technology}: ARI {actual:.3}, expected {expected}"
        );
    }
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn cell_types_keep_their_mean_pearson_correlation() {
    let score = |(name, reference): (&str, &str)| {
        let directory = get_public_data_path("deconvolution").join(name);
        let open = |name: &str, needs| {
            Study::open(&[directory.join(format!("{name}.h5ad"))], &ReadOptions::default(), needs)
                .unwrap()
        };
        let (section, reference) =
            (open("spatial", Needs::COUNTS), open(reference, Needs::REFERENCE));
        let (types, proportions) =
            section.read_numeric_table(&directory.join("truth.csv")).unwrap().unwrap();
        let predicted =
            CellTypes::params("cell_type").fit(section.dataset(), reference.dataset()).unwrap();
        let summary =
            predicted.summarize(None, Some(&Truth::Proportions(types, proportions))).unwrap();
        serde_json::json!(summary)["pcc"].as_f64().unwrap()
    };
    let actual = PAIRS.into_iter().map(score).sum::<f64>() / PAIRS.len() as f64;
    assert!(
        actual >= MEAN_PEARSON - TOLERANCE,
        "mean Pearson {actual:.3}, expected {MEAN_PEARSON}"
    );
}
