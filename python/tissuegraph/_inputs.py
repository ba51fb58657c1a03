"""Reading, stacking and subsampling."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Unpack

from anndata import AnnData

from . import _native
from ._decode import decode_anndata
from ._encode import encode_anndata
from ._options import Options, Path
from ._request import send_request


def read(
    path: Path | Sequence[Path] | None = None,
    *,
    sample_sheet: Path | None = None,
    bin: str | None = None,
    genome: str | None = None,
    obs: Path | Sequence[Path] | None = None,
    **options: Unpack[Options],
) -> AnnData:
    """Reads any input that the command reads, with every spot, gene and image.

    Args:
        path: A file or a vendor's directory. Several are stacked as samples.
        sample_sheet: Instead of `path`, a table with the columns `path`, `sample` and any others.
        bin: The size of Visium HD or Stereo-seq bins, such as "16um" or "bin100".
        genome: The genome to use from a Cell Ranger file with several.
        obs: CSV files with more columns for the spots, joined by barcode or by sample.
        **options: See `Options`. What `sample_key`, `spatial_key` and `value_scale` state is stored
            in the object, so later calls need not repeat it.

    Returns:
        The object, with the positions in `obsm["spatial"]` and any images in `uns["spatial"]`.

    Raises:
        FileNotFoundError: If an input does not exist.
        OSError: If it is corrupt.
        ValueError: If its format is unknown or ambiguous.
    """
    if (path is None) == (sample_sheet is None):
        raise TypeError("expected either path or sample_sheet")
    arguments = {"paths": _list_paths(path), "sample_sheet": sample_sheet}
    read_options = {"bin": bin, "genome": genome, "obs": _list_paths(obs)}
    return decode_anndata(send_request("read", arguments, [], options, read_options=read_options))


def read_demo() -> AnnData:
    """Reads the built-in section of human prefrontal cortex (Visium 151673, Maynard et al. 2021).

    Returns:
        The object, with the annotated layers in `obs["label"]`.
    """
    with tempfile.NamedTemporaryFile(suffix=".h5ad", delete_on_close=False) as file:
        file.write(_native.get_demo_section())
        file.close()
        return read(file.name)


def describe_input(
    path: Path | Sequence[Path],
    *,
    bin: str | None = None,
    genome: str | None = None,
    obs: Path | Sequence[Path] | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Describes an input, and what an analysis would use of it.

    Args:
        path: A file or a vendor's directory. Several are stacked as samples.
        bin: The size of Visium HD or Stereo-seq bins, such as "16um" or "bin100".
        genome: The genome to use from a Cell Ranger file with several.
        obs: CSV files with more columns for the spots, joined by barcode or by sample.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        The fields that `tissuegraph info --json` prints.

    Raises:
        FileNotFoundError: If an input does not exist.
    """
    read_options = {"bin": bin, "genome": genome, "obs": _list_paths(obs)}
    arguments = {"paths": _list_paths(path)}
    return dict(json.loads(send_request("info", arguments, [], options, read_options=read_options)))


def concat_samples(samples: Mapping[str, AnnData], **options: Unpack[Options]) -> AnnData:
    """Stacks objects as samples, as the command stacks several inputs.

    Unlike `anndata.concat`, it keeps each sample's image, matches genes across identifiers, and
    records which genes each sample measured. Columns of a type that `.h5ad` cannot hold, such as
    dates, become strings.

    Args:
        samples: Each sample's object by its name, in the order of the sections.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        A new object with the names in `obs["sample"]`.

    Raises:
        ValueError: If the objects have too few genes in common.
    """
    if not isinstance(samples, Mapping):
        raise TypeError(f"samples is a {type(samples).__name__}; expected a dictionary by name")
    trees = [encode_anndata(adata, f"samples[{name!r}]") for name, adata in samples.items()]
    return decode_anndata(send_request("stack", {"names": list(map(str, samples))}, trees, options))


def draw_subsample(
    adata: AnnData, n_spots: int, *, seed: int = 0, **options: Unpack[Options]
) -> AnnData:
    """Draws spatially stratified patches of a section, to fit one model to a large cohort.

    Args:
        adata: Counts with positions.
        n_spots: The approximate number of spots to draw.
        seed: The random seed.
        **options: See `Options`: `layer`, `sample_key`, `where`, `n_jobs` and others.

    Returns:
        A new object with the counts, positions and columns of those spots.

    Raises:
        ValueError: If `adata` has no positions.
    """
    trees = [encode_anndata(adata)]
    return decode_anndata(send_request("draw", {"spot_count": n_spots}, trees, options, seed=seed))


def _list_paths(paths: Path | Sequence[Path] | None) -> list[Path]:
    return [] if paths is None else [paths] if isinstance(paths, str | PathLike) else list(paths)
