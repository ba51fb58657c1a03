"""Fixtures for all tests."""

import warnings

import numpy as np
import pytest
import simulated_inputs
import zarr


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """Make an empty directory the working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write_input(working_directory):
    """Return a function that runs `simulated_inputs.write_NAME` in the working directory."""

    def write(name):
        # zarr warns about consolidated metadata and shapes.parquet, which real stores have.
        with warnings.catch_warnings(action="ignore", category=zarr.errors.ZarrUserWarning):
            getattr(simulated_inputs, f"write_{name}")(working_directory, np.random.default_rng(0))

    return write
