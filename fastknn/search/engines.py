"""Pick the engine that answers a job soonest, by trying a few walks. All give the same distances.

The break-even points were measured on samples of many shapes. None is sharp.
"""

import numpy as np

from fastknn.jit.compiling import Floats, kernel, portable
from fastknn.jit.deferring import deferred
from fastknn.search.grid import BLOCK_LEVEL, Grid, points_of
from fastknn.search.jobs import ENDLESS, Job
from fastknn.search.lanes import search_lanes
from fastknn.search.metric import LARGEST, OTHER_SAMPLE, SQUARES, Metric
from fastknn.search.products import search_by_products
from fastknn.search.sieve import sieve_blocks
from fastknn.search.single import answer_range, search_singly
from fastknn.search.slabs import build_slabs

_WALKS_UP_TO = 3  # dimensions, in which walking the tree is always quickest
_BALLS_UP_TO = 10  # dimensions; in more, a ball fills too little of the cube that the sieve passes
_SIEVE_GAIN = 2.5  # over the lanes, for balls
_MOST_TRIALS = 12
_SINGLE_TRIALS = 4
_LONGEST_LIST = 128  # beyond, inserting one value at a time costs more than idle lanes


@portable
def search_grids(grid: Grid, queries: Grid, metric: Metric, job: Job) -> Job:
    """Answer the queries in a grid, which may be the one that is searched."""
    if _has_choice(grid, metric):
        _search_by_trial(grid, queries, metric, job)
    else:
        search_lanes(0, queries.cells, grid, queries, metric, job, ENDLESS)
    return job


@deferred(like=None)
def _search_by_trial(grid: Grid, queries: Grid, metric: Metric, job: Job) -> None:
    # The work of a walk in the lanes that takes as long as each of the other engines.
    k, sieve, product = job.k, np.inf, np.inf
    if metric.norm == LARGEST or grid.points.shape[1] <= _BALLS_UP_TO:
        sieve = 100 + 12 * k + k * k / 6
    if metric.norm == SQUARES:
        product = grid.size / (7 if metric.theiler == OTHER_SAMPLE else 14) + 50 * k
        product *= _SIEVE_GAIN if sieve < product else 1.0
    work = _try_lanes(grid, queries, metric, job, 2 * (product if product < np.inf else sieve))
    if work > product:
        search_by_products(grid, queries, metric.theiler, job)
    elif work > sieve:  # it starts from the bounds that a short walk gives
        search_lanes(0, queries.cells, grid, queries, metric, job, 3 * (k + 2 * metric.theiler))
        blocks = queries.levels[BLOCK_LEVEL + 1] - queries.levels[BLOCK_LEVEL]
        sieve_blocks(0, blocks, grid, build_slabs(grid), queries, metric, job)
    else:
        search_lanes(0, queries.cells, grid, queries, metric, job, ENDLESS)


@portable
def search_if_sparse(grid: Grid, queries: Floats, metric: Metric, job: Job) -> bool:
    """Answer queries one by one, and say so, unless they would gain from going together."""
    m, done = len(queries), 0
    if job.k > _LONGEST_LIST or m * job.k > max(grid.size, 64 * job.k):  # they share neighbours
        return False
    if m > _SINGLE_TRIALS and _has_choice(grid, metric):
        # The other engines first read all the points, which only many queries make up for.
        done, cells = _SINGLE_TRIALS, grid.cells * (4 / m + 0.02) + 20 * job.k
        if not answer_range(0, done, grid, queries, metric, job, int(done * cells)):
            return False
    search_singly(done, m, grid, queries, metric, job)
    return True


@portable
def _has_choice(grid: Grid, metric: Metric) -> bool:
    plain = (metric.norm == LARGEST or metric.norm == SQUARES) and not len(metric.period)
    return plain and grid.points.shape[1] > _WALKS_UP_TO


@kernel
def _try_lanes(grid: Grid, queries: Grid, metric: Metric, job: Job, most_work: float) -> float:
    """The mean work of some walks. It is small on curves and surfaces, whatever the dimension."""
    trials, work, bounds = min(1 + queries.cells // 50, _MOST_TRIALS), 0, np.empty(8)
    for trial in range(trials):
        group = (2 * trial + 1) * queries.cells // (2 * trials)
        first, end = points_of(queries, group)
        for i in range(first, end):
            bounds[i - first] = job.distances[i, -1]
        search_lanes(group, group + 1, grid, queries, metric, job, int(most_work))
        for i in range(first, end):
            job.distances[i, -1] = bounds[i - first]
        work += job.work[group]
    return work / trials
