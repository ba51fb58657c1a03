//! A table of the spots and their results, for programs that do not read AnnData.

use derive_setters::Setters;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tissuegraph_anndata::{AnnDataSlot, Element, NumberType, escape_key, unescape_key};
use tissuegraph_data::{Column, Labels};

use super::Study;
use super::samples::SAMPLE;
use crate::annotations::Role;
use crate::annotations::legacy::list_conventional_keys;
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::{self, PositionArray, SPATIAL};
use crate::error::{Result, ResultError, WithPath};
use crate::names::parse_barcode_suffix;
use crate::{Field, OutputFile, WriteCsv};

/// What [`Study::export`] writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default)]
#[non_exhaustive]
pub struct Export {
    /// Columns of `obs` and data frames of `obsm`. By default, the results of every job run.
    pub keys: Vec<String>,
    /// The program that will load the table.
    pub style: ExportStyle,
}

/// The columns that a program expects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ExportStyle {
    /// Every spot with its barcode, sample, position and results: for Seurat, R and spreadsheets.
    #[default]
    Table,
    /// `Barcode` and the columns of labels, for the spots that have one.
    Loupe,
    /// `cell_id` and `group`, the first column of labels, for the cells that have one.
    XeniumExplorer,
}

/// A column to write, and whether it was stored in single precision.
struct ExportColumn {
    name: String,
    values: Column,
    is_single: bool,
}

impl ExportColumn {
    fn from_element(name: &str, element: &Element) -> Result<Option<Self>> {
        let is_single = matches!(element, Element::Array(array) if array.number_type() == Some(NumberType::F32));
        Ok(element.read_column()?.map(|values| Self {
            name: unescape_key(name),
            values: values.into(),
            is_single,
        }))
    }

    fn get_field(&self, row: usize) -> Field<'_> {
        match &self.values {
            Column::Numbers(values) if self.is_single => Field::Single(values[row] as f32),
            column => Field::from_column(column, row),
        }
    }
}

impl Study {
    /// Writes a CSV file with a row for each spot, and returns the number of rows. Spots that were
    /// left out have empty results, unless the read options selected a subset of the spots.
    ///
    /// # Errors
    /// If a key does not exist, the style needs labels or a single sample that the study lacks, or the write fails.
    pub fn export(&self, export: &Export, output: &OutputFile) -> Result<usize> {
        let keys = if export.keys.is_empty() { &self.list_result_keys() } else { &export.keys };
        let mut columns = self.read_columns(keys).with_path(&self.name)?;
        let mut rows = if self.selection.is_subset {
            self.selection.rows.clone()
        } else {
            (0..self.data.obs.len()).collect()
        };
        let index_name = match export.style {
            ExportStyle::Table => "barcode",
            ExportStyle::Loupe => "Barcode",
            ExportStyle::XeniumExplorer => "cell_id",
        };
        if export.style == ExportStyle::Table {
            columns.splice(..0, self.read_location_columns().with_path(&self.name)?);
        } else {
            columns.retain(|column| matches!(column.values, Column::Labels(_)));
            self.check_viewable(&columns, export.style, &rows).with_path(&self.name)?;
            if export.style == ExportStyle::XeniumExplorer {
                columns.truncate(1);
                columns[0].name = "group".into();
            }
            rows.retain(|&row| {
                columns.iter().any(|column| column.get_field(row) != Field::Text(""))
            });
        }
        let names = self.data.obs.read_index()?;
        let header = std::iter::once(index_name).chain(columns.iter().map(|column| &*column.name));
        let (names, columns) = (&names, &columns);
        let iter_fields = |&row: &usize| {
            std::iter::once(Field::Text(&names[row]))
                .chain(columns.iter().map(move |column| column.get_field(row)))
        };
        output.write_csv(header, rows.iter().map(iter_fields))?;
        Ok(rows.len())
    }

