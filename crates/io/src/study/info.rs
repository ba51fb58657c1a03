//! A summary of an input's contents, and of what an analysis would use.

use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};
use tissuegraph_anndata::Dict;
use tissuegraph_data::{Layout, Note, Platform, sparse};

use super::{LoadedInput, Selection, Usage};
use crate::conventions::StudyMetadataExt;
use crate::conventions::features;
use crate::error::{Result, WithPath, format_names};
use crate::{Needs, Positions, ReadOptions};

/// A description of an input, which is also available if the input cannot be analysed.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Info {
    /// The number of spots in the file.
    pub n_obs: usize,
    /// The number of features that are genes.
    pub n_vars: usize,
    /// The number of features, including controls and antibodies.
    pub n_vars_all: usize,
    /// The sum of `X` over the genes, whatever the scale of its values.
    pub total_counts: Option<f64>,
    /// The assay, where it is known.
    pub platform: Option<Platform>,
    /// The columns of `obs`.
    pub obs: Vec<String>,
    /// The keys of `obsm`.
    pub obsm: Vec<String>,
    /// The keys of `layers`.
    pub layers: Vec<String>,
    /// What an analysis would use, if one is possible.
    pub analysis: Option<Usage>,
    /// The reason that no analysis is possible.
    #[serde(serialize_with = "serialize_problem")]
    pub problem: Option<Note>,
    /// The names of the samples.
    pub samples: Vec<String>,
    /// How their positions relate.
    pub layout: Option<Layout>,
    /// Notes on the choices that were made in reading.
    #[serde(serialize_with = "serialize_notes")]
    pub notes: Vec<Note>,
}

fn serialize_problem<S: Serializer>(
    problem: &Option<Note>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    problem.as_ref().map(Note::to_string).serialize(serializer)
}

fn serialize_notes<S: Serializer>(notes: &[Note], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(notes.iter().map(Note::to_string))
}

impl Info {
    /// Describes files or vendors' directories, as [`Study::open`](super::Study::open) would open them.
    ///
    /// # Errors
    /// If an input cannot be read. One that can be read but not analysed has a [`problem`](Self::problem) instead.
    pub fn of(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        Self::new(LoadedInput::open(paths, options, Needs::TABLES)?, options)
    }

    /// Describes the inputs of a sample sheet.
    ///
    /// # Errors
    /// As [`Info::of`], and if the sheet is invalid.
    pub fn from_sheet(sheet: &Path, options: &ReadOptions) -> Result<Self> {
        Self::new(LoadedInput::open_sheet(sheet, options, Needs::TABLES)?, options)
    }

    fn new(
        LoadedInput { mut data, name, mut notes, .. }: LoadedInput,
        options: &ReadOptions,
    ) -> Result<Self> {
        let list_keys = |dict: &Dict| dict.keys().cloned().collect();
        let (obs, obsm, layers) =
            (list_keys(&data.obs.columns), list_keys(&data.obsm), list_keys(&data.layers));
        let needs = Needs::SPATIAL.positions(Positions::IfPresent);
        let (selection, problem) = match Selection::new(&mut data, options, needs) {
            Ok(selection) => (Some(selection), None),
            Err(error) if error.is_unusable() => (None, Some(error.to_note())),
            Err(error) => return Err(error).with_path(&name),
        };
        let genes = features::list_genes(&data.var).with_path(&name)?;
        let total_counts =
            match (selection.as_ref().and_then(|selection| selection.stored_total), &data.x) {
                (None, Some(x)) => Some(
                    sparse::sum_rows_over_columns(&*x.to_shared_csr().with_path(&name)?, &genes)
                        .iter()
                        .sum(),
                ),
                (total, _) => total,
            };
        let dataset = selection.as_ref().map(|selection| &selection.dataset);
        let samples = dataset.and_then(|dataset| dataset.samples());
        notes.extend(selection.iter().flat_map(|selection| {
            selection.notes.iter().cloned().chain(selection.usage.describe_exclusions())
        }));
        Ok(Self {
            n_obs: data.obs.len(),
            n_vars: genes.len(),
            n_vars_all: data.var.len(),
            // An empty sum is -0.
            total_counts: total_counts.map(|total: f64| total + 0.0),
            platform: data.detect_platform(),
            samples: samples.map(|samples| samples.names().to_vec()).unwrap_or_default(),
            layout: samples.and(dataset).map(|dataset| dataset.layout()),
            analysis: selection.map(|selection| selection.usage),
            obs,
            obsm,
            layers,
            problem,
            notes,
        })
    }
}

impl fmt::Display for Info {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut write_line = |name: &str, value: Option<String>| match value {
            Some(value) => writeln!(formatter, "{name:<11}{value}"),
            None => Ok(()),
        };
        let format_list = |names: &[String]| (!names.is_empty()).then(|| format_names(names));
        let to_text = |value: serde_json::Value| value.as_str().map(String::from);
        let non_gene_count = self.n_vars_all - self.n_vars;
        write_line("Spots", Some(self.n_obs.to_string()))?;
        write_line("Genes", Some(self.n_vars.to_string()))?;
        write_line("Not genes", (non_gene_count > 0).then(|| non_gene_count.to_string()))?;
        write_line("Sum of X", self.total_counts.map(|total| format!("{total:.0}")))?;
        write_line("Platform", to_text(serde_json::json!(self.platform)))?;
        write_line("Columns", format_list(&self.obs))?;
        write_line("obsm", format_list(&self.obsm))?;
        write_line("Layers", format_list(&self.layers))?;
        write_line("Samples", format_list(&self.samples))?;
        write_line("Layout", to_text(serde_json::json!(self.layout)))?;
        if let Some(usage) = &self.analysis {
            write_line(
                "Analysed",
                Some(format!("{} spots, {} genes", usage.spot_count, usage.gene_count)),
            )?;
            write_line("Counts", usage.matrix.clone())?;
            write_line("Positions", usage.positions.clone().or(Some("none".into())))?;
        }
        write_line("Problem", self.problem.as_ref().map(Note::to_string))?;
        self.notes.iter().try_for_each(|note| write_line("Note", Some(note.to_string())))
    }
}
