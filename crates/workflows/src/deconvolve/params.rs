//! The parameters of a deconvolution, and the fit that they configure.

use derive_setters::Setters;
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, DeviceKind, Labels, Seed};
use tissuegraph_models::deconvolution::DeconvolutionParams;
#[cfg(feature = "networks")]
use tissuegraph_models::mapping::MappingParams;
use tissuegraph_preprocess::GeneMatch;

use super::reference::read_labels;
use super::{CellTypes, MappedCells, Proportions};
use crate::MethodSettings;
use crate::error::{Error, Result};
use crate::settings::parse_method_name;

/// With this many matched genes, the number of unmatched ones gets no note.
const SUFFICIENT_GENE_COUNT: usize = 500;

/// A deconvolution method with its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeconvolveMethod {
    /// The default: a mixture of the types' expression profiles.
    Mixture(DeconvolutionParams),
    /// GraphST's mapping of cells onto spots, as published. It needs the feature `networks`.
    #[cfg(feature = "networks")]
    GraphSt(MappingParams),
}

impl Default for DeconvolveMethod {
    fn default() -> Self {
        Self::Mixture(DeconvolutionParams::default())
    }
}

impl DeconvolveMethod {
    /// The method with this [`name`](Self::name), with its default parameters.
    pub fn from_name(name: &str) -> Option<Self> {
        parse_method_name(name)
    }

    /// The method's name in run records.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Mixture(_) => "mixture",
            #[cfg(feature = "networks")]
            Self::GraphSt(_) => "graphst",
        }
    }

    /// Whether the result has [`MappedCells`] instead of a goodness of fit.
    pub fn maps_cells(&self) -> bool {
        !matches!(self, Self::Mixture(_))
    }
}

/// Parameters for finding cell types. Start from [`CellTypes::params`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct DeconvolveParams {
    /// The columns of the reference whose labels are transferred to the spots.
    pub labels: Vec<String>,
    /// The method.
    pub method: DeconvolveMethod,
    /// For GraphST: the fraction of the cells, by decreasing weight, that counts in each spot.
    pub kept_fraction: f64,
    /// For GraphST: a larger reference is subsampled, stratified by type. By default as many cells as memory allows.
    pub max_cell_count: Option<usize>,
    /// For GraphST: genes of the reference to project onto the spots.
    pub genes: Vec<String>,
}

/// The parameters and the context of a finished fit, as run records store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `DeconvolveParams` and `Context`")]
pub struct DeconvolveSettings {
    pub labels: Vec<String>,
    pub method: MethodSettings,
    #[serde(rename = "kept")]
    pub kept_fraction: f64,
    #[serde(rename = "most_cells")]
    pub max_cell_count: Option<usize>,
    pub genes: Vec<String>,
    pub seed: Seed,
    pub device: DeviceKind,
}

/// The input of a method, after labels and genes are matched.
pub(super) struct MatchedInput<'a> {
    pub section: &'a Dataset,
    pub reference: &'a Dataset,
    /// The reference's labels in each requested column.
    pub labels: &'a [Labels],
    /// Pairs of a column of the section and a column of the reference.
    pub gene_pairs: &'a [(usize, usize)],
}

/// The output of a method.
pub(super) struct MethodOutput {
    /// Spots × labels, for each column of labels.
    pub proportions: Vec<Array2<f32>>,
    pub fit: Option<Vec<f32>>,
    pub cells: Option<MappedCells>,
    pub used_gene_count: usize,
}

impl DeconvolveParams {
    pub(super) fn new(label: String) -> Self {
        Self {
            labels: vec![label],
            method: DeconvolveMethod::default(),
            kept_fraction: 0.1,
            max_cell_count: None,
            genes: Vec::new(),
        }
    }

    /// Estimates each spot's composition. Each sample of `section` is fitted separately.
    ///
    /// # Errors
    /// If the reference lacks a column of `labels` or has under two types in it, too few genes match, or a parameter
    /// is out of range.
    pub fn fit(&self, section: &Dataset, reference: &Dataset) -> Result<CellTypes> {
        self.fit_with(section, reference, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed, device and progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`].
    pub fn fit_with(
        &self,
        section: &Dataset,
        reference: &Dataset,
        context: &Context,
    ) -> Result<CellTypes> {
        let labels = self.labels.iter().map(|column| read_labels(reference, column, context));
        let labels = labels.collect::<Result<Vec<_>>>()?;
        let first_labels = labels
            .first()
            .ok_or_else(|| Error::from_parameter("labels", "empty", "at least one column"))?;
        let gene_match = GeneMatch::from_tables(section.genes(), reference.genes())?;
        let gene_pairs: Vec<_> =
            gene_match.left.iter().copied().zip(gene_match.right.iter().copied()).collect();

        let (matched_count, possible_count) =
            (gene_pairs.len(), section.gene_count().min(reference.gene_count()));
        if 2 * matched_count < possible_count && matched_count < SUFFICIENT_GENE_COUNT {
            let message = format!(
                "only {matched_count} of {possible_count} genes match, so the proportions are unreliable and the fit \
                 score cannot show it; check that the reference is of this species and tissue"
            );
            context.progress.note(message.into());
        }

        let input = MatchedInput { section, reference, labels: &labels, gene_pairs: &gene_pairs };
        let output = match &self.method {
            DeconvolveMethod::Mixture(params) => self.fit_mixtures(params, &input, context)?,
            #[cfg(feature = "networks")]
            DeconvolveMethod::GraphSt(params) => self.map_cells(params, &input, context)?,
        };
        let proportions = (self.labels.iter().zip(&labels).zip(output.proportions))
            .map(|((column, labels), shares)| Proportions {
                column: column.clone(),
                types: labels.names().to_vec(),
                shares,
            })
            .collect();
        Ok(CellTypes {
            proportions,
            fit: output.fit,
            cells: output.cells,
            settings: DeconvolveSettings {
                labels: self.labels.clone(),
                method: MethodSettings::new(self.method.name(), &self.method),
                kept_fraction: self.kept_fraction,
                max_cell_count: self.max_cell_count,
                genes: self.genes.clone(),
                seed: context.seed,
                device: context.device,
            },
            gene_match,
            used_gene_count: output.used_gene_count,
            reference_cell_count: first_labels.len(),
            unlabeled_cell_count: first_labels.codes().iter().filter(|code| code.is_none()).count(),
        })
    }

    fn fit_mixtures(
        &self,
        params: &DeconvolutionParams,
        input: &MatchedInput,
        context: &Context,
    ) -> Result<MethodOutput> {
        if !self.genes.is_empty() {
            let expected = "none, since only the method graphst projects genes";
            return Err(Error::from_parameter("genes", self.genes.join(","), expected));
        }
        let mut output =
            MethodOutput { proportions: Vec::new(), fit: None, cells: None, used_gene_count: 0 };
        for labels in input.labels {
            let mixture =
                params.fit(input.section, input.reference, labels, input.gene_pairs, context)?;
            output.proportions.push(mixture.proportions);
            if output.fit.is_none() {
                (output.fit, output.used_gene_count) =
                    (Some(mixture.fit_scores), mixture.gene_count);
            }
        }
        Ok(output)
    }
}
