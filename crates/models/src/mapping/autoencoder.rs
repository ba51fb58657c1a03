//! The linear autoencoder of the cells, trained on their Gram matrix alone.

use ndarray::{Array2, s};
use tissuegraph_data::{Context, SparseMatrix, sparse};
use tissuegraph_gnn_layers::candle_core::{Device, Tensor};
use tissuegraph_gnn_layers::candle_nn::{Optimizer, VarBuilder};
use tissuegraph_gnn_layers::{
    Adam, AdamParams, Init, SeededVarMap, dot, gram, loss, matmul, to_tensor, transposed_matmul,
};
use tissuegraph_linalg::{normalize_rows, sparse_matmul, thin_qr};

use super::MappingParams;
use crate::error::Result;
use crate::training::{TrainingLoop, to_finite_array};

/// The widths of the encoder's layers; the decoder mirrors them.
const WIDTHS: [usize; 3] = [256, 64, 32];

/// The cells' reconstructions with unit-norm rows, as `C Qᵀ`: `C` (cells × rank) and the basis `Q` (genes × rank).
pub(super) fn encode_cells(
    x: &SparseMatrix,
    params: &MappingParams,
    device: &Device,
    context: &Context,
) -> Result<(Array2<f32>, Array2<f32>)> {
    let variables = SeededVarMap::new(context.seed.rng("cell autoencoder"));
    let network = Network::new(x.cols(), WIDTHS, variables.var_builder(device))?;
    let moments = SecondMoments::from_features(x, device)?;
    let adam_params = AdamParams::default().learning_rate(params.cell_learning_rate);
    let mut adam = Adam::new(variables.all_vars(), adam_params)?;
    let training = TrainingLoop {
        stage: "Encoding the cells",
        epoch_count: params.epochs,
        max_tensor_len: x.cols() * WIDTHS[0],
        progress: context.progress,
    };
    training.run(|_| Ok(adam.backward_step(&network.compute_loss(&moments)?)?))?;

    let encoder = to_finite_array(&multiply_factors(&network.encoder)?)?;
    let (basis, triangular) =
        thin_qr(to_finite_array(&multiply_factors(&network.decoder)?)?.view());
    let mut cells = sparse_matmul(x, encoder.dot(&triangular.t()).view());
    normalize_rows(cells.view_mut());
    Ok((cells, basis))
}

/// `Σ = XᵀX` and its trace, both divided by the element count of `X`.
struct SecondMoments {
    matrix: Tensor,
    trace: f64,
}

impl SecondMoments {
    fn from_features(x: &SparseMatrix, device: &Device) -> Result<Self> {
        const GENES_PER_BLOCK: usize = 64;
        let (transposed, gene_count) = (sparse::transpose(x), x.cols());
        let mut matrix = Array2::zeros((gene_count, gene_count));
        for start in (0..gene_count).step_by(GENES_PER_BLOCK) {
            let genes = start..gene_count.min(start + GENES_PER_BLOCK);
            let columns = transposed.slice_outer(genes.clone()).to_dense();
            matrix.slice_mut(s![.., genes]).assign(&sparse_matmul(&transposed, columns.t()));
        }
        matrix /= (x.rows() * gene_count) as f32;
        Ok(Self { trace: matrix.diag().sum().into(), matrix: to_tensor(matrix.view(), device)? })
    }
}

/// The decoder's factors are transposed and reversed, so that both products are genes × rank.
struct Network {
    encoder: [Tensor; 3],
    decoder: [Tensor; 3],
}

impl Network {
    fn new(gene_count: usize, widths: [usize; 3], builder: VarBuilder) -> Result<Self> {
        let shapes = [(gene_count, widths[0]), (widths[0], widths[1]), (widths[1], widths[2])];
        let get_factors = |builder: VarBuilder| -> Result<_> {
            let get_factor = |layer: usize| {
                let init = Init::xavier_uniform(shapes[layer].0, shapes[layer].1);
                builder.get_with_hints(shapes[layer], &layer.to_string(), init.into())
            };
            Ok([get_factor(0)?, get_factor(1)?, get_factor(2)?])
        };
        Ok(Self {
            encoder: get_factors(builder.pp("encoder"))?,
            decoder: get_factors(builder.pp("decoder"))?,
        })
    }

    /// The mean of `(X E Dᵀ − X)²`, as `tr Σ − 2 ⟨Σ E, D⟩ + ⟨Eᵀ Σ E, DᵀD⟩`.
    fn compute_loss(&self, moments: &SecondMoments) -> Result<Tensor> {
        let (encoder, decoder) =
            (multiply_factors(&self.encoder)?, multiply_factors(&self.decoder)?);
        let cross_moments = matmul(&moments.matrix, &encoder)?;
        let quadratic_term = dot(&transposed_matmul(&encoder, &cross_moments)?, &gram(&decoder)?)?;
        let cross_term = dot(&cross_moments, &decoder)?;
        let sum = loss::weighted_sum([(&quadratic_term, 1.0), (&cross_term, -2.0)])?;
        Ok(loss::affine(&sum, 1.0, moments.trace)?)
    }
}

fn multiply_factors([a, b, c]: &[Tensor; 3]) -> Result<Tensor> {
    Ok(matmul(a, &matmul(b, c)?)?)
}

#[cfg(test)]
mod tests {
    use tissuegraph_fixtures::Oracle;

    use super::*;
    use crate::testing::{assert_matches_oracle, get_device, load_variable, to_var_builder};

    #[test]
    fn the_loss_and_its_gradients_match_the_oracle() -> Result<()> {
        let oracle = Oracle::open("mapping_step");
        let layers = [1, 2, 3, 6, 5, 4];
        let variables =
            layers.map(|layer| load_variable(&oracle, &format!("ae_v{layer}"), layer > 3));
        let names = ["encoder.0", "encoder.1", "encoder.2", "decoder.0", "decoder.1", "decoder.2"];
        let x = sparse::from_dense(oracle.read_matrix_f32("x_cell").view());
        let widths = [0, 1, 2].map(|layer| variables[layer].dims()[1]);
        let network = Network::new(x.cols(), widths, to_var_builder(names, &variables))?;
        let error = network.compute_loss(&SecondMoments::from_features(&x, &get_device())?)?;
        assert_matches_oracle(&oracle, "ae_loss", &error, false);
        let gradients = tissuegraph_gnn_layers::backward(&error)?;
        for (layer, variable) in layers.into_iter().zip(&variables) {
            assert_matches_oracle(
                &oracle,
                &format!("ae_grad_v{layer}"),
                gradients.get(variable).unwrap(),
                layer > 3,
            );
        }
        Ok(())
    }
}
