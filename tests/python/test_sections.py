"""`align` and `domains --layout`, end to end, verified with anndata."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from simulated_inputs import simulate_sections
from support import run_command, run_with_json


def get_error(*arguments):
    return run_command(*arguments, expected_status=1).stderr


def write_section(path, seed, transform=lambda xy: xy, select=lambda xy: xy[:, 0] >= 0):
    """Write three asymmetric regions. Every section has the same barcodes."""
    xy = np.array([(x, y) for x in range(24) for y in range(18)], float)
    xy = xy[select(xy)]
    region = (xy[:, 0] > 7) * (1 + (xy[:, 0] + 2 * xy[:, 1] > 34))
    means = 2 + 8 * (np.arange(30) % 3 == region[:, None])
    data = ad.AnnData(sp.csr_matrix(np.random.default_rng(seed).poisson(means).astype("f4")))
    data.obs_names = [f"spot{index}" for index in range(len(xy))]
    data.var_names = [f"gene{index}" for index in range(30)]
    data.obs["region"] = pd.Categorical(region.astype(str))
    data.obsm["spatial"] = transform(xy)
    data.write_h5ad(path)
    return path


def reflect_and_rotate(xy):
    return xy @ np.array([[0.6, 0.8], [0.8, -0.6]]) + 300


@pytest.fixture
def section_paths(tmp_path):
    return write_section(tmp_path / "a.h5ad", 0), write_section(
        tmp_path / "b.h5ad", 1, reflect_and_rotate
    )


@pytest.mark.parametrize("method", [[], ["--method", "paste"], ["--method", "paste", "--center"]])
def test_a_reflected_section_is_aligned(section_paths, tmp_path, method):
    output_path = tmp_path / "out.h5ad"
    summary = run_with_json(
        "align", *section_paths, "-o", output_path, "--truth", "region", *method
    )
    assert summary["agreement"] > 0.95
    assert summary["sections"][1]["flipped"]

    stack = ad.read_h5ad(output_path)
    original, aligned = (
        np.split(stack.obsm["spatial"], 2),
        np.split(stack.obsm["spatial_aligned"], 2),
    )
    np.testing.assert_allclose(original[1], reflect_and_rotate(original[0]))
    assert np.abs(aligned[1] - aligned[0]).max() < 1
    transforms = stack.uns["tissuegraph"]["spatial_aligned"]["sections"]
    transformed = original[1] @ np.array(transforms["matrix"][1]).T + transforms["shift"][1]
    np.testing.assert_allclose(transformed, aligned[1])
    if method:
        assert summary["accuracy"] > 0.95
        coupling = stack.obsp["spatial_aligned_coupling"][:432, 432:]
        np.testing.assert_allclose(coupling.sum(0), 1 / 432, rtol=1e-5)


def test_realignment_starts_from_the_original_positions(section_paths, tmp_path):
    first = run_with_json("align", *section_paths, "-o", tmp_path / "1.h5ad")
    assert "--key" in get_error("align", tmp_path / "1.h5ad", "-o", tmp_path / "2.h5ad")
    second = run_with_json(
        "align", tmp_path / "1.h5ad", "-o", tmp_path / "2.h5ad", "--key", "again"
    )
    assert second["sections"] == first["sections"]


def test_stacked_domains_are_shared_and_the_layout_is_stored(section_paths, tmp_path):
    output_path = tmp_path / "out.h5ad"
    summary = run_with_json(
        "domains",
        *section_paths,
        "--layout",
        "stacked",
        "-k",
        3,
        "--truth",
        "region",
        "-o",
        output_path,
    )
    assert summary["ari"] > 0.85
    assert ad.read_h5ad(output_path).uns["tissuegraph"]["study"]["layout"] == "stacked"

    second_path = tmp_path / "again.h5ad"
    run_with_json("domains", output_path, "-k", 3, "--key", "again", "-o", second_path)
    obs = ad.read_h5ad(second_path).obs
    assert (obs["domain"] == obs["again"]).all()


def test_stitched_sections_are_adjacent_along_the_axis(tmp_path):
    low = write_section(tmp_path / "low.h5ad", 0, select=lambda xy: xy[:, 1] < 9)
    high = write_section(
        tmp_path / "high.h5ad", 1, lambda xy: xy - [5, 9], lambda xy: xy[:, 1] >= 9
    )
    output_path = tmp_path / "out.h5ad"
    run_with_json(
        "domains", low, high, "--layout", "stitched", "--axis", "y", "-k", 3, "-o", output_path
    )
    stitched = ad.read_h5ad(output_path)
    shifts = stitched.obsm["spatial_aligned"] - stitched.obsm["spatial"]
    np.testing.assert_allclose(shifts, np.repeat([[0, 0], [5, 9]], 216, axis=0), atol=1e-9)


def test_sections_that_cannot_be_aligned_are_reported(section_paths, tmp_path):
    output_path = tmp_path / "out.h5ad"
    tiny = write_section(tmp_path / "tiny.h5ad", 0, select=lambda xy: np.arange(len(xy)) < 5)
    assert '"tiny" has 5 distinct positions' in get_error(
        "align", section_paths[0], tiny, "-o", output_path
    )
    assert "one section" in get_error("align", section_paths[0], "-o", output_path)
    assert not output_path.exists()


def test_sections_are_serial_only_within_a_series(working_directory):
    rng = np.random.default_rng(0)
    study = ad.concat(simulate_sections(rng, 5), label="sample", index_unique="_")
    sample_codes = study.obs["sample"].cat.codes.to_numpy()
    study.obs["patient"] = np.array([f"NAME-{name}" for name in "ABAAC"])[sample_codes]
    study.write_h5ad("study.h5ad")
    options = ["--series-key", "patient", "--section-spacing", 10]
    run_command("align", "study.h5ad", *options, "--method", "paste", "-o", "paste.h5ad")
    result = run_with_json(
        "domains", "study.h5ad", *options, "-k", 4, "--truth", "label", "-o", "out.h5ad"
    )
    assert result["ari"] > 0.8
    for name in ["paste.h5ad", "out.h5ad"]:
        stack = ad.read_h5ad(name)
        positions = stack.obsm["spatial_3d"]
        np.testing.assert_array_equal(positions[:, :2], stack.obsm["spatial_aligned"])
        np.testing.assert_array_equal(positions[:, 2], np.array([0, 0, 10, 20, 0])[sample_codes])
        is_moved = (positions[:, :2] != stack.obsm["spatial"]).any(axis=1)
        assert set(sample_codes[is_moved]) == {2, 3}

    run_command("plot", "out.h5ad", "--view", "overlay", "-o", "overlay.svg")
    assert ">SECTION-1 to SECTION-4<" in Path("overlay.svg").read_text()
    options += ["--batch-key", "patient", "-k", 4]
    run_command("domains", "study.h5ad", *options, "-o", "batches.h5ad")
    run_command("report", "batches.h5ad", "-o", "report.html")
    assert "NAME-" not in Path("report.html").read_text()
    run_command("align", "out.h5ad", "--replace-keys", "-o", "again.h5ad")
    assert "spatial_3d" not in ad.read_h5ad("again.h5ad").obsm
    mixed = run_command(
        "domains", "study.h5ad", "--series-key", "label", "-o", "x.h5ad", expected_status=1
    )
    assert "constant within each sample" in mixed.stderr
