//! GraphST's graphs, weights and losses.
//!
//! ```text
//! Z = Â X W      R = max(Z, 0)      S = sigmoid(normalize(N R))      H = Â Z Vᵀ
//! ```
//!
//! and the same with the rows of `X` shuffled. A discriminator scores `rᵀ B s + b`.

use tissuegraph_data::SparseMatrix;
use tissuegraph_gnn_layers::candle_core::{Device, Tensor};
use tissuegraph_gnn_layers::candle_nn::{VarBuilder, init};
use tissuegraph_gnn_layers::{
    Activation, Gcn, Init, SparseTensor, loss, matmul, normalize_rows, take_rows,
};
use tissuegraph_spatial_graph::{
    Space, Tile, normalize_by_row, normalize_symmetrically, symmetrized, with_loops,
};

use super::{GraphStParams, Variant};
use crate::batches::load_features;
use crate::error::Result;

/// The receptive field of a spot's loss, in hops.
pub(super) const HOP_COUNT: usize = 2;

pub(super) struct Graphs {
    /// `Â`.
    pub(super) propagation: SparseMatrix,
    /// `N`: the mean over a spot and its nearest neighbours.
    readout: SparseMatrix,
}

impl Graphs {
    pub(super) fn new(space: &Space, neighbor_count: usize, variant: Variant) -> Self {
        let knn_graph = space.nearest(neighbor_count).to_matrix();
        let propagation = match variant {
            Variant::Visium => with_loops(&normalize_symmetrically(&symmetrized(&knn_graph))),
            Variant::HighResolution => {
                normalize_symmetrically(&with_loops(&symmetrized(&knn_graph)))
            }
        };
        Self { propagation, readout: normalize_by_row(&with_loops(&knn_graph)) }
    }
}

/// A tile on the device. Each layer's output omits the outermost hop of the halo.
pub(super) struct Batch {
    x: SparseTensor,
    core_x: SparseTensor,
    first_layer: SparseTensor,
    second_layer: SparseTensor,
    readout: SparseTensor,
}

impl Batch {
    pub(super) fn new(
        x: &SparseMatrix,
        graphs: &Graphs,
        tile: &Tile,
        device: &Device,
    ) -> Result<Self> {
        let (x, core_x) = load_features(x, tile, HOP_COUNT, device)?;
        Ok(Self {
            x,
            core_x,
            first_layer: SparseTensor::new(
                &tile.extract_subgraph(&graphs.propagation, 1, 2),
                device,
            )?,
            second_layer: SparseTensor::new(
                &tile.extract_subgraph(&graphs.propagation, 0, 1),
                device,
            )?,
            readout: SparseTensor::new(&tile.extract_subgraph(&graphs.readout, 0, 1), device)?,
        })
    }

    /// The number of spots, including the halo.
    pub(super) fn spot_count(&self) -> usize {
        self.x.shape().0
    }

    /// `U = Â Z` on the core.
    pub(super) fn encode(&self, encoder: &Gcn) -> Result<Tensor> {
        Ok(self.second_layer.matmul(&encoder.forward(&self.x, &self.first_layer)?)?)
    }
}

pub(super) struct Network {
    pub(super) encoder: Gcn,
    /// `V`.
    pub(super) decoder: Tensor,
    /// `Bᵀ`.
    discriminator: Tensor,
    bias: Tensor,
}

/// The unweighted terms: the reconstruction error, and the contrastive losses on the real and the corrupted graph.
pub(super) struct Losses {
    reconstruction: Tensor,
    contrasts: Vec<Tensor>,
}

impl Network {
    pub(super) fn new(gene_count: usize, width: usize, builder: VarBuilder) -> Result<Self> {
        let decoder_init = Init::xavier_uniform(width, gene_count).into();
        // The fan-in and fan-out of a bilinear layer with one output.
        let bilinear_init = Init::xavier_uniform(width * width, width).into();
        Ok(Self {
            encoder: Gcn::new(gene_count, width, builder.pp("encoder"))?,
            decoder: builder.get_with_hints((gene_count, width), "decoder", decoder_init)?,
            discriminator: builder.get_with_hints(
                (width, width),
                "discriminator",
                bilinear_init,
            )?,
            bias: builder.get_with_hints((1, 1), "bias", init::ZERO)?,
        })
    }

    /// Row `i` of the shuffled features is row `order[i]`.
    pub(super) fn compute_losses(
        &self,
        batch: &Batch,
        order: &[u32],
        params: &GraphStParams,
    ) -> Result<Losses> {
        // Shuffling the rows commutes with the projection, so one projection serves both graphs.
        let projected = self.encoder.project(&batch.x)?;
        let latent = batch.first_layer.matmul(&projected)?;
        let reconstruction = loss::low_rank_error(
            &batch.core_x,
            &batch.second_layer.matmul(&latent)?,
            &self.decoder,
        )?;
        if params.contrast_weight == 0.0 {
            return Ok(Losses { reconstruction, contrasts: Vec::new() });
        }

        let shuffled =
            SparseTensor::from_permutation(order, projected.device())?.matmul(&projected)?;
        let views = [
            Activation::Relu.apply(&latent)?,
            Activation::Relu.apply(&batch.first_layer.matmul(&shuffled)?)?,
        ];
        let take_core = |view: usize| take_rows(&views[view], batch.core_x.shape().0);
        let compute_contrast = |view: usize| {
            let summary = Activation::Sigmoid
                .apply(&normalize_rows(&batch.readout.matmul(&views[view])?)?)?;
            Ok(loss::discriminator(
                &take_core(view)?,
                &take_core(1 - view)?,
                &matmul(&summary, &self.discriminator)?,
                &self.bias,
            )?)
        };
        let contrasts =
            (0..=usize::from(params.symmetric)).map(compute_contrast).collect::<Result<_>>()?;
        Ok(Losses { reconstruction, contrasts })
    }
}

