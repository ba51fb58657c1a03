//! The Adam optimiser, fused into one pass over each variable.

use candle_core::backprop::GradStore;
use candle_core::{DType, Result, Tensor, Var};
use candle_nn::Optimizer;
use derive_setters::Setters;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_linalg::vectorized;

use crate::backend::{Kernel, is_host, with_inputs, with_values_mut};
use crate::{backward, dot};

/// Hyperparameters of [`Adam`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
#[serde(default, deny_unknown_fields)]
pub struct AdamParams {
    /// The learning rate.
    pub learning_rate: f32,
    /// The L2 penalty: `weight_decay · weight` is added to each gradient, after clipping.
    pub weight_decay: f32,
    /// The maximum L2 norm of all gradients together. Larger gradients are rescaled to it.
    pub clip: Option<f32>,
}

impl Default for AdamParams {
    fn default() -> Self {
        Self { learning_rate: 1e-3, weight_decay: 0.0, clip: None }
    }
}

impl AdamParams {
    /// An optimiser of these `f32` variables.
    pub fn optimizer<'a>(self, variables: impl IntoIterator<Item = &'a Var>) -> Adam {
        let create_state = |variable: &Var| VariableState {
            variable: variable.clone(),
            moments: None,
            step_count: 0,
        };
        Adam { params: self, states: variables.into_iter().map(create_state).collect() }
    }
}

/// Adam (Kingma and Ba 2015) as in PyTorch, in one pass over each variable: β = (0.9, 0.999),
/// ε = 10⁻⁸, and weight decay added to the gradient. [`candle_nn::AdamW`] decouples weight decay instead.
///
/// A variable is not updated until it first has a gradient. From then on a missing gradient counts as zero, so
/// momentum and weight decay continue, as in PyTorch 1.
#[derive(Debug)]
pub struct Adam {
    params: AdamParams,
    states: Vec<VariableState>,
}

#[derive(Debug)]
struct VariableState {
    variable: Var,
    /// The first moments of the gradients, followed by the second moments.
    moments: Option<Tensor>,
    step_count: i32,
}

impl Optimizer for Adam {
    type Config = AdamParams;

    fn new(variables: Vec<Var>, params: AdamParams) -> Result<Self> {
        Ok(params.optimizer(&variables))
    }

    fn step(&mut self, gradients: &GradStore) -> Result<()> {
        let Some(first_state) = self.states.first() else { return Ok(()) };
        let mut clip_factor = Tensor::new(1f32, first_state.variable.device())?;
        if let Some(max_norm) = self.params.clip {
            let norm = self.compute_squared_norm(gradients, clip_factor.zeros_like()?)?.sqrt()?;
            clip_factor = ((norm + 1e-6)?.recip()? * f64::from(max_norm))?.minimum(&clip_factor)?;
        }
        for state in &mut self.states {
            match gradients.get(&state.variable) {
                Some(gradient) => state.step(gradient, &clip_factor, self.params)?,
                None if state.step_count > 0 => {
                    state.step(&state.variable.zeros_like()?, &clip_factor, self.params)?
                }
                None => {}
            }
        }
        Ok(())
    }

    fn backward_step(&mut self, loss: &Tensor) -> Result<()> {
        self.minimize(loss)
    }

    fn learning_rate(&self) -> f64 {
        self.params.learning_rate.into()
    }

    fn set_learning_rate(&mut self, learning_rate: f64) {
        self.params.learning_rate = learning_rate as f32;
    }
}

impl Adam {
    /// Differentiates a scalar `loss` with [`backward`] and takes one step. Nothing is copied from the device.
    ///
    /// # Errors
    /// If differentiation fails, or a variable is not `f32`.
    pub fn minimize(&mut self, loss: &Tensor) -> Result<()> {
        self.step(&backward(loss)?)
    }

