"""Cell types in spots."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from anndata import AnnData

from ._encode import encode_anndata
from ._options import Device, Options, Path, ValueScale
from ._request import (
    annotate_object,
    build_method,
    build_read_options,
    build_store_options,
    to_list,
)


def deconvolve(
    adata: AnnData,
    reference: AnnData,
    label: str | Sequence[str],
    *,
    method: Literal["mixture", "graphst"] = "mixture",
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: Device = "cpu",
    reference_layer: str | None = None,
    reference_value_scale: ValueScale | None = None,
    reference_where: str | Sequence[str] | None = None,
    groupby: Path | None = None,
    genes: Sequence[str] | None = None,
    keep: float | None = None,
    max_cells: int | None = None,
    truth: Path | None = None,
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Estimates each spot's cell-type proportions from a labelled single-cell reference.

    Stores the data frame `obsm["proportions"]`, each spot's dominant type in
    `obs["proportions_top"]`, its goodness of fit in `obs["proportions_fit"]`, and the record.

    Args:
        adata: The spots' counts.
        reference: The cells' counts. It is not modified.
        label: The column of `reference.obs` with the types. The proportions of each further column
            are stored in `obsm["proportions_" + column]`.
        method: A mixture of the types' profiles, or GraphST's mapping of cells.
        epochs: The number of training epochs of a network; by default its paper's.
        settings: Any parameters of the method, by the names that `--set` takes. The error for an
            unknown name lists them.
        device: The device that trains a network.
        reference_layer: As the option `layer`, for the reference.
        reference_value_scale: As the option `value_scale`, for the reference.
        reference_where: As the option `where`, for the reference.
        groupby: A column, such as "domain", for whose groups the record gives the composition.
        genes: For GraphST, genes of the reference to project onto the spots.
        keep: For GraphST, the fraction of the cells that counts in each spot; by default 0.1.
        max_cells: For GraphST, the size to which a larger reference is subsampled by type.
        truth: Known proportions or regions to score against: a column, a key of `obsm` or a file.
        seed: The random seed.
        key_added: Replaces "proportions" in the keys.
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
    reference_options = {
        "layer": reference_layer,
        "value_scale": reference_value_scale,
        "where": reference_where,
    }
    arguments = {
        "labels": to_list(label),
        "method": build_method(method, settings, epochs=epochs),
        "genes": to_list(genes),
        "kept_fraction": keep,
        "max_cell_count": max_cells,
        "by": groupby,
        "truth": truth,
        "store": build_store_options(key_added, overwrite),
        "reference": build_read_options(reference_options),
    }
    return annotate_object(
        adata,
        "deconvolve",
        arguments,
        options,
        copy=copy,
        seed=seed,
        device=device,
        other_trees=[encode_anndata(reference, "reference")],
    )
