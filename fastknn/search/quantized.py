"""Nearest neighbours for the 64 queries of a twig, which share one walk in 16-bit arithmetic.

They gather `candidates`: first by `seeding`, and then by `visiting` the twigs whose boxes they
reach, which is tested for all of them at once. `settling` then finds the exact answers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Integers, inlined, portable
from fastknn.jit.memory import load, load_at, store
from fastknn.jit.reductions import bits, max_lane, max_rows
from fastknn.jit.scalars import bit_count, keep_rolled, prefetch, unsigned
from fastknn.jit.shorts import SHORTS, short_at
from fastknn.jit.vectors import HALF, LANES, ROUNDED, full_vector, maximum, where
from fastknn.search.candidates import Candidates, begin_lanes, blurred, new_candidates, sift
from fastknn.search.frames import (
    BOTH_HALVES,
    CODES,
    Frame,
    add_to_keys,
    distance_bound,
    encode,
    encode_twig,
    fit_frame,
    longest_steps,
)
from fastknn.search.grid import (
    BEGIN,
    BLOCK_LEVEL,
    CHILD,
    END,
    PARENT,
    TWIG,
    Grid,
    as_column,
    children_mask,
    points_of,
    root_of,
)
from fastknn.search.jobs import Job
from fastknn.search.metric import LARGEST, OTHER_SAMPLE, SQUARES, Metric
from fastknn.search.seeding import sow_seeds, strike_seeds, surroundings
from fastknn.search.settling import Settling, list_pairs, new_settling, settle
from fastknn.search.visiting import MOST_VISITS, TWIGS_AT_ONCE, Visits, new_visits, visit_twigs
from fastknn.search.worklist import BATCH, OPENING, STACK, WALK_ROOM, append, take_batch

UNRESOLVED = -2  # the keys cannot tell the neighbours apart: among ties, or beside far outliers
_BOXES = BATCH * LANES  # that are opened at once


class Room(NamedTuple):
    centre: NDArray[np.float32]
    window: Integers  # the least and greatest code in any query's reach, on each axis
    ends: Integers  # the codes of the boxes that are being opened
    boxes: Integers  # where the ends of each box in the window begin
    nodes: Integers  # and whose box it is
    walk: Integers
    visitors: Integers  # for each listed twig, a bit for each query that reaches it
    visiting: Visits
    found: Candidates
    settling: Settling


@portable
def new_room(d: int, job: Job) -> Room:
    rows, listed = 2 * MOST_VISITS + 24 * job.k, _BOXES + LANES
    lists = np.empty(2 * listed + WALK_ROOM + 2 * d * (1 + _BOXES), np.int32)
    return Room(
        np.empty(d, np.float32),
        lists[2 * listed + WALK_ROOM :],
        lists[2 * listed + WALK_ROOM + 2 * d :],
        lists,
        lists[listed:],
        lists[2 * listed :],
        np.empty(listed, np.int64),
        new_visits(d),
        new_candidates(job.k, rows),
        new_settling(rows, job),
    )


@inlined
def answer_twig(
    grid: Grid, queries: Grid, twig: int, metric: Metric, job: Job, most_visits: int, room: Room
) -> int:
    """Returns its visits, or `UNRESOLVED`. Past the most, it only bounds the k-th."""
    (first, end), home, d = points_of(queries, twig), twig, len(room.centre)
    if metric.theiler == OTHER_SAMPLE:
        middle = (queries.links[CHILD, twig] + queries.links[CHILD, twig + 1]) // 2
        home = grid.links[PARENT, job.homes[middle]]
    around, seeding = surroundings(grid, home, 3 * (job.k + max(metric.theiler, 0)))
    begin = grid.links[BEGIN, seeding[0]]
    seeds = begin, grid.links[END, seeding[1] - 1] - begin
    frame = fit_frame(grid, around, queries, twig, metric.norm, room.centre)
    if not frame.scale or seeds[1] + MOST_VISITS > room.found.rows:
        return UNRESOLVED
    for at in range(first * d, end * d, LANES):
        prefetch(queries.points, at)
    columns, codes = room.visiting.columns, room.visiting.codes
    encode_twig(queries, twig, frame, columns, 0)
    begin_lanes(room.found, end - first, seeds[1], frame)
    if metric.norm == SQUARES:
        sow_seeds(grid, seeding, frame, SQUARES, columns, codes, room.found)
    else:
        sow_seeds(grid, seeding, frame, LARGEST, columns, codes, room.found)
    if metric.theiler != OTHER_SAMPLE:
        strike_seeds(grid, first, end, seeds, metric.theiler, room.found, room.visitors)
    visits = _walk(grid, first, home, seeding, frame, metric, most_visits, room)
    if visits > most_visits:
        for lane in range(end - first):
            key = short_at(room.found.reach, lane) - 1 - frame.margin
            job.distances[first + lane, -1] = distance_bound(grid, frame, metric.norm, key)
        return visits
    for at in range(first, end if visits >= 0 else 0, SHORTS):
        half, width = int(at > first), job.distances.shape[1]
        pairs = list_pairs(grid.points, room.found, half, seeds, frame.margin, width, room.settling)
        if pairs < 0:
            return UNRESOLVED
        settle(grid, queries, at, min(at + SHORTS, end), pairs, metric.norm, job, room.settling)
    return visits


@inlined
def _walk(
    grid: Grid,
    first: int,
    home: int,
    seeding: tuple[int, int],
    frame: Frame,
    metric: Metric,
    most_visits: int,
    room: Room,
) -> int:
    """Visit what is in reach under each ancestor of the home twig."""
    searched, top, rows, visits, twig, twigs = home, STACK, 0, 0, 0, 0
    while True:
        rows = sift(room.found, rows, frame)
        if visits <= most_visits and bit_count(blurred(room.found, frame)) > TWIG // 4:
            return UNRESOLVED
        if twig == twigs and visits <= most_visits:
            _fit_window(metric.norm, room)
            twig = twigs = 0
            while not twigs:
                if top == STACK and searched == root_of(grid):
                    return visits
                # Until the reach has settled, farther levels would list too much.
                levels = 1 if searched == home or visits > 16 * TWIG else BATCH
                boxes, top, searched = _open(grid, top, searched, levels, seeding, frame, room)
                if metric.norm == SQUARES:
                    twigs, top = _choose(grid, boxes, SQUARES, top, room)
                else:
                    twigs, top = _choose(grid, boxes, LARGEST, top, room)
            for i in range(unsigned(twigs)):
                keep_rolled()
                visits += bit_count(room.visitors[i])
        if visits > most_visits:
            return visits
        count = min(twigs - twig, TWIGS_AT_ONCE)
        if rows + count * TWIG + HALF > room.found.rows:
            return UNRESOLVED
        listed, visitors = room.walk[twig : twig + count], room.visitors[twig:]
        visit_twigs(grid, listed, visitors, first, frame, metric, room.found, room.visiting)
        twig += count


@inlined
def _fit_window(norm: int, room: Room) -> None:
    reach = load_at(room.found.reach, 0, BOTH_HALVES)
    steps = longest_steps(norm, reach)
    for axis in range(len(room.centre)):
        keep_rolled()
        codes = load_at(room.visiting.columns, axis * CODES, BOTH_HALVES)
        down, up = where(reach < 0, 0, steps - codes), where(reach < 0, 0, steps + codes)
        room.window[unsigned(2 * axis)] = ROUNDED - max_lane(max_rows(down))
        room.window[unsigned(2 * axis + 1)] = ROUNDED + max_lane(max_rows(up))


@inlined
def _open(
    grid: Grid,
    top: int,
    searched: int,
    levels: int,
    seeding: tuple[int, int],
    frame: Frame,
    room: Room,
) -> tuple[int, int, int]:
    """Open nodes from the stack, or else some `levels` above the one that has been `searched`.

    Returns how many boxes meet the window, the new top of the stack, and the node under way.
    """
    climbing, boxes = top == STACK, 0
    opening = levels if climbing else take_batch(room.walk, top)
    for i in range(opening):
        node = grid.links[PARENT, unsigned(searched)] if climbing else room.walk[OPENING + i]
        child, at = grid.links[CHILD, unsigned(node)], 2 * i * len(room.centre) * LANES
        start, stop = min(max(seeding[0] - child, 0), LANES), min(max(seeding[1] - child, 0), LANES)
        near = _children_in_window(grid, node, frame, at, room) & ~((1 << stop) - (1 << start))
        if climbing:
            near &= ~(1 << (searched - child))
            searched = node
        append(room.boxes, boxes, near, at)
        boxes = append(room.nodes, boxes, near, child)
        if node == root_of(grid):
            break
    return boxes, top if climbing else top - opening, searched


@inlined
def _children_in_window(grid: Grid, node: int, frame: Frame, to: int, room: Room) -> int:
    """It leaves the codes of their boxes in `room.ends[to:]`."""
    d, near = len(room.centre), full_vector(0) == 0
    at = (node - grid.cells) * 2 * d * LANES
    for axis in range(d):
        keep_rolled()
        low, high = axis * LANES, (d + axis) * LANES
        lows = encode(frame, axis, as_column(grid, axis, load(grid.boxes, at + low)))
        highs = encode(frame, axis, as_column(grid, axis, load(grid.boxes, at + high)))
        store(room.ends, to + low, lows)
        store(room.ends, to + high, highs)
        near = near & (lows <= room.window[unsigned(2 * axis + 1)])
        near = near & (room.window[unsigned(2 * axis)] <= highs)
    return bits(near) & children_mask(grid, node)


@inlined
def _choose(grid: Grid, boxes: int, norm: int, top: int, room: Room) -> tuple[int, int]:
    """List the boxes that some query reaches. Returns the ends of the twigs and of the stack."""
    d, twigs, reach = len(room.centre), 0, load_at(room.found.reach, 0, BOTH_HALVES)
    for box in range(unsigned(boxes)):
        keep_rolled()
        keys, at = reach - reach, room.boxes[box]
        for axis in range(d):
            keep_rolled()
            codes = load_at(room.visiting.columns, axis * CODES, BOTH_HALVES)
            low, high = unsigned(at + axis * LANES), unsigned(at + (d + axis) * LANES)
            steps = maximum(room.ends[low] - codes, codes - room.ends[high])
            if norm == SQUARES:
                keys = add_to_keys(norm, keys, maximum(steps, 0))
            else:
                keys = maximum(keys, steps)
        node = room.walk[unsigned(twigs)] = room.walk[unsigned(top)] = room.nodes[box]
        visitors = room.visitors[unsigned(twigs)] = bits(keys < reach)
        twigs += (visitors != 0) & (node < grid.levels[BLOCK_LEVEL])
        top += (visitors != 0) & (node >= grid.levels[BLOCK_LEVEL])
    return twigs, top
