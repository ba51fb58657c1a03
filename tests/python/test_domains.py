"""The output of `domains`, read with anndata and plotted with scanpy and squidpy."""

import os
from pathlib import Path

import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
import scanpy
import squidpy
from support import run_command

matplotlib.use("Agg")
SAMPLE_PATH = Path(__file__).parents[2] / "crates/cli/sample/dlpfc_151673.h5ad"


@pytest.mark.parametrize("method", [[], ["--method", "graphst", "--epochs", "150"]])
def test_the_input_is_unchanged_and_scanpy_plots_the_result(tmp_path, method):
    original = anndata.read_h5ad(SAMPLE_PATH)
    original.layers["twice"] = original.X * 2
    original.uns["note"] = {"by": "someone", "values": np.arange(3)}
    original.write_h5ad(tmp_path / "in.h5ad", compression="gzip")
    arguments = [tmp_path / "in.h5ad", "-k", "7", "--truth", "label", *method]
    run_command("domains", *arguments, "-o", tmp_path / "out.h5ad")

    result = anndata.read_h5ad(tmp_path / "out.h5ad")
    pd.testing.assert_frame_equal(result.obs[original.obs.columns], original.obs)
    pd.testing.assert_frame_equal(result.var, original.var)
    assert (result.X != original.X).nnz == 0 and (result.layers["twice"] != original.X * 2).nnz == 0
    np.testing.assert_array_equal(result.obsm["spatial"], original.obsm["spatial"])
    np.testing.assert_equal(result.uns["note"], original.uns["note"])

    assert result.obs["domain_confidence"].between(0, 1).all()
    assert np.isfinite(result.obsm["X_tissuegraph"]).all()
    record = result.uns["tissuegraph"]["domain"]
    assert record["seed"] == 0 and record["ari"] > (0.1 if method else 0.3)
    assert sum(record["domains"]["spots"]) == result.n_obs
    axes = scanpy.pl.embedding(result, "spatial", color="domain", show=False)
    plotted_colors = {
        matplotlib.colors.to_hex(color) for color in axes.collections[0].get_facecolors()
    }
    assert plotted_colors == set(result.uns["domain_colors"]) and len(plotted_colors) == 7
    result.write_h5ad(tmp_path / "again.h5ad")


def test_negative_values_produce_one_error_and_no_output(tmp_path):
    section = anndata.read_h5ad(SAMPLE_PATH)
    section.X.data[5] = -3
    section.write_h5ad(tmp_path / "in.h5ad")
    completed = run_command(
        "domains", tmp_path / "in.h5ad", "-o", tmp_path / "out.h5ad", expected_status=1
    )
    assert len(completed.stderr.splitlines()) == 1
    assert "in.h5ad" in completed.stderr and "negative" in completed.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5ad"]


@pytest.mark.skipif("TISSUEGRAPH_DATA" not in os.environ, reason="needs TISSUEGRAPH_DATA")
def test_scanpy_and_squidpy_plot_the_domains_of_a_xenium_section(working_directory):
    section = Path(os.environ["TISSUEGRAPH_DATA"]) / "tissues/unlabelled/breast_xenium.h5ad"
    run_command("domains", section, "-o", "domains.h5ad")
    run_command("report", "domains.h5ad", "-o", "report.html")
    assert '"name":"domain"' in Path("report.html").read_text()
    result = anndata.read_h5ad("domains.h5ad")
    axes = [
        scanpy.pl.embedding(result, "spatial", color="domain", show=False),
        squidpy.pl.spatial_scatter(result, color="domain", shape=None, return_ax=True),
    ]
    for ax in axes:
        names = {text.get_text() for text in ax.get_legend().get_texts()}
        assert names >= set(result.obs["domain"].cat.categories)
