"""The robust variance of a regression."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.models.by_row import add_rows


def sandwich(variance: Floats, scores: Floats, clusters: Ints) -> Floats:
    """V (Σ u uᵀ) V, where u is the sum of a cluster's rows of `scores`."""
    influence = cluster_sums(scores, clusters) @ variance
    return influence.T @ influence


def cluster_sums(values: Floats, clusters: Ints) -> Floats:
    """The sums of a matrix's rows by cluster, in no set order."""
    if (count := int(clusters.max()) + 1) == len(values):
        return values
    sums = np.zeros((count, values.shape[1]))
    add_rows(values, clusters, sums)
    return sums
