//! Stacks several inputs into one file, with all their genes and their original barcodes.
//!
//! Elements that cannot be stacked, such as `uns` and `varm`, are stored in `uns["inputs"][sample]`.

mod concat;
mod fits;
mod gene_union;
mod genes;

use std::path::PathBuf;

use indexmap::IndexSet;
use tissuegraph_anndata::{AnnData, Array, ColumnValues, DataFrame, Dict, Element};
use tissuegraph_data::ndarray::{Array2, s};
use tissuegraph_data::{Labels, Note};

use self::fits::FitComparison;
use super::samples::{self, SAMPLE};
use crate::conventions::StudyMetadataExt;
use crate::conventions::positions::{self, SPATIAL};
use crate::error::{PositionError, Result, WithPath};
use crate::join::JoinExt;
use crate::{Needs, Positions, ReadOptions};

const INPUTS_KEY: &str = "inputs";

pub struct Input {
    pub data: AnnData,
    pub path: PathBuf,
    pub sample: String,
}

/// Prefixes a note about one input with its sample name.
pub fn prefix_note(sample: &str, mut note: Note) -> Note {
    note.message = format!("{sample}: {}", note.message);
    note
}

pub fn stack(
    mut inputs: Vec<Input>,
    sheet: Option<&DataFrame>,
    options: &ReadOptions,
    needs: Needs,
    notes: &mut Vec<Note>,
) -> Result<AnnData> {
    let sections = inputs
        .iter_mut()
        .map(|input| normalize_input(input, options, needs).with_path(&input.path));
    let sections = sections.collect::<Result<Vec<_>>>()?;
    let samples = build_sample_labels(&inputs, &sections)?;
    let mut data = genes::stack(&inputs, &samples, options, needs, notes)?;
    let row_counts: Vec<_> = inputs.iter().map(|input| input.data.obs.len()).collect();
    tissuegraph_anndata::limits::check_shape((row_counts.iter().sum(), data.var.len()))?;

    let fits = FitComparison::compare(&mut inputs, notes)?;
    data.obs = stack_obs(&inputs, samples, sheet, &row_counts, notes)?;
    pad_positions(&mut inputs)?;
    data.obsm = take_stackable(
        &mut inputs,
        |data| &mut data.obsm,
        |key, parts| match fits.incomparable_matrices.contains(key) {
            true => Ok(None),
            false => concat::concat_obsm(parts, &row_counts, &data.obs),
        },
    )?;
    data.obsp = take_stackable(
        &mut inputs,
        |data| &mut data.obsp,
        |_, parts| concat::concat_block_diagonal(parts, &row_counts),
    )?;

    fits.write_shared_entries(&mut data);

    let platforms: Vec<_> = inputs.iter().map(|input| input.data.detect_platform()).collect();
    let is_stated =
        inputs.iter().all(|input| input.data.read_metadata().is_sample_key_stated.is_some());
    data.update_metadata(|metadata| {
        metadata.sample_key = Some(SAMPLE.into());
        metadata.is_sample_key_stated = is_stated.then_some(true);
        metadata.platform =
            platforms[0].filter(|_| platforms.iter().all(|other| *other == platforms[0]));
    });
    for (input, input_samples) in inputs.into_iter().zip(sections) {
        store_unstacked(&mut data, input, input_samples.is_some());
    }
    Ok(data)
}

/// Stacks `obs`: the sample column, then the sheet's columns, then the inputs' columns.
fn stack_obs(
    inputs: &[Input],
    samples: Labels,
    sheet: Option<&DataFrame>,
    row_counts: &[usize],
    notes: &mut Vec<Note>,
) -> Result<DataFrame> {
    let names =
        inputs.iter().map(|input| input.data.obs.read_index()).collect::<Result<Vec<_>, _>>()?;
    let mut obs =
        DataFrame::with_index_like(names.concat(), inputs.iter().map(|input| &input.data.obs));
    obs.columns.insert(SAMPLE.into(), ColumnValues::Labels(samples).into());

    let row_inputs: Vec<_> = row_counts
        .iter()
        .enumerate()
        .flat_map(|(input_index, &row_count)| vec![Some(input_index); row_count])
        .collect();
    let sheet_columns = sheet.map(|sheet| sheet.take_columns(&row_inputs)).transpose()?;
    let tables: Vec<_> = inputs.iter().map(|input| Some(&input.data.obs)).collect();
    for (name, column) in
        sheet_columns.into_iter().flatten().chain(concat::concat_columns(&tables, row_counts)?)
    {
        let mut key = name.clone();
        while obs.columns.contains_key(&key) {
            key.push_str("_original");
        }
        if key != name {
            notes.push(format!("obs[\"{name}\"] describes the stack, so the inputs' column of that name is in obs[\"{key}\"]").into());
        }
        obs.columns.insert(key, column);
    }
    Ok(obs)
}

/// Removes from one slot of the inputs the entries that `concat` can concatenate, and returns the results.
fn take_stackable(
    inputs: &mut [Input],
    get_slot: fn(&mut AnnData) -> &mut Dict,
    concat: impl Fn(&str, &[Option<&Element>]) -> Result<Option<Element>>,
) -> Result<Dict> {
    let mut dicts: Vec<_> = inputs.iter_mut().map(|input| get_slot(&mut input.data)).collect();
    let keys: IndexSet<_> = dicts.iter().flat_map(|dict| dict.keys().cloned()).collect();
    let mut stacked = Dict::new();
    for key in keys {
        if let Some(element) =
            concat(&key, &Vec::from_iter(dicts.iter().map(|dict| dict.get(&key))))?
        {
            dicts.iter_mut().for_each(|dict| drop(dict.shift_remove(&key)));
            stacked.insert(key, element);
        }
    }
    Ok(stacked)
}

