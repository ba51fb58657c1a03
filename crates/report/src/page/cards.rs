//! The page's overview and the cards below the map.

use ndarray::Array2;
use serde_json::{Value, json};
use tissuegraph_analysis::GroupPartition;
use tissuegraph_data::{Color, Labels, Layout, generate_palette};
use tissuegraph_io::keys::DOMAIN;
use tissuegraph_io::{AnnDataSlot, Study};
use tissuegraph_results::{RunRecord, StoredRecord};

use super::format_hex_colors;
use super::spots::LabelLayer;
use crate::stored;
use crate::{Figure, PlotParams, ReportError, View};

/// The main counts and scores, as pairs of a name and a formatted value.
pub fn build_overview(
    study: &Study,
    groups: Option<&LabelLayer>,
    records: &[StoredRecord],
) -> Vec<(String, String)> {
    let dataset = study.dataset();
    let sample_count = dataset.several_samples().map(|samples| samples.names().len());
    let domain_count =
        groups.filter(|groups| groups.name == DOMAIN).map(|layer| layer.labels.names().len());
    let counts = [
        ("Spots", Some(dataset.spot_count())),
        ("Genes", Some(dataset.gene_count())),
        ("Samples", sample_count),
        ("Domains", domain_count),
    ];
    let counts = counts
        .into_iter()
        .filter_map(|(name, count)| Some((name.into(), format_thousands(count?))));
    let summary = groups.and_then(|groups| stored::find_domain_summary(records, groups.name));
    let scores = summary.into_iter().flat_map(|summary| {
        let (agreement, silhouette) =
            (summary.scores.agreement.as_ref(), summary.scores.silhouette);
        let scores = [
            ("ARI", agreement.map(|scores| scores.ari)),
            ("NMI", agreement.map(|scores| scores.nmi)),
            ("Silhouette", silhouette),
        ];
        scores.into_iter().filter_map(|(name, score)| Some((name.into(), format!("{:.2}", score?))))
    });
    counts.chain(scores).collect()
}

pub fn format_thousands(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        high_digits => format!("{},{:03}", format_thousands(high_digits), count % 1000),
    }
}

/// Stacked bars: the groups of each sample, and the cell types of each group and sample.
pub fn build_compositions(
    study: &Study,
    groups: Option<&LabelLayer>,
    cell_type_key: Option<&str>,
) -> Result<Vec<Value>, ReportError> {
    let dataset = study.dataset();
    let samples = dataset.several_samples();
    let build_bars = |title: String,
                      rows: &Labels,
                      categories: &[String],
                      colors: &[Color],
                      fractions: Array2<f64>| {
        let fractions = fractions.mapv(|fraction| (fraction * 1e4).round() / 1e4);
        let fractions: Vec<_> = fractions.outer_iter().map(|row| row.to_vec()).collect();
        json!({"title": title, "rows": rows.names(), "categories": categories, "colors": format_hex_colors(colors), "fractions": fractions})
    };
    let mut cards = Vec::new();
    if let (Some(groups), Some(samples)) = (groups, samples) {
        let fractions =
            GroupPartition::new(samples, None)?.compute_label_composition(groups.labels)?;
        let title = format!("Proportions of “{}” by sample", groups.name);
        cards.push(build_bars(title, samples, groups.labels.names(), &groups.colors, fractions));
    }
    let Some(key) = cell_type_key else { return Ok(cards) };
    let groupings = [
        groups.map(|groups| (groups.name, groups.labels)),
        samples.map(|labels| ("sample", labels)),
    ];
    let single_group = Labels::new(vec!["all spots".into()], vec![Some(0); dataset.spot_count()])?;
    let fallback = groupings.iter().all(Option::is_none).then_some(("section", &single_group));
    for (by, rows) in groupings.into_iter().flatten().chain(fallback) {
        let (summary, title) = (GroupPartition::new(rows, None)?, format!("Cell types by {by}"));
        cards.push(if study.contains_key(AnnDataSlot::Obsm, key) {
            let (names, values) = study.read_obsm_frame(key)?;
            build_bars(
                title,
                rows,
                &names,
                &generate_palette(names.len()),
                summary.compute_composition(values.view())?,
            )
        } else {
            let cell_types = dataset.spots().labels(key)?;
            let fractions = summary.compute_label_composition(&cell_types)?;
            build_bars(
                title,
                rows,
                cell_types.names(),
                &stored::read_colors(study, key, &cell_types)?,
                fractions,
            )
        });
    }
    Ok(cards)
}

