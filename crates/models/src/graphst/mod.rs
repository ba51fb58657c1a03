//! GraphST (Long et al. 2023): a linear graph autoencoder, trained to reconstruct the expression and to
//! discriminate each spot's neighbourhood from a corrupted one, in which the spots' features are shuffled.
//!
//! An epoch takes `O(entries · width + spots · width²)` time, and the reconstruction is never materialised.

mod network;
mod params;

use ndarray::{Array2, Axis};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, DeviceKind, Platform, SparseMatrix};
use tissuegraph_gnn_layers::candle_core::Device;
use tissuegraph_gnn_layers::candle_nn::Optimizer;
use tissuegraph_gnn_layers::{
    Adam, AdamParams, Gcn, SeededVarMap, open_device, to_array, to_tensor,
};
use tissuegraph_linalg::{Pca, matmul, thin_qr};
use tissuegraph_preprocess::{FeatureParams, Features};
use tissuegraph_spatial_graph::Space;

use self::network::{Batch, Graphs, HOP_COUNT, Network};
pub use self::params::{GraphStParams, Variant};
use crate::batches::{map_tiles, sample_training_tiles};
use crate::error::{Result, ensure_min_count};
use crate::training::{TrainingLoop, ensure_gene_count, to_finite_array};

/// A trained GraphST model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphSt {
    #[serde(rename = "features")]
    features: Features,
    #[serde(rename = "autoencoder")]
    autoencoder: Autoencoder,
    #[serde(rename = "components")]
    components: Pca,
    /// The gene count of the fitted section, which older model files lack.
    #[serde(rename = "input_gene_count", default)]
    input_gene_count: Option<usize>,
}

/// The reconstruction is `H = U Vᵀ`, with the latent representation `U = Â Â X W`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Autoencoder {
    #[serde(rename = "variant")]
    variant: Variant,
    #[serde(rename = "neighbours")]
    neighbor_count: usize,
    /// `W`, genes × width.
    #[serde(rename = "encoder")]
    encoder: Array2<f32>,
    /// `V`, genes × width.
    #[serde(rename = "decoder")]
    decoder: Array2<f32>,
}

impl GraphStParams {
    /// Trains on `section`. Returns the model and the section's embedding, spots × components.
    ///
    /// # Errors
    /// [`InvalidParameter`](crate::ModelError::InvalidParameter) for a parameter out of range,
    /// [`TooFew`](crate::ModelError::TooFew) without two spots and one gene, [`Data`](crate::ModelError::Data) without
    /// positions, [`Network`](crate::ModelError::Network) if the device is unavailable,
    /// [`Diverged`](crate::ModelError::Diverged) and [`Cancelled`](crate::ModelError::Cancelled).
    pub fn fit(&self, section: &Dataset, context: &Context) -> Result<(GraphSt, Array2<f32>)> {
        let (features, autoencoder, latent) = self.fit_autoencoder(section, &[], context)?;
        let reconstruction = autoencoder.reconstruct_rotated(&latent);
        let components = Pca::fit(reconstruction.view(), self.components);
        let embedding = components.project(reconstruction.view());
        let input_gene_count = Some(section.gene_count());
        Ok((GraphSt { features, autoencoder, components, input_gene_count }, embedding))
    }

    /// Trains on the highly variable genes and `required_genes`. Returns their indices and their reconstruction,
    /// spots × genes, on the log-normalised scale.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    ///
    /// # Panics
    /// If an index in `required_genes` is not a gene of `section`.
    pub fn reconstruct(
        &self,
        section: &Dataset,
        required_genes: &[usize],
        context: &Context,
    ) -> Result<(Vec<usize>, Array2<f32>)> {
        let (Features { genes, standard_deviations: deviations }, autoencoder, latent) =
            self.fit_autoencoder(section, required_genes, context)?;
        let mut decoder = autoencoder.decoder;
        for (mut weights, deviation) in
            decoder.axis_iter_mut(Axis(0)).zip(deviations.iter().flatten())
        {
            weights *= *deviation as f32;
        }
        Ok((genes, matmul(latent.view(), decoder.t())))
    }

    fn fit_autoencoder(
        &self,
        section: &Dataset,
        required_genes: &[usize],
        context: &Context,
    ) -> Result<(Features, Autoencoder, Array2<f32>)> {
        self.validate()?;
        ensure_min_count(1, "genes", section.gene_count())?;
        let preprocessing = FeatureParams::default().gene_count(self.genes).scale(true);
        let (features, x) =
            preprocessing.fit_including_genes(section.counts(), required_genes, context);
        let (autoencoder, latent) = self.train(section, &x, context)?;
        Ok((features, autoencoder, latent))
    }

