"""Times umap-learn on a file's embedding, and scores both its layout and the stored one.

Usage: umap_learn.py TRAJECTORY.h5ad
"""

import json
import sys
import time

import anndata as ad
import numpy as np
from sklearn.manifold import trustworthiness
from umap import UMAP

# Trustworthiness is quadratic in the spots.
MAX_SCORED_SPOTS = 5000


def main(path: str) -> None:
    stored = ad.read_h5ad(path).obsm
    is_embedded = np.isfinite(stored["X_umap"]).all(axis=1)
    embedding, stored_layout = stored["X_tissuegraph"][is_embedded], stored["X_umap"][is_embedded]
    scored_rows = np.random.default_rng(0).permutation(len(stored_layout))[:MAX_SCORED_SPOTS]
    stored_score = trustworthiness(
        embedding[scored_rows], stored_layout[scored_rows], n_neighbors=15
    )
    # Warm-up. Without a seed it uses all threads; above 4,096 rows it compiles another kNN search.
    UMAP(n_epochs=11).fit_transform(embedding[:5000])
    start_time = time.perf_counter()
    peer_layout = UMAP().fit_transform(embedding)
    seconds = time.perf_counter() - start_time
    score = trustworthiness(embedding[scored_rows], peer_layout[scored_rows], n_neighbors=15)
    print(
        json.dumps(
            {
                "trustworthiness": stored_score,
                "umap-learn trustworthiness": score,
                "umap-learn seconds": seconds,
            }
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
