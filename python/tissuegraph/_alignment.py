"""Registration of serial sections."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from anndata import AnnData

from ._options import Options, Path
from ._request import annotate_object, build_method, build_store_options


def align_sections(
    adata: AnnData,
    *,
    method: Literal["rigid", "paste"] = "rigid",
    center: bool = False,
    settings: Mapping[str, Any] | None = None,
    series_key: str | None = None,
    section_spacing: float | None = None,
    truth: Path | None = None,
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Registers serial sections into one coordinate frame.

    Stores `obsm["spatial_aligned"]`, which later jobs use as the positions, and each section's
    transform in `uns["tissuegraph"]["spatial_aligned"]`. `obsm["spatial"]` is unchanged.

    Args:
        adata: Counts with positions of several samples, in the order of the sections.
        method: A rigid search over rotations, reflections and overlaps, or PASTE.
        center: Whether to align every section to a common centre. It implies PASTE.
        settings: Any parameters of the method, by the names that `--set` takes.
        series_key: The column, such as the patient, within whose groups the sections are serial.
        section_spacing: The distance between sections. With it, `obsm["spatial_3d"]` is stored.
        truth: A column, or a CSV file by barcode, to score against. It never reaches the fit.
        seed: The random seed.
        key_added: The key of `obsm` for the positions instead.
        overwrite: By default, tissuegraph's unmodified results under the same keys are replaced,
            along with what derives from them, and any other entry is an error. `True` replaces any
            entry, and `False` none.
        copy: Whether to store the results in a copy of `adata`.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        The copy if `copy` is set, or else `None`.

    Raises:
        KeyError: If a named column or key does not exist.
        ValueError: If a parameter or the data are unsuitable. `adata` is then unchanged.
    """
    arguments = {
        "method": build_method("paste" if center else method, settings, centre=center or None),
        "series": {"series_key": series_key, "section_spacing": section_spacing},
        "truth": truth,
        "store": build_store_options(key_added, overwrite),
    }
    return annotate_object(adata, "align", arguments, options, copy=copy, seed=seed)
