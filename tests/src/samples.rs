//! Studies of several samples: the batch effect is corrected, and the biology is kept.

use tissuegraph::align::RigidParams;
use tissuegraph::data::{Layout, Seed};
use tissuegraph::io::Study;
use tissuegraph::metrics::ilisi;
use tissuegraph::ndarray::{Array2, array};
use tissuegraph::workflows::align::AlignMethod;
use tissuegraph::workflows::domains::{BatchKey, DomainModel};
use tissuegraph::{Dataset, Domains, Labels};
use tissuegraph_fixtures::{
    add_gene_factors, get_fixture_path, simulate_stripes, split_into_samples, thin_sample,
};

use crate::support::{find_domains, list_public_paths, open_study, score_domains};

fn open_simulated(name: &str) -> Study {
    open_study(&[get_fixture_path(&format!("samples/{name}.h5ad"))])
}

fn read_public(names: &[&str]) -> Dataset {
    open_study(&list_public_paths(names)).dataset().clone()
}

/// Checks that the default's ARI is at most 0.05 below that of `--batch-key none` and below `min_scores`, without
/// and with a simulated batch effect. Returns the lower median iLISI.
fn check_correction(name: &str, study: &Dataset, min_scores: [f64; 2]) -> f64 {
    let variants = [study.clone(), add_gene_factors(study, 0.4, 0)];
    let check = |(study, min_score): (&Dataset, f64)| {
        let [corrected, uncorrected] =
            [BatchKey::Samples, BatchKey::None].map(|key| find_domains(study, key));
        let (actual, expected) =
            (score_domains(study, &corrected), score_domains(study, &uncorrected).max(min_score));
        assert!(actual >= expected - 0.05, "{name}: ARI {actual:.3}, expected {expected:.3}");
        ilisi(corrected.embedding(), study.samples().unwrap(), Seed(0)).unwrap().median
    };
    variants.iter().zip(min_scores).map(check).fold(f64::INFINITY, f64::min)
}

