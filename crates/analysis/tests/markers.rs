//! Markers, enrichment and summaries, against their naive definitions.

use ndarray::{Array2, array};
use proptest::prelude::*;
use tissuegraph_analysis::{AnalysisError, EnrichmentParams, GroupPartition, Markers};
use tissuegraph_data::{Dataset, Labels, Layout, sparse};

fn make_dataset(counts: &Array2<f32>) -> Dataset {
    Dataset::new(sparse::from_dense(counts.view())).unwrap()
}

fn parse_labels(names: &str) -> Labels {
    Labels::from_names(names.chars().map(|name| (name != '-').then(|| name.to_string())))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::with_cases(64)
    })]

    #[test]
    fn effect_sizes_match_pairwise_comparison(
        counts in prop::collection::vec(prop_oneof![0u8..3, 0u8..60], 24 * 30),
        groups in "abc[abc-]{21}",
        reference_group in prop::option::of("[abc]"),
    ) {
        let counts = Array2::from_shape_fn((24, 30), |(spot, gene)| f32::from(counts[spot * 30 + gene]));
        let groups = parse_labels(&groups);
        let markers = Markers::rank_genes(&make_dataset(&counts), &groups, reference_group.as_deref()).unwrap();
        prop_assert_eq!(markers.groups.len(), 3 - reference_group.iter().len());
        for (group, marker) in markers.groups.iter().flat_map(|group| group.genes.iter().map(move |gene| (group, gene))) {
            let select_values = |is_selected: &dyn Fn(Option<&str>) -> bool| -> Vec<f64> {
                let rows = counts.outer_iter().zip(groups.iter()).filter(|(_, name)| is_selected(*name));
                rows.map(|(row, _)| (f64::from(row[marker.gene] / row.sum().max(1.0)) * 1e4).ln_1p()).collect()
            };
            let group_values = select_values(&|name| name == Some(&group.name));
            let reference_values = select_values(&|name| reference_group.as_deref().map_or(name != Some(&group.name), |reference| name == Some(reference)));
            let pair_scores = group_values.iter().flat_map(|a| reference_values.iter().map(move |b| (f64::from(a > b) + f64::from(a >= b)) / 2.0));
            prop_assert_eq!(marker.auc, pair_scores.sum::<f64>() / (group_values.len() * reference_values.len()) as f64);
            let get_mean_expression = |values: &[f64]| (values.iter().sum::<f64>() / values.len() as f64).exp_m1() + 1e-9;
            prop_assert!((marker.log2_fold_change - (get_mean_expression(&group_values) / get_mean_expression(&reference_values)).log2()).abs() < 1e-4);
            let expressing_count = reference_values.iter().filter(|&&value| value > 0.0).count();
            prop_assert_eq!(marker.fraction_in_reference, expressing_count as f64 / reference_values.len() as f64);
        }
    }
}

#[test]
fn comparison_between_whole_samples_has_no_p_values() {
    let counts = Array2::from_shape_fn((8, 2), |(spot, gene)| (1 + spot * gene) as f32);
    let sections =
        make_dataset(&counts).with_samples(parse_labels("11223344"), Layout::Separate).unwrap();
    let get_confounded = |groups, reference_group| -> Vec<_> {
        let markers =
            Markers::rank_genes(&sections, &parse_labels(groups), reference_group).unwrap().groups;
        assert!(
            markers.iter().all(|group| group.genes[0].p_adjusted.is_nan() == group.is_confounded)
        );
        assert!(markers.iter().all(|group| group.genes[0].log2_fold_change.is_finite()));
        markers.iter().map(|group| group.is_confounded).collect()
    };
    assert_eq!(get_confounded("aaaabbb-", None), [true, true]);
    assert_eq!(get_confounded("aaaa----", None), [true]);
    assert_eq!(get_confounded("a-a-a-a-", None), [false]);
    assert_eq!(get_confounded("abababcc", None), [false, false, true]);
    assert_eq!(get_confounded("ababacac", Some("c")), [false, true]);
}

#[test]
fn rejects_groups_that_cannot_be_compared() {
    let section = make_dataset(&Array2::ones((3, 2)));
    let get_error = |groups, reference_group| {
        Markers::rank_genes(&section, &parse_labels(groups), reference_group).unwrap_err()
    };
    assert_eq!(get_error("aaa", None), AnalysisError::SingleGroup);
    assert_eq!(get_error("aa-", Some("a")), AnalysisError::SingleGroup);
    assert_eq!(get_error("---", None), AnalysisError::NoLabeledSpots);
    assert!(get_error("aab", Some("z")).to_string().ends_with("the groups are: a, b"));
}

#[test]
fn simulated_set_is_enriched_against_expressed_background() {
    // Genes 0 to 3 mark the first group, 4 to 7 the second, and 8 and 9 are never expressed.
    let counts = Array2::from_shape_fn((40, 10), |(spot, gene)| f32::from(gene / 4 == spot / 20));
    let groups = Labels::from_clusters(&[[0; 20], [1; 20]].concat());
    let markers = Markers::rank_genes(&make_dataset(&counts), &groups, None).unwrap();
    let split_names = |names: &str| names.chars().map(String::from).collect::<Vec<_>>();
    let (genes, sets) = (
        split_names("abcdefghij"),
        [split_names("ABCCEIZ"), split_names("ij"), split_names("xyz")],
    );
    let test = |sets: &[Vec<_>]| {
        EnrichmentParams::default().test_gene_sets(
            &markers,
            &genes,
            sets.iter().map(|set| &set[..]),
        )
    };

    let best = &test(&sets).unwrap()[0];
    assert_eq!((best.group, best.set, best.set_size, &best.genes[..]), (0, 0, 4, &[0, 1, 2][..]));
    assert!((best.p_adjusted - 17.0 / 70.0).abs() < 1e-12 && best.fold_enrichment == 1.5);
    assert_eq!(test(&sets[1..]), Err(AnalysisError::NoGeneSet { min_set_size: 3 }));
}

#[test]
fn summary_has_every_pair_of_sample_and_group() {
    let summary =
        GroupPartition::new(&parse_labels("aab-a"), Some(&parse_labels("11112"))).unwrap();
    let fractions: Vec<_> = summary.sample_groups().iter().map(|part| part.fraction).collect();
    assert_eq!(fractions, [2.0 / 3.0, 1.0 / 3.0, 1.0, 0.0]);

    let counts = array![[1.0, 0.0], [2.0, 5.0], [0.0, 3.0], [9.0, 9.0], [4.0, 4.0]];
    let sums = array![[3.0, 5.0], [0.0, 3.0], [4.0, 4.0], [0.0, 0.0]];
    assert_eq!(summary.compute_pseudobulk(&make_dataset(&counts)).unwrap(), sums);

    let proportions =
        array![[0.25, 0.75], [f32::NAN, f32::NAN], [1.0, 0.0], [0.5, 0.5], [0.0, 1.0]];
    let composition = summary.compute_composition(proportions.view()).unwrap();
    assert!(composition.row(0) == array![0.25, 0.75] && composition[(3, 0)].is_nan());
    assert_eq!(
        summary.compute_label_composition(&parse_labels("xyyxx")).unwrap().row(0),
        array![0.5, 0.5]
    );
}
