//! The samples of a dataset, each with its own spatial index.

use std::collections::HashSet;

use ndarray::{Array2, Axis, s};
use tissuegraph_data::{Dataset, sparse};
use tissuegraph_spatial_graph::Space;

use crate::AlignError;

/// One sample's spots in its own coordinate frame.
pub(crate) struct Section {
    pub name: String,
    /// The spots' rows in the dataset.
    pub spots: Vec<usize>,
    /// x and y. A third coordinate is dropped.
    pub positions: Array2<f64>,
    pub space: Space,
    /// The median nearest-neighbour distance.
    pub pitch: f64,
}

impl Section {
    /// Splits `dataset` into its sections. There must be several, each with at least
    /// `min_positions` distinct positions.
    pub fn split_dataset(dataset: &Dataset, min_positions: usize) -> Result<Vec<Self>, AlignError> {
        let samples = dataset.several_samples();
        let (samples, positions) =
            (samples.ok_or(AlignError::SingleSection)?, dataset.positions()?);
        let make_section = |(name, spots): (&String, Vec<usize>)| {
            let positions = positions.slice(s![.., ..2]).select(Axis(0), &spots);
            let mut seen = HashSet::new();
            let distinct =
                iter_points(&positions).filter(|point| seen.insert(point.map(f64::to_bits)));
            let distinct_count = distinct.take(min_positions).count();
            if distinct_count < min_positions {
                return Err(AlignError::TooFewPositions {
                    section: name.clone(),
                    actual: distinct_count,
                    min: min_positions,
                });
            }
            let space = Space::new(positions.view(), None);
            Ok(Self {
                name: name.clone(),
                spots,
                positions,
                pitch: space.estimate_spacing(1),
                space,
            })
        };
        samples.names().iter().zip(samples.group_rows()).map(make_section).collect()
    }

    /// Whether the spots are on a lattice, where the three nearest neighbours are about
    /// equidistant.
    pub fn is_lattice(&self) -> bool {
        self.space.estimate_spacing(3) < 1.15 * self.pitch
    }

    /// As [`Self::split_dataset`], and each section must also have a non-zero count.
    pub fn split_expressed_dataset(
        dataset: &Dataset,
        min_positions: usize,
    ) -> Result<Vec<Self>, AlignError> {
        let sections = Self::split_dataset(dataset, min_positions)?;
        let is_empty = |&spot: &usize| {
            sparse::get_row(dataset.counts(), spot).1.iter().all(|&count| count == 0.0)
        };
        match sections.iter().find(|section| section.spots.iter().all(is_empty)) {
            Some(section) => Err(AlignError::NoCounts(section.name.clone())),
            None => Ok(sections),
        }
    }
}

/// Iterates over the rows of a spots × 2 array.
pub(crate) fn iter_points(positions: &Array2<f64>) -> impl Iterator<Item = [f64; 2]> + Clone {
    (0..positions.nrows()).map(|row| [positions[[row, 0]], positions[[row, 1]]])
}

/// The minimum and the maximum.
pub(crate) fn find_min_max(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::MAX, f64::MIN], |[min, max], value| [min.min(value), max.max(value)])
}
