"""Denoised expression, UMAP and PAGA."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal, Unpack

from anndata import AnnData

from ._decode import apply_changes, decode_anndata
from ._encode import encode_anndata
from ._options import Device, Options
from ._request import annotate_object, build_method, build_store_options, send_request, to_list


def denoise(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    method: Literal["counts", "stcluster", "graphst"] = "counts",
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    device: Device = "cpu",
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    **options: Unpack[Options],
) -> AnnData:
    """Denoises the expression of the highly variable genes.

    The result has fewer genes than `adata`, so it is a new object and `adata` is not modified.

    Args:
        adata: Counts with positions.
        genes: Genes to denoise besides the highly variable ones.
        method: The default count model, or a published network.
        epochs: The number of training epochs of a network; by default its paper's.
        settings: Any parameters of the method, by the names that `--set` takes. The error for an
            unknown name lists them.
        device: The device that trains a network.
        seed: The random seed.
        key_added: The key of `layers` instead of "denoised".
        overwrite: As in `find_domains`.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        A copy of `adata` with only the denoised genes. `layers["denoised"]` has their values, on
        the scale of `log1p` of counts per 10,000.

    Raises:
        KeyError: If a gene does not exist.
        ValueError: If a parameter or the data are unsuitable.
    """
    arguments = {
        "method": build_method(method, settings, epochs=epochs),
        "genes": to_list(genes),
        "store": build_store_options(key_added, overwrite),
    }
    trees = [encode_anndata(adata)]
    gene_tree, changes = send_request(
        "denoise", arguments, trees, options, seed=seed, device=device
    )
    result = decode_anndata(gene_tree)
    # What is not indexed by gene is copied in Python, which keeps values that AnnData cannot store.
    result.obs = adata.obs.copy()
    for slot in ("obsm", "obsp", "uns"):
        getattr(result, slot).update(deepcopy(dict(getattr(adata, slot))))
    apply_changes(result, changes)
    return result


def compute_trajectory(
    adata: AnnData,
    groupby: str | None = None,
    *,
    use_rep: str | None = None,
    n_neighbors: int = 15,
    min_dist: float = 0.3,
    seed: int = 0,
    key_added: str | None = None,
    overwrite: bool | None = None,
    copy: bool = False,
    **options: Unpack[Options],
) -> AnnData | None:
    """Computes the neighbour graph and UMAP of an embedding, and the PAGA graph of the domains.

    Stores `obsm["X_umap"]`, `obsp["distances"]`, `obsp["connectivities"]`, `uns["neighbors"]` and
    `uns["paga"]`, as scanpy's plots expect them.

    Args:
        adata: An object with an embedding, or else with counts.
        groupby: The column with PAGA's groups; by default `key_added`, or else "domain".
        use_rep: The key of `obsm` with the embedding. By default that of the domains, or else
            principal components.
        n_neighbors: The number of nearest neighbours in the embedding.
        min_dist: UMAP's minimum distance between spots, from 0 to 1.
        seed: The random seed.
        key_added: A suffix for every key, as in `obsm["X_umap_" + key_added]`.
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
        "params": {"by": groupby, "umap": {"neighbours": n_neighbors, "min_dist": min_dist}},
        "embedding": use_rep,
        "store": build_store_options(key_added, overwrite),
    }
    return annotate_object(adata, "trajectory", arguments, options, copy=copy, seed=seed)