    fn check_viewable(
        &self,
        labels: &[ExportColumn],
        style: ExportStyle,
        rows: &[usize],
    ) -> Result<()> {
        if labels.is_empty() {
            return Err(ResultError::NoLabels.into());
        }
        let names = self.data.obs.read_index()?;
        // `spaceranger aggr` writes one .cloupe file, in which each section's barcodes have their own suffix.
        let is_aggregate = || {
            let barcodes: FxHashSet<_> = rows.iter().map(|&row| &names[row]).collect();
            let suffixes: Option<FxHashSet<_>> =
                barcodes.iter().map(|barcode| parse_barcode_suffix(barcode)).collect();
            barcodes.len() == rows.len() && suffixes.is_some_and(|suffixes| suffixes.len() > 1)
        };
        match (&self.usage().sample_key, self.dataset().several_samples()) {
            _ if style == ExportStyle::Loupe && is_aggregate() => Ok(()),
            (Some(key), Some(samples)) => Err(ResultError::SeveralSamples {
                column: key.clone(),
                example: samples.names()[0].clone(),
            }
            .into()),
            _ => Ok(()),
        }
    }

    /// The sample and the coordinates.
    fn read_location_columns(&self) -> Result<Vec<ExportColumn>> {
        let create_column =
            |name: &str, values| ExportColumn { name: name.into(), values, is_single: false };
        let obs = &self.data.obs;
        let samples = match (&self.usage().sample_key, obs.read_column(SAMPLE)) {
            (Some(key), _) => obs.read_column(key)?.into_labels(),
            (None, Ok(stored)) => stored.into_labels(),
            (None, Err(_)) => Labels::new(vec![self.sample_name()], vec![Some(0); obs.len()])?,
        };
        let mut columns = vec![create_column("sample", Column::Labels(samples))];
        let metadata = self.data.read_metadata();
        let unaligned =
            positions::find_positions(&self.data, &metadata.positions.unwrap_or_default())?;
        let aligned =
            metadata.aligned.filter(|key| key != SPATIAL && self.data.obsm.contains_key(key));
        let aligned =
            aligned.map(|key| positions::read_obsm_positions(&self.data, &key)).transpose()?;
        for (positions, suffix) in [(unaligned, ""), (aligned, "_aligned")] {
            let Some(PositionArray { values: positions, .. }) = positions else { continue };
            let axes = ["x", "y", "z"].iter().zip(positions.columns());
            columns.extend(axes.map(|(axis, values)| {
                create_column(&format!("{axis}{suffix}"), Column::Numbers(values.to_vec()))
            }));
        }
        Ok(columns)
    }

    /// The exported keys of every job, in the order of their roles and then of the file.
    fn list_result_keys(&self) -> Vec<String> {
        let mut results = list_conventional_keys(&self.data);
        results.extend(self.read_raw_records().iter().flat_map(|record| record.outputs()).cloned());
        let sections: [(_, &[_]); 3] = [
            (AnnDataSlot::Obs, &[Role::Partition, Role::Confidence]),
            (AnnDataSlot::Obs, &[Role::Column]),
            (AnnDataSlot::Obsm, &[Role::Table]),
        ];
        let mut keys = IndexSet::new();
        for (slot, roles) in sections {
            let is_exported = |(key, element): &(&String, &Element)| {
                (slot == AnnDataSlot::Obs || element.as_data_frame().is_some())
                    && results.iter().any(|result| {
                        result.slot == slot
                            && roles.contains(&result.role)
                            && escape_key(&result.key) == **key
                    })
            };
            keys.extend(
                self.data.slot(slot).iter().filter(is_exported).map(|(key, _)| key.clone()),
            );
        }
        keys.into_iter().collect()
    }

    /// The column of `obs` and the columns of the data frame of `obsm` under each key.
    fn read_columns(&self, keys: &[String]) -> Result<Vec<ExportColumn>> {
        let obs = &self.data.obs;
        let mut columns = Vec::new();
        for key in keys {
            let frame = self.data.obsm.get(key).and_then(Element::as_data_frame);
            match obs.columns.get(key) {
                Some(column) => columns.extend(ExportColumn::from_element(key, column)?),
                None if frame.is_none() => return Err(obs.make_unknown_column_error(key).into()),
                None => {}
            }
            for (name, column) in frame.iter().flat_map(|frame| &frame.columns) {
                let is_duplicate = ["barcode", "sample", "x", "y", "z"].contains(&name.as_str())
                    || columns
                        .iter()
                        .any(|column: &ExportColumn| column.name == unescape_key(name));
                let name = if is_duplicate { &format!("{key}_{name}") } else { name };
                columns.extend(ExportColumn::from_element(name, column)?);
            }
        }
        Ok(columns)
    }
}
