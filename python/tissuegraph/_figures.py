"""Figures and the HTML report."""

from collections.abc import Sequence
from typing import Literal, Unpack

from anndata import AnnData

from . import _native
from ._encode import encode_anndata
from ._options import Options, Path
from ._request import send_request, to_list

# A figure's PNG has this many pixels for each CSS pixel.
_PIXEL_RATIO = 3


class Figure:
    """A finished plot, which a notebook displays."""

    def __init__(self, figure: _native.Figure) -> None:
        """Wraps a native figure. Use `plot_results` to make one."""
        self._figure = figure

    def to_png(self) -> bytes:
        """The figure as PNG, at 288 pixels per inch."""
        return self._figure.to_png()

    def to_svg(self) -> str:
        """The figure as SVG, with editable text."""
        return self._figure.to_svg()

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the figure.

        Args:
            path: A file name that ends in ".png" or ".svg".
            overwrite: Whether to replace an existing file.

        Raises:
            FileExistsError: If the file exists and `overwrite` is not set.
            ValueError: If the name has another extension.
        """
        self._figure.save(path, overwrite)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = self.to_png()
        # The width is the first field of the PNG's header chunk.
        return png, {"width": int.from_bytes(png[16:20]) // _PIXEL_RATIO}


def plot_results(
    adata: AnnData,
    color: str | None = None,
    *,
    view: Literal["tissue", "overlay", "umap", "paga", "counts"] | None = None,
    denoised: str | None = None,
    key: str | None = None,
    image: bool = True,
    title: str | None = None,
    **options: Unpack[Options],
) -> Figure:
    """Draws domains, a gene, a cell type or any column; or UMAP, PAGA or the scores of each count.

    Args:
        adata: An object with positions or a stored trajectory.
        color: A column of `obs`, a gene, a cell type, or "KEY:NAME" for a column of `obsm[KEY]`. By
            default the domains.
        view: What to show; by default the tissue, with a panel for each sample.
        denoised: The layer to take a gene's values from, such as "denoised".
        key: The `key_added` under which the domains or the trajectory were stored.
        image: Whether to draw the tissue image.
        title: The title. By default it names what is shown.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        The figure.

    Raises:
        KeyError: If `color` names nothing.
        ValueError: If the view needs a result that `adata` lacks.
    """
    arguments = {
        "color": color,
        "view": view,
        "denoised": denoised,
        "key": key,
        "no_image": not image,
        "title": title,
    }
    return Figure(send_request("plot", arguments, [encode_anndata(adata)], options))


def write_report(
    adata: AnnData,
    path: Path,
    *,
    groupby: str | None = None,
    composition: str | None = None,
    columns: str | Sequence[str] | None = None,
    title: str | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> None:
    """Writes one offline HTML file with a zoomable map, markers and all other results.

    Args:
        adata: Counts with positions and results.
        path: The file to write.
        groupby: The column whose groups get markers; by default "domain".
        composition: A column of cell types, or a key of `obsm` with proportions. By default the
            result of `deconvolve`, if there is one.
        columns: Further columns of labels to show. No other column of yours enters the report.
        title: The title.
        overwrite: Whether to replace an existing file.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Raises:
        FileExistsError: If the file exists and `overwrite` is not set.
        KeyError: If a column does not exist.
    """
    arguments = {
        "params": {
            "by": groupby,
            "composition": composition,
            "columns": to_list(columns),
            "title": title,
        },
        "output": {"path": path, "overwrite": overwrite},
    }
    send_request("report", arguments, [encode_anndata(adata)], options)
