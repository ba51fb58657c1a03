"""markers, summarize and trajectory, against scanpy, SciPy and umap-learn."""

import os
from itertools import pairwise
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import stats
from sklearn.manifold import trustworthiness
from support import DOMAINS, FORMULA, GENES, MARKUP, run_command, run_with_json, write_stripes

SAMPLE_PATH = Path(__file__).parents[2] / "crates/cli/sample/dlpfc_151673.h5ad"
requires_data = pytest.mark.skipif(
    "TISSUEGRAPH_DATA" not in os.environ, reason="needs TISSUEGRAPH_DATA"
)


@pytest.mark.parametrize("against", ["rest", "L5"])
def test_markers_agree_with_scanpy(tmp_path, against):
    section = ad.read_h5ad(SAMPLE_PATH)
    section.obs.iloc[::40, section.obs.columns.get_loc("label")] = np.nan
    section.write_h5ad(tmp_path / "in.h5ad")
    options = [] if against == "rest" else ["--against", against]
    run_command(
        "markers", tmp_path / "in.h5ad", "--by", "label", *options, "-o", tmp_path / "m.csv"
    )
    actual = pd.read_csv(tmp_path / "m.csv").set_index(["group", "gene"])

    sc.pp.normalize_total(section, target_sum=1e4)
    sc.pp.log1p(section)
    sc.tl.rank_genes_groups(section, "label", method="wilcoxon", reference=against)
    expected = sc.get.rank_genes_groups_df(section, None).set_index(["group", "names"])
    assert len(actual) == len(expected)
    expected = expected.loc[actual.index]
    # scanpy's rounding splits a few values that are exactly tied.
    np.testing.assert_allclose(actual.score, expected.scores, atol=1e-3)
    np.testing.assert_allclose(actual.log2_fold_change, expected.logfoldchanges, atol=1e-3)
    log_p_values = [np.log10(p + 1e-300) for p in (actual.p_adjusted, expected.pvals_adj)]
    np.testing.assert_allclose(*log_p_values, atol=0.01)


def test_enrichment_matches_scipy_and_formulas_are_escaped(tmp_path):
    gene_sets_path = tmp_path / "sets.gmt"
    gene_sets_path.write_text(f"{FORMULA}\t\tmbp\tg1\tg2\tabsent\nother\t\tg3\tg4\tg5\n")
    run_command(
        "markers",
        write_stripes(tmp_path / "in.h5ad"),
        "--gene-sets",
        gene_sets_path,
        "-o",
        tmp_path / "m.csv",
    )
    top_markers = pd.read_csv(tmp_path / "m.csv").groupby("group").gene.first().to_dict()
    assert top_markers == {MARKUP: GENES[0], f"'{FORMULA}": f"'{GENES[1]}", "plain": "MBP"}
    (row,) = pd.read_csv(tmp_path / "m.enrichment.csv").itertuples()
    assert (row.group, row.gene_set, row.genes) == ("plain", f"'{FORMULA}", "MBP")
    expected = stats.hypergeom.sf(0, len(GENES), 3, row.markers)
    assert (row.p_value, row.p_adjusted) == pytest.approx((expected, 2 * expected))


def test_conditions_have_effect_sizes_and_pseudobulk_counts(tmp_path):
    path = write_stripes(tmp_path / "in.h5ad", sample_count=4)
    completed = run_command("markers", path, "--by", "condition", "-o", tmp_path / "m.csv")
    table = pd.read_csv(tmp_path / "m.csv")
    assert "summarize" in completed.stderr
    assert table[["p_value", "p_adjusted"]].isna().all().all()
    assert table.log2_fold_change.notna().all()

    directory = tmp_path / "tables"
    run_command("summarize", path, "-o", directory)
    counts = pd.read_csv(directory / "pseudobulk.csv", index_col=0)
    design = pd.read_csv(directory / "pseudobulk_design.csv", index_col=0)
    assert list(counts.columns) == list(design.index)
    assert list(design.condition) == 2 * (3 * ["control"] + 3 * ["treated"])
    study = ad.read_h5ad(path)
    subset = study[(study.obs["sample"] == f"{MARKUP}1") & (study.obs.domain == "plain")]
    np.testing.assert_array_equal(counts[f"{MARKUP}1_plain"], subset.X.sum(axis=0).A1)
    np.testing.assert_allclose(pd.read_csv(directory / "shares.csv").share, 1 / 3)
    right_proportions = pd.read_csv(directory / "composition.csv")["<b>right"]
    np.testing.assert_allclose(right_proportions, 4 * [4.5 / 29, 14.5 / 29, 24.5 / 29], rtol=1e-6)
    assert "--force" in run_command("summarize", path, "-o", directory, expected_status=1).stderr


def test_scanpy_plots_the_trajectory_and_computes_the_same_paga(tmp_path):
    output_path = tmp_path / "out.h5ad"
    assert (
        run_with_json("trajectory", SAMPLE_PATH, "--by", "label", "-o", output_path)["embedding"]
        is None
    )
    section = ad.read_h5ad(output_path)
    actual = dict(section.uns["paga"])
    sc.pl.umap(section, color="label", show=False)
    sc.pl.paga(section, pos=actual["pos"], show=False)
    sc.tl.paga(section, "label")
    expected = section.uns["paga"]
    np.testing.assert_allclose(
        actual["connectivities"].toarray(), expected["connectivities"].toarray(), atol=1e-6
    )
    # Connectivities of 1 are tied, so the spanning trees may differ in edges but not in weights.
    trees = [np.sort(paga["connectivities_tree"].data) for paga in (actual, expected)]
    np.testing.assert_allclose(*trees, atol=1e-6)

    assert (
        "--key"
        in run_command(
            "trajectory", output_path, "-o", tmp_path / "again.h5ad", expected_status=1
        ).stderr
    )


def test_umap_preserves_neighbors_and_paga_preserves_stripe_order(tmp_path):
    output_path = tmp_path / "out.h5ad"
    result = run_with_json(
        "trajectory", write_stripes(tmp_path / "in.h5ad"), "--key", "two", "-o", output_path
    )
    assert [(edge["from"], edge["to"]) for edge in result["backbone"]] == list(pairwise(DOMAINS))
    section = ad.read_h5ad(output_path)
    assert trustworthiness(section.obsm["X_tissuegraph"], section.obsm["X_umap_two"]) > 0.99


@requires_data
def test_dlpfc_has_its_known_marker_and_layer_order(tmp_path):
    section = Path(os.environ["TISSUEGRAPH_DATA"]) / "domains/dlpfc_151673.h5ad"
    groups = run_with_json("markers", section, "--by", "label", "-o", tmp_path / "m.csv")["groups"]
    assert "MBP" in groups[-1]["markers"]

    run_command("domains", section, "-k", 7, "-o", tmp_path / "d.h5ad")
    result = run_with_json(
        "trajectory", tmp_path / "d.h5ad", "--by", "label", "-o", tmp_path / "t.h5ad"
    )
    layers = [group["name"] for group in groups]
    assert [(edge["from"], edge["to"]) for edge in result["backbone"]] == list(pairwise(layers))
