//! The neighbour graph, the UMAP and the PAGA graph of an embedding.
//!
//! ```
//! use tissuegraph_workflows::trajectory::TrajectoryParams;
//!
//! let section = tissuegraph_fixtures::simulate_stripes(3, 0);
//! let trajectory = TrajectoryParams::default().by("label").fit(&section, None)?;
//! assert_eq!(trajectory.umap.positions.dim(), (section.spot_count(), 2));
//! assert_eq!(trajectory.group_graph.unwrap().groups.len(), 3);
//! # Ok::<(), tissuegraph_workflows::Error>(())
//! ```

use std::fmt;

use derive_setters::Setters;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tissuegraph_analysis::{Paga, Umap, UmapParams};
use tissuegraph_data::{Context, DataError, Dataset, Seed};
use tissuegraph_linalg::Pca;
use tissuegraph_preprocess::FeatureParams;

use crate::error::Result;
use crate::fit_id::compute_fit_id;

/// The number of principal components that replace a missing embedding.
const COMPONENT_COUNT: usize = 30;

/// Parameters for a trajectory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct TrajectoryParams {
    /// The column with PAGA's groups. Without it there is only a UMAP.
    pub by: Option<String>,
    /// The neighbour graph and the layout.
    pub umap: UmapParams,
}

/// The parameters and the seed of a finished UMAP, as run records store them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TrajectorySettings {
    /// The parameters.
    #[serde(flatten)]
    pub umap: UmapParams,
    /// The random seed.
    pub seed: Seed,
}

/// The UMAP of an embedding, and the PAGA graph of its groups.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trajectory {
    /// The neighbour graph and the layout.
    pub umap: Umap,
    /// The PAGA graph, if a column of groups was given.
    pub group_graph: Option<GroupGraph>,
    /// The name of the embedding, unless principal components were used.
    pub embedding: Option<String>,
    /// How the UMAP was computed.
    pub settings: TrajectorySettings,
}

/// A PAGA graph with its labels and layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupGraph {
    /// The column of the groups.
    pub column: String,
    /// The groups' names.
    pub groups: Vec<String>,
    /// The connectivities and their maximum spanning tree.
    pub paga: Paga,
    /// The groups' positions in the UMAP, groups × 2.
    pub positions: Array2<f64>,
}

/// The inputs and the backbone of a [`Trajectory`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TrajectorySummary {
    /// The name of the embedding, unless principal components were used.
    pub embedding: Option<String>,
    /// The column of PAGA's groups, if there was one.
    pub groups: Option<String>,
    /// The edges of PAGA's maximum spanning tree.
    pub backbone: Vec<BackboneEdge>,
}

/// An undirected edge between two groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackboneEdge {
    /// One group.
    pub from: String,
    /// The other group.
    pub to: String,
    /// Their PAGA connectivity, from 0 to 1.
    pub connectivity: f64,
}

impl TrajectoryParams {
    /// Computes the trajectory of an `embedding`, given as its name and its values. Without one, it uses 30 principal
    /// components of the log-normalised highly variable genes.
    ///
    /// # Errors
    /// If a parameter is out of range, the column `by` cannot be groups, or the embedding does not have one finite row
    /// for each spot.
    pub fn fit(
        &self,
        section: &Dataset,
        embedding: Option<(&str, ArrayView2<f32>)>,
    ) -> Result<Trajectory> {
        self.fit_with(section, embedding, &Context::default())
    }

    /// [`fit`](Self::fit) with the seed and progress reporter of `context`.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), or [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn fit_with(
        &self,
        section: &Dataset,
        embedding: Option<(&str, ArrayView2<f32>)>,
        context: &Context,
    ) -> Result<Trajectory> {
        self.umap.validate()?;
        let labels = self.by.as_ref().map(|column| section.spots().labels(column)).transpose()?;
        labels.iter().try_for_each(|labels| Paga::validate_labels(labels))?;
        let umap = match embedding {
            Some((_, values)) => {
                DataError::check_length("the embedding", values.nrows(), section.spot_count())?;
                self.umap.fit(values, context)?
            }
            None => self.umap.fit(compute_components(section, context).view(), context)?,
        };
        let group_graph = match self.by.clone().zip(labels) {
            Some((column, labels)) => Some(GroupGraph {
                column,
                groups: labels.names().to_vec(),
                paga: Paga::from_neighbors(&umap.neighbors, &labels)?,
                positions: Paga::compute_layout(&labels, umap.positions.view())?,
            }),
            None => None,
        };
        let settings = TrajectorySettings { umap: self.umap.clone(), seed: context.seed };
        Ok(Trajectory {
            umap,
            group_graph,
            embedding: embedding.map(|(name, _)| name.into()),
            settings,
        })
    }
}

fn compute_components(section: &Dataset, context: &Context) -> Array2<f32> {
    context.progress.note("there is no embedding, so the principal components are used".into());
    let (_, features) = FeatureParams::default().fit(section.counts(), context);
    Pca::fit_sparse(&features, COMPONENT_COUNT, context.seed).project_sparse(&features)
}

impl Trajectory {
    /// An identifier of the UMAP's coordinate system.
    pub fn compute_fit_id(&self) -> String {
        compute_fit_id(&Vec::from_iter(self.umap.positions.iter().take(100)))
    }

    /// The inputs and the backbone.
    pub fn summarize(&self) -> TrajectorySummary {
        let backbone = self.group_graph.iter().flat_map(|graph| {
            graph.paga.spanning_tree.iter().map(|&(from, to)| BackboneEdge {
                from: graph.groups[from].clone(),
                to: graph.groups[to].clone(),
                connectivity: graph.paga.connectivities[(from, to)],
            })
        });
        TrajectorySummary {
            embedding: self.embedding.clone(),
            groups: self.group_graph.as_ref().map(|graph| graph.column.clone()),
            backbone: backbone.collect(),
        }
    }
}

impl fmt::Display for TrajectorySummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            formatter,
            "UMAP of {}",
            self.embedding.as_deref().unwrap_or("the principal components")
        )?;
        if let Some(groups) = &self.groups {
            writeln!(formatter, "PAGA backbone of {groups}, with connectivities:")?;
        }
        self.backbone.iter().try_for_each(|BackboneEdge { from, to, connectivity }| {
            writeln!(formatter, "  {from} – {to}  {connectivity:.2}")
        })
    }
}
