"""Nearest neighbours for queries too far apart to share a walk: each goes alone, nearest box first.

The lanes of a vector hold the eight children of a node, or the eight points of a cell.
"""

from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats, inlined, kernel
from fastknn.jit.memory import gather, load, store
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import bits, min_lane
from fastknn.jit.scalars import keep_rolled, lowest_bit, prefetch, unsigned
from fastknn.jit.vectors import LANES, Lanes, full_vector, lane_numbers, maximum, where
from fastknn.search.grid import CHILD, PARENT, Grid, points_of, root_of
from fastknn.search.jobs import ENDLESS, Job, Shortlists, clear, insert, new_shortlists, report
from fastknn.search.metric import (
    BOUNDED,
    LARGEST,
    SQUARES,
    Metric,
    add_steps,
    distance_of,
    open_metric,
    pair_distance,
    steps_between,
    steps_to_boxes,
)
from fastknn.search.worklist import MOST_LEVELS


@parallel(grain=16)
def search_singly(
    start: int, stop: int, grid: Grid, queries: Floats, metric: Metric, job: Job
) -> None:
    """Answer a range of queries from another sample."""
    answer_range(start, stop, grid, queries, metric, job, ENDLESS)


@kernel
def answer_range(
    start: int, stop: int, grid: Grid, queries: Floats, metric: Metric, job: Job, most_cells: int
) -> bool:
    """Gives up, and says so, once it has come to `most_cells`. Own queries are in grid order."""
    lists, gaps = new_shortlists(1, job.k, job), np.empty(MOST_LEVELS * LANES)
    for i in range(start, stop):
        most_cells = _by_norm(grid, queries, i, metric, (job, most_cells, lists, gaps))
    return most_cells > 0


@inlined
def _by_norm(grid: Grid, queries: Floats, i: int, metric: Metric, rest: Any) -> int:
    """The usual norms get walks of their own, without branches."""
    if metric.norm == LARGEST and not len(metric.period):
        return _answer(grid, queries, i, open_metric(LARGEST, metric), *rest)
    if metric.norm == SQUARES and not len(metric.period):
        return _answer(grid, queries, i, open_metric(SQUARES, metric), *rest)
    return _answer(grid, queries, i, metric, *rest)


@inlined
def _answer(
    grid: Grid,
    queries: Floats,
    i: int,
    metric: Metric,
    job: Job,
    cells_left: int,
    lists: Shortlists,
    gaps: Floats,
) -> int:
    """`gaps` has a vector for each node on the way down: the totals to its unopened children.

    Its first vector is scratch.
    """
    clear(lists, 0, np.inf)
    node, at, last = root_of(grid), LANES, unsigned(job.k - 1)
    gap = _to_children(grid, node, queries, i, metric)
    while cells_left:
        if bits(gap < lists.values[0, last]):
            lane = lowest_bit(bits(gap == min_lane(gap)))
            child = grid.links[CHILD, unsigned(node)] + lane
            gap = where(lane_numbers() == lane, np.inf, gap)
            if child < grid.cells:
                _visit(grid, child, queries, i, metric, last, lists, gaps)
                cells_left -= 1
            else:
                store(gaps, at, gap)
                node, at, gap = child, at + LANES, _to_children(grid, child, queries, i, metric)
        elif at > LANES:
            node, at, gap = grid.links[PARENT, unsigned(node)], at - LANES, load(gaps, at - LANES)
        else:
            break
    report(lists, 0, job, i)
    for column in range(job.distances.shape[1]):
        job.distances[i, column] = distance_of(job.distances[i, column], metric)
    # Looking up only the rows that remain saves waiting for memory.
    for column in range(job.indices.shape[1]):
        place = job.indices[i, column]
        job.indices[i, column] = grid.rows[unsigned(place)] if place >= 0 else -1
    return cells_left


@inlined
def _to_children(grid: Grid, node: int, queries: Floats, i: int, metric: Metric) -> Lanes:
    total = full_vector(0.0)
    for axis in range(queries.shape[1]):
        keep_rolled()
        steps = steps_to_boxes(grid, node, queries[unsigned(i), axis], axis, metric.period)[0]
        total = add_steps(metric.norm, metric.p, total, maximum(steps, 0.0))
    return total


@inlined
def _visit(
    grid: Grid,
    cell: int,
    queries: Floats,
    i: int,
    metric: Metric,
    last: int,
    lists: Shortlists,
    scratch: Floats,
) -> None:
    d, (begin, end), total = queries.shape[1], points_of(grid, cell), full_vector(0.0)
    prefetch(grid.rows, begin)
    prefetch(grid.points, end * d - 1)
    for axis in range(d):
        keep_rolled()
        values = gather(grid.points, begin * d + axis, lane_numbers() * d)
        steps = steps_between(values, queries[unsigned(i), axis], axis, metric.period)
        total = add_steps(metric.norm, metric.p, total, steps)
    store(scratch, 0, total)
    near = bits(total < lists.values[0, last]) & (1 << end - begin) - 1
    while near:
        keep_rolled()
        lane = lowest_bit(near)
        value = scratch[unsigned(lane)]
        if metric.norm == BOUNDED:
            value = pair_distance(queries, i, grid.points, begin + lane, metric.p, metric.period)
        if metric.theiler < 0 or abs(grid.rows[begin + lane] - grid.rows[i]) > metric.theiler:
            insert(lists, 0, value, begin + lane)
        near &= near - 1
