//! Gene panels: which genes were measured in which spots.

use ndarray::{Array2, ArrayView2, Axis};

use crate::{DataError, Labels};

/// The gene panel of each spot, for samples that did not all measure the same genes. A gene outside a spot's panel is a
/// missing value, although the count matrix holds a zero.
///
/// ```
/// use tissuegraph_data::{Labels, Panels, ndarray::array};
///
/// let panels = Panels::new(&Labels::from_clusters(&[0, 0, 1]), array![[true, true], [true, false]])?;
/// assert!(panels.is_measured(1, 1) && !panels.is_measured(2, 1));
/// assert_eq!(panels.list_shared_genes(), [0]);
/// # Ok::<(), tissuegraph_data::DataError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panels {
    spot_panels: Vec<u32>,
    measured: Array2<bool>,
}

impl Panels {
    /// Panels from each spot's panel and the panels × genes mask of measured genes.
    ///
    /// # Errors
    /// [`DataError::MissingSample`] if a spot has no panel, and [`DataError::LengthMismatch`] unless `measured` has one row per
    /// panel.
    pub fn new(panels: &Labels, measured: Array2<bool>) -> Result<Self, DataError> {
        DataError::check_length(
            "the mask of measured genes",
            measured.nrows(),
            panels.names().len(),
        )?;
        let codes = panels.codes().iter().enumerate();
        let spot_panels = codes.map(|(spot, code)| code.ok_or(DataError::MissingSample(spot)));
        Ok(Self { spot_panels: spot_panels.collect::<Result<_, _>>()?, measured })
    }

    /// Each spot's row index in [`measured`](Self::measured).
    pub fn spot_panels(&self) -> &[u32] {
        &self.spot_panels
    }

    /// The panels × genes mask of measured genes.
    pub fn measured(&self) -> ArrayView2<'_, bool> {
        self.measured.view()
    }

    /// Whether `gene` was measured in `spot`.
    pub fn is_measured(&self, spot: usize, gene: usize) -> bool {
        self.measured[(self.spot_panels[spot] as usize, gene)]
    }

    /// The indices of the genes common to all panels.
    pub fn list_shared_genes(&self) -> Vec<usize> {
        let is_shared =
            |&gene: &usize| self.measured.column(gene).iter().all(|&is_measured| is_measured);
        (0..self.measured.ncols()).filter(is_shared).collect()
    }

    pub(crate) fn select_spots(&self, spots: &[usize]) -> Self {
        let spot_panels = spots.iter().map(|&spot| self.spot_panels[spot]).collect();
        Self { spot_panels, measured: self.measured.clone() }
    }

    pub(crate) fn select_genes(&self, genes: &[usize]) -> Self {
        Self {
            spot_panels: self.spot_panels.clone(),
            measured: self.measured.select(Axis(1), genes),
        }
    }
}
