"""Nearest neighbours for eight queries at a time, which share one walk through the grid.

Each query rides in one lane of a vector. Its k best distances so far form a ladder, a vector per
rung, down which new distances are sifted without branching.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.networks import sift
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import aligned, lowest_bit, unsigned
from fastknn.jit.vectors import (
    LANES,
    Lanes,
    any_rows,
    bits,
    full_vector,
    lane_numbers,
    load,
    load_each,
    load_rows,
    maximum,
    min_rows,
    minimum,
    store,
    where,
)
from fastknn.search.grid import CHILD, PARENT, Grid, points_of
from fastknn.search.heaps import replace_root, sort_heap
from fastknn.search.metric import (
    OTHER_SAMPLE,
    POWERS,
    SQUARES,
    Metric,
    bound_by_sum,
    box_distances,
    cell_distances,
    gather_queries,
    pair_distance,
)
from fastknn.search.worklist import (
    BATCH,
    CELLS,
    OPENING,
    STACK,
    WALK_ROOM,
    add_children,
    take_batch,
)

_SHORT_LADDER = 6  # sifting down so few rungs costs less than guessing wrongly whether to
LONG_LADDER = 400


class Job(NamedTuple):
    """A search, and where its answers go, in the queries' grid order."""

    k: int
    distances: Floats  # (m, width): to the nearest width − 1, and then to the k-th
    indices: Integers  # (m, k), or (m, 0) if not wanted
    # For queries from another sample: the cell where each group starts. `distances[:, -1]` then
    # holds a strict upper bound on entry.
    homes: Integers
    visits: Integers  # how many cells each group's walk came to


class _Room(NamedTuple):
    columns: Floats
    ladder: Floats
    pairs: Floats
    labels: Integers
    walk: Integers


@parallel(grain=8)
def search_lanes(
    start: int, stop: int, grid: Grid, queries: Grid, metric: Metric, job: Job, most_levels: int
) -> None:
    """Answer the queries of a range of cells.

    The walk climbs at most `most_levels`. If that stops it early, it gives upper bounds.
    """
    ladder = grid.points.shape[1] * LANES
    pairs = ladder + job.k * LANES
    floats = aligned(pairs + LANES * LANES, np.float64)
    labels, walk = np.empty(job.k * LANES, np.int64), np.empty(WALK_ROOM, np.int32)
    room = _Room(floats, floats[ladder:], floats[pairs:], labels, walk)
    _search(start, stop, grid, queries, metric, job, min(most_levels, len(grid.levels) - 2), room)


@inlined
def _search(
    start: int,
    stop: int,
    grid: Grid,
    queries: Grid,
    metric: Metric,
    job: Job,
    levels: int,
    room: _Room,
) -> None:
    for group in range(start, stop):
        first, end = points_of(queries, group)
        gather_queries(queries, first, room.columns)
        home, bound = group, full_vector(np.inf)
        if metric.theiler == OTHER_SAMPLE:
            for lane in range(end - first):
                room.pairs[lane] = job.distances[first + lane, -1]
            home, bound = job.homes[group], load(room.pairs, 0)
        bound = where(lane_numbers() < end - first, bound, 0.0)  # spare lanes want nothing
        for rung in range(job.k):
            store(room.ladder, rung * LANES, bound)
            store(room.labels, rung * LANES, full_vector(-1))
        job.visits[group] = _walk(grid, queries, first, home, metric, job, levels, room)
        _report(first, end - first, metric, job, room)