#[test]
fn cores_keep_their_domains() {
    check_correction("single", open_simulated("single_domain_cores").dataset(), [1.0, 0.0]);
    check_correction("halves", open_simulated("half_and_half_cores").dataset(), [0.93, 0.93]);
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn split_sections_and_pairs_keep_their_domains() {
    for (name, min_scores) in
        [("merfish_hypo_04", [0.45, 0.4]), ("osmfish", [0.68, 0.62]), ("dlpfc_151673", [0.6, 0.5])]
    {
        check_correction(
            name,
            &split_into_samples(&read_public(&[&format!("domains/{name}")]), 4),
            min_scores,
        );
    }
    check_correction(
        "MERFISH",
        &read_public(&["domains/merfish_hypo_04", "domains/merfish_hypo_14"]),
        [0.53, 0.5],
    );
    let median_ilisi = check_correction(
        "DLPFC",
        &read_public(&["domains/dlpfc_151673", "domains/dlpfc_151674"]),
        [0.62, 0.6],
    );
    assert!(median_ilisi >= 1.6, "median iLISI {median_ilisi:.2}");
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn a_sample_of_a_tenth_of_the_depth_shares_its_domains() {
    let pair = read_public(&["domains/dlpfc_151673", "domains/dlpfc_151674"]);
    let study = thin_sample(&pair, 1, 0.1);
    let ari = score_domains(&study, &find_domains(&study, BatchKey::Samples));
    assert!(ari >= 0.5, "ARI {ari:.3}");
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn patients_share_their_domains_and_keep_their_markers() {
    let labeled = ["A1", "G2", "H1"].map(|name| format!("domains/her2st_{name}"));
    let unlabeled =
        ["B2", "C2", "D2", "E2", "F2"].map(|name| format!("tissues/cohorts/her2st_{name}"));
    let study = read_public(&Vec::from_iter(labeled.iter().chain(&unlabeled).map(String::as_str)));
    assert!(["CD3E", "MS4A1", "KRT14"].iter().all(|gene| study.genes().find_row(gene).is_some()));
    let ari = score_domains(&study, &find_domains(&study, BatchKey::Samples));
    assert!(ari >= 0.25, "ARI {ari:.3}");
}

/// The ARI of the sections as separate and as stacked ones, and the stacked domains.
fn compare_layouts(study: Study) -> ([f64; 2], Domains) {
    let separate = study.dataset().clone();
    let stacked = AlignMethod::default().fit(&separate).unwrap().applied_to(&separate).unwrap();
    let domains = [&separate, &stacked].map(|sections| find_domains(sections, BatchKey::Samples));
    let scores = domains.each_ref().map(|domains| score_domains(&separate, domains));
    let [_, stacked_domains] = domains;
    assert_eq!(stacked_domains.model().apply(&stacked).unwrap().labels(), stacked_domains.labels());
    (scores, stacked_domains)
}

#[test]
fn stacking_preserves_gradual_change_and_a_lesion() {
    let study = open_simulated("changing_series");
    let truth = study.dataset().spots().labels("label").unwrap().group_rows();
    let ([separate, stacked], domains) = compare_layouts(study);
    assert!(stacked >= separate - 0.01, "{stacked:.3} against {separate:.3}");
    let lesion = truth.iter().min_by_key(|spots| spots.len()).unwrap();
    let predicted = domains.labels().group_rows().into_iter().min_by_key(Vec::len).unwrap();
    let common_count = predicted.iter().filter(|spot| lesion.contains(spot)).count();
    assert!(
        10 * common_count >= 8 * lesion.len().max(predicted.len()),
        "{common_count} of {}",
        lesion.len()
    );
}

#[test]
fn stacking_pools_sparse_sections() {
    let ([separate, stacked], _) = compare_layouts(open_simulated("sparse_series"));
    assert!(stacked >= separate + 0.03, "{stacked:.3} against {separate:.3}");
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn stacking_does_not_reduce_accuracy_on_real_series() {
    let heart = [1, 2, 3, 4, 5].map(|number| format!("tissues/domains/heart_st_{number}"));
    let series: [&[&str]; 3] = [
        &["domains/dlpfc_151673", "domains/dlpfc_151674"],
        &["domains/merfish_hypo_04", "domains/merfish_hypo_14"],
        &heart.each_ref().map(String::as_str),
    ];
    for names in series {
        let ([separate, stacked], _) = compare_layouts(open_study(&list_public_paths(names)));
        assert!(stacked >= separate - 0.01, "{}: {stacked:.3} against {separate:.3}", names[0]);
    }
}

#[test]
fn neighbors_cover_their_plane_in_a_thin_stack() {
    let study = open_simulated("thin_serial_stack");
    let ari = score_domains(study.dataset(), &find_domains(study.dataset(), BatchKey::Samples));
    assert!(ari >= 0.9, "ARI {ari:.3}");
}

#[test]
fn rotated_sections_of_cells_keep_their_scale() {
    const SECTION_COUNT: usize = 50;
    const CELL_COUNT: usize = 400;
    let series = open_simulated("changing_series").dataset().clone();
    let cells = &series.samples().unwrap().group_rows()[2];
    let sample_cells = |section| {
        Seed(section as u64)
            .sample("cells", cells.len(), CELL_COUNT)
            .into_iter()
            .map(|index| cells[index])
    };
    let sections = series.select_spots(&Vec::from_iter((0..SECTION_COUNT).flat_map(sample_cells)));
    let mut positions: Array2<f64> = sections.positions().unwrap().to_owned();
    for (spot, mut position) in positions.outer_iter_mut().enumerate() {
        let (sin, cos) = ((spot / CELL_COUNT) as f64).sin_cos();
        let rotated = position.dot(&array![[cos, sin], [-sin, cos]]);
        position.assign(&rotated);
    }
    let samples = Labels::from_clusters(&Vec::from_iter(
        (0..sections.spot_count()).map(|spot| (spot / CELL_COUNT) as u32),
    ));
    let sections = sections
        .with_positions(positions)
        .unwrap()
        .with_samples(samples, Layout::Separate)
        .unwrap();
    for transform in RigidParams::default()
        .fit(&sections, &tissuegraph::data::Context::default())
        .unwrap()
        .transforms
    {
        assert!(
            (transform.get_scale_factor() - 1.0).abs() < 0.02,
            "scale {}",
            transform.get_scale_factor()
        );
    }
}

fn measure_unassigned_fraction(model: &DomainModel, section: &Dataset) -> f64 {
    let domains = model.apply(section).unwrap();
    domains.summarize(section, None).unwrap().unassigned_spot_count as f64
        / section.spot_count() as f64
}

#[test]
fn a_model_leaves_an_out_of_distribution_region_unassigned() {
    // The model is fitted on two of the four stripes.
    let section = simulate_stripes(4, 1);
    let model = find_domains(
        &simulate_stripes(4, 0).select_spots(&Vec::from_iter(0..400)),
        BatchKey::Samples,
    )
    .model()
    .clone();
    let labels = model.apply(&section).unwrap().labels().clone();
    let count_assigned =
        |spots: std::ops::Range<usize>| labels.codes()[spots].iter().flatten().count();
    assert_eq!((count_assigned(0..360), count_assigned(440..800)), (360, 0));
    assert_eq!(
        model.assign_all(true).apply(&section).unwrap().labels().iter_labeled().count(),
        800
    );
}

#[test]
#[ignore = "needs TISSUEGRAPH_DATA"]
fn a_cortex_model_labels_cortex_but_not_a_tumor() {
    let sections = ["dlpfc_151673", "dlpfc_151674", "her2st_H1"]
        .map(|name| read_public(&[&format!("domains/{name}")]));
    let is_common =
        |name: &&String| sections.iter().all(|section| section.genes().names().contains(name));
    let genes: Vec<_> = sections[0].genes().names().iter().filter(is_common).collect();
    let [fitted, cortex, tumor] = sections.each_ref().map(|section| {
        section.select_genes(&Vec::from_iter(
            genes.iter().filter_map(|name| section.genes().find_row(name)),
        ))
    });
    let domains = find_domains(&fitted, BatchKey::Samples);
    assert!(measure_unassigned_fraction(domains.model(), &tumor) >= 0.9);
    assert!(measure_unassigned_fraction(domains.model(), &cortex) <= 0.05);
    let with_factors = add_gene_factors(&split_into_samples(&cortex, 1), 0.4, 0);
    assert!(measure_unassigned_fraction(domains.model(), &with_factors) <= 0.05);
}
