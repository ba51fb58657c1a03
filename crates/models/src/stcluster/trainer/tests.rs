//! Compares stCluster with its reference implementation.

use tissuegraph_data::{Context, Silent};
use tissuegraph_fixtures::Oracle;
use tissuegraph_gnn_layers::backward;
use tissuegraph_linalg::Pca;
use tissuegraph_preprocess::FeatureParams;
use tissuegraph_spatial_graph::Space;

use super::*;
use crate::stcluster::graphs::NeighborRule;
use crate::stcluster::{Encoder, denoiser};
use crate::testing::{
    TOLERANCE, assert_matches_oracle, assert_matches_up_to_signs, get_device, load_variable,
    to_var_builder,
};

struct Fixture {
    oracle: Oracle,
    graph: SparseMatrix,
    batch: Batch,
    params: StClusterParams,
}

fn read_edge_list(oracle: &Oracle, name: &str) -> Vec<(usize, usize)> {
    oracle.read_indices(name).chunks(2).map(|edge| (edge[0] as usize, edge[1] as usize)).collect()
}

const NETWORK_NAMES: [&str; 4] = ["gat.weight", "gat.attention", "gat.bias", "output"];

/// The variables of a network, in the order of `NETWORK_NAMES`.
fn load_network_variables(oracle: &Oracle, prefix: &str) -> Result<[Var; 4]> {
    let load = |name: &str, is_transposed| {
        load_variable(oracle, &format!("{prefix}{name}"), is_transposed)
    };
    let attention =
        Tensor::cat(&[load("a_src", false).detach(), load("a_dst", false).detach()], 1)?;
    let attention = Var::from_tensor(&attention.contiguous()?)?;
    Ok([load("w", false), attention, load("b", true), load("w_out", false)])
}

fn get_widths([weight, _, _, output]: &[Var; 4]) -> [usize; 3] {
    [weight.dims()[0], weight.dims()[1], output.dims()[1]]
}

/// Compares `get_tensor(parameter)` with the oracle for each parameter of `network`.
fn assert_network_matches(
    oracle: &Oracle,
    prefix: &str,
    Network { gat, output }: &Network,
    get_tensor: impl Fn(&Tensor) -> Tensor,
) -> Result<()> {
    let [weight, attention, bias, output] =
        [gat.weight(), gat.attention(), gat.bias(), output].map(get_tensor);
    let tensors = [weight, attention.narrow(1, 0, 1)?, attention.narrow(1, 1, 1)?, bias, output];
    for (name, tensor) in ["w", "a_src", "a_dst", "b", "w_out"].iter().zip(&tensors) {
        assert_matches_oracle(oracle, &format!("{prefix}{name}"), tensor, false);
    }
    Ok(())
}

impl Fixture {
    fn new() -> Result<Self> {
        let oracle = Oracle::open("stcluster_step");
        let (_, x) = FeatureParams::default()
            .fit(&sparse::from_dense(oracle.read_matrix_f32("counts").view()), &Context::default());
        oracle.assert_close("x", &x.to_dense(), TOLERANCE);
        assert_matches_up_to_signs(
            &oracle,
            "pca",
            Pca::fit_sparse(&x, 8, 0.into()).project_sparse(&x),
        );
        let graph = NeighborRule { radius: Some(150.0), neighbor_count: None }
            .build_graph(&Space::new(oracle.read_matrix("coords").view(), None))?;
        assert_eq!(graph.nnz(), read_edge_list(&oracle, "edges").len());
        let targets = read_edge_list(&oracle, "target_edges");
        let target = sparse::from_rows((60, 60), |spot, row| {
            row.extend(
                targets.iter().filter(|edge| edge.0 == spot).map(|edge| (edge.1 as u32, 1.0)),
            );
        });
        let (expression_weight, adjacency_weight) = (0.8, 0.2);
        let params = StClusterParams {
            expression_weight,
            adjacency_weight,
            epochs: 4,
            task_period: 2,
            stop_share: 0.0,
            ..Default::default()
        };
        Ok(Self {
            batch: Batch::new(&x, &graph, &target, params.encoder, &get_device())?,
            oracle,
            graph,
            params,
        })
    }

    fn build_trainer(&self) -> Result<(Trainer<'_>, Vec<Var>)> {
        let network_variables = load_network_variables(&self.oracle, "")?;
        let widths = get_widths(&network_variables);
        let [weight, attention, bias, output] = network_variables;
        let [decoder, centroids] =
            ["w_dec", "centroids"].map(|name| load_variable(&self.oracle, name, false));
        let variables = [weight, attention, bias, output, decoder];
        let builder = to_var_builder(
            ["gat.weight", "gat.attention", "gat.bias", "output", "decoder"],
            &variables,
        );
        let trainer = Trainer::new(&self.params, widths, &centroids, builder)?;
        Ok((trainer, variables.into_iter().chain([centroids]).collect()))
    }

    /// The indices in `graph` of the edges in the oracle's list `name`.
    fn find_edge_indices(&self, name: &str) -> Vec<usize> {
        read_edge_list(&self.oracle, name)
            .into_iter()
            .map(|(source, target)| self.graph.nnz_index(target, source).unwrap().0)
            .collect()
    }

    fn to_edge_values(&self, name: &str, values: impl IntoIterator<Item = f32>) -> Vec<f32> {
        let mut edge_values = vec![0.0; self.graph.nnz()];
        self.find_edge_indices(name)
            .into_iter()
            .zip(values)
            .for_each(|(edge_index, value)| edge_values[edge_index] = value);
        edge_values
    }

