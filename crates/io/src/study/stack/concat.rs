//! Concatenates elements along their rows. A part is `None` if its input lacks the element.

use std::sync::Arc;

use indexmap::IndexSet;
use tissuegraph_anndata::check_memory;
use tissuegraph_anndata::{
    Array, CsrBuilder, DataFrame, Dict, Element, Number, NumberType, SparseArray,
};

use crate::error::Result;

/// The matrix of one input, and the output index of each of its columns.
pub struct Block<'a> {
    pub matrix: Option<&'a Element>,
    pub row_count: usize,
    pub columns: &'a [usize],
}

/// Whether any of `parts` has double precision.
fn has_double_precision<'a>(parts: impl IntoIterator<Item = &'a Element>) -> bool {
    parts
        .into_iter()
        .any(|part| part.get_matrix_values().and_then(Array::number_type) == Some(NumberType::F64))
}

/// Concatenates the blocks into one sparse matrix, reading one at a time.
pub fn concat_matrices(blocks: &[Block], column_count: usize) -> Result<Element> {
    fn concat_as<T: Number>(blocks: &[Block], column_count: usize) -> Result<Element> {
        let mut builder = CsrBuilder::<T>::default();
        for block in blocks {
            let Some(matrix) = block.matrix.filter(|matrix| matrix.get_matrix_values().is_some())
            else {
                (0..block.row_count).for_each(|_| builder.end_row());
                continue;
            };
            let (offsets, mut columns, values) = matrix.to_csr::<T>()?.into_raw_storage();
            columns.iter_mut().for_each(|column| *column = block.columns[*column as usize] as u32);
            builder.append(CsrBuilder { offsets, columns, values })?;
        }
        Ok(SparseArray::from_matrix(Arc::new(builder.finish(column_count)?)).into())
    }
    let iter_parts = || blocks.iter().filter_map(|block| block.matrix);
    let concat =
        if has_double_precision(iter_parts()) { concat_as::<f64> } else { concat_as::<f32> };
    Ok(concat(blocks, column_count)?.cast_like(iter_parts()))
}

/// Concatenates each column that occurs in any of `tables`.
pub fn concat_columns(tables: &[Option<&DataFrame>], row_counts: &[usize]) -> Result<Dict> {
    let names: IndexSet<_> =
        tables.iter().flatten().flat_map(|table| table.columns.keys()).collect();
    let concat_column = |name: &String| {
        let parts: Vec<_> = tables.iter().map(|table| (*table)?.columns.get(name)).collect();
        Ok((name.clone(), Element::concat_columns(&parts, row_counts)?))
    };
    names.into_iter().map(concat_column).collect()
}

/// Concatenates an entry of `obsm`. `None` if the parts have incompatible types or widths.
pub fn concat_obsm(
    parts: &[Option<&Element>],
    row_counts: &[usize],
    obs: &DataFrame,
) -> Result<Option<Element>> {
    let iter_present = || parts.iter().flatten();
    if iter_present().all(|part| part.as_data_frame().is_some()) {
        let tables = parts.iter().map(|part| part.and_then(Element::as_data_frame));
        let columns = concat_columns(&tables.collect::<Vec<_>>(), row_counts)?;
        return Ok(Some(DataFrame { columns, ..DataFrame::new(obs.index.clone()) }.into()));
    }
    let get_width = |part: &&Element| part.get_matrix_values().map(|_| part.shape()[1]);
    let Some(column_count) = iter_present()
        .next()
        .and_then(get_width)
        .filter(|&first| iter_present().all(|part| get_width(part) == Some(first)))
    else {
        return Ok(None);
    };
    if iter_present().any(|part| matches!(part, Element::Sparse(_))) {
        let columns: Vec<_> = (0..column_count).collect();
        let blocks = parts.iter().zip(row_counts).map(|(&matrix, &row_count)| Block {
            matrix,
            row_count,
            columns: &columns,
        });
        return concat_matrices(&blocks.collect::<Vec<_>>(), column_count).map(Some);
    }
    fn concat_dense<T: Number>(
        parts: &[Option<&Element>],
        row_counts: &[usize],
        column_count: usize,
    ) -> Result<Array> {
        let row_count: usize = row_counts.iter().sum();
        check_memory("an entry of obsm", row_count * column_count * size_of::<T>())?;
        let mut values = Vec::with_capacity(row_count * column_count);
        for (part, row_count) in parts.iter().zip(row_counts) {
            let fill_missing = || Ok(vec![T::from_f64(f64::NAN); row_count * column_count]);
            values.extend(
                part.and_then(Element::get_matrix_values)
                    .map_or_else(fill_missing, Array::to_vec)?,
            );
        }
        Ok(Array::from_numbers(values).with_shape(&[row_count, column_count]))
    }
    let is_single_precision = |part: &&Element| {
        part.get_matrix_values().and_then(Array::number_type) == Some(NumberType::F32)
    };
    let concat = if iter_present().all(is_single_precision) {
        concat_dense::<f32>
    } else {
        concat_dense::<f64>
    };
    let stacked = Element::from(concat(parts, row_counts, column_count)?);
    // The rows of an input without the entry are NaN, which an integer type cannot hold.
    let is_complete = parts.iter().all(Option::is_some);
    Ok(Some(stacked.cast_like(iter_present().copied().filter(|_| is_complete))))
}

/// Concatenates an entry of `obsp` as a block-diagonal matrix, so that no entry connects two inputs.
pub fn concat_block_diagonal(
    parts: &[Option<&Element>],
    row_counts: &[usize],
) -> Result<Option<Element>> {
    if parts.iter().flatten().any(|part| part.get_matrix_values().is_none()) {
        return Ok(None);
    }
    let all_columns: Vec<_> = (0..row_counts.iter().sum()).collect();
    let mut remaining_columns = &all_columns[..];
    let blocks = parts.iter().zip(row_counts).map(|(&matrix, &row_count)| Block {
        matrix,
        row_count,
        columns: remaining_columns.split_off(..row_count).unwrap_or_default(),
    });
    concat_matrices(&blocks.collect::<Vec<_>>(), all_columns.len()).map(Some)
}
