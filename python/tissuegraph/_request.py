"""Sends a request to the native module, with a progress bar and with its notes as warnings."""

import json
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from . import _native
from ._decode import apply_changes
from ._encode import encode_anndata
from ._options import Options, TissuegraphWarning


class _ProgressBar:
    """Shows the current stage, once it has lasted for a moment."""

    def __init__(self, is_enabled: bool | None) -> None:
        self._is_enabled = _is_interactive() if is_enabled is None else is_enabled
        self._bar: Any = None
        self._stage: tuple[str, int] | None = None

    def update(self, stage: str, step: int, step_count: int) -> None:
        if not self._is_enabled:
            return
        if self._stage != (stage, step_count) or step < self._bar.n:
            self.close()
            with warnings.catch_warnings(action="ignore"):
                # Without ipywidgets, tqdm warns and draws its text bar.
                from tqdm.auto import tqdm
            self._bar = tqdm(desc=stage, total=step_count, leave=False, delay=0.2)
            self._stage = (stage, step_count)
        self._bar.update(step - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def to_list(values: str | Iterable[str] | None) -> list[str]:
    """One name or several, as a list."""
    return [] if values is None else [values] if isinstance(values, str) else list(values)


def build_read_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The library's `ReadOptions`, beside those that have a text syntax."""
    conditions = to_list(options.get("where"))
    if not all(isinstance(condition, str) for condition in conditions):
        raise TypeError('where takes strings such as "COLUMN=VALUE"; store a mask in a column')
    names = ("layer", "sample_key", "min_counts", "value_scale", "missing_genes", "genome", "obs")
    positions = [name for key in to_list(options.get("spatial_key")) for name in key.split(",")]
    return {
        "options": {name: options.get(name) for name in names} | {"positions": positions},
        "where": conditions,
        "bin": options.get("bin"),
    }


def build_store_options(key_added: str | None, overwrite: bool | None) -> dict[str, Any]:
    """The library's `StoreOptions`."""
    if key_added is not None and (key_added == "" or "/" in key_added):
        raise ValueError(f"key_added is {key_added!r}; expected a name without a slash")
    policy = "replace-own" if overwrite is None else "replace" if overwrite else "refuse"
    return {"key": key_added, "overwrite": policy}


def build_method(name: str, settings: Mapping[str, Any] | None, **shortcuts: Any) -> dict[str, Any]:
    """A method by name, with the `shortcuts` that are set and then the `settings`."""
    return {"name": name, "settings": _drop_unset(shortcuts) | dict(settings or {})}


def _drop_unset(value: Any) -> Any:
    """Removes the entries that are `None`, so that they take the library's defaults."""
    if not isinstance(value, dict):
        return value
    return {key: _drop_unset(item) for key, item in value.items() if item is not None}


def _to_json_value(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(
        f"an argument is a {type(value).__name__}; expected a number, a string or a path. "
        "Labels are given by the name of their column in `obs`"
    )


def send_request(
    name: str,
    arguments: dict[str, Any],
    trees: Sequence[dict[str, Any]],
    options: Options,
    *,
    seed: int = 0,
    device: str = "cpu",
    read_options: Mapping[str, Any] | None = None,
) -> Any:
    """Runs the native call `name`, and returns its encoded result."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    thread_count = options.get("n_jobs")
    request = {
        "call": {name: arguments},
        "read": build_read_options({**options, **(read_options or {})}),
        "seed": seed,
        "device": device,
        # As in scanpy and scikit-learn, -1 means all cores.
        "thread_count": None if thread_count == -1 else thread_count,
    }
    text = json.dumps(_drop_unset(request), default=_to_json_value, allow_nan=False)
    progress_bar = _ProgressBar(options.get("progress"))
    notes: list[str] = []
    try:
        return _native.run_request(text, list(trees), progress_bar.update, notes)
    finally:
        progress_bar.close()
        for note in notes:
            warnings.warn(note, TissuegraphWarning, skip_file_prefixes=(os.path.dirname(__file__),))


def annotate_object(
    adata: AnnData,
    name: str,
    arguments: dict[str, Any],
    options: Options,
    *,
    copy: bool,
    seed: int = 0,
    device: str = "cpu",
    other_trees: Sequence[dict[str, Any]] = (),
) -> AnnData | None:
    """Runs a job that stores results, in place or in a copy."""
    trees = [encode_anndata(adata), *other_trees]
    changes = send_request(name, arguments, trees, options, seed=seed, device=device)
    target = adata.copy() if copy else adata
    apply_changes(target, changes)
    return target if copy else None
