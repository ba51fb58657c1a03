//! A soft assignment that is trained without storing its gradient.

use candle_core::{Device, Result, Tensor};
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use tissuegraph_linalg::{matmul_add, simd, vectorized};

use crate::adam::AdamStep;
use crate::backend::{
    Kernel, check_shape, get_matrix_shape, is_host, with_inputs, with_values_mut,
};
use crate::dense::sum_rows;
use crate::elementwise::scale_rows;
use crate::{matmul, to_tensor};

/// A trainable soft assignment of items to locations, with its own Adam state.
///
/// Row `a` of `P = softmax(M)` is the distribution of item `a` over the locations, and each location pools the
/// items' features: `Y = Pᵀ C`. On the CPU a single pass computes the gradient of `M`, updates `M` and recomputes
/// `Y`, so only `M` and its moments are stored: 12 bytes per pair of item and location.
#[derive(Debug)]
pub struct SoftAssignment {
    /// For each item, its logits and their first and second Adam moments.
    state: Tensor,
    features: Tensor,
    pooled: Tensor,
    learning_rate: f32,
    step_count: i32,
}

impl SoftAssignment {
    /// An assignment from initial `logits` (items × locations, within ±80) and the items' `features`.
    ///
    /// # Errors
    /// If `features` is not an `f32` matrix with one row per item.
    pub fn new(logits: ArrayView2<f32>, features: &Tensor, learning_rate: f32) -> Result<Self> {
        let (item_count, location_count) = logits.dim();
        check_shape("the items' features", features, (item_count, get_matrix_shape(features)?.1))?;
        let mut state = Array2::zeros((item_count, 3 * location_count));
        state.slice_mut(s![.., ..location_count]).assign(&logits);
        let state =
            crate::backend::Output::from(state).into_constant().to_device(features.device())?;
        let zero_gradient =
            Tensor::zeros((location_count, features.dim(1)?), features.dtype(), features.device())?;
        let mut assignment = Self {
            state,
            features: features.detach(),
            pooled: zero_gradient.clone(),
            learning_rate,
            step_count: 0,
        };
        // A zero gradient leaves the logits unchanged, so this only computes `Y`.
        assignment.pooled = assignment.update_and_pool(&zero_gradient, AdamStep::new(0.0, 1))?;
        Ok(assignment)
    }

    /// `Y`, locations × features.
    pub fn pooled(&self) -> &Tensor {
        &self.pooled
    }

    /// Takes one Adam step on the logits, given a loss's gradient with respect to `Y`.
    ///
    /// # Errors
    /// If `gradient` does not have the shape of `Y`.
    pub fn step(&mut self, gradient: &Tensor) -> Result<()> {
        check_shape("the gradient", gradient, self.pooled.dims2()?)?;
        self.step_count += 1;
        self.pooled = self.update_and_pool(
            &gradient.detach(),
            AdamStep::new(self.learning_rate, self.step_count),
        )?;
        Ok(())
    }

    /// `P`, items × locations.
    ///
    /// # Errors
    /// If the logits cannot be copied from the device.
    pub fn probabilities(&self) -> Result<Array2<f32>> {
        let location_count = self.pooled.dim(0)?;
        let mut probabilities = with_inputs([&self.state.to_device(&Device::Cpu)?], |[state]| {
            state.matrix().slice(s![.., ..location_count]).to_owned()
        })?;
        probabilities.axis_iter_mut(Axis(0)).into_par_iter().for_each(|mut row| {
            row.mapv_inplace(simd::exp);
            row /= row.sum();
        });
        Ok(probabilities)
    }

    fn update_and_pool(&self, gradient: &Tensor, step: AdamStep) -> Result<Tensor> {
        if !is_host(gradient.device()) {
            return self.update_and_pool_on_device(gradient, step);
        }
        let (item_count, location_count) = (self.state.dim(0)?, gradient.dim(0)?);
        let mut pooled = Array2::zeros((self.features.dim(1)?, location_count));
        with_values_mut(&self.state, |state| {
            with_inputs([&self.features, &gradient.t()?], |[features, gradient]| {
                // The chunk count is fixed, so that the order of summation is independent of the thread count.
                let (features, chunk_rows) = (features.matrix(), item_count.div_ceil(16).max(1));
                let chunks = state
                    .par_chunks_mut((3 * location_count * chunk_rows).max(1))
                    .zip(features.axis_chunks_iter(Axis(0), chunk_rows));
                let partial_sums: Vec<_> = chunks
                    .map(|(state, features)| update_items(state, features, gradient.matrix(), step))
                    .collect();
                partial_sums.iter().for_each(|partial_sum| pooled += partial_sum);
            })
        })?;
        to_tensor(pooled.t(), &Device::Cpu)
    }

