//! Denoised expression as annotations.

use serde::{Deserialize, Serialize};
use tissuegraph_anndata::AnnDataSlot;
use tissuegraph_data::Seed;
use tissuegraph_io::annotations::{Dependencies, ResultKey, ResultValue};
use tissuegraph_workflows::denoise::{DenoiseSettings, DenoiseSummary, Denoised};

use crate::schema::create_auxiliary_key;
use crate::{KeySchema, RunRecord, ToAnnotations};

/// The key of a [`Denoised`]. Its insertion cuts the study to the denoised genes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DenoiseKeys {
    /// The key of `layers`.
    pub layer: String,
}

/// The record of a denoising.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DenoiseRecord {
    /// The random seed.
    pub seed: Seed,
    /// The parameters.
    pub settings: DenoiseSettings,
    /// The shape of the result.
    #[serde(flatten)]
    pub summary: Option<DenoiseSummary>,
}

impl Default for DenoiseKeys {
    /// `layers["denoised"]`.
    fn default() -> Self {
        Self { layer: "denoised".into() }
    }
}

impl KeySchema for DenoiseKeys {
    type Output = ();

    fn get_record_key(&self) -> String {
        self.layer.clone()
    }

    fn list_outputs(&self) -> Vec<((), ResultKey)> {
        vec![((), create_auxiliary_key(AnnDataSlot::Layers, &self.layer))]
    }
}

impl ToAnnotations for Denoised {
    type Keys = DenoiseKeys;
    type Summary = DenoiseSummary;

    /// The values are shared. Drop the result before the insertion, and they are not copied.
    fn to_value(&self, (): ()) -> Option<ResultValue> {
        Some(ResultValue::GeneSubsetLayer(self.genes.clone(), self.values.clone()))
    }

    fn to_record(&self, _: &DenoiseKeys, summary: &DenoiseSummary) -> RunRecord {
        let settings = self.settings.clone();
        RunRecord::Denoise(DenoiseRecord { seed: settings.seed, settings, summary: Some(*summary) })
    }

    fn list_dependencies(&self, _: &DenoiseKeys) -> Dependencies {
        Dependencies::default()
    }
}
