//! The graph convolution layer.

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;

use crate::{Features, Init, SparseTensor};

/// A graph convolution (Kipf and Welling 2017) without bias or activation: `Â X W`.
///
/// `X` is spots × inputs, dense or sparse, `W` is inputs × outputs, and `Â` is a normalised adjacency matrix.
/// The [crate's example](crate) trains one.
#[derive(Clone, Debug)]
pub struct Gcn {
    weight: Tensor,
}

impl Gcn {
    /// A layer with the parameter `weight` from `builder`, with Xavier uniform initialisation.
    ///
    /// # Errors
    /// If `builder` cannot provide a `weight` of shape `input_width` × `output_width`.
    pub fn new(input_width: usize, output_width: usize, builder: VarBuilder) -> Result<Self> {
        let init = Init::xavier_uniform(input_width, output_width).into();
        builder.get_with_hints((input_width, output_width), "weight", init).map(Self::from_weight)
    }

    /// A layer from `W` (inputs × outputs).
    pub fn from_weight(weight: Tensor) -> Self {
        Self { weight }
    }

    /// `W`.
    pub fn weight(&self) -> &Tensor {
        &self.weight
    }

    /// `Â X W`.
    ///
    /// # Errors
    /// If the shapes of `graph`, `x` and `W` cannot be multiplied.
    pub fn forward(&self, x: &impl Features, graph: &SparseTensor) -> Result<Tensor> {
        graph.matmul(&self.project(x)?)
    }

    /// `X W`, for propagation over several graphs.
    ///
    /// # Errors
    /// If the column count of `x` is not the layer's input width.
    pub fn project(&self, x: &impl Features) -> Result<Tensor> {
        x.matmul(&self.weight)
    }
}
