//! Reads a study's results into the types that the charts take.

use std::borrow::Cow;

use ndarray::Array2;
use serde::de::DeserializeOwned;
use tissuegraph_data::{
    Color, Dataset, Hint, Labels, Layout, SparseMatrix, generate_palette, sparse,
};
use tissuegraph_io::{AnnDataSlot, Study, TissueImage};
use tissuegraph_preprocess::{TARGET_DEPTH, log_normalize};
use tissuegraph_results::{
    StoredRecord, TrajectoryKeys, format_colors_key, list_paga_graphs, read_records,
};
use tissuegraph_workflows::domains::DomainSummary;

use crate::{Backdrop, CountScores, Figure, Network, ReportError};

pub const EXPRESSION_UNIT: &str = "log(1 + counts per 10,000)";

/// An entry of `uns`, or `None` if it is absent or not a `T`.
pub fn read_uns<T: DeserializeOwned>(
    study: &Study,
    path: &[&str],
) -> Result<Option<T>, ReportError> {
    Ok(study.read_uns(path)?.and_then(|value| serde_json::from_value(value).ok()))
}

/// The colours that the file has for a column's categories, or else the palette.
pub fn read_colors(
    study: &Study,
    column: &str,
    labels: &Labels,
) -> Result<Vec<Color>, ReportError> {
    let stored = read_uns::<Vec<String>>(study, &[&format_colors_key(column)])?;
    let parsed = stored.and_then(|texts| texts.iter().map(|text| Color::parse(text)).collect());
    let count = labels.names().len();
    Ok(parsed
        .filter(|colors: &Vec<_>| colors.len() == count)
        .unwrap_or_else(|| generate_palette(count)))
}

/// The log-normalised expression of the distinct `genes`, as spots × genes.
pub fn compute_expression(dataset: &Dataset, genes: &[usize]) -> SparseMatrix {
    let mut values = sparse::select_columns(dataset.counts(), genes);
    log_normalize(&mut values, &dataset.depths(), TARGET_DEPTH);
    values
}

/// The positions of the spots, their panels and the panels' images.
pub struct Sections<'a> {
    pub positions: Array2<f64>,
    pub samples: Option<Cow<'a, Labels>>,
    images: Vec<Option<TissueImage>>,
}

impl<'a> Sections<'a> {
    /// One panel per sample or, if `is_overlay`, one per series at the aligned positions.
    pub fn from_study(study: &'a Study, is_overlay: bool) -> Result<Self, ReportError> {
        let dataset = study.dataset();
        let mut positions = dataset.positions()?.to_owned();
        let multiple_samples = dataset.several_samples();
        let aligned = matches!(dataset.layout(), Layout::Stacked | Layout::Stitched);
        let series = dataset.series().filter(|_| dataset.layout() == Layout::Stacked);
        let in_image_frame =
            aligned || study.usage().positions.as_deref().is_none_or(is_image_frame);
        let names = match dataset.samples() {
            _ if !in_image_frame || (is_overlay && multiple_samples.is_some()) => Vec::new(),
            Some(samples) => samples.names().iter().map(|name| Some(name.as_str())).collect(),
            None => vec![None],
        };
        // Small panels do not benefit from a high-resolution image.
        let sizes = if names.len() > 9 { ["lowres", "hires"] } else { ["hires", "lowres"] };
        let images = names.into_iter().map(|name| study.read_image(name, &sizes));
        let images = images.collect::<Result<Vec<_>, _>>()?;
        if aligned && images.iter().any(Option::is_some) {
            positions = study.read_image_positions()?;
        }
        let samples = match is_overlay {
            true => series.zip(multiple_samples).map(name_series).map(Cow::Owned),
            false => multiple_samples.map(Cow::Borrowed),
        };
        Ok(Self { positions, samples, images })
    }

    pub fn get_backdrops(&self) -> Vec<Option<Backdrop<'_>>> {
        let images = self.images.iter().map(Option::as_ref);
        images
            .map(|image| {
                image.map(|image| Backdrop { pixels: image.pixels.view(), scale: image.scale })
            })
            .collect()
    }
}

