"""PASTE's problem in POT.

paste_pot.py time A.h5ad B.h5ad: seconds of setup and per iteration, with spatial initialisation.
paste_pot.py published DIRECTORY: objectives of the authors' couplings of the breast sections.
"""

import json
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import ot
import pandas as pd
from numpy.typing import NDArray

type Matrix = NDArray[np.float64]
ALPHA = 0.1
TIMED_ITERATION_COUNT = 3


def load_sections(paths: list[Path]) -> tuple[list[Matrix], list[Matrix]]:
    """Each section's counts in the common genes, and its positions."""
    sections = [anndata.read_h5ad(path) for path in paths]
    genes = sections[0].var_names
    for section in sections:
        genes = genes.intersection(section.var_names)
    counts = [section[:, genes].to_df().to_numpy(float) for section in sections]
    return counts, [np.asarray(section.obsm["spatial"], float) for section in sections]


def compute_expression_cost(a: Matrix, b: Matrix) -> Matrix:
    a, b = ((x + 0.01) / (x + 0.01).sum(1, keepdims=True) for x in (a, b))
    return np.asarray((a * np.log(a)).sum(1)[:, None] - a @ np.log(b).T)


def compute_distances(a: Matrix, b: Matrix) -> Matrix:
    return np.asarray(ot.dist(a, b, "euclidean"))


def time_solver(paths: list[Path]) -> dict[str, float]:
    counts, positions = load_sections(paths)
    start_time = time.perf_counter()
    spacings = [np.median(np.partition(compute_distances(xy, xy), 1)[:, 1]) for xy in positions]
    a, b = ((xy - xy.mean(0)) / spacing for xy, spacing in zip(positions, spacings, strict=True))
    problem = compute_expression_cost(*counts), compute_distances(a, a), compute_distances(b, b)
    initial_coupling = ot.emd([], [], compute_distances(a, b), numItermax=10**8)
    seconds = [time.perf_counter() - start_time]
    for iteration_count in (1, 1 + TIMED_ITERATION_COUNT):
        start_time = time.perf_counter()
        ot.gromov.fused_gromov_wasserstein(
            *problem,
            alpha=ALPHA,
            G0=initial_coupling,
            max_iter=iteration_count,
            numItermaxEmd=10**8,
        )
        seconds.append(time.perf_counter() - start_time)
    per_iteration = (seconds[2] - seconds[1]) / TIMED_ITERATION_COUNT
    return {"setup": seconds[0] + seconds[1] - per_iteration, "per_round": per_iteration}


def compute_objective(cost: Matrix, a: Matrix, b: Matrix, coupling: Matrix) -> float:
    d, e, p, q = compute_distances(a, a), compute_distances(b, b), coupling.sum(1), coupling.sum(0)
    spatial = p @ d**2 @ p + q @ e**2 @ q - 2 * (d @ coupling @ e * coupling).sum()
    return float((1 - ALPHA) * (cost * coupling).sum() + ALPHA * spatial)


def score_published_couplings(directory: Path) -> dict[str, float]:
    def read_table(name: str) -> Matrix:
        return np.asarray(pd.read_csv(directory / f"paste_expected/{name}.csv", index_col=0), float)

    paths = [directory / f"paste_breast_{number}.h5ad" for number in (1, 2, 3, 4)]
    counts, xy = load_sections(paths[:2])
    pair = compute_objective(
        compute_expression_cost(*counts), xy[0], xy[1], read_table("slices_1_2_pairwise")
    )
    counts, xy = load_sections(paths)
    center = read_table("W_center") @ read_table("H_center")
    couplings = [read_table(f"center_slice{number}_pairwise") for number in (1, 2, 3, 4)]
    objectives = [
        compute_objective(
            compute_expression_cost(center, section_counts), xy[0], positions, coupling
        )
        for section_counts, positions, coupling in zip(counts, xy, couplings, strict=True)
    ]
    return {"pair": pair, "centre": float(np.mean(objectives))}


if __name__ == "__main__":
    paths = [Path(argument) for argument in sys.argv[2:]]
    print(
        json.dumps(
            time_solver(paths) if sys.argv[1] == "time" else score_published_couplings(paths[0])
        )
    )
