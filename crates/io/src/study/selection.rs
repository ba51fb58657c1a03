//! Selects the dataset from the tree: its matrix, genes, positions and spots.

use std::sync::Arc;

use tissuegraph_anndata::{AnnData, DataFrame, retain_submatrix};
use tissuegraph_data::{Dataset, Note, SparseMatrix, sparse};

use super::counts::{self, Counts};
use super::depths::compute_min_counts;
use super::panels::MeasuredGenes;
use super::spot_layout::SpotLayout;
use super::{Usage, conditions, panels};
use crate::conventions::StudyMetadataExt;
use crate::conventions::features;
use crate::error::{CountsError, Result};
use crate::join::match_repeated;
use crate::names::FindColumn;
use crate::{Condition, MissingGenes, Needs, ReadOptions};

#[derive(Clone)]
pub struct Selection {
    pub dataset: Dataset,
    /// The file's row for each spot of the dataset.
    pub rows: Vec<usize>,
    /// The file's column for each gene of the dataset. A gene of `raw` may have none.
    pub columns: Vec<Option<usize>>,
    /// Each gene's column in the matrix that the counts came from.
    pub source_columns: Vec<usize>,
    pub usage: Usage,
    pub notes: Vec<Note>,
    /// The sum of `X` over its genes, if `X` was read and not transformed.
    pub stored_total: Option<f64>,
    /// Whether the user's options select a subset of the spots.
    pub is_subset: bool,
}

impl Selection {
    pub fn from_dataset(dataset: Dataset) -> Self {
        let (spot_count, gene_count) = dataset.counts().shape();
        let usage = Usage { matrix: Some("X".into()), spot_count, gene_count, ..Usage::default() };
        let (rows, columns) = ((0..spot_count).collect(), (0..gene_count).map(Some).collect());
        Self {
            dataset,
            rows,
            columns,
            source_columns: (0..gene_count).collect(),
            usage,
            notes: Vec::new(),
            stored_total: None,
            is_subset: false,
        }
    }

    /// Selects the dataset from `data`, and records in its metadata the choices that later reads must repeat.
    pub fn new(data: &mut AnnData, options: &ReadOptions, needs: Needs) -> Result<Self> {
        let mut rows: Vec<_> = (0..data.obs.len()).collect();
        let (mut usage, mut notes) =
            (Usage { spot_count: rows.len(), ..Usage::default() }, Vec::new());
        let spot_layout = SpotLayout::resolve(data, options, needs, &mut notes)?;
        retain_matching(&data.obs, &options.conditions, &mut usage, &mut rows)?;
        spot_layout.retain_located(&data.obs, &mut usage, &mut rows)?;

        let metadata = data.read_metadata();
        let layer = options.layer.as_deref().filter(|key| !counts::was_gathered(data, key));
        let reads_counts = needs.counts || options.min_counts.is_some();
        let (scale, policy) = (options.value_scale, options.missing_genes);
        // A stated scale or policy is recorded with statistics of the matrix, so it is read even if only tables are
        // needed.
        let load_counts = || counts::select_matrix(data, layer, scale)?.load(data, scale);
        let counts =
            (reads_counts || scale.is_some() || policy.is_some()).then(load_counts).transpose()?;
        if let Some(counts) = &counts {
            data.update_metadata(|metadata| {
                metadata.value_scale = counts.stated_scale.clone().or(metadata.value_scale.take())
            });
            if let Some(key) = spot_layout.sample_key.as_ref().filter(|_| counts.raw_var.is_none())
            {
                update_panels(data, &counts.values, key, policy)?;
            }
        }
        let counts = counts.filter(|_| reads_counts);
        let raw_var = counts.as_ref().and_then(|counts| counts.raw_var.clone());
        let var = raw_var.as_ref().unwrap_or(&data.var);
        let all_genes = features::list_genes(var)?;
        // Samples that are not selected do not limit the genes.
        let measured = MeasuredGenes::read(data, var, &rows);
        let shared_genes = measured.filter_shared(&all_genes);
        let has_panels = needs.partial_genes && measured.is_by_sample();
        let genes = if has_panels { all_genes.clone() } else { shared_genes.clone() };
        let mut stored_total = None;
        let matrix = match counts {
            Some(_) if rows.is_empty() || shared_genes.is_empty() => {
                return Err(CountsError::Empty {
                    spot_count: rows.len(),
                    gene_count: shared_genes.len(),
                }
                .into());
            }
            Some(counts) => {
                let (non_gene_count, unshared_count) =
                    (var.len() - all_genes.len(), all_genes.len() - shared_genes.len());
                notes.extend(
                    counts
                        .describe_selection(layer.is_some() || metadata.layer.is_some())
                        .map(Note::from),
                );
                notes.extend(describe_features(non_gene_count, unshared_count, has_panels));
                notes.extend(metadata.original_gene_count.filter(|&original_count| original_count > genes.len()).map(|original_count| {
                    format!(
                        "`denoise` cut this file to {} of {original_count} genes, which changes depths, markers and \
                         pseudobulk counts; take those from its input",
                        genes.len()
                    ).into()
                }));
                let depths = sparse::sum_rows_over_columns(&counts.values, &shared_genes);
                if counts.is_x_as_stored() && unshared_count == 0 {
                    stored_total = Some(depths.iter().sum());
                }
                usage.matrix = Some(counts.name());
                let min_counts = options
                    .min_counts
                    .unwrap_or_else(|| compute_min_counts(&counts, &depths, &rows, needs));
                retain_by_depth(&depths, min_counts, &mut usage, &mut rows)?;
                extract_submatrix(counts, &rows, &genes)
            }
            None => Arc::new(SparseMatrix::zero((rows.len(), genes.len()))),
        };
        let columns = map_to_var_rows(data, var, &genes)?;

        let mut dataset =
            Dataset::with_tables(matrix, data.obs.to_table(&rows)?, var.to_table(&genes)?)?;
        if let Some(positions) = spot_layout.positions {
            dataset = dataset.with_positions(positions.select_rows(&rows))?;
            usage.positions = Some(positions.location);
        }
        if let Some(key) = spot_layout.sample_key {
            let labels = dataset.spots().labels(&key)?.into_owned();
            dataset = dataset.with_samples(labels, spot_layout.layout)?;
            usage.sample_key = Some(key);
            if let Some(series) =
                metadata.series_key.and_then(|key| dataset.spots().labels(&key).ok())
            {
                let series = series.into_owned();
                dataset = dataset.with_series(series)?;
            }
        }
        if let Some(platform) = data.detect_platform() {
            dataset = dataset.with_platform(platform);
        }
        if has_panels && let Some(panels) = measured.to_panels(&rows, &genes) {
            dataset = dataset.with_panels(panels)?;
        }
        usage.gene_count = genes.len();
        let is_subset = !options.conditions.is_empty() || options.min_counts.is_some();
        Ok(Self {
            dataset,
            rows,
            columns,
            source_columns: genes,
            usage,
            notes,
            stored_total,
            is_subset,
        })
    }

