//! The graph attention layer.

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;

use crate::{Activation, Edges, Features, Init, matmul};

/// A graph attention layer with one head and sigmoid scores, as in STAGATE and stCluster.
///
/// ```text
/// P = X W
/// α_ji = softmax over the edges j → i of sigmoid(P_j · a_source + P_i · a_target)
/// Y_i = activation(Σ_j α_ji P_j + b)
/// ```
///
/// Beyond `X W` it takes `O(edges · outputs)` time, and no tensor of edges × outputs is allocated.
///
/// ```
/// use tissuegraph_data::{ndarray::array, sparse};
/// use tissuegraph_gnn_layers::candle_core::{Device::Cpu, Tensor};
/// use tissuegraph_gnn_layers::{Activation, Edges, Gat};
///
/// let edges = Edges::new(&sparse::from_dense(array![[1.0, 1.0], [0.0, 1.0]].view()), &Cpu)?;
/// let (weight, bias) = (Tensor::new(&[[2f32]], &Cpu)?, Tensor::new(&[[1f32]], &Cpu)?);
/// // With equal scores, attention is the mean over a spot's edges.
/// let layer = Gat::from_weights(weight, Tensor::new(&[[0f32, 0.0]], &Cpu)?, bias, Activation::Identity);
/// let output = layer.forward(&Tensor::new(&[[1f32], [3.0]], &Cpu)?, &edges)?;
/// assert_eq!(output.to_vec2::<f32>()?, [[5.0], [7.0]]);
/// # Ok::<(), tissuegraph_gnn_layers::candle_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gat {
    weight: Tensor,
    attention: Tensor,
    bias: Tensor,
    activation: Activation,
}

/// The part of a [`Gat`]'s forward pass that does not depend on the edges.
#[derive(Clone, Debug)]
pub struct Projected {
    /// `X W`.
    pub values: Tensor,
    /// Each spot's attention score as a source and as a target.
    pub scores: Tensor,
}

impl Gat {
    /// A layer with the parameters `weight`, `attention` and `bias` from `builder`. They are initialised as in
    /// stCluster: Xavier normal with gain `√2`, normal with variance `2 / output_width`, and zero.
    ///
    /// # Errors
    /// If `builder` cannot provide the parameters in the shapes of [`from_weights`](Self::from_weights).
    pub fn new(
        input_width: usize,
        output_width: usize,
        activation: Activation,
        builder: VarBuilder,
    ) -> Result<Self> {
        let weight_init = Init::xavier_normal(input_width, output_width, 2f32.sqrt());
        let attention_init = Init::Normal((2.0 / output_width as f32).sqrt());
        Ok(Self {
            weight: builder.get_with_hints(
                (input_width, output_width),
                "weight",
                weight_init.into(),
            )?,
            attention: builder.get_with_hints(
                (output_width, 2),
                "attention",
                attention_init.into(),
            )?,
            bias: builder.get_with_hints((1, output_width), "bias", candle_nn::init::ZERO)?,
            activation,
        })
    }

    /// A layer from `W` (inputs × outputs), `[a_source, a_target]` (outputs × 2) and `b` (1 × outputs).
    pub fn from_weights(
        weight: Tensor,
        attention: Tensor,
        bias: Tensor,
        activation: Activation,
    ) -> Self {
        Self { weight, attention, bias, activation }
    }

    /// `W`.
    pub fn weight(&self) -> &Tensor {
        &self.weight
    }

    /// `[a_source, a_target]`.
    pub fn attention(&self) -> &Tensor {
        &self.attention
    }

    /// `b`.
    pub fn bias(&self) -> &Tensor {
        &self.bias
    }

    /// The layer's output for dense features, with one row per target.
    ///
    /// # Errors
    /// If `x` is not an `f32` matrix of sources × inputs.
    pub fn forward(&self, x: &Tensor, edges: &Edges) -> Result<Tensor> {
        let (input_width, output_width) = self.weight.dims2()?;
        if input_width >= output_width {
            return self.attend(&self.project(x)?, edges, None);
        }
        // Aggregation commutes with W, so it is applied to the narrower matrix.
        let scores = matmul(x, &matmul(&self.weight, &self.attention)?)?;
        let mean = edges
            .aggregate(&edges.compute_attention(&scores, &edges.weights().ones_like()?)?, x)?;
        self.activation.apply_with_bias(&matmul(&mean, &self.weight)?, &self.bias)
    }

    /// Projects dense or sparse features once, for any number of calls of [`attend`](Self::attend).
    ///
    /// # Errors
    /// If the column count of `x` is not the layer's input width.
    pub fn project(&self, x: &impl Features) -> Result<Projected> {
        let values = x.matmul(&self.weight)?;
        Ok(Projected { scores: matmul(&values, &self.attention)?, values })
    }

    /// The layer's output on all edges, or on those whose value in `edge_mask` is 1.
    ///
    /// # Errors
    /// If `projected` does not have one row per source, or `edge_mask` one row per edge.
    pub fn attend(
        &self,
        projected: &Projected,
        edges: &Edges,
        edge_mask: Option<&Tensor>,
    ) -> Result<Tensor> {
        let edge_mask = edge_mask
            .map_or_else(|| edges.weights().ones_like(), |edge_mask| Ok(edge_mask.clone()))?;
        let weights = edges.compute_attention(&projected.scores, &edge_mask)?;
        edges.aggregate_and_activate(&weights, &projected.values, &self.bias, self.activation)
    }
}