/// Moves an input's positions to `obsm["spatial"]`, and returns its sample labels if it has several samples.
fn normalize_input(
    input: &mut Input,
    options: &ReadOptions,
    needs: Needs,
) -> Result<Option<Labels>> {
    let data = &mut input.data;
    let mut key = samples::resolve_sample_key(data, None);
    if options.positions.is_empty() && needs.positions != Positions::Unused {
        match positions::find_positions(data, &data.read_metadata().positions.unwrap_or_default())?
        {
            Some(located) => {
                if key.is_none() && options.sample_key.is_none() {
                    key =
                        samples::detect_samples(data, Some(&located))?.map(|detected| detected.key);
                }
                // An array that is already under that key is kept, with its dtype.
                let is_array = matches!(data.obsm.get(SPATIAL), Some(Element::Array(_)));
                if !(is_array && located.is_default())
                    && let Some(original) = data.obsm.insert(SPATIAL.into(), located.to_element())
                {
                    data.obsm.insert(format!("{SPATIAL}_original"), original);
                }
            }
            None if needs.positions == Positions::Required && options.obs.is_empty() => {
                return Err(PositionError::Missing.into());
            }
            None => {}
        }
    }
    let input_samples = key.map(|key| data.obs.read_column(&key)).transpose()?;
    Ok(input_samples
        .map(|cells| cells.into_labels().remove_unused_categories())
        .filter(|input_samples| input_samples.names().len() > 1))
}

/// Each row's sample, in input order. The samples within an input keep their names unless those collide.
fn build_sample_labels(inputs: &[Input], sections: &[Option<Labels>]) -> Result<Labels> {
    let (mut names, mut codes) = (Vec::new(), Vec::new());
    for (input, input_samples) in inputs.iter().zip(sections) {
        let first_code = names.len() as u32;
        let Some(input_samples) = input_samples else {
            names.push(input.sample.clone());
            codes.extend(vec![Some(first_code); input.data.obs.len()]);
            continue;
        };
        for name in input_samples.names() {
            let collides = names.contains(name) || inputs.iter().any(|other| other.sample == *name);
            names.push(if collides { format!("{}_{name}", input.sample) } else { name.clone() });
        }
        codes.extend(input_samples.codes().iter().map(|code| code.map(|code| first_code + code)));
    }
    Ok(Labels::new(names, codes)?)
}

/// Adds z = 0 to two-dimensional positions if another input has three coordinates.
fn pad_positions(inputs: &mut [Input]) -> Result<()> {
    let count_axes = |input: &Input| {
        input.data.obsm.get(SPATIAL).and_then(|element| element.shape().get(1).copied())
    };
    if inputs.iter().any(|input| count_axes(input) == Some(3)) {
        for input in inputs.iter_mut().filter(|input| count_axes(input) == Some(2)) {
            let planar = positions::read_obsm_positions(&input.data, SPATIAL)?.values;
            let mut padded = Array2::zeros((planar.nrows(), 3));
            padded.slice_mut(s![.., ..2]).assign(&planar);
            let padded =
                Array::from_numbers(padded.into_iter().collect()).with_shape(&[planar.nrows(), 3]);
            input.data.obsm.insert(SPATIAL.into(), padded.into());
        }
    }
    Ok(())
}

fn store_unstacked(data: &mut AnnData, input: Input, has_several_samples: bool) {
    let AnnData { var, obsm, obsp, varm, varp, mut uns, raw, extra_elements: other, .. } =
        input.data;
    if let Some(Element::Dict(libraries)) = uns.get_mut(SPATIAL) {
        let is_library = |entry: &Element| entry.as_dict().is_some();
        let is_single_library = !has_several_samples
            && libraries.values().filter(|entry| is_library(entry)).count() == 1;
        libraries.retain(|name, library| {
            let name = if is_single_library { &input.sample } else { name };
            let is_moved = is_library(library) && data.get_uns(&[SPATIAL, name]).is_none();
            if is_moved {
                data.insert_uns(&[SPATIAL], name, library.clone());
            }
            !is_moved
        });
        if libraries.is_empty() {
            uns.shift_remove(SPATIAL);
        }
    }
    // `var` indexes `varm` and `varp`, and has the values on which the inputs disagree.
    if !(var.columns.is_empty() && varm.is_empty() && varp.is_empty()) {
        data.insert_uns(&[INPUTS_KEY, &input.sample], "var", var.into());
    }
    let slots = [
        ("obsm", obsm),
        ("obsp", obsp),
        ("varm", varm),
        ("varp", varp),
        ("uns", uns),
        ("raw", raw.unwrap_or_default()),
        ("other", other),
    ];
    for (slot, dict) in slots.into_iter().filter(|(_, dict)| !dict.is_empty()) {
        data.insert_uns(&[INPUTS_KEY, &input.sample], slot, Element::Dict(dict));
    }
}