    pub fn retain(&mut self, reason: &str, keep: impl Fn(usize) -> bool) -> Result<()> {
        let mut spots: Vec<_> = (0..self.rows.len()).collect();
        self.usage.retain(&mut spots, reason, keep)?;
        if spots.len() < self.rows.len() {
            self.rows = spots.iter().map(|&spot| self.rows[spot]).collect();
            self.dataset = self.dataset.select_spots(&spots);
        }
        Ok(())
    }
}

/// Excludes the spots that fail a condition, and those off tissue unless a condition refers to `in_tissue`.
fn retain_matching(
    obs: &DataFrame,
    conditions: &[Condition],
    usage: &mut Usage,
    rows: &mut Vec<usize>,
) -> Result<()> {
    for Condition { column, .. } in conditions {
        let passes = conditions::evaluate_conditions(obs, column, conditions)?;
        usage.retain(rows, &format!("by their {column}"), |row| passes[row])?;
    }
    if let Some((key, _)) = obs.find_column(&["in_tissue"])
        && conditions.iter().all(|condition| condition.column != *key)
    {
        let in_tissue = obs.read_column(key)?.into_floats();
        usage.retain(rows, "off tissue", |row| in_tissue[row] != 0.0)?;
    }
    Ok(())
}

/// Excludes the spots with fewer than `min_counts` counts. Empty spots are counted separately.
fn retain_by_depth(
    depths: &[f64],
    min_counts: f64,
    usage: &mut Usage,
    rows: &mut Vec<usize>,
) -> Result<()> {
    usage.retain(rows, "without counts", |row| min_counts <= 0.0 || depths[row] > 0.0)?;
    usage.retain(rows, &format!("with fewer than {min_counts} counts"), |row| {
        depths[row] >= min_counts
    })
}

/// Infers the samples' panels, unless the file already has them for this `policy`.
fn update_panels(
    data: &mut AnnData,
    matrix: &SparseMatrix,
    sample_key: &str,
    policy: Option<MissingGenes>,
) -> Result<()> {
    let metadata = data.read_metadata();
    if metadata.shared_key.is_some()
        && policy.is_none_or(|policy| Some(policy) == metadata.missing_genes)
    {
        return Ok(());
    }
    let samples = data.obs.read_column(sample_key)?.into_labels().remove_unused_categories();
    let measured = panels::infer_measured(matrix, &samples, None, policy);
    if policy.is_some() || measured.iter().any(|is_measured| !is_measured) {
        panels::store_measured(data, (sample_key, &samples), &measured, policy);
    }
    Ok(())
}

fn describe_features(non_gene_count: usize, partial_count: usize, has_panels: bool) -> Vec<Note> {
    let mut notes = Vec::new();
    if non_gene_count > 0 {
        let features = "controls and other features that are not genes";
        notes.push(format!("{non_gene_count} {features} are kept, but not analysed").into());
    }
    if partial_count > 0 {
        let usage =
            if has_panels { "shown for the samples that did" } else { "kept, but not analysed" };
        let message =
            format!("{partial_count} genes that some samples did not measure are {usage}");
        notes.push(Note::with_hint(message, "{missing_genes=zero} counts them as zeros"));
    }
    notes
}

/// The row of the file's `var` for each of these rows of `table`, which may be `raw`'s.
fn map_to_var_rows(
    data: &AnnData,
    table: &DataFrame,
    genes: &[usize],
) -> Result<Vec<Option<usize>>> {
    if std::ptr::eq(table, &data.var) {
        return Ok(genes.iter().copied().map(Some).collect());
    }
    let var_rows = match_repeated(&table.read_index()?, &data.var.read_index()?);
    Ok(genes.iter().map(|&gene| var_rows[gene]).collect())
}

/// The submatrix of the ascending `rows` and `columns`, computed in place if the matrix is not shared.
fn extract_submatrix(
    Counts { values, .. }: Counts,
    rows: &[usize],
    columns: &[usize],
) -> Arc<SparseMatrix> {
    if values.shape() == (rows.len(), columns.len()) {
        return values;
    }
    Arc::new(retain_submatrix(Arc::unwrap_or_clone(values), rows, columns))
}
