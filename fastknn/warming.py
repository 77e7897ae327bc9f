"""Compile ahead of time."""

import os
import sys
import threading
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from fastknn.analysis.independence.test import independence_test
from fastknn.api.entropy import entropy
from fastknn.api.information import mutual_information
from fastknn.api.neighbors import count_within, nearest_neighbors, neighbor_distances
from fastknn.estimators.adaptive.information.residuals import Regression
from fastknn.estimators.adaptive.information.scores import score_column
from fastknn.estimators.adaptive.network.model import fit_network
from fastknn.inputs.arguments import check_workers
from fastknn.jit.compiling import Floats, kernel
from fastknn.jit.helper import helper
from fastknn.jit.workers import threads
from fastknn.numerics.columns import sort_column
from fastknn.search.grid import NO_GRID
from fastknn.search.index import max_norm, ranked_distances
from fastknn.search.line import count_on_line

_SHAPES = (300, 2), (140_000, 1), (140_000, 3), (6000, 6)


def warmup(*, njit: bool = True, workers: int | None = None) -> None:
    """Compile the kernels that the estimators and the search use, and store them in the cache.

    Call it once before starting a pool or a cluster job, so that the processes need not wait.
    With a warm cache it only loads them.

    Parameters
    ----------
    njit : bool
        Also compile what calls from your own ``@njit`` functions need.
    workers : int, optional
        With 1, Numba's threads are neither started nor compiled for.
    """
    with threads(check_workers(workers)), helper.kept(), warnings.catch_warnings(action="ignore"):
        for step in reversed(_steps(njit)):
            step()


def help_parent() -> None:
    """The helper process. It takes the steps from the other end, to stay out of the way."""

    def end_with_parent() -> None:
        sys.stdin.read()
        os._exit(0)

    helper.is_allowed = False
    threading.Thread(target=end_with_parent, daemon=True).start()
    for step in _steps(njit=True):
        step()


def _steps(njit: bool) -> list[Callable[[], None]]:
    compiled = [_ties_in_compiled_code, _fast_in_compiled_code] if njit else []
    searches = [partial(_estimate, *shape) for shape in _SHAPES]
    return [_last_needed, *compiled, _fit_maps, *searches]


def _last_needed() -> None:
    """The largest kernels that first calls need, which they reach only late."""
    x, y = _curved(300, 2).T.copy()
    ranked_distances(NO_GRID, 4, max_norm(), 1)
    score_column(sort_column(x))
    Regression(None, 1).fit(y, [sort_column(x)])
    count_on_line(0, 0, x, np.empty(0, np.int32), x, True, np.empty(0, np.int64))
    mutual_information(x, y, method="ksg")


def _curved(n: int, d: int) -> Floats:
    x = np.random.default_rng(0).normal(size=(n, d))
    x[:, -1] += np.square(x[:, 0])
    return x


def _with_ties(x: Floats) -> list[Floats]:
    return [x, x.round(1), x[np.random.default_rng(1).integers(len(x), size=len(x))]]


def _estimate(n: int, d: int) -> None:
    x, (noise, z) = _curved(n, d), np.random.default_rng(2).normal(size=(2, n))
    for sample in _with_ties(x):
        for method in "auto", "clipped", "kl":
            entropy(sample, method=method)
    for given in None, z:
        for method in "auto", "ksg":
            mutual_information(x, x[:, 0] + noise, given=given, method=method)
        if n < 1000:
            independence_test(x[:, 0], noise, given=given, n_resamples=19)
    count_within(x, 0.01)
    nearest_neighbors(x, queries=x[:1000], p=2)
    entropy(x[:200].reshape(4, 50, d), method="clipped")


def _fit_maps() -> None:
    """Clusters, a funnel, a heavy tail and curves reach every map of the default entropy."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60_000, 4))
    heavy, curved = x / rng.random((len(x), 1)), x + np.square(x[:, :1]) * np.arange(4)
    for sample in x + 9 * (x[:, :1] > 0), x * np.exp(x[:, :1]), heavy, curved:
        entropy(sample[:1000])
        entropy(sample)
    entropy(x.cumsum(axis=0)[:1000])  # a series
    fit_network(curved[:200].T, effort=0.1).log_density(curved[:2000].T)


def _ties_in_compiled_code() -> None:
    for n, d in _SHAPES:
        for sample in _with_ties(_curved(min(n, 6000), d)):
            _named(sample, sample[::-1, 0].copy())


def _fast_in_compiled_code() -> None:
    x = _curved(300, 2)
    entropy(x, method="fast")
    _fast(x, x[::-1, 0].copy())


@kernel
def _named(x: Floats, y: Floats) -> None:
    entropy(x, method="clipped")
    mutual_information(x, y, method="ksg")
    neighbor_distances(x)


@kernel
def _fast(x: Floats, y: Floats) -> None:
    entropy(x, method="fast")
    mutual_information(x, y, method="fast")
