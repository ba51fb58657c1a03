//! Figures of a study's data and results.

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Column, Layout};
use tissuegraph_io::keys::{DOMAIN, PROPORTIONS};
use tissuegraph_io::{AnnDataSlot, Needs, Study};
use tissuegraph_results::TrajectoryKeys;

use crate::stored::{self, EXPRESSION_UNIT, Sections};
use crate::{Coloring, Figure, Map, ReportError};

/// What a figure shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// A panel for each sample, over its tissue image.
    Tissue,
    /// All samples in one panel, at their aligned positions.
    Overlay,
    /// The stored UMAP.
    Umap,
    /// The stored PAGA graph.
    Paga,
    /// The score of each number of domains that was evaluated.
    Counts,
}

/// The parameters of a figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(into, strip_option)]
#[non_exhaustive]
pub struct PlotParams {
    /// What colours the spots: a column of `obs`, a gene, a cell type of `obsm["proportions"]`, or
    /// `KEY:NAME` for a column of any table in `obsm`. By default the domains, and in an overlay of
    /// stacked sections the samples.
    pub color: Option<String>,
    /// By default [`View::Tissue`], or [`View::Overlay`] for stitched sections and for stacked sections that are
    /// coloured by sample.
    pub view: Option<View>,
    /// The layer to take a gene's values from, as they are stored, instead of from the counts.
    pub denoised: Option<String>,
    /// The key that the domains, or the UMAP and PAGA, were stored under.
    pub key: Option<String>,
    /// Whether to omit the tissue image.
    pub no_image: bool,
    /// The title. By default the name of the plotted variable.
    pub title: Option<String>,
}

/// Where the colours come from.
enum ColorSource<'a> {
    Column(&'a Column),
    Gene(usize),
    Proportion(Vec<f32>),
}

impl PlotParams {
    /// The data that the figure needs from a study that was opened with [`Needs::TABLES`]. The study must be
    /// reopened only if a gene's counts are needed.
    pub fn needs(&self, study: &Study) -> Needs {
        let uses_color = !matches!(self.view, Some(View::Paga | View::Counts));
        // A name that is not found may be a gene of `raw`.
        let is_gene = || {
            matches!(
                self.find_color_source(study, self.get_color_name(study)),
                Ok(ColorSource::Gene(_)) | Err(_)
            )
        };
        let needs_counts =
            uses_color && self.color.is_some() && self.denoised.is_none() && is_gene();
        Needs::EXPRESSION.counts(needs_counts).min_counts(0.0)
    }

