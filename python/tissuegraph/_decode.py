"""Builds Python values from the native module's elements, whose forms `_encode` describes."""

import warnings
from collections.abc import MutableMapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning
from scipy import sparse

type Change = tuple[str, list[str], Any]
"""A slot, a path of keys, and the new element, or `None` for a removal."""


def decode_element(element: Any, default_index: pd.Index | None = None) -> Any:
    """The value of an element. A data frame without an index gets `default_index`."""
    match element:
        case dict():
            return {key: decode_element(item, default_index) for key, item in element.items()}
        case np.ndarray():
            return element.item() if element.ndim == 0 else element
        case ("strings", items, shape):
            return np.array(items, dtype=object).reshape(shape) if shape else items[0]
        case ("sparse", sparse_format, shape, data, indices, indptr):
            constructor = sparse.csr_matrix if sparse_format == "csr" else sparse.csc_matrix
            return constructor(
                (data.astype(np.float32) if data.dtype == np.float16 else data, indices, indptr),
                shape=shape,
            )
        case ("categorical", codes, categories, ordered):
            return pd.Categorical.from_codes(codes, decode_element(categories), ordered)
        case ("nullable", values, mask, is_nan):
            array = decode_element(values)
            dtype = ("str" if is_nan else "string") if array.dtype == object else None
            column = pd.array(array, dtype=dtype)
            column[mask] = None
            return column
        case ("frame", index_name, index, columns):
            name = None if index_name == "_index" else index_name
            rows = default_index if index is None else pd.Index(decode_element(index), name=name)
            return pd.DataFrame(decode_element(columns), index=rows)
        case ("records", fields):
            return np.rec.fromarrays(list(decode_element(fields).values()), names=list(fields))
    return None


def decode_anndata(tree: dict[str, Any]) -> AnnData:
    """The object of a whole tree."""
    slots = {"obs": decode_element(tree.pop("obs"))}
    slots |= decode_element(tree, slots["obs"].index)
    for slot in ("layers", "obsm", "obsp", "varm", "varp"):
        slots[slot] = {key: value for key, value in slots[slot].items() if value is not None}
    with warnings.catch_warnings():
        # Barcodes repeat between samples, and are kept as they are.
        warnings.filterwarnings("ignore", ".*names are not unique")
        warnings.simplefilter("ignore", ImplicitModificationWarning)
        return AnnData(**slots)


def apply_changes(adata: AnnData, changes: list[Change]) -> None:
    """Stores a job's results. Everything is decoded before the first assignment."""
    values = [decode_element(element, adata.obs_names) for _, _, element in changes]
    if adata.is_view:
        # As in scanpy, a view becomes an object of its own, and its parent is unchanged.
        adata._init_as_actual(adata.copy())
    for (slot, path, _), value in zip(changes, values, strict=True):
        container: MutableMapping[str, Any] = getattr(adata, slot)
        for key in path[:-1]:
            # A nested mapping can be shared with another object, so it is replaced, not mutated.
            container[key] = dict(container[key])
            container = container[key]
        if value is None:
            del container[path[-1]]
        else:
            container[path[-1]] = value
