"""A grid that is kept, and then asked for any k, norm and queries. Answers are in row order.

Periodic columns must already lie in [0, period). Queries with no rows stand for the sample itself.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, portable
from fastknn.jit.deferring import deferred
from fastknn.search.counting import count_in_grid
from fastknn.search.grid import NO_GRID, Grid, as_line, build_grid, build_on_line
from fastknn.search.index import (
    NO_NEIGHBORS,
    counts_within,
    in_row_order,
    kth_distances,
    metric_for,
    neighbors_in,
    own_neighbors,
    safe_power,
)
from fastknn.search.metric import LARGEST, OTHER_SAMPLE, Metric
from fastknn.search.sorting import sort_with_order


class Kept(NamedTuple):
    grid: Grid
    period: Floats
    safe_power: float


@portable
def keep(x: Floats, period: Floats) -> Kept:
    return Kept(build_grid(x) if x.shape[1] > 1 else _sorted_grid(x), period, safe_power(x))


@deferred(like=NO_GRID)
def _sorted_grid(x: Floats) -> Grid:
    return build_on_line(*sort_with_order(x.reshape(-1)))


@portable
def sample_of(kept: Kept) -> Floats:
    return in_row_order(kept.grid, kept.grid.points[: kept.grid.size])


@portable
def find_neighbors(
    kept: Kept, queries: Floats, k: int, p: float, theiler: int, every: bool
) -> tuple[Floats, Integers]:
    """`every` distance and row up to the k-th, or just one column of k-th distances."""
    metric = metric_for(p, kept.grid.points.shape[1], kept.safe_power, kept.period, theiler)
    if len(queries):
        return neighbors_in(kept.grid, queries, k, metric, every)
    return _own_neighbors(kept.grid, k, metric, every)


@deferred(like=NO_NEIGHBORS)
def _own_neighbors(grid: Grid, k: int, metric: Metric, every: bool) -> tuple[Floats, Integers]:
    if every:
        return own_neighbors(grid, k, metric)
    radii = in_row_order(grid, kth_distances(_simplest(grid, metric), k, metric))
    return radii.reshape((-1, 1)), np.empty((grid.size, 0), np.int64)


@portable
def find_counts(kept: Kept, queries: Floats, radii: Floats, strict: bool, theiler: int) -> Integers:
    """The points within each radius, in the maximum norm."""
    if not len(queries):
        return _own_counts(kept, radii, strict, theiler)
    asking, counts = build_grid(queries), np.empty(len(queries), np.int64)
    metric = Metric(LARGEST, np.inf, kept.period, OTHER_SAMPLE)
    count_in_grid(0, asking.cells, kept.grid, asking, metric, radii, strict, counts)
    return counts


@deferred(like=np.empty(0, np.int64))
def _own_counts(kept: Kept, radii: Floats, strict: bool, theiler: int) -> Integers:
    metric = Metric(LARGEST, np.inf, kept.period, theiler)
    x = sample_of(kept) if theiler else kept.grid.points  # only the window needs the rows' order
    return counts_within(x, _simplest(kept.grid, metric), radii, strict, metric)


@portable
def _simplest(grid: Grid, metric: Metric) -> Grid:
    plain = grid.points.shape[1] == 1 and not len(metric.period) and not metric.theiler
    return as_line(grid.points[: grid.size], grid.rows[: grid.size]) if plain else grid
