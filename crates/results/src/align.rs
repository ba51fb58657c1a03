//! Alignments as annotations.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tissuegraph_anndata::AnnDataSlot;
use tissuegraph_data::Layout;
use tissuegraph_io::annotations::{Annotations, Dependencies, ResultKey, ResultValue};
use tissuegraph_workflows::MethodSettings;
use tissuegraph_workflows::align::{AlignMethod, Alignment, AlignmentSummary};

use crate::schema::{create_auxiliary_key, create_mapping};
use crate::{KeySchema, RunRecord, ToAnnotations};

/// The keys of an [`Alignment`]: the positions in `obsm[name]`, and for PASTE `obsp[name_coupling]` and the centre's
/// factors in `uns[name_centre]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AlignmentKeys {
    name: String,
    has_coupling: bool,
    has_center: bool,
}

/// An entry of an [`Alignment`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the names describe the entries")]
pub enum AlignmentOutput {
    Positions,
    Coupling,
    Center,
}

/// The record of an alignment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AlignRecord {
    /// The method, with the random seed if it uses one.
    pub settings: MethodSettings,
    /// The transforms and scores.
    #[serde(flatten)]
    pub summary: Option<AlignmentSummary>,
}

/// The key of aligned positions with each section's z. They have no record, and are dropped with the alignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Positions3dKey(pub ResultKey);

impl AlignmentKeys {
    /// The default name.
    pub const DEFAULT_NAME: &str = "spatial_aligned";

    /// The keys under `name` of what `method` computes.
    pub fn new(name: &str, method: &AlignMethod) -> Self {
        Self {
            name: name.into(),
            has_coupling: matches!(method, AlignMethod::Paste(_)),
            has_center: method.has_center(),
        }
    }
}

impl KeySchema for AlignmentKeys {
    type Output = AlignmentOutput;

    fn get_record_key(&self) -> String {
        self.name.clone()
    }

    fn list_outputs(&self) -> Vec<(AlignmentOutput, ResultKey)> {
        let create_output = |output, slot, suffix| {
            (output, create_auxiliary_key(slot, format!("{}{suffix}", self.name)))
        };
        let mut outputs = vec![create_output(AlignmentOutput::Positions, AnnDataSlot::Obsm, "")];
        outputs.extend(
            self.has_coupling
                .then(|| create_output(AlignmentOutput::Coupling, AnnDataSlot::Obsp, "_coupling")),
        );
        outputs.extend(
            self.has_center
                .then(|| create_output(AlignmentOutput::Center, AnnDataSlot::Uns, "_centre")),
        );
        outputs
    }
}

impl ToAnnotations for Alignment {
    type Keys = AlignmentKeys;
    type Summary = AlignmentSummary;

    fn to_value(&self, output: AlignmentOutput) -> Option<ResultValue> {
        match output {
            AlignmentOutput::Positions => Some(ResultValue::AlignedPositions(
                self.positions().to_owned(),
                self.method().layout(),
            )),
            AlignmentOutput::Coupling => self.to_coupling_matrix().map(ResultValue::Sparse),
            AlignmentOutput::Center => self.center().map(|(center, genes)| {
                create_mapping(
                    &json!({ "genes": genes }),
                    [("W", center.w.view()), ("H", center.h.view())],
                )
            }),
        }
    }

    fn to_record(&self, _: &AlignmentKeys, summary: &AlignmentSummary) -> RunRecord {
        let mut settings = MethodSettings::new(self.method().name(), self.method());
        if self.method().layout() == Layout::Stacked {
            settings.parameters.insert("seed".into(), json!(self.seed()));
        }
        RunRecord::Align(AlignRecord { settings, summary: Some(summary.clone()) })
    }

    fn list_dependencies(&self, _: &AlignmentKeys) -> Dependencies {
        Dependencies::default()
    }
}

impl Positions3dKey {
    /// `obsm["spatial_3d"]`, or `obsm[name_3d]` for a job with a name.
    pub fn new(name: Option<&str>) -> Self {
        Self(create_auxiliary_key(AnnDataSlot::Obsm, format!("{}_3d", name.unwrap_or("spatial"))))
    }

    /// The annotation of `positions`, spots × 3.
    pub fn to_annotations(&self, positions: Array2<f64>) -> Annotations {
        Annotations::new(vec![(self.0.clone(), ResultValue::AlignedPositions3d(positions))], None)
    }
}
