//! The study's metadata in `uns["tissuegraph"]["study"]`, which every later read applies.

use serde::{Deserialize, Serialize};
use tissuegraph_anndata::{AnnData, Element};
use tissuegraph_data::{Layout, Platform};

use super::positions::SPATIAL;
use crate::keys::{RECORDS, STUDY};
use crate::{MissingGenes, ValueScale};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StudyMetadata {
    pub platform: Option<Platform>,
    pub sample_key: Option<String>,
    /// Whether the user gave the sample key, `none` included, so that overlaid spots are accepted.
    pub is_sample_key_stated: Option<bool>,
    pub layout: Option<Layout>,
    /// The key of `obsm` with the positions after alignment.
    pub aligned: Option<String>,
    /// The key of `obsm` with those positions and each section's z.
    pub aligned_3d: Option<String>,
    /// The column of `obs` within whose groups the samples are serial.
    pub series_key: Option<String>,
    /// The location of the positions that the user gave.
    pub positions: Option<Vec<String>>,
    /// The layer with the counts of stacked inputs that stored them under different keys.
    pub layer: Option<String>,
    pub value_scale: Option<StatedScale>,
    /// The column of `var` that marks the genes which all samples measured.
    pub shared_key: Option<String>,
    /// The location of the samples' gene panels, if they differ.
    pub panels: Option<StoredPanels>,
    /// The policy that the user gave when the panels were inferred.
    pub missing_genes: Option<MissingGenes>,
    /// The file's gene count before it was first subset.
    #[serde(rename = "genes_before_cut")]
    pub original_gene_count: Option<usize>,
}

/// The location of the samples' gene panels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPanels {
    /// The column of `obs` with the samples.
    pub sample_key: String,
    /// The data frame of `varm` with a Boolean column for each sample.
    pub varm_key: String,
}

/// The scale that the user stated for a matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StatedScale {
    /// `X`, `raw` or a layer's key.
    pub matrix: String,
    pub scale: ValueScale,
    /// The maximum of the stored matrix. A different maximum shows that the matrix has been transformed since.
    pub max_value: f32,
}

/// Reads and updates the study's metadata in `uns`.
pub trait StudyMetadataExt {
    fn read_metadata(&self) -> StudyMetadata;

    fn update_metadata(&mut self, update: impl FnOnce(&mut StudyMetadata));

    /// The platform in the metadata, or else the one that Space Ranger's scale factors imply.
    fn detect_platform(&self) -> Option<Platform>;
}

impl StudyMetadataExt for AnnData {
    fn read_metadata(&self) -> StudyMetadata {
        let stored = self.get_uns(&[RECORDS, STUDY]).and_then(|stored| stored.to_json().ok());
        stored.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default()
    }

    fn update_metadata(&mut self, update: impl FnOnce(&mut StudyMetadata)) {
        let original = self.read_metadata();
        let mut updated = original.clone();
        update(&mut updated);
        if updated != original {
            self.insert_uns(&[RECORDS], STUDY, Element::from_json(&serde_json::json!(updated)));
        }
    }

    fn detect_platform(&self) -> Option<Platform> {
        self.read_metadata().platform.or_else(|| {
            let (_, library) = self.uns.get(SPATIAL)?.as_dict()?.first()?;
            let factors = library.as_dict()?.get("scalefactors")?.as_dict()?;
            let hd_platform = factors.contains_key("bin_size_um").then_some(Platform::VisiumHd);
            hd_platform
                .or(factors.contains_key("fiducial_diameter_fullres").then_some(Platform::Visium))
        })
    }
}
