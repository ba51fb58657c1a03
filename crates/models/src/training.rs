//! The training loop and the checks that all networks share.

use std::ops::ControlFlow;

use ndarray::Array2;
use tissuegraph_data::{Dataset, Progress};
use tissuegraph_gnn_layers::candle_core::Tensor;
use tissuegraph_gnn_layers::{HeapReservation, to_array};
use tissuegraph_preprocess::Features;

use crate::ModelError;
use crate::error::{Result, ensure_min_count};

/// The upper bound on epoch counts, which catches typing errors.
pub(crate) const MAX_EPOCHS: f64 = 1e6;

/// One stage of training.
pub(crate) struct TrainingLoop<'a> {
    /// The stage name that `progress` receives.
    pub(crate) stage: &'a str,
    pub(crate) epoch_count: usize,
    /// The element count of the largest tensor that an epoch allocates. It sizes the heap reservation.
    pub(crate) max_tensor_len: usize,
    pub(crate) progress: &'a dyn Progress,
}

impl TrainingLoop<'_> {
    /// Calls `run_epoch(0)`, `run_epoch(1)`, … until it breaks, `epoch_count` is reached or the caller cancels.
    pub(crate) fn run_until(
        self,
        mut run_epoch: impl FnMut(usize) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        /// An epoch's activations and gradients, as a multiple of its largest tensor.
        const LIVE_TENSOR_COUNT: usize = 16;
        /// Larger tensors are memory-mapped individually and cannot use the reservation.
        const MAX_TENSOR_BYTES: usize = 32 << 20;
        let tensor_bytes = (self.max_tensor_len * size_of::<f32>()).min(MAX_TENSOR_BYTES);
        self.progress.begin(self.stage, self.epoch_count);
        // On a worker thread, a kernel starts immediately instead of waking a worker and waiting for it.
        rayon::scope(|_| {
            let _reservation = HeapReservation::new(LIVE_TENSOR_COUNT * tensor_bytes);
            for epoch in 0..self.epoch_count {
                if run_epoch(epoch)?.is_break() {
                    break;
                }
                self.progress.advance()?;
            }
            Ok(())
        })
    }

    /// As [`run_until`](Self::run_until), without early stopping.
    pub(crate) fn run(self, mut run_epoch: impl FnMut(usize) -> Result<()> + Send) -> Result<()> {
        self.run_until(|epoch| run_epoch(epoch).map(ControlFlow::Continue))
    }
}

/// Copies a trained weight to the host, or fails with [`ModelError::Diverged`] if it is not finite.
pub(crate) fn to_finite_array(weight: &Tensor) -> Result<Array2<f32>> {
    Some(to_array(weight)?)
        .filter(|values| values.iter().all(|value| value.is_finite()))
        .ok_or(ModelError::Diverged)
}

/// Checks that `section` has the `expected` gene count. If a model file does not record that count, `section`
/// must at least have every column that `features` selects.
pub(crate) fn ensure_gene_count(
    section: &Dataset,
    expected: Option<usize>,
    features: &Features,
) -> Result<()> {
    let actual = section.gene_count();
    if let Some(expected) = expected
        && actual != expected
    {
        return Err(ModelError::GeneCountMismatch { expected, actual });
    }
    ensure_min_count(features.genes.iter().max().map_or(0, |last| last + 1), "genes", actual)
}
