//! The inputs' matrices over the union of their genes, and the genes that each sample measured.

use indexmap::IndexSet;
use tissuegraph_anndata::{AnnData, DataFrame, Dict, Element, SparseArray};
use tissuegraph_data::ndarray::{Array1, Array2, ArrayView1, Axis};
use tissuegraph_data::{Labels, Note};

use super::concat::{self, Block};
use super::gene_union::GeneUnion;
use super::{Input, prefix_note};
use crate::conventions::{StatedScale, StudyMetadataExt, features};
use crate::error::{GeneError, Result, WithPath};
use crate::study::counts::{self, Candidate, GATHERED_LAYER};
use crate::study::panels::MeasuredGenes;
use crate::study::samples::SAMPLE;
use crate::study::{panels, value_scale};
use crate::{Needs, ReadOptions, ValueScale};

/// Unless the user sets a policy for missing genes, the samples must share this fraction of the smallest panel.
const MIN_SHARED_FRACTION: f64 = 0.1;

/// Stacks `X`, the layers and `var`; `obs` is left empty. `samples` has the sample of each row of the stack.
pub fn stack(
    inputs: &[Input],
    samples: &Labels,
    options: &ReadOptions,
    needs: Needs,
    notes: &mut Vec<Note>,
) -> Result<AnnData> {
    let sources = inputs.iter().map(|input| {
        counts::select_matrix(&input.data, options.layer.as_deref(), options.value_scale)
            .with_path(&input.path)
    });
    let sources = match sources.collect::<Result<Vec<_>>>() {
        Err(_) if !needs.counts => Vec::new(),
        sources => sources?,
    };
    let var_tables: Vec<_> = inputs.iter().map(|input| &input.data.var).collect();
    // Counts from `raw` may have more genes than `X`.
    let count_tables = if sources.is_empty() {
        var_tables.clone()
    } else {
        sources.iter().map(|source| source.var).collect()
    };
    let mut union = GeneUnion::default();
    let mut add_table = |table: &&DataFrame| Ok(union.add_table(&table.read_index()?));
    let var_indices: Vec<Vec<_>> = var_tables.iter().map(&mut add_table).collect::<Result<_>>()?;
    let count_indices: Vec<Vec<_>> =
        count_tables.iter().map(&mut add_table).collect::<Result<_>>()?;
    if union.case_match_count > 0 {
        notes.push(format!(
            "{} genes match only when letter case is ignored, and keep the spelling of the first input",
            union.case_match_count
        ).into());
    }
    let gene_count = union.names.len();
    let mut var = DataFrame::with_index_like(union.names, var_tables.iter().copied());
    var.columns = merge_consistent_columns(&var_tables, &var_indices, gene_count)?;

    let concat_over_union = |matrices: &[Option<&Element>], union_indices: &[Vec<usize>]| {
        let blocks = inputs.iter().zip(matrices).zip(union_indices);
        let blocks = blocks.map(|((input, &matrix), columns)| Block {
            matrix,
            row_count: input.data.obs.len(),
            columns,
        });
        concat::concat_matrices(&blocks.collect::<Vec<_>>(), gene_count)
    };
    let x = concat_over_union(
        &Vec::from_iter(inputs.iter().map(|input| input.data.x.as_ref())),
        &var_indices,
    )?;
    let mut data = AnnData::new(Some(x), DataFrame::from_names(Vec::new()), var);
    for key in inputs.iter().flat_map(|input| input.data.layers.keys()).collect::<IndexSet<_>>() {
        let layers: Vec<_> = inputs.iter().map(|input| input.data.layers.get(key)).collect();
        data.layers.insert(key.clone(), concat_over_union(&layers, &var_indices)?);
    }

    if let Some(matrices) = gather_counts(inputs, &sources, options, needs, notes)? {
        if matrices.iter().all(|(is_x, _)| *is_x) {
            // Each input's values are known to be linear, so their scale is recorded and not inferred again.
            let max_value = data.x.as_ref().map(Element::to_shared_csr).transpose()?;
            let max_value = max_value.map_or(0.0, |x| value_scale::find_max_value(&x));
            let stated = StatedScale { matrix: "X".into(), scale: ValueScale::Linear, max_value };
            data.update_metadata(|metadata| metadata.value_scale = Some(stated));
        } else {
            let matrices: Vec<_> = matrices.iter().map(|(_, matrix)| Some(matrix)).collect();
            data.layers
                .insert(GATHERED_LAYER.into(), concat_over_union(&matrices, &count_indices)?);
            data.update_metadata(|metadata| metadata.layer = Some(GATHERED_LAYER.into()));
        }
    } else if let Some(first) = sources.first()
        && data.layers.contains_key(first.key)
        && sources.iter().all(|source| source.key == first.key)
    {
        data.update_metadata(|metadata| metadata.layer = Some(first.key.into()));
    }

    let layer = data.read_metadata().layer.and_then(|key| data.layers.get(&key));
    let Some(matrix) = layer.or(data.x.as_ref()).map(Element::to_shared_csr).transpose()? else {
        return Ok(data);
    };
    let is_absent = mark_absent_genes(inputs, samples, &count_tables, &count_indices, gene_count);
    let measured =
        panels::infer_measured(&matrix, samples, Some(&is_absent), options.missing_genes);
    if needs.counts && options.missing_genes.is_none() {
        let measured_genes = measured.select(Axis(1), &features::list_genes(&data.var)?);
        ensure_shared_genes(inputs, samples, &count_tables, &measured_genes)?;
    }
    panels::store_measured(&mut data, (SAMPLE, samples), &measured, options.missing_genes);
    Ok(data)
}

