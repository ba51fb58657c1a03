//! The loss of the mapping, in the low-dimensional subspace that the cells' reconstructions span.

use ndarray::ArrayView2;
use tissuegraph_data::SparseMatrix;
use tissuegraph_gnn_layers::candle_core::{Device, Tensor, Var};
use tissuegraph_gnn_layers::{Edges, backward, dot, loss, normalize_rows, to_tensor};
use tissuegraph_spatial_graph::with_loops;

use crate::error::Result;

const RECONSTRUCTION_WEIGHT: f64 = 10.0;

pub(super) struct Objective {
    /// `F = H_s Q`: the spots' unit-norm reconstructions in the cells' basis.
    spots: Tensor,
    /// `‖H_s‖²`, including the component orthogonal to that basis.
    squared_norm: f64,
    /// Spots × genes.
    element_count: f64,
    positives: Edges,
}

impl Objective {
    pub(super) fn new(
        spots: ArrayView2<f32>,
        squared_norm: f64,
        gene_count: usize,
        knn_graph: &SparseMatrix,
        device: &Device,
    ) -> Result<Self> {
        Ok(Self {
            spots: to_tensor(spots, device)?,
            squared_norm,
            element_count: (spots.nrows() * gene_count) as f64,
            positives: Edges::new(&with_loops(knn_graph), device)?,
        })
    }

    /// The reconstruction error and the contrastive loss of the pooled cells `Y`.
    fn compute_losses(&self, pooled: &Tensor) -> Result<[Tensor; 2]> {
        let (quadratic_term, cross_term) = (dot(pooled, pooled)?, dot(pooled, &self.spots)?);
        let sum = loss::weighted_sum([(&quadratic_term, 1.0), (&cross_term, -2.0)])?;
        let squared_error = loss::affine(&sum, 1.0, self.squared_norm)?;
        Ok([
            loss::affine(&squared_error, self.element_count.recip(), 0.0)?,
            loss::neighbor_contrast(&normalize_rows(pooled)?, &self.spots, &self.positives)?,
        ])
    }

    /// The gradient of the total loss with respect to `Y`.
    pub(super) fn compute_gradient(&self, pooled: &Tensor) -> Result<Tensor> {
        let pooled = Var::from_tensor(pooled)?;
        let [error, contrast] = self.compute_losses(&pooled)?;
        let total = loss::weighted_sum([(&error, RECONSTRUCTION_WEIGHT), (&contrast, 1.0)])?;
        Ok(backward(&total)?.remove(&pooled).expect("the loss depends on the pooled cells"))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, s};
    use tissuegraph_data::Labels;
    use tissuegraph_fixtures::Oracle;
    use tissuegraph_gnn_layers::{SoftAssignment, to_array};
    use tissuegraph_linalg::{Eigen, compute_gram_matrix};
    use tissuegraph_spatial_graph::Space;

    use super::*;
    use crate::mapping::Mapping;
    use crate::testing::{TOLERANCE, assert_matches_oracle, get_device};

    #[test]
    fn a_step_and_the_transfer_match_the_oracle() -> Result<()> {
        let oracle = Oracle::open("mapping_step");
        let [spots, cells, logits] = ["h_s", "h_c", "m"].map(|name| oracle.read_matrix_f32(name));
        let basis = Eigen::decompose(compute_gram_matrix(cells.view(), &[0.0; 40]).view())
            .vectors
            .slice(s![.., ..32])
            .mapv(|value| value as f32);
        let knn_graph =
            Space::new(oracle.read_matrix("coords").view(), None).nearest(3).to_matrix();
        let objective =
            Objective::new(spots.dot(&basis).view(), 60.0, 40, &knn_graph, &get_device())?;
        let cells = cells.dot(&basis);
        let mut assignment =
            SoftAssignment::new(logits.view(), &to_tensor(cells.view(), &get_device())?, 1e-3)?;

        let probabilities = assignment.probabilities()?;
        oracle.assert_close("p", &probabilities, TOLERANCE);
        oracle.assert_close("pred", &to_array(assignment.pooled())?.dot(&basis.t()), TOLERANCE);
        let [error, contrast] = objective.compute_losses(assignment.pooled())?;
        assert_matches_oracle(&oracle, "loss_recon", &error, false);
        assert_matches_oracle(&oracle, "loss_nce", &contrast, false);
        let gradient = objective.compute_gradient(assignment.pooled())?;
        let probability_gradient = cells.dot(&to_array(&gradient)?.t());
        oracle.assert_close(
            "grad_m",
            &(&probabilities
                * (&probability_gradient
                    - (&probabilities * &probability_gradient)
                        .sum_axis(Axis(1))
                        .insert_axis(Axis(1)))),
            TOLERANCE,
        );

        // The fused step never stores that gradient, but Adam's first step is a known function of it.
        assignment.step(&gradient)?;
        let expected_weights = (logits
            - oracle
                .read_matrix_f32("grad_m")
                .mapv(|derivative| 1e-3 * derivative / (derivative.abs() + 1e-8)))
        .exp();
        let ratios = assignment.probabilities()?
            / (&expected_weights / expected_weights.sum_axis(Axis(1)).insert_axis(Axis(1)));
        assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 2e-5));

        let labels = Labels::from_clusters(&oracle.read_indices("cell_label"));
        oracle.assert_close(
            "spot_scores",
            &Mapping { probabilities, gene_count: 40 }.transfer_labels(&labels, 0.1),
            TOLERANCE,
        );
        Ok(())
    }
}
