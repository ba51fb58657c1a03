"""Reading and writing, verified against anndata and the HDF Group's library."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
import zarr
from support import build_command, run_command, run_with_json, write_stripes

FORMATS = Path(__file__).parents[2] / "fixtures/formats"
PUBLIC_FORMATS = Path(os.environ.get("TISSUEGRAPH_DATA", "missing")) / "formats"
EXPECTED = (
    json.loads((PUBLIC_FORMATS / "expected.json").read_text()) if PUBLIC_FORMATS.exists() else {}
)

pytestmark = pytest.mark.filterwarnings("ignore")


def convert_inputs(directory, *inputs):
    run_with_json("convert", *inputs, "-o", directory / "out.h5ad", "--force")
    return anndata.read_h5ad(directory / "out.h5ad")


def assert_preserved(expected, actual, path=""):
    if isinstance(expected, anndata.AnnData):
        for attribute in ["X", "obs", "var", "layers", "obsm", "obsp", "varm", "varp", "uns"]:
            assert_preserved(getattr(expected, attribute), getattr(actual, attribute), attribute)
        for attribute in ["X", "var", "varm"] if expected.raw else []:
            assert_preserved(
                getattr(expected.raw, attribute), getattr(actual.raw, attribute), f"raw.{attribute}"
            )
    elif isinstance(expected, Mapping):
        for key in expected:
            assert_preserved(expected[key], actual[key], f"{path}/{key}")
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(expected, actual, check_exact=True)
    elif sp.issparse(expected):
        assert (expected.format, expected.dtype, (expected != actual).nnz) == (
            actual.format,
            actual.dtype,
            0,
        ), path
    elif isinstance(expected, pd.api.extensions.ExtensionArray):
        assert expected.equals(actual), path
    else:
        np.testing.assert_equal(expected, actual, path)
        assert np.shape(expected) == np.shape(actual), path
        if isinstance(expected, np.ndarray) and expected.dtype.kind in "biufc":
            assert expected.dtype.newbyteorder("<") == actual.dtype, path


def read_section():
    return anndata.read_h5ad(FORMATS / "h5ad/section.h5ad")


def make_full_anndata():
    data = read_section()
    spot_count, gene_count = data.shape
    rng = np.random.default_rng(0)
    data.raw = data.copy()
    data.obs["integer"] = pd.array([None, *range(spot_count - 1)], dtype="Int32")
    data.obs["flag"] = pd.array([None] + [True] * (spot_count - 1), dtype="boolean")
    data.obs["order"] = pd.Categorical(
        [None, 3, 1] * (spot_count // 3), categories=[3, 1, 7], ordered=True
    )
    data.obs["text"] = [f"né {spot}" for spot in range(spot_count)]
    data.obs["long"] = np.uint64(2**63) + np.arange(spot_count, dtype=np.uint64)
    data.var.index.name = "symbol"
    data.layers["dense"] = np.asfortranarray(rng.random(data.shape))
    data.layers["csc"] = sp.csc_matrix(data.X, dtype=np.uint16)
    data.obsm["frame"] = data.obs[["band", "integer"]].copy()
    data.obsm["cube"] = rng.random((spot_count, 2, 3)).astype(np.float16)
    data.obsp["graph"] = sp.eye(spot_count, format="csr", dtype=bool)
    data.varm["zeros"] = np.zeros((gene_count, 4), np.int8)
    data.uns["nested"] = {
        "none": None,
        "empty": np.array([]),
        "strings": ["a", "β"],
        "pi": 3.14,
        "on": True,
    }
    data.uns["markers"] = np.rec.fromarrays(
        [["Actb", "Ωmega"], [1.5, 2.5]], dtype=[("a", "U8"), ("b", "f4")]
    )
    return data


@pytest.mark.parametrize("store", [None, "gzip", "lzf", 2, 3])
def test_every_element_is_preserved(tmp_path, store):
    if isinstance(store, int):
        with zarr.config.set({"default_zarr_format": store}):
            make_full_anndata().write_zarr(source := tmp_path / "in.zarr", chunks=(5, 4))
        expected = anndata.read_zarr(source)
    else:
        make_full_anndata().write_h5ad(source := tmp_path / "in.h5ad", compression=store)
        expected = anndata.read_h5ad(source)
    assert_preserved(expected, convert_inputs(tmp_path, source))


@pytest.mark.parametrize(
    "name", EXPECTED or [pytest.param(None, marks=pytest.mark.skip("needs TISSUEGRAPH_DATA"))]
)
def test_public_samples_convert(tmp_path, name):
    expected = EXPECTED[name]
    source = PUBLIC_FORMATS / expected["path"]
    options = ["--bin", "bin1"] if "n_obs_bin50" in expected else []
    options += ["--genome", expected["genome"]] if "genome" in expected else []
    actual = convert_inputs(tmp_path, source, *options)
    assert actual.shape == (expected["n_obs"], expected["n_vars_all"])
    if actual.X is not None:
        assert actual.X.astype(float).sum() == pytest.approx(expected["total_counts_all"], abs=1e-3)
    if source.suffix in (".h5ad", ".zarr"):
        assert_preserved(
            (anndata.read_zarr if source.is_dir() else anndata.read_h5ad)(source), actual
        )


def test_a_column_keeps_its_slash(tmp_path):
    table = pd.DataFrame({"L2/3": 1, "L5": 2, "L5/6": 3}, index=read_section().obs_names)
    table.to_csv(tmp_path / "more.csv")
    data = convert_inputs(tmp_path, FORMATS / "h5ad", "--obs", tmp_path / "more.csv")
    assert list(data.obs.columns) == ["band", "L2/3", "L5", "L5\u22156"]
    assert list(
        convert_inputs(tmp_path, (tmp_path / "out.h5ad").rename(tmp_path / "in.h5ad")).obs
    ) == list(data.obs)


def test_scanpy_plots_a_converted_directory(tmp_path):
    data = convert_inputs(tmp_path, FORMATS / "visium")
    assert (data.X != read_section().X).nnz == 0
    (axes,) = sc.pl.spatial(data, color="Gene1", img_key="lowres", show=False)
    assert axes.images[0].get_array().shape == (16, 16, 3)


def test_concatenation_preserves_every_input(tmp_path):
    make_full_anndata().write_h5ad(tmp_path / "full.h5ad")
    read_section()[:, 2:].write_h5ad(tmp_path / "part.h5ad")
    data = convert_inputs(
        tmp_path, tmp_path / "full.h5ad", tmp_path / "part.h5ad", FORMATS / "visium_hd"
    )
    assert list(data.obs["sample"].cat.categories) == ["full", "part", "visium_hd"]
    assert list(data.obs_names[:24]) == list(read_section().obs_names) * 2
    assert list(data.var["shared"]) == [False, False, True, True, True, True, False]
    assert list(data.uns["spatial"]) == ["visium_hd"]
    np.testing.assert_equal(
        data.layers["dense"][:12, :6].toarray(), make_full_anndata().layers["dense"]
    )
    np.testing.assert_equal(
        data.uns["inputs"]["full"]["obsm"]["cube"], make_full_anndata().obsm["cube"]
    )


def get_info(directory, data):
    data.write_h5ad(directory / "in.h5ad")
    return run_with_json("info", directory / "in.h5ad")


def test_counts_are_recovered_from_processed_files(tmp_path):
    data = read_section()
    data.raw = data.copy()
    sc.pp.normalize_total(data)
    sc.pp.log1p(data)
    log_transformed = data.copy()
    sc.pp.scale(data)
    analysis = get_info(tmp_path, data[:, :3].copy())["analysis"]
    assert (analysis["matrix"], analysis["genes"]) == ("raw.X", 6)
    data.raw = log_transformed
    assert get_info(tmp_path, data)["notes"] == [
        "raw.X contains logarithms, not counts, so the log transform is inverted"
    ]
    data.raw = None
    assert "negative values" in get_info(tmp_path, data)["problem"]


def test_a_denoised_gene_that_is_only_in_raw_is_kept(tmp_path):
    unfiltered = anndata.read_h5ad(write_stripes(tmp_path / "whole.h5ad"))
    del unfiltered.layers["denoised"]
    unfiltered.raw = unfiltered.copy()
    data = unfiltered[:, 10:].copy()
    sc.pp.scale(data)
    data.write_h5ad(tmp_path / "in.h5ad")
    run_with_json("denoise", tmp_path / "in.h5ad", "--genes", "MBP", "-o", tmp_path / "out.h5ad")
    actual = anndata.read_h5ad(tmp_path / "out.h5ad")
    marker = actual[:, "MBP"].layers["denoised"]
    assert marker[actual.obs["domain"] == "plain"].mean() > marker.mean()
    assert (actual.X != unfiltered[:, actual.var_names].X).nnz == 0
    processed = actual.uns["processed"]
    np.testing.assert_equal(processed["X"], data[:, processed["var"].index].X)


def test_unsorted_and_duplicate_entries_are_summed(tmp_path):
    x = sp.csr_matrix(([1.0, 2.0, 3.0, 4.0], [1, 0, 1, 0], [0, 3, 3, 4]), shape=(3, 2))
    info = get_info(tmp_path, anndata.AnnData(x, var=pd.DataFrame(index=["A", "A"])))
    assert (info["total_counts"], info["analysis"]["spots"], info["analysis"]["genes"]) == (
        10,
        2,
        2,
    )


def test_positions_are_found_under_other_names(tmp_path):
    data = read_section()
    x, y = data.obsm.pop("spatial").T
    x[3] = np.nan
    data.obsm["X_spatial"] = pd.DataFrame({"y": y, "x": x, "z": x + y}, index=data.obs_names)
    analysis = get_info(tmp_path, data)["analysis"]
    assert analysis["left_out"] == [{"reason": "without a position", "spots": 1}]
    np.testing.assert_equal(
        convert_inputs(tmp_path, tmp_path / "in.h5ad").obsm["spatial"], np.c_[x, y, x + y]
    )


def test_concatenated_sections_are_not_joined(tmp_path):
    data = anndata.concat({"a": read_section(), "b": read_section()}, label="library_id")
    assert get_info(tmp_path, data)["samples"] == ["a", "b"]
    assert run_with_json("info", tmp_path / "in.h5ad", "--sample-key", "none")["samples"] == []


def test_visium_hd_domains_are_exported(tmp_path):
    subprocess.run([sys.executable, FORMATS / "generate.py", tmp_path, "900", "60"], check=True)
    run_with_json("domains", tmp_path / "visium_hd", "-k", 3, "-o", tmp_path / "out.h5ad")
    run_with_json("export", tmp_path / "out.h5ad", "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns[:5]) == ["barcode", "sample", "x", "y", "domain"]
    assert pd.crosstab(table["x"] // 500, table["domain"]).max().sum() > 0.9 * 900


@pytest.mark.parametrize(
    "interruption", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, "full disk"]
)
def test_an_interrupted_write_preserves_the_previous_output(tmp_path, interruption):
    source, output = tmp_path / "in.h5ad", tmp_path / "out.h5ad"
    anndata.AnnData(np.ones((20_000, 2_000), np.float32)).write_h5ad(source)
    output.write_text("previous")
    original_stat = source.stat()
    arguments = ["convert", source, "-o", output, "--force"]
    if interruption == "full disk":

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        completed = run_command(*arguments, expected_status=1, preexec_fn=limit_file_size)
        error = completed.stderr
        assert "cannot write the output" in error
    else:

        def is_writing():
            try:
                return any(path.stat().st_size for path in tmp_path.glob(".*.partial"))
            except FileNotFoundError:
                return False

        with subprocess.Popen(
            build_command(*arguments),
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while not is_writing() and process.poll() is None:
                time.sleep(0.001)
            process.send_signal(interruption)
            error = process.communicate()[1]
        assert process.returncode == -interruption
    if interruption != signal.SIGKILL:
        assert len(error.splitlines()) == 1 and not list(tmp_path.glob(".*"))
    assert output.read_bytes() == b"previous"
    assert (source.stat().st_size, source.stat().st_mtime_ns) == (
        original_stat.st_size,
        original_stat.st_mtime_ns,
    )
