//! Aggregates by sample and group: spot fractions, cell-type composition and pseudobulk counts.
//!
//! ```
//! use tissuegraph_workflows::summarize::SummaryParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let tables = SummaryParams::default().by("label").fit(&section, None)?;
//! assert_eq!(tables.pseudobulk.unwrap().sum(), section.depths().iter().sum::<f64>());
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

use std::fmt;

use derive_setters::Setters;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tissuegraph_analysis::GroupPartition;
use tissuegraph_data::{Column, Context, Dataset, Labels, Note, Scale};

use crate::domains::DOMAIN_COLUMN;
use crate::error::Result;

/// Parameters for aggregating by sample and group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct SummaryParams {
    /// The column that holds the groups.
    pub by: String,
    /// The column that holds the samples, which is therefore not a covariate.
    pub sample_key: Option<String>,
    /// The name of the sample of a dataset without samples.
    pub sample_name: String,
}

impl Default for SummaryParams {
    fn default() -> Self {
        Self { by: DOMAIN_COLUMN.into(), sample_key: None, sample_name: "sample".into() }
    }
}

/// The cell types of each spot.
#[derive(Clone, Copy, Debug)]
pub enum Composition<'a> {
    /// The types' names and their proportions, spots × types.
    Proportions(&'a [String], ArrayView2<'a, f32>),
    /// One type for each spot.
    Labels(&'a Labels),
}

/// The aggregates. Each table has one row for each of the summary's pairs of a sample and a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SampleTables<'a> {
    /// The pairs of a sample and a group, with their spots and their fractions of the sample.
    pub summary: GroupPartition,
    /// The cell types, and their mean proportions.
    pub composition: Option<(Vec<String>, Array2<f64>)>,
    /// The summed counts of each gene, unless the input is normalised.
    pub pseudobulk: Option<Array2<f64>>,
    /// The names of the samples.
    pub samples: Vec<String>,
    /// The names of the groups.
    pub groups: Vec<String>,
    /// The names of the genes.
    pub genes: &'a [String],
    /// The columns that are constant within each sample, such as a condition or a donor.
    pub covariates: Vec<(&'a str, &'a Column)>,
}

/// The dimensions of some [`SampleTables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names describe the fields")]
pub struct TableSizes {
    #[serde(rename = "samples")]
    pub sample_count: usize,
    #[serde(rename = "groups")]
    pub group_count: usize,
    #[serde(rename = "cell_types")]
    pub cell_type_count: usize,
    #[serde(rename = "genes")]
    pub gene_count: usize,
}

impl SummaryParams {
    /// Aggregates a section, in time linear in its non-zero counts.
    ///
    /// # Errors
    /// If the column `by` does not exist or has no or too many groups, or `composition` has another number of spots.
    pub fn fit<'a>(
        &self,
        section: &'a Dataset,
        composition: Option<Composition>,
    ) -> Result<SampleTables<'a>> {
        self.fit_with(section, composition, &Context::default())
    }

    /// [`fit`](Self::fit) with the progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_with<'a>(
        &self,
        section: &'a Dataset,
        composition: Option<Composition>,
        context: &Context,
    ) -> Result<SampleTables<'a>> {
        let groups = section.spots().labels(&self.by)?.into_owned().remove_unused_categories();
        let summary = GroupPartition::new(&groups, section.samples())?;
        let composition = match composition {
            Some(Composition::Proportions(types, values)) => {
                Some((types.to_vec(), summary.compute_composition(values.view())?))
            }
            Some(Composition::Labels(types)) => {
                Some((types.names().to_vec(), summary.compute_label_composition(types)?))
            }
            None => None,
        };
        let has_counts = section.scale() == Scale::Counts;
        if !has_counts {
            context.progress.note(Note::with_hint(
                "there is no pseudobulk, since edgeR and DESeq2 need integer counts and these are normalised",
                "name a layer of counts with {layer}",
            ));
        }
        let key_columns = [Some(&*self.by), self.sample_key.as_deref()];
        let is_covariate = |(name, column): &(&str, &Column)| {
            !key_columns.contains(&Some(name))
                && section
                    .samples()
                    .is_some_and(|samples| is_constant_within_samples(column, samples))
        };
        Ok(SampleTables {
            composition,
            pseudobulk: has_counts.then(|| summary.compute_pseudobulk(section)).transpose()?,
            summary,
            samples: section
                .samples()
                .map_or_else(|| vec![self.sample_name.clone()], |samples| samples.names().to_vec()),
            groups: groups.names().to_vec(),
            genes: section.genes().names(),
            covariates: section.spots().columns().filter(is_covariate).collect(),
        })
    }
}

fn is_constant_within_samples(column: &Column, samples: &Labels) -> bool {
    let get_bits = |spot: usize| match column {
        Column::Numbers(values) => Some(values[spot].to_bits()),
        Column::Labels(labels) => labels.codes()[spot].map(u64::from),
    };
    let mut first_values = vec![None; samples.names().len()];
    let mut spots = samples.codes().iter().flatten().enumerate();
    spots.all(|(spot, &sample)| {
        *first_values[sample as usize].get_or_insert(get_bits(spot)) == get_bits(spot)
    })
}

impl SampleTables<'_> {
    /// The dimensions of the tables.
    pub fn summarize(&self) -> TableSizes {
        TableSizes {
            sample_count: self.samples.len(),
            group_count: self.groups.len(),
            cell_type_count: self.composition.as_ref().map_or(0, |(types, _)| types.len()),
            gene_count: self.pseudobulk.as_ref().map_or(0, Array2::ncols),
        }
    }
}

impl fmt::Display for TableSizes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { sample_count, group_count, cell_type_count, gene_count } = self;
        writeln!(
            formatter,
            "Samples: {sample_count}, groups: {group_count}, cell types: {cell_type_count}, genes: {gene_count}"
        )
    }
}
