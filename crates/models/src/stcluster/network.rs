//! The two-layer network `GAT(X) · W_out`, which is both stCluster's encoder and its denoiser.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_gnn_layers::candle_core::{DType, Device, Tensor};
use tissuegraph_gnn_layers::candle_nn::VarBuilder;
use tissuegraph_gnn_layers::{Activation, Edges, Gat, Init, Projected, matmul, to_tensor};

use super::Encoder;
use crate::error::Result;
use crate::training::to_finite_array;

/// The activation function of the encoder's hidden layer.
pub(super) const ENCODER_ACTIVATION: Activation = Activation::Elu;

/// The trained weights of a [`Network`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NetworkWeights {
    #[serde(rename = "weight")]
    weight: Array2<f32>,
    #[serde(rename = "attention")]
    attention: Array2<f32>,
    #[serde(rename = "bias")]
    bias: Array2<f32>,
    #[serde(rename = "output")]
    output: Array2<f32>,
}

pub(super) struct Network {
    pub(super) gat: Gat,
    /// `W_out`.
    pub(super) output: Tensor,
}

impl Network {
    pub(super) fn new(
        [input_width, hidden_width, output_width]: [usize; 3],
        activation: Activation,
        builder: VarBuilder,
    ) -> Result<Self> {
        let output_init = Init::xavier_normal(hidden_width, output_width, 1.0).into();
        Ok(Self {
            gat: Gat::new(input_width, hidden_width, activation, builder.pp("gat"))?,
            output: builder.get_with_hints((hidden_width, output_width), "output", output_init)?,
        })
    }

    /// A network for inference on the CPU.
    pub(super) fn from_weights(weights: &NetworkWeights, activation: Activation) -> Result<Self> {
        let NetworkWeights { weight, attention, bias, output } = weights;
        let load = |values: &Array2<f32>| to_tensor(values.view(), &Device::Cpu);
        let gat = Gat::from_weights(load(weight)?, load(attention)?, load(bias)?, activation);
        Ok(Self { gat, output: load(output)? })
    }

    pub(super) fn to_weights(&self) -> Result<NetworkWeights> {
        Ok(NetworkWeights {
            weight: to_finite_array(self.gat.weight())?,
            attention: to_finite_array(self.gat.attention())?,
            bias: to_finite_array(self.gat.bias())?,
            output: to_finite_array(&self.output)?,
        })
    }

    /// The embedding on all edges, or on those whose value in `edge_mask` is 1.
    pub(super) fn encode(
        &self,
        encoder: Encoder,
        projected: &Projected,
        edges: &Edges,
        edge_mask: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (values, bias) = (&projected.values, self.gat.bias());
        let hidden = match encoder {
            Encoder::Gat => self.gat.attend(projected, edges, edge_mask)?,
            Encoder::Gcn => {
                let edge_mask = edge_mask.unwrap_or(edges.weights());
                let ones = Tensor::ones((edges.shape().1, 1), DType::F32, edge_mask.device())?;
                let scales = edges.aggregate(edge_mask, &ones)?.sqrt()?.recip()?;
                let weights = (edges.dot_endpoints(&scales, &scales)? * edge_mask)?;
                edges.aggregate_and_activate(&weights, values, bias, ENCODER_ACTIVATION)?
            }
            Encoder::Linear => ENCODER_ACTIVATION.apply_with_bias(values, bias)?,
        };
        Ok(matmul(&hidden, &self.output)?)
    }
}
