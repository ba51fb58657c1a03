//! Marker genes of groups of spots, and the gene sets that are over-represented among them.
//!
//! ```
//! use tissuegraph_workflows::markers::MarkerParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let summary = MarkerParams::default().by("label").fit(&section, &[])?.summarize();
//! assert!(summary.groups.len() == 3 && !summary.groups[0].markers.is_empty());
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

use std::fmt;

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use tissuegraph_analysis::{Enrichment, EnrichmentParams, Markers};
use tissuegraph_data::{Context, Dataset, GeneSet, Note};

use crate::domains::DOMAIN_COLUMN;
use crate::error::Result;

/// Parameters for finding markers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct MarkerParams {
    /// The column that holds the groups.
    pub by: String,
    /// The reference group. By default each group is compared with all other spots.
    pub against: Option<String>,
    /// The markers against which gene sets are tested.
    pub enrichment: EnrichmentParams,
}

impl Default for MarkerParams {
    fn default() -> Self {
        Self { by: DOMAIN_COLUMN.into(), against: None, enrichment: Default::default() }
    }
}

/// The markers of a dataset, with the names of its genes and gene sets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MarkerTables<'a> {
    /// The test of every gene in every group.
    pub markers: Markers,
    /// The test of every gene set that contains a marker.
    pub enrichment: Vec<Enrichment>,
    /// The names that the gene indices refer to.
    pub genes: &'a [String],
    /// The gene sets that the set indices refer to.
    pub gene_sets: &'a [GeneSet],
}

/// The top markers of each group.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct MarkerSummary {
    /// One entry for each group that was tested.
    pub groups: Vec<GroupSummary>,
}

/// One group of a [`MarkerSummary`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupSummary {
    /// Its name.
    pub name: String,
    /// The number of its spots.
    #[serde(rename = "spots")]
    pub spot_count: usize,
    /// Up to ten genes that are upregulated in it, by decreasing score.
    pub markers: Vec<String>,
    /// Its most enriched gene set, if one has an adjusted p-value below 0.05.
    pub gene_set: Option<String>,
}

impl MarkerParams {
    /// Tests every gene in every group, and then the `gene_sets`, if there are any.
    ///
    /// # Errors
    /// If the column `by` does not exist or has under two groups, `against` is none of them, or no gene set matches.
    pub fn fit<'a>(
        &self,
        section: &'a Dataset,
        gene_sets: &'a [GeneSet],
    ) -> Result<MarkerTables<'a>> {
        self.fit_with(section, gene_sets, &Context::default())
    }

    /// [`fit`](Self::fit) with the progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit).
    pub fn fit_with<'a>(
        &self,
        section: &'a Dataset,
        gene_sets: &'a [GeneSet],
        context: &Context,
    ) -> Result<MarkerTables<'a>> {
        let (by, labels) = (&self.by, section.spots().labels(&self.by)?);
        let markers = Markers::rank_genes(section, &labels, self.against.as_deref())?;
        let unlabeled_count = labels.codes().iter().filter(|code| code.is_none()).count();
        if self.against.is_none() && 10 * unlabeled_count > labels.len() {
            context.progress.note(Note::with_hint(
                format!("each group is compared with all other spots, {unlabeled_count} of which have no \"{by}\""),
                "to compare the groups among themselves, select their spots with {conditions}",
            ));
        }
        let confounded_count = markers.groups.iter().filter(|group| group.is_confounded).count();
        if confounded_count > 0 {
            let message = format!(
                "\"{by}\" does not vary within the samples of {confounded_count} of its groups. Spots are not \
                 replicates, so these get effect sizes without p-values or gene sets; test the pseudobulk counts of \
                 `summarize` in edgeR or DESeq2"
            );
            context.progress.note(message.into());
        }
        let genes = section.genes().names();
        let enrichment = match gene_sets {
            [] => Vec::new(),
            _ => self.enrichment.test_gene_sets(
                &markers,
                genes,
                gene_sets.iter().map(|set| &set.genes[..]),
            )?,
        };
        Ok(MarkerTables { markers, enrichment, genes, gene_sets })
    }
}

impl MarkerTables<'_> {
    /// The top markers of each group.
    pub fn summarize(&self) -> MarkerSummary {
        let groups = self.markers.groups.iter().enumerate().map(|(index, group)| {
            let upregulated = group.genes.iter().take(10).filter(|marker| marker.score > 0.0);
            let top_set =
                self.enrichment.iter().find(|set| set.group == index && set.p_adjusted < 0.05);
            GroupSummary {
                name: group.name.clone(),
                spot_count: group.spot_count,
                markers: upregulated.map(|marker| self.genes[marker.gene].clone()).collect(),
                gene_set: top_set.map(|top_set| self.gene_sets[top_set.set].name.clone()),
            }
        });
        MarkerSummary { groups: groups.collect() }
    }
}

impl fmt::Display for MarkerSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = self.groups.iter().map(|group| group.name.chars().count()).fold(5, usize::max);
        writeln!(formatter, "{:width$}  {:>7}  Top markers", "Group", "Spots")?;
        for GroupSummary { name, spot_count, markers, gene_set } in &self.groups {
            let markers = markers[..markers.len().min(6)].join(", ");
            let gene_set = gene_set.as_ref().map_or_else(String::new, |set| format!(" ({set})"));
            writeln!(formatter, "{name:width$}  {spot_count:>7}  {markers}{gene_set}")?;
        }
        Ok(())
    }
}