    /// Trains on the features `x` of a section, and returns the autoencoder with the latent representation `U`.
    pub(crate) fn train(
        &self,
        section: &Dataset,
        x: &SparseMatrix,
        context: &Context,
    ) -> Result<(Autoencoder, Array2<f32>)> {
        ensure_min_count(2, "spots", section.spot_count())?;
        let device = open_device(context.device)?;
        let variant = self.variant.unwrap_or(match section.platform() {
            Some(Platform::StereoSeq | Platform::SlideSeq) => Variant::HighResolution,
            _ => Variant::Visium,
        });
        let space = Space::of(section)?;
        let graphs = Graphs::new(&space, self.neighbours, variant);
        let tiles = sample_training_tiles(
            &space,
            &graphs.propagation,
            HOP_COUNT,
            self.get_batch_size(context.device),
            context.seed,
        );
        let batches = tiles
            .iter()
            .map(|tile| Batch::new(x, &graphs, tile, &device))
            .collect::<Result<Vec<_>>>()?;

        let variables = SeededVarMap::new(context.seed.rng("GraphST weights"));
        let network = Network::new(x.cols(), self.width, variables.var_builder(&device))?;
        let adam_params = AdamParams::default().learning_rate(self.learning_rate);
        let mut adam = Adam::new(variables.all_vars(), adam_params)?;
        let mut rng = context.seed.rng("GraphST shuffles");
        let training = TrainingLoop {
            stage: "Training GraphST",
            epoch_count: self.epochs,
            max_tensor_len: batches[0].spot_count().max(x.cols()) * self.width,
            progress: context.progress,
        };
        training.run(|epoch| {
            let batch = &batches[epoch % batches.len()];
            let mut order: Vec<u32> = (0..batch.spot_count() as u32).collect();
            order.shuffle(&mut rng);
            Ok(adam
                .backward_step(&network.compute_losses(batch, &order, self)?.sum_weighted(self)?)?)
        })?;
        drop(batches);

        let autoencoder = Autoencoder {
            variant,
            neighbor_count: self.neighbours,
            encoder: to_finite_array(network.encoder.weight())?,
            decoder: to_finite_array(&network.decoder)?,
        };
        let latent = autoencoder.encode(x, &space, &graphs)?;
        Ok((autoencoder, latent))
    }

    fn get_batch_size(&self, device: DeviceKind) -> usize {
        self.batch.unwrap_or(if device == DeviceKind::Cpu { 8192 } else { 1 << 17 })
    }
}

impl GraphSt {
    /// Embeds a `section` that has the genes of the fit, in the same order.
    ///
    /// # Errors
    /// [`GeneCountMismatch`](crate::ModelError::GeneCountMismatch) if `section` has another gene count, and
    /// [`Data`](crate::ModelError::Data) if it has no positions.
    pub fn embed(&self, section: &Dataset) -> Result<Array2<f32>> {
        ensure_gene_count(section, self.input_gene_count, &self.features)?;
        let (autoencoder, space) = (&self.autoencoder, Space::of(section)?);
        let graphs = Graphs::new(&space, autoencoder.neighbor_count, autoencoder.variant);
        let latent = autoencoder.encode(&self.features.apply(section.counts()), &space, &graphs)?;
        Ok(self.components.project(autoencoder.reconstruct_rotated(&latent).view()))
    }
}

impl Autoencoder {
    /// `U`. It is computed on the CPU whichever device trained the model, so that a saved model gives the same
    /// labels everywhere.
    fn encode(&self, x: &SparseMatrix, space: &Space, graphs: &Graphs) -> Result<Array2<f32>> {
        let encoder = Gcn::from_weight(to_tensor(self.encoder.view(), &Device::Cpu)?);
        map_tiles(space, &graphs.propagation, HOP_COUNT, self.encoder.ncols(), |tile| {
            Ok(to_array(&Batch::new(x, graphs, tile, &Device::Cpu)?.encode(&encoder)?)?)
        })
    }

    /// `H` in an orthonormal basis of its row space: with `V = Q T`, `H = (U Tᵀ) Qᵀ`. Returns `U Tᵀ`, which has
    /// the norms, angles and principal components of `H`, and `Q`.
    pub(crate) fn factorize(&self, latent: &Array2<f32>) -> (Array2<f32>, Array2<f32>) {
        let (basis, triangular) = thin_qr(self.decoder.view());
        (matmul(latent.view(), triangular.t()), basis)
    }

    fn reconstruct_rotated(&self, latent: &Array2<f32>) -> Array2<f32> {
        let (mut reconstruction, _) = self.factorize(latent);
        if self.variant == Variant::HighResolution {
            tissuegraph_linalg::normalize_rows(reconstruction.view_mut());
        }
        reconstruction
    }
}
