//! Domains and saved models through the facade.

use std::sync::atomic::{AtomicUsize, Ordering};

use tissuegraph::data::{Cancelled, Progress};
use tissuegraph::metrics::Agreement;
use tissuegraph::models::graphst::GraphStParams;
use tissuegraph::models::stcluster::StClusterParams;
use tissuegraph::workflows::Error;
use tissuegraph::workflows::domains::{DomainMethod, DomainModel, Embedder};
use tissuegraph::{Context, Dataset, Domains};
use tissuegraph_fixtures::simulate_stripes;

pub fn list_quick_methods() -> [DomainMethod; 3] {
    [
        DomainMethod::default(),
        GraphStParams::default().epochs(5).into(),
        StClusterParams::default().epochs(3).hidden(16).into(),
    ]
}

#[test]
fn models_of_format_1_still_label_stripes() {
    let section = simulate_stripes(3, 1);
    for method in ["default", "graphst", "stcluster"] {
        let model = DomainModel::load(tissuegraph_fixtures::get_fixture_path(&format!(
            "models/format-1/{method}.safetensors"
        )))
        .unwrap();
        let domains = model.apply(&section).unwrap();
        let agreement =
            Agreement::between(&section.spots().labels("label").unwrap(), domains.labels())
                .unwrap();
        assert!(agreement.ari > 0.8, "{method}: {agreement:?}");
    }
}

#[test]
fn models_of_several_batches_label_as_their_release_did() {
    let cores = tissuegraph::io::read(tissuegraph_fixtures::get_fixture_path(
        "samples/half_and_half_cores.h5ad",
    ))
    .unwrap();
    for (format, expected_sizes) in [(1, [1311, 1227, 1171, 1086]), (2, [1269, 1214, 1193, 1119])] {
        let path = tissuegraph_fixtures::get_fixture_path(&format!(
            "models/format-{format}/batches.safetensors"
        ));
        let groups = DomainModel::load(path).unwrap().apply(&cores).unwrap().labels().group_rows();
        // Another instruction set rounds differently, which may move a spot on a border.
        for (spots, expected) in groups.iter().zip(expected_sizes) {
            assert!(
                spots.len().abs_diff(expected) <= 3,
                "format {format}: {} for {expected}",
                spots.len()
            );
        }
    }
}

#[test]
fn a_caller_can_cancel_a_training() {
    struct CancelAfterTwoSteps(AtomicUsize);

    impl Progress for CancelAfterTwoSteps {
        fn advance(&self) -> Result<(), Cancelled> {
            if self.0.fetch_add(1, Ordering::Relaxed) < 2 { Ok(()) } else { Err(Cancelled) }
        }
    }

    let progress = CancelAfterTwoSteps(AtomicUsize::new(0));
    let error = Domains::params()
        .method(GraphStParams::default())
        .fit_with(&simulate_stripes(2, 0), &Context::default().progress(&progress))
        .unwrap_err();
    assert!(matches!(error, Error::Cancelled(_)), "{error}");
    assert_eq!(progress.0.into_inner(), 3);
}

#[test]
fn degenerate_sections_give_labels_or_an_error() {
    let section = simulate_stripes(2, 0);
    let select_spots =
        |count: usize| section.select_spots(&Vec::from_iter((0..count).map(|spot| spot * 79)));
    let coincident =
        section.clone().with_positions(tissuegraph::ndarray::Array2::zeros((400, 2))).unwrap();
    let empty =
        section.with_counts(section.counts().map(|_| 0.0), section.genes().clone()).unwrap();
    // Whether every method must succeed, must fail, or may do either.
    let cases: [(&str, Dataset, Option<bool>); 10] = [
        ("the whole section", section.clone(), Some(true)),
        ("coincident positions", coincident, None),
        ("five spots", select_spots(5), None),
        ("two spots", select_spots(2), None),
        ("one spot", select_spots(1), None),
        ("one spot, repeated", section.select_spots(&[7; 30]), None),
        ("one gene", section.select_genes(&[3]), None),
        ("no counts", empty, None),
        ("no spots", select_spots(0), Some(false)),
        ("no genes", section.select_genes(&[]), Some(false)),
    ];
    for (case, section, expected_success) in &cases {
        for method in list_quick_methods() {
            let params = Domains::params().method(method);
            for result in [params.fit(section), params.clone().count(2).refine(3).fit(section)] {
                let description =
                    format!("{case}, {}: {:?}", params.method.name(), result.as_ref().err());
                assert!(
                    expected_success.is_none_or(|expected| expected == result.is_ok()),
                    "{description}"
                );
                let Ok(domains) = result else { continue };
                assert_eq!(domains.labels().len(), section.spot_count(), "{description}");
                assert!(domains.embedding().iter().all(|value| value.is_finite()), "{description}");
                assert!(
                    domains.confidence().iter().all(|value| (0.0..=1.0).contains(value)),
                    "{description}"
                );
                domains.summarize(section, None).unwrap();
            }
        }
    }
}