    fn update_and_pool_on_device(&self, gradient: &Tensor, step: AdamStep) -> Result<Tensor> {
        const LANE_COUNT: usize = 64;
        let (item_count, location_count) = (self.state.dim(0)?, gradient.dim(0)?);
        let probability_gradient = matmul(&self.features, &gradient.t()?)?;
        let sums_kernel = Kernel {
            name: "assignment_sums",
            thread_count: item_count * LANE_COUNT,
            inputs: [&probability_gradient, &self.state],
            scalars: &[location_count.into(), LANE_COUNT.into()],
        };
        let sums =
            sum_rows(&sums_kernel.launch(&[], (2 * item_count, LANE_COUNT))?.into_constant())?;
        let kernel = Kernel {
            name: "assignment_step",
            thread_count: item_count * location_count,
            inputs: [&probability_gradient, &sums],
            scalars: &[location_count.into(), step.step_size.into(), step.bias_correction.into()],
        };
        let weights = kernel.launch(&[&self.state], (item_count, location_count))?.into_constant();
        // Dividing the features by each item's softmax denominator saves a pass over all pairs.
        matmul(&weights.t()?, &scale_rows(&self.features, &sum_rows(&weights)?.recip()?)?)
    }
}

/// Updates a chunk of items and returns its contribution to `Yᵀ`. `gradient` is features × locations.
fn update_items(
    state: &mut [f32],
    features: ArrayView2<f32>,
    gradient: ArrayView2<f32>,
    step: AdamStep,
) -> Array2<f32> {
    const BLOCK_ROWS: usize = 48;
    let location_count = gradient.ncols();
    let mut pooled = Array2::zeros(gradient.dim());
    let (mut block, mut probabilities) =
        (Array2::zeros((BLOCK_ROWS, location_count)), vec![0.0; location_count]);
    for (state, features) in state
        .chunks_mut(3 * location_count * BLOCK_ROWS)
        .zip(features.axis_chunks_iter(Axis(0), BLOCK_ROWS))
    {
        let mut block = block.slice_mut(s![..features.nrows(), ..]);
        matmul_add(features, gradient, 0.0, block.view_mut());
        let rows = block.as_slice_mut().expect("standard layout").chunks_exact_mut(location_count);
        vectorized!(for (state, row) in state.chunks_exact_mut(3 * location_count).zip(rows) {
            update_item(state, row, &mut probabilities, step);
        });
        matmul_add(features.t(), block.view(), 1.0, pooled.view_mut());
    }
    pooled
}

/// On entry `row` holds the gradient of the item's probabilities; on return, its new probabilities.
#[inline(always)]
fn update_item(state: &mut [f32], row: &mut [f32], probabilities: &mut [f32], step: AdamStep) {
    let (logits, moments) = state.split_at_mut(row.len());
    let (first_moments, second_moments) = moments.split_at_mut(row.len());
    for (probability, logit) in probabilities.iter_mut().zip(&*logits) {
        *probability = simd::exp(*logit);
    }
    let scale = simd::sum(probabilities).recip();
    let mean_gradient = simd::dot(probabilities, row) * scale;
    for (((value, probability), logit), (first_moment, second_moment)) in row
        .iter_mut()
        .zip(&*probabilities)
        .zip(logits)
        .zip(first_moments.iter_mut().zip(second_moments))
    {
        step.apply(
            probability * scale * (*value - mean_gradient),
            logit,
            first_moment,
            second_moment,
        );
        *value = simd::exp(*logit);
    }
    let scale = simd::sum(row).recip();
    row.iter_mut().for_each(|value| *value *= scale);
}
