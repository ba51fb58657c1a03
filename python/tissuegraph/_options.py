"""The options that every job takes, and the category of its warnings."""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

type Path = str | PathLike[str]
type Device = Literal["cpu", "cuda", "metal"]
type ValueScale = Literal["counts", "linear", "log1p", "log2p1"]
type ClusterMethod = Literal["consensus", "mclust", "kmeans", "louvain", "leiden", "dec"]


class TissuegraphWarning(UserWarning):
    """A choice that was made for you, such as spots that are left out, or a doubtful result."""


class Options(TypedDict, total=False):
    """Keyword arguments of every function that takes an AnnData object.

    Attributes:
        layer: The layer that holds the counts, or "X" or "raw". By default it is detected.
        sample_key: The column of `obs` that identifies the samples, or "none". By default it is
            detected.
        spatial_key: The key of `obsm` with the positions, or two or three columns of `obs`. By
            default they are detected.
        where: Conditions that a spot must meet to be analysed: "COLUMN=VALUE", "COLUMN=A,B" or
            "COLUMN!=VALUE". The other spots get missing results.
        min_counts: Spots with fewer counts are left out. By default only near-empty ones are.
        value_scale: What the matrix holds. By default it is inferred from the values.
        missing_genes: Whether genes that some samples lack are unmeasured ("exclude") or were not
            detected ("zero"). By default it is inferred.
        n_jobs: The number of threads; by default all cores. Results do not depend on it.
        progress: Whether to show a progress bar. By default only terminals and notebooks get one.
    """

    layer: str | None
    sample_key: str | None
    spatial_key: str | Sequence[str] | None
    where: str | Sequence[str] | None
    min_counts: float | None
    value_scale: ValueScale | None
    missing_genes: Literal["exclude", "zero"] | None
    n_jobs: int | None
    progress: bool | None
