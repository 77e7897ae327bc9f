"""How many points of a grid lie in a cube around each of them."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import aligned, just_above, unsigned
from fastknn.jit.vectors import (
    LANES,
    any_rows,
    bits,
    full_tile,
    full_vector,
    load,
    load_each,
    store,
    sum_lanes,
    sum_rows,
    where,
)
from fastknn.search.grid import BEGIN, CHILD, END, Grid, points_of, root_of
from fastknn.search.metric import (
    Metric,
    box_distances,
    cell_distances,
    gather_queries,
    pair_distance,
)
from fastknn.search.worklist import OPENING, STACK, WALK_ROOM, add_children, take_batch


class _Room(NamedTuple):
    columns: Floats
    reach: Floats
    tallies: Integers
    walk: Integers


@parallel(grain=8)
def count_in_grid(
    start: int, stop: int, grid: Grid, metric: Metric, radii: Floats, strict: bool, counts: Integers
) -> None:
    """For a range of cells, the other points within `radii`. Both arrays are in row order."""
    floats = aligned((grid.points.shape[1] + 1) * LANES, np.float64)
    room = _Room(
        floats[LANES:],
        floats,
        aligned((LANES + 1) * LANES, np.int64),
        np.empty(WALK_ROOM, np.int32),
    )
    _count(start, stop, grid, metric, radii, strict, counts, room)


@inlined
def _count(
    start: int,
    stop: int,
    grid: Grid,
    metric: Metric,
    radii: Floats,
    strict: bool,
    counts: Integers,
    room: _Room,
) -> None:
    for group in range(start, stop):
        first, end = points_of(grid, group)
        gather_queries(grid, first, room.columns)
        for lane in range(LANES):
            radius = radii[unsigned(grid.rows[unsigned(first + lane)])]
            room.reach[lane] = (
                0.0 if first + lane >= end else radius if strict else just_above(radius)
            )
        _walk(grid, first, metric, room)
        for lane in range(end - first):
            inside = (
                sum_lanes(load(room.tallies, lane * LANES)) + room.tallies[LANES * LANES + lane]
            )
            counts[unsigned(grid.rows[unsigned(first + lane)])] = inside - (room.reach[lane] > 0)


@inlined
def _walk(grid: Grid, first: int, metric: Metric, room: _Room) -> None:
    """Count a box whole unless it crosses the surface of one of the eight cubes."""
    walk = room.walk
    walk[STACK], top = root_of(grid), STACK + 1
    in_boxes, in_cells = full_tile(0), full_vector(0)
    while top > STACK:
        count = take_batch(walk, top)
        cells, top = 0, top - count
        for i in range(count):
            node = walk[OPENING + i]
            child = grid.links[CHILD, unsigned(node)]
            nearest, farthest = box_distances(grid, node, grid, first, metric)
            reach = load_each(room.reach, 0, 1)
            inside = (nearest < reach) & (farthest < reach)
            crossing = any_rows((nearest < reach) & ~inside)
            nodes = grid.links.shape[1]
            sizes = load(grid.links, END * nodes + child) - load(grid.links, BEGIN * nodes + child)
            in_boxes = where(inside & ~crossing, in_boxes + sizes, in_boxes)
            cells, top = add_children(walk, cells, top, bits(crossing), child, child < grid.cells)
        for i in range(cells):
            near = cell_distances(grid, walk[i], room.columns, metric) < load(room.reach, 0)
            in_cells = in_cells + sum_rows(where(near, 1, 0))
    store(room.tallies, 0, in_boxes)
    store(room.tallies, LANES * LANES, in_cells)


@parallel(grain=512)
def discount_window(
    start: int, stop: int, x: Floats, metric: Metric, radii: Floats, strict: bool, counts: Integers
) -> None:
    """Take the rows within the Theiler window out of the counts again."""
    for i in range(start, stop):
        reach = radii[i] if strict else just_above(radii[i])
        for j in range(max(i - metric.theiler, 0), min(i + metric.theiler + 1, len(x))):
            counts[i] -= j != i and pair_distance(x, i, x, j, np.inf, metric.period) < reach
