//! Cell-type proportions of spots, from a labelled single-cell reference.
//!
//! ```
//! use tissuegraph_fixtures::simulate_stripes;
//! use tissuegraph_workflows::deconvolve::CellTypes;
//!
//! let (section, reference) = (simulate_stripes(3, 0), simulate_stripes(3, 1));
//! let cell_types = CellTypes::params("label").fit(&section, &reference)?;
//! assert!((cell_types.proportions[0].shares.row(0).sum() - 1.0).abs() < 1e-4);
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

#[cfg(feature = "networks")]
mod mapping;
mod params;
mod reference;
mod scores;
mod summary;

use ndarray::{Array2, ArrayView1};
use tissuegraph_data::{Labels, SparseMatrix};
use tissuegraph_preprocess::GeneMatch;

pub use self::params::{DeconvolveMethod, DeconvolveParams, DeconvolveSettings};
pub use self::scores::{CellTypeScores, NamedScores, RegionScore, Truth};
pub use self::summary::{CellTypeSummary, GroupProportion, TypeProportion};

/// Each spot's proportions of the labels of one column of the reference.
#[derive(Clone, Debug, PartialEq)]
pub struct Proportions {
    /// The reference's column.
    pub column: String,
    /// Its labels.
    pub types: Vec<String>,
    /// Spots × types. A row sums to 1, or is NaN where the spot has no result.
    pub shares: Array2<f32>,
}

/// GraphST's mapping of the reference's cells onto the spots.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MappedCells {
    /// The names of the cells that were mapped: all, or a subsample.
    pub names: Vec<String>,
    /// For each sample, its name if there are several, and the barcode of each cell's most probable spot in it.
    pub best_spots: Vec<(Option<String>, Vec<String>)>,
    /// Spots × cells: the 100 largest mapping weights of each spot.
    pub mapping: SparseMatrix,
    /// Spots × requested genes: the weighted mean of the mapped cells' log-normalised expression.
    pub projected: Array2<f32>,
}

/// The cell types of a section.
#[derive(Clone, Debug)]
pub struct CellTypes {
    /// The proportions for each requested column of labels.
    pub proportions: Vec<Proportions>,
    /// From the mixture model of the first column: each spot's goodness of fit, from 0 to 1.
    pub fit: Option<Vec<f32>>,
    /// From GraphST: the mapping of the cells.
    pub cells: Option<MappedCells>,
    settings: DeconvolveSettings,
    gene_match: GeneMatch,
    used_gene_count: usize,
    reference_cell_count: usize,
    /// The reference's cells without a label in the first column.
    unlabeled_cell_count: usize,
}

impl CellTypes {
    /// The default parameters, for the labels in one column of the reference's cells.
    pub fn params(label: impl Into<String>) -> DeconvolveParams {
        DeconvolveParams::new(label.into())
    }

    /// The parameters and the context of the fit.
    pub fn settings(&self) -> &DeconvolveSettings {
        &self.settings
    }
}

impl Proportions {
    /// Each spot's type with the largest proportion.
    pub fn find_dominant_types(&self) -> Labels {
        let find_argmax = |row: ArrayView1<f32>| {
            let entries = (0..self.types.len() as u32)
                .zip(row)
                .filter(|(_, proportion)| !proportion.is_nan());
            entries.max_by(|a, b| a.1.total_cmp(b.1)).map(|(index, _)| index)
        };
        let codes = self.shares.rows().into_iter().map(find_argmax).collect();
        Labels::new(self.types.clone(), codes).expect("every code indexes `types`")
    }
}
