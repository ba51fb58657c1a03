"""Times and scores pybanksy on a labelled section: banksy_domains.py SECTION.h5ad COUNT.

It uses BANKSY's domain setting (lambda 0.8) and 20 components. A Gaussian mixture with the true
cluster count replaces its much slower Leiden search and UMAP, so the time is a lower bound.
"""

import json
import sys
import time

import scanpy
from banksy.embed_banksy import generate_banksy_matrix
from banksy.initialize_banksy import initialize_banksy
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture


def main() -> None:
    start_time = time.perf_counter()
    section = scanpy.read_h5ad(sys.argv[1])
    truth = section.obs.pop("label")
    section.obs["x"], section.obs["y"] = section.obsm["spatial"].T
    scanpy.pp.normalize_total(section)
    plots = {"plt_edge_hist": False, "plt_nbr_weights": False, "plt_theta": False}
    graphs = initialize_banksy(section, ("x", "y", "spatial"), **plots)
    _, features = generate_banksy_matrix(section, graphs, [0.8], max_m=1, verbose=False)
    components = PCA(20, random_state=0).fit_transform(features.X)
    mixture = GaussianMixture(int(sys.argv[2]), covariance_type="tied", random_state=0)
    labels = mixture.fit_predict(components)
    seconds = time.perf_counter() - start_time
    print(json.dumps({"seconds": seconds, "ari": adjusted_rand_score(truth, labels)}))


if __name__ == "__main__":
    main()
