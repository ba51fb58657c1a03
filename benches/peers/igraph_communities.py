"""Mean modularity and seconds of igraph's Louvain or Leiden. Arguments: EDGES METHOD SEEDS."""

import json
import random
import sys
import time
from statistics import mean

import igraph


def main() -> None:
    path, method, seed_count = sys.argv[1:]
    graph = igraph.Graph.Read_Ncol(path, weights=True, directed=False)
    weights = graph.es["weight"]
    modularities, seconds = [], []
    for seed in range(int(seed_count)):
        random.seed(seed)
        start_time = time.perf_counter()
        if method == "louvain":
            partition = graph.community_multilevel()
        else:
            partition = graph.community_leiden("modularity", weights=weights, n_iterations=-1)
        seconds.append(time.perf_counter() - start_time)
        modularities.append(graph.modularity(partition.membership, weights=weights))
    print(json.dumps({"modularity": mean(modularities), "seconds": mean(seconds)}))


if __name__ == "__main__":
    main()
