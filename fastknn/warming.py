"""Compile ahead of time."""

from typing import Any

import numba
import numpy as np

from fastknn.analysis.independence.test import independence_test
from fastknn.api.entropy import entropy
from fastknn.api.information import mutual_information
from fastknn.api.neighbors import count_within, nearest_neighbors, neighbor_distances
from fastknn.estimators.adaptive.network.model import fit_network
from fastknn.jit.compiling import Floats
from fastknn.jit.parallel import threads


def warmup(*, njit: bool = True, workers: int | None = None) -> None:
    """Compile the kernels that the estimators and the search use, and store them in Numba's cache.

    Call it once before starting a pool or a cluster job, so that the processes do not each compile.
    With a warm cache it only loads them.

    Parameters
    ----------
    njit : bool
        Also compile what calls from your own ``@njit`` functions need.
    workers : int, optional
        With 1, Numba's threads are neither started nor compiled for.
    """
    rng = np.random.default_rng(0)
    compiled: Any = numba.njit(_from_compiled_code)
    for n, d in (300, 2), (140_000, 1), (140_000, 3), (6000, 6):
        x = rng.normal(size=(n, d))
        x[:, -1] += np.square(x[:, 0])
        y = x[:, 0] + rng.normal(size=n)
        for sample in x, x.round(1), x[rng.integers(n, size=n)]:
            for method in "auto", "clipped", "kl":
                entropy(sample, method=method, workers=workers)
            if njit:
                compiled(sample[:6000], y[:6000])
        for method in "auto", "ksg":
            mutual_information(x, y, method=method, workers=workers)
            mutual_information(x, y, given=rng.normal(size=n), method=method, workers=workers)
        count_within(x, 0.01, workers=workers)
        nearest_neighbors(x, queries=x[:1000], p=2, workers=workers)
    entropy(rng.normal(size=(4, 50, 2)), method="clipped", workers=workers)
    for given in None, rng.normal(size=300):
        independence_test(x[:300, 0], y[:300], given=given, n_resamples=19, workers=workers)
    # Clusters, a funnel, a heavy tail and curves reach every map of the default entropy.
    x = rng.normal(size=(60_000, 4))
    heavy, curved = x / rng.random((len(x), 1)), x + np.square(x[:, :1]) * np.arange(4)
    for sample in x + 9 * (x[:, :1] > 0), x * np.exp(x[:, :1]), heavy, curved:
        entropy(sample[:1000], workers=workers)
        entropy(sample, workers=workers)
    with threads(workers):
        fit_network(curved[:200].T, effort=0.1).log_density(curved[:2000].T)


def _from_compiled_code(x: Floats, y: Floats) -> None:
    entropy(x, method="clipped")
    mutual_information(x, y, method="ksg")
    neighbor_distances(x)