    /// Draws the figure, in `O(n log n)` time.
    ///
    /// # Errors
    /// [`ReportError::UnknownColor`] or [`ReportError::MissingColor`] if there is no such variable,
    /// [`ReportError::NotStored`] if the study lacks the result that the view shows, or an error of [`Map::draw`].
    pub fn draw(&self, study: &Study) -> Result<Figure, ReportError> {
        let name = self.get_color_name(study);
        let by_sample = study.usage().sample_key.as_deref() == Some(name);
        let view = self.view.unwrap_or(match study.dataset().layout() {
            Layout::Stitched => View::Overlay,
            Layout::Stacked if by_sample => View::Overlay,
            _ => View::Tissue,
        });
        let key = self.key.as_deref();
        if let (Some(key), View::Tissue | View::Overlay, None) = (key, view, &self.color) {
            study.dataset().spots().column(key)?;
        }
        // A key of domains need not have a UMAP of its own.
        let umap_key = key.filter(|key| {
            !study.contains_key(AnnDataSlot::Obs, key)
                || study.contains_key(
                    AnnDataSlot::Obsm,
                    &TrajectoryKeys::new(Some(key), None).format_umap_key(),
                )
        });
        let (umap, sections);
        let (positions, panels, mut backdrops) = match view {
            View::Paga => {
                let column_paga_key = key.and_then(|key| stored::find_paga_key(study, key));
                return stored::draw_paga(
                    study,
                    &column_paga_key.unwrap_or(TrajectoryKeys::new(key, None).format_paga_key()),
                );
            }
            View::Counts => return stored::draw_count_scores(study, key.unwrap_or(name)),
            View::Umap => {
                umap = stored::read_umap(study, umap_key)?;
                (umap.view(), None, Vec::new())
            }
            View::Tissue | View::Overlay => {
                sections = Sections::from_study(study, view == View::Overlay)?;
                (sections.positions.view(), sections.samples.as_deref(), sections.get_backdrops())
            }
        };
        if self.no_image {
            backdrops.clear();
        }
        let (labels, values);
        let dataset = study.dataset();
        let (title, coloring) = match (self.find_color_source(study, name)?, &self.denoised) {
            (ColorSource::Gene(gene), None) => {
                let expression =
                    stored::compute_expression(dataset, &[gene]).to_dense().into_iter().enumerate();
                let mask =
                    |(spot, value)| if dataset.is_measured(spot, gene) { value } else { f32::NAN };
                values = expression.map(mask).collect::<Vec<_>>();
                (dataset.genes().names()[gene].clone(), Coloring::values(&values, EXPRESSION_UNIT))
            }
            (ColorSource::Gene(gene), Some(layer)) => {
                values = study.read_layer(layer, &[gene])?.column(0).to_vec();
                let title = format!("{}, {layer}", dataset.genes().names()[gene]);
                (title, Coloring::values(&values, "Log-normalised expression"))
            }
            (_, Some(_)) => return Err(ReportError::NotAGene(name.into())),
            (ColorSource::Proportion(fractions), None) => {
                values = fractions;
                (name.into(), Coloring::values(&values, "Proportion"))
            }
            (ColorSource::Column(Column::Numbers(numbers)), None) if !is_categorical(numbers) => {
                values = numbers.iter().map(|&number| number as f32).collect();
                (name.into(), Coloring::values(&values, ""))
            }
            (ColorSource::Column(column), None) => {
                labels = column.to_labels();
                let colors = stored::read_colors(study, name, &labels)?;
                let title = if name == DOMAIN { "Domains" } else { name };
                (title.into(), Coloring::Categories { labels: &labels, colors })
            }
        };
        let title = self.title.clone().unwrap_or(title);
        let embedding = (view == View::Umap).then_some("UMAP");
        Map { title, positions, coloring, panels, backdrops, embedding }.draw()
    }

    fn get_color_name<'a>(&'a self, study: &'a Study) -> &'a str {
        let is_column = |name: &&str| study.contains_key(AnnDataSlot::Obs, name);
        let domains = self.key.as_deref().filter(is_column).unwrap_or(DOMAIN);
        let stacked =
            self.view == Some(View::Overlay) && study.dataset().layout() != Layout::Stitched;
        let samples =
            study.usage().sample_key.as_deref().filter(|_| stacked || !is_column(&domains));
        self.color.as_deref().or(samples).unwrap_or(domains)
    }

    fn find_color_source<'a>(
        &self,
        study: &'a Study,
        name: &str,
    ) -> Result<ColorSource<'a>, ReportError> {
        let (spots, genes) = (study.dataset().spots(), study.dataset().genes());
        if let Ok(column) = spots.column(name) {
            return Ok(ColorSource::Column(column));
        }
        if let Some(gene) = genes.names().iter().position(|gene| gene == name) {
            return Ok(ColorSource::Gene(gene));
        }
        let mut choices: Vec<String> = spots.columns().map(|(name, _)| name.into()).collect();
        let tables = [(PROPORTIONS, name)].into_iter().chain(name.split_once(':'));
        for (key, expected) in tables.filter(|(key, _)| study.contains_key(AnnDataSlot::Obsm, key))
        {
            let (names, values) = study.read_obsm_frame(key)?;
            match names.iter().position(|name| name == expected) {
                Some(index) => return Ok(ColorSource::Proportion(values.column(index).to_vec())),
                None => choices.extend(names),
            }
        }
        genes.find_row(name).map(ColorSource::Gene).ok_or_else(|| {
            choices.truncate(60);
            match self.color {
                Some(_) if study.has_unused_gene(name) => ReportError::UnusedGene(name.into()),
                Some(_) => ReportError::UnknownColor { name: name.into(), choices },
                None => ReportError::MissingColor,
            }
        })
    }
}

/// Whether `numbers` are integers with at most 20 distinct values, like cluster labels.
fn is_categorical(numbers: &[f64]) -> bool {
    let mut distinct = Vec::new();
    numbers.iter().filter(|number| !number.is_nan()).all(|number| {
        if !distinct.contains(number) {
            distinct.push(*number);
        }
        number.fract() == 0.0 && distinct.len() <= 20
    })
}
