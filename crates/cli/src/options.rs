//! Options that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{
    NonEmptyStringValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tissuegraph::clustering::ClusterMethod;
use tissuegraph::data::DeviceKind;
use tissuegraph::io::{AnnDataError, OutputFile, Study};
use tissuegraph::jobs::{SeriesOptions, StoreOptions};
use tissuegraph::results::Overwrite;
use tissuegraph::workflows::Setting;
use tissuegraph::workflows::domains::PartitionParams;

use crate::outputs::create_output;

/// Parses one of `names` into the library's enum that has those serde names.
pub fn parse_choice<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// A file to write.
#[derive(Args)]
pub struct OutputArgs {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Overwrite the output if it exists
    #[arg(long, help_heading = "Output")]
    pub force: bool,
}

impl OutputArgs {
    /// Checks that the output is writable, is not an input of the study, and does not have the extension of a
    /// format other than `extension`.
    pub fn create_output(&self, study: &Study, extension: &str) -> anyhow::Result<OutputFile> {
        let output = create_output(&self.output, self.force, study.inputs())?;
        output.require_extension(extension).map_err(|error| match error.cause() {
            AnnDataError::ExtensionMismatch { actual, .. } if actual == "csv" => {
                anyhow::anyhow!("{error}, and make the table from it with `export`")
            }
            _ => error.into(),
        })
    }
}

/// An `.h5ad` to write, with the input and new results.
#[derive(Args)]
pub struct ResultArgs {
    #[command(flatten)]
    pub file: OutputArgs,
    /// The name under which the results are stored
    #[arg(long, value_name = "NAME", help_heading = "Output", value_parser = NonEmptyStringValueParser::new())]
    pub key: Option<String>,
    /// Overwrite the input's existing entries under the results' keys
    #[arg(long, help_heading = "Output")]
    replace_keys: bool,
}

impl ResultArgs {
    /// Checks the output path.
    pub fn create_output(&self, study: &Study) -> anyhow::Result<OutputFile> {
        self.file.create_output(study, "h5ad")
    }

    pub fn to_options(&self) -> StoreOptions {
        let mut options = StoreOptions::default();
        options.key = self.key.clone();
        options.overwrite(if self.replace_keys { Overwrite::Replace } else { Overwrite::Refuse })
    }
}

/// How serial sections form stacks.
#[derive(Args)]
pub struct SeriesArgs {
    /// The column, such as the patient, within whose groups the sections are serial [default: all are one series]
    #[arg(long, value_name = "COLUMN", help_heading = "Samples")]
    series_key: Option<String>,
    /// The distance between sections in the positions' unit; stores x, y and z in `spatial_3d`
    #[arg(long, value_name = "DISTANCE", help_heading = "Samples")]
    section_spacing: Option<f64>,
}

impl SeriesArgs {
    pub fn to_options(&self) -> SeriesOptions {
        let mut options = SeriesOptions::default();
        (options.series_key, options.section_spacing) =
            (self.series_key.clone(), self.section_spacing);
        options
    }
}

/// The settings of a model.
#[derive(Args)]
pub struct ModelArgs {
    /// The number of training epochs of a network [default: the paper's]
    #[arg(long, value_name = "N", help_heading = "Model")]
    epochs: Option<usize>,
    /// Any setting of the method; an unknown name lists them all
    #[arg(long = "set", value_name = "NAME=VALUE", help_heading = "Model")]
    settings: Vec<Setting>,
    /// The device that trains a network
    #[arg(long, default_value = "cpu", value_parser = parse_choice::<DeviceKind>(&["cpu", "cuda", "metal"]), help_heading = "Model")]
    pub device: DeviceKind,
}

impl ModelArgs {
    /// A method's settings, with those that the user gave.
    pub fn override_settings<T: Serialize + DeserializeOwned>(
        &self,
        method: T,
    ) -> anyhow::Result<T> {
        let epochs = self.epochs.map(|epochs| Setting::new("epochs", epochs));
        Ok(epochs
            .iter()
            .chain(&self.settings)
            .try_fold(method, |method, setting| setting.apply(&method))?)
    }
}

/// The clustering and refinement of an embedding.
#[derive(Args)]
pub struct PartitionArgs {
    /// The number of domains [default: selected from the data]
    #[arg(short = 'k', long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    count: Option<usize>,
    /// The minimum and maximum number of domains to try without -k [default: 2 20]
    #[arg(long, num_args = 2, value_names = ["MIN", "MAX"], conflicts_with = "count", help_heading = "Clustering")]
    count_range: Option<Vec<usize>>,
    /// The clustering algorithm [default: depends on the method]
    #[arg(long, value_parser = parse_choice::<ClusterMethod>(&["consensus", "mclust", "kmeans", "louvain", "leiden", "dec"]), help_heading = "Clustering")]
    cluster: Option<ClusterMethod>,
    /// The resolution of Louvain and Leiden [default: 1]
    #[arg(long, help_heading = "Clustering")]
    resolution: Option<f64>,
    /// Relabel each spot by a majority vote of its N nearest spots
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Clustering")]
    refine: usize,
}

impl PartitionArgs {
    pub fn to_params(&self) -> PartitionParams {
        let mut params = PartitionParams::default().refine(self.refine);
        (params.count, params.cluster, params.resolution) =
            (self.count, self.cluster, self.resolution);
        params.count_range = self.count_range.as_ref().map(|bounds| bounds[0]..=bounds[1]);
        params
    }
}

#[derive(Args)]
pub struct SeedArgs {
    /// Random seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

/// An annotation to score against.
#[derive(Args)]
pub struct TruthArgs {
    /// A column, or a table by barcode, to score against; it is not used for fitting
    #[arg(long, value_name = "COLUMN|FILE")]
    pub truth: Option<String>,
}
