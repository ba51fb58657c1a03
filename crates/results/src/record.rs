//! The typed run records in `uns["tissuegraph"]`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tissuegraph_data::Seed;
use tissuegraph_io::annotations::ResultKey;
use tissuegraph_io::keys::MANIFEST;
use tissuegraph_io::{RawRecord, Study};
use tissuegraph_workflows::domains::{BatchKey, DomainSummary};

use crate::columns::{convert_columns_to_rows, convert_rows_to_columns};
use crate::{
    AlignRecord, ApplyRecord, ClusterRecord, DeconvolveRecord, DenoiseRecord, DomainsRecord,
    TrajectoryRecord,
};

/// The settings and scores of one job. It is exhaustive, so that code which describes jobs must handle a new one.
///
/// A summary is optional because a stack of several outputs keeps only the settings that they share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "lowercase")]
#[allow(missing_docs, reason = "the variants are the commands")]
pub enum RunRecord {
    Align(AlignRecord),
    Domains(DomainsRecord),
    Apply(ApplyRecord),
    Cluster(ClusterRecord),
    Deconvolve(DeconvolveRecord),
    Denoise(DenoiseRecord),
    Trajectory(TrajectoryRecord),
}

/// A record of a study.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredRecord {
    /// Its key in `uns["tissuegraph"]`.
    pub key: String,
    /// Its typed form, unless a newer version wrote a job that this one does not have.
    pub record: Option<RunRecord>,
    /// The spots that the job left out.
    pub left_out: Vec<LeftOutSpots>,
    /// The entries that the job wrote, its main matrix first.
    pub outputs: Vec<ResultKey>,
    /// Its fields as they are stored, without the manifest.
    pub fields: Map<String, Value>,
}

/// Spots that have no results.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct LeftOutSpots {
    /// Why, such as `off tissue`.
    pub reason: String,
    /// How many.
    #[serde(rename = "spots")]
    pub spot_count: usize,
}

impl RunRecord {
    /// The random seed, for jobs that record one beside their settings.
    pub fn seed(&self) -> Option<Seed> {
        match self {
            Self::Align(_) => None,
            Self::Domains(record) => Some(record.seed),
            Self::Apply(record) => Some(record.seed),
            Self::Cluster(record) => Some(record.seed),
            Self::Deconvolve(record) => Some(record.seed),
            Self::Denoise(record) => Some(record.seed),
            Self::Trajectory(record) => Some(record.seed),
        }
    }

    /// For a job that assigns domains, the key of its embedding and its summary.
    pub fn as_partition(&self) -> Option<(&str, Option<&DomainSummary>)> {
        match self {
            Self::Domains(DomainsRecord { embedding, summary, .. })
            | Self::Apply(ApplyRecord { embedding, summary, .. })
            | Self::Cluster(ClusterRecord { embedding, summary, .. }) => {
                Some((embedding, summary.as_ref()))
            }
            Self::Align(_) | Self::Deconvolve(_) | Self::Denoise(_) | Self::Trajectory(_) => None,
        }
    }

    /// The dotted paths of the stored fields that list values of a user's column, which a report must omit.
    pub fn list_private_fields(&self) -> &'static [&'static str] {
        match self {
            Self::Domains(DomainsRecord { settings, .. })
            | Self::Apply(ApplyRecord { settings, .. })
                if settings.batch_key != BatchKey::Samples =>
            {
                &["corrections.batch"]
            }
            Self::Deconvolve(_) => &["groups"],
            Self::Align(_)
            | Self::Domains(_)
            | Self::Apply(_)
            | Self::Cluster(_)
            | Self::Denoise(_)
            | Self::Trajectory(_) => &[],
        }
    }

    pub(crate) fn to_stored_fields(&self) -> Map<String, Value> {
        let Value::Object(fields) = json!(self) else { unreachable!("a tagged enum is an object") };
        fields.into_iter().map(|(name, value)| (name, convert_rows_to_columns(value))).collect()
    }
}

impl From<RawRecord> for StoredRecord {
    fn from(raw: RawRecord) -> Self {
        let mut fields = raw.fields.as_object().cloned().unwrap_or_default();
        fields.shift_remove(MANIFEST);
        let rows: Value =
            fields.iter().map(|(name, value)| (name, convert_columns_to_rows(value))).collect();
        Self {
            record: RunRecord::deserialize(&rows).ok(),
            left_out: Vec::deserialize(&rows["left_out"]).unwrap_or_default(),
            outputs: raw.outputs().to_vec(),
            key: raw.key,
            fields,
        }
    }
}

/// The records of a study, in the order in which jobs build on each other.
pub fn read_records(study: &Study) -> Vec<StoredRecord> {
    let mut records: Vec<StoredRecord> =
        study.read_raw_records().into_iter().map(Into::into).collect();
    records.sort_by_key(|stored| match stored.record {
        Some(RunRecord::Align(_)) => 0,
        Some(RunRecord::Domains(_)) => 1,
        Some(RunRecord::Apply(_)) => 2,
        Some(RunRecord::Cluster(_)) => 3,
        _ => 4,
    });
    records
}
