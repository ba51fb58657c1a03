//! GraphST's mapping of reference cells onto spots (Long et al. 2023).
//!
//! Spots and cells are each passed through an autoencoder. Each cell then gets a probability distribution over the
//! spots, trained so that a spot's pooled cells resemble it and its neighbours. Training uses no labels, so one
//! mapping transfers any number of annotations. An epoch takes `O(spots · (cells + spots))` time, and training needs
//! 16 bytes per cell-spot pair.

mod autoencoder;
mod objective;

use derive_setters::Setters;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tissuegraph_data::{Context, Dataset, Labels, SparseMatrix, sparse};
use tissuegraph_gnn_layers::{SoftAssignment, open_device, to_tensor};
use tissuegraph_linalg::{matmul, normalize_rows, sparse_matmul};
use tissuegraph_preprocess::FeatureParams;
use tissuegraph_spatial_graph::Space;

use self::objective::Objective;
use crate::ModelError;
use crate::error::{Result, ensure_min_count, validate_ranges};
use crate::graphst::GraphStParams;
use crate::training::{MAX_EPOCHS, TrainingLoop};

/// The maximum spot count. The contrastive loss takes time quadratic in it.
pub const MAX_SPOT_COUNT: usize = 20_000;
/// The maximum number of cell-spot pairs, which need 4.8 GB.
pub const MAX_PAIR_COUNT: usize = 300_000_000;

/// Hyperparameters of the mapping. The defaults are those of the paper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct MappingParams {
    /// The number of highly variable genes selected in each data set. Their intersection is used.
    pub genes: usize,
    /// The number of epochs of each of the three training stages. More epochs give a sharper mapping.
    pub epochs: usize,
    /// Adam's learning rate for the spots' autoencoder and for the mapping.
    pub learning_rate: f32,
    /// Adam's learning rate for the cells' autoencoder.
    pub cell_learning_rate: f32,
}

impl Default for MappingParams {
    fn default() -> Self {
        Self { genes: 3000, epochs: 1200, learning_rate: 1e-3, cell_learning_rate: 1e-2 }
    }
}

/// Each reference cell's distribution over the spots.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    probabilities: Array2<f32>,
    gene_count: usize,
}

impl MappingParams {
    /// Maps the cells of `reference` onto `section`. `gene_pairs` holds, once for each shared gene, its index in
    /// `section` and in `reference`.
    ///
    /// # Errors
    /// [`ModelError::InvalidParameter`] for a parameter out of range, [`ModelError::TooMany`] above
    /// [`MAX_SPOT_COUNT`] or [`MAX_PAIR_COUNT`], [`ModelError::TooFew`] without cells or shared highly variable genes,
    /// and the errors of [`GraphStParams::fit`].
    pub fn fit(
        &self,
        section: &Dataset,
        reference: &Dataset,
        gene_pairs: &[(usize, usize)],
        context: &Context,
    ) -> Result<Mapping> {
        let (spot_count, cell_count) = (section.spot_count(), reference.spot_count());
        self.validate(spot_count, cell_count)?;
        let device = open_device(context.device)?;
        let preprocessing = FeatureParams::default().gene_count(self.genes).scale(true);
        let variable_genes = [section, reference]
            .map(|dataset| preprocessing.select_genes(dataset.counts(), context));
        let is_variable_in_both = |pair: &(usize, usize)| {
            variable_genes[0].binary_search(&pair.0).is_ok()
                && variable_genes[1].binary_search(&pair.1).is_ok()
        };
        let (section_genes, reference_genes): (Vec<_>, Vec<_>) =
            gene_pairs.iter().copied().filter(is_variable_in_both).unzip();
        let gene_count = section_genes.len();
        ensure_min_count(
            1,
            "genes that are variable in both the section and the reference",
            gene_count,
        )?;

        let graphst = GraphStParams {
            epochs: self.epochs,
            learning_rate: self.learning_rate,
            ..Default::default()
        };
        let (autoencoder, latent) = graphst.train(
            section,
            &preprocessing.fit_selected_genes(section.counts(), section_genes).1,
            context,
        )?;
        let (mut spot_rows, spot_basis) = autoencoder.factorize(&latent);
        normalize_rows(spot_rows.view_mut());
        let (cell_rows, cell_basis) = autoencoder::encode_cells(
            &preprocessing.fit_selected_genes(reference.counts(), reference_genes).1,
            self,
            &device,
            context,
        )?;

        let in_cell_basis =
            matmul(spot_rows.view(), matmul(spot_basis.t(), cell_basis.view()).view());
        let knn_graph = Space::of(section)?.nearest(graphst.neighbours).to_matrix();
        let objective = Objective::new(
            in_cell_basis.view(),
            spot_rows.pow2().sum().into(),
            gene_count,
            &knn_graph,
            &device,
        )?;
        let (bound, mut rng) =
            ((6.0 / (cell_count + spot_count) as f32).sqrt(), context.seed.rng("mapping"));
        let logits = Array2::from_shape_simple_fn((cell_count, spot_count), || {
            rng.random_range(-bound..bound)
        });
        let mut assignment = SoftAssignment::new(
            logits.view(),
            &to_tensor(cell_rows.view(), &device)?,
            self.learning_rate,
        )?;
        drop(logits);
        let training = TrainingLoop {
            stage: "Mapping the cells",
            epoch_count: self.epochs,
            max_tensor_len: spot_count * cell_rows.ncols(),
            progress: context.progress,
        };
        training
            .run(|_| Ok(assignment.step(&objective.compute_gradient(assignment.pooled())?)?))?;
        Ok(Mapping { probabilities: assignment.probabilities()?, gene_count })
    }

