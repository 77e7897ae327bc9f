"""The estimators of Kraskov, Stögbauer and Grassberger (2004), for any number of blocks.

With given columns, the first is that of Frenzel and Pompe (2007).
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import log, unsigned
from fastknn.jit.team import ALONE
from fastknn.jit.workers import is_serial
from fastknn.numerics.algebra import shift
from fastknn.numerics.columns import Columns, subspace
from fastknn.numerics.special import digamma
from fastknn.search.index import (
    build_index,
    counts_within,
    distances_by_walks,
    grid_for,
    in_row_order,
    neighbors_of,
    radii_of,
)
from fastknn.search.line import count_on_line
from fastknn.search.metric import pair_distance

_SMALL_PAIR = 2048  # rows; beyond, threads gain more
_LONGEST_CALL = 100_000  # rows; Ctrl-C has to wait for it
_TABLED = 4096
_DIGAMMAS = np.r_[-np.inf, 0, np.cumsum(1 / np.arange(1, _TABLED - 1))] - np.euler_gamma


class Counted(NamedTuple):
    local: Floats
    radii: Floats  # in the joint space
    slack: float  # log of how many more rows than k the sparsest block has within those radii


@portable
def first_ksg(columns: Columns, k: int, theiler: int) -> Counted:
    """ψ(k) + (m − 1)ψ(n_z + 1) − Σ ψ(n_bz + 1), counting strictly within the joint radius."""
    (d, n), blocks = columns.values.shape, len(columns.edges) - 1
    most = _LONGEST_CALL if is_serial() else _SMALL_PAIR
    if d == 2 and n <= most and not theiler and not len(columns.period):
        return _pair_in_one_call(columns, k)
    points, metric = subspace(columns, 0, columns.edges[-1], theiler)
    radii = radii_of(points, k, metric)
    local, least = np.zeros(n), np.inf
    for block in range(blocks):  # these come first, so that two blocks commute to the bit
        first, last = columns.edges[block], columns.edges[block + 1]
        counts = _count(columns, first, last, radii, True, theiler)
        least = min(least, add_digammas(local, -1.0, counts, 1))
    if d > columns.edges[-1]:
        add_digammas(local, blocks - 1.0, _count(columns, 0, 0, radii, True, theiler), 1)
    else:
        add_all_rows(local, blocks - 1.0, theiler)
    shift(local, digamma(k))
    return Counted(local, radii, least - digamma(k))


@kernel
def _pair_in_one_call(columns: Columns, k: int) -> Counted:
    """Two open columns. Steps in Python would cost time, and keep other threads from the GIL."""
    points, metric = subspace(columns, 0, 2, 0)
    n, grid = len(points), grid_for(points, metric, k)
    radii = in_row_order(grid, distances_by_walks(ALONE, grid, k, metric, 1).reshape(-1))
    local, counts, least = np.zeros(n), np.empty(n, np.int64), np.inf
    for column in range(2):
        count_on_line(0, n, columns.ordered[column], columns.order[column], radii, True, counts)
        least = min(least, add_digammas(local, -1.0, counts, 1))
    add_all_rows(local, 1.0, 0)
    shift(local, digamma(k))
    return Counted(local, radii, least - digamma(k))


@portable
def second_ksg(columns: Columns, k: int, theiler: int) -> Counted:
    """ψ(k) − (m − 1)/k + (m − 1)ψ(n) − Σ ψ(n_b), out to each block's farthest neighbour."""
    n, blocks = columns.values.shape[1], len(columns.edges) - 1
    points, metric = subspace(columns, 0, columns.edges[-1], theiler)
    distances, neighbors = neighbors_of(points, k, metric)
    local, radii, least = np.zeros(n), np.empty(n), np.inf
    for block in range(blocks):
        first, last = columns.edges[block], columns.edges[block + 1]
        points, metric = subspace(columns, first, last, theiler)
        _farthest(points, neighbors, metric.period, radii)
        counts = _count(columns, first, last, radii, False, theiler)
        least = min(least, add_digammas(local, -1.0, counts, 0))
    add_all_rows(local, blocks - 1.0, theiler)
    shift(local, digamma(k) - (blocks - 1) / k)
    return Counted(local, distances[:, k - 1].copy(), least - digamma(k))


@portable
def _count(
    columns: Columns, first: int, last: int, radii: Floats, strict: bool, theiler: int
) -> Integers:
    """Other rows within the radii, in columns `first` to `last` and the given ones."""
    d, n = columns.values.shape
    column = first if last > first else d - 1
    is_line = last - first + d - columns.edges[-1] == 1 and not theiler
    if is_line and (not len(columns.period) or columns.period[column] == np.inf):
        counts = np.empty(n, np.int64)
        count_on_line(0, n, columns.ordered[column], columns.order[column], radii, strict, counts)
        return counts
    points, metric = subspace(columns, first, last, theiler)
    return counts_within(points, build_index(points, metric, 0), radii, strict, metric)


@kernel
def add_digammas(local: Floats, factor: float, counts: Integers, offset: int) -> float:
    """Add factor · ψ(count + offset) to each row, and give the mean of ψ."""
    total = 0.0
    for i in range(len(local)):
        value = _digamma_of_count(counts[i] + offset)
        local[i] += factor * value
        total += value
    return total / len(local)


@kernel
def add_all_rows(local: Floats, factor: float, theiler: int) -> None:
    """Add factor · ψ(n), where n leaves out the other rows of each row's Theiler window."""
    n = len(local)
    most_rows = _digamma_of_count(n - 2 * theiler)
    for i in range(n):
        window = min(i, theiler) + min(n - 1 - i, theiler)
        local[i] += factor * (most_rows if window == 2 * theiler else _digamma_of_count(n - window))


@inlined
def _digamma_of_count(count: int) -> float:
    if count < _TABLED:
        return _DIGAMMAS[unsigned(count)]
    inverse = 1 / count
    return log(float(count)) - inverse * (1 / 2 + inverse * (1 / 12))


@kernel
def _farthest(points: Floats, neighbors: Integers, period: Floats, radii: Floats) -> None:
    for i in range(len(points)):
        radii[i] = 0.0
        for rank in range(neighbors.shape[1]):
            other = neighbors[i, rank]
            radii[i] = max(radii[i], pair_distance(points, i, points, other, np.inf, period))