    fn embed(&self, trainer: &Trainer, edge_mask: Option<&Tensor>) -> Result<Tensor> {
        trainer.network.encode(
            Encoder::Gat,
            &trainer.network.gat.project(&self.batch.x)?,
            &self.batch.edges,
            edge_mask,
        )
    }
}

#[test]
fn the_contrastive_step_matches() -> Result<()> {
    let fixture = Fixture::new()?;
    let (oracle, trainer) = (&fixture.oracle, fixture.build_trainer()?.0);
    for (name, probabilities) in ["drop_prob1", "drop_prob2"].iter().zip(
        trainer.compute_drop_probabilities(&fixture.batch, &load_variable(oracle, "pca", false))?,
    ) {
        let probabilities = probabilities.flatten_all()?.to_vec1::<f32>()?;
        oracle.assert_close(
            name,
            fixture.find_edge_indices("edges").iter().map(|&edge_index| &probabilities[edge_index]),
            TOLERANCE,
        );
    }
    let view = |name| {
        Tensor::from_vec(
            fixture.to_edge_values(name, std::iter::repeat(1.0)),
            (fixture.graph.nnz(), 1),
            &get_device(),
        )
    };
    let edge_masks = [view("edges_view1")?, view("edges_view2")?];
    assert_matches_oracle(oracle, "z1", &fixture.embed(&trainer, Some(&edge_masks[0]))?, false);
    assert_matches_oracle(oracle, "z2", &fixture.embed(&trainer, Some(&edge_masks[1]))?, false);
    let loss = trainer.compute_contrastive_loss(
        &fixture.batch,
        &trainer.network.gat.project(&fixture.batch.x)?,
        edge_masks.each_ref(),
    )?;
    assert_matches_oracle(oracle, "loss_contrastive", &loss, false);
    let gradients = backward(&loss)?;
    assert_network_matches(oracle, "grad_cl_", &trainer.network, |variable| {
        gradients.get(variable).unwrap().clone()
    })
}

#[test]
fn the_multi_task_step_matches() -> Result<()> {
    let fixture = Fixture::new()?;
    let (oracle, trainer) = (&fixture.oracle, fixture.build_trainer()?.0);
    let embedding = fixture.embed(&trainer, None)?;
    let tasks = trainer.evaluate_tasks(&fixture.batch, &embedding)?;
    let total = trainer.sum_task_losses(&tasks)?;
    let actual = [&embedding, &tasks.assignments, &total].into_iter().chain(&tasks.losses);
    for (name, actual) in
        ["z", "q", "loss_multitask", "loss_expr", "loss_adj", "loss_dec"].iter().zip(actual)
    {
        assert_matches_oracle(oracle, name, actual, false);
    }
    let gradients = backward(&total)?;
    assert_matches_oracle(oracle, "grad_mt_w_dec", gradients.get(&trainer.decoder).unwrap(), false);
    assert_matches_oracle(
        oracle,
        "grad_mt_centroids",
        gradients.get(&trainer.centroids).unwrap(),
        false,
    );
    assert_network_matches(oracle, "grad_mt_", &trainer.network, |variable| {
        gradients.get(variable).unwrap().clone()
    })
}

#[test]
fn four_epochs_match() -> Result<()> {
    let fixture = Fixture::new()?;
    let (oracle, (trainer, variables)) = (&fixture.oracle, fixture.build_trainer()?);
    // A sample of 1 keeps any edge, and one of −1 drops it.
    let edge_masks = oracle.read_values("run_keep");
    let views = edge_masks.chunks(fixture.graph.nnz()).map(|mask| {
        fixture.to_edge_values("edges", mask.iter().map(|&is_kept| 2.0 * is_kept as f32 - 1.0))
    });
    let mut views = views.collect::<Vec<_>>().into_iter();
    let initial_embedding = load_variable(oracle, "pca", false).detach();
    trainer.train(
        variables,
        std::slice::from_ref(&fixture.batch),
        initial_embedding,
        &Silent,
        |_| views.next().unwrap(),
    )?;
    assert_matches_oracle(oracle, "run_z", &fixture.embed(&trainer, None)?, false);
    assert_matches_oracle(oracle, "run_w_dec", &trainer.decoder, false);
    assert_matches_oracle(oracle, "run_centroids", &trainer.centroids, false);
    assert_network_matches(oracle, "run_", &trainer.network, |variable| variable.detach())
}

#[test]
fn the_denoiser_matches() -> Result<()> {
    let fixture = Fixture::new()?;
    let (oracle, edges) = (&fixture.oracle, &fixture.batch.edges);
    let variables = load_network_variables(oracle, "den_")?;
    let builder = to_var_builder(NETWORK_NAMES, &variables);
    let network = Network::new(get_widths(&variables), denoiser::ACTIVATION, builder)?;
    let embedding = load_variable(oracle, "run_z", false).detach();
    assert_matches_oracle(
        oracle,
        "den_output",
        &denoiser::predict_expression(&network, &embedding, edges)?,
        false,
    );
    let loss = denoiser::compute_loss(&network, &embedding, edges, &fixture.batch.x)?;
    assert_matches_oracle(oracle, "den_loss", &loss, false);
    let gradients = backward(&loss)?;
    assert_network_matches(oracle, "den_grad_", &network, |variable| {
        gradients.get(variable).unwrap().clone()
    })
}
