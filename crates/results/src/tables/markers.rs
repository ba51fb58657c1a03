//! The tables of markers and of enriched gene sets.

use tissuegraph_io::Field;
use tissuegraph_workflows::markers::MarkerTables;

use super::ResultTable;

/// One row for each group and gene by decreasing score, or only for each group's `top` genes.
pub fn tabulate_markers<'a>(tables: &'a MarkerTables, top: Option<usize>) -> ResultTable<'a> {
    let header = [
        "group",
        "gene",
        "score",
        "log2_fold_change",
        "p_value",
        "p_adjusted",
        "share_in_group",
        "share_in_others",
        "auc",
    ];
    let groups = &tables.markers.groups;
    let mut row_offsets = vec![0];
    for group in groups {
        row_offsets.push(
            row_offsets[row_offsets.len() - 1] + group.genes.len().min(top.unwrap_or(usize::MAX)),
        );
    }
    ResultTable::new(header, row_offsets[groups.len()], move |row, column| {
        let group_index = row_offsets.partition_point(|&offset| offset <= row) - 1;
        let group = &groups[group_index];
        let marker = &group.genes[row - row_offsets[group_index]];
        let statistics = [
            marker.score,
            marker.log2_fold_change,
            marker.p_value,
            marker.p_adjusted,
            marker.fraction_in_group,
            marker.fraction_in_reference,
            marker.auc,
        ];
        match column {
            0 => (&group.name).into(),
            1 => (&tables.genes[marker.gene]).into(),
            _ => round_to_single(statistics[column - 2]),
        }
    })
}

/// The counts support only single precision, but the smallest p-values underflow it.
fn round_to_single(value: f64) -> Field<'static> {
    if (value as f32).is_normal() { Field::Single(value as f32) } else { Field::Number(value) }
}

/// One row for each group and each gene set that contains one of its markers.
pub fn tabulate_enrichment<'a>(tables: &'a MarkerTables) -> ResultTable<'a> {
    let header = [
        "group",
        "gene_set",
        "overlap",
        "markers",
        "set_size",
        "fold_enrichment",
        "p_value",
        "p_adjusted",
        "genes",
    ];
    let gene_lists = tables.enrichment.iter().map(|enrichment| {
        enrichment
            .genes
            .iter()
            .map(|&gene| tables.genes[gene].as_str())
            .collect::<Vec<_>>()
            .join(";")
    });
    let table = ResultTable::new(header, tables.enrichment.len(), |row, column| {
        let enrichment = &tables.enrichment[row];
        let fields: [Field; 8] = [
            (&tables.markers.groups[enrichment.group].name).into(),
            (&tables.gene_sets[enrichment.set].name).into(),
            enrichment.genes.len().into(),
            enrichment.marker_count.into(),
            enrichment.set_size.into(),
            (enrichment.fold_enrichment as f32).into(),
            enrichment.p_value.into(),
            enrichment.p_adjusted.into(),
        ];
        fields[column]
    });
    table.with_text_column(header.len() - 1, gene_lists.collect())
}
