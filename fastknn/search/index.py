"""The way into the search: index a finite sample once, then ask for distances and counts.

These functions work alike from Python and from compiled code.
"""

from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import bits_to_float, float_to_bits, unsigned
from fastknn.jit.team import ALONE, Team, run_on
from fastknn.search.counting import count_in_grid, discount_window
from fastknn.search.engines import is_quantized, search_grids, search_if_sparse, walk_twigs
from fastknn.search.grid import (
    CELL,
    NO_GRID,
    TWIG,
    Grid,
    as_line,
    build_grid,
    in_units_of,
    twigs_of,
)
from fastknn.search.jobs import ENDLESS, new_job
from fastknn.search.line import count_on_line, slide_window
from fastknn.search.metric import BOUNDED, LARGEST, OTHER_SAMPLE, SQUARES, SUM, WHOLE_POWERS, Metric
from fastknn.search.placing import place_queries
from fastknn.search.sorting import sort_with_order

OPEN: Floats = np.empty(0)  # as a period: no axis wraps around
NO_NEIGHBORS = np.empty((0, 0)), np.empty((0, 0), np.int64)
_HIGHEST_POWER = 16.0


@portable
def max_norm() -> Metric:
    """The plain case: the maximum norm, open axes, and no Theiler window."""
    return Metric(LARGEST, np.inf, np.empty(0), 0)


@portable
def choose_metric(x: Floats, p: float, period: Floats, theiler: int) -> Metric:
    """Periodic columns of `x` must already lie in [0, period)."""
    safe = safe_power(x) if 1 < p <= _HIGHEST_POWER else 1.0
    return metric_for(p, x.shape[1], safe, period, theiler)


@portable
def metric_for(p: float, d: int, safe: float, period: Floats, theiler: int) -> Metric:
    """The same for d columns whose `safe_power` is known."""
    if p == np.inf or d == 1:
        return Metric(LARGEST, np.inf, period, theiler)
    norm = BOUNDED if p > safe or p % 1 else SUM if p == 1 else SQUARES if p == 2 else WHOLE_POWERS
    return Metric(norm, p, period, theiler)


@kernel
def safe_power(x: Floats) -> float:
    """The highest power of a difference that can neither overflow nor lose bits by underflow."""
    values = x.ravel()
    least = most = float_to_bits(1.0)  # compared as integers, for the loop to be vectorised
    for i in range(unsigned(len(values))):
        size = float_to_bits(abs(values[i]))
        least, most = min(least, size if size else float_to_bits(1.0)), max(most, size)
    digits = max(16 - np.log10(bits_to_float(least)), 1 + np.log10(bits_to_float(most)))
    return min(max(290 / digits, 1.0), _HIGHEST_POWER)


@portable
def build_index(x: Floats, metric: Metric, k: int, with_rows: bool = True) -> Grid:
    """A grid; or for one plain column, its sorted values as a grid without cells.

    It is built for finding each point's k-th neighbour, or for counting if k is 0.

    Either way `points[:size]` is the sample in *index order*, and `rows` says where each point came
    from. Without `with_rows` that may be empty, which saves most of the time in one dimension.
    """
    if x.shape[1] > 1 or len(metric.period) or metric.theiler:
        return grid_for(x, metric, k)
    return _build_line(x, with_rows)


@portable
def grid_for(x: Floats, metric: Metric, k: int, team: Team = ALONE) -> Grid:
    """The same, but always a grid."""
    return build_grid(x, TWIG if k and is_quantized(metric, x.shape[1], k) else CELL, team)


@deferred(like=NO_GRID)
def _build_line(x: Floats, with_rows: bool) -> Grid:
    if with_rows:
        values, rows = sort_with_order(np.asarray(x[:, 0], np.float64))
    else:
        values, rows = x[:, 0].astype(np.float64), np.empty(0, np.int32)
        values.sort()
    return as_line(values.reshape((-1, 1)), rows)


@portable
def kth_distances(index: Grid, k: int, metric: Metric) -> Floats:
    """From each point to its k-th nearest other point, in index order."""
    if index.cells:
        return ranked_distances(index, k, metric, 1).reshape(-1)
    radii = np.empty(index.size)
    slide_window(0, index.size, index.points.reshape(-1), k, radii)
    return radii


