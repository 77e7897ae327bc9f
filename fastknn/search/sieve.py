"""Nearest neighbours in many dimensions: slab bitmaps sieve the points, and survivors are measured.

A block of queries meets one block of points at a time, so that its bitmaps stay in the cache. Each
stage fills a list for the next, since branching on single queries would mostly be mispredicted.
"""

from typing import Any, NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import aligned, choose, just_above, lowest_bit, unsigned
from fastknn.jit.vectors import (
    HALF,
    LANES,
    bits,
    full_half,
    full_vector,
    lane_numbers,
    load,
    load_half,
    max_lane,
    maximum,
    min_lane,
    minimum,
    sqrt,
    store,
    where,
)
from fastknn.search.grid import BLOCK_LEVEL, CHILD, HIGH, LOW, PARENT, Grid, points_of, root_of
from fastknn.search.jobs import Job, Shortlists, clear, insert, new_shortlists, report
from fastknn.search.metric import OTHER_SAMPLE, SQUARES, Metric, squared_distances
from fastknn.search.slabs import BLOCK, Slabs, bitmaps_at, find_slabs, on_scale, slab_at
from fastknn.search.worklist import WALK_ROOM, append

_ENDS = 2 * BLOCK + 16  # a little more than a power of two, which would crowd one set of the cache
_COLUMN = BLOCK + 8


class _Room(NamedTuple):
    columns: Floats  # (d, BLOCK): the queries
    reach: Floats  # (BLOCK,): each one's k-th distance so far
    # (4, d): the lowest and highest end of any cube; the lowest high end, and the highest low end
    hull: Floats
    faces: Floats
    face_axes: Integers
    lists: Shortlists
    ends: Any  # (d, groups, 2, 8): the slabs in which the listed groups' cubes begin and end
    words: Integers  # (BLOCK, 8): the survivors of each query that is alive
    groups: Integers  # the first query of each eight of which any reaches the block
    alive: Integers  # those that do, as places in that list of groups
    pending: Integers  # the words that are not yet empty
    pairs: Integers  # a query above, a point of the block in the low nine bits
    distances: Floats
    stack: Integers


