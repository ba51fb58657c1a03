"""Threads, signals, memory, plain arrays, the installed command and the tutorial."""

import inspect
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
import tissuegraph as tg
from nbclient import NotebookClient
from sklearn import metrics as sklearn_metrics

from .assertions import assert_equal_objects

ROOT = Path(__file__).parents[3]


def test_ctrl_c_stops_a_training_that_has_released_the_gil(section, demo_section, capsys):
    def interrupt():
        # This thread can only run if the training does not hold the GIL.
        output = ""
        while "/1000000" not in output:
            time.sleep(0.05)
            output += capsys.readouterr().err
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tg.find_domains(section, method="graphst", epochs=1_000_000, progress=True)
    assert_equal_objects(section, demo_section)


def test_there_is_no_progress_bar_without_a_terminal(section, capfd):
    tg.find_domains(section, 3, method="graphst", epochs=40)
    assert capfd.readouterr() == ("", "")


def count_domains(section):
    tg.find_domains(section, 3)
    return section.obs["domain"].nunique()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_run_jobs(section):
    count_domains(section.copy())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_domains, [section]).get(timeout=120) == 3


MEMORY_SCRIPT = """
import anndata, numpy as np, pandas as pd, re, tissuegraph as tg
from scipy import sparse

def read_status(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024

row_count, width = 20_000, 1500
indices = np.tile(np.arange(width, dtype=np.int32), row_count)
offsets = np.arange(row_count + 1, dtype=np.int32) * width
matrix = sparse.csr_matrix((np.ones(len(indices), np.float32), indices, offsets))
matrix.data[:width] = 0  # One spot is left out, so the matrix is also cut.
adata = anndata.AnnData(matrix)
adata.obs["domain"] = pd.Categorical(np.arange(row_count) % 2)
summarize = tg.summarize_samples
open("/proc/self/clear_refs", "w").write("5")
before = read_status("VmRSS")
summarize(adata)
print((read_status("VmHWM") - before) / (8 * matrix.nnz))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_float32_csr_matrix_is_copied_once():
    copy_count = float(subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT]))
    assert copy_count < 1.25


@pytest.fixture
def blobs():
    truth = np.repeat([0, 1, 2], [90, 70, 40])
    return np.random.default_rng(0).normal(size=(200, 4)) + 8 * np.eye(4)[truth], truth


@pytest.mark.parametrize("method", ["mclust", "kmeans", "louvain", "leiden", "dec", "consensus"])
def test_every_clusterer_takes_a_plain_array(method, blobs):
    points, truth = blobs
    clusters = tg.clustering.find_clusters(points, 3, method=method)
    np.testing.assert_array_equal(clusters.labels, truth)
    assert ((clusters.confidence > 0) & (clusters.confidence <= 1)).all()
    with pytest.raises(ValueError, match="row 0"):
        tg.clustering.find_clusters(np.full((9, 2), np.nan), 2, method=method)


def test_the_metrics_agree_with_scikit_learn(blobs):
    points, truth = blobs
    labels = np.where(np.arange(200) % 7 == 0, "other", truth.astype(str))
    agreement = tg.metrics.compute_agreement(truth, labels)
    assert agreement["ari"] == pytest.approx(sklearn_metrics.adjusted_rand_score(truth, labels))
    assert agreement["nmi"] == pytest.approx(
        sklearn_metrics.normalized_mutual_info_score(truth, labels)
    )
    assert tg.metrics.compute_agreement([0, 1, None, 1], ["a", "b", "b", np.nan])["spots"] == 2
    expected = sklearn_metrics.silhouette_score(points, labels)
    assert tg.metrics.compute_silhouette(points, labels) == pytest.approx(expected, abs=1e-5)
    assert tg.metrics.compute_ilisi(points, np.arange(200) % 2)["median"] > 1.8

    known = pd.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 50), columns=list("abc"))
    assert tg.metrics.score_proportions(known, known[list("cab")])["pcc"] == pytest.approx(1)
    assert tg.metrics.score_proportions(known.to_numpy(), known[list("cab")])["pcc"] < 0


def test_every_public_parameter_is_documented():
    functions = [
        getattr(module, name)
        for module in (tg, tg.clustering, tg.metrics)
        for name in module.__all__
    ]
    functions = list(filter(inspect.isfunction, functions))
    assert len(functions) > 20
    for function in functions:
        for name in inspect.signature(function).parameters:
            assert f"{name}: " in function.__doc__, f"{function.__name__}: {name}"


def test_the_package_installs_the_command_without_importing_anndata(section, working_directory):
    section.write_h5ad("in.h5ad")
    command = [Path(sys.executable).with_name("tissuegraph"), "info", "in.h5ad", "--json"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert json.loads(process.stdout)["n_obs"] == section.n_obs
    assert "tissuegraph._native" in process.stderr and "anndata" not in process.stderr
    assert subprocess.run([command[0], "info", "missing"], capture_output=True).returncode == 1


def test_the_tutorial_runs_and_shows_its_figures(working_directory):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, kernel_name="python3").execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 6
    assert Path("report.html").exists()
