"""Results that are tables or scores."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

import pandas as pd
from anndata import AnnData

from ._decode import decode_element
from ._encode import encode_anndata
from ._options import Options, Path
from ._request import send_request, to_list


def find_markers(
    adata: AnnData,
    groupby: str = "domain",
    *,
    reference: str | None = None,
    n_genes: int | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Finds the marker genes of each group by the Wilcoxon rank-sum test.

    Args:
        adata: Counts with a column of groups.
        groupby: That column.
        reference: The group to compare the others with. By default, or with "rest", each group is
            compared with all other spots.
        n_genes: The number of top genes for each group; by default all.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        One row for each group and gene by decreasing score, with the columns `group`, `gene`,
        `score`, `log2_fold_change`, `p_value`, `p_adjusted`, `share_in_group`, `share_in_others`
        and `auc`.

    Raises:
        KeyError: If the column does not exist.
        ValueError: If it has fewer than two groups.
    """
    arguments = {"params": _build_marker_params(groupby, reference), "top": n_genes}
    return decode_element(send_request("markers", arguments, [encode_anndata(adata)], options))


def find_enriched_gene_sets(
    adata: AnnData,
    gene_sets: Path | Mapping[str, Iterable[str]],
    groupby: str = "domain",
    *,
    reference: str | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Tests gene sets for over-representation among each group's markers.

    Args:
        adata: Counts with a column of groups.
        gene_sets: A GMT file, or the genes of each set by its name.
        groupby: The column of groups.
        reference: As in `find_markers`.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        One row for each group and each set that contains one of its markers, with the columns
        `group`, `gene_set`, `overlap`, `markers`, `set_size`, `fold_enrichment`, `p_value`,
        `p_adjusted` and `genes`.

    Raises:
        KeyError: If the column does not exist.
        ValueError: If no set has enough genes that the data express.
    """
    arguments: dict[str, Any] = {"params": _build_marker_params(groupby, reference)}
    if isinstance(gene_sets, Mapping):
        arguments["gene_sets"] = [(name, to_list(genes)) for name, genes in gene_sets.items()]
    else:
        arguments["gene_set_file"] = gene_sets
    return decode_element(send_request("enrichment", arguments, [encode_anndata(adata)], options))


def _build_marker_params(groupby: str, reference: str | None) -> dict[str, Any]:
    return {"by": groupby, "against": None if reference in (None, "rest") else str(reference)}


def summarize_samples(
    adata: AnnData,
    groupby: str = "domain",
    *,
    composition: str | None = None,
    **options: Unpack[Options],
) -> dict[str, pd.DataFrame]:
    """Aggregates by sample and group, for comparisons between conditions.

    Args:
        adata: Counts with a column of groups.
        groupby: That column.
        composition: A column of cell types, or a key of `obsm` with proportions. By default the
            result of `deconvolve`, if there is one.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        The tables that the command writes: "shares", "composition" if there are cell types, and
        "pseudobulk" with "pseudobulk_design" if there are integer counts.

    Raises:
        KeyError: If a column does not exist.
    """
    arguments = {"by": groupby, "composition": composition}
    return dict(
        decode_element(send_request("summarize", arguments, [encode_anndata(adata)], options))
    )


def score_results(
    adata: AnnData,
    truth: Path,
    *,
    labels: Path | None = None,
    use_rep: str | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Scores stored domains or proportions against a ground truth.

    Args:
        adata: An object with results. Its counts are not read.
        truth: A column, a CSV file by barcode, or a key of `obsm` with known proportions.
        labels: The column, file or key of `obsm` to score; by default "domain", or else
            "proportions".
        use_rep: The key of `obsm` for the silhouette and iLISI. By default the embedding that the
            labels came from.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        The scores by name, such as "ari", "nmi" and "silhouette", or "pcc" and "rmse".

    Raises:
        KeyError: If a column does not exist.
        ValueError: If no spot has both a result and a truth.
    """
    arguments = {"truth": truth, "labels": labels, "embedding": use_rep}
    return dict(json.loads(send_request("score", arguments, [encode_anndata(adata)], options)))


def export_table(
    adata: AnnData,
    path: Path,
    *,
    columns: str | Sequence[str] | None = None,
    style: Literal["table", "loupe", "xenium-explorer"] = "table",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> None:
    """Writes the spots' results as CSV, for Seurat, Loupe or Xenium Explorer.

    Args:
        adata: An object with results.
        path: The file to write.
        columns: Columns of `obs` and data frames of `obsm`; by default every job's results.
        style: The program that will load the file. Seurat, R and spreadsheets take "table".
        overwrite: Whether to replace an existing file.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Raises:
        FileExistsError: If the file exists and `overwrite` is not set.
        KeyError: If a column does not exist.
    """
    arguments = {
        "export": {"keys": to_list(columns), "style": style},
        "output": {"path": path, "overwrite": overwrite},
    }
    send_request("export", arguments, [encode_anndata(adata)], options)
