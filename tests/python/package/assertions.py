"""Exact comparison of AnnData objects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

SLOTS = ("obs", "var", "obsm", "obsp", "varm", "varp", "layers", "uns")


def assert_equal_values(actual, expected, path=""):
    if isinstance(expected, pd.DataFrame):
        # A replaced column keeps its position in Python, and moves to the end in a file.
        assert actual.index.equals(expected.index), path
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_like=True, obj=path)
    elif isinstance(expected, Mapping):
        assert set(actual) == set(expected), path
        for key in expected:
            assert_equal_values(actual[key], expected[key], f"{path}/{key}")
    elif sparse.issparse(expected):
        assert actual.dtype == expected.dtype and (actual != expected).nnz == 0, path
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=path)


def assert_equal_objects(actual, expected):
    for slot in ("X", *SLOTS):
        assert_equal_values(getattr(actual, slot), getattr(expected, slot), slot)
