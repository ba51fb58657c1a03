//! An opened input: all that its files hold, and the dataset that an analysis uses.

mod conditions;
mod counts;
mod depths;
mod expand;
mod export;
mod images;
mod info;
mod insert;
mod invalidate;
mod keep_genes;
mod loaded;
mod obs_file;
mod overlay;
mod panels;
mod placeholders;
mod records;
mod samples;
mod selection;
mod spot_layout;
mod stack;
mod stored;
mod usage;
mod value_scale;

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tissuegraph_anndata::{AnnData, Array, ColumnValues, DataFrame};
use tissuegraph_data::{Dataset, Layout, Note, Scale};

pub use export::{Export, ExportStyle};
pub use images::TissueImage;
pub use info::Info;
pub use insert::Insertion;
use loaded::LoadedInput;
pub use loaded::{SheetRow, read_sheet_rows};
pub use records::RawRecord;
use selection::Selection;
pub use usage::{Exclusion, Usage};

use crate::conventions::positions::SPATIAL;
use crate::conventions::{StatedScale, StudyMetadataExt};
use crate::error::{Result, WithPath};
use crate::{Needs, OutputFile, ReadOptions, ValueScale, formats};

/// The column for the series of a dataset in memory.
const SERIES: &str = "tissuegraph_series";

/// One or more inputs, whole, and the [`Dataset`] of their usable spots and genes.
///
/// Results are given for the dataset's spots. [`insert`](Self::insert) stores them for the input's spots, with missing
/// values for those left out, and [`write`](Self::write) saves them with everything else.
///
/// ```
/// use tissuegraph_data::{Column, Dataset, Labels, ndarray::array, sparse};
/// use tissuegraph_io::annotations::{Annotations, Overwrite, ResultKey, ResultValue, Role};
/// use tissuegraph_io::{AnnDataSlot, Needs, OutputFile, ReadOptions, Study};
///
/// # let directory = tempfile::tempdir()?;
/// # let (input, result) = (directory.path().join("in.h5ad"), directory.path().join("out.h5ad"));
/// # let counts = sparse::from_dense(array![[3.0, 1.0], [0.0, 0.0], [2.0, 5.0]].view());
/// # Study::from_dataset(Dataset::new(counts)?).write(&OutputFile::new(&input, false, &[])?)?;
/// let mut study = Study::open(&[input], &ReadOptions::default(), Needs::COUNTS)?;
/// let output = OutputFile::new(result, false, study.inputs())?;
/// assert_eq!(study.notes()[0].message, "1 of 3 spots are left out: 1 without counts");
///
/// let key = ResultKey::new(AnnDataSlot::Obs, "domain", Role::Partition);
/// let value = ResultValue::Column(Column::Labels(Labels::from_clusters(&[0, 1])));
/// study.insert(Annotations::new(vec![(key, value)], None), Overwrite::Refuse)?;
/// study.write(&output)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Study {
    data: AnnData,
    selection: Selection,
    /// The path that errors name.
    name: PathBuf,
    inputs: Vec<PathBuf>,
    /// The file behind a study that was opened from bytes.
    _scratch: Option<NamedTempFile>,
}

impl std::fmt::Debug for Study {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut fields = formatter.debug_struct("Study");
        fields.field("inputs", &self.inputs).field("usage", self.usage()).finish_non_exhaustive()
    }
}

