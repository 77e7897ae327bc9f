"""How many points of a grid lie in a cube around each query."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import aligned, just_above, unsigned
from fastknn.jit.vectors import (
    HALF,
    LANES,
    Lanes,
    any_rows,
    bits,
    full_half,
    full_tile,
    full_vector,
    load,
    load_each,
    load_half,
    maximum,
    minimum,
    store,
    sum_lanes,
    sum_rows,
    where,
)
from fastknn.search.grid import BEGIN, CHILD, END, Grid, points_of, root_of
from fastknn.search.metric import (
    OTHER_SAMPLE,
    Metric,
    gather_queries,
    pair_distance,
    steps_between,
    steps_to_boxes,
    zero_totals,
)
from fastknn.search.worklist import OPENING, STACK, WALK_ROOM, add_children, take_batch


class _Room(NamedTuple):
    columns: Floats
    reach: Floats
    tallies: Integers
    walk: Integers


@parallel(grain=8)
def count_in_grid(
    start: int,
    stop: int,
    grid: Grid,
    queries: Grid,
    metric: Metric,
    radii: Floats,
    strict: bool,
    counts: Integers,
) -> None:
    """For a range of the queries' cells, the points within `radii`. Both are in row order."""
    floats = aligned((grid.points.shape[1] + 1) * LANES, np.float64)
    tallies = aligned((LANES + 1) * LANES, np.int64)
    room = _Room(floats[LANES:], floats, tallies, np.empty(WALK_ROOM, np.int32))
    _count(start, stop, grid, queries, metric, radii, strict, counts, room)


@inlined
def _count(
    start: int,
    stop: int,
    grid: Grid,
    queries: Grid,
    metric: Metric,
    radii: Floats,
    strict: bool,
    counts: Integers,
    room: _Room,
) -> None:
    for group in range(start, stop):
        first, end = points_of(queries, group)
        gather_queries(queries, first, room.columns)
        for lane in range(LANES):
            radius = radii[unsigned(queries.rows[unsigned(first + lane)])]
            room.reach[lane] = (
                0.0 if first + lane >= end else radius if strict else just_above(radius)
            )
        store(room.tallies, 0, full_tile(0))
        if len(metric.period):
            store(room.tallies, LANES * LANES, _walk(grid, metric.period, True, room))
        else:
            store(room.tallies, LANES * LANES, _walk(grid, metric.period, False, room))
        for lane in range(end - first):
            inside = (
                sum_lanes(load(room.tallies, lane * LANES)) + room.tallies[LANES * LANES + lane]
            )
            itself = metric.theiler != OTHER_SAMPLE and room.reach[lane] > 0
            counts[unsigned(queries.rows[unsigned(first + lane)])] = inside - itself


@inlined
def _walk(grid: Grid, period: Floats, wraps: bool, room: _Room) -> Lanes:
    """Tally a box whole unless it crosses the surface of a cube. Returns the counts in the rest."""
    walk, nodes = room.walk, grid.links.shape[1]
    walk[STACK], top, in_cells = root_of(grid), STACK + 1, full_vector(0)
    while top > STACK:
        count = take_batch(walk, top)
        cells, top = 0, top - count
        for i in range(count):
            node = walk[OPENING + i]
            child = grid.links[CHILD, unsigned(node)]
            in_first, crossing = _relate(grid, node, 0, period, wraps, room)
            in_second, crossing_too = _relate(grid, node, HALF, period, wraps, room)
            crossing = crossing | crossing_too
            sizes = load(grid.links, END * nodes + child) - load(grid.links, BEGIN * nodes + child)
            sizes, at = where(crossing, 0, sizes), HALF * LANES
            store(room.tallies, 0, load_half(room.tallies, 0) + where(in_first, sizes, 0))
            store(room.tallies, at, load_half(room.tallies, at) + where(in_second, sizes, 0))
            cells, top = add_children(walk, cells, top, bits(crossing), child, child < grid.cells)
        for i in range(cells):
            begin, end = points_of(grid, walk[i])
            for first in range(begin, begin + LANES, HALF):
                near = _to_points(grid, first, end, period, wraps, room) < load(room.reach, 0)
                in_cells = in_cells + sum_rows(where(near, 1, 0))
    return in_cells


@inlined
def _relate(
    grid: Grid, node: int, lane: int, period: Floats, wraps: bool, room: _Room
) -> tuple[Lanes, Lanes]:
    """Which children, a lane each, lie inside each of four cubes; and which cross any of them."""
    nearest = behind = full_half(0.0)
    for axis in range(grid.points.shape[1]):
        asking = load_each(room.columns, axis * LANES + lane, 1)
        steps, back = steps_to_boxes(grid, node, asking, axis, period, wraps)
        nearest, behind = maximum(nearest, steps), minimum(behind, back)
    reach = load_each(room.reach, lane, 1)
    inside = (nearest < reach) & (abs(behind) < reach)
    return inside, any_rows((nearest < reach) & ~inside)


@inlined
def _to_points(grid: Grid, first: int, end: int, period: Floats, wraps: bool, room: _Room) -> Lanes:
    d, total = grid.points.shape[1], zero_totals(end - first)
    for axis in range(d):
        values = load_each(grid.points, first * d + axis, d)
        total = maximum(
            total, steps_between(load(room.columns, axis * LANES), values, axis, period, wraps)
        )
    return total


@parallel(grain=512)
def discount_window(
    start: int, stop: int, x: Floats, metric: Metric, radii: Floats, strict: bool, counts: Integers
) -> None:
    """Take the rows within the Theiler window out of the counts again."""
    for i in range(start, stop):
        reach = radii[i] if strict else just_above(radii[i])
        for j in range(max(i - metric.theiler, 0), min(i + metric.theiler + 1, len(x))):
            counts[i] -= j != i and pair_distance(x, i, x, j, np.inf, metric.period) < reach