/// The series, each named by its first and last sample. Their own names are often patient identifiers, which a
/// report omits.
fn name_series((series, samples): (&Labels, &Labels)) -> Labels {
    let format_name = |spots: &Vec<usize>| {
        let codes = spots.iter().filter_map(|&spot| samples.codes()[spot]);
        let [first, last] =
            [codes.clone().min()?, codes.max()?].map(|code| &samples.names()[code as usize]);
        Some(if first == last { first.clone() } else { format!("{first} to {last}") })
    };
    let names: Vec<_> = series.group_rows().iter().map(format_name).collect();
    Labels::from_names(series.codes().iter().map(|&code| names[code? as usize].as_ref()))
}

/// Scale factors refer to `obsm["spatial"]`, or to the pixel columns that Space Ranger writes.
fn is_image_frame(source: &str) -> bool {
    source == "obsm[\"spatial\"]" || source.contains("_in_fullres")
}

pub fn read_umap(study: &Study, key: Option<&str>) -> Result<Array2<f64>, ReportError> {
    let key = TrajectoryKeys::new(key, None).format_umap_key();
    if !study.contains_key(AnnDataSlot::Obsm, &key) {
        let description = format!("UMAP in obsm[\"{key}\"]");
        return Err(ReportError::NotStored {
            description,
            hint: Hint::new("compute it with {job=trajectory}"),
        });
    }
    Ok(study.read_obsm(&key)?.mapv(f64::from))
}

/// The key of `uns` with the PAGA graph of this column, if there is one.
pub fn find_paga_key(study: &Study, column: &str) -> Option<String> {
    list_paga_graphs(study).into_iter().find_map(|(key, groups)| (groups == column).then_some(key))
}

pub fn draw_paga(study: &Study, key: &str) -> Result<Figure, ReportError> {
    let create_missing_error = || ReportError::NotStored {
        description: format!("PAGA graph in uns[\"{key}\"]"),
        hint: Hint::new("compute it with {job=trajectory}"),
    };
    let column: String = read_uns(study, &[key, "groups"])?.ok_or_else(create_missing_error)?;
    let create_stale_error = || ReportError::StalePaga(key.into());
    let labels = study.dataset().spots().labels(&column).map_err(|_| create_stale_error())?;
    // The graph identifies its groups only by their order.
    let stored_sizes = read_uns::<Vec<usize>>(study, &[key, "sizes"])?;
    if stored_sizes.is_some_and(|sizes| study.count_categories(&column).ok() != Some(sizes)) {
        return Err(create_stale_error());
    }
    let count = labels.names().len();
    let read_matrix = |name, columns| {
        let rows =
            read_uns::<Vec<Vec<f64>>>(study, &[key, name])?.ok_or_else(create_stale_error)?;
        Array2::from_shape_vec((count, columns), rows.concat()).map_err(|_| create_stale_error())
    };
    let tree = read_matrix("connectivities_tree", count)?;
    let backbone = tree.indexed_iter().filter(|(_, connectivity)| **connectivity > 0.0);
    Network {
        title: &format!("PAGA of {column}"),
        names: labels.names(),
        colors: &read_colors(study, &column, &labels)?,
        sizes: &labels.group_rows().iter().map(Vec::len).collect::<Vec<_>>(),
        positions: read_matrix("pos", 2)?.view(),
        connectivities: read_matrix("connectivities", count)?.view(),
        backbone: &backbone.map(|(pair, _)| pair).collect::<Vec<_>>(),
    }
    .draw()
}

pub fn draw_count_scores(study: &Study, key: &str) -> Result<Figure, ReportError> {
    let create_error = || ReportError::NotStored {
        description: format!(
            "model selection scores for \"{key}\", which are stored only if the number of domains is not specified"
        ),
        hint: Hint::new("compute it with {job=domains}"),
    };
    let records = read_records(study);
    let summary = find_domain_summary(&records, key).ok_or_else(create_error)?;
    let scores: Vec<_> =
        summary.count_scores.iter().map(|entry| (entry.count, entry.score)).collect();
    let chosen = scores.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).ok_or_else(create_error)?.0;
    CountScores { scores: &scores, chosen, measure: "Score (higher is better)" }.draw()
}

/// The summary of the domains in the column `key`, if their record has one.
pub fn find_domain_summary<'a>(
    records: &'a [StoredRecord],
    key: &str,
) -> Option<&'a DomainSummary> {
    records.iter().find(|stored| stored.key == key)?.record.as_ref()?.as_partition()?.1
}
