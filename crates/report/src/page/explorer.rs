//! The layers of the page's map, and the marker genes of each group.

use std::borrow::Cow;

use serde_json::{Value, json};
use tissuegraph_analysis::{AnalysisError, Marker, Markers};
use tissuegraph_data::{Column, Labels, Layout, sparse};
use tissuegraph_io::{AnnDataSlot, Study};
use tissuegraph_results::{Role, StoredRecord};

use super::spots::{self, LabelLayer, ValueTable};
use crate::ReportError;
use crate::stored::{self, EXPRESSION_UNIT, Sections};

/// The maximum number of label columns written by jobs that are shown besides the groups.
const MAX_RESULT_LAYERS: usize = 3;
/// The page stores a category in 16 bits, and lists each in its legend.
const MAX_CATEGORIES: usize = 1000;
/// The maximum total number of markers over all groups. Each marker is a layer of the map.
const MAX_MARKER_COUNT: usize = 500;

pub struct Explorer {
    pub spots: Value,
    /// The size and the markers of each group, or null.
    pub groups: Value,
    /// Whether any group has p-values. A group that shares no sample with the other spots has none.
    pub has_p_values: bool,
    pub note: Option<String>,
}

/// `named_columns` are the label columns that the user requested, and `max_bytes` limits the encoded size of the
/// spots.
pub fn build_explorer(
    study: &Study,
    records: &[StoredRecord],
    groups: Option<&LabelLayer>,
    cell_type_key: Option<&str>,
    named_columns: &[&str],
    max_bytes: usize,
) -> Result<Explorer, ReportError> {
    let dataset = study.dataset();
    let sections = Sections::from_study(study, dataset.layout() == Layout::Stitched)?;
    let markers = groups.map(|groups| find_top_markers(study, groups)).transpose()?;
    let mut genes: Vec<_> = markers
        .iter()
        .flatten()
        .flat_map(|group| &group.markers)
        .map(|marker| marker.gene)
        .collect();
    genes.sort_unstable();
    genes.dedup();
    let expression = stored::compute_expression(dataset, &genes);
    let proportions = cell_type_key.filter(|key| study.contains_key(AnnDataSlot::Obsm, key));
    let proportions = proportions.map(|key| study.read_obsm_frame(key)).transpose()?;
    let depths = dataset.depths();

    let mut values = Vec::from_iter(proportions.iter().map(|(names, table)| ValueTable {
        kind: "Cell types",
        names: names.iter().map(String::as_str).collect(),
        unit: "proportion",
        add_row: Box::new(|spot, sums| add_if_finite(table.row(spot).into_iter().copied(), sums)),
    }));
    let get_role = |column: &str| {
        let mut outputs = records.iter().flat_map(|stored| &stored.outputs);
        outputs
            .find(|output| output.slot == AnnDataSlot::Obs && output.key == column)
            .map(|output| output.role)
    };
    let columns = dataset.spots().columns().map(|(name, _)| name);
    let result_columns: Vec<_> = columns.filter(|name| get_role(name).is_some()).collect();
    let confidences = dataset.spots().columns().filter_map(|(name, column)| match column {
        Column::Numbers(numbers) if get_role(name) == Some(Role::Confidence) => {
            Some((name, numbers))
        }
        _ => None,
    });
    values.extend(confidences.chain([("total counts", &depths)]).map(|(name, numbers)| {
        ValueTable {
            kind: "Quality",
            names: vec![name],
            unit: "",
            add_row: Box::new(|spot, sums| add_if_finite([numbers[spot] as f32].into_iter(), sums)),
        }
    }));
    let first_gene_layer: usize = values.iter().map(|table| table.names.len()).sum();
    values.push(ValueTable {
        kind: "Marker genes",
        names: genes.iter().map(|&gene| &*dataset.genes().names()[gene]).collect(),
        unit: EXPRESSION_UNIT,
        add_row: Box::new(|spot, sums| {
            sparse::iter_row(&expression, spot).for_each(|(gene, value)| sums[gene] += value);
            if let Some(panels) = dataset.panels() {
                let unmeasured = sums
                    .iter_mut()
                    .zip(&genes)
                    .filter(|(_, gene)| !panels.is_measured(spot, **gene));
                unmeasured.for_each(|(sum, _)| *sum = f32::NAN);
            }
            true
        }),
    });
    let other_labels = read_other_labels(study, groups, named_columns, &result_columns)?;
    let other_layers =
        other_labels.iter().map(|(name, labels)| LabelLayer::new(study, name, labels));
    let layers =
        groups.cloned().map(Ok).into_iter().chain(other_layers).collect::<Result<Vec<_>, _>>()?;
    let spots = spots::encode_spots(&sections, &layers, &values, max_bytes)?;

    let describe_marker = |marker: &Marker| {
        json!({
            "layer": genes.iter().position(|&gene| gene == marker.gene).map(|index| first_gene_layer + index),
            "log2_fold_change": marker.log2_fold_change,
            "fraction_in_group": marker.fraction_in_group,
            "fraction_in_reference": marker.fraction_in_reference,
            "p_adjusted": marker.p_adjusted,
        })
    };
    let has_p_values = markers.iter().flatten().any(|group| !group.confounded);
    let groups = groups.zip(markers).map(|(groups, markers)| {
        let describe_group = |(spots, top_markers): (Vec<usize>, TopMarkers)| {
            let markers: Vec<_> = top_markers.markers.iter().map(describe_marker).collect();
            json!({"spot_count": spots.len(), "markers": markers, "confounded": top_markers.confounded})
        };
        groups.labels.group_rows().into_iter().zip(markers).map(describe_group).collect::<Value>()
    });
    let note = (spots["count"] != dataset.spot_count()).then(|| {
        format!(
            "the map shows a random subsample of {} spots; the tables use all spots",
            spots["count"]
        )
    });
    Ok(Explorer { spots, groups: groups.into(), has_p_values, note })
}