/// The plots of the results that the study contains.
pub fn build_figures(
    study: &Study,
    by: Option<&str>,
    records: &[StoredRecord],
) -> Result<Vec<Value>, ReportError> {
    let samples = study.dataset().several_samples();
    let by_sample = samples.and(study.usage().sample_key.as_deref());
    let draw_plot = |view, color: Option<&str>, title: &str| {
        let color = color?;
        let (color, title) = (Some(color.into()), Some(format!("{title} {color}")));
        Some(PlotParams { color, title, view: Some(view), ..Default::default() }.draw(study))
    };
    let aligned = by_sample.filter(|_| study.dataset().layout() == Layout::Stacked);
    let paga = by.and_then(|by| stored::find_paga_key(study, by));
    let alignment = format!(
        "All sections at their aligned positions.{}",
        describe_unreliable_alignments(records)
    );
    let cards = [
        (
            "Trajectory",
            "UMAP places similar spots close together. PAGA connects groups that are often neighbours in the embedding.",
            vec![
                draw_plot(View::Umap, by, "UMAP by"),
                paga.map(|key| stored::draw_paga(study, &key)),
                draw_plot(View::Umap, by_sample, "UMAP by"),
            ],
        ),
        (
            "Alignment",
            &alignment,
            vec![
                draw_plot(View::Overlay, aligned, "Overlay by"),
                draw_plot(View::Overlay, aligned.and(by), "Overlay by"),
            ],
        ),
        (
            "Number of domains",
            "The score of each number of domains that was evaluated. A second local maximum may be worth inspecting.",
            vec![by.map(|key| stored::draw_count_scores(study, key))],
        ),
    ];
    let mut non_empty_cards = Vec::new();
    for (title, caption, figures) in cards {
        let is_available = |figure: &Result<Figure, ReportError>| {
            !matches!(figure, Err(ReportError::NotStored { .. } | ReportError::StalePaga(_)))
        };
        let svgs =
            figures.into_iter().flatten().filter(is_available).map(|figure| Ok(figure?.to_svg()));
        let svgs = svgs.collect::<Result<Vec<_>, ReportError>>()?;
        if !svgs.is_empty() {
            non_empty_cards.push(json!({"title": title, "caption": caption, "svgs": svgs}));
        }
    }
    Ok(non_empty_cards)
}

/// A sentence that names the sections whose alignment is unreliable, or an empty string.
pub fn describe_unreliable_alignments(records: &[StoredRecord]) -> String {
    let alignments = records.iter().filter_map(|stored| match &stored.record {
        Some(RunRecord::Align(record)) => record.summary.as_ref(),
        _ => None,
    });
    let unreliable =
        alignments.flat_map(|summary| &summary.sections).filter(|section| section.doubtful);
    let names: Vec<_> = unreliable.map(|section| section.sample.as_str()).collect();
    match names.is_empty() {
        true => String::new(),
        false => format!(" The alignment of {} is doubtful.", names.join(", ")),
    }
}

/// Each job's name, with its record as rows of a name and a value.
pub fn build_job_tables(records: &[StoredRecord]) -> Vec<(&str, Vec<(String, String)>)> {
    const MAX_VALUE_LENGTH: usize = 300;
    const MAX_ROW_COUNT: usize = 500;
    let format_row = |(path, value): (String, &Value)| {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => {
                (number.as_f64().unwrap_or_default() as f32).to_string()
            }
            other => other.to_string(),
        };
        let truncated =
            text.char_indices().nth(MAX_VALUE_LENGTH).map(|(end, _)| format!("{}…", &text[..end]));
        (path, truncated.unwrap_or(text))
    };
    records
        .iter()
        .map(|stored| {
            let private_fields = stored.record.as_ref().map(RunRecord::list_private_fields);
            // A record that cannot be parsed may list a user's values anywhere but in its name and version.
            let is_shown = |path: &str| match private_fields {
                Some(fields) => {
                    !fields.iter().any(|field| format!("{path}.").starts_with(&format!("{field}.")))
                }
                None => ["job", "version"].contains(&path),
            };
            let rows = stored.fields.iter().flat_map(|(name, value)| flatten_fields(name, value));
            (
                &*stored.key,
                rows.filter(|(path, _)| is_shown(path))
                    .take(MAX_ROW_COUNT)
                    .map(format_row)
                    .collect(),
            )
        })
        .collect()
}

/// The values of nested mappings, each with its dotted path.
fn flatten_fields<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    let Some(entries) = value.as_object() else { return vec![(path.into(), value)] };
    entries
        .iter()
        .flat_map(|(key, value)| flatten_fields(&format!("{path}.{key}"), value))
        .collect()
}
