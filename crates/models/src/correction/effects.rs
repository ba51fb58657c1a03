//! The technical effects that a [`GeneCorrection`](super::GeneCorrection) estimates.

use std::borrow::Cow;

use tissuegraph_data::Dataset;

use super::divide_counts;
use crate::error::Result;

/// The technical effect on one batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchEffect {
    pub(super) spots: Vec<usize>,
    pub(super) foreign_spots: Vec<usize>,
    /// One for each gene, unless the data show no technical effect.
    pub(super) factors: Option<Vec<f32>>,
    pub(super) gene_factor_sd: f32,
    /// Its squared offset in the biological subspace, over the spatial variance within batches.
    pub(super) mismatch: f32,
    /// Whether a technical effect remains in its embedding, and a shift there would move no domain onto another.
    pub(super) needs_shift: bool,
    /// Whether the shift is initialised to the difference of the means. That applies if the batch has the
    /// reference's composition, and its depth may displace all of its spots from their niches.
    pub(super) needs_centering: bool,
}

impl BatchEffect {
    /// The divisor of each gene's counts, or `None` if the data show no technical effect.
    pub fn factors(&self) -> Option<&[f32]> {
        self.factors.as_deref()
    }

    /// The standard deviation of the natural logarithm of the abundant genes' factors; 0 without factors.
    pub fn gene_factor_sd(&self) -> f32 {
        self.gene_factor_sd
    }

    /// The spots that are out of distribution, even after division by the factors. A fitted batch has none.
    pub fn foreign_spots(&self) -> &[usize] {
        &self.foreign_spots
    }
}

/// The technical effects on the batches of a dataset, in the order of the batches' names.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchEffects(pub(super) Vec<BatchEffect>);

impl BatchEffects {
    /// The null effect on one batch of `spot_count` spots, for a section that is its own reference.
    pub fn for_reference(spot_count: usize) -> Self {
        Self(vec![BatchEffect { spots: (0..spot_count).collect(), ..BatchEffect::default() }])
    }

    /// The effect on each batch.
    pub fn batches(&self) -> &[BatchEffect] {
        &self.0
    }

    /// Divides each count of `section`, on which the effects were estimated, by its factor.
    ///
    /// # Errors
    /// If a factor is not finite, as in a corrupt model.
    ///
    /// # Panics
    /// If `section` has fewer spots or genes than the effects were estimated on.
    pub fn correct_counts<'a>(&self, section: &'a Dataset) -> Result<Cow<'a, Dataset>> {
        if self.0.iter().all(|batch| batch.factors.is_none()) {
            return Ok(Cow::Borrowed(section));
        }
        let mut spot_factors = vec![None; section.spot_count()];
        for batch in &self.0 {
            batch.spots.iter().for_each(|&spot| spot_factors[spot] = batch.factors());
        }
        let counts = divide_counts(section.counts(), |spot| spot_factors[spot]);
        Ok(Cow::Owned(section.with_counts(counts, section.genes().clone())?))
    }
}
