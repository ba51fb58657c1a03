"""Times the GraphST package's mapping: graphst_mapping.py SECTION.h5ad REFERENCE.h5ad EPOCHS."""

import json
import sys
import time

import anndata
from GraphST import GraphST
from GraphST.preprocess import (
    add_contrastive_label,
    construct_interaction,
    filter_with_overlap_gene,
    get_feature,
    preprocess,
)


def main() -> None:
    section, reference = anndata.read_h5ad(sys.argv[1]), anndata.read_h5ad(sys.argv[2])
    for step in (preprocess, construct_interaction, add_contrastive_label):
        step(section)
    preprocess(reference)
    section, reference = filter_with_overlap_gene(section, reference)
    get_feature(section)

    def time_training(epochs: int) -> float:
        model = GraphST.GraphST(section, reference, epochs=epochs, deconvolution=True)
        start_time = time.perf_counter()
        model.train_map()
        return time.perf_counter() - start_time

    # The first call warms up torch, and the second measures the fixed overhead.
    epochs, _, overhead = int(sys.argv[3]), time_training(1), time_training(1)
    print(json.dumps({"seconds_per_epoch": (time_training(1 + epochs) - overhead) / epochs}))


if __name__ == "__main__":
    main()
