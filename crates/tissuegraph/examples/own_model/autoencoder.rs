//! An [`Embedder`] from outside the library: a graph convolution with a linear decoder.

use serde::{Deserialize, Serialize};
use tissuegraph::gnn_layers::{self as gnn, Adam, AdamParams, Gcn, SeededVarMap, SparseTensor};
use tissuegraph::gnn_layers::{candle_core::Device::Cpu, candle_nn::Optimizer};
use tissuegraph::preprocess::{FeatureParams, Features};
use tissuegraph::spatial_graph::{Space, normalize_by_row, with_loops};
use tissuegraph::workflows::domains::{Embedder, EmbeddingModel};
use tissuegraph::{Context, Dataset, ndarray::Array2};

type Result<T> = std::result::Result<T, tissuegraph::workflows::BoxedError>;

#[derive(Serialize)]
pub struct Autoencoder {
    pub epoch_count: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AutoencoderModel(Features, Array2<f32>);

impl Embedder for Autoencoder {
    type Model = AutoencoderModel;

    fn name(&self) -> &str {
        "autoencoder"
    }

    fn fit(&self, section: &Dataset, context: &Context) -> Result<(Self::Model, Array2<f32>)> {
        let (features, x) = FeatureParams::default().fit(section.counts(), context);
        let variables = SeededVarMap::new(context.seed.rng("autoencoder"));
        let build_layer = |name| Gcn::new(x.cols(), 16, variables.var_builder(&Cpu).pp(name));
        let (encoder, decoder) = (build_layer("encoder")?, build_layer("decoder")?);
        let (x, graph) = (SparseTensor::new(&x, &Cpu)?, build_graph(section)?);
        let mut adam = Adam::new(variables.all_vars(), AdamParams::default().learning_rate(0.01))?;
        context.progress.begin("Training", self.epoch_count);
        for _ in 0..self.epoch_count {
            let latent = encoder.forward(&x, &graph)?;
            adam.backward_step(&gnn::loss::low_rank_error(&x, &latent, decoder.weight())?)?;
            context.progress.advance()?;
        }
        let model = AutoencoderModel(features, gnn::to_array(encoder.weight())?);
        model.embed(section).map(|embedding| (model, embedding))
    }
}

impl EmbeddingModel for AutoencoderModel {
    fn embed(&self, section: &Dataset) -> Result<Array2<f32>> {
        let x = SparseTensor::new(&self.0.apply(section.counts()), &Cpu)?;
        let encoder = Gcn::from_weight(gnn::to_tensor(self.1.view(), &Cpu)?);
        Ok(gnn::to_array(&encoder.forward(&x, &build_graph(section)?)?)?)
    }
}

fn build_graph(section: &Dataset) -> Result<SparseTensor> {
    let graph = with_loops(&Space::of(section)?.nearest(18).to_matrix());
    Ok(SparseTensor::new(&normalize_by_row(&graph), &Cpu)?)
}
