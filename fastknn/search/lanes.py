"""Nearest neighbours for eight queries at a time, which share one walk through the grid.

Each query rides in one lane of a vector. One *window*, the box around all eight cubes of their
reach, picks the cells and then the points that are worth measuring from every lane.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.memory import gather, load, load_each, load_half, load_listed, store
from fastknn.jit.reductions import any_rows, bits, max_lane
from fastknn.jit.scalars import aligned, lowest_bit, unsigned
from fastknn.jit.vectors import (
    HALF,
    LANES,
    Lanes,
    full_half,
    full_vector,
    lane_numbers,
    maximum,
    where,
)
from fastknn.search.grid import CHILD, PARENT, Grid, children_mask, points_of, root_of
from fastknn.search.jobs import Job
from fastknn.search.ladders import LONG_LADDER, merge_pool, pool_size, sift_down, sift_with_labels
from fastknn.search.metric import (
    BOUNDED,
    LARGEST,
    OTHER_SAMPLE,
    SQUARES,
    SUM,
    Metric,
    add_steps,
    distance_of,
    gather_queries,
    pair_distance,
    steps_between,
    steps_to_boxes,
    zero_totals,
)
from fastknn.search.worklist import (
    BATCH,
    CELLS,
    OPENING,
    STACK,
    WALK_ROOM,
    add_children,
    append,
    take_batch,
)

_SLACK, _LEAST_SLACK = 2.0**-50, 1e-320  # a few roundings: relative, and among subnormal numbers


class _Room(NamedTuple):
    columns: Floats
    window: Floats  # the centre and half the width on each axis
    scratch: Floats
    ladder: Floats
    labels: Integers
    walk: Integers
    listed: Integers  # the points in the window


@kernel
def search_lanes(
    start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job, most_work: int
) -> None:
    """Answer the queries of a range of cells. A walk that `most_work` ends gives upper bounds."""
    _search(start, stop, grid, queries, metric, job, most_work, _new_room(grid, job))


@portable
def _new_room(grid: Grid, job: Job) -> _Room:
    columns, rungs = grid.points.shape[1] * LANES, 2 * job.k * LANES
    floats = aligned(2 * columns + HALF * LANES + rungs, np.float64)
    integers = np.zeros(WALK_ROOM + (BATCH * LANES + 1) * LANES, np.int32)
    return _Room(
        floats,
        floats[columns:],
        floats[2 * columns :],
        floats[2 * columns + HALF * LANES :],
        aligned(rungs if job.indices.shape[1] else 0, np.int64),
        integers,
        integers[WALK_ROOM:],
    )


@inlined
def _search(
    start: int,
    stop: int,
    grid: Grid,
    queries: Grid,
    metric: Metric,
    job: Job,
    most_work: int,
    room: _Room,
) -> None:
    for group in range(start, stop):
        first, end = points_of(queries, group)
        gather_queries(queries, first, room.columns)
        home = job.homes[group] if metric.theiler == OTHER_SAMPLE else group
        bound = where(lane_numbers() < end - first, np.inf, 0.0)  # spare lanes want nothing
        for rung in range(job.k):
            store(room.ladder, rung * LANES, bound)
            if len(room.labels):
                store(room.labels, rung * LANES, full_vector(-1))
        job.work[group] = _walk(grid, queries, first, home, metric, job.k, most_work, room)
        _report(first, end - first, metric, job, room)


@inlined
def _walk(
    grid: Grid,
    queries: Grid,
    first: int,
    home: int,
    metric: Metric,
    k: int,
    most_work: int,
    room: _Room,
) -> int:
    """Visit the home cell, then its siblings, then what is still in reach under its ancestors."""
    walk, (begin, end) = room.walk, points_of(grid, home)
    listed = append(room.listed, 0, (1 << end - begin) - 1, begin)
    searched, top, pooled, work = home, STACK, 0, 0
    while True:
        if listed:
            pooled = _measure(
                grid, queries, first, listed, searched == home, metric, k, pooled, room
            )
            work += listed
            if not _frame(grid.points.shape[1], metric, k, room):
                break
        if work > most_work or top == STACK and searched == root_of(grid):
            break
        climbing, cells = top == STACK, 0
        # Until the reach has settled, farther levels would only flood the ladder.
        count = (BATCH if 4 * k < work < 256 else 1) if climbing else take_batch(walk, top)
        top -= 0 if climbing else count
        for i in range(count):
            node = grid.links[PARENT, unsigned(searched)] if climbing else walk[OPENING + i]
            child = grid.links[CHILD, unsigned(node)]
            near = _children_in_window(grid, node, metric.period, room.window)
            if climbing:
                near &= ~(1 << (searched - child))
                searched = node
            # A long walk may be that of outliers, whose window holds far more than their cubes.
            if near and work > 64 + 16 * k and child >= grid.cells:
                near &= _children_in_reach(grid, node, metric, k, room)
            cells, top = add_children(walk, cells, top, near, child, child < grid.cells)
            if node == root_of(grid):
                break
        listed, work = 0, work + cells
        for i in range(unsigned(cells)):
            begin, end = points_of(grid, walk[CELLS + i])
            near = _points_in_window(grid, begin, metric.period, room.window)
            listed = append(room.listed, listed, near & (1 << end - begin) - 1, begin)
    if pooled:
        merge_pool(room.ladder, room.labels, k, pooled)
    return work


@inlined
def _frame(d: int, metric: Metric, k: int, room: _Room) -> bool:
    """Fit the window to the reach, and tell whether any is left. Where it is NaN, it is open."""
    reach = load(room.ladder, (k - 1) * LANES)
    if metric.norm >= SQUARES:
        for lane in range(LANES):
            total = room.ladder[unsigned((k - 1) * LANES + lane)]
            room.scratch[lane] = distance_of(total, metric) * (1 + 1e-12)
        reach = load(room.scratch, 0)
    done = reach == 0.0
    reach = where(done, -np.inf, reach)
    for axis in range(unsigned(d)):
        values = load(room.columns, axis * LANES)
        down, up = max_lane(reach - values), max_lane(reach + values)
        centre, half = 0.5 * up - 0.5 * down, 0.5 * up + 0.5 * down
        size = abs(centre) + half
        if len(metric.period) and metric.period[axis] < np.inf:
            size += metric.period[axis]
        room.window[2 * axis] = centre
        room.window[2 * axis + 1] = half + _SLACK * size + _LEAST_SLACK
    return bits(done) != 255


@inlined
def _children_in_window(grid: Grid, node: int, period: Floats, window: Floats) -> int:
    outside = full_vector(0.0)
    for axis in range(grid.points.shape[1]):
        steps = steps_to_boxes(grid, node, window[unsigned(2 * axis)], axis, period)[0]
        outside = maximum(steps - window[unsigned(2 * axis + 1)], outside)
    return bits(outside == 0.0) & children_mask(grid, node)


@inlined
def _points_in_window(grid: Grid, begin: int, period: Floats, window: Floats) -> int:
    d, outside = grid.points.shape[1], full_vector(0.0)
    for axis in range(d):
        values = gather(grid.points, begin * d + axis, lane_numbers() * d)
        steps = steps_between(values, window[unsigned(2 * axis)], axis, period)
        outside = maximum(steps - window[unsigned(2 * axis + 1)], outside)
    return bits(outside == 0.0)


@inlined
def _children_in_reach(grid: Grid, node: int, metric: Metric, k: int, room: _Room) -> int:
    d, near = grid.points.shape[1], 0
    for lane in range(0, LANES, HALF):
        total = full_half(0.0)
        for axis in range(d):
            asking = load_each(room.columns, axis * LANES + lane, 1)
            steps = steps_to_boxes(grid, node, asking, axis, metric.period)[0]
            total = add_steps(metric.norm, metric.p, total, maximum(steps, 0.0))
        near |= bits(any_rows(total < load_each(room.ladder, (k - 1) * LANES + lane, 1)))
    return near


@inlined
def _measure(
    grid: Grid,
    queries: Grid,
    first: int,
    listed: int,
    is_home: bool,
    metric: Metric,
    k: int,
    pooled: int,
    room: _Room,
) -> int:
    """Offer the listed points to the ladder, and return how many wait in its pool."""
    for at in range(0, listed, HALF):
        tile, wraps = zero_totals(listed - at), len(metric.period) > 0
        # The usual cases get loops of their own, without branches.
        if metric.norm == LARGEST and not wraps:
            tile = _totals(grid, at, LARGEST, False, metric, tile, room)
        elif metric.norm == LARGEST:
            tile = _totals(grid, at, LARGEST, True, metric, tile, room)
        elif metric.norm == SQUARES and not wraps:
            tile = _totals(grid, at, SQUARES, False, metric, tile, room)
        else:
            tile = _totals(grid, at, metric.norm, wraps, metric, tile, room)
        if is_home or metric.theiler > 0:
            apart = load_listed(grid.rows, 0, 1, room.listed, at) - load(queries.rows, first)
            tile = where((-metric.theiler <= apart) & (apart <= metric.theiler), np.inf, tile)
        if metric.norm == BOUNDED:
            tile = _measure_pairs(grid, queries, first, at, metric, tile, k, room)
        if k > LONG_LADDER:
            pooled = _add_to_pool(grid, at, tile, k, pooled, room)
        elif len(room.labels):
            rows = load_listed(grid.rows, 0, 1, room.listed, at)
            sift_with_labels(room.ladder, room.labels, k, tile, rows)
        else:
            sift_down(room.ladder, k, tile)
    return pooled


@inlined
def _totals(
    grid: Grid, at: int, norm: int, wraps: bool, metric: Metric, total: Lanes, room: _Room
) -> Lanes:
    """From the queries, a lane each, to four listed points, a row each."""
    d = grid.points.shape[1]
    for axis in range(d):
        values = load_listed(grid.points, axis, d, room.listed, at)
        steps = steps_between(load(room.columns, axis * LANES), values, axis, metric.period, wraps)
        total = add_steps(norm, metric.p, total, steps)
    return total


@inlined
def _measure_pairs(
    grid: Grid, queries: Grid, first: int, at: int, metric: Metric, tile: Lanes, k: int, room: _Room
) -> Lanes:
    """Powers are slow, so they replace only those lower bounds in `tile` that are within reach."""
    sums = _totals(grid, at, SUM, True, metric, full_half(0.0), room)
    holder = grid.points.shape[1] ** (1 / metric.p - 1) * 0.999  # by Hölder's inequality
    tile = maximum(tile, where(sums < np.inf, sums * holder, 0.0))
    store(room.scratch, 0, tile)
    near = bits(tile < load(room.ladder, (k - 1) * LANES))
    while near:
        pair = lowest_bit(near)
        i, j = first + (pair & 7), room.listed[at + (pair >> 3)]
        room.scratch[pair] = pair_distance(
            queries.points, i, grid.points, j, metric.p, metric.period
        )
        near &= near - 1
    return load_half(room.scratch, 0)


@inlined
def _add_to_pool(grid: Grid, at: int, tile: Lanes, k: int, pooled: int, room: _Room) -> int:
    near = bits(tile < load(room.ladder, (k - 1) * LANES))
    store(room.scratch, 0, tile)
    for row in range(HALF):
        store(room.ladder, (k + pooled) * LANES, load(room.scratch, row * LANES))
        if len(room.labels):
            label = grid.rows[unsigned(room.listed[unsigned(at + row)])]
            store(room.labels, (k + pooled) * LANES, full_vector(label))
        pooled += near >> row * LANES & 255 != 0
    if pooled + HALF <= pool_size(k):
        return pooled
    merge_pool(room.ladder, room.labels, k, pooled)
    return 0


@inlined
def _report(first: int, count: int, metric: Metric, job: Job, room: _Room) -> None:
    width = job.distances.shape[1]
    for column in range(width):
        rung = column if column < width - 1 else job.k - 1
        for lane in range(count):
            total = room.ladder[unsigned(rung * LANES + lane)]
            job.distances[unsigned(first + lane), column] = distance_of(total, metric)
    for rung in range(job.indices.shape[1]):
        for lane in range(count):
            job.indices[unsigned(first + lane), rung] = room.labels[unsigned(rung * LANES + lane)]