impl Losses {
    pub(super) fn sum_weighted(&self, params: &GraphStParams) -> Result<Tensor> {
        let contrasts = self.contrasts.iter().map(|contrast| (contrast, params.contrast_weight));
        let reconstruction = (&self.reconstruction, params.reconstruction_weight);
        Ok(loss::weighted_sum(std::iter::once(reconstruction).chain(contrasts))?)
    }
}

#[cfg(test)]
mod tests {
    use tissuegraph_data::{Context, sparse};
    use tissuegraph_fixtures::Oracle;
    use tissuegraph_gnn_layers::{AdamParams, backward, to_array};
    use tissuegraph_linalg::Pca;
    use tissuegraph_preprocess::FeatureParams;

    use super::*;
    use crate::graphst::Autoencoder;
    use crate::testing::{
        TOLERANCE, assert_matches_oracle, assert_matches_up_to_signs, get_device, load_variable,
        to_var_builder,
    };

    const WEIGHTS: [(&str, bool); 4] =
        [("w1", false), ("w2", true), ("disc_w", true), ("disc_b", false)];

    #[test]
    fn both_variants_match_the_oracle() -> Result<()> {
        for (name, variant) in
            [("graphst_step", Variant::Visium), ("graphst_sparse_step", Variant::HighResolution)]
        {
            let (oracle, params) = (Oracle::open(name), GraphStParams::default());
            let counts = sparse::from_dense(oracle.read_matrix_f32("counts").view());
            let (_, x) = FeatureParams::default().scale(true).fit(&counts, &Context::default());
            oracle.assert_close("x", &x.to_dense(), TOLERANCE);
            let space = Space::new(oracle.read_matrix("coords").view(), None);
            let graphs = Graphs::new(&space, 3, variant);
            oracle.assert_close("a_hat", &graphs.propagation.to_dense(), TOLERANCE);
            let batch = Batch::new(
                &x,
                &graphs,
                &Tile::new(&graphs.propagation, (0..60).collect(), HOP_COUNT),
                &get_device(),
            )?;
            let variables =
                WEIGHTS.map(|(name, is_transposed)| load_variable(&oracle, name, is_transposed));
            let builder =
                to_var_builder(["encoder.weight", "decoder", "discriminator", "bias"], &variables);
            let (gene_count, width) = variables[0].dims2()?;
            let network = Network::new(gene_count, width, builder)?;
            assert_matches_oracle(
                &oracle,
                "h",
                &matmul(&batch.encode(&network.encoder)?, &network.decoder.t()?)?,
                false,
            );

            let losses = network.compute_losses(&batch, &oracle.read_indices("perm"), &params)?;
            let total = losses.sum_weighted(&params)?;
            let terms =
                [&losses.reconstruction, &losses.contrasts[0], &losses.contrasts[1], &total];
            for (name, term) in
                ["loss_recon", "loss_real", "loss_shuffled", "loss_total"].into_iter().zip(terms)
            {
                assert_matches_oracle(&oracle, name, term, false);
            }
            let gradients = backward(&total)?;
            for ((name, is_transposed), variable) in WEIGHTS.into_iter().zip(&variables) {
                assert_matches_oracle(
                    &oracle,
                    &format!("grad_{name}"),
                    gradients.get(variable).unwrap(),
                    is_transposed,
                );
            }

            let mut adam = AdamParams::default().optimizer(&variables);
            for order in oracle.read_indices("run_perms").chunks(60) {
                adam.minimize(
                    &network.compute_losses(&batch, order, &params)?.sum_weighted(&params)?,
                )?;
            }
            for ((name, is_transposed), variable) in WEIGHTS.into_iter().zip(&variables) {
                assert_matches_oracle(&oracle, &format!("run_{name}"), variable, is_transposed);
            }
            let (encoder, decoder) =
                (to_array(network.encoder.weight())?, to_array(&network.decoder)?);
            let trained = Autoencoder { variant, neighbor_count: 3, encoder, decoder };
            let latent = trained.encode(&x, &space, &graphs)?;
            let output = trained.reconstruct_rotated(&latent);
            oracle.assert_close(
                "run_output",
                &output.dot(&trained.factorize(&latent).1.t()),
                TOLERANCE,
            );
            assert_matches_up_to_signs(
                &oracle,
                "run_pca",
                Pca::fit(output.view(), 20).project(output.view()),
            );
        }
        Ok(())
    }
}
