"""`deconvolve` and `score` on proportions, end to end, verified with anndata."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support import run_command, run_with_json

CELL_TYPES = ["B", "T/NK", "stroma"]


@pytest.fixture
def directory(tmp_path):
    """A directory with a section that has mouse gene symbols, and a CELLxGENE-style atlas."""
    rng = np.random.default_rng(0)
    profiles = 1 + 6 * (np.arange(60) % 3 == np.arange(3)[:, None])
    positions = np.array([(x, y) for x in range(15) for y in range(10)], float)
    band = (positions[:, 0] // 5).astype(int)
    truth = 0.6 * np.eye(3)[band] + 0.4 * rng.dirichlet([1, 1, 1], len(positions))
    counts = rng.poisson(4 * truth @ profiles)[:, :57]
    counts[0] = 0
    section = ad.AnnData(sp.csr_matrix(counts.astype("f4")), obsm={"spatial": positions})
    section.obs_names = [f"spot{index}" for index in range(len(positions))]
    section.var_names = [f"Gene{index}" for index in range(57)]
    section.obs["band"] = pd.Categorical.from_codes(band, ["left", "middle", "right"])
    section.write_h5ad(tmp_path / "section.h5ad")
    pd.DataFrame(truth, section.obs_names, CELL_TYPES)[::-1].to_csv(tmp_path / "truth.csv")

    type_codes = np.arange(150) % 3
    is_deep = (type_codes == 0) & (np.arange(150) < 60)
    counts = rng.poisson(profiles[type_codes] * np.where(is_deep, 500, 2)[:, None]).astype("f4")
    atlas = ad.AnnData(sp.csr_matrix(counts))
    atlas.obs_names = [f"cell{index}" for index in range(150)]
    atlas.var_names = [f"ENSG{index:011}" for index in range(60)]
    atlas.var["feature_name"] = pd.Categorical([f"GENE{index}" for index in range(60)])
    atlas.obs["cell_type"] = pd.Categorical(
        [CELL_TYPES[code] for code in type_codes[:141]] + ["unknown"] * 9
    )
    atlas.obs["lineage"] = pd.Categorical(np.where(type_codes == 2, "other", "immune"))
    atlas.obs["assay"] = pd.Categorical(np.where(is_deep, "Smart-seq2", "10x"))
    atlas.raw = atlas.copy()
    atlas.X = sp.csr_matrix(np.log1p(counts / counts.sum(1, keepdims=True) * 1e4))
    atlas.write_h5ad(tmp_path / "atlas.h5ad")
    return tmp_path


def run_deconvolve(directory, *options, label="cell_type", output="out.h5ad", expected_status=0):
    files = [
        directory / "section.h5ad",
        "--reference",
        directory / "atlas.h5ad",
        "-o",
        directory / output,
    ]
    arguments = ["deconvolve", *files, "--label", label, *options]
    return (
        run_command(*arguments, expected_status=expected_status).stderr
        if expected_status
        else run_with_json(*arguments)
    )


def test_a_cellxgene_atlas_needs_no_preparation(directory):
    summary = run_deconvolve(directory, "--label", "lineage", "--by", "band")
    assert (summary["genes_matched"], summary["unlabelled_cells"]) == (57, 9)
    assert summary["matched_by"] == ["var_names", "feature_name"]

    result = ad.read_h5ad(directory / "out.h5ad")
    proportions, truth = (
        result.obsm["proportions"],
        pd.read_csv(directory / "truth.csv", index_col=0)[::-1],
    )
    assert proportions.iloc[0].isna().all()
    np.testing.assert_allclose(proportions[1:].sum(axis=1), 1, rtol=1e-5)
    assert np.abs(proportions.to_numpy() - truth.to_numpy())[1:].mean() < 0.04
    assert np.abs(result.obsm["proportions_lineage"]["other"] - truth["stroma"]).mean() < 0.06
    assert result.obs["proportions_fit"].min() > 0.9
    assert list(result.obs["proportions_top"].cat.categories) == CELL_TYPES
    groups = pd.DataFrame(result.uns["tissuegraph"]["proportions"]["groups"])
    left_mean = groups.query("group == 'left' and name == 'B'")["mean"].item()
    assert left_mean == pytest.approx(proportions["B"][:50].mean(), abs=1e-5)


def test_stored_proportions_are_scored_by_barcode_and_by_region(directory):
    summary = run_deconvolve(directory, "--truth", directory / "truth.csv")
    scores = run_with_json("score", directory / "out.h5ad", "--truth", directory / "truth.csv")
    assert [entry["name"] for entry in scores["type_scores"]] == CELL_TYPES
    assert scores["pcc"] == pytest.approx(summary["pcc"])
    assert scores["pcc"] > 0.98

    regions = run_with_json("score", directory / "out.h5ad", "--truth", "band")["region_scores"]
    auc = {(entry["region"], entry["name"]): entry["auc"] for entry in regions}
    assert auc["middle", "T/NK"] > 0.99
    assert auc["middle", "B"] < 0.5


def test_graphst_maps_a_subsample_of_the_cells(directory):
    options = ["--method", "graphst", "--epochs", 300, "--max-cells", 90, "--genes", "gene59"]
    summary = run_deconvolve(directory, *options, "--truth", directory / "truth.csv")
    assert summary["subsampled_cells"] == 90
    assert summary["pcc"] > 0.7

    result = ad.read_h5ad(directory / "out.h5ad")
    assert result.obsm["proportions_mapping"].shape == (150, 90)
    cells = pd.DataFrame(result.uns["proportions_cells"])
    type_codes = cells["cell"].str.removeprefix("cell").astype(int) % 3
    assert (result.obs["band"].cat.codes[cells["spot"]].to_numpy() == type_codes).mean() > 0.8
    marker = result.obsm["proportions_genes"]["gene59"].groupby(result.obs["band"], observed=True)
    assert marker.mean().idxmax() == "right"


def test_a_filter_applies_to_the_reference(directory):
    assert run_deconvolve(directory, "--reference-where", "assay=10x")["reference_cells"] == 130


def test_invalid_arguments_are_reported_and_inputs_are_unchanged(directory):
    assert "cell_type, lineage, assay" in run_deconvolve(
        directory, label="celltype", expected_status=1
    )
    assert "band" in run_deconvolve(directory, "--by", "bands", expected_status=1)
    original_bytes = (directory / "atlas.h5ad").read_bytes()
    run_deconvolve(directory, "--force", output="atlas.h5ad", expected_status=1)
    assert (directory / "atlas.h5ad").read_bytes() == original_bytes

    section = ad.read_h5ad(directory / "section.h5ad")
    section.var_names = [f"probe{index}" for index in range(57)]
    section.write_h5ad(directory / "section.h5ad")
    message = run_deconvolve(directory, expected_status=1)
    assert "probe0" in message
    assert "ENSG00000000000" in message
    assert not (directory / "out.h5ad").exists()


def test_numeric_truth_columns_must_match_the_reference_cell_types(directory):
    truth = pd.read_csv(directory / "truth.csv", index_col=0).set_axis([1, 2, 3], axis=1)
    truth.to_csv(directory / "numbered.csv", index_label="barcode")
    assert "but 1, 2, 3" in run_deconvolve(
        directory, "--truth", directory / "numbered.csv", expected_status=1
    )
