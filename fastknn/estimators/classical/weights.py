"""Copied rows as weights: the density of the distinct rows, times the number of copies nearby."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.search.index import neighbors_of
from fastknn.search.metric import Metric


@portable
def weigh_copies(
    local: Floats, x: Floats, counts: Integers, groups: Integers, k: int, metric: Metric
) -> Floats:
    """From the local entropies of the distinct rows `x`, those of the rows `x[groups]`."""
    return _subtract(local, log_weights(x, counts, k, metric), groups)


@portable
def log_weights(x: Floats, counts: Integers, k: int, metric: Metric) -> Floats:
    """For each distinct row, the log of the mean count around it over the overall mean count."""
    return log_mean_counts(counts, neighbors_of(x, k, metric)[1], counts, counts.sum() / len(x))


@kernel
def _subtract(local: Floats, log_weights: Floats, groups: Integers) -> Floats:
    result = np.empty(len(groups))
    for i in range(len(groups)):
        result[i] = local[groups[i]] - log_weights[groups[i]]
    return result


@kernel
def log_mean_counts(counts: Integers, neighbors: Integers, among: Integers, mean: float) -> Floats:
    """`log_weights` of rows with the given counts, whose neighbours have `among[neighbors]`."""
    n, k = neighbors.shape
    # Averaging by count favours rows that were copied often by luck, and the logarithm of a mean
    # runs low. With this much weight on the row itself, the two cancel to second order.
    own = np.sqrt(k * (k + 1.0)) - k
    overall = (k + own) * mean
    result = np.empty(n)
    for i in range(n):
        total = own * counts[i]
        for j in range(k):
            total += among[neighbors[i, j]]
        result[i] = np.log(total / overall)
    return result
