//! Gene selection and normalisation, compared with scanpy's results.

use tissuegraph_data::{Context, SparseMatrix, sparse};
use tissuegraph_fixtures::Oracle;
use tissuegraph_preprocess::{FeatureParams, Moments, highly_variable_genes};

fn load_oracle() -> (Oracle, SparseMatrix) {
    let oracle = Oracle::open("hvg");
    let counts = sparse::from_dense(oracle.read_matrix_f32("counts").view());
    (oracle, counts)
}

fn read_mask_indices(oracle: &Oracle, name: &str) -> Vec<usize> {
    oracle
        .read_indices(name)
        .iter()
        .enumerate()
        .filter(|(_, flag)| **flag == 1)
        .map(|(gene, _)| gene)
        .collect()
}

#[test]
fn genes_are_ranked_as_by_scanpy() {
    let (oracle, counts) = load_oracle();
    let moments = Moments::from_columns(&counts);
    oracle.assert_close("means", &moments.means, 1e-8);
    oracle.assert_close("variances", &moments.variances, 1e-8);

    let variable_genes = highly_variable_genes(&counts, 100);
    oracle.assert_close("loess_fit", &variable_genes.expected_log_variances, 1e-8);
    oracle.assert_close("variances_norm", &variable_genes.scores, 1e-8);
    assert_eq!(variable_genes.to_sorted_indices(), read_mask_indices(&oracle, "selected"));
    let ranks = oracle.read_values("rank");
    for &gene in &variable_genes.ranked_genes {
        let gene_at_expected_rank = variable_genes.ranked_genes[ranks[gene] as usize];
        assert!(
            (variable_genes.scores[gene] - variable_genes.scores[gene_at_expected_rank]).abs()
                < 1e-9,
            "rank of gene {gene}"
        );
    }
}

#[test]
fn features_match_graphst_and_stcluster() {
    let (oracle, counts) = load_oracle();
    let (_, log_normalized) =
        FeatureParams::default().gene_count(100).fit(&counts, &Context::default());
    oracle.assert_close("lognorm_selected", &log_normalized.to_dense(), 1e-5);
    let (fitted, scaled) =
        FeatureParams::default().gene_count(500).scale(true).fit(&counts, &Context::default());
    oracle.assert_close("scaled", &scaled.to_dense(), 1e-5);
    assert_eq!(fitted.apply(&counts), scaled);
}
