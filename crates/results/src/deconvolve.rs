//! Cell types as annotations.

use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use tissuegraph_anndata::AnnDataSlot;
use tissuegraph_data::{Column, Seed};
use tissuegraph_io::Study;
use tissuegraph_io::annotations::{Dependencies, ResultKey, ResultValue, Role};
use tissuegraph_io::keys::PROPORTIONS;
use tissuegraph_workflows::deconvolve::{
    CellTypeSummary, CellTypes, DeconvolveParams, DeconvolveSettings, MappedCells,
};

use crate::schema::{create_auxiliary_key, create_mapping, create_numeric_column, create_palette};
use crate::{KeySchema, RunRecord, ToAnnotations, format_colors_key, read_records};

/// The keys of [`CellTypes`]. The first column's proportions are in `obsm[name]`, and the other keys add a suffix.
#[derive(Clone, Debug, PartialEq)]
pub struct CellTypeKeys {
    name: String,
    params: DeconvolveParams,
    group_column: Option<String>,
}

/// An entry of [`CellTypes`].
#[derive(Clone, Copy, Debug)]
pub enum CellTypeOutput {
    /// The proportions for the column of labels with this index.
    Proportions(usize),
    /// Each spot's type with the largest proportion.
    DominantType,
    /// The colours of those types.
    Colors,
    /// Each spot's goodness of fit.
    Fit,
    /// The mapped cells' names and their most probable spots.
    Cells,
    /// The sparse mapping, spots × cells.
    Mapping,
    /// The projected genes.
    ProjectedGenes,
}

/// The record of a deconvolution.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeconvolveRecord {
    /// The random seed.
    pub seed: Seed,
    /// The parameters.
    pub settings: DeconvolveSettings,
    /// The composition and the scores.
    #[serde(flatten)]
    pub summary: Option<CellTypeSummary>,
}

impl CellTypeKeys {
    /// The default name.
    pub const DEFAULT_NAME: &str = PROPORTIONS;

    /// The keys under `name` of what `params` compute.
    pub fn new(name: &str, params: &DeconvolveParams) -> Self {
        Self { name: name.into(), params: params.clone(), group_column: None }
    }

    /// Names the column of the summary's groups, so that they are dropped when it is replaced.
    #[must_use]
    pub fn group_column(self, column: Option<String>) -> Self {
        Self { group_column: column, ..self }
    }
}

impl KeySchema for CellTypeKeys {
    type Output = CellTypeOutput;

    fn get_record_key(&self) -> String {
        self.name.clone()
    }

    fn list_outputs(&self) -> Vec<(CellTypeOutput, ResultKey)> {
        use AnnDataSlot::{Obs, Obsm, Uns};
        let create_key = |slot, suffix: &str, role| {
            ResultKey::new(slot, format!("{}_{suffix}", self.name), role)
        };
        let dominant_type = create_key(Obs, "top", Role::Column);
        let colors = create_auxiliary_key(Uns, format_colors_key(&dominant_type.key));
        let mut outputs = vec![
            (CellTypeOutput::Proportions(0), ResultKey::new(Obsm, &self.name, Role::Table)),
            (CellTypeOutput::DominantType, dominant_type),
            (CellTypeOutput::Colors, colors),
        ];
        for (index, column) in self.params.labels.iter().enumerate().skip(1) {
            outputs
                .push((CellTypeOutput::Proportions(index), create_key(Obsm, column, Role::Table)));
        }
        if self.params.method.maps_cells() {
            outputs.push((CellTypeOutput::Cells, create_key(Uns, "cells", Role::Auxiliary)));
            outputs.push((CellTypeOutput::Mapping, create_key(Obsm, "mapping", Role::Auxiliary)));
        } else {
            outputs.push((CellTypeOutput::Fit, create_key(Obs, "fit", Role::Column)));
        }
        if !self.params.genes.is_empty() {
            outputs.push((CellTypeOutput::ProjectedGenes, create_key(Obsm, "genes", Role::Table)));
        }
        outputs
    }
}

impl ToAnnotations for CellTypes {
    type Keys = CellTypeKeys;
    type Summary = CellTypeSummary;

    fn to_value(&self, output: CellTypeOutput) -> Option<ResultValue> {
        Some(match output {
            CellTypeOutput::Proportions(index) => {
                let proportions = self.proportions.get(index)?;
                ResultValue::Table(proportions.types.clone(), proportions.shares.clone())
            }
            CellTypeOutput::DominantType => {
                ResultValue::Column(Column::Labels(self.proportions.first()?.find_dominant_types()))
            }
            CellTypeOutput::Colors => create_palette(self.proportions.first()?.types.len()),
            CellTypeOutput::Fit => create_numeric_column(self.fit.as_ref()?),
            CellTypeOutput::Cells => tabulate_cells(self.cells.as_ref()?),
            CellTypeOutput::Mapping => ResultValue::Sparse(self.cells.as_ref()?.mapping.clone()),
            CellTypeOutput::ProjectedGenes => ResultValue::Table(
                self.settings().genes.clone(),
                self.cells.as_ref()?.projected.clone(),
            ),
        })
    }

    fn to_record(&self, _: &CellTypeKeys, summary: &CellTypeSummary) -> RunRecord {
        let settings = self.settings().clone();
        RunRecord::Deconvolve(DeconvolveRecord {
            seed: settings.seed,
            settings,
            summary: Some(summary.clone()),
        })
    }

    fn list_dependencies(&self, keys: &CellTypeKeys) -> Dependencies {
        Dependencies {
            group_columns: keys.group_column.iter().cloned().collect(),
            group_fields: vec!["groups".into()],
            ..Default::default()
        }
    }
}

/// The cells' names under `cell`, and the barcodes of their spots under `spot`, or for several samples `spot_SAMPLE`.
fn tabulate_cells(cells: &MappedCells) -> ResultValue {
    let mut columns = Map::from_iter([("cell".into(), json!(cells.names))]);
    for (sample, barcodes) in &cells.best_spots {
        columns.insert(
            sample.as_ref().map_or("spot".into(), |sample| format!("spot_{sample}")),
            json!(barcodes),
        );
    }
    create_mapping(&columns.into(), [])
}

/// The key of `obsm` with cell-type proportions: the default one, or else that of the study's only deconvolution.
pub fn find_proportions_key(study: &Study) -> Option<String> {
    if study.contains_key(AnnDataSlot::Obsm, PROPORTIONS) {
        return Some(PROPORTIONS.into());
    }
    let keys: Vec<_> = (read_records(study).into_iter())
        .filter(|stored| matches!(stored.record, Some(RunRecord::Deconvolve(_))))
        .filter_map(|stored| Some(stored.outputs.into_iter().next()?.key))
        .filter(|key| study.contains_key(AnnDataSlot::Obsm, key))
        .collect();
    <[_; 1]>::try_from(keys).ok().map(|[key]| key)
}