/// Adds `values` to `sums` if all are finite, and returns whether they are.
fn add_if_finite(values: impl Iterator<Item = f32> + Clone, sums: &mut [f32]) -> bool {
    let is_finite = values.clone().all(f32::is_finite);
    if is_finite {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
    }
    is_finite
}

/// The top upregulated genes of a group, and whether the group is confounded with the samples.
#[derive(Default)]
struct TopMarkers {
    markers: Vec<Marker>,
    confounded: bool,
}

fn find_top_markers(study: &Study, groups: &LabelLayer) -> Result<Vec<TopMarkers>, ReportError> {
    let ranked_groups = match Markers::rank_genes(study.dataset(), groups.labels, None) {
        Err(AnalysisError::SingleGroup) => Vec::new(),
        ranked_groups => ranked_groups?.groups,
    };
    let markers_per_group = (MAX_MARKER_COUNT / ranked_groups.len().max(1)).clamp(3, 15);
    let select_markers = |name: &String| {
        let group = ranked_groups.iter().find(|group| group.name == *name)?;
        let upregulated =
            group.genes.iter().filter(|marker| marker.score > 0.0 && marker.log2_fold_change > 0.0);
        let upregulated =
            upregulated.filter(|marker| group.is_confounded || marker.p_adjusted <= 0.05);
        Some(TopMarkers {
            markers: upregulated.take(markers_per_group).copied().collect(),
            confounded: group.is_confounded,
        })
    };
    Ok(groups.labels.names().iter().map(|name| select_markers(name).unwrap_or_default()).collect())
}

/// The label columns other than the groups: `named_columns`, then the most recent results.
fn read_other_labels<'a>(
    study: &'a Study,
    groups: Option<&LabelLayer>,
    named_columns: &[&'a str],
    result_columns: &[&'a str],
) -> Result<Vec<(&'a str, Cow<'a, Labels>)>, ReportError> {
    let table = study.dataset().spots();
    let is_new = |name: &&str| groups.is_none_or(|groups| groups.name != *name);
    let is_shown = |name: &&str| {
        !named_columns.contains(name)
            && matches!(table.column(name), Ok(Column::Labels(labels)) if labels.names().len() <= MAX_CATEGORIES)
    };
    let results = result_columns.iter().copied().rev().filter(is_new).filter(is_shown);
    let read = |name| match table.labels(name)? {
        labels if labels.names().len() > MAX_CATEGORIES => Err(ReportError::TooManyCategories {
            column: name.into(),
            count: labels.names().len(),
            limit: MAX_CATEGORIES,
        }),
        labels => Ok((name, labels)),
    };
    named_columns
        .iter()
        .copied()
        .filter(is_new)
        .chain(results.take(MAX_RESULT_LAYERS))
        .map(read)
        .collect()
}