@parallel(grain=1)
def sieve_blocks(
    start: int, stop: int, grid: Grid, slabs: Slabs, queries: Grid, metric: Metric, job: Job
) -> None:
    """Answer a range of blocks of queries, given upper bounds in `job.distances[:, -1]`."""
    d = grid.points.shape[1]
    room = _Room(
        aligned(d * _COLUMN, np.float64),
        aligned(BLOCK, np.float64),
        np.empty((4, d)),
        np.empty(2 * d + 1),
        np.empty(2 * d + 1, np.int32),
        new_shortlists(BLOCK, job),
        aligned(d * _ENDS // 2, np.float64).view(np.float32),
        aligned((BLOCK + 1) * LANES, np.int64),
        np.empty(BLOCK // LANES + 1, np.int32),
        np.empty(BLOCK + LANES, np.int32),
        np.empty((BLOCK + 1) * LANES, np.int32),
        np.empty(BLOCK * LANES, np.int32),
        np.empty(BLOCK * LANES),
        np.empty(WALK_ROOM, np.int32),
    )
    for block in range(start, stop):
        _answer_block(grid, slabs, queries, queries.levels[BLOCK_LEVEL] + block, metric, job, room)


@inlined
def _answer_block(
    grid: Grid, slabs: Slabs, queries: Grid, home: int, metric: Metric, job: Job, room: _Room
) -> None:
    first, end = points_of(queries, home)
    count, theiler = end - first, metric.theiler
    _take_queries(queries, first, end, job, room)
    if theiler == OTHER_SAMPLE:
        cell = job.homes[queries.links[CHILD, queries.links[CHILD, home]]]
        home = grid.links[PARENT, grid.links[PARENT, cell]]

    room.stack[0], top, searched = home, 1, home
    while top or searched != root_of(grid):
        if top == 0 or room.stack[top - 1] == home:
            _enclose(grid.points.shape[1], count, room)
        if top:
            top -= 1
            node, skipped = room.stack[top], 0
        else:
            node = grid.links[PARENT, searched]
            searched, skipped = node, 1 << (searched - grid.links[CHILD, node])
        if node >= grid.levels[BLOCK_LEVEL + 1]:
            near = _children_in_reach(grid, node, room.hull) & ~skipped
            top = append(room.stack, top, near, grid.links[CHILD, node])
        else:
            block = node - grid.levels[BLOCK_LEVEL]
            alive = _aim(grid, slabs, node, block, count, room)
            pending = _sieve(slabs, block, alive, room)
            begin = points_of(grid, node)[0]
            while pending:
                pairs, pending = pending, _draw_pairs(pending, room)
                pairs = _measure(
                    grid.points[begin:], queries.points[first:], pairs, metric.norm, room
                )
                _offer(grid.rows[begin:], queries.rows[first:], pairs, theiler, job, room)

    for q in range(count):
        report(room.lists, q, job, first + q)


@inlined
def _take_queries(queries: Grid, first: int, end: int, job: Job, room: _Room) -> None:
    """Fill each list with a value just above its bound, so the neighbours are all found anew."""
    for q in range(BLOCK):
        i = unsigned(min(first + q, end - 1))
        for axis in range(queries.points.shape[1]):
            room.columns[unsigned(axis * _COLUMN + q)] = queries.points[i, axis]
        room.reach[q] = just_above(job.distances[i, -1]) if first + q < end else 0.0
        clear(room.lists, q, room.reach[q])


@inlined
def _enclose(d: int, count: int, room: _Room) -> None:
    """Fit the hull to the reach that is left."""
    for axis in range(d):
        down = up = highest = full_vector(-np.inf)
        lowest = full_vector(np.inf)
        for q in range(0, count, LANES):
            value, reach = load(room.columns, axis * _COLUMN + q), load(room.reach, q)
            lowest, highest = minimum(lowest, value + reach), maximum(highest, value - reach)
            reach = where(reach == 0.0, -np.inf, reach)
            down, up = maximum(down, reach - value), maximum(up, reach + value)
        room.hull[0, axis], room.hull[1, axis] = -max_lane(down), max_lane(up)
        room.hull[2, axis], room.hull[3, axis] = min_lane(lowest), max_lane(highest)


@inlined
def _children_in_reach(grid: Grid, node: int, hull: Floats) -> int:
    d = grid.points.shape[1]
    at = (node - grid.cells) * 2 * d * LANES
    near = (1 << (grid.links[CHILD, node + 1] - grid.links[CHILD, node])) - 1
    for axis in range(d):
        near &= bits(load(grid.boxes, at + axis * LANES) <= hull[1, axis])
        near &= bits(hull[0, axis] <= load(grid.boxes, at + (d + axis) * LANES))
    return near


@inlined
def _list_faces(grid: Grid, node: int, room: _Room) -> tuple[int, int]:
    """List the low and then the high faces of a block's box that some cube may fall short of."""
    parent, count, ends = grid.links[PARENT, node], 0, (0, 0)
    at, lane = unsigned(parent - grid.cells), unsigned(node - grid.links[CHILD, parent])
    for side in LOW, HIGH:
        for axis in range(grid.points.shape[1] if node != root_of(grid) else 0):
            face, limit = grid.boxes[at, side, axis, lane], room.hull[2 + side, axis]
            room.faces[count], room.face_axes[count] = face, axis
            count += face >= limit if side == LOW else face <= limit
        ends = ends[1], count
    return ends


@inlined
def _aim(grid: Grid, slabs: Slabs, node: int, block: int, count: int, room: _Room) -> int:
    """List the queries whose cubes reach the block, and find the slabs where those cubes end."""
    d, (low_faces, faces) = grid.points.shape[1], _list_faces(grid, node, room)
    groups = alive = 0
    for first in range(0, count, HALF * LANES):
        gap = full_half(0.0)
        for i in range(unsigned(low_faces)):
            values = load_half(room.columns, room.face_axes[i] * _COLUMN + first)
            gap = maximum(gap, room.faces[i] - values)
        for i in range(unsigned(low_faces), unsigned(faces)):
            values = load_half(room.columns, room.face_axes[i] * _COLUMN + first)
            gap = maximum(gap, values - room.faces[i])
        near = bits(gap < load_half(room.reach, first))
        for group in range(HALF if near else 0):
            lanes = near >> group * LANES & 255
            alive = append(room.alive, alive, lanes, groups * LANES)
            room.groups[unsigned(groups)] = first + group * LANES
            groups += lanes != 0
    for axis in range(d):
        for group in range(groups):
            q, at = room.groups[group], axis * _ENDS + 2 * group * LANES
            value, reach = load(room.columns, axis * _COLUMN + q), load(room.reach, q)
            store(room.ends, at, on_scale(slabs, block, axis, value - reach))
            store(room.ends, at + LANES, on_scale(slabs, block, axis, value + reach))
    for axis in range(d):
        find_slabs(slabs, block, axis, room.ends, axis * _ENDS, axis * _ENDS + 2 * groups * LANES)
    return alive


@inlined
def _sieve(slabs: Slabs, block: int, alive: int, room: _Room) -> int:
    """Intersect each query's slabs. `room.alive` is left with their places in the block."""
    d = slabs.origins.shape[1]
    for i in range(alive):
        group, lane = room.alive[i] >> 3, room.alive[i] & 7
        inside = full_vector(-1)
        for axis in range(d):
            at, ends = bitmaps_at(slabs, block, axis), axis * _ENDS + 2 * group * LANES + lane
            before = load(slabs.bitmaps, at + slab_at(room.ends, ends))
            through = load(slabs.bitmaps, at + slab_at(room.ends, ends + LANES) + LANES)
            inside = inside & through & ~before
        store(room.words, i * LANES, inside)
        room.alive[i] = room.groups[unsigned(group)] + lane
    pending = 0
    for i in range(alive):
        occupied = bits(~(load(room.words, i * LANES) == 0))
        pending = append(room.pending, pending, occupied, i * LANES)
    return pending


@inlined
def _draw_pairs(pending: int, room: _Room) -> int:
    """Take one survivor from each pending word, and return how many words are not yet empty."""
    left = 0
    for item in range(pending):
        at = room.pending[item]
        word = room.words[unsigned(at)]
        room.pairs[item] = room.alive[unsigned(at >> 3)] << 9 | (at & 7) << 6 | lowest_bit(word)
        room.words[unsigned(at)], room.pending[unsigned(left)] = word & (word - 1), at
        left += word & (word - 1) != 0
    return left


@inlined
def _measure(points: Floats, asking: Floats, pairs: int, norm: int, room: _Room) -> int:
    """Keep the pairs that are nearer than their query's k-th so far, and return how many."""
    d = points.shape[1]
    if norm == SQUARES:
        for item in range(0, pairs, LANES):
            some = where(lane_numbers() < pairs - item, load(room.pairs, item), 0)
            store(
                room.distances, item, sqrt(squared_distances(asking, some >> 9, points, some & 511))
            )
    else:
        whole = (d - 1) & -LANES
        in_last = lane_numbers() < d - whole
        for item in range(pairs):
            i, j = (room.pairs[item] >> 9) * d, (room.pairs[item] & 511) * d
            steps = where(in_last, abs(load(asking, i + whole) - load(points, j + whole)), 0.0)
            axis = 0
            while axis < whole:
                steps = maximum(steps, abs(load(asking, i + axis) - load(points, j + axis)))
                axis += LANES
            room.distances[item] = max_lane(steps)
    nearer = 0
    for item in range(pairs):
        pair, distance = room.pairs[item], room.distances[item]
        room.pairs[unsigned(nearer)], room.distances[unsigned(nearer)] = pair, distance
        nearer += distance < room.reach[unsigned(pair >> 9)]
    return nearer


@inlined
def _offer(
    rows: Integers, asking: Integers, pairs: int, theiler: int, job: Job, room: _Room
) -> None:
    for item in range(pairs):
        q, row = room.pairs[item] >> 9, rows[room.pairs[item] & 511]
        distance = choose(abs(row - asking[unsigned(q)]) <= theiler, np.inf, room.distances[item])
        insert(room.lists, q, distance, row)
        room.reach[unsigned(q)] = room.lists.values[unsigned(q), unsigned(job.k - 1)]
