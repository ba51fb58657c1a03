"""Tissue domains, shared domains across sections, and cell types in spots.

Functions work on an in-memory AnnData object and store their results in it, under the keys that
the `tissuegraph` command uses:

    import tissuegraph as tg

    adata = tg.read("sample/outs")
    tg.find_domains(adata, n_domains=7)
    tg.write_report(adata, "report.html")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import __version__

if TYPE_CHECKING:
    from . import clustering, metrics
    from ._alignment import align_sections
    from ._cell_types import deconvolve
    from ._domains import apply_model, cluster_embedding, find_domains
    from ._expression import compute_trajectory, denoise
    from ._figures import Figure, plot_results, write_report
    from ._inputs import concat_samples, describe_input, draw_subsample, read, read_demo
    from ._options import Options, TissuegraphWarning
    from ._tables import (
        export_table,
        find_enriched_gene_sets,
        find_markers,
        score_results,
        summarize_samples,
    )

__all__ = [
    "Figure",
    "Options",
    "TissuegraphWarning",
    "__version__",
    "align_sections",
    "apply_model",
    "cluster_embedding",
    "clustering",
    "compute_trajectory",
    "concat_samples",
    "deconvolve",
    "denoise",
    "describe_input",
    "draw_subsample",
    "export_table",
    "find_domains",
    "find_enriched_gene_sets",
    "find_markers",
    "metrics",
    "plot_results",
    "read",
    "read_demo",
    "score_results",
    "summarize_samples",
    "write_report",
]

_MODULES = [
    "_alignment",
    "_cell_types",
    "_domains",
    "_expression",
    "_figures",
    "_inputs",
    "_options",
    "_tables",
]

if not TYPE_CHECKING:
    # The command shares this package, and must start without importing anndata and pandas.
    def __getattr__(name: str) -> object:
        if name in ("clustering", "metrics"):
            return import_module(f".{name}", __name__)
        if name in __all__:
            for module_name in _MODULES:
                module = import_module(f".{module_name}", __name__)
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
