//! Reads the stored gene panels of a file.

use tissuegraph_anndata::{AnnData, ColumnValues, DataFrame};
use tissuegraph_data::ndarray::{Array2, ArrayView1, Axis};
use tissuegraph_data::{Labels, Panels};

use crate::conventions::{StoredPanels, StudyMetadataExt};

/// The genes that were measured in each spot of a file: by sample if `varm` has the samples' panels, and otherwise
/// one panel of the genes that `var` does not mark as unshared.
pub struct MeasuredGenes {
    /// Each row's sample, whose code indexes `mask`. `None` if there is one panel.
    samples: Option<Labels>,
    /// Panels × rows of `var`. A sample without a selected row has every gene, so it excludes none.
    mask: Array2<bool>,
}

impl MeasuredGenes {
    /// Reads the panels of the selected `rows`. `var` is the file's table of genes or that of `raw`.
    pub fn read(data: &AnnData, var: &DataFrame, rows: &[usize]) -> Self {
        Self::read_by_sample(data, var, rows).unwrap_or_else(|| {
            let mut mask = Array2::from_elem((1, var.len()), true);
            if let Some(key) = data.read_metadata().shared_key
                && let Ok(ColumnValues::Booleans(flags)) = var.read_column(&key)
            {
                mask.iter_mut().zip(flags).for_each(|(slot, flag)| *slot = flag != Some(false));
            }
            Self { samples: None, mask }
        })
    }

    /// `None` if no panels are stored, if `var` belongs to `raw`, or if a selected row's sample is missing or renamed.
    fn read_by_sample(data: &AnnData, var: &DataFrame, rows: &[usize]) -> Option<Self> {
        let StoredPanels { sample_key, varm_key } =
            data.read_metadata().panels.filter(|_| std::ptr::eq(var, &data.var))?;
        let samples = data.obs.read_column(&sample_key).ok()?.into_labels();
        let panel_table = data.varm.get(&varm_key)?.as_data_frame()?;
        let mut is_selected = vec![false; samples.names().len()];
        for &row in rows {
            is_selected[samples.codes()[row]? as usize] = true;
        }
        let mut mask = Array2::from_elem((is_selected.len(), var.len()), true);
        for (sample, name) in
            samples.names().iter().enumerate().filter(|&(sample, _)| is_selected[sample])
        {
            let Ok(ColumnValues::Booleans(flags)) = panel_table.read_column(name) else {
                return None;
            };
            mask.row_mut(sample)
                .iter_mut()
                .zip(flags)
                .for_each(|(slot, flag)| *slot = flag == Some(true));
        }
        Some(Self { samples: Some(samples), mask })
    }

    /// Whether each sample has its own panel.
    pub fn is_by_sample(&self) -> bool {
        self.samples.is_some()
    }

    /// The index of a selected row's panel.
    pub fn get_panel_index(&self, row: usize) -> usize {
        self.samples.as_ref().and_then(|samples| samples.codes()[row]).unwrap_or(0) as usize
    }

    /// Whether the panel has each row of `var`.
    pub fn get_panel(&self, panel_index: usize) -> ArrayView1<'_, bool> {
        self.mask.row(panel_index)
    }

    /// Those of `genes` that were measured in all selected rows.
    pub fn filter_shared(&self, genes: &[usize]) -> Vec<usize> {
        let is_shared =
            |&gene: &usize| self.mask.column(gene).iter().all(|&is_measured| is_measured);
        genes.iter().copied().filter(is_shared).collect()
    }

    /// The samples' panels for a subset of the selected rows, over `genes`. `None` if there is one panel.
    pub fn to_panels(&self, rows: &[usize], genes: &[usize]) -> Option<Panels> {
        let all_samples = self.samples.as_ref()?;
        let samples = all_samples.select(rows).remove_unused_categories();
        let find_panel = |name| all_samples.names().iter().position(|candidate| candidate == name);
        let panel_indices = samples.names().iter().map(find_panel).collect::<Option<Vec<_>>>()?;
        let mask = self.mask.select(Axis(0), &panel_indices).select(Axis(1), genes);
        Panels::new(&samples, mask.as_standard_layout().into_owned()).ok()
    }
}
