"""Scores of labels, embeddings and proportions, on plain arrays."""

import json
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ._arrays import encode_labels, encode_points
from ._request import send_request

__all__ = ["compute_agreement", "compute_ilisi", "compute_silhouette", "score_proportions"]


def compute_agreement(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Compares two labellings, without the points that either leaves missing.

    Args:
        truth: Each point's true class, of any type.
        labels: Each point's predicted cluster.

    Returns:
        "ari", "nmi", "iou", and the number of compared points under "spots".

    Raises:
        ValueError: If the lengths differ, or no point has both labels.
    """
    arrays = {"truth": encode_labels(truth), "labels": encode_labels(labels)}
    return dict(json.loads(send_request("agreement", {}, [arrays], {})))


def compute_silhouette(points: ArrayLike, labels: ArrayLike, *, seed: int = 0) -> float:
    """Computes the mean silhouette coefficient, on a subsample if there are many points.

    Args:
        points: Points × features.
        labels: Each point's cluster.
        seed: The random seed of the subsample.

    Returns:
        A value from -1 to 1.

    Raises:
        ValueError: If the lengths differ, or there are fewer than two clusters.
    """
    arrays = {"points": encode_points(points, "points"), "labels": encode_labels(labels)}
    return float(json.loads(send_request("silhouette", {}, [arrays], {}, seed=seed)))


def compute_ilisi(points: ArrayLike, batches: ArrayLike, *, seed: int = 0) -> dict[str, float]:
    """Computes the integration LISI: the effective number of batches around a point.

    Args:
        points: Points × features.
        batches: Each point's batch.
        seed: The random seed of the subsample that is used if there are many points.

    Returns:
        Its "median" and "mean" over the points, at perplexity 30.

    Raises:
        ValueError: If the lengths differ, or a value is not finite.
    """
    arrays = {"points": encode_points(points, "points"), "labels": encode_labels(batches)}
    return dict(json.loads(send_request("ilisi", {}, [arrays], {}, seed=seed)))


def score_proportions(truth: ArrayLike, proportions: ArrayLike) -> dict[str, Any]:
    """Compares estimated cell-type proportions with known ones.

    Args:
        truth: Spots × types: proportions or numbers of cells.
        proportions: Spots × types. Columns are matched by name if both are data frames, and
            otherwise by position.

    Returns:
        The means of "pcc", "ssim", "rmse" and "jsd" over the types, and each type's scores under
        "type_scores".

    Raises:
        ValueError: If the shapes differ, or no type is in both.
    """
    arrays = {
        "truth": encode_points(truth, "truth"),
        "points": encode_points(proportions, "proportions"),
    }
    if isinstance(truth, pd.DataFrame) and isinstance(proportions, pd.DataFrame):
        columns = [truth.columns, proportions.columns]
    elif arrays["truth"].shape == arrays["points"].shape:
        columns = [range(arrays["truth"].shape[1])] * 2
    else:
        shapes = (
            f"truth has shape {arrays['truth'].shape}, and proportions {arrays['points'].shape}"
        )
        raise ValueError(f"{shapes}; expected equal shapes, or two data frames")
    true_types, types = ([str(name) for name in names] for names in columns)
    arguments = {"true_types": true_types, "types": types}
    return dict(json.loads(send_request("proportions", arguments, [arrays], {})))
