"""Converts plain arrays for the calls that take no AnnData object."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._encode import encode_element


def encode_points(points: ArrayLike, parameter: str) -> Any:
    """A numeric matrix. `parameter` names it in errors."""
    array = np.asarray(points)
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{parameter} has shape {array.shape} and dtype {array.dtype}; expected a dense "
            "two-dimensional array of numbers"
        )
    return encode_element(array)


def encode_labels(labels: ArrayLike) -> Any:
    """Labels of any type. `None` and NaN are missing."""
    return encode_element(pd.Categorical(labels))
