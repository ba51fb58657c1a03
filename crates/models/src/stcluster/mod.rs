//! stCluster (Wang et al. 2024): a graph attention encoder, trained by contrastive learning between two views
//! with dropped edges. A periodic multi-task step adds the reconstruction of the expression and of a
//! cell-type-aware graph, and deep embedded clustering.
//!
//! An epoch takes `O(entries · hidden + spots² · width)` time for the spots of a batch, in linear memory.

mod denoiser;
mod graphs;
mod network;
mod params;
mod trainer;

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tissuegraph_clustering::{ClusterMethod, ClusterParams, build_neighbor_graph, louvain};
use tissuegraph_data::{Context, Dataset, Labels, Seed, SparseMatrix, sparse};
use tissuegraph_gnn_layers::candle_core::{Device, Var};
use tissuegraph_gnn_layers::{Edges, SeededVarMap, SparseTensor, open_device, to_array, to_tensor};
use tissuegraph_linalg::{Neighbors, Pca, column_means};
use tissuegraph_preprocess::{FeatureParams, Features};
use tissuegraph_spatial_graph::{Space, Tile};

use self::graphs::{NeighborRule, build_target_graph};
use self::network::{ENCODER_ACTIVATION, Network, NetworkWeights};
pub use self::params::{Encoder, StClusterParams};
use self::trainer::{Batch, Trainer};
use crate::batches::{map_tiles, sample_training_tiles};
use crate::error::{Result, ensure_min_count};
use crate::training::ensure_gene_count;

/// The receptive field of a spot's embedding, in hops.
const HOP_COUNT: usize = 1;

/// A trained stCluster encoder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StCluster {
    #[serde(rename = "features")]
    features: Features,
    #[serde(rename = "reach")]
    neighbor_rule: NeighborRule,
    #[serde(rename = "encoder")]
    encoder: Encoder,
    #[serde(rename = "layers")]
    weights: NetworkWeights,
    /// The gene count of the fitted section, which older model files lack.
    #[serde(rename = "input_gene_count", default)]
    input_gene_count: Option<usize>,
}

/// A section's features and spatial graph.
struct PreparedSection {
    x: SparseMatrix,
    space: Space,
    graph: SparseMatrix,
}

impl PreparedSection {
    fn new(dataset: &Dataset, x: SparseMatrix, neighbor_rule: NeighborRule) -> Result<Self> {
        let space = Space::of(dataset)?;
        Ok(Self { x, graph: neighbor_rule.build_graph(&space)?, space })
    }
}

impl StClusterParams {
    /// Trains on `section`. Returns the model and the section's embedding, spots × width.
    ///
    /// # Errors
    /// [`InvalidParameter`](crate::ModelError::InvalidParameter) for a parameter out of range,
    /// [`TooFew`](crate::ModelError::TooFew) without two spots and one gene, [`Data`](crate::ModelError::Data) without
    /// positions, [`Network`](crate::ModelError::Network) if the device is unavailable,
    /// [`RadiusTooLarge`](crate::ModelError::RadiusTooLarge), [`Cluster`](crate::ModelError::Cluster) if k-means fails,
    /// [`Diverged`](crate::ModelError::Diverged) and [`Cancelled`](crate::ModelError::Cancelled).
    pub fn fit(&self, section: &Dataset, context: &Context) -> Result<(StCluster, Array2<f32>)> {
        let (model, section) = self.train(section, &[], context)?;
        let embedding = model.encode(&section)?;
        Ok((model, embedding))
    }

    /// Trains the encoder and then the denoiser on the highly variable genes and `required_genes`. Returns their
    /// indices and their denoised expression, spots × genes, on the log-normalised scale. It can be negative.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    ///
    /// # Panics
    /// If an index in `required_genes` is not a gene of `section`.
    pub fn denoise(
        &self,
        section: &Dataset,
        required_genes: &[usize],
        context: &Context,
    ) -> Result<(Vec<usize>, Array2<f32>)> {
        let (model, section) = self.train(section, required_genes, context)?;
        let denoised = denoiser::denoise(self, &section, model.encode(&section)?.view(), context)?;
        Ok((model.features.genes, denoised))
    }

    fn train(
        &self,
        dataset: &Dataset,
        required_genes: &[usize],
        context: &Context,
    ) -> Result<(StCluster, PreparedSection)> {
        self.validate()?;
        ensure_min_count(2, "spots", dataset.spot_count())?;
        ensure_min_count(1, "genes", dataset.gene_count())?;
        let device = open_device(context.device)?;
        let neighbor_rule = NeighborRule { radius: self.radius, neighbor_count: self.neighbours };
        let (features, x) = FeatureParams::default().gene_count(self.genes).fit_including_genes(
            dataset.counts(),
            required_genes,
            context,
        );
        let section = PreparedSection::new(dataset, x, neighbor_rule)?;
        let PreparedSection { x, space, graph } = &section;

        let tiles = sample_training_tiles(space, graph, HOP_COUNT, self.batch, context.seed);
        context.progress.begin("Preparing stCluster", tiles.len());
        let pca =
            Pca::fit_sparse(&sparse::select_rows(x, tiles[0].spots(0)), self.width, context.seed);
        let project_components = |x: &SparseMatrix| {
            let mut padded = Array2::zeros((x.rows(), self.width));
            padded.slice_mut(s![.., ..pca.axes.ncols()]).assign(&pca.project_sparse(x));
            padded
        };
        let mut batches = Vec::new();
        for (tile, tile_index) in tiles.iter().zip(0..) {
            let target = self.build_target(
                &section,
                tile,
                &project_components,
                context.seed.child(tile_index),
            )?;
            batches.push(Batch::new(
                &sparse::select_rows(x, tile.spots(HOP_COUNT)),
                &tile.extract_subgraph(graph, HOP_COUNT, HOP_COUNT),
                &target,
                self.encoder,
                &device,
            )?);
            context.progress.advance()?;
        }

        let initial_embedding =
            project_components(&sparse::select_rows(x, tiles[0].spots(HOP_COUNT)));
        let centroids = self.initialize_centroids(initial_embedding.view(), context.seed)?;
        let centroids = Var::from_tensor(&to_tensor(centroids.view(), &device)?)?;
        let var_map = SeededVarMap::new(context.seed.rng("stCluster weights"));
        let widths = [x.cols(), self.hidden, self.width];
        let trainer = Trainer::new(self, widths, &centroids, var_map.var_builder(&device))?;
        let mut variables = var_map.all_vars();
        variables.push(centroids);

        let mut rng = context.seed.rng("stCluster views");
        let sample_uniform = |count| (0..count).map(|_| rng.random()).collect();
        let initial_embedding = to_tensor(initial_embedding.view(), &device)?;
        trainer.train(variables, &batches, initial_embedding, context.progress, sample_uniform)?;
        let model = StCluster {
            features,
            neighbor_rule,
            encoder: self.encoder,
            weights: trainer.network.to_weights()?,
            input_gene_count: Some(dataset.gene_count()),
        };
        Ok((model, section))
    }

