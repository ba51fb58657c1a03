//! Expands values from the dataset's spots and genes to the input's, with missing values for the others.

use tissuegraph_anndata::{AnnDataSlot, Array, DataFrame, Dict, Element, Number, check_memory};
use tissuegraph_data::ndarray::{ArcArray2, ArrayView2};
use tissuegraph_data::{DataError, SparseMatrix, sparse};

use super::Study;
use crate::annotations::ResultKey;
use crate::error::Result;

impl Study {
    /// For each row of the input, the dataset's spot. `row_count` is that of the result `key`.
    pub(super) fn map_rows_to_spots(
        &self,
        key: &str,
        row_count: usize,
    ) -> Result<Vec<Option<usize>>> {
        check_length(key, row_count, self.selection.rows.len())?;
        Ok(invert_indices(self.data.obs.len(), self.selection.rows.iter().copied().map(Some)))
    }

    pub(super) fn expand_matrix<T: Number>(
        &self,
        key: &str,
        values: ArrayView2<T>,
    ) -> Result<Element> {
        let (row_count, column_count) = (self.data.obs.len(), values.ncols());
        check_length(key, values.nrows(), self.selection.rows.len())?;
        let mut expanded = vec![T::from_f64(f64::NAN); row_count * column_count];
        for (&row, values) in self.selection.rows.iter().zip(values.rows()) {
            expanded[row * column_count..]
                .iter_mut()
                .zip(values)
                .for_each(|(target, &value)| *target = value);
        }
        Ok(Array::from_numbers(expanded).with_shape(&[row_count, column_count]).into())
    }

    pub(super) fn expand_table(
        &self,
        key: &str,
        columns: &[String],
        values: ArrayView2<f32>,
    ) -> Result<Element> {
        check_length(key, values.ncols(), columns.len())?;
        let spots = self.map_rows_to_spots(key, values.nrows())?;
        let mut frame = DataFrame { columns: Dict::new(), ..self.data.obs.clone() };
        for (name, values) in columns.iter().zip(values.columns()) {
            let values = spots.iter().map(|spot| spot.map_or(f32::NAN, |spot| values[spot]));
            frame.columns.insert(name.clone(), Array::from_numbers(values.collect()).into());
        }
        Ok(frame.into())
    }

    pub(super) fn expand_sparse(&self, key: &ResultKey, matrix: &SparseMatrix) -> Result<Element> {
        let spots = self.map_rows_to_spots(&key.key, matrix.rows())?;
        let (column_count, columns) = match key.slot {
            AnnDataSlot::Obsp => (spots.len(), self.selection.rows.clone()),
            _ => (matrix.cols(), (0..matrix.cols()).collect()),
        };
        check_length(&key.key, matrix.cols(), columns.len())?;
        let expanded = sparse::from_rows((spots.len(), column_count), |row, entries| {
            let source = spots[row].into_iter().flat_map(|spot| sparse::iter_row(matrix, spot));
            entries.extend(source.map(|(column, value)| (columns[column] as u32, value)));
        });
        Ok(expanded.into())
    }

    /// Makes no copy if nothing is left out and nothing else shares `values`.
    pub(super) fn expand_layer(&self, key: &str, values: ArcArray2<f32>) -> Result<Element> {
        let spots = self.map_rows_to_spots(key, values.nrows())?;
        check_length(key, values.ncols(), self.selection.columns.len())?;
        let genes = invert_indices(self.data.var.len(), self.selection.columns.iter().copied());
        let shape = [spots.len(), genes.len()];
        let has_same_order = genes.iter().copied().eq((0..values.ncols()).map(Some));
        let expanded = if has_same_order && values.shape() == shape && values.is_standard_layout() {
            let (mut buffer, offset) = values.into_owned().into_raw_vec_and_offset();
            buffer.drain(..offset.unwrap_or(0));
            buffer.truncate(shape[0] * shape[1]);
            buffer
        } else {
            check_memory(key, shape[0] * shape[1] * size_of::<f32>())?;
            let get_value =
                |spot: Option<_>, gene| spot.zip(gene).map_or(f32::NAN, |index| values[index]);
            spots
                .iter()
                .flat_map(|&spot| genes.iter().map(move |&gene| get_value(spot, gene)))
                .collect()
        };
        Ok(Array::from_numbers::<f32>(expanded).with_shape(&shape).into())
    }
}

/// The inverse of a partial injection into `0..length`.
fn invert_indices(
    length: usize,
    targets: impl Iterator<Item = Option<usize>>,
) -> Vec<Option<usize>> {
    let mut sources = vec![None; length];
    for (source, target) in targets.enumerate() {
        if let Some(target) = target {
            sources[target] = Some(source);
        }
    }
    sources
}

fn check_length(key: &str, actual: usize, expected: usize) -> Result<()> {
    Ok(DataError::check_length(&format!("the result \"{key}\""), actual, expected)?)
}
