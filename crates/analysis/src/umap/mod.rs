//! Uniform manifold approximation and projection (McInnes, Healy and Melville 2018).

mod curve;
mod layout;

use derive_setters::Setters;
use ndarray::{Array2, ArrayView2};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::build_fuzzy_graph;
use tissuegraph_data::{Context, Seed, SparseMatrix};
use tissuegraph_linalg::{Neighbors, Pca};

use crate::AnalysisError;
use curve::SimilarityCurve;

/// The parameters of a two-dimensional UMAP of an embedding. It takes `O(n log n)` time, is
/// initialised with the first two principal components, and does not depend on the thread count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct UmapParams {
    /// The size of a neighbourhood, the spot itself included.
    #[serde(rename = "neighbours")]
    pub neighbor_count: usize,
    /// The minimum distance between embedded points, from 0 to 1.
    pub min_dist: f32,
    /// The number of epochs. By default 500, and 200 above 10,000 spots.
    #[serde(rename = "epochs")]
    pub epoch_count: Option<usize>,
}

impl Default for UmapParams {
    fn default() -> Self {
        Self { neighbor_count: 15, min_dist: 0.3, epoch_count: None }
    }
}

/// A fitted UMAP, with its neighbour graph.
#[derive(Clone, Debug)]
pub struct Umap {
    /// Spots × 2.
    pub positions: Array2<f32>,
    /// Each spot's nearest neighbours in the input embedding.
    pub neighbors: Neighbors,
    /// The symmetric fuzzy simplicial set of those neighbours.
    pub graph: SparseMatrix,
}

impl UmapParams {
    /// Validates the parameters.
    ///
    /// # Errors
    /// [`AnalysisError::InvalidParameter`] if `neighbor_count` or `min_dist` is out of range.
    pub fn validate(&self) -> Result<(), AnalysisError> {
        let reject =
            |name, value, expected| Err(AnalysisError::InvalidParameter { name, value, expected });
        if !(2..=200).contains(&self.neighbor_count) {
            reject("neighbours", self.neighbor_count as f64, "2 to 200")
        } else if !(0.0..=1.0).contains(&self.min_dist) {
            reject("min_dist", (f64::from(self.min_dist) * 1e6).round() / 1e6, "0 to 1")
        } else {
            Ok(())
        }
    }

    /// Embeds spots × features in two dimensions.
    ///
    /// # Errors
    /// [`AnalysisError::InvalidParameter`], [`AnalysisError::EmbeddingTooSmall`],
    /// [`AnalysisError::NonFiniteEmbedding`] or [`AnalysisError::Cancelled`].
    pub fn fit(
        &self,
        embedding: ArrayView2<f32>,
        context: &Context,
    ) -> Result<Umap, AnalysisError> {
        self.validate()?;
        let Context { seed, progress, .. } = *context;
        let (spot_count, feature_count) = embedding.dim();
        if spot_count < 3 || feature_count == 0 {
            return Err(AnalysisError::EmbeddingTooSmall { spot_count, feature_count });
        }
        if let Some(((row, _), _)) = embedding.indexed_iter().find(|(_, value)| !value.is_finite())
        {
            return Err(AnalysisError::NonFiniteEmbedding(row));
        }
        progress.begin("Finding neighbours", 1);
        let neighbours = Neighbors::search(embedding, self.neighbor_count - 1, seed);
        let graph = build_fuzzy_graph(&neighbours);
        progress.advance()?;

        let epoch_count = self.epoch_count.unwrap_or(if spot_count > 10_000 { 200 } else { 500 });
        let mut positions = Self::initialize_positions(embedding, seed);
        layout::optimize_layout(
            &mut positions,
            &graph,
            SimilarityCurve::fit(self.min_dist),
            epoch_count,
            seed,
            progress,
        )?;
        Ok(Umap { positions: positions.into(), neighbors: neighbours, graph })
    }

    /// The first two principal components, scaled to ±10, with jitter that separates identical
    /// rows.
    fn initialize_positions(embedding: ArrayView2<f32>, seed: Seed) -> Vec<[f32; 2]> {
        let scores = Pca::fit(embedding, 2).project(embedding);
        let max_magnitude =
            scores.fold(f32::MIN_POSITIVE, |max_magnitude, score| score.abs().max(max_magnitude));
        let mut rng = seed.rng("UMAP start");
        let mut get_coordinate = |score: Option<&f32>| {
            score.map_or(0.0, |score| score / max_magnitude * 10.0) + rng.random_range(-1e-2..1e-2)
        };
        scores
            .outer_iter()
            .map(|scores| [0, 1].map(|axis| get_coordinate(scores.get(axis))))
            .collect()
    }
}
