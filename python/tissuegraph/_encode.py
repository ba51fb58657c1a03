"""Describes Python values to the native module, which borrows their numeric arrays.

An element is a numeric `ndarray`, a `dict` of elements, `None`, or a tuple whose first item names
its kind. `_decode` reads the same forms.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

_IN_MEMORY_HINT = "load it with `adata = adata.to_memory()`"


def encode_anndata(adata: AnnData, parameter: str = "adata") -> dict[str, Any]:
    """The tree of an object. `parameter` names it in errors."""
    if not isinstance(adata, AnnData):
        hint = "pass one of its tables" if hasattr(adata, "tables") else "open files with `read`"
        raise TypeError(
            f"{parameter} is {type(adata).__name__}; expected an AnnData object: {hint}"
        )
    if adata.isbacked:
        raise TypeError(f"{parameter} is backed by a file; {_IN_MEMORY_HINT}")
    # From anndata 0.13, `layers[None]` is X.
    layer_keys = [key for key in adata.layers if key is not None]
    tree = {
        "X": _encode_counts(adata.X, f"{parameter}.X"),
        "layers": {
            key: _encode_counts(adata.layers[key], f"{parameter}.layers[{key!r}]")
            for key in layer_keys
        },
    }
    if adata.raw is not None:
        raw_matrix = _encode_counts(adata.raw.X, f"{parameter}.raw.X")
        tree["raw"] = {"X": raw_matrix, "var": encode_element(adata.raw.var)}
    for slot in ("obs", "var", "obsm", "obsp", "varm", "varp", "uns"):
        tree[slot] = encode_element(getattr(adata, slot))
    return tree


def _encode_counts(matrix: object, name: str) -> Any:
    """Refuses what cannot be read, since skipping it could select another matrix as the counts."""
    element = encode_element(matrix)
    if element is None and matrix is not None:
        kind = f"{type(matrix).__module__}.{type(matrix).__name__}"
        raise TypeError(
            f"{name} is a {kind}; expected a NumPy array or a SciPy sparse matrix of real "
            f"numbers: {_IN_MEMORY_HINT}"
        )
    return element


def encode_element(value: object) -> Any:
    """The element of a value. One that AnnData does not define is `None`, to reserve its key."""
    if isinstance(value, Mapping):
        return {key: encode_element(item) for key, item in value.items() if isinstance(key, str)}
    if isinstance(value, pd.DataFrame):
        columns = {str(name): _encode_column(column) for name, column in value.items()}
        return ("frame", str(value.index.name or "_index"), _encode_column(value.index), columns)
    if isinstance(value, pd.Series | pd.Index | pd.Categorical):
        return _encode_column(value)
    if sparse.issparse(value):
        return _encode_sparse(value)
    if isinstance(value, np.ndarray | np.generic | str | bool | int | float):
        return _encode_array(np.asarray(value))
    if isinstance(value, list | tuple) and all(np.isscalar(item) for item in value):
        return _encode_array(np.asarray(value))
    return None


def _encode_sparse(matrix: Any) -> Any:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        return None
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    arrays = (matrix.data, matrix.indices, matrix.indptr)
    return ("sparse", matrix.format, matrix.shape, *map(_encode_array, arrays))


def _encode_array(array: np.ndarray) -> Any:
    if array.dtype.kind in "biuf":
        # Neither conversion copies an array of an ordinary dtype.
        dtype = np.float64 if array.dtype.itemsize > 8 else array.dtype.newbyteorder("<")
        return array.astype(dtype, copy=False)
    items = array.ravel().tolist()
    if all(isinstance(item, str) for item in items):
        return ("strings", items, array.shape)
    return None


def _encode_column(column: Any) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        values = pd.Categorical(column)
        return ("categorical", values.codes, _encode_column(values.categories), values.ordered)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _encode_array(np.asarray(column))
    mask = np.asarray(pd.isna(column))
    if dtype.kind == "f":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if dtype.kind in "biu":
        numbers = column.to_numpy(dtype=bool if dtype.kind == "b" else np.int64, na_value=0)
        return ("nullable", numbers, mask, False)
    if dtype == np.dtype(object) and (inferred := column.infer_objects()).dtype.kind in "biuf":
        return _encode_column(inferred)
    items = column.to_numpy(dtype=object, na_value=None).tolist()
    if not isinstance(dtype, pd.StringDtype) or mask.any():
        items = [str(item) for item in items]
    strings = ("strings", items, (len(items),))
    return ("nullable", strings, mask, True) if mask.any() else strings
