"""The search itself, for users."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.inputs.arguments import check_p, check_period, check_workers, whole_number
from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.faults import check_sample, raise_fault
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.parallel import threads
from fastknn.numerics.arrays import wrap
from fastknn.search.index import (
    build_index,
    choose_metric,
    counts_within,
    neighbors_among,
    neighbors_of,
    radii_of,
)
from fastknn.search.metric import Metric


def neighbor_distances(
    x: ArrayLike,
    k: int = 4,
    *,
    queries: ArrayLike | None = None,
    p: float = np.inf,
    period: Any = None,
    theiler: int = 0,
    workers: int | None = None,
) -> Floats:
    """The exact distance from each row to its k-th nearest other row.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, d)
    k : int
    queries : array_like, shape (m,) or (m, d), optional
        Measure from these points instead. Every row of `x` then counts as a neighbour.
    p : float
        The Minkowski norm, from 1 to inf.
    period : float or sequence, optional
        The length after which an axis wraps around: one for all, or one each with None where open.
    theiler : int
        Rows i and j with ``abs(i - j) <= theiler`` are not neighbours.
    workers : int, optional
        The most threads to use. By default, Numba's thread count.

    Returns
    -------
    ndarray, shape (n,) or (m,)

    Examples
    --------
    >>> neighbor_distances([0, 1, 3, 7], k=2)
    array([3., 2., 3., 6.])
    """
    with threads(check_workers(workers)):
        points, k, asked, metric = _prepare(x, k, queries, p, period, theiler)
        if asked is None:
            return radii_of(points, k, metric)
        return neighbors_among(points, asked, k, metric, False)[0][:, 0]


def nearest_neighbors(
    x: ArrayLike,
    k: int = 4,
    *,
    queries: ArrayLike | None = None,
    p: float = np.inf,
    period: Any = None,
    theiler: int = 0,
    workers: int | None = None,
) -> tuple[Floats, Integers]:
    """Each row's k nearest other rows, nearest first. The parameters are `neighbor_distances`'.

    Returns
    -------
    distances, indices : ndarray, shape (n, k) or (m, k)
        Among equally distant rows the choice is arbitrary, but the same in every run.

    Examples
    --------
    >>> nearest_neighbors([0, 1, 3, 7], k=1)[1].ravel()
    array([1, 0, 1, 2])
    """
    with threads(check_workers(workers)):
        points, k, asked, metric = _prepare(x, k, queries, p, period, theiler)
        check_capacity(f"k={k}", len(points if asked is None else asked), k, 4)
        if asked is None:
            distances, indices = neighbors_of(points, k, metric)
        else:
            distances, indices = neighbors_among(points, asked, k, metric, True)
    if distances[:, -1].max() == np.inf:
        raise ValueError("distances between the rows overflow float64: divide x by a constant")
    return distances, indices


def count_within(
    x: ArrayLike,
    radii: ArrayLike,
    *,
    strict: bool = True,
    period: Any = None,
    theiler: int = 0,
    workers: int | None = None,
) -> Integers:
    """How many other rows lie within each row's radius, in the maximum norm.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, d)
    radii : float or array_like, shape (n,)
    strict : bool
        Whether a row at exactly the radius is left out.
    period, theiler, workers
        As in `neighbor_distances`.

    Examples
    --------
    >>> count_within([0, 1, 3, 7], 2, strict=False)
    array([1, 2, 1, 0])
    """
    table = _one_sample(x, "x", 1)
    n = len(table.values)
    reach = as_table([radii] if np.ndim(radii) == 0 else radii, "radii").values
    if reach.shape != (n, 1) and np.ndim(radii):
        raise ValueError(f"radii must be one number, or one for each of the {n} rows of x")
    if not reach.min() >= 0:
        raise ValueError("radii must not be negative or NaN")
    reach = reach.reshape(-1) if len(reach) == n else np.full(n, reach.item())
    with threads(check_workers(workers)):
        points, metric = _wrapped(table, np.inf, period, whole_number(theiler, "theiler", 0))
        return counts_within(points, build_index(points, metric), reach, bool(strict), metric)


def _prepare(
    x: Any, k: Any, queries: Any, p: Any, period: Any, theiler: Any
) -> tuple[Floats, int, Floats | None, Metric]:
    k, theiler = whole_number(k, "k"), whole_number(theiler, "theiler", 0)
    if queries is not None and theiler:
        raise ValueError("theiler applies to the rows of x, so it cannot go with queries")
    table = _one_sample(x, "x", k if queries is not None else k + 1 + 2 * theiler)
    points, metric = _wrapped(table, check_p(p), period, theiler)
    if queries is None:
        return points, k, None, metric
    asked = _one_sample(queries, "queries", 1).aligned_with(table)
    return points, k, wrap(asked.values, metric.period), metric


def _one_sample(data: Any, argument: str, least_rows: int) -> Table:
    table = as_table(data, argument)
    if table.values.ndim > 2:
        raise ValueError(f"{argument} must have the shape (n,) or (n, d), not {table.values.shape}")
    raise_fault(check_sample(table.values, least_rows), table, can_omit=False)
    return table


def _wrapped(table: Table, p: float, period: Any, theiler: int) -> tuple[Floats, Metric]:
    periods = check_period(period, table.values.shape[1])
    points = wrap(table.values, periods)
    return points, choose_metric(points, p, periods, min(theiler, len(points)))
