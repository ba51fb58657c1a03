//! The counts, positions, tables and samples that an analysis uses.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::{Column, DataError, Labels, Panels, SparseMatrix, Table, ValueKind, sparse};

/// The assay that measured a dataset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are the vendors' names")]
pub enum Platform {
    Visium,
    VisiumHd,
    Xenium,
    Merscope,
    Cosmx,
    StereoSeq,
    SlideSeq,
}

/// The scale of the values in a dataset's count matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scale {
    /// Integer counts.
    #[default]
    Counts,
    /// Proportional to counts, but not integers: divided by sequencing depth or cell volume, or back-transformed from a
    /// logarithm.
    #[serde(rename = "normalised")]
    Normalized,
}

/// How the coordinate frames of a dataset's samples relate to each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// Independent coordinate frames: no graph edge connects two samples.
    #[default]
    Separate,
    /// Superimposed serial sections.
    Stacked,
    /// Adjacent pieces of tissue, side by side.
    Stitched,
    /// The positions are already in a common coordinate frame.
    Given,
}

/// The spots and genes that an analysis uses: counts, with positions, tables and samples.
///
/// Counts are finite, non-negative and never log-transformed; positions are finite; every component has one row per
/// spot. A "spot" is any measured unit: a spot, a bead, a bin or a cell. A clone shares the counts and the tables.
#[derive(Clone, Debug)]
pub struct Dataset {
    counts: Arc<SparseMatrix>,
    scale: Scale,
    spots: Arc<Table>,
    genes: Arc<Table>,
    positions: Option<Array2<f64>>,
    samples: Option<Labels>,
    series: Option<Labels>,
    layout: Layout,
    platform: Option<Platform>,
    panels: Option<Panels>,
}

impl Dataset {
    /// A dataset from a spots × genes count matrix, with spots and genes named by their indices.
    ///
    /// # Errors
    /// [`DataError::InvalidCount`] if a count is negative or not finite.
    pub fn new(counts: impl Into<Arc<SparseMatrix>>) -> Result<Self, DataError> {
        let counts = counts.into();
        let (spots, genes) = counts.shape();
        Self::with_tables(counts, Table::with_index_names(spots), Table::with_index_names(genes))
    }

    /// A dataset from a spots × genes count matrix and the annotation tables of its spots and genes.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] if a table does not match the shape of `counts`, and [`DataError::InvalidCount`] if a
    /// count is negative or not finite.
    pub fn with_tables(
        counts: impl Into<Arc<SparseMatrix>>,
        spots: Table,
        genes: Table,
    ) -> Result<Self, DataError> {
        let (counts, scale) = validate_counts(counts.into(), &spots, &genes)?;
        Ok(Self {
            counts,
            scale,
            spots: Arc::new(spots),
            genes: Arc::new(genes),
            positions: None,
            samples: None,
            series: None,
            layout: Layout::default(),
            platform: None,
            panels: None,
        })
    }

    /// Sets the positions: spots × 2 or spots × 3, in any one length unit.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] or [`DataError::InvalidDimensionCount`] if `positions` has another shape, and
    /// [`DataError::InvalidPosition`] if a coordinate is not finite.
    pub fn with_positions(mut self, positions: Array2<f64>) -> Result<Self, DataError> {
        DataError::check_length("the position array", positions.nrows(), self.spot_count())?;
        if !(2..=3).contains(&positions.ncols()) {
            return Err(DataError::InvalidDimensionCount(positions.ncols()));
        }
        if let Some(((spot, _), _)) = positions.indexed_iter().find(|(_, value)| !value.is_finite())
        {
            return Err(DataError::InvalidPosition(spot));
        }
        self.positions = Some(positions);
        Ok(self)
    }

    /// Sets each spot's sample, and how the samples' coordinate frames relate.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] unless there is one label per spot, and [`DataError::MissingSample`] if a label is missing.
    pub fn with_samples(mut self, samples: Labels, layout: Layout) -> Result<Self, DataError> {
        DataError::check_length("the sample column", samples.len(), self.spot_count())?;
        if let Some(spot) = samples.codes().iter().position(Option::is_none) {
            return Err(DataError::MissingSample(spot));
        }
        (self.samples, self.layout) = (Some(samples.remove_unused_categories()), layout);
        Ok(self)
    }