    fn compute_squared_norm(&self, gradients: &GradStore, zero: Tensor) -> Result<Tensor> {
        self.states.iter().filter_map(|state| gradients.get(&state.variable)).try_fold(
            zero,
            |sum, gradient| {
                let row = gradient.detach().reshape((1, ()))?;
                sum + dot(&row, &row)?
            },
        )
    }
}

impl VariableState {
    fn step(&mut self, gradient: &Tensor, clip_factor: &Tensor, params: AdamParams) -> Result<()> {
        const BLOCK_LEN: usize = 1 << 14;
        let (weights, decay) = (self.variable.as_tensor(), params.weight_decay);
        let moments = match &mut self.moments {
            Some(moments) => moments,
            empty => {
                empty.insert(Tensor::zeros(2 * weights.elem_count(), DType::F32, weights.device())?)
            }
        };
        self.step_count += 1;
        let step = AdamStep::new(params.learning_rate, self.step_count);
        if !is_host(weights.device()) {
            let scalars = &[decay.into(), step.step_size.into(), step.bias_correction.into()];
            let kernel = Kernel {
                name: "adam_step",
                thread_count: weights.elem_count(),
                inputs: [gradient, clip_factor],
                scalars,
            };
            return kernel.launch(&[weights, moments], (0, 0)).map(drop);
        }
        let clip_factor = clip_factor.to_scalar::<f32>()?;
        with_values_mut(weights, |weights| {
            with_values_mut(moments, |moments| {
                with_inputs([gradient], |[gradient]| {
                    let (first_moments, second_moments) = moments.split_at_mut(weights.len());
                    let state = (
                        weights.par_chunks_mut(BLOCK_LEN),
                        first_moments.par_chunks_mut(BLOCK_LEN),
                        second_moments.par_chunks_mut(BLOCK_LEN),
                    );
                    state.into_par_iter().zip(gradient.values.par_chunks(BLOCK_LEN)).for_each(
                        |((weights, first_moments, second_moments), gradient)| {
                            let moments = first_moments.iter_mut().zip(second_moments);
                            vectorized!(for ((weight, gradient), (first_moment, second_moment)) in
                                weights.iter_mut().zip(gradient).zip(moments)
                            {
                                step.apply(
                                    gradient * clip_factor + decay * *weight,
                                    weight,
                                    first_moment,
                                    second_moment,
                                );
                            });
                        },
                    );
                })
            })
        })
    }
}

/// The update of one weight at step `t`.
#[derive(Clone, Copy)]
pub(crate) struct AdamStep {
    /// The learning rate divided by `1 − β₁ᵗ`.
    pub(crate) step_size: f32,
    /// `1 / (1 − β₂ᵗ)`.
    pub(crate) bias_correction: f32,
}

impl AdamStep {
    pub(crate) fn new(learning_rate: f32, step: i32) -> Self {
        Self {
            step_size: learning_rate / (1.0 - 0.9f64.powi(step)) as f32,
            bias_correction: (1.0 - 0.999f64.powi(step)).recip() as f32,
        }
    }

    #[inline(always)]
    pub(crate) fn apply(
        self,
        gradient: f32,
        weight: &mut f32,
        first_moment: &mut f32,
        second_moment: &mut f32,
    ) {
        // Weight decay drives unused weights towards subnormal numbers, which many processors handle
        // a hundred times slower. Values below these thresholds are negligible beside ε.
        let flush_to_zero =
            |value: f32, threshold: f32| if value.abs() < threshold { 0.0 } else { value };
        *first_moment = flush_to_zero(0.9 * *first_moment + 0.1 * gradient, 1e-25);
        *second_moment = flush_to_zero(0.999 * *second_moment + 0.001 * gradient * gradient, 1e-35);
        *weight = flush_to_zero(
            *weight
                - self.step_size * *first_moment
                    / ((*second_moment * self.bias_correction).sqrt() + 1e-8),
            1e-12,
        );
    }
}
