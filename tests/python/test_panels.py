"""Genes that some samples lack are zeros if undetected, and unmeasured if outside a panel."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from simulated_inputs import simulate_profiles, simulate_tissue
from support import run_command, run_with_json

pytestmark = pytest.mark.usefixtures("working_directory")


def read_pseudobulk(*arguments):
    run_command("summarize", *arguments, "--by", "label", "-o", "tables", "--force")
    return pd.read_csv("tables/pseudobulk.csv", index_col=0)


@pytest.fixture
def panels():
    """Two sections whose panels have GENE-51 to GENE-150 in common."""
    rng = np.random.default_rng(0)
    profiles = simulate_profiles(rng, gene_count=200)
    sections = {
        "first": simulate_tissue(rng, profiles)[:, :150].copy(),
        "second": simulate_tissue(rng, profiles)[:, 50:].copy(),
    }
    for name, section in sections.items():
        section.write_h5ad(f"{name}.h5ad")
    for join in ["inner", "outer"]:
        ad.concat(sections, join=join, label="sample", index_unique="_").write_h5ad(f"{join}.h5ad")
    return sections


def test_genes_that_a_file_omits_for_lack_of_counts_are_zeros():
    rng = np.random.default_rng(0)
    profiles = np.c_[simulate_profiles(rng), np.full((4, 2000), 1e-5)]
    for name, marker_rate in {"positive": 0.01, "negative": 0}.items():
        profiles[:, 0] = marker_rate
        section = simulate_tissue(rng, profiles)
        section[:, np.asarray(section.X.sum(axis=0)).ravel() > 0].write_h5ad(f"{name}.h5ad")
    inputs = ["positive.h5ad", "negative.h5ad"]
    marker = read_pseudobulk(*inputs).loc["GENE-1"]
    assert (marker.filter(like="positive") > 100).all()
    assert (marker.filter(like="negative") == 0).all()
    excluded = read_pseudobulk(*inputs, "--missing-genes", "exclude").loc["GENE-1"]
    assert excluded.filter(like="negative").isna().all()


@pytest.mark.parametrize("inputs", [["outer.h5ad"], ["first.h5ad", "second.h5ad"]])
def test_genes_outside_a_panel_are_excluded_from_the_fit_and_plotted_where_measured(panels, inputs):
    options = ["-k", 4, "--truth", "label", "-o"]
    inner = run_with_json("domains", "inner.h5ad", *options, "expected.h5ad")
    actual = run_with_json("domains", *inputs, *options, "actual.h5ad")
    assert actual["input"]["genes"] == 100
    assert actual["ari"] == pytest.approx(inner["ari"], abs=0.005)
    assert ad.read_h5ad("actual.h5ad").varm["measured"].sum().tolist() == [150, 150]

    counts = read_pseudobulk("actual.h5ad").loc["GENE-1"]
    assert counts.filter(like="first").sum() == panels["first"][:, "GENE-1"].X.sum()
    assert counts.filter(like="second").isna().all()
    run_command("plot", "actual.h5ad", "--color", "GENE-1", "-o", "gene.svg")
    run_command("report", "actual.h5ad", "-o", "report.html")
    assert (
        run_with_json("info", "actual.h5ad", "--missing-genes", "zero")["analysis"]["genes"] == 200
    )


def test_a_marker_is_tested_among_the_spots_that_measured_it(panels):
    run_command("markers", "outer.h5ad", "--by", "label", "-o", "markers.csv")
    actual = pd.read_csv("markers.csv").query("group == 'DOMAIN-1'").set_index("gene")
    section = panels["first"]
    depths = np.asarray(section[:, 50:].X.sum(axis=1))
    section.X = np.log1p(section.X.toarray() / depths * 1e4)
    sc.tl.rank_genes_groups(section, "label", method="wilcoxon")
    expected = sc.get.rank_genes_groups_df(section, "DOMAIN-1").set_index("names")
    genes = section.var_names[:50]
    np.testing.assert_allclose(actual["score"][genes], expected["scores"][genes], atol=0.01)


def test_an_absent_cell_type_is_not_an_unmeasured_gene():
    rng = np.random.default_rng(0)
    sections = {}
    for name, type_count in {"healthy": 20, "depleted": 10}.items():
        section = simulate_tissue(rng)[:, :20].copy()
        section.X = np.eye(20, dtype=np.float32)[rng.integers(type_count, size=section.n_obs)]
        sections[name] = section
    ad.concat(sections, label="sample", index_unique="_").write_h5ad("types.h5ad")
    assert run_with_json("info", "types.h5ad")["analysis"]["genes"] == 20


def test_nested_concatenation_preserves_each_panel(panels):
    panels["first"].write_h5ad("third.h5ad")
    run_command("convert", "first.h5ad", "second.h5ad", "-o", "pair.h5ad")
    run_command("convert", "pair.h5ad", "third.h5ad", "-o", "all.h5ad")
    assert ad.read_h5ad("all.h5ad").varm["measured"].sum().tolist() == [150, 150, 150]


def test_samples_that_are_not_selected_do_not_limit_the_genes(panels):
    result = run_with_json(
        "domains", "outer.h5ad", "--where", "sample=first", "-k", 4, "-o", "out.h5ad"
    )
    assert result["input"]["genes"] == 150


def test_a_model_reads_all_genes_that_a_sample_measured(panels):
    run_command("domains", "first.h5ad", "-k", 4, "--save-model", "model", "-o", "fit.h5ad")
    run_command("apply", "model", "first.h5ad", "-o", "alone.h5ad")
    run_command("apply", "model", "first.h5ad", "second.h5ad", "-o", "both.h5ad")
    expected, actual = (
        ad.read_h5ad(name).obsm["X_tissuegraph"] for name in ["alone.h5ad", "both.h5ad"]
    )
    np.testing.assert_allclose(actual[: len(expected)], expected, atol=1e-3)
