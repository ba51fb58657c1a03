"""Fixtures for the tests of the Python package."""

import os
import subprocess
from pathlib import Path

import anndata
import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def demo_section():
    """A third of the demo's spots, which no test may modify."""
    return anndata.read_h5ad(ROOT / "crates/cli/sample/dlpfc_151673.h5ad")[::3].copy()


@pytest.fixture
def section(demo_section):
    return demo_section.copy()


@pytest.fixture
def series():
    """Five simulated serial sections."""
    return anndata.read_h5ad(ROOT / "fixtures/samples/changing_series.h5ad")


@pytest.fixture
def run_command(working_directory):
    """Returns a function that runs a command line in the working directory."""

    def run(line):
        command = [os.environ["TISSUEGRAPH_BIN"], *line.split()]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run