impl Study {
    /// Opens files or vendors' directories. Several are stacked in the order given, as samples.
    ///
    /// # Errors
    /// If an input is missing, corrupt or ambiguous, or does not satisfy `options` and `needs`.
    pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions, needs: Needs) -> Result<Self> {
        LoadedInput::open(paths, options, needs)?.into_study(options, needs)
    }

    /// Opens and stacks the inputs of a sample sheet: a table with the columns `path`, `sample`
    /// and any others, which go to `obs`. A relative path starts at the sheet's directory.
    ///
    /// # Errors
    /// As [`open`](Self::open), or if the sheet is invalid.
    pub fn open_sheet(sheet: &Path, options: &ReadOptions, needs: Needs) -> Result<Self> {
        LoadedInput::open_sheet(sheet, options, needs)?.into_study(options, needs)
    }

    /// Opens the bytes of an `.h5ad` file.
    ///
    /// # Errors
    /// As [`open`](Self::open), or if a temporary file cannot be written.
    pub fn from_bytes(bytes: &[u8], options: &ReadOptions, needs: Needs) -> Result<Self> {
        let mut scratch = NamedTempFile::with_suffix(".h5ad").with_path(&std::env::temp_dir())?;
        scratch.write_all(bytes).with_path(scratch.path())?;
        let study = Self::open(&[scratch.path()], options, needs)?;
        Ok(Self { _scratch: Some(scratch), ..study })
    }

    /// Finds the counts, positions and samples in an AnnData tree in memory, as [`open`](Self::open) does in a file.
    ///
    /// # Errors
    /// If the tree's shapes are inconsistent, or it does not satisfy `options` and `needs`.
    pub fn from_anndata(data: AnnData, options: &ReadOptions, needs: Needs) -> Result<Self> {
        LoadedInput::from_anndata(data, "AnnData", options)?.into_study(options, needs)
    }

    /// Stacks AnnData trees in memory in the order given, each with its sample name.
    ///
    /// # Errors
    /// As [`from_anndata`](Self::from_anndata), and if there is no tree or a name is repeated.
    pub fn from_anndata_samples(
        samples: impl IntoIterator<Item = (String, AnnData)>,
        options: &ReadOptions,
        needs: Needs,
    ) -> Result<Self> {
        LoadedInput::from_anndata_samples(samples, options, needs)?.into_study(options, needs)
    }

    /// A study of all the spots and genes of a dataset in memory.
    pub fn from_dataset(dataset: Dataset) -> Self {
        let (spots, genes) =
            (DataFrame::from_table(dataset.spots()), DataFrame::from_table(dataset.genes()));
        let mut data = AnnData::new(Some(dataset.counts().clone().into()), spots, genes);
        let mut aligned = None;
        if let Ok(positions) = dataset.positions() {
            let array = Array::from_numbers(positions.iter().copied().collect())
                .with_shape(positions.shape());
            data.obsm.insert(SPATIAL.into(), array.into());
            aligned = (dataset.layout() != Layout::Separate).then(|| SPATIAL.into());
        }
        // The dataset holds no logarithms, which its values may not show to a later read.
        let value_scale = (dataset.scale() == Scale::Normalized)
            .then(|| value_scale::find_max_value(dataset.counts()))
            .filter(|&max_value| {
                value_scale::infer_transform(dataset.counts(), max_value).is_none()
            })
            .map(|max_value| StatedScale {
                matrix: "X".into(),
                scale: ValueScale::Linear,
                max_value,
            });
        data.update_metadata(|metadata| {
            (metadata.platform, metadata.value_scale) = (dataset.platform(), value_scale);
        });
        if let Some(labels) = dataset.samples() {
            data.obs
                .columns
                .insert(samples::SAMPLE.into(), ColumnValues::Labels(labels.clone()).into());
            if let Some(series) = dataset.series() {
                data.obs.columns.insert(SERIES.into(), ColumnValues::Labels(series.clone()).into());
            }
            data.update_metadata(|metadata| {
                metadata.series_key = dataset.series().map(|_| SERIES.into());
                metadata.sample_key = Some(samples::SAMPLE.into());
                (metadata.layout, metadata.aligned) = (Some(dataset.layout()), aligned);
            });
        }
        let (selection, name) = (Selection::from_dataset(dataset), "the dataset".into());
        Self { data, selection, name, inputs: Vec::new(), _scratch: None }
    }

    /// The spots and genes that an analysis uses.
    pub fn dataset(&self) -> &Dataset {
        &self.selection.dataset
    }

    /// Which matrix and positions the dataset has, and which spots it lacks.
    pub fn usage(&self) -> &Usage {
        &self.selection.usage
    }

    /// What the user should know about the choices that were made, a sentence each.
    pub fn notes(&self) -> Vec<Note> {
        self.selection.notes.iter().cloned().chain(self.usage().describe_exclusions()).collect()
    }

    /// The [`notes`](Self::notes) without the one on spots that are left out.
    pub fn reading_notes(&self) -> &[Note] {
        &self.selection.notes
    }

    /// The paths that were given and the files that were read, which no output may replace.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// The name of an input that is one sample: `brain` for `brain.h5ad` or `brain/outs`.
    pub fn sample_name(&self) -> String {
        formats::derive_sample_names(&[&self.name]).concat()
    }

    /// Leaves out more of the dataset's spots: those for which `keep` is false. `reason` completes
    /// "12 spots …", as in "without an embedding".
    ///
    /// # Errors
    /// If no spot remains.
    pub fn retain_spots(&mut self, reason: &str, keep: impl Fn(usize) -> bool) -> Result<()> {
        self.selection.retain(reason, keep).with_path(&self.name)
    }

    /// The whole input with the results. Arrays that are still in a file are read from it on demand, so a study from
    /// [`from_bytes`](Self::from_bytes) must be [written](Self::write) instead.
    pub fn into_anndata(self) -> AnnData {
        self.data
    }

    /// Saves the whole input and the results as `.h5ad`.
    ///
    /// # Errors
    /// If an input cannot be read again, or `output` cannot be written. No file is left behind.
    pub fn write(&self, output: &OutputFile) -> Result<()> {
        Ok(self.data.write_h5ad(output)?)
    }
}
