"""The way into the search: index a finite sample once, then ask for distances and counts.

These functions pick the engine. They work alike from Python and from compiled code.
"""

from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import unsigned
from fastknn.jit.team import Team, share
from fastknn.search.counting import count_in_grid, discount_window
from fastknn.search.grid import BLOCK_LEVEL, MOST_LEVELS, Grid, build_grid
from fastknn.search.lanes import LONG_LADDER, Job, search_lanes
from fastknn.search.line import count_on_line, slide_window
from fastknn.search.metric import LARGEST, OTHER_SAMPLE, POWERS, SQUARES, SUM, Metric
from fastknn.search.placing import place_queries
from fastknn.search.regions import ONE_REGION
from fastknn.search.sieve import sieve_blocks
from fastknn.search.slabs import build_slabs
from fastknn.search.sorting import sort_with_order

OPEN: Floats = np.empty(0)  # as a period: no axis wraps around
_SIEVE_FROM = 5  # dimensions
_TRIALS = 12


@portable
def max_norm() -> Metric:
    """The plain case: the maximum norm, open axes, and no Theiler window."""
    return Metric(LARGEST, np.inf, np.empty(0), 0)


@portable
def choose_metric(x: Floats, p: float, period: Floats, theiler: int) -> Metric:
    """Periodic columns of `x` must already lie in [0, period)."""
    norm = LARGEST if p == np.inf or x.shape[1] == 1 else SUM if p == 1 else POWERS
    if norm == POWERS and p == 2 and _squares_are_safe(x):
        norm = SQUARES
    return Metric(norm, np.inf if norm == LARGEST else p, period, theiler)


@portable
def build_index(x: Floats, metric: Metric, with_rows: bool = True) -> Grid:
    """A grid; or for one plain column, its sorted values as a grid without cells.

    Either way `points[:size]` is the sample in *index order*, and `rows` says where each point came
    from. Without `with_rows` that may be empty, which saves most of the time in one dimension.
    """
    if x.shape[1] > 1 or len(metric.period) or metric.theiler:
        return build_grid(x)
    if with_rows:
        values, rows = sort_with_order(np.asarray(x[:, 0], np.float64))
    else:
        values, rows = x[:, 0].astype(np.float64), np.empty(0, np.int32)
        values.sort()
    no_links, no_levels = np.empty((0, 0), np.int32), np.empty(0, np.int64)
    return Grid(
        len(x), 0, values.reshape((-1, 1)), rows, no_links, no_levels, np.empty((0, 0, 0, 0))
    )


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
    return _search(grid, grid, metric, _new_job(grid, k, width, False)).distances


def suits_lanes(n: int, d: int) -> bool:
    """Whether Python's steps would cost about as much as the search, and the sieve gain little."""
    return n <= ONE_REGION and (n * d <= 5000 or d < _SIEVE_FROM)


@portable
def distances_by_lanes(team: Team, grid: Grid, k: int, metric: Metric, width: int) -> Floats:
    """`ranked_distances` of a small sample, for compiled code that has been given threads."""
    job = _new_job(grid, k, width, False)
    share(team, search_lanes, 0, grid.cells, (grid, grid, metric, job, MOST_LEVELS))
    return job.distances


@portable
def radii_of(x: Floats, k: int, metric: Metric) -> Floats:
    """From each row to its k-th nearest other row, in row order."""
    index = build_index(x, metric)
    return in_row_order(index, kth_distances(index, k, metric))


@portable
def neighbors_of(x: Floats, k: int, metric: Metric) -> tuple[Floats, Integers]:
    """The (n, k) distances and rows of each row's nearest other rows, nearest first."""
    grid = build_grid(x)
    job = _search(grid, grid, metric, _new_job(grid, k, k, True))
    return in_row_order(grid, job.distances), in_row_order(grid, job.indices)


@portable
def neighbors_among(
    x: Floats, queries: Floats, k: int, metric: Metric, every: bool
) -> tuple[Floats, Integers]:
    """Each query's nearest rows of `x`: `every` distance and row, or just the k-th distance."""
    grid, asking = build_grid(x), build_grid(queries)
    norm = POWERS if metric.norm == SQUARES and not _squares_are_safe(queries) else metric.norm
    metric = Metric(norm, metric.p, metric.period, OTHER_SAMPLE)
    job = _new_job(asking, k, k if every else 1, every)
    place_queries(0, asking.cells, grid, asking, metric, job)
    _search(grid, asking, metric, job)
    return in_row_order(asking, job.distances), in_row_order(asking, job.indices)


@portable
def counts_within(x: Floats, index: Grid, radii: Floats, strict: bool, metric: Metric) -> Integers:
    """For each row of `x`, the other rows within its radius in the maximum norm, in row order."""
    counts = np.empty(index.size, np.int64)
    if index.cells:
        count_in_grid(0, index.cells, index, metric, radii, strict, counts)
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


@portable
def _new_job(queries: Grid, k: int, width: int, with_rows: bool) -> Job:
    distances = np.empty((queries.size, width))
    indices = np.empty((queries.size, k if with_rows else 0), np.int64)
    per_group = np.empty((2, queries.cells), np.int32)
    return Job(k, distances, indices, per_group[0], per_group[1])


@portable
def _search(grid: Grid, queries: Grid, metric: Metric, job: Job) -> Job:
    plain = metric.norm == LARGEST and not len(metric.period) and job.k <= LONG_LADDER
    if not plain or grid.points.shape[1] < _SIEVE_FROM or _is_thin(grid, metric, job):
        search_lanes(0, queries.cells, grid, queries, metric, job, MOST_LEVELS)
        return job
    # The sieve starts from the bounds that a short walk gives.
    levels = 1
    while 8 << 3 * levels < 3 * (job.k + 2 * metric.theiler):
        levels += 1
    search_lanes(0, queries.cells, grid, queries, metric, job, levels)
    blocks = queries.levels[BLOCK_LEVEL + 1] - queries.levels[BLOCK_LEVEL]
    sieve_blocks(0, blocks, grid, build_slabs(grid), queries, metric.theiler, job)
    return job


@kernel
def _is_thin(grid: Grid, metric: Metric, job: Job) -> bool:
    """Whether trial walks end as soon as in three dimensions, as they do on curves and surfaces."""
    if metric.theiler == OTHER_SAMPLE or grid.cells < 50 * _TRIALS:
        return False
    visits = 0
    for trial in range(_TRIALS):
        group = (2 * trial + 1) * grid.cells // (2 * _TRIALS)
        search_lanes(group, group + 1, grid, grid, metric, job, BLOCK_LEVEL + 1)
        visits += job.visits[group]
    return visits < _TRIALS * (14 + 1.5 * job.k)


@kernel
def _squares_are_safe(x: Floats) -> bool:
    """Whether no squared difference can overflow, or lose bits by underflow."""
    unsafe = 0
    for i in range(len(x)):
        for axis in range(x.shape[1]):
            unsafe += (0 < abs(x[i, axis]) < 1e-130) | (abs(x[i, axis]) > 1e140)
    return unsafe == 0


@parallel(grain=16384)
def _scatter(start: int, stop: int, values: Any, rows: Integers, moved: Any) -> None:
    if values.shape[1] == 1:
        for i in range(unsigned(start), unsigned(stop)):
            moved[unsigned(rows[i]), 0] = values[i, 0]
        return
    for i in range(unsigned(start), unsigned(stop)):
        for column in range(values.shape[1]):
            moved[unsigned(rows[i]), column] = values[i, column]
