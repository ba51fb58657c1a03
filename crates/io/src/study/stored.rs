//! Reads the input's entries, for the dataset's spots and genes.

use serde_json::Value;
use tissuegraph_anndata::{AnnDataSlot, Element, check_memory, escape_key, unescape_key};
use tissuegraph_data::ndarray::{Array2, Axis};
use tissuegraph_data::{Dataset, Layout};

use super::Study;
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::{self, read_coordinate_columns};
use crate::error::{Result, ResultError, WithPath, make_corrupt_error};

impl Study {
    /// The keys of one slot.
    pub fn iter_keys(&self, slot: AnnDataSlot) -> impl Iterator<Item = &str> {
        self.data.slot(slot).keys().map(String::as_str)
    }

    /// Whether the input has `slot[key]`.
    pub fn contains_key(&self, slot: AnnDataSlot, key: &str) -> bool {
        self.data.slot(slot).contains_key(&escape_key(key))
    }

    /// `obsm[key]`, an array or a data frame, with NaN in the rows that have no result.
    ///
    /// # Errors
    /// If there is no such entry, or it is not a numeric matrix.
    pub fn read_obsm(&self, key: &str) -> Result<Array2<f32>> {
        self.read_dense(AnnDataSlot::Obsm, key, None).with_path(&self.name)
    }

    /// The column names and the values of `obsm[key]`. An array's columns are numbered from 1.
    ///
    /// # Errors
    /// As [`read_obsm`](Self::read_obsm).
    pub fn read_obsm_frame(&self, key: &str) -> Result<(Vec<String>, Array2<f32>)> {
        let values = self.read_obsm(key)?;
        let names = match self.data.obsm.get(&escape_key(key)) {
            Some(Element::DataFrame(frame)) => {
                frame.columns.keys().map(|name| unescape_key(name)).collect()
            }
            _ => (1..=values.ncols()).map(|number| number.to_string()).collect(),
        };
        Ok((names, values))
    }

    /// `layers[key]` as it is stored, for these genes of the dataset.
    ///
    /// # Errors
    /// If there is no such layer, or a gene is only in `raw`.
    pub fn read_layer(&self, key: &str, genes: &[usize]) -> Result<Array2<f32>> {
        let get_column = |&gene: &usize| self.selection.columns.get(gene).copied().flatten();
        let columns = genes.iter().map(get_column).collect::<Option<Vec<_>>>();
        let columns =
            columns.ok_or_else(|| ResultError::GeneOnlyInRaw(key.into())).with_path(&self.name)?;
        self.read_dense(AnnDataSlot::Layers, key, Some(&columns)).with_path(&self.name)
    }

    /// The entry of `uns` at a path such as `["tissuegraph", "domain"]`, if there is one.
    ///
    /// # Errors
    /// If its values cannot be read from the file.
    pub fn read_uns(&self, path: &[&str]) -> Result<Option<Value>> {
        self.data.get_uns(path).map(Element::to_json).transpose().with_path(&self.name)
    }

    /// The size of each category of a column, including the spots that are left out.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn count_categories(&self, column: &str) -> Result<Vec<usize>> {
        Ok(self
            .data
            .obs
            .read_column(column)?
            .into_labels()
            .group_rows()
            .iter()
            .map(Vec::len)
            .collect())
    }

    /// Whether the input has a feature of this name that the dataset lacks.
    pub fn has_unused_gene(&self, name: &str) -> bool {
        let contains_name =
            |names: &[String]| names.iter().any(|gene| gene.eq_ignore_ascii_case(name));
        self.data.var.read_index().is_ok_and(|names| contains_name(&names))
            && !contains_name(self.dataset().genes().names())
    }

    /// The column within whose groups the samples are serial sections, if the input declares one.
    pub fn read_series_key(&self) -> Option<String> {
        self.data.read_metadata().series_key
    }

    /// The dataset at its positions from before any alignment, to which transforms refer.
    ///
    /// # Errors
    /// If the dataset is aligned, and the input no longer has those positions.
    pub fn read_unaligned_dataset(&self) -> Result<Dataset> {
        let dataset = self.dataset().clone();
        if matches!(dataset.layout(), Layout::Separate | Layout::Given) {
            return Ok(dataset);
        }
        let source = self.data.read_metadata().positions.unwrap_or_default();
        let positions = positions::find_positions(&self.data, &source).with_path(&self.name)?;
        let positions =
            positions.ok_or(ResultError::MissingUnalignedPositions).with_path(&self.name)?;
        Ok(dataset
            .with_positions(positions.without_constant_z().select_rows(&self.selection.rows))?)
    }

    /// The spots' positions in `obsm["spatial"]`, which is the frame of the tissue images.
    ///
    /// # Errors
    /// If the input has no such positions.
    pub fn read_image_positions(&self) -> Result<Array2<f64>> {
        let positions =
            positions::read_obsm_positions(&self.data, positions::SPATIAL).with_path(&self.name)?;
        Ok(positions.select_rows(&self.selection.rows))
    }

    /// The dataset's rows of a matrix. It is read block by block, so that only the result is held in memory.
    fn read_dense(
        &self,
        slot: AnnDataSlot,
        key: &str,
        columns: Option<&[usize]>,
    ) -> Result<Array2<f32>> {
        let element =
            self.data.slot(slot).get(&escape_key(key)).ok_or_else(|| ResultError::UnknownKey {
                slot,
                key: key.into(),
                choices: self.iter_keys(slot).map(String::from).collect(),
            })?;
        let create_error = || ResultError::NotNumeric { slot, key: key.into() };
        let [_, column_count] = element.shape()[..] else { return Err(create_error().into()) };
        let columns = columns.map_or_else(|| (0..column_count).collect(), <[_]>::to_vec);
        let rows = &self.selection.rows;
        check_memory(key, rows.len() * columns.len() * size_of::<f32>())?;
        let array = match element {
            Element::Sparse(_) => {
                let matrix = element.to_shared_csr()?;
                let get_value = |(row, column): (usize, usize)| {
                    *matrix.get(rows[row], columns[column]).unwrap_or(&0.0)
                };
                return Ok(Array2::from_shape_fn((rows.len(), columns.len()), get_value));
            }
            Element::DataFrame(frame) => {
                &read_coordinate_columns(frame, &Vec::from_iter(frame.columns.keys().cloned()))
                    .map_err(|_| create_error())?
            }
            other => other.get_matrix_values().ok_or_else(create_error)?,
        };
        let mut output = Array2::zeros((rows.len(), columns.len()));
        let mut pending_rows = rows.iter().zip(output.axis_iter_mut(Axis(0))).peekable();
        for block in array.list_blocks() {
            let values = Array2::from_shape_vec(
                (block.len(), column_count),
                array.read_block(block.clone())?,
            );
            let values = values.map_err(make_corrupt_error)?;
            while let Some((row, mut targets)) =
                pending_rows.next_if(|(row, _)| block.contains(row))
            {
                let targets = targets.iter_mut().zip(&columns);
                targets.for_each(|(target, &column)| *target = values[[row - block.start, column]]);
            }
        }
        Ok(output)
    }
}
