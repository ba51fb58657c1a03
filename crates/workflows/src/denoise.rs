//! Denoised expression.
//!
//! ```
//! use tissuegraph_workflows::denoise::DenoiseParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let denoised = DenoiseParams::default().genes(vec!["gene0".into()]).fit(&section)?;
//! assert_eq!((denoised.genes[0], denoised.values.nrows()), (0, section.spot_count()));
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

use std::fmt;

use derive_setters::Setters;
use ndarray::ArcArray2;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, DeviceKind, Seed};
use tissuegraph_models::ModelError;
use tissuegraph_models::denoise::CountDenoiserParams;
#[cfg(feature = "networks")]
use tissuegraph_models::{graphst::GraphStParams, stcluster::StClusterParams};

use crate::MethodSettings;
use crate::error::{Error, Result, format_examples};
use crate::settings::parse_method_name;

/// The maximum size of a result: 8 GB of `f32`.
const MAX_VALUE_COUNT: usize = 2_000_000_000;

/// A denoising method with its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum DenoiseMethod {
    /// The default: a count regression on the principal components of each spot and its neighbourhood.
    Counts(CountDenoiserParams),
    /// stCluster's denoiser. It needs the feature `networks`.
    #[cfg(feature = "networks")]
    StCluster(StClusterParams),
    /// GraphST's reconstruction. It needs the feature `networks`.
    #[cfg(feature = "networks")]
    GraphSt(GraphStParams),
}

impl Default for DenoiseMethod {
    fn default() -> Self {
        Self::Counts(CountDenoiserParams::default())
    }
}

impl DenoiseMethod {
    /// The names of the methods in this build, the default first.
    pub const NAMES: &[&str] =
        if cfg!(feature = "networks") { &["counts", "stcluster", "graphst"] } else { &["counts"] };

    /// The method with one of the [`NAMES`](Self::NAMES), with its default parameters.
    pub fn from_name(name: &str) -> Option<Self> {
        parse_method_name(name)
    }

    /// The method's name, and the number of highly variable genes that it denoises.
    fn get_name_and_gene_count(&self) -> (&'static str, usize) {
        match self {
            Self::Counts(params) => ("counts", params.gene_count),
            #[cfg(feature = "networks")]
            Self::StCluster(params) => ("stcluster", params.genes),
            #[cfg(feature = "networks")]
            Self::GraphSt(params) => ("graphst", params.genes),
        }
    }
}

/// Parameters for denoising.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DenoiseParams {
    /// The method.
    pub method: DenoiseMethod,
    /// Genes to denoise besides the highly variable ones. Names are matched case-insensitively.
    pub genes: Vec<String>,
}

/// The parameters and the context of a finished fit, as run records store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DenoiseSettings {
    /// The method.
    pub method: MethodSettings,
    /// The genes that were requested.
    pub genes: Vec<String>,
    /// The random seed.
    pub seed: Seed,
    /// The device that trained the network.
    pub device: DeviceKind,
}

/// The denoised expression of some genes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Denoised {
    /// The genes, as ascending columns of the dataset.
    pub genes: Vec<usize>,
    /// Spots × genes, on the scale of `log1p` of counts per 10,000.
    pub values: ArcArray2<f32>,
    /// How they were computed.
    pub settings: DenoiseSettings,
}

/// The shape of a [`Denoised`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DenoiseSummary {
    /// The number of spots.
    #[serde(rename = "spots")]
    pub spot_count: usize,
    /// The number of genes.
    #[serde(rename = "genes")]
    pub gene_count: usize,
}

impl DenoiseParams {
    /// Denoises a section.
    ///
    /// # Errors
    /// If a requested gene does not exist, the result would exceed 8 GB, or the method cannot fit the data.
    pub fn fit(&self, section: &Dataset) -> Result<Denoised> {
        self.fit_with(section, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed, device and progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`].
    pub fn fit_with(&self, section: &Dataset, context: &Context) -> Result<Denoised> {
        let find_gene = |gene: &String| {
            section.genes().find_row(gene).ok_or_else(|| Error::UnknownGene {
                gene: gene.clone(),
                examples: format_examples(section.genes().names()),
            })
        };
        let extra_genes = self.genes.iter().map(find_gene).collect::<Result<Vec<_>>>()?;
        let (name, variable_gene_count) = self.method.get_name_and_gene_count();
        let gene_count =
            section.gene_count().min(variable_gene_count.saturating_add(extra_genes.len()));
        if let actual @ MAX_VALUE_COUNT.. = section.spot_count() * gene_count {
            let remedy = "denoise fewer genes, with the setting genes=N";
            return Err(ModelError::TooMany {
                items: "denoised values",
                actual,
                max: MAX_VALUE_COUNT,
                remedy,
            }
            .into());
        }
        let (genes, values) = match &self.method {
            DenoiseMethod::Counts(params) => params.denoise(section, &extra_genes, context),
            #[cfg(feature = "networks")]
            DenoiseMethod::StCluster(params) => params.denoise(section, &extra_genes, context),
            #[cfg(feature = "networks")]
            DenoiseMethod::GraphSt(params) => params.reconstruct(section, &extra_genes, context),
        }?;
        let settings = DenoiseSettings {
            method: MethodSettings::new(name, &self.method),
            genes: self.genes.clone(),
            seed: context.seed,
            device: context.device,
        };
        Ok(Denoised { genes, values: values.into_shared(), settings })
    }
}

impl Denoised {
    /// The shape of the result.
    pub fn summarize(&self) -> DenoiseSummary {
        DenoiseSummary { spot_count: self.values.nrows(), gene_count: self.genes.len() }
    }
}

impl fmt::Display for DenoiseSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { spot_count, gene_count } = self;
        writeln!(
            formatter,
            "Denoised {gene_count} genes in {spot_count} spots; the output holds only those genes"
        )
    }
}
