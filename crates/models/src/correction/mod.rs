//! Batch correction for any method, applied only where the data show a technical effect.
//!
//! Samples differ in composition as well as in measurement. Variation *within* samples is biological, so an offset
//! *between* samples along the same directions is attributed to composition and kept. The rest of a sample's offset
//! is technical if it exceeds what the contrast between two halves of one sample predicts.
//!
//! 1. [`GeneCorrection`] tests for that on pseudobulk profiles of small patches, and estimates one factor for each
//!    gene and batch. The counts are divided by the factors before any method is fitted.
//! 2. [`EmbeddingCorrection`] removes the residual effect in the embedding, between batches of similar composition.
//!
//! Both take time linear in the counts and in the batches. They are serialisable, and correct new sections too.
//!
//! ```
//! use tissuegraph_data::Context;
//! use tissuegraph_fixtures::simulate_stripes;
//! use tissuegraph_models::correction::GeneCorrection;
//!
//! let correction = GeneCorrection::fit(&simulate_stripes(3, 0), None, &Context::default())?;
//! let effects = correction.estimate_effects(&simulate_stripes(3, 1), None, |_| Vec::new())?;
//! assert_eq!(effects.batches()[0].gene_factor_sd(), 0.0);
//! # Ok::<(), tissuegraph_models::ModelError>(())
//! ```

mod comparison;
mod effects;
mod embedding;
mod evidence;
mod format1;
mod genes;
mod local;
mod profiles;
mod rates;
mod shared_axes;
mod subspace;

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use rayon::prelude::*;
use tissuegraph_clustering::ClusterError;
use tissuegraph_data::{DataError, Labels};

pub use self::effects::{BatchEffect, BatchEffects};
pub use self::embedding::EmbeddingCorrection;
pub use self::format1::Format1Correction;
pub use self::genes::GeneCorrection;
pub(crate) use self::rates::{divide_counts, estimate_factors, sum_counts_by_group};
use crate::error::{ModelError, Result};

const MAX_BATCH_COUNT: usize = 1000;

/// The spots of each batch. Without `batches`, all spots are one batch; an unlabelled spot is in none.
pub(crate) fn group_by_batch(
    batches: Option<&Labels>,
    spot_count: usize,
) -> Result<Vec<Vec<usize>>> {
    let Some(batches) = batches else { return Ok(vec![(0..spot_count).collect()]) };
    DataError::check_length("the column of batches", batches.len(), spot_count)?;
    match batches.names().len() {
        actual if actual > MAX_BATCH_COUNT => {
            Err(ModelError::TooManyBatches { actual, max: MAX_BATCH_COUNT })
        }
        _ => Ok(batches.group_rows()),
    }
}

/// Checks that an embedding has the fitted number of columns.
fn ensure_width(actual: usize, expected: usize) -> Result<()> {
    if actual == expected {
        Ok(())
    } else {
        Err(ClusterError::DimensionMismatch { actual, expected }.into())
    }
}

/// At most `sample_size` of `rows`, at evenly spaced quantiles of the first column, so that the choice depends on
/// neither a seed nor the order of the spots.
fn subsample_rows(embedding: ArrayView2<f32>, rows: &[usize], sample_size: usize) -> Array2<f32> {
    let get_first_column = |row: usize| embedding.get((row, 0)).copied().unwrap_or(0.0);
    let mut rows: Vec<(f32, usize)> =
        rows.iter().map(|&row| (get_first_column(row), row)).collect();
    rows.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let sample_size = sample_size.min(rows.len());
    let selected: Vec<usize> = (0..sample_size)
        .map(|index| rows[(2 * index + 1) * rows.len() / (2 * sample_size)].1)
        .collect();
    embedding.select(Axis(0), &selected)
}

/// Concatenates the rows of matrices of equal width.
fn stack_rows(matrices: &[Array2<f32>]) -> Array2<f32> {
    let views: Vec<_> = matrices.iter().map(|matrix| matrix.view()).collect();
    concatenate(Axis(0), &views).unwrap_or_default()
}

/// The variance summed over the columns.
fn compute_total_variance(points: ArrayView2<f32>) -> f32 {
    points.var_axis(Axis(0), 0.0).sum()
}

/// The median of the values that are not NaN, or 0 if there is none.
fn compute_median(values: impl IntoIterator<Item = f32>) -> f32 {
    tissuegraph_data::median(values.into_iter().filter(|value| !value.is_nan())).unwrap_or(0.0)
        as f32
}
