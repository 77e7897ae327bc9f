"""The search itself, for users."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.api.search_kernels import counts_or_minus_one, neighbors_or_nan
from fastknn.inputs.arguments import check_p, check_period, check_workers, whole_number
from fastknn.inputs.capacity import check_capacity
from fastknn.inputs.faults import TOO_FEW_ROWS, Fault, check_sample, raise_fault
from fastknn.inputs.tables import Table, as_table
from fastknn.jit.compiling import Floats, Integers
from fastknn.jit.workers import threads
from fastknn.numerics.arrays import wrap
from fastknn.search.kept import Kept, find_counts, find_neighbors, keep, sample_of

_NO_QUERIES = Table(np.empty((0, 0)), "queries")
_FEW = 4  # queries, for which the steps in Python would take longer than the search


class Index:
    """Rows that are indexed once, to answer many exact searches, from Python or in ``@njit``.

    It holds its own copy of the rows and never changes, so threads can share it. It can be pickled
    to send it to another process; but a pickle is no format for storage, as another version of
    fastknn may not read it.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, d)
    period, workers
        As in `neighbor_distances`.

    Examples
    --------
    >>> index = Index([[0, 0], [1, 0], [0, 3], [7, 7]])
    >>> index.nearest_neighbors([[1, 1], [6, 7]], k=2, p=1)
    (array([[ 1.,  2.],
           [ 1., 10.]]), array([[1, 0],
           [3, 2]]))
    >>> index.count_within(3.5)
    array([2, 2, 2, 0])
    """

    def __init__(self, x: ArrayLike, *, period: Any = None, workers: int | None = None) -> None:
        with threads(check_workers(workers)):
            table = _one_sample(x, "x")
            periods = check_period(period, table.values.shape[1])
            self._hold(keep(_finite_and_wrapped(table, periods), periods), table.names)

    def neighbor_distances(
        self,
        queries: ArrayLike | None = None,
        k: int = 4,
        p: float = np.inf,
        *,
        theiler: int = 0,
        workers: int | None = None,
    ) -> Floats:
        """From each query to its k-th nearest row, as in `fastknn.neighbor_distances`."""
        return self._neighbors(queries, k, p, theiler, workers, False)[0].reshape(-1)

    def nearest_neighbors(
        self,
        queries: ArrayLike | None = None,
        k: int = 4,
        p: float = np.inf,
        *,
        theiler: int = 0,
        workers: int | None = None,
    ) -> tuple[Floats, Integers]:
        """The distances and numbers of the k nearest rows, as in `fastknn.nearest_neighbors`."""
        return self._neighbors(queries, k, p, theiler, workers, True)

    def count_within(
        self,
        radii: ArrayLike,
        queries: ArrayLike | None = None,
        *,
        strict: bool = True,
        theiler: int = 0,
        workers: int | None = None,
    ) -> Integers:
        """How many rows lie within each query's radius, as in `fastknn.count_within`."""
        workers, (asked, theiler) = check_workers(workers), self._asked(queries, theiler)
        m = len(asked.values) or len(self)
        single = isinstance(radii, float) or np.ndim(radii) == 0
        reach = as_table(np.full(m, radii) if single else radii, "radii").values
        if reach.shape != (m, 1):
            name = "x" if queries is None else "queries"
            raise ValueError(f"radii must be one number, or one for each of the {m} rows of {name}")
        reach, strict, theiler = reach.reshape(-1), bool(strict), min(theiler, len(self))
        if 0 < len(asked.values) <= _FEW:
            counts = counts_or_minus_one(self._kept, asked.values, m, reach, strict, 0)
            if counts[0] >= 0:
                return counts
        if not reach.min() >= 0:
            raise ValueError("radii must not be negative or NaN")
        with threads(workers):
            return find_counts(self._kept, self._wrapped(asked), reach, strict, theiler)

    def __len__(self) -> int:
        return len(self._table.values)

    def __repr__(self) -> str:
        return "<fastknn.Index of {} rows and {} columns>".format(*self._table.values.shape)

    def __getstate__(self) -> tuple[Any, ...]:
        """The rows alone, since indexing them again takes about as long as reading the grid."""
        self._check()
        return sample_of(self._kept), self._kept.period, self._table.names

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        x, period, names = state
        self._hold(keep(np.require(x, requirements=("C", "W")), np.array(period)), names)

    def _hold(self, kept: Kept, names: tuple[Any, ...] | None) -> None:
        self._kept, self._table = kept, Table(kept.grid.points[: kept.grid.size], "x", names)

    def _neighbors(
        self, queries: Any, k: Any, p: Any, theiler: Any, workers: Any, every: bool
    ) -> tuple[Floats, Integers]:
        k, p, workers = whole_number(k, "k"), check_p(p), check_workers(workers)
        asked, theiler = self._asked(queries, theiler)
        m = len(asked.values)
        if len(self) < (least := k if m else k + 1 + 2 * theiler):
            raise_fault(Fault(TOO_FEW_ROWS, 0, least), self._table)
        if 0 < m <= _FEW:
            distances, rows = neighbors_or_nan(self._kept, asked.values, m, k, p, 0, every)
            if math.isfinite(sum(distances[:, -1].tolist())):
                return distances, rows
        if every:
            check_capacity(f"k={k}", m or len(self), k, 4)
        with threads(workers):
            distances, rows = find_neighbors(self._kept, self._wrapped(asked), k, p, theiler, every)
        if every and distances[:, -1].max() == np.inf:
            raise ValueError("distances between the rows overflow float64: divide x by a constant")
        return distances, rows

    def _check(self) -> None:
        if math.isnan(self._kept.safe_power):
            raise ValueError("compiled code made this Index of bad input: try that from Python")

    def _asked(self, queries: Any, theiler: Any) -> tuple[Table, int]:
        self._check()
        theiler = whole_number(theiler, "theiler", 0)
        if queries is None:
            return _NO_QUERIES, theiler
        if theiler:
            raise ValueError("theiler applies to the rows of x, so it cannot go with queries")
        table, d = _one_sample(queries, "queries"), self._table.values.shape[1]
        # A Series would not do as one query: its labels may be the columns in another order.
        is_flat = table.values.shape == (d, 1) and np.ndim(queries) == 1
        if is_flat and isinstance(queries, np.ndarray | list | tuple):
            return Table(table.values.reshape(1, d), "queries"), 0
        return table.aligned_with(self._table), 0

    def _wrapped(self, asked: Table) -> Floats:
        return _finite_and_wrapped(asked, self._kept.period) if len(asked.values) else asked.values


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
        Measure from these points instead. Every row of `x` then counts as a neighbour. A flat array
        of d numbers is one query. To ask about the same `x` many times, keep an `Index`.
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
    index = Index(x, period=period, workers=workers)
    return index.neighbor_distances(queries, k, p, theiler=theiler, workers=workers)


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
    index = Index(x, period=period, workers=workers)
    return index.nearest_neighbors(queries, k, p, theiler=theiler, workers=workers)


def count_within(
    x: ArrayLike,
    radii: ArrayLike,
    *,
    queries: ArrayLike | None = None,
    strict: bool = True,
    period: Any = None,
    theiler: int = 0,
    workers: int | None = None,
) -> Integers:
    """How many other rows lie within each row's radius, in the maximum norm.

    Parameters
    ----------
    x : array_like, shape (n,) or (n, d)
    radii : float or array_like, shape (n,) or (m,)
    strict : bool
        Whether a row at exactly the radius is left out.
    queries, period, theiler, workers
        As in `neighbor_distances`.

    Examples
    --------
    >>> count_within([0, 1, 3, 7], 2, strict=False)
    array([1, 2, 1, 0])
    """
    index = Index(x, period=period, workers=workers)
    return index.count_within(radii, queries, strict=strict, theiler=theiler, workers=workers)


def _one_sample(data: Any, argument: str) -> Table:
    table = as_table(data, argument)
    if table.values.ndim > 2:
        raise ValueError(f"{argument} must have the shape (n,) or (n, d), not {table.values.shape}")
    return table


def _finite_and_wrapped(table: Table, period: Floats) -> Floats:
    raise_fault(check_sample(table.values, 1), table, can_omit=False)
    return wrap(table.values, period)
