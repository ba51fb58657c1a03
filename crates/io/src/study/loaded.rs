//! Loads one or more inputs as a single tree, before the dataset is selected from it.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tissuegraph_anndata::{AnnData, DataFrame};
use tissuegraph_data::Note;

use super::selection::Selection;
use super::stack::{Input, prefix_note, stack};
use super::{Study, obs_file};
use crate::error::{FormatError, Result, SampleError, WithPath, format_names};
use crate::formats::{self, ReadContext};
use crate::text::{DelimitedTable, read_table};
use crate::{Needs, ReadOptions};

pub struct LoadedInput {
    pub data: AnnData,
    /// The path that error messages show.
    pub name: PathBuf,
    pub inputs: Vec<PathBuf>,
    pub notes: Vec<Note>,
}

impl LoadedInput {
    pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions, needs: Needs) -> Result<Self> {
        let paths: Vec<_> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        let loaded = match &paths[..] {
            [] => return Err(FormatError::NoInput.into()),
            [path] => Self::open_single(path, options)?,
            _ => Self::open_and_stack(
                &paths,
                formats::derive_sample_names(&paths),
                None,
                options,
                needs,
            )?,
        };
        loaded.join_obs_files(options)
    }

    pub fn open_sheet(path: &Path, options: &ReadOptions, needs: Needs) -> Result<Self> {
        let (paths, names, sheet) = read_sheet(path).with_path(path)?;
        let mut loaded = Self::open_and_stack(&paths, names, Some(&sheet), options, needs)?;
        loaded.name = path.into();
        loaded.inputs.push(path.into());
        loaded.join_obs_files(options)
    }

    fn open_single(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut context = ReadContext::new(options);
        context.files.push(path.into());
        let data = formats::read_input(path, &mut context).with_path(path)?;
        Ok(Self { data, name: path.into(), inputs: context.files, notes: context.notes })
    }

    fn open_and_stack(
        paths: &[PathBuf],
        names: Vec<String>,
        sheet: Option<&DataFrame>,
        options: &ReadOptions,
        needs: Needs,
    ) -> Result<Self> {
        let results: Vec<_> =
            paths.par_iter().map(|path| Self::open_single(path, options)).collect();
        let parts = results.into_iter().collect::<Result<_>>()?;
        Self::stack(parts, names, sheet, options, needs)
    }

    /// Takes one tree in memory. Error messages show `name` as its path.
    pub fn from_anndata(data: AnnData, name: &str, options: &ReadOptions) -> Result<Self> {
        Self::from_tree(data, name, options)?.join_obs_files(options)
    }

    /// Stacks trees in memory, each with its sample name.
    pub fn from_anndata_samples(
        samples: impl IntoIterator<Item = (String, AnnData)>,
        options: &ReadOptions,
        needs: Needs,
    ) -> Result<Self> {
        let (mut names, mut parts) = (Vec::new(), Vec::new());
        for (name, data) in samples {
            if names.contains(&name) {
                return Err(SampleError::DuplicateName(name).into());
            }
            parts.push(Self::from_tree(data, &name, options)?);
            names.push(name);
        }
        if parts.is_empty() {
            return Err(FormatError::NoInput.into());
        }
        Self::stack(parts, names, None, options, needs)?.join_obs_files(options)
    }

    fn from_tree(mut data: AnnData, name: &str, options: &ReadOptions) -> Result<Self> {
        let (name, mut context) = (PathBuf::from(name), ReadContext::new(options));
        data.validate().with_path(&name)?;
        formats::apply_options(&mut data, &mut context).with_path(&name)?;
        Ok(Self { data, name, inputs: Vec::new(), notes: context.notes })
    }

    fn stack(
        parts: Vec<Self>,
        sample_names: Vec<String>,
        sheet: Option<&DataFrame>,
        options: &ReadOptions,
        needs: Needs,
    ) -> Result<Self> {
        let name =
            PathBuf::from(format_names(parts.iter().map(|part| part.name.to_string_lossy())));
        let (mut inputs, mut files, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (part, sample) in parts.into_iter().zip(sample_names) {
            files.extend(part.inputs);
            notes.extend(part.notes.into_iter().map(|note| prefix_note(&sample, note)));
            inputs.push(Input { data: part.data, path: part.name, sample });
        }
        let data = stack(inputs, sheet, options, needs, &mut notes).with_path(&name)?;
        Ok(Self { data, name, inputs: files, notes })
    }

    fn join_obs_files(mut self, options: &ReadOptions) -> Result<Self> {
        for file in &options.obs {
            obs_file::join_obs_file(&mut self.data, file, options).with_path(file)?;
            self.inputs.push(file.clone());
        }
        Ok(self)
    }

    pub fn into_study(self, options: &ReadOptions, needs: Needs) -> Result<Study> {
        let Self { mut data, name, inputs, notes } = self;
        let mut selection = Selection::new(&mut data, options, needs).with_path(&name)?;
        selection.notes.splice(..0, notes);
        Ok(Study { data, selection, name, inputs, _scratch: None })
    }
}

/// One input of a sample sheet.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct SheetRow {
    /// The sample's name.
    pub sample: String,
    /// Its file or directory.
    pub path: PathBuf,
    /// The names and values of its other columns.
    pub columns: Vec<(String, String)>,
}

/// Lists the inputs of a sample sheet, without opening them.
///
/// # Errors
/// If the sheet cannot be read, has no column `path`, or has no rows, an incomplete row or a duplicate sample name.
pub fn read_sheet_rows(sheet: &Path) -> Result<Vec<SheetRow>> {
    let (paths, names, other_columns) = read_sheet(sheet).with_path(sheet)?;
    let make_row = |(sample, path)| SheetRow { sample, path, columns: Vec::new() };
    let mut rows: Vec<_> = names.into_iter().zip(paths).map(make_row).collect();
    for name in other_columns.columns.keys() {
        let values = other_columns.read_column(name)?.to_strings();
        rows.iter_mut()
            .zip(values)
            .for_each(|(row, value)| row.columns.push((name.clone(), value)));
    }
    Ok(rows)
}

/// The paths, the samples' names and the other columns.
fn read_sheet(sheet: &Path) -> Result<(Vec<PathBuf>, Vec<String>, DataFrame)> {
    let table = DelimitedTable::open_list(sheet)?;
    let path_column = table.require_column(&["path", "file", "folder", "input"])?;
    let sample_column = table.find_column(&["sample", "sample_id", "sample_name", "name"]);
    let mut other_columns = read_table(table, &[path_column])?;
    let directory = sheet.parent().unwrap_or(Path::new(""));
    let paths: Vec<_> =
        other_columns.read_index()?.iter().map(|path| directory.join(path)).collect();
    let mut names = formats::derive_sample_names(&paths);
    if let Some(column) = sample_column {
        // Read the column as an index, since the sample name 1.10 is not the number 1.1.
        let table = DelimitedTable::open_list(sheet)?;
        other_columns.columns.shift_remove(&table.header[column]);
        names = read_table(table, &[column])?.read_index()?.into_owned();
    }
    for (row, (name, path)) in names.iter().zip(&*other_columns.read_index()?).enumerate() {
        if name.is_empty() || path.is_empty() {
            return Err(SampleError::IncompleteSheetRow { row_number: row + 1 }.into());
        }
        if names[..row].contains(name) {
            return Err(SampleError::DuplicateName(name.clone()).into());
        }
    }
    if paths.is_empty() {
        return Err(SampleError::EmptySheet.into());
    }
    Ok((paths, names, other_columns))
}
