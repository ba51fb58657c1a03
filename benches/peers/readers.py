"""Reads each format the way a Python user does, into a sparse matrix with positions.

python readers.py generate DIRECTORY    writes 100,000 spots and 300 genes in each format
python readers.py read DIRECTORY        prints each format's seconds as JSON
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
import scipy.sparse as sp


def join_positions(data: Any, table: Any) -> Any:
    return data.obs.join(table)


def to_sparse_with_positions(counts: Any, table: Any) -> Any:
    return sp.csr_matrix(counts.to_numpy()), table.reindex(counts.index)


def bin_points(x: Any, y: Any, gene: Any, count: Any) -> Any:
    spot, _ = pd.factorize((np.asarray(x, np.int64) // 50 << 32) + np.asarray(y) // 50)
    return sp.csr_matrix((count, (spot, gene)))


def read_gem(directory: Path) -> Any:
    path = directory / "chip.tissue.gem.gz"
    table = pd.read_csv(path, sep="\t", comment="#", dtype={"geneID": "category"})
    return bin_points(table["x"], table["y"], table["geneID"].cat.codes, table["MIDCount"])


def read_gef(directory: Path) -> Any:
    with h5py.File(directory / "chip.tissue.gef") as file:
        points, genes = file["geneExp/bin1/expression"][:], file["geneExp/bin1/gene"][:]
    gene: Any = np.repeat(np.arange(len(genes)), genes["count"])
    return bin_points(points["x"], points["y"], gene, points["count"])


HD_DIRECTORY = "binned_outputs/square_008um"
READERS: dict[str, Callable[[Path], Any]] = {
    "h5ad": lambda directory: anndata.read_h5ad(directory / "section.h5ad"),
    "zarr2": lambda directory: anndata.read_zarr(directory / "section.zarr"),
    "zarr3": lambda directory: anndata.read_zarr(directory / "section.zarr"),
    "visium": lambda directory: join_positions(
        sc.read_10x_mtx(directory / "outs/filtered_feature_bc_matrix"),
        pd.read_csv(directory / "outs/spatial/tissue_positions_list.csv", header=None, index_col=0),
    ),
    "visium_hd": lambda directory: join_positions(
        sc.read_10x_h5(directory / HD_DIRECTORY / "filtered_feature_bc_matrix.h5"),
        pd.read_parquet(directory / HD_DIRECTORY / "spatial/tissue_positions.parquet").set_index(
            "barcode"
        ),
    ),
    "xenium": lambda directory: join_positions(
        sc.read_10x_h5(directory / "cell_feature_matrix.h5"),
        pd.read_parquet(directory / "cells.parquet").set_index("cell_id"),
    ),
    "merscope": lambda directory: to_sparse_with_positions(
        pd.read_csv(directory / "cell_by_gene.csv", index_col=0),
        pd.read_csv(directory / "cell_metadata.csv", index_col=0),
    ),
    "cosmx": lambda directory: to_sparse_with_positions(
        pd.read_csv(directory / "run_exprMat_file.csv.gz", index_col=[0, 1]),
        pd.read_csv(directory / "run_metadata_file.csv", index_col=[0, 1]),
    ),
    "slide_seq": lambda directory: to_sparse_with_positions(
        pd.read_csv(directory / "MappedDGEForR.csv", index_col=0, low_memory=False).T,
        pd.read_csv(directory / "BeadLocationsForR.csv", index_col=0),
    ),
    "gem": read_gem,
    "gef": read_gef,
}


def time_reader(name: str, directory: Path) -> float:
    start_time = time.perf_counter()
    READERS[name](directory / name)
    return time.perf_counter() - start_time


def main(action: str, directory: Path) -> None:
    fixture_directory = Path(__file__).parents[2] / "fixtures/formats"
    if action == "generate":
        subprocess.run(
            [sys.executable, fixture_directory / "generate.py", directory, "100000", "300"],
            check=True,
        )
        return
    # Reading the small fixtures first excludes lazy imports from the timings.
    for name in READERS:
        time_reader(name, fixture_directory)
    print(
        json.dumps({name: min(time_reader(name, directory) for _ in range(3)) for name in READERS})
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