    /// The target graph on a tile's core.
    fn build_target(
        &self,
        section: &PreparedSection,
        tile: &Tile,
        project_components: &dyn Fn(&SparseMatrix) -> Array2<f32>,
        seed: Seed,
    ) -> Result<SparseMatrix> {
        if self.target_neighbours == 0 {
            return Ok(tile.extract_subgraph(&section.graph, 0, 0));
        }
        let x = sparse::select_rows(&section.x, tile.spots(0));
        let cell_types = match self.target_types {
            Some(count) => run_k_means(project_components(&x).view(), count, seed)?,
            None => self.run_louvain(
                &Neighbors::search_exact_sparse(&x, self.louvain_neighbours - 1),
                seed,
            ),
        };
        let neighbors = section.space.find_nearest_for_spots(self.target_neighbours, tile.spots(0));
        let knn_graph = sparse::from_rows((x.rows(), x.rows()), |spot, row| {
            let local_indices = neighbors
                .indices(spot)
                .iter()
                .filter_map(|&neighbor| tile.get_local_index(neighbor as usize));
            row.extend(
                local_indices
                    .filter(|&neighbor| neighbor < x.rows())
                    .map(|neighbor| (neighbor as u32, 1.0)),
            );
        });
        Ok(build_target_graph(
            &knn_graph,
            &cell_types,
            self.target_pruning,
            &mut seed.rng("target graph"),
        ))
    }

    fn initialize_centroids(&self, components: ArrayView2<f32>, seed: Seed) -> Result<Array2<f32>> {
        let labels = match self.centroids {
            Some(count) => run_k_means(components, count, seed)?,
            None => self.run_louvain(
                &Neighbors::search(components, self.louvain_neighbours - 1, seed),
                seed,
            ),
        };
        let groups = Labels::from_clusters(&labels).group_rows();
        let means: Vec<_> = groups
            .iter()
            .map(|spots| column_means(components.select(Axis(0), spots).view()))
            .collect();
        Ok(Array2::from_shape_fn((means.len(), components.ncols()), |(group, axis)| {
            means[group][axis] as f32
        }))
    }

    fn run_louvain(&self, neighbors: &Neighbors, seed: Seed) -> Vec<u32> {
        louvain(
            &build_neighbor_graph(neighbors.len(), |spot| neighbors.indices(spot)),
            self.resolution,
            seed,
        )
    }
}

fn run_k_means(points: ArrayView2<f32>, count: usize, seed: Seed) -> Result<Vec<u32>> {
    let params = ClusterParams::default().method(ClusterMethod::Kmeans).count(count);
    Ok(params.fit(points, &Context::default().seed(seed))?.labels)
}

impl StCluster {
    /// Embeds a `section` that has the genes of the fit, in the same order.
    ///
    /// # Errors
    /// [`GeneCountMismatch`](crate::ModelError::GeneCountMismatch) if `section` has another gene count, and
    /// [`Data`](crate::ModelError::Data) if it has no positions.
    pub fn embed(&self, section: &Dataset) -> Result<Array2<f32>> {
        ensure_gene_count(section, self.input_gene_count, &self.features)?;
        self.encode(&PreparedSection::new(
            section,
            self.features.apply(section.counts()),
            self.neighbor_rule,
        )?)
    }

    /// Runs on the CPU whichever device trained the model, so that a saved model gives the same labels everywhere.
    fn encode(&self, PreparedSection { x, space, graph }: &PreparedSection) -> Result<Array2<f32>> {
        // A GCN's weights depend on the degrees of a spot's neighbours, and so on one more hop.
        let hop_count = HOP_COUNT + usize::from(self.encoder == Encoder::Gcn);
        let network = Network::from_weights(&self.weights, ENCODER_ACTIVATION)?;
        map_tiles(space, graph, hop_count, network.output.dim(1)?, |tile| {
            let projected = network.gat.project(&SparseTensor::new(
                &sparse::select_rows(x, tile.spots(hop_count)),
                &Device::Cpu,
            )?)?;
            let embedding = network.encode(
                self.encoder,
                &projected,
                &Edges::new(&tile.extract_subgraph(graph, hop_count, hop_count), &Device::Cpu)?,
                None,
            )?;
            Ok(to_array(&embedding.narrow(0, 0, tile.spots(0).len())?)?)
        })
    }
}
