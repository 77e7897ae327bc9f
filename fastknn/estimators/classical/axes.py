"""Columns that carry their sorted order, so that no estimate has to sort them again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.search.index import OPEN
from fastknn.search.metric import LARGEST, Metric


class Shuffle(NamedTuple):
    """A permutation of the rows: new row i is old row `rows[i]`."""

    rows: Integers
    inverse: Integers


class Axis(NamedTuple):
    values: Floats
    ordered: Floats  # values[order]
    order: Integers
    period: float = np.inf

    def centred_ranks(self) -> Floats:
        """From −1 to 1, in row order."""
        ranks = np.empty(len(self.order))
        ranks[self.order] = np.linspace(-1, 1, len(ranks))
        return ranks

    def shuffled(self, shuffle: Shuffle) -> "Axis":
        values, order = self.values.take(shuffle.rows), shuffle.inverse.take(self.order)
        return Axis(values, self.ordered, order, self.period)


class Axes(NamedTuple):
    """Blocks of columns side by side, and after them the given ones. Arrays are (d, n)."""

    values: Floats
    ordered: Floats
    order: Integers
    period: Floats  # empty if all are open
    edges: Integers  # block b is columns edges[b] to edges[b + 1]


def stack(blocks: Sequence[Sequence[Axis]], given: Sequence[Axis]) -> Axes:
    values, ordered, order, period = zip(
        *(a for axes in (*blocks, given) for a in axes), strict=True
    )
    edges = [0]
    for block in blocks:
        edges.append(edges[-1] + len(block))
    periods = OPEN if min(period) == np.inf else np.array(period)
    return Axes(np.array(values), np.array(ordered), np.array(order), periods, np.array(edges))


@portable
def subspace(axes: Axes, first: int, last: int, theiler: int) -> tuple[Floats, Metric]:
    """The points in columns `first` to `last` and the given ones, and their metric."""
    d, n = axes.values.shape
    width = last - first + d - axes.edges[-1]
    points, period = np.empty((n, width)), np.empty(width)
    wraps = _gather(axes.values, axes.period, first, last, points, period)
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
