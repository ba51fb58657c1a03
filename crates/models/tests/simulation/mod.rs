//! Simulated tissue with known domains.

use ndarray::Array2;
use rand::RngExt;
use rand_distr::{LogNormal, Poisson};
use tissuegraph_data::{Dataset, Labels, Layout, Seed, sparse};

pub const GENE_COUNT: usize = 80;

/// Square sections on one lattice, each with its own gene factors.
pub struct Simulation {
    pub grid_size: usize,
    pub sample_count: usize,
    pub depth: f64,
    /// The standard deviation of the logarithm of a sample's gene factors.
    pub batch_effect: f64,
    /// The fraction of the cells whose profile is drawn at random instead of from their domain.
    pub mixing_fraction: f64,
}

pub const SECTION: Simulation = Simulation {
    grid_size: 40,
    sample_count: 1,
    depth: 150.0,
    batch_effect: 0.0,
    mixing_fraction: 0.0,
};

impl Simulation {
    /// The dataset, and each spot's domain, which is `get_domain(sample, x, y)` with `x` and `y` from 0 to 1.
    pub fn generate(&self, get_domain: impl Fn(usize, f64, f64) -> u32) -> (Dataset, Vec<u32>) {
        let (mut rng, spots_per_sample) = (Seed(1).rng("tissue"), self.grid_size * self.grid_size);
        let mut draw_log_normal = |row_count, standard_deviation| {
            let distribution = LogNormal::new(0.0, standard_deviation).unwrap();
            Array2::<f64>::from_shape_simple_fn((row_count, GENE_COUNT), || {
                rng.sample(distribution)
            })
        };
        let (profiles, factors) =
            (draw_log_normal(6, 0.6), draw_log_normal(self.sample_count, self.batch_effect));
        let positions =
            Array2::from_shape_fn((self.sample_count * spots_per_sample, 2), |(spot, axis)| {
                [spot % spots_per_sample / self.grid_size, spot % self.grid_size][axis] as f64
                    / self.grid_size as f64
            });
        let spots = 0..positions.nrows();
        let domains: Vec<u32> = spots
            .clone()
            .map(|spot| {
                get_domain(spot / spots_per_sample, positions[(spot, 0)], positions[(spot, 1)])
            })
            .collect();
        let mut counts = Array2::zeros((domains.len(), GENE_COUNT));
        for (spot, mut row) in counts.outer_iter_mut().enumerate() {
            let profile = if rng.random_bool(self.mixing_fraction) {
                rng.random_range(0..6)
            } else {
                domains[spot] as usize
            };
            let rates = &profiles.row(profile) * &factors.row(spot / spots_per_sample);
            let scale = self.depth / rates.sum();
            row.assign(&rates.mapv(|rate| rng.sample(Poisson::new(rate * scale).unwrap()) as f32));
        }
        let samples = Labels::from_clusters(
            &spots.map(|spot| (spot / spots_per_sample) as u32).collect::<Vec<_>>(),
        );
        let section = Dataset::new(sparse::from_dense(counts.view()))
            .and_then(|section| section.with_positions(positions));
        (
            section.and_then(|section| section.with_samples(samples, Layout::Separate)).unwrap(),
            domains,
        )
    }
}

pub fn create_stripes(stripe_count: u32) -> impl Fn(usize, f64, f64) -> u32 {
    move |_, x, _| (x * f64::from(stripe_count) + 1e-9) as u32
}
