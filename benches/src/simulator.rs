//! Seeded sections of any size with known domains.
//!
//! Eight domains fill a square: four broad wavy bands, a thin one (3%), a disc, a thin ring around it
//! (2.5%) and a rare island (0.5%). A domain is a mixture of twelve cell types, all of which occur in every domain,
//! and has a small effect on a tenth of the genes. Depths are log-normal, transcripts occur in geometric bursts,
//! which makes the counts overdispersed, and each sample has a multiplicative batch effect per gene.

use std::f64::consts::TAU;
use std::path::Path;

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Distribution, StandardNormal};
use tissuegraph::data::{Column, Rng, Seed, Table, sparse};
use tissuegraph::io::{OutputFile, Study};
use tissuegraph::ndarray::Array2;
use tissuegraph::{Dataset, Labels};

/// The number of domains in every section.
pub const DOMAIN_COUNT: usize = 8;
/// The code of the domain that holds 0.5% of the spots.
pub const RARE_DOMAIN_CODE: u32 = 7;
const CELL_TYPE_COUNT: usize = 12;
/// The probability that a burst continues with another transcript.
const BURST_CONTINUATION_PROBABILITY: f64 = 0.3;

/// The simulated technology and tissue.
#[derive(Clone, Copy)]
pub struct Assay {
    gene_count: usize,
    depth: f64,
    cells_per_spot: usize,
    tissue_seed: u64,
}

/// Single cells with a panel of genes.
pub const PANEL: Assay = Assay { gene_count: 300, depth: 100.0, cells_per_spot: 1, tissue_seed: 0 };
/// Small spots with the whole transcriptome.
pub const WHOLE_TRANSCRIPTOME: Assay =
    Assay { gene_count: 20_000, depth: 500.0, cells_per_spot: 3, tissue_seed: 0 };
/// Spots as large and as deep as Visium's.
pub const ARRAY: Assay =
    Assay { gene_count: 20_000, depth: 4000.0, cells_per_spot: 8, tissue_seed: 0 };

fn find_domain(x: f64, y: f64) -> u32 {
    let height = y + 0.07 * (1.5 * TAU * x).sin() + 0.02 * (4.0 * TAU * x + 1.0).sin();
    match ((x - 0.8).hypot(y - 0.15), (x - 0.3).hypot(y - 0.75)) {
        (..0.04, _) => RARE_DOMAIN_CODE,
        (_, ..0.15) => 5,
        (_, ..0.175) => 6,
        _ => [0.27, 0.45, 0.48, 0.72].iter().filter(|&&boundary| height > boundary).count() as u32,
    }
}

fn sample_log_normal(sigma: f64, rng: &mut Rng) -> f64 {
    (sigma * rng.sample::<f64, _>(StandardNormal)).exp()
}

impl Assay {
    /// The same assay on a tissue with other cell types, and other mixtures of them.
    pub fn with_tissue_seed(self, tissue_seed: u64) -> Self {
        Self { tissue_seed, ..self }
    }

    /// The same assay with one cell in each spot, as a reference has.
    pub fn with_single_cells(self) -> Self {
        Self { cells_per_spot: 1, ..self }
    }

    /// How many genes it measures.
    pub fn gene_count(self) -> usize {
        self.gene_count
    }

    /// One sample's section, with the columns `label` and `cell_type` (of a spot's first cell). All
    /// samples share the domains and the cell types.
    ///
    /// # Errors
    /// If the simulated weights or tables are invalid, which the provided assays never cause.
    pub fn simulate_section(self, spot_count: usize, sample: u64) -> anyhow::Result<Dataset> {
        let (mut tissue_rng, seed) = (Seed(self.tissue_seed).rng("biology"), Seed(sample));
        let sample_factors = |fraction: f64, sigma: f64, rng: &mut Rng| -> Vec<f64> {
            (0..self.gene_count)
                .map(
                    |_| if rng.random_bool(fraction) { sample_log_normal(sigma, rng) } else { 1.0 },
                )
                .collect()
        };
        let (levels, sample_effects) = (
            sample_factors(1.0, 1.2, &mut tissue_rng),
            sample_factors(1.0, 0.2, &mut seed.rng("sample")),
        );
        let type_effects: Vec<_> =
            (0..CELL_TYPE_COUNT).map(|_| sample_factors(0.25, 1.0, &mut tissue_rng)).collect();
        let (mut mixtures, mut profiles) = (Vec::new(), Vec::new());
        for _ in 0..DOMAIN_COUNT {
            mixtures.push(WeightedAliasIndex::new(
                (0..CELL_TYPE_COUNT).map(|_| sample_log_normal(1.0, &mut tissue_rng)).collect(),
            )?);
            let domain_effects = sample_factors(0.1, 0.3, &mut tissue_rng);
            for type_effect in &type_effects {
                let rate = |gene: usize| {
                    levels[gene] * type_effect[gene] * domain_effects[gene] * sample_effects[gene]
                };
                profiles.push(WeightedAliasIndex::new((0..self.gene_count).map(rate).collect())?);
            }
        }

        let mut rng = seed.rng("positions");
        let positions = Array2::from_shape_simple_fn((spot_count, 2), || rng.random::<f64>());
        let domains: Vec<u32> = positions
            .rows()
            .into_iter()
            .map(|position| find_domain(position[0], position[1]))
            .collect();
        let types: Vec<u32> = domains
            .iter()
            .map(|&domain| mixtures[domain as usize].sample(&mut rng) as u32)
            .collect();
        let counts = sparse::from_rows((spot_count, self.gene_count), |spot, row| {
            let (mut rng, domain) = (seed.child(spot as u64).rng("counts"), domains[spot] as usize);
            let burst_count = self.depth
                * (1.0 - BURST_CONTINUATION_PROBABILITY)
                * sample_log_normal(0.4, &mut rng)
                / self.cells_per_spot as f64;
            for cell in 0..self.cells_per_spot {
                let cell_type = if cell == 0 {
                    types[spot] as usize
                } else {
                    mixtures[domain].sample(&mut rng)
                };
                for _ in 0..burst_count.ceil() as usize {
                    let size = 1 + std::iter::repeat_with(|| {
                        rng.random_bool(BURST_CONTINUATION_PROBABILITY)
                    })
                    .take_while(|&continues| continues)
                    .count();
                    row.push((
                        profiles[domain * CELL_TYPE_COUNT + cell_type].sample(&mut rng) as u32,
                        size as f32,
                    ));
                }
            }
        });

        let mut table = Table::with_index_names(spot_count);
        table.insert("label", Column::Labels(Labels::from_clusters(&domains)))?;
        table.insert("cell_type", Column::Labels(Labels::from_clusters(&types)))?;
        let genes = Table::new((0..self.gene_count).map(|gene| format!("gene{gene}")).collect());
        Ok(Dataset::with_tables(counts, table, genes)?
            .with_positions(positions * (10.0 * (spot_count as f64).sqrt()))?)
    }

    /// Writes the result of [`simulate_section`](Self::simulate_section) as `.h5ad`.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn write(self, spot_count: usize, sample: u64, path: &Path) -> anyhow::Result<()> {
        Ok(Study::from_dataset(self.simulate_section(spot_count, sample)?)
            .write(&OutputFile::new(path, true, &[])?)?)
    }
}
