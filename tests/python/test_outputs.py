"""Outputs preserve dtypes and have checksums, and a failed command leaves no files."""

import os
import resource
import stat
import subprocess
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import simulated_inputs
from scipy import sparse
from support import build_command, run_command, write_stripes

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_typed_input(write_input):
    """Write and return typed.h5ad: the pandas 3 input with columns of additional dtypes."""
    write_input("pandas3_strings")
    tissue = anndata.read_h5ad("pandas3_strings.h5ad")
    tissue.X = tissue.X.astype(np.uint16)
    tissue.obsm["spatial"] = tissue.obsm["spatial"].astype(np.int16)
    tissue.obs_names = tissue.obs_names.astype("string")
    for table in [tissue.obs, tissue.var]:
        numbers = np.arange(len(table))
        table["single"] = numbers.astype(np.float32) / 3
        table["small"] = numbers.astype(np.uint16)
        table["large"] = numbers.astype(np.uint64) + np.uint64(2**63)
        table["nullable"] = pd.array(numbers, dtype="Int32")
        table["flag"] = pd.array([None, *(numbers[1:] % 2 == 0)], dtype="boolean")
        table["grade"] = pd.Categorical(numbers % 2, categories=[1, 0, 7], ordered=True)
        table["text"] = pd.array([None, *map(str, numbers[1:])], dtype="str")
    tissue.write_h5ad("typed.h5ad", convert_strings_to_categoricals=False)
    return tissue


def test_conversion_preserves_dtypes(write_input):
    expected = write_typed_input(write_input)
    run_command("convert", "typed.h5ad", "-o", "result.h5ad")
    actual = anndata.read_h5ad("result.h5ad")
    pd.testing.assert_frame_equal(actual.obs, expected.obs)
    pd.testing.assert_frame_equal(actual.var, expected.var)
    assert actual.X[:, actual.var_names.str.startswith("MT-")].shape == (784, 5)


def test_concatenation_preserves_dtypes(write_input):
    first = write_typed_input(write_input)
    second = first[:, :90].copy()
    second.var = first.var[:90]
    second.obs = first.obs.drop(columns=["note", "small", "single"])
    second.write_h5ad("second.h5ad", convert_strings_to_categoricals=False)
    run_command("convert", "typed.h5ad", "second.h5ad", "-o", "result.h5ad")
    actual = anndata.read_h5ad("result.h5ad")
    expected_obs = pd.concat(
        [first.obs.astype({"small": "UInt16"}), anndata.read_h5ad("second.h5ad").obs]
    )
    pd.testing.assert_frame_equal(actual.obs.drop(columns="sample"), expected_obs)
    pd.testing.assert_frame_equal(actual.var[first.var.columns], first.var)
    assert (actual.X.dtype, actual.obsm["spatial"].dtype) == (np.uint16, np.int16)
    assert (actual.X[:784] != first.X).nnz == 0


def test_subsetting_preserves_dtypes(write_input):
    expected = write_typed_input(write_input)
    options = ["--set", "genes=40", "--where", "label!=DOMAIN-1"]
    run_command("denoise", "typed.h5ad", *options, "-o", "result.h5ad")
    actual = anndata.read_h5ad("result.h5ad")
    assert actual.n_vars < expected.n_vars and actual.X.dtype == np.uint16
    assert (actual.X != expected[:, actual.var_names].X).nnz == 0
    pd.testing.assert_frame_equal(actual.obs[expected.obs.columns], expected.obs)
    pd.testing.assert_frame_equal(
        actual.var[expected.var.columns], expected.var.loc[actual.var_names]
    )


