//! The default deconvolution on simulated mixtures.

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rand_distr::{LogNormal, Poisson};
use tissuegraph_data::{Context, Dataset, Labels, Layout, Seed, sparse};
use tissuegraph_models::ModelError;
use tissuegraph_models::deconvolution::{Composition, DeconvolutionParams};

const TYPE_COUNT: usize = 6;
const GENE_COUNT: usize = 180;
const SPOT_COUNT: usize = 400;

struct SimulatedMixture {
    spot_counts: Array2<f32>,
    true_proportions: Array2<f32>,
    cell_counts: Array2<f32>,
    labels: Vec<Option<String>>,
}

impl SimulatedMixture {
    /// Spots of four cells, mostly of the first type and never of the last. The log platform factors have standard
    /// deviation `platform_sd`.
    fn new(platform_sd: f64) -> Self {
        let mut rng = Seed(0).rng("planted");
        let mut draw_log_normal = |standard_deviation| {
            rng.sample(LogNormal::new(0.0, standard_deviation).unwrap()) as f32
        };
        let base_rates: Vec<f32> = (0..GENE_COUNT).map(|_| draw_log_normal(0.7)).collect();
        let factors: ndarray::Array1<f32> =
            (0..GENE_COUNT).map(|_| draw_log_normal(platform_sd)).collect();
        let mut profiles = Array2::from_shape_fn((TYPE_COUNT, GENE_COUNT), |(cell_type, gene)| {
            base_rates[gene] * if gene % (2 * TYPE_COUNT) == cell_type { 10.0 } else { 1.0 }
        });
        profiles /= &profiles.sum_axis(Axis(1)).insert_axis(Axis(1));
        let mut true_proportions = Array2::zeros((SPOT_COUNT, TYPE_COUNT));
        for cell in 0..4 * SPOT_COUNT {
            true_proportions[[cell / 4, rng.random_range(0..9usize).saturating_sub(4)]] += 0.25;
        }
        let cell_types: Vec<usize> = (0..60 * TYPE_COUNT).map(|cell| cell % TYPE_COUNT).collect();
        let mut draw_poisson = |mean: f32| rng.sample(Poisson::new(1500.0 * mean).unwrap());
        Self {
            spot_counts: (true_proportions.dot(&profiles) * factors).mapv(&mut draw_poisson),
            cell_counts: profiles.select(Axis(0), &cell_types).mapv(&mut draw_poisson),
            labels: cell_types.iter().map(|cell_type| Some(cell_type.to_string())).collect(),
            true_proportions,
        }
    }

    fn to_dataset(&self) -> Dataset {
        let positions = Array2::from_shape_fn((SPOT_COUNT, 2), |(spot, axis)| {
            [spot % 20, spot / 20 % 10][axis] as f64
        });
        Dataset::new(sparse::from_dense(self.spot_counts.view()))
            .unwrap()
            .with_positions(positions)
            .unwrap()
    }

    fn fit_section(&self, section: &Dataset) -> Result<Composition, ModelError> {
        let reference = Dataset::new(sparse::from_dense(self.cell_counts.view())).unwrap();
        let labels = Labels::from_names(self.labels.iter().map(Option::as_ref));
        let gene_pairs: Vec<_> = (0..GENE_COUNT).map(|gene| (gene, gene)).collect();
        DeconvolutionParams::default().fit(
            section,
            &reference,
            &labels,
            &gene_pairs,
            &Context::default(),
        )
    }

    fn fit(&self) -> Composition {
        self.fit_section(&self.to_dataset()).unwrap()
    }
}

fn compute_rmse(a: ArrayView2<f32>, b: ArrayView2<f32>) -> f32 {
    (&a - &b).pow2().mean().unwrap().sqrt()
}

#[test]
fn recovers_proportions_with_a_dominant_and_an_absent_type() {
    for (platform_sd, max_error) in [(0.0, 0.025), (0.7, 0.07)] {
        let mixture = SimulatedMixture::new(platform_sd);
        let actual = mixture.fit().proportions;
        let (error, absent_proportion) = (
            compute_rmse(actual.view(), mixture.true_proportions.view()),
            actual.column(5).mean().unwrap(),
        );
        assert!(
            error < max_error && absent_proportion < 0.02,
            "platform SD {platform_sd}: RMSE {error}, absent type {absent_proportion}"
        );
        assert!(actual.sum_axis(Axis(1)).iter().all(|sum| (sum - 1.0).abs() < 1e-5));
    }
}

