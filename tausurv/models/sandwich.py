"""The robust variance of a regression."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel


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


@kernel
def add_rows(values: Floats, clusters: Ints, sums: Floats) -> None:
    for i in range(len(values)):
        for k in range(values.shape[1]):
            sums[clusters[i], k] += values[i, k]
