"""A grid that is kept, and then asked for any k, norm and queries. Answers are in row order.

Periodic columns must already lie in [0, period). Queries with no rows stand for the sample itself.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, portable
from fastknn.search.counting import count_in_grid
from fastknn.search.grid import Grid, as_line, build_grid, build_on_line
from fastknn.search.index import (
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
    grid = build_grid(x) if x.shape[1] > 1 else build_on_line(*sort_with_order(x.reshape(-1)))
    return Kept(grid, period, safe_power(x))


@portable
def sample_of(kept: Kept) -> Floats:
    return in_row_order(kept.grid, kept.grid.points[: kept.grid.size])


@portable
def find_neighbors(
    kept: Kept, queries: Floats, k: int, p: float, theiler: int, every: bool
) -> tuple[Floats, Integers]:
    """`every` distance and row up to the k-th, or just one column of k-th distances."""
    grid = kept.grid
    metric = metric_for(p, grid.points.shape[1], kept.safe_power, kept.period, theiler)
    if len(queries):
        return neighbors_in(grid, queries, k, metric, every)
    if every:
        return own_neighbors(grid, k, metric)
    radii = in_row_order(grid, kth_distances(_simplest(grid, metric), k, metric))
    return radii.reshape((-1, 1)), np.empty((grid.size, 0), np.int64)


@portable
def find_counts(kept: Kept, queries: Floats, radii: Floats, strict: bool, theiler: int) -> Integers:
    """The points within each radius, in the maximum norm."""
    metric = Metric(LARGEST, np.inf, kept.period, OTHER_SAMPLE if len(queries) else theiler)
    if not len(queries):
        x = sample_of(kept) if theiler else queries
        return counts_within(x, _simplest(kept.grid, metric), radii, strict, metric)
    asking, counts = build_grid(queries), np.empty(len(queries), np.int64)
    count_in_grid(0, asking.cells, kept.grid, asking, metric, radii, strict, counts)
    return counts


@portable
def _simplest(grid: Grid, metric: Metric) -> Grid:
    plain = grid.points.shape[1] == 1 and not len(metric.period) and not metric.theiler
    return as_line(grid.points[: grid.size], grid.rows[: grid.size]) if plain else grid
