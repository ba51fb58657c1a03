"""Tissue domains."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from anndata import AnnData

from ._options import ClusterMethod, Device, Options, Path
from ._request import annotate_object, build_method, build_store_options


def find_domains(
    adata: AnnData,
    n_domains: int | None = None,
    *,
    method: Literal["parcel", "graphst", "stcluster"] = "parcel",
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: Device = "cpu",
    n_domains_range: tuple[int, int] | None = None,
    cluster: ClusterMethod | None = None,
    resolution: float | None = None,
    refine: int = 0,
    batch_key: str | None = None,
    layout: Literal["separate", "stacked", "stitched", "given"] | None = None,
    axis: Literal["x", "y"] | None = None,
    series_key: str | None = None,
    section_spacing: float | None = None,
    truth: Path | None = None,
    save_model: Path | None = None,
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Finds the tissue domains of a section, or the shared domains of several samples.

    Stores `obs["domain"]`, `obs["domain_confidence"]`, `uns["domain_colors"]`, the embedding in
    `obsm["X_tissuegraph"]`, and the settings and scores in `uns["tissuegraph"]["domain"]`.

    Args:
        adata: Counts with positions.
        n_domains: The number of domains. By default it is selected from the data.
        method: The method that embeds the spots. A published one uses its paper's defaults.
        epochs: The number of training epochs of a network; by default its paper's.
        settings: Any parameters of the method, by the names that `--set` takes. The error for an
            unknown name lists them.
        device: The device that trains a network.
        n_domains_range: The minimum and maximum number of domains to try; by default 2 and 20.
        cluster: The clustering algorithm. By default it depends on the method of the embedding.
        resolution: The resolution of Louvain and Leiden.
        refine: Relabels each spot by a majority vote of this many spatial neighbours.
        batch_key: The column whose categories are batches, or "none". By default, the samples.
        layout: Whether the samples are unrelated, serial sections, adjoining pieces, or already in
            one frame. Stacked and stitched samples are aligned into `obsm["spatial_aligned"]`.
        axis: The axis along which stitched pieces follow each other.
        series_key: The column, such as the patient, within whose groups the sections are serial.
        section_spacing: The distance between sections. With it, `obsm["spatial_3d"]` is stored.
        truth: A column, or a CSV file by barcode, to score against. It never reaches the fit.
        save_model: A path for the model, which `apply_model` and the command read. An existing
            file is replaced only if `overwrite` is `True`.
        seed: The random seed.
        key_added: Stores `obs[key_added]`, `obsm["X_" + key_added]` and so on instead.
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
        "method": build_method(method, settings, epochs=epochs),
        "partition": _build_partition(n_domains, n_domains_range, cluster, resolution, refine),
        "batch_key": batch_key,
        "layout": layout,
        "axis": axis,
        "series": {"series_key": series_key, "section_spacing": section_spacing},
        "truth": truth,
        "store": build_store_options(key_added, overwrite),
        "model_output": save_model and {"path": save_model, "overwrite": bool(overwrite)},
    }
    return annotate_object(
        adata, "domains", arguments, options, copy=copy, seed=seed, device=device
    )


def cluster_embedding(
    adata: AnnData,
    n_domains: int | None = None,
    *,
    use_rep: str = "X_tissuegraph",
    n_domains_range: tuple[int, int] | None = None,
    cluster: ClusterMethod | None = None,
    resolution: float | None = None,
    refine: int = 0,
    truth: Path | None = None,
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Clusters a stored embedding, from any method, with another count or algorithm.

    Stores `obs["domain"]`, `obs["domain_confidence"]`, `uns["domain_colors"]` and the record.

    Args:
        adata: An object with an embedding. Its counts are not read.
        n_domains: The number of domains. By default it is selected from the data.
        use_rep: The key of `obsm` with the embedding.
        n_domains_range: The minimum and maximum number of domains to try; by default 2 and 20.
        cluster: The clustering algorithm. By default it depends on the method of the embedding.
        resolution: The resolution of Louvain and Leiden.
        refine: Relabels each spot by a majority vote of this many spatial neighbours.
        truth: A column, or a CSV file by barcode, to score against. It never reaches the fit.
        seed: The random seed.
        key_added: Stores `obs[key_added]` and so on instead.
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
        "embedding": use_rep,
        "params": _build_partition(n_domains, n_domains_range, cluster, resolution, refine),
        "truth": truth,
        "store": build_store_options(key_added, overwrite),
    }
    return annotate_object(adata, "cluster", arguments, options, copy=copy, seed=seed)


def apply_model(
    adata: AnnData,
    model: Path,
    *,
    assign_all: bool = False,
    truth: Path | None = None,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Labels a section with the domains of a saved model, under the keys of `find_domains`.

    Args:
        adata: Counts with positions. Genes are matched to the model's by name.
        model: A file that `find_domains` or the command wrote.
        assign_all: Whether to label out-of-distribution spots too. By default they get no domain.
        truth: A column, or a CSV file by barcode, to score against. It never reaches the fit.
        key_added: Stores `obs[key_added]`, `obsm["X_" + key_added]` and so on instead.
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
        "model": model,
        "assign_all": assign_all,
        "truth": truth,
        "store": build_store_options(key_added, overwrite),
    }
    return annotate_object(adata, "apply", arguments, options, copy=copy)


def _build_partition(
    count: int | None,
    count_range: tuple[int, int] | None,
    cluster: str | None,
    resolution: float | None,
    refine: int,
) -> dict[str, Any]:
    if count is not None and count_range is not None:
        raise ValueError("expected either n_domains or n_domains_range")
    return {
        "count": count,
        "count_range": count_range,
        "cluster": cluster,
        "resolution": resolution,
        "refine": refine,
    }