@inlined
def _walk(
    grid: Grid,
    queries: Grid,
    first: int,
    home: int,
    metric: Metric,
    job: Job,
    levels: int,
    room: _Room,
) -> int:
    """Visit the home cell, then its siblings, then what is still in reach under its ancestors.

    Returns the number of cells visited.
    """
    walk = room.walk
    walk[CELLS], cells, top = home, 1, STACK
    searched, visits = home, 0
    while True:
        for i in range(unsigned(cells)):
            _visit(grid, queries, first, walk[i], walk[i] == home, metric, job, room)
        visits, cells = visits + cells, 0
        climbing = top == STACK
        if climbing:
            # Until the reach has settled, farther levels would only flood the ladder.
            count = min(BATCH if max(1, job.k // 2) < visits < 64 else 1, levels)
            levels -= count
        else:
            count = take_batch(walk, top)
            top -= count
        if not count:
            return visits
        reach = load_each(room.ladder, (job.k - 1) * LANES, 1)
        for i in range(count):
            node = grid.links[PARENT, unsigned(searched)] if climbing else walk[OPENING + i]
            child = grid.links[CHILD, unsigned(node)]
            near = bits(any_rows(box_distances(grid, node, queries, first, metric)[0] < reach))
            if climbing:
                near &= ~(1 << (searched - child))
                searched = node
            cells, top = add_children(walk, cells, top, near, child, child < grid.cells)


@inlined
def _visit(
    grid: Grid,
    queries: Grid,
    first: int,
    cell: int,
    is_home: bool,
    metric: Metric,
    job: Job,
    room: _Room,
) -> None:
    begin = points_of(grid, cell)[0]
    tile = cell_distances(grid, cell, room.columns, metric)
    if is_home or metric.theiler > 0:
        rows, own = load_each(grid.rows, begin, 1), load(queries.rows, first)
        tile = where((own - metric.theiler <= rows) & (rows <= own + metric.theiler), np.inf, tile)
    reach = load(room.ladder, (job.k - 1) * LANES)
    if metric.norm == POWERS:
        tile = maximum(tile, bound_by_sum(grid, cell, room.columns, metric))
        tile = _measure_pairs(grid, queries, first, begin, metric, tile, reach, room.pairs)
    if job.k > _SHORT_LADDER and not bits(min_rows(tile) < reach):
        return
    if job.k > LONG_LADDER:
        store(room.pairs, 0, tile)
        near = bits(tile < reach)
        while near:
            pair = lowest_bit(near)
            root, row = (job.k - 1) * LANES + (pair & 7), grid.rows[begin + (pair >> 3)]
            if room.pairs[pair] < room.ladder[root]:
                replace_root(room.ladder, room.labels, root, job.k, room.pairs[pair], row)
            near &= near - 1
    elif job.indices.shape[1]:
        rows = load_each(grid.rows, begin, 1)
        for rung in range(job.k):
            at = rung * LANES
            kept, tile, label, rows = sift(load(room.ladder, at), tile, load(room.labels, at), rows)
            store(room.ladder, at, kept)
            store(room.labels, at, label)
    else:
        for rung in range(job.k - 1):
            kept = load(room.ladder, rung * LANES)
            kept, tile, _, _ = sift(kept, tile, kept, tile)
            store(room.ladder, rung * LANES, kept)
        store(room.ladder, (job.k - 1) * LANES, minimum(reach, min_rows(tile)))


@inlined
def _measure_pairs(
    grid: Grid,
    queries: Grid,
    first: int,
    begin: int,
    metric: Metric,
    tile: Lanes,
    reach: Lanes,
    pairs: Floats,
) -> Lanes:
    """Powers are slow, so they replace only those lower bounds in `tile` that are within reach."""
    store(pairs, 0, tile)
    near = bits(tile < reach)
    while near:
        pair = lowest_bit(near)
        i, j = first + (pair & 7), begin + (pair >> 3)
        pairs[pair] = pair_distance(queries.points, i, grid.points, j, metric.p, metric.period)
        near &= near - 1
    return load_rows(pairs, 0)


@inlined
def _report(first: int, count: int, metric: Metric, job: Job, room: _Room) -> None:
    width = job.distances.shape[1]
    for lane in range(count if job.k > LONG_LADDER and width > 1 else 0):
        sort_heap(room.ladder, room.labels, (job.k - 1) * LANES + lane, job.k)
    for column in range(width):
        rung = column if column < width - 1 else job.k - 1
        for lane in range(count):
            distance = room.ladder[unsigned(rung * LANES + lane)]
            distance = np.sqrt(distance) if metric.norm == SQUARES else distance
            job.distances[unsigned(first + lane), column] = distance
    for rung in range(job.indices.shape[1]):
        for lane in range(count):
            job.indices[unsigned(first + lane), rung] = room.labels[unsigned(rung * LANES + lane)]
