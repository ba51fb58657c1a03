//! Operations on edge values: products, attention and aggregation.

use candle_core::{Device, Result, Tensor, bail};
use tissuegraph_data::SparseMatrix;
use tissuegraph_linalg::simd;

use crate::activation::sigmoid;
use crate::autograd::{attach, compute_if_tracked};
use crate::backend::{HostView, Kernel, check_shape, for_each_row, get_matrix_shape};
use crate::dense::sum_columns;
use crate::sparse::CsrTensor;
use crate::{Activation, SparseTensor};

/// A graph whose edge weights are computed: entry `(i, j)` is an edge from source `j` to target `i`.
///
/// There may be more sources than targets, as in a tile with its halo; target `i` is then source `i`.
/// Edge values are a column vector in the order of the matrix's entries. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Edges {
    graph: SparseTensor,
    targets: Tensor,
    /// The edge indices, sorted by source.
    by_source: Tensor,
}

impl Edges {
    /// Copies a graph to a device.
    ///
    /// # Errors
    /// If `graph` has more rows than columns, or [`SparseTensor::new`] fails.
    pub fn new(graph: &SparseMatrix, device: &Device) -> Result<Self> {
        if graph.rows() > graph.cols() {
            bail!(
                "graph has {} targets (rows) and {} sources (columns); expected at least as many sources",
                graph.rows(),
                graph.cols()
            );
        }
        let mut by_source: Vec<u32> = (0..graph.nnz() as u32).collect();
        by_source.sort_by_key(|&edge| graph.indices()[edge as usize]);
        Ok(Self {
            graph: SparseTensor::new(graph, device)?,
            targets: Tensor::from_iter(graph.iter().map(|(_, (target, _))| target), device)?,
            by_source: Tensor::new(by_source, device)?,
        })
    }

    /// The number of targets and of sources.
    pub fn shape(&self) -> (usize, usize) {
        self.graph.shape()
    }

    /// The entries of the adjacency matrix, as edge values.
    pub fn weights(&self) -> &Tensor {
        &self.graph.matrix.values
    }

    /// For each edge, the inner product of its target's and its source's row. Not differentiated.
    ///
    /// # Errors
    /// If the matrices do not have one row per target and per source, or their widths differ.
    pub fn dot_endpoints(&self, target_rows: &Tensor, source_rows: &Tensor) -> Result<Tensor> {
        let (width, edge_count) = (get_matrix_shape(source_rows)?.1, self.targets.elem_count());
        check_shape("target_rows", target_rows, (self.shape().0, width))?;
        check_shape("source_rows", source_rows, (self.shape().1, width))?;
        let inputs = [&self.targets, &self.graph.matrix.indices, target_rows, source_rows];
        let kernel = Kernel {
            name: "edge_dots",
            thread_count: edge_count,
            inputs,
            scalars: &[width.into()],
        };
        let products = kernel.compute((edge_count, 1), |[targets, sources, a, b], output| {
            for_each_row(
                output,
                #[inline(always)]
                |edge, output| {
                    output[0] = simd::dot(
                        a.row(targets.indices[edge] as usize),
                        b.row(sources.indices[edge] as usize),
                    );
                },
            );
        });
        Ok(products?.into_constant())
    }

    /// For each target, `Σ weight · values[source]` over its edges.
    ///
    /// # Errors
    /// If `weights` does not have one row per edge, or `values` one row per source.
    pub fn aggregate(&self, weights: &Tensor, values: &Tensor) -> Result<Tensor> {
        let backward = self.aggregate_backward(weights, values);
        attach(
            self.with_weights(weights)?.matmul(values)?,
            [weights, values],
            move |_, gradient| backward(gradient),
        )
    }

    /// `activation(aggregate(weights, values) + bias)` as one operation, which saves one gradient of targets × width.
    ///
    /// # Errors
    /// As [`aggregate`](Self::aggregate), or if `bias` is not a row vector of the width of `values`.
    pub fn aggregate_and_activate(
        &self,
        weights: &Tensor,
        values: &Tensor,
        bias: &Tensor,
        activation: Activation,
    ) -> Result<Tensor> {
        let backward = self.aggregate_backward(weights, values);
        let sums = self.with_weights(weights)?.matmul(values)?.into_constant();
        attach(
            activation.forward(&sums, Some(bias))?,
            [weights, values, bias],
            move |output, gradient| {
                let sum_gradient = activation.backward(output, gradient)?;
                let [weights, values] = backward(&sum_gradient)?;
                Ok([weights, values, Some(sum_columns(&sum_gradient)?)])
            },
        )
    }

    fn with_weights(&self, weights: &Tensor) -> Result<CsrTensor> {
        self.graph.matrix.with_values(weights.detach())
    }

