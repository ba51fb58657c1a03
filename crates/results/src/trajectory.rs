//! UMAP and PAGA as annotations, under the keys that scanpy's plots read.

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tissuegraph_anndata::{AnnDataSlot, Element};
use tissuegraph_data::{Seed, sparse};
use tissuegraph_io::Study;
use tissuegraph_io::annotations::{Dependencies, FitIdentity, ResultKey, ResultValue};
use tissuegraph_workflows::trajectory::{
    GroupGraph, Trajectory, TrajectorySettings, TrajectorySummary,
};

use crate::schema::{create_auxiliary_key, create_mapping};
use crate::{KeySchema, RunRecord, ToAnnotations};

/// The keys of a [`Trajectory`]: scanpy's, each with an optional suffix as in `X_umap_NAME`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TrajectoryKeys {
    /// The suffix.
    pub name: Option<String>,
    /// The column of PAGA's groups, if there is a PAGA graph.
    pub group_column: Option<String>,
    /// The sizes of those groups in the whole input, if it has more spots than the dataset. The stored graph identifies its
    /// groups by them.
    pub input_group_sizes: Option<Vec<usize>>,
    /// Whether to leave scanpy's `uns[COLUMN_sizes]` as it is.
    pub keeps_group_sizes: bool,
}

/// An entry of a [`Trajectory`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants are scanpy's entries")]
pub enum TrajectoryOutput {
    Umap,
    Distances,
    Connectivities,
    Neighbors { distances_key: String, connectivities_key: String },
    Paga { input_group_sizes: Option<Vec<usize>> },
    GroupSizes,
}

/// The record of a trajectory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrajectoryRecord {
    /// The random seed.
    pub seed: Seed,
    /// The parameters.
    pub settings: TrajectorySettings,
    /// The inputs and the backbone.
    #[serde(flatten)]
    pub summary: TrajectorySummary,
}

impl TrajectoryKeys {
    /// The keys with the suffix `name`, with a PAGA graph if there is a `group_column`.
    pub fn new(name: Option<&str>, group_column: Option<&str>) -> Self {
        Self {
            name: name.map(String::from),
            group_column: group_column.map(String::from),
            ..Self::default()
        }
    }

    /// The key of `obsm` with the UMAP.
    pub fn format_umap_key(&self) -> String {
        self.append_name("X_umap")
    }

    /// The key of `uns` with the PAGA graph.
    pub fn format_paga_key(&self) -> String {
        self.append_name("paga")
    }

    /// The key of `uns` with the sizes of PAGA's groups.
    pub fn format_group_sizes_key(&self) -> String {
        format!("{}_sizes", self.group_column.as_deref().unwrap_or_default())
    }

    fn append_name(&self, key: &str) -> String {
        self.name.as_ref().map_or_else(|| key.into(), |name| format!("{key}_{name}"))
    }
}

impl KeySchema for TrajectoryKeys {
    type Output = TrajectoryOutput;

    fn get_record_key(&self) -> String {
        self.append_name("trajectory")
    }

    fn list_outputs(&self) -> Vec<(TrajectoryOutput, ResultKey)> {
        use AnnDataSlot::{Obsm, Obsp, Uns};
        let [distances_key, connectivities_key] =
            ["distances", "connectivities"].map(|key| self.append_name(key));
        let mut outputs = vec![
            (TrajectoryOutput::Umap, Obsm, self.format_umap_key()),
            (TrajectoryOutput::Distances, Obsp, distances_key.clone()),
            (TrajectoryOutput::Connectivities, Obsp, connectivities_key.clone()),
            (
                TrajectoryOutput::Neighbors { distances_key, connectivities_key },
                Uns,
                self.append_name("neighbors"),
            ),
        ];
        if self.group_column.is_some() {
            let input_group_sizes = self.input_group_sizes.clone();
            outputs.push((
                TrajectoryOutput::Paga { input_group_sizes },
                Uns,
                self.format_paga_key(),
            ));
            if !self.keeps_group_sizes {
                outputs.push((TrajectoryOutput::GroupSizes, Uns, self.format_group_sizes_key()));
            }
        }
        outputs
            .into_iter()
            .map(|(output, slot, key)| (output, create_auxiliary_key(slot, key)))
            .collect()
    }
}

