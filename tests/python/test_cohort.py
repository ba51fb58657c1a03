"""The Snakemake workflow, run locally."""

import os
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import simulated_inputs

SNAKEFILE = Path(__file__).parents[2] / "workflow/Snakefile"


def write_section(path, boundary, seed):
    """Write a 40 x 30 grid with one domain on each side of x = `boundary`."""
    positions = np.indices((40, 30)).reshape(2, -1).T.astype(float)
    is_marker = (np.arange(40) % 2 == 0) == (positions[:, :1] < boundary)
    counts = np.random.default_rng(seed).poisson(np.where(is_marker, 5, 1)).astype(np.float32)
    anndata.AnnData(counts, obsm={"spatial": positions}).write_h5ad(path)


def test_the_workflow_resumes_after_a_failed_section(tmp_path):
    rows = ["Path;Sample;dose", "a.h5ad;a;none", "b.h5ad;b 2;=low", "c.h5ad;c;high"]
    (tmp_path / "sheet.csv").write_text("\r\n".join(rows))
    write_section(tmp_path / "a.h5ad", 20, 0)
    write_section(tmp_path / "b.h5ad", 24, 1)
    (tmp_path / "c.h5ad").write_text("corrupt file")
    settings = ["samples=sheet.csv", "count=2", "spots=2400"]
    settings.append(f"tissuegraph={os.environ['TISSUEGRAPH_BIN']}")
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE, "--cores", "2"]
    command += ["--keep-going", "--config", *settings]

    invalid_run = subprocess.run(
        [*command, "domains=7"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (
        invalid_run.returncode != 0
        and 'unknown setting "domains"' in invalid_run.stdout + invalid_run.stderr
    )
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode != 0
    modification_time = (tmp_path / "cohort/draws/a.h5ad").stat().st_mtime_ns
    write_section(tmp_path / "c.h5ad", 28, 2)
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "cohort/draws/a.h5ad").stat().st_mtime_ns == modification_time

    fractions = pd.read_csv(tmp_path / "cohort/shares.csv", index_col="sample")
    assert list(fractions.index) == ["a", "b 2", "c"] and list(fractions["spots"]) == [1200] * 3
    np.testing.assert_allclose(fractions["domain_1"], [0.5, 0.6, 0.7], atol=0.03)
    assert list(fractions["dose"]) == ["none", "'=low", "high"]
    assert "domain" in anndata.read_h5ad(tmp_path / "cohort/sections/c.h5ad").obs


def test_a_job_reruns_when_a_file_that_it_reads_changes(tmp_path):
    rng = np.random.default_rng(0)
    profiles = simulated_inputs.simulate_profiles(rng)
    for name in "ab":
        tissue, positions = simulated_inputs.simulate_visium(rng, profiles)
        simulated_inputs.save_visium(tmp_path / name / "outs", tissue, positions)
    tissue.obs.to_csv(tmp_path / "labels.csv", index_label="barcode")
    (tmp_path / "sheet.csv").write_text("path,sample\na,a\nb,b\n")
    settings = ["samples=sheet.csv", "count=4", "apply_options=--obs=labels.csv"]
    settings += [f"tissuegraph={os.environ['TISSUEGRAPH_BIN']}", "container=tissuegraph.sif"]
    command = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE, "--cores", "2"]

    def list_updated_outputs():
        outputs = [f"{step}/{name}" for step in ["draws", "sections"] for name in "ab"]
        paths = {output: tmp_path / f"cohort/{output}.h5ad" for output in outputs}
        previous_times = {
            output: path.exists() and path.stat().st_mtime_ns for output, path in paths.items()
        }
        subprocess.run([*command, "--config", *settings], cwd=tmp_path, check=True)
        return [
            output
            for output in outputs
            if paths[output].stat().st_mtime_ns != previous_times[output]
        ]

    assert len(list_updated_outputs()) == 4
    (tmp_path / "a/outs/web_summary.html").write_text("not an input")
    assert list_updated_outputs() == []

    tissue.obs.assign(label="edited").to_csv(tmp_path / "labels.csv", index_label="barcode")
    assert list_updated_outputs() == ["sections/a", "sections/b"]

    # A matrix that is restored from a backup is older than the results.
    matrix_path = tmp_path / "a/outs/filtered_feature_bc_matrix.h5"
    simulated_inputs.save_tenx_matrix(matrix_path, tissue)
    os.utime(matrix_path, (0, 0))
    assert list_updated_outputs() == ["draws/a", "sections/a", "sections/b"]