    fn validate(&self, spot_count: usize, cell_count: usize) -> Result<()> {
        validate_ranges(&[
            ("genes", self.genes as f64, 1.0, 20_000.0),
            ("epochs", self.epochs as f64, 0.0, MAX_EPOCHS),
            ("learning_rate", self.learning_rate.into(), 0.0, 1.0),
            ("cell_learning_rate", self.cell_learning_rate.into(), 0.0, 1.0),
            // A logit moves by about the learning rate per step, and its exponential must stay finite.
            (
                "epochs × learning_rate",
                self.epochs as f64 * f64::from(self.learning_rate),
                0.0,
                60.0,
            ),
        ])?;
        ensure_min_count(1, "reference cells", cell_count)?;
        let limits = [
            ("spots", spot_count, MAX_SPOT_COUNT, "use the default method, or larger bins"),
            (
                "cell-spot pairs",
                cell_count * spot_count,
                MAX_PAIR_COUNT,
                "use fewer reference cells",
            ),
        ];
        match limits.into_iter().find(|&(_, actual, max, _)| actual > max) {
            Some((items, actual, max, remedy)) => {
                Err(ModelError::TooMany { items, actual, max, remedy })
            }
            None => Ok(()),
        }
    }
}

impl Mapping {
    /// The mapping, cells × spots. Each row sums to 1.
    pub fn probabilities(&self) -> ArrayView2<'_, f32> {
        self.probabilities.view()
    }

    /// The number of genes that the fit used.
    pub fn gene_count(&self) -> usize {
        self.gene_count
    }

    /// Transfers `labels` and returns each spot's composition, spots × labels. A spot uses the `top_fraction` of
    /// the cells (0.1 in the paper) with the highest probability there. Unlabelled cells are ranked too, but
    /// contribute to no label.
    ///
    /// # Panics
    /// If `labels` does not have one entry per cell.
    pub fn transfer_labels(&self, labels: &Labels, top_fraction: f64) -> Array2<f32> {
        let top_count = (top_fraction * self.probabilities.nrows() as f64) as usize;
        let mut composition =
            Array2::<f32>::zeros((self.probabilities.ncols(), labels.names().len()));
        let spot_rows = composition
            .axis_iter_mut(Axis(0))
            .into_par_iter()
            .zip(self.probabilities.axis_iter(Axis(1)));
        spot_rows.for_each(|(mut scores, probabilities)| {
            for (cell, probability) in select_largest(probabilities, top_count) {
                if let Some(label) = labels.codes()[cell as usize] {
                    scores[label as usize] += probability;
                }
            }
            scores /= scores.sum().max(f32::MIN_POSITIVE);
        });
        composition
    }

    /// Each cell's most likely spot.
    pub fn find_most_likely_spots(&self) -> Vec<usize> {
        self.probabilities
            .axis_iter(Axis(0))
            .into_par_iter()
            .map(|probabilities| select_largest(probabilities, 1)[0].0 as usize)
            .collect()
    }

    /// The mapping as spots × cells, with only the `top_count` most probable cells of each spot.
    pub fn to_sparse(&self, top_count: usize) -> SparseMatrix {
        let (cell_count, spot_count) = self.probabilities.dim();
        sparse::from_rows((spot_count, cell_count), |spot, row| {
            row.extend(select_largest(self.probabilities.column(spot), top_count))
        })
    }

    /// Projects `values` (cells × columns), such as genes that the section lacks, onto the spots. Returns each
    /// spot's probability-weighted mean, spots × columns.
    ///
    /// # Panics
    /// If `values` does not have one row per cell.
    pub fn project_values(&self, values: &SparseMatrix) -> Array2<f32> {
        let sums = sparse_matmul(&sparse::transpose(values), self.probabilities.view())
            / self.probabilities.sum_axis(Axis(0));
        sums.t().as_standard_layout().into_owned()
    }
}

/// The `count` largest entries, at least one, in unspecified order. Ties go to the lower index.
fn select_largest(probabilities: ArrayView1<f32>, count: usize) -> Vec<(u32, f32)> {
    let mut entries: Vec<(u32, f32)> = (0..).zip(probabilities.iter().copied()).collect();
    let count = count.clamp(1, entries.len());
    entries.select_nth_unstable_by(count - 1, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    entries.truncate(count);
    entries
}
