"""How many points of a grid lie in a cube around each query."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.memory import load, load_each, store
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import bits, sum_lanes, sum_rows
from fastknn.jit.scalars import aligned, just_above, unsigned
from fastknn.jit.vectors import HALF, LANES, Lanes, full_tile, full_vector, maximum, minimum, where
from fastknn.search.grid import BEGIN, CHILD, END, Grid, points_of, root_of, with_dimension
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
    inside: Integers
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
    tallies = aligned((2 * LANES + 1) * LANES, np.int64)
    room = _Room(
        floats[LANES:], floats, tallies, tallies[-LANES * LANES :], np.empty(WALK_ROOM, np.int32)
    )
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
            in_cells = _walk(grid, metric.period, True, room)
        elif grid.points.shape[1] == 2:
            in_cells = _walk(with_dimension(grid, 2), metric.period, False, room)
        elif grid.points.shape[1] == 3:
            in_cells = _walk(with_dimension(grid, 3), metric.period, False, room)
        else:
            in_cells = _walk(grid, metric.period, False, room)
        store(room.tallies, LANES * LANES, in_cells)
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
            crossing = _relate(grid, node, period, wraps, room)
            sizes = load(grid.links, END * nodes + child) - load(grid.links, BEGIN * nodes + child)
            sizes = where(crossing, 0, sizes)
            for at in range(0, LANES * LANES, LANES):
                store(room.tallies, at, load(room.tallies, at) + (load(room.inside, at) & sizes))
            cells, top = add_children(walk, cells, top, bits(crossing), child, child < grid.cells)
        for i in range(cells):
            begin, end = points_of(grid, walk[i])
            for first in range(begin, begin + LANES, HALF):
                near = _to_points(grid, first, end, period, wraps, room) < load(room.reach, 0)
                in_cells = in_cells + sum_rows(where(near, 1, 0))
    return in_cells


@inlined
def _relate(grid: Grid, node: int, period: Floats, wraps: bool, room: _Room) -> Lanes:
    """Which children, a lane each, cross the surface of any cube. Notes which lie inside each."""
    crossing = full_vector(0)  # masks are kept as −1 and 0, which AVX2 need not pack
    for cube in range(LANES):
        nearest = behind = full_vector(0.0)
        for axis in range(grid.points.shape[1]):
            centre = room.columns[unsigned(axis * LANES + cube)]
            steps, back = steps_to_boxes(grid, node, centre, axis, period, wraps)
            nearest, behind = maximum(nearest, steps), minimum(behind, back)
        inside = where(maximum(nearest, abs(behind)) < room.reach[cube], -1, full_vector(0))
        store(room.inside, cube * LANES, inside)
        crossing = crossing | where(nearest < room.reach[cube], ~inside, 0)
    return crossing < 0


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
