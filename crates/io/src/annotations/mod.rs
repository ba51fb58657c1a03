//! Results as a list of AnnData entries, which [`Study::insert`](crate::Study::insert) stores atomically.
//!
//! This module knows no job. Each record carries a manifest of its outputs and inputs, which is all that
//! invalidation and export need.

pub(crate) mod checksum;
pub(crate) mod legacy;
pub(crate) mod manifest;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tissuegraph_anndata::{AnnDataSlot, Element};
use tissuegraph_data::ndarray::{ArcArray2, Array2};
use tissuegraph_data::{Column, Layout, SparseMatrix};

/// What happens if the input already has one of the keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Overwrite {
    /// The insertion fails.
    #[default]
    Refuse,
    /// The entry is replaced, and the results that derive from it are dropped.
    Replace,
    /// As `Replace` for an entry that still holds what a recorded job wrote, and as `Refuse` for any other.
    ReplaceOwn,
}

/// What an entry is to an export and a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The column that assigns spots to domains. It is exported first, and its record has precedence for its key.
    Partition,
    /// The confidence of a partition, which is exported beside it.
    Confidence,
    /// Another column of `obs`, which is exported after the partitions.
    Column,
    /// A data frame of `obsm`, whose columns are exported last.
    Table,
    /// An entry that is not exported.
    Auxiliary,
}

/// The location and the role of one entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultKey {
    /// The slot.
    pub slot: AnnDataSlot,
    /// The key within the slot.
    pub key: String,
    /// How exports and reports treat the entry.
    pub role: Role,
}

impl ResultKey {
    /// A key from its parts.
    pub fn new(slot: AnnDataSlot, key: impl Into<String>, role: Role) -> Self {
        Self { slot, key: key.into(), role }
    }
}

/// The value of one entry, indexed by the dataset's spots and genes. Insertion expands it to the input's, with missing
/// values for those that were left out.
#[derive(Clone)]
#[non_exhaustive]
pub enum ResultValue {
    /// A column of `obs`.
    Column(Column),
    /// Spots × features for `obsm`, or spots × genes for `layers`.
    Matrix(ArcArray2<f32>),
    /// The column names and the values of a data frame of `obsm`.
    Table(Vec<String>, Array2<f32>),
    /// A matrix with a row for each spot: for `obsm` with any columns, for `obsp` with one for each spot.
    Sparse(SparseMatrix),
    /// Spots × these distinct genes of the dataset, for `layers`. The study is cut to those genes.
    GeneSubsetLayer(Vec<usize>, ArcArray2<f32>),
    /// Registered positions for `obsm`. They become the study's positions, in this layout.
    AlignedPositions(Array2<f64>, Layout),
    /// Registered positions with each section's z, for `obsm`. They are dropped with the alignment.
    AlignedPositions3d(Array2<f64>),
    /// Any element, for `uns`.
    Unstructured(Element),
}

/// Identifies the fit within which some results are comparable. Stacking pools them only between inputs with equal `id`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FitIdentity {
    /// The identifier.
    pub id: String,
    /// The column of `obs` whose labels belong to the fit.
    pub labels: Option<String>,
    /// The key of `obsm` whose coordinate system belongs to the fit.
    pub coordinates: Option<String>,
}

/// What a job's results derive from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies {
    /// The fit, for results that have no meaning outside it.
    pub fit: Option<FitIdentity>,
    /// The keys of `obsm` that were read. Replacing one drops the job's results.
    pub inputs: Vec<String>,
    /// Whether the positions were read, so that an alignment is an input too.
    pub uses_positions: bool,
    /// The columns of `obs` whose groups the record describes.
    pub group_columns: Vec<String>,
    /// The fields of the record that are dropped when one of `group_columns` is replaced.
    pub group_fields: Vec<String>,
}

/// The record of one job, for `uns["tissuegraph"]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The key of the record. If a job of another kind holds it, one of the two moves to `KEY_JOB`.
    pub key: String,
    /// The job's name under `job`, and its settings and scores.
    pub fields: Map<String, Value>,
    /// What the results derive from.
    pub dependencies: Dependencies,
}

/// The entries of one job, with its record if it has one.
#[derive(Clone)]
pub(crate) struct EntryGroup {
    pub entries: Vec<(ResultKey, ResultValue)>,
    pub record: Option<Record>,
}

/// The results of one or more jobs, ready for [`Study::insert`](crate::Study::insert).
#[derive(Clone, Default)]
pub struct Annotations {
    pub(crate) groups: Vec<EntryGroup>,
    pub(crate) layout: Option<Layout>,
    pub(crate) series_key: Option<String>,
}

impl Annotations {
    /// The entries of one job, with its record.
    pub fn new(entries: Vec<(ResultKey, ResultValue)>, record: Option<Record>) -> Self {
        let layout = entries.iter().find_map(|(_, value)| match value {
            ResultValue::AlignedPositions(_, layout) => Some(*layout),
            _ => None,
        });
        Self { groups: vec![EntryGroup { entries, record }], layout, series_key: None }
    }

    /// Appends the results of a later job.
    #[must_use]
    pub fn chain(mut self, later: Self) -> Self {
        self.groups.extend(later.groups);
        Self {
            groups: self.groups,
            layout: later.layout.or(self.layout),
            series_key: later.series_key.or(self.series_key),
        }
    }

    /// Also declares the samples [separate](Layout::Separate), or their positions [given](Layout::Given) in one frame.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Also declares that samples are serial sections only within the groups of `column`.
    #[must_use]
    pub fn with_series_key(self, column: impl Into<String>) -> Self {
        Self { series_key: Some(column.into()), ..self }
    }

    /// The entries, in the order in which they are stored.
    pub fn iter(&self) -> impl Iterator<Item = &(ResultKey, ResultValue)> {
        self.groups.iter().flat_map(|group| &group.entries)
    }

    /// The jobs' records.
    pub fn iter_records(&self) -> impl Iterator<Item = &Record> {
        self.groups.iter().filter_map(|group| group.record.as_ref())
    }
}

impl std::fmt::Debug for Annotations {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_list().entries(self.iter().map(|(key, _)| key)).finish()
    }
}
