"""Clustering of plain arrays, including mclust without R."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import encode_points
from ._options import ClusterMethod
from ._request import send_request

__all__ = ["Clusters", "find_clusters"]


class Clusters(NamedTuple):
    """The clusters of some points.

    Attributes:
        labels: Each point's cluster, numbered from 0 in order of decreasing size.
        confidence: The confidence of each label, from 0 to 1.
    """

    labels: NDArray[np.int32]
    confidence: NDArray[np.float32]


def find_clusters(
    points: ArrayLike,
    n_clusters: int | None = None,
    *,
    method: ClusterMethod = "mclust",
    n_clusters_range: tuple[int, int] | None = None,
    resolution: float | None = None,
    n_neighbors: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Clusters:
    """Clusters the rows of a matrix.

    Args:
        points: Points × features, all finite.
        n_clusters: The number of clusters. By default it is selected from the data.
        method: The algorithm. "mclust" is a tied-covariance Gaussian mixture (the model EEE),
            initialised as R's mclust initialises it.
        n_clusters_range: The minimum and maximum number to try; by default 2 and 20.
        resolution: The resolution of Louvain and Leiden.
        n_neighbors: The number of nearest neighbours in the graph of Louvain and Leiden.
        seed: The random seed.
        n_jobs: The number of threads; by default all cores.

    Returns:
        The labels and their confidence.

    Raises:
        ValueError: If a value is not finite, or a parameter is out of range.
    """
    params = {
        "method": method,
        "count": n_clusters,
        "count_range": n_clusters_range,
        "resolution": resolution,
        "neighbours": n_neighbors,
    }
    arrays = [{"points": encode_points(points, "points")}]
    return Clusters(**send_request("find_clusters", params, arrays, {"n_jobs": n_jobs}, seed=seed))