impl ToAnnotations for Trajectory {
    type Keys = TrajectoryKeys;
    type Summary = TrajectorySummary;

    fn to_value(&self, output: TrajectoryOutput) -> Option<ResultValue> {
        let neighbors = &self.umap.neighbors;
        Some(match output {
            TrajectoryOutput::Umap => ResultValue::Matrix(self.umap.positions.to_shared()),
            TrajectoryOutput::Distances => {
                ResultValue::Sparse(sparse::from_rows(self.umap.graph.shape(), |spot, row| {
                    row.extend(
                        neighbors
                            .indices(spot)
                            .iter()
                            .copied()
                            .zip(neighbors.distances(spot).iter().copied()),
                    );
                }))
            }
            TrajectoryOutput::Connectivities => ResultValue::Sparse(self.umap.graph.clone()),
            TrajectoryOutput::Neighbors { distances_key, connectivities_key } => {
                let params = json!({
                    "n_neighbors": self.settings.umap.neighbor_count,
                    "method": "umap",
                    "metric": "euclidean",
                    "use_rep": self.embedding,
                });
                create_mapping(
                    &json!({"distances_key": distances_key, "connectivities_key": connectivities_key, "params": params}),
                    [],
                )
            }
            TrajectoryOutput::Paga { input_group_sizes } => {
                create_paga_entry(self.group_graph.as_ref()?, input_group_sizes)
            }
            TrajectoryOutput::GroupSizes => ResultValue::Unstructured(Element::from_json(&json!(
                self.group_graph.as_ref()?.paga.sizes
            ))),
        })
    }

    fn to_record(&self, _: &TrajectoryKeys, summary: &TrajectorySummary) -> RunRecord {
        let settings = self.settings.clone();
        RunRecord::Trajectory(TrajectoryRecord {
            seed: settings.seed,
            settings,
            summary: summary.clone(),
        })
    }

    fn list_dependencies(&self, keys: &TrajectoryKeys) -> Dependencies {
        Dependencies {
            fit: Some(FitIdentity {
                id: self.compute_fit_id(),
                labels: None,
                coordinates: Some(keys.format_umap_key()),
            }),
            inputs: self.embedding.iter().cloned().collect(),
            uses_positions: false,
            group_columns: self.group_graph.iter().map(|graph| graph.column.clone()).collect(),
            group_fields: vec!["groups".into(), "backbone".into()],
        }
    }
}

fn create_paga_entry(graph: &GroupGraph, input_group_sizes: Option<Vec<usize>>) -> ResultValue {
    let positions: Vec<_> =
        graph.positions.outer_iter().map(|position| position.to_vec()).collect();
    let connectivities = graph.paga.connectivities.mapv(|connectivity| connectivity as f32);
    let mut tree = Array2::zeros(connectivities.dim());
    graph.paga.spanning_tree.iter().for_each(|&edge| tree[edge] = connectivities[edge]);
    let sizes = input_group_sizes.as_ref().unwrap_or(&graph.paga.sizes);
    create_mapping(
        &json!({"groups": graph.column, "pos": positions, "sizes": sizes}),
        [("connectivities", connectivities.view()), ("connectivities_tree", tree.view())],
    )
}

/// The keys of `uns` with a PAGA graph, ours or scanpy's, each with the column of its groups.
pub fn list_paga_graphs(study: &Study) -> Vec<(String, String)> {
    let read_group_column = |key: &str| {
        let column = study.read_uns(&[key, "groups"]).ok()??;
        Some((key.into(), column.as_str()?.into()))
    };
    study
        .iter_keys(AnnDataSlot::Uns)
        .filter(|key| key.starts_with("paga"))
        .filter_map(read_group_column)
        .collect()
}
