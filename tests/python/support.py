"""Helpers that run the command and write small datasets with known domains."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

MARKUP = "</script><b>"
FORMULA = "=1+1"
DOMAINS = [MARKUP, FORMULA, "plain"]
GENES = [f"{MARKUP}gene", f"{FORMULA}+gene", "MBP"] + [f"g{index}" for index in range(37)]


def build_command(*arguments: object) -> list[str]:
    """Return the command line for `arguments`."""
    return [os.environ["TISSUEGRAPH_BIN"], *map(str, arguments)]


def run_command(
    *arguments: object, expected_status: int = 0, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run the command with the `options` of `subprocess.run`, and assert its exit status."""
    command_line = build_command(*arguments)
    completed = subprocess.run(command_line, capture_output=True, text=True, check=False, **options)
    assert completed.returncode == expected_status, completed.stderr
    return completed


def run_with_json(*arguments: object) -> dict[str, object]:
    """Run the command with --json and return the parsed output."""
    return dict(json.loads(run_command(*arguments, "--json").stdout))


def write_stripes(path: Path, sample_count: int = 1) -> Path:
    """Write a 30 by 30 grid per sample, in three vertical stripes. Gene `i` marks stripe `i`."""
    rng = np.random.default_rng(0)
    spot = np.arange(900 * sample_count)
    x, y, sample = spot % 30, spot // 30 % 30, spot // 900
    stripe = x // 10
    means = np.full((len(spot), len(GENES)), 0.8)
    means[spot, stripe] = 12
    obs = pd.DataFrame(index=[f"spot{index}" for index in spot])
    obs["domain"] = pd.Categorical.from_codes(stripe, DOMAINS)
    obs["sample"] = pd.Categorical([f"{MARKUP}{index}" for index in sample])
    obs["condition"] = pd.Categorical(np.where(sample % 2, "treated", "control"))
    counts = sparse.csr_matrix(rng.poisson(means).astype(np.float32))
    study = ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=GENES))
    study.obsm["spatial"] = np.column_stack([x, y]) * 10.0 + 20
    study.obsm["X_tissuegraph"] = np.column_stack([x, y / 3]) + rng.normal(size=(len(spot), 2))
    proportions = np.column_stack([x / 29, 1 - x / 29])
    study.obsm["proportions"] = pd.DataFrame(proportions, obs.index, ["<b>right", "left"])
    study.layers["denoised"] = np.log1p(means).astype(np.float32)
    image = {
        "images": {"hires": np.full((170, 170, 3), (0.9, 0.7, 0.8), np.float32)},
        "scalefactors": {"tissue_hires_scalef": 0.5},
    }
    if sample_count == 1:
        study.uns["spatial"] = {"section": image}
    study.write_h5ad(path)
    return path