    fn aggregate_backward(
        &self,
        weights: &Tensor,
        values: &Tensor,
    ) -> impl Fn(&Tensor) -> Result<[Option<Tensor>; 2]> + use<> {
        let (edges, is_tracked) = (self.clone(), [weights.track_op(), values.track_op()]);
        let (weights, values) = (weights.detach(), values.detach());
        move |gradient| {
            let transpose_graph = || {
                edges
                    .graph
                    .transposed
                    .with_values(weights.contiguous()?.index_select(&edges.by_source, 0)?)
            };
            Ok([
                compute_if_tracked(is_tracked[0], || edges.dot_endpoints(gradient, &values))?,
                compute_if_tracked(is_tracked[1], || {
                    Ok(transpose_graph()?.matmul(gradient)?.into_constant())
                })?,
            ])
        }
    }

    /// Attention weights: the softmax, over each target's edges, of `sigmoid(scores[source, 0] + scores[target, 1])`.
    /// An edge whose value in `edge_mask` is 0 instead of 1 gets weight 0.
    ///
    /// # Errors
    /// If `scores` is not sources × 2, or `edge_mask` is not edges × 1.
    pub fn compute_attention(&self, scores: &Tensor, edge_mask: &Tensor) -> Result<Tensor> {
        let (CsrTensor { offsets, indices, .. }, (target_count, source_count)) =
            (&self.graph.matrix, self.shape());
        let shape = self.weights().dims2()?;
        check_shape("scores", scores, (source_count, 2))?;
        check_shape("edge_mask", edge_mask, shape)?;
        let kernel = Kernel {
            name: "attention",
            thread_count: target_count,
            inputs: [offsets, indices, scores, edge_mask],
            scalars: &[],
        };
        let weights = kernel.compute(shape, |[offsets, sources, scores, edge_mask], output| {
            let output = output.into_slice().expect("outputs are contiguous");
            for target in 0..target_count {
                let edge_range = offsets.row_range(target);
                edge_range.clone().for_each(|edge| {
                    output[edge] = edge_mask.values[edge]
                        * simd::exp(compute_logit(scores, sources, edge, target))
                });
                let total = output[edge_range.clone()].iter().sum::<f32>().max(1e-30);
                output[edge_range].iter_mut().for_each(|weight| *weight /= total);
            }
        })?;
        let (edges, constant_scores) = (self.clone(), scores.detach());
        attach(weights, [scores], move |weights, gradient| {
            Ok([Some(edges.sum_by_endpoint(&edges.attention_backward(
                &constant_scores,
                weights,
                gradient,
            )?)?)])
        })
    }

    /// The gradient of each edge's sum of scores.
    fn attention_backward(
        &self,
        scores: &Tensor,
        weights: &Tensor,
        gradient: &Tensor,
    ) -> Result<Tensor> {
        let target_count = self.shape().0;
        let inputs =
            [&self.graph.matrix.offsets, &self.graph.matrix.indices, scores, weights, gradient];
        let kernel =
            Kernel { name: "attention_backward", thread_count: target_count, inputs, scalars: &[] };
        let score_gradients = kernel.compute(
            weights.dims2()?,
            |[offsets, sources, scores, weights, gradient], output| {
                let output = output.into_slice().expect("outputs are contiguous");
                for target in 0..target_count {
                    let mean: f32 = offsets
                        .row_range(target)
                        .map(|edge| weights.values[edge] * gradient.values[edge])
                        .sum();
                    for edge in offsets.row_range(target) {
                        let logit = compute_logit(scores, sources, edge, target);
                        output[edge] = weights.values[edge]
                            * (gradient.values[edge] - mean)
                            * logit
                            * (1.0 - logit);
                    }
                }
            },
        );
        Ok(score_gradients?.into_constant())
    }

    /// For each spot, the sums of `values` over its outgoing and its incoming edges.
    fn sum_by_endpoint(&self, values: &Tensor) -> Result<Tensor> {
        let (target_count, source_count) = self.shape();
        let inputs =
            [&self.graph.transposed.offsets, &self.by_source, &self.graph.matrix.offsets, values];
        let kernel = Kernel {
            name: "sum_edges",
            thread_count: source_count,
            inputs,
            scalars: &[target_count.into()],
        };
        let sums = kernel.compute(
            (source_count, 2),
            |[source_offsets, by_source, target_offsets, edge_values], output| {
                for_each_row(output, |spot, output| {
                    output[0] = by_source.indices[source_offsets.row_range(spot)]
                        .iter()
                        .map(|&edge| edge_values.values[edge as usize])
                        .sum();
                    if spot < target_count {
                        output[1] = edge_values.values[target_offsets.row_range(spot)].iter().sum();
                    }
                });
            },
        );
        Ok(sums?.into_constant())
    }
}

fn compute_logit(scores: HostView, sources: HostView, edge: usize, target: usize) -> f32 {
    sigmoid(scores.values[2 * sources.indices[edge] as usize] + scores.values[2 * target + 1])
}