@portable
def ranked_distances(grid: Grid, k: int, metric: Metric, width: int) -> Floats:
    """From each point to its nearest `width` − 1 others, and then to its k-th, in index order."""
    job = new_job(grid.size, grid.cells, k, width, False)
    return search_grids(grid, grid, metric, job).distances


@portable
def suits_one_call(n: int, d: int) -> bool:
    """Whether Python's steps would cost about as much as the search, and the sieve gain little."""
    return n * d <= 25_000 or n <= 2**15 and d <= 5


@portable
def distances_by_walks(team: Team, grid: Grid, k: int, metric: Metric, width: int) -> Floats:
    """`ranked_distances` of a small sample, for compiled code that has been given threads."""
    job = new_job(grid.size, grid.cells, k, width, False)
    run_on(team, walk_twigs, 0, twigs_of(grid), (grid, grid, metric, job, ENDLESS))
    return job.distances


@portable
def radii_of(x: Floats, k: int, metric: Metric) -> Floats:
    """From each row to its k-th nearest other row, in row order."""
    index = build_index(x, metric, k)
    return in_row_order(index, kth_distances(index, k, metric))


@portable
def neighbors_of(x: Floats, k: int, metric: Metric) -> tuple[Floats, Integers]:
    """The (n, k) distances and rows of each row's nearest other rows, nearest first."""
    return own_neighbors(grid_for(x, metric, k), k, metric)


@portable
def own_neighbors(grid: Grid, k: int, metric: Metric) -> tuple[Floats, Integers]:
    """`neighbors_of` the sample in a grid."""
    job = search_grids(grid, grid, metric, new_job(grid.size, grid.cells, k, k, True))
    return in_row_order(grid, job.distances), in_row_order(grid, job.indices)


@portable
def neighbors_among(
    x: Floats, queries: Floats, k: int, metric: Metric, every: bool
) -> tuple[Floats, Integers]:
    """Each query's nearest rows of `x`: `every` distance and row, or just the k-th distance."""
    return neighbors_in(build_grid(x), queries, k, metric, every)


@portable
def neighbors_in(
    grid: Grid, queries: Floats, k: int, metric: Metric, every: bool
) -> tuple[Floats, Integers]:
    """`neighbors_among` the sample in a grid."""
    unsafe = metric.norm >= SQUARES and metric.p > safe_power(queries)
    metric = Metric(BOUNDED if unsafe else metric.norm, metric.p, metric.period, OTHER_SAMPLE)
    m, width = len(queries), k if every else 1
    job = new_job(m, 0, k, width, every)
    if search_if_sparse(grid, queries, metric, job):
        return job.distances, job.indices
    return _search_together(grid, queries, k, width, every, metric)


@deferred(like=NO_NEIGHBORS)
def _search_together(
    grid: Grid, queries: Floats, k: int, width: int, every: bool, metric: Metric
) -> tuple[Floats, Integers]:
    asking = in_units_of(grid, build_grid(queries))
    job = new_job(asking.size, asking.cells, k, width, every)
    place_queries(0, asking.cells, grid, asking, metric.period, job.homes)
    search_grids(grid, asking, metric, job)
    return in_row_order(asking, job.distances), in_row_order(asking, job.indices)


@portable
def counts_within(x: Floats, index: Grid, radii: Floats, strict: bool, metric: Metric) -> Integers:
    """For each row of `x`, the other rows within its radius in the maximum norm, in row order."""
    counts = np.empty(index.size, np.int64)
    if index.cells:
        count_in_grid(0, index.cells, index, index, metric, radii, strict, counts)
    else:
        count_on_line(0, index.size, index.points.reshape(-1), index.rows, radii, strict, counts)
    if metric.theiler:
        discount_window(0, index.size, x, metric, radii, strict, counts)
    return counts


@portable
def in_row_order(index: Grid, values: Any) -> Any:
    """Move one value, or one row of values, a point from index order to row order."""
    moved = np.empty_like(values)
    shape = (index.size, values.size // index.size)
    _scatter(0, index.size, values.reshape(shape), index.rows, moved.reshape(shape))
    return moved


@parallel(grain=16384)
def _scatter(start: int, stop: int, values: Any, rows: Integers, moved: Any) -> None:
    if values.shape[1] == 1:
        for i in range(unsigned(start), unsigned(stop)):
            moved[unsigned(rows[i]), 0] = values[i, 0]
        return
    for i in range(unsigned(start), unsigned(stop)):
        for column in range(values.shape[1]):
            moved[unsigned(rows[i]), column] = values[i, column]