def flip_bit(path, array):
    with h5py.File(path) as file:
        chunk = file[array].id.get_chunk_info(0)
    content = bytearray(Path(path).read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    Path(path).write_bytes(content)


def test_a_corrupt_compressed_chunk_is_not_copied():
    tissue = simulated_inputs.simulate_tissue(np.random.default_rng(0))
    simulated_inputs.save_h5ad(Path("input.h5ad"), tissue)
    flip_bit("input.h5ad", "X/data")
    error = run_command("convert", "input.h5ad", "-o", "result.h5ad", expected_status=1).stderr
    assert error.startswith("error: input.h5ad") and "X/data chunk 0" in error
    assert os.listdir() == ["input.h5ad"]


@pytest.mark.parametrize("compression", [None, "lzf"])
@pytest.mark.parametrize("array", ["X/data", "obsm/X_tissuegraph"])
def test_h5py_and_the_reader_verify_the_checksums(compression, array):
    tissue = simulated_inputs.simulate_tissue(np.random.default_rng(0))
    tissue.write_h5ad("input.h5ad", compression=compression)
    run_command("domains", "input.h5ad", "-k", 4, "-o", "result.h5ad")
    assert (anndata.read_h5ad("result.h5ad").X != tissue.X).nnz == 0
    flip_bit("result.h5ad", array)
    with pytest.raises(OSError), h5py.File("result.h5ad") as file:
        file[array][...]
    error = run_command("convert", "result.h5ad", "-o", "copy.h5ad", expected_status=1).stderr
    assert array in error and "Fletcher32" in error


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_an_input_that_is_overwritten_during_a_job_is_an_error(suffix):
    def write_tissue(seed):
        tissue = simulated_inputs.simulate_tissue(np.random.default_rng(seed))
        getattr(tissue, f"write_{suffix}")(f"input.{suffix}")
        return tissue

    labels = write_tissue(0).obs.to_csv(index_label="barcode")
    # The job blocks on this pipe after it has opened its input.
    os.mkfifo("labels.csv")
    command_line = build_command(
        "convert", f"input.{suffix}", "--obs", "labels.csv", "-o", "result.h5ad"
    )
    with subprocess.Popen(command_line, stderr=subprocess.PIPE, text=True) as process:
        with open("labels.csv", "w") as pipe:
            write_tissue(1)
            pipe.write(labels.replace("label", "copy"))
        error = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "modified while it was in use" in error
    assert sorted(os.listdir()) == [f"input.{suffix}", "labels.csv"]


def test_two_outputs_cannot_be_one_file():
    write_stripes(Path("input.h5ad"))
    Path("link.h5ad").symlink_to("a.h5ad")
    for model in ["./a.h5ad", "link.h5ad"]:
        options = ["--key", "new", "-o", "a.h5ad", "--save-model", model, "--force"]
        assert (
            "are the same file"
            in run_command("domains", "input.h5ad", *options, expected_status=1).stderr
        )
    assert not Path("a.h5ad").exists()


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o664])
def test_force_preserves_the_file_mode_and_the_symbolic_link(mode):
    write_stripes(Path("input.h5ad"))
    target = Path("elsewhere/target.h5ad")
    target.parent.mkdir()
    target.write_text("previous")
    target.chmod(mode)
    Path("link.h5ad").symlink_to(target)
    run_command("convert", "input.h5ad", "-o", "link.h5ad", "--force")
    assert Path("link.h5ad").readlink() == target
    assert stat.S_IMODE(target.stat().st_mode) == mode
    assert anndata.read_h5ad(target).n_obs == 900


@pytest.mark.parametrize(
    ("arguments", "expected_status"), [(["completions", "bash"], 0), (["info", "missing.h5ad"], 1)]
)
def test_a_closed_pipe_does_not_change_the_exit_status(arguments, expected_status):
    reader, writer = os.pipe()
    os.close(reader)
    completed = subprocess.run(build_command(*arguments), stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert completed.returncode == expected_status


def test_an_address_space_limit_is_an_error_and_never_an_abort():
    counts = np.random.default_rng(0).poisson(3, (10_000, 2_000)).astype(np.float32)
    positions = np.indices((100, 100)).reshape(2, -1).T
    anndata.AnnData(sparse.csr_matrix(counts), obsm={"spatial": positions}).write_h5ad("input.h5ad")
    errors = []
    for limit in [mebibytes << 20 for mebibytes in range(100, 400, 25)]:
        completed = subprocess.run(
            build_command("domains", "input.h5ad", "-k", 2, "--threads", 2, "-o", "result.h5ad"),
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        )
        if completed.returncode == 0:
            break
        assert completed.returncode == 1 and completed.stderr.count("error") == 1, completed.stderr
        assert "memory" in completed.stderr and os.listdir() == ["input.h5ad"]
        errors.append(completed.stderr)
    assert any("the matrix needs 0.14 GiB" in error for error in errors)