    /// Sets each spot's series, such as its patient. [Stacked](Layout::Stacked) samples are then serial sections only
    /// within a series.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] unless there is one label per spot, and [`DataError::MixedSeries`] if a sample has a spot
    /// without a series, or spots in different series.
    pub fn with_series(mut self, series: Labels) -> Result<Self, DataError> {
        DataError::check_length("the series column", series.len(), self.spot_count())?;
        let samples = self
            .samples
            .iter()
            .flat_map(|samples| samples.names().iter().zip(samples.group_rows()));
        for (sample, spots) in samples {
            let code = series.codes()[spots[0]];
            if code.is_none() || spots.iter().any(|&spot| series.codes()[spot] != code) {
                return Err(DataError::MixedSeries(sample.clone()));
            }
        }
        self.series = Some(series.remove_unused_categories());
        Ok(self)
    }

    /// Sets the assay.
    pub fn with_platform(mut self, platform: Platform) -> Self {
        self.platform = Some(platform);
        self
    }

    /// Sets which genes were measured in which spots.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] if `panels` has a different number of spots or genes.
    pub fn with_panels(mut self, panels: Panels) -> Result<Self, DataError> {
        DataError::check_length("the panel column", panels.spot_panels().len(), self.spot_count())?;
        DataError::check_length("a gene panel", panels.measured().ncols(), self.gene_count())?;
        self.panels = Some(panels);
        Ok(self)
    }

    /// A copy with the counts and the gene table replaced, and without gene panels.
    ///
    /// # Errors
    /// As for [`with_tables`](Self::with_tables).
    pub fn with_counts(&self, counts: SparseMatrix, genes: Table) -> Result<Self, DataError> {
        let (counts, scale) = validate_counts(Arc::new(counts), &self.spots, &genes)?;
        Ok(Self { counts, scale, genes: Arc::new(genes), panels: None, ..self.clone() })
    }

    /// Adds a column to the spot table, or replaces the column with that name.
    ///
    /// # Errors
    /// [`DataError::LengthMismatch`] unless `column` has one value per spot.
    pub fn insert_spot_column(&mut self, name: &str, column: Column) -> Result<(), DataError> {
        Arc::make_mut(&mut self.spots).insert(name, column)
    }

    /// Removes a column from the spot table, if it exists.
    pub fn remove_spot_column(&mut self, name: &str) {
        Arc::make_mut(&mut self.spots).remove(name);
    }

    /// The number of spots.
    pub fn spot_count(&self) -> usize {
        self.counts.rows()
    }

    /// The number of genes.
    pub fn gene_count(&self) -> usize {
        self.counts.cols()
    }

    /// The counts, spots × genes.
    pub fn counts(&self) -> &SparseMatrix {
        &self.counts
    }

    /// Whether the counts are integers or normalised values.
    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// Each spot's total count, over the genes that were measured in all spots.
    pub fn depths(&self) -> Vec<f64> {
        match &self.panels {
            Some(panels) => {
                sparse::sum_rows_over_columns(&self.counts, &panels.list_shared_genes())
            }
            None => sparse::row_sums(&self.counts),
        }
    }

    /// The gene panels, or `None` if all genes were measured in all spots. Domain detection, deconvolution and
    /// denoising ignore the panels, and must be given only the genes common to all of them.
    pub fn panels(&self) -> Option<&Panels> {
        self.panels.as_ref()
    }

    /// Whether `gene` was measured in `spot`.
    pub fn is_measured(&self, spot: usize, gene: usize) -> bool {
        self.panels.as_ref().is_none_or(|panels| panels.is_measured(spot, gene))
    }

    /// The spot table: barcodes and annotation columns.
    pub fn spots(&self) -> &Table {
        &self.spots
    }

    /// The gene table: names and annotation columns.
    pub fn genes(&self) -> &Table {
        &self.genes
    }