/// Each input's linear values, and whether they are its unmodified `X`. `None` if all inputs have integer counts
/// under one key, or if the counts cannot be read and are not needed.
fn gather_counts(
    inputs: &[Input],
    sources: &[Candidate],
    options: &ReadOptions,
    needs: Needs,
    notes: &mut Vec<Note>,
) -> Result<Option<Vec<(bool, Element)>>> {
    let has_same_integer_source = |source: &Candidate| {
        source.key == sources[0].key
            && source.key != "raw"
            && source.starts_with_integers().unwrap_or(false)
    };
    if sources.iter().all(has_same_integer_source)
        || options.layer.as_ref().is_some_and(|layer| !counts::is_raw(layer))
    {
        return Ok(None);
    }
    let mut matrices = Vec::new();
    for (input, source) in inputs.iter().zip(sources) {
        let counts =
            match source.clone().load(&input.data, options.value_scale).with_path(&input.path) {
                Err(_) if !needs.counts => return Ok(None),
                counts => counts?,
            };
        let note = counts.describe_selection(options.layer.is_some());
        notes.extend(note.map(|note| prefix_note(&input.sample, note.into())));
        matrices.push((counts.is_x_as_stored(), SparseArray::from_matrix(counts.values).into()));
    }
    Ok(Some(matrices))
}

/// Samples × genes: whether the sample's input does not list the gene, or is a stack in which the sample did not measure it.
fn mark_absent_genes(
    inputs: &[Input],
    samples: &Labels,
    tables: &[&DataFrame],
    union_indices: &[Vec<usize>],
    gene_count: usize,
) -> Array2<bool> {
    let mut is_absent = Array2::from_elem((samples.names().len(), gene_count), true);
    let mut codes = samples.codes();
    for ((input, &table), indices) in inputs.iter().zip(tables).zip(union_indices) {
        let input_codes = codes.split_off(..input.data.obs.len()).unwrap_or_default();
        let measured =
            MeasuredGenes::read(&input.data, table, &Vec::from_iter(0..input_codes.len()));
        let sample_panels: IndexSet<_> = (input_codes.iter().enumerate())
            .filter_map(|(row, &code)| Some((code? as usize, measured.get_panel_index(row))))
            .collect();
        for (sample, panel_index) in sample_panels {
            for (&gene, &is_measured) in indices.iter().zip(measured.get_panel(panel_index)) {
                is_absent[[sample, gene]] &= !is_measured;
            }
        }
    }
    is_absent
}

/// Rejects the first input that shares so few genes with the preceding ones that it must be from another species or
/// use other gene identifiers.
fn ensure_shared_genes(
    inputs: &[Input],
    samples: &Labels,
    tables: &[&DataFrame],
    measured: &Array2<bool>,
) -> Result<()> {
    let count_genes = |is_measured: ArrayView1<bool>| {
        is_measured.iter().filter(|&&is_measured| is_measured).count()
    };
    let (mut is_shared, mut min_gene_count) =
        (Array1::from_elem(measured.ncols(), true), usize::MAX);
    for (index, input_samples) in list_input_samples(inputs, samples).into_iter().enumerate() {
        for is_measured in input_samples.into_iter().map(|sample| measured.row(sample)) {
            is_shared &= &is_measured;
            min_gene_count = min_gene_count.min(count_genes(is_measured));
        }
        let shared_count = count_genes(is_shared.view());
        let is_sufficient =
            shared_count > 0 && shared_count as f64 >= MIN_SHARED_FRACTION * min_gene_count as f64;
        if index == 0 || is_sufficient {
            continue;
        }
        let list_examples = |index: usize| {
            tables[index].read_index().map(|names| names.iter().rev().take(3).cloned().collect())
        };
        let error = GeneError::TooFewShared {
            shared_count,
            min_gene_count,
            examples: list_examples(index)?,
            first_input_examples: list_examples(0)?,
        };
        return Err(error).with_path(&inputs[index].path);
    }
    Ok(())
}

/// The samples of each input.
fn list_input_samples(inputs: &[Input], samples: &Labels) -> Vec<IndexSet<usize>> {
    let mut codes = samples.codes();
    let list_samples = |input: &Input| {
        let input_codes = codes.split_off(..input.data.obs.len()).unwrap_or_default();
        input_codes.iter().flatten().map(|&code| code as usize).collect()
    };
    inputs.iter().map(list_samples).collect()
}

/// The columns of `var` on which no two inputs disagree.
fn merge_consistent_columns(
    tables: &[&DataFrame],
    union_indices: &[Vec<usize>],
    gene_count: usize,
) -> Result<Dict> {
    let row_counts: Vec<_> = tables.iter().map(|table| table.len()).collect();
    let mut columns = Dict::new();
    for (name, column) in
        concat::concat_columns(&Vec::from_iter(tables.iter().copied().map(Some)), &row_counts)?
    {
        let Some(values) = column.read_column()? else { continue };
        let (labels, mut source_rows) = (values.into_labels(), vec![None; gene_count]);
        let codes = labels.codes();
        let mut present_values =
            union_indices.iter().flatten().enumerate().filter(|(row, _)| codes[*row].is_some());
        if present_values
            .all(|(row, &gene)| codes[*source_rows[gene].get_or_insert(row)] == codes[row])
        {
            columns.insert(name, column.take_or_missing(&source_rows)?);
        }
    }
    Ok(columns)
}
