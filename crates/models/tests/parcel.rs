//! The default method on simulated tissue: Parcel, batch correction and consensus clustering.

mod simulation;

use ndarray::{Array2, array};
use rand::seq::SliceRandom;
use simulation::{GENE_COUNT, SECTION, Simulation, create_stripes};
use tissuegraph_clustering::{ClusterMethod, ClusterParams, Clusters};
use tissuegraph_data::{Context, Dataset, Seed};
use tissuegraph_metrics::adjusted_rand_index;
use tissuegraph_models::ModelError;
use tissuegraph_models::correction::GeneCorrection;
use tissuegraph_models::parcel::{Parcel, ParcelParams};

fn correct_counts(section: &Dataset) -> Dataset {
    let correction = GeneCorrection::fit(section, section.samples(), &Context::default()).unwrap();
    let effects = correction.estimate_effects(section, section.samples(), |_| Vec::new()).unwrap();
    effects.correct_counts(section).unwrap().into_owned()
}

fn fit_domains(section: &Dataset, count: Option<usize>) -> (Parcel, Array2<f32>, Clusters) {
    let (model, embedding) =
        ParcelParams::default().fit(&correct_counts(section), &Context::default()).unwrap();
    let mut params = ClusterParams::default().method(ClusterMethod::Consensus).count_range(2..=9);
    params.count = count;
    let clusters = params.fit(embedding.view(), &Context::default()).unwrap();
    (model, embedding, clusters)
}

fn compute_ari(left: &[u32], right: &[u32]) -> f64 {
    adjusted_rand_index(left, right).unwrap()
}

#[test]
fn selects_five_domains_for_five_stripes_of_spots_or_mixed_cells() {
    for mixing_fraction in [0.0, 0.5] {
        let (section, truth) =
            Simulation { mixing_fraction, ..SECTION }.generate(create_stripes(5));
        let (.., clusters) = fit_domains(&section, None);
        assert_eq!(
            (clusters.classifier.cluster_count(), clusters.count_scores.len()),
            (5, 8),
            "{:?}",
            clusters.count_scores
        );
        assert!(compute_ari(&truth, &clusters.labels) > 0.85);
    }
}

#[test]
fn labels_are_invariant_to_rotation_scaling_and_permutation() {
    let (section, _) =
        Simulation { depth: 30.0, mixing_fraction: 0.5, ..SECTION }.generate(create_stripes(5));
    let draw_permutation = |len: usize| {
        let mut order: Vec<usize> = (0..len).collect();
        order.shuffle(&mut Seed(2).rng("order"));
        order
    };
    let order = draw_permutation(section.spot_count());
    let rotated = section.positions().unwrap().dot(&array![[80.0, 60.0], [-60.0, 80.0]]);
    let transformed = section
        .clone()
        .with_positions(rotated)
        .unwrap()
        .select_spots(&order)
        .select_genes(&draw_permutation(GENE_COUNT));
    // An excessive cluster count is the least stable case.
    let (expected, actual) =
        (fit_domains(&section, Some(7)).2.labels, fit_domains(&transformed, Some(7)).2.labels);
    assert!(
        compute_ari(&order.iter().map(|&spot| expected[spot]).collect::<Vec<_>>(), &actual) > 0.97
    );
}

#[test]
fn deserialized_model_reproduces_its_embedding_at_any_thread_count() {
    let (section, _) = Simulation {
        grid_size: 20,
        sample_count: 2,
        batch_effect: 0.3,
        mixing_fraction: 0.7,
        ..SECTION
    }
    .generate(create_stripes(3));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let (model, embedding, clusters) = pool.install(|| fit_domains(&section, Some(3)));
    let restored: Parcel = serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap();
    assert!(restored.embed(&correct_counts(&section), None).unwrap() == embedding);
    assert!(fit_domains(&section, Some(3)).2 == clusters);
}

#[test]
fn correction_preserves_a_rare_domain_and_a_uniform_sample() {
    let cohort = Simulation { grid_size: 16, sample_count: 20, batch_effect: 0.5, ..SECTION };
    let (section, truth) = cohort.generate(|sample, x, y| match sample {
        0 | 1 if y < 0.4 => 4,
        2 => 1,
        _ => create_stripes(4)(sample, x, y),
    });
    let (.., clusters) = fit_domains(&section, Some(5));
    assert!(compute_ari(&truth, &clusters.labels) > 0.9);
    let count_label = |spots: &mut dyn Iterator<Item = usize>, label| {
        spots.filter(|&spot| clusters.labels[spot] == label).count()
    };
    let (rare, uniform) = (clusters.labels[0], clusters.labels[3 * 256 + 5 * 16 + 8]);
    assert!(
        count_label(&mut (0..512), rare) > 200 && count_label(&mut (512..truth.len()), rare) == 0
    );
    assert!(count_label(&mut (512..768), uniform) > 250);
}

#[test]
fn gene_factor_sd_matches_the_simulated_value() {
    for (batch_effect, domain_step) in [(0.0, 0), (0.2, 0), (0.0, 1), (0.5, 1), (0.9, 1)] {
        // Each sample has two domains: the same two, or two of four.
        let cohort = Simulation { grid_size: 24, sample_count: 8, batch_effect, ..SECTION };
        let (section, truth) =
            cohort.generate(|sample, x, _| (domain_step * sample as u32 + u32::from(x < 0.5)) % 4);
        let correction =
            GeneCorrection::fit(&section, section.samples(), &Context::default()).unwrap();
        for batch in correction
            .estimate_effects(&section, section.samples(), |_| Vec::new())
            .unwrap()
            .batches()
        {
            let actual = f64::from(batch.gene_factor_sd());
            assert!(
                (actual - batch_effect).abs() <= 0.3 * batch_effect,
                "expected {batch_effect}, actual {actual}"
            );
            assert!(batch.foreign_spots().is_empty());
        }
        let clusters = fit_domains(&section, Some(2 + 2 * domain_step as usize)).2;
        assert!(compute_ari(&clusters.labels, &truth) > 0.95, "{batch_effect}, {domain_step}");
    }
}

#[test]
fn uniform_samples_of_different_domains_are_not_corrected() {
    for sample_count in [2, 4, 6] {
        let (section, _) = Simulation { grid_size: 24, sample_count, ..SECTION }
            .generate(|sample, _, _| sample as u32);
        assert!(correct_counts(&section).counts() == section.counts(), "{sample_count} samples");
    }
}

#[test]
fn degenerate_sections_yield_labels_or_a_typed_error() {
    let (section, _) = SECTION.generate(create_stripes(2));
    assert_eq!(fit_domains(&section.select_spots(&[0, 1599]), Some(2)).2.labels.len(), 2);
    assert_eq!(
        fit_domains(&section.select_spots(&[0, 1, 2, 1598, 1599]), Some(2))
            .2
            .classifier
            .cluster_count(),
        2
    );
    assert_eq!(fit_domains(&section.select_genes(&[0, 1]), Some(2)).1.ncols(), 2);
    let error = ParcelParams::default()
        .fit(&section.select_genes(&[0]).select_spots(&[0, 0]), &Context::default());
    assert!(matches!(error, Err(ModelError::TooFew { items: "genes with nonzero variance", .. })));
}

#[test]
fn embedding_is_independent_of_the_seed() {
    let section = tissuegraph_fixtures::simulate_stripes(3, 0);
    let fit_with_seed =
        |seed: u64| ParcelParams::default().fit(&section, &Context::default().seed(seed)).unwrap();
    assert!(fit_with_seed(0) == fit_with_seed(7));
}