    /// The spatial coordinates, spots × 2 or spots × 3.
    ///
    /// # Errors
    /// [`DataError::MissingPositions`] if none were set.
    pub fn positions(&self) -> Result<ArrayView2<'_, f64>, DataError> {
        self.positions.as_ref().map(|positions| positions.view()).ok_or(DataError::MissingPositions)
    }

    /// Each spot's sample, if samples were set. No label is missing and no sample is empty.
    pub fn samples(&self) -> Option<&Labels> {
        self.samples.as_ref()
    }

    /// Each spot's sample, if there is more than one sample.
    pub fn several_samples(&self) -> Option<&Labels> {
        self.samples().filter(|samples| samples.names().len() > 1)
    }

    /// How the samples' coordinate frames relate.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Each spot's series, if series were set.
    pub fn series(&self) -> Option<&Labels> {
        self.series.as_ref()
    }

    /// The samples of each series in order, as indices into the sample names. Without series, all samples form one
    /// group.
    pub fn group_samples_by_series(&self) -> Vec<Vec<usize>> {
        let mut groups = vec![Vec::new(); self.series().map_or(1, |series| series.names().len())];
        for (sample, spots) in self.samples().map(Labels::group_rows).iter().flatten().enumerate() {
            let series = self.series().and_then(|series| series.codes()[spots[0]]);
            groups[series.unwrap_or(0) as usize].push(sample);
        }
        groups
    }

    /// Each spot's coordinate frame, if there are independent frames, which no graph edge may connect: the samples of a
    /// separate layout, or the series of a stacked one.
    pub fn separate_frames(&self) -> Option<&Labels> {
        match self.layout {
            Layout::Separate => self.several_samples(),
            Layout::Stacked => self.series(),
            Layout::Stitched | Layout::Given => None,
        }
    }

    /// The assay, if it is known.
    pub fn platform(&self) -> Option<Platform> {
        self.platform
    }

    /// The given spots, in the given order.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn select_spots(&self, spots: &[usize]) -> Self {
        Self {
            counts: Arc::new(sparse::select_rows(&self.counts, spots)),
            spots: Arc::new(self.spots.select(spots)),
            genes: Arc::clone(&self.genes),
            positions: self.positions.as_ref().map(|positions| positions.select(Axis(0), spots)),
            samples: self
                .samples
                .as_ref()
                .map(|samples| samples.select(spots).remove_unused_categories()),
            series: self
                .series
                .as_ref()
                .map(|series| series.select(spots).remove_unused_categories()),
            panels: self.panels.as_ref().map(|panels| panels.select_spots(spots)),
            ..*self
        }
    }

    /// The given distinct genes, in the given order.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn select_genes(&self, genes: &[usize]) -> Self {
        Self {
            counts: Arc::new(sparse::select_columns(&self.counts, genes)),
            genes: Arc::new(self.genes.select(genes)),
            panels: self.panels.as_ref().map(|panels| panels.select_genes(genes)),
            ..self.clone()
        }
    }
}

/// Validates the counts against the tables, and returns them in CSR format with their scale.
fn validate_counts(
    counts: Arc<SparseMatrix>,
    spots: &Table,
    genes: &Table,
) -> Result<(Arc<SparseMatrix>, Scale), DataError> {
    let counts = if counts.is_csr() { counts } else { Arc::new(counts.to_csr()) };
    DataError::check_length("the spot table", spots.names().len(), counts.rows())?;
    DataError::check_length("the gene table", genes.names().len(), counts.cols())?;
    let scale = detect_scale(&counts)?;
    Ok((counts, scale))
}

/// Validates every value, and distinguishes integer counts from normalised values.
fn detect_scale(counts: &SparseMatrix) -> Result<Scale, DataError> {
    let is_valid = |value: f32| (0.0..f32::INFINITY).contains(&value);
    let kind = ValueKind::classify(counts.data());
    if kind > ValueKind::Fractional
        && let Some((&value, (spot, gene))) = counts.iter().find(|(value, _)| !is_valid(**value))
    {
        return Err(DataError::InvalidCount { spot: spot as usize, gene: gene as usize, value });
    }
    Ok(if kind == ValueKind::Integer { Scale::Counts } else { Scale::Normalized })
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn an_invalid_count_is_reported_with_its_indices() {
        let error =
            Dataset::new(sparse::from_dense(array![[1.0, 0.0], [0.0, -2.0]].view())).unwrap_err();
        assert_eq!(error, DataError::InvalidCount { spot: 1, gene: 1, value: -2.0 });
    }

    #[test]
    fn selecting_spots_subsets_all_components() {
        let dataset = Dataset::new(sparse::from_dense(array![[1.0], [2.5], [3.0]].view()))
            .and_then(|dataset| dataset.with_positions(array![[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]]))
            .and_then(|dataset| {
                dataset.with_samples(Labels::from_clusters(&[0, 1, 1]), Layout::Separate)
            })
            .unwrap();
        assert_eq!(dataset.scale(), Scale::Normalized);
        assert!(dataset.separate_frames().is_some());

        let subset = dataset.select_spots(&[2, 1]);
        assert_eq!(subset.depths(), [3.0, 2.5]);
        assert_eq!(subset.positions().unwrap(), array![[2.0, 2.0], [1.0, 1.0]]);
        assert_eq!(subset.spots().names(), ["2", "1"]);
        assert!(subset.separate_frames().is_none());
    }
}