#[test]
fn ignores_cell_depth_and_unlabeled_cells() {
    let mut mixture = SimulatedMixture::new(0.5);
    mixture.labels[300..].fill(None);
    let expected = mixture.fit().proportions;
    mixture.cell_counts.slice_mut(s![..300;7, ..]).mapv_inplace(|count| count * 1024.0);
    mixture.cell_counts.slice_mut(s![300.., ..9]).fill(5000.0);
    assert!(compute_rmse(mixture.fit().proportions.view(), expected.view()) < 1e-3);
}

#[test]
fn fits_a_type_of_one_cell_and_returns_nan_for_an_empty_spot() {
    let mut mixture = SimulatedMixture::new(0.0);
    mixture
        .labels
        .iter_mut()
        .skip(1 + TYPE_COUNT)
        .step_by(TYPE_COUNT)
        .for_each(|label| *label = None);
    mixture.spot_counts.row_mut(0).fill(0.0);
    let actual = mixture.fit();
    assert!(
        actual.fit_scores[0].is_nan()
            && actual.proportions.row(0).iter().all(|proportion| proportion.is_nan())
    );
    let error = compute_rmse(
        actual.proportions.slice(s![1.., ..]),
        mixture.true_proportions.slice(s![1.., ..]),
    );
    assert!(error < 0.05, "{error}");
}

#[test]
fn missing_reference_type_lowers_the_fit_score() {
    let mut mixture = SimulatedMixture::new(0.5);
    mixture.labels.iter_mut().skip(2).step_by(TYPE_COUNT).for_each(|label| *label = None);
    let scores = mixture.fit().fit_scores;
    let select_scores = |predicate: fn(f32) -> bool| {
        scores
            .iter()
            .zip(mixture.true_proportions.column(2))
            .filter(move |&(_, &proportion)| predicate(proportion))
            .map(|(&score, _)| score)
    };
    let (max_with_type, min_without_type) = (
        select_scores(|proportion| proportion >= 0.5).fold(0.0, f32::max),
        select_scores(|proportion| proportion == 0.0).fold(1.0, f32::min),
    );
    assert!(max_with_type < min_without_type, "expected {max_with_type} < {min_without_type}");
}

#[test]
fn fits_samples_independently() {
    let mixture = SimulatedMixture::new(0.5);
    let samples = Labels::from_clusters(&[[0; SPOT_COUNT / 2], [1; SPOT_COUNT / 2]].concat());
    let joint = mixture.to_dataset().with_samples(samples, Layout::Stacked).unwrap();
    let second_sample =
        mixture.to_dataset().select_spots(&Vec::from_iter(SPOT_COUNT / 2..SPOT_COUNT));
    assert_eq!(
        mixture.fit_section(&joint).unwrap().proportions.slice(s![SPOT_COUNT / 2.., ..]),
        mixture.fit_section(&second_sample).unwrap().proportions
    );
}

#[test]
fn is_deterministic_at_any_thread_count() {
    let mixture = SimulatedMixture::new(0.5);
    let fit_with_threads = |thread_count| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(thread_count)
            .build()
            .unwrap()
            .install(|| mixture.fit())
    };
    assert_eq!(fit_with_threads(1), fit_with_threads(3));
}

#[test]
fn fits_a_single_spot_and_rejects_a_single_label() {
    let mut mixture = SimulatedMixture::new(0.0);
    let actual = mixture.fit_section(&mixture.to_dataset().select_spots(&[7])).unwrap().proportions;
    assert!(
        compute_rmse(actual.view(), mixture.true_proportions.slice(s![7..8, ..])) < 0.06,
        "{actual}"
    );
    mixture.labels.fill(Some("all".into()));
    assert!(matches!(
        mixture.fit_section(&mixture.to_dataset()),
        Err(ModelError::TooFew { actual: 1, .. })
    ));
}
