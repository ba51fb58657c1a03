"""Times epochs of the GraphST package on a section: graphst_domains.py SECTION.h5ad EPOCHS."""

import json
import sys
import time

import anndata
from GraphST import GraphST


def time_training(path: str, epochs: int) -> float:
    """The time of train() alone, without reading and preprocessing."""
    section = anndata.read_h5ad(path)
    section.var_names_make_unique()
    model = GraphST.GraphST(section, epochs=epochs)
    start_time = time.perf_counter()
    model.train()
    return time.perf_counter() - start_time


def main() -> None:
    path, epochs = sys.argv[1], int(sys.argv[2])
    # train() ends with a forward pass for the embedding, which is not part of the per-epoch time.
    overhead = time_training(path, 0)
    print(json.dumps({"seconds_per_epoch": (time_training(path, epochs) - overhead) / epochs}))


if __name__ == "__main__":
    main()
