"""Columns that carry their sorted order, so that no estimate has to sort them again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.numerics.spacings import spacing_entropy
from fastknn.search.index import OPEN
from fastknn.search.metric import LARGEST, Metric
from fastknn.search.sorting import mend, pack_keys, sort_keys, sort_with_order, unpack_keys

_ONE_VARIABLE = np.empty(0, np.int64)
_UNSORTED = -1
_FEW = 3000  # numbers, for which threads would only add to the time


class Shuffle(NamedTuple):
    """A permutation of the rows: new row i is old row `rows[i]`."""

    rows: Integers
    inverse: Integers


class Columns(NamedTuple):
    """Arrays are (d, n), or (n,) for a single column. Compiled code can read the fields."""

    values: Floats
    ordered: Floats  # each column's values[order]
    order: Integers
    period: Floats = OPEN  # one for each column, or empty if all are open
    edges: Integers = _ONE_VARIABLE  # variable b is columns edges[b] to edges[b + 1]; then Z

    def column(self, j: int) -> "Columns":
        wraps = len(self.period) and self.period[j] < np.inf
        period = self.period[j : j + 1] if wraps else OPEN
        return Columns(self.values[j], self.ordered[j], self.order[j], period)

    def ranks(self) -> Integers:
        """From 0 to n − 1, in row order."""
        ranks = np.empty_like(self.order)
        np.put_along_axis(ranks, self.order, np.arange(ranks.shape[-1]), axis=-1)
        return ranks

    def centred_ranks(self) -> Floats:
        """From −1 to 1, in row order."""
        return np.linspace(-1, 1, self.order.shape[-1])[self.ranks()]

    def shuffled(self, shuffle: Shuffle) -> "Columns":
        values, order = self.values.take(shuffle.rows, axis=-1), shuffle.inverse.take(self.order)
        return Columns(values, self.ordered, order, self.period, self.edges)


def sort_column(values: Floats, period: Floats = OPEN) -> Columns:
    return Columns(values, *sort_with_order(values), period)


@portable
def sort_columns(values: Floats, period: Floats) -> Columns:
    """Sort each row of the finite, contiguous (d, n) array `values`, as `sort_with_order` does."""
    d, n = values.shape
    ordered, order = np.empty((d, n)), np.empty((d, n), np.int32)
    keys = ordered.view(np.int64)  # each key is read before its value is written
    _pack_columns(values, keys)
    for column in range(d):
        sort_keys(keys[column])
    if d * n > _FEW:
        _unpack_columns(0, d, values, ordered, order)
    else:
        _unpack_serially(values, ordered, order)
    for column in range(d):
        if order[column, 0] == _UNSORTED:
            _store(*sort_with_order(values[column]), ordered[column], order[column])
    return Columns(values, ordered, order, period, np.empty(0, np.int64))


@kernel
def count_levels(ordered: Floats) -> Integers:
    """How many distinct values each sorted column has."""
    levels = np.empty(len(ordered), np.int64)
    for column in range(len(ordered)):
        values, count = ordered[column], 1
        for i in range(len(values) - 1):
            count += values[i] != values[i + 1]
        levels[column] = count
    return levels


@portable
def spacings(columns: Columns, bounds: Floats, resolution: float) -> tuple[Floats, Integers, int]:
    """Each column's local entropies and ranks, and the most ties in any, by `spacing_entropy`.

    `bounds` has a (low, high) for each column, or is empty.
    """
    d, n = columns.values.shape
    local, ranks, ties = np.empty((d, n)), np.empty((d, n), np.int32), np.empty(d, np.int64)
    results = local, ranks, ties
    if d * n > _FEW:
        _read_spacings(0, d, columns.ordered, columns.order, bounds, resolution, *results)
    else:
        _read_serially(columns.ordered, columns.order, bounds, resolution, results)
    return local, ranks, int(max(ties))


def stack(blocks: Sequence[Sequence[Columns]], given: Sequence[Columns]) -> Columns:
    """Variables made of single columns, side by side, and after them the given columns."""
    values, ordered, order, periods, _ = zip(
        *(column for block in (*blocks, given) for column in block), strict=True
    )
    edges = [0]
    for block in blocks:
        edges.append(edges[-1] + len(block))
    wraps = any(map(len, periods))
    period = np.array([p[0] if len(p) else np.inf for p in periods]) if wraps else OPEN
    return Columns(np.array(values), np.array(ordered), np.array(order), period, np.array(edges))


@portable
def subspace(columns: Columns, first: int, last: int, theiler: int) -> tuple[Floats, Metric]:
    """The points in columns `first` to `last` and the given ones, and their metric."""
    d, n = columns.values.shape
    width = last - first + d - columns.edges[-1]
    points, period = np.empty((n, width)), np.empty(width)
    wraps = _gather(columns.values, columns.period, first, last, points, period)
    return points, Metric(LARGEST, np.inf, period if wraps else period[:0], theiler)


@kernel
def _gather(
    values: Floats, periods: Floats, first: int, last: int, points: Floats, period: Floats
) -> bool:
    n, width = points.shape
    wraps = False
    for axis in range(width):
        column = first + axis if first + axis < last else len(values) - width + axis
        for i in range(n):
            points[i, axis] = values[column, i]
        period[axis] = periods[column] if len(periods) else np.inf
        wraps |= period[axis] < np.inf
    return wraps


@kernel
def _pack_columns(values: Floats, keys: Integers) -> None:
    for column in range(len(values)):
        pack_keys(0, values.shape[1], values[column], keys[column])


@parallel(grain=1)
def _unpack_columns(
    start: int, stop: int, values: Floats, ordered: Floats, order: Integers
) -> None:
    for j in range(start, stop):
        unpack_keys(0, values.shape[1], ordered[j].view(np.int64), values[j], ordered[j], order[j])
        if not mend(ordered[j], order[j]):
            order[j, 0] = _UNSORTED


@kernel
def _unpack_serially(values: Floats, ordered: Floats, order: Integers) -> None:
    _unpack_columns(0, len(values), values, ordered, order)


@kernel
def _store(values: Floats, rows: Integers, ordered: Floats, order: Integers) -> None:
    for i in range(len(values)):
        ordered[i], order[i] = values[i], rows[i]


@parallel(grain=1)
def _read_spacings(
    start: int,
    stop: int,
    ordered: Floats,
    order: Integers,
    bounds: Floats,
    resolution: float,
    local: Floats,
    ranks: Integers,
    ties: Integers,
) -> None:
    for j in range(start, stop):
        low, high = (bounds[j, 0], bounds[j, 1]) if len(bounds) else (-np.inf, np.inf)
        ties[j] = spacing_entropy(ordered[j], order[j], low, high, resolution, local[j], ranks[j])


@kernel
def _read_serially(
    ordered: Floats, order: Integers, bounds: Floats, resolution: float, results: Any
) -> None:
    _read_spacings(0, len(ordered), ordered, order, bounds, resolution, *results)
