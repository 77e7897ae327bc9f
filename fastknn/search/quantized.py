"""Nearest neighbours for the 64 queries of a twig, which share one walk in 16-bit arithmetic.

A twig's box is tested against all the queries at once. Each query that reaches it then meets all
its points at once, and keeps those in reach as `candidates`, from which `settling` picks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Integers, inlined, portable
from fastknn.jit.scalars import aligned, bit_count, keep_rolled, lowest_bit, prefetch, unsigned
from fastknn.jit.shorts import SHORTS, Shorts, load_each_short, short_at
from fastknn.jit.vectors import (
    HALF,
    LANES,
    ROUNDED,
    bits,
    full_vector,
    load,
    load_at,
    max_lane,
    max_rows,
    maximum,
    store,
    where,
)
from fastknn.search.candidates import (
    Candidates,
    add_keys,
    begin_lanes,
    blurred,
    new_candidates,
    row_at,
    sift,
    strike,
)
from fastknn.search.frames import (
    CODES,
    Frame,
    add_to_keys,
    distance_bound,
    encode,
    encode_twig,
    first_keys,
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
from fastknn.search.settling import Settling, list_pairs, new_settling, settle
from fastknn.search.worklist import (
    BATCH,
    OPENING,
    STACK,
    WALK_ROOM,
    append,
    append_word,
    take_batch,
)

UNRESOLVED = -1  # the keys cannot tell the neighbours apart: among ties, or beside far outliers
TOO_FINE = -2  # not even float32 can
_BOXES = BATCH * LANES  # that are opened at once
_TWIGS = 8  # that are visited at once
_VISITS = _TWIGS * TWIG
_BOTH_HALVES = 0, LANES


class Room(NamedTuple):
    centre: NDArray[np.float32]
    columns: Shorts  # the queries' codes
    codes: Shorts  # those of the twigs that are being visited
    window: Integers  # the least and greatest code in any query's reach, on each axis
    ends: Integers  # the codes of the boxes that are being opened
    boxes: Integers  # where the ends of each box in the window begin
    nodes: Integers  # and whose box it is
    walk: Integers
    visitors: Integers  # for each listed twig, a bit for each query that reaches it
    visits: Integers  # a twig above, and a query in the low six bits
    finders: Integers  # those that found anything
    keys: Shorts  # for each of them, the keys of all the twig's points
    finds: Integers  # and a bit for each of them that is in reach
    found: Candidates
    settling: Settling


@portable
def new_room(d: int, job: Job) -> Room:
    rows = 2 * _VISITS + 24 * job.k
    shorts = aligned((d + d * _TWIGS + _VISITS) * CODES, np.uint64)
    return Room(
        np.empty(d, np.float32),
        shorts,
        shorts[d * CODES :],
        np.empty(2 * d, np.int32),
        np.empty(2 * d * _BOXES, np.int32),
        np.empty(_BOXES + LANES, np.int32),
        np.empty(_BOXES + LANES, np.int32),
        np.empty(WALK_ROOM, np.int32),
        np.empty(_BOXES + 1, np.int64),
        np.empty(_VISITS + LANES, np.int32),
        np.empty(_VISITS + LANES, np.int32),
        shorts[(d + d * _TWIGS) * CODES :],
        np.empty(_VISITS + LANES, np.int64),
        new_candidates(job.k, rows),
        new_settling(rows, job),
    )


@inlined
def answer_twig(
    grid: Grid, queries: Grid, twig: int, metric: Metric, job: Job, most_visits: int, room: Room
) -> int:
    """Returns the visits of queries to twigs. Past the most, it gives only bounds on the k-th.

    Or it gives up, and returns one of the two reasons.
    """
    (first, end), home, d = points_of(queries, twig), twig, len(room.centre)
    if metric.theiler == OTHER_SAMPLE:
        middle = (queries.links[CHILD, twig] + queries.links[CHILD, twig + 1]) // 2
        home = grid.links[PARENT, job.homes[middle]]
    around, seeding = _surroundings(grid, home, job.k + 2 * max(metric.theiler, 0))
    begin = grid.links[BEGIN, seeding[0]]
    seeds = begin, grid.links[END, seeding[1] - 1] - begin
    frame = fit_frame(grid, around, queries, twig, metric.norm, room.centre)
    if not frame.scale or seeds[1] + _VISITS > room.found.rows:
        return UNRESOLVED if frame.scale else TOO_FINE
    for at in range(first * d, end * d, LANES):
        prefetch(queries.points, at)
    encode_twig(queries, twig, frame, room.columns, 0)
    begin_lanes(room.found, end - first, seeds[1], frame)
    if metric.norm == SQUARES:
        _seed(grid, seeding, frame, SQUARES, room)
    else:
        _seed(grid, seeding, frame, LARGEST, room)
    if metric.theiler != OTHER_SAMPLE:
        _strike_seeds(grid, first, end, seeds, metric.theiler, room.found)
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
def _surroundings(grid: Grid, home: int, needed: int) -> tuple[int, tuple[int, int]]:
    """A node over the home twig with well over the `needed` points, and its twigs for seeds."""
    around, span = home, 1
    while (
        around != root_of(grid)
        and grid.links[END, around] - grid.links[BEGIN, around] <= 3 * needed
    ):
        around = grid.links[PARENT, around]
    first, end = around, around + 1
    while first >= grid.levels[BLOCK_LEVEL]:
        first, end = grid.links[CHILD, first], grid.links[CHILD, end]
    while span * TWIG < 3 * needed:
        span *= 2
    start = first + (home - first & -span)
    stop = min(start + span, end)
    is_short = grid.links[END, stop - 1] - grid.links[BEGIN, start] <= 2 * needed
    return around, (max(start - span, first) if is_short else start, stop)


@inlined
def _seed(grid: Grid, twigs: tuple[int, int], frame: Frame, norm: int, room: Room) -> None:
    """A row of keys for every point of a range of twigs."""
    row = 0
    for twig in range(*twigs):
        encode_twig(grid, twig, frame, room.codes, 0)
        size = grid.links[END, twig] - grid.links[BEGIN, twig]
        for half in range(2):
            keep_rolled()
            for point in range(0, size, HALF):
                keep_rolled()
                own = load(room.columns, half * LANES)
                keys = first_keys(norm, own - load_each_short(room.codes, point))
                for axis in range(1, len(room.centre)):
                    keep_rolled()
                    own = load(room.columns, axis * CODES + half * LANES)
                    steps = own - load_each_short(room.codes, axis * TWIG + point)
                    keys = add_to_keys(norm, keys, steps)
                store(room.found.keys, row_at(room.found, half, row + point), keys)
        row += size


@inlined
def _strike_seeds(
    grid: Grid, first: int, end: int, seeds: tuple[int, int], theiler: int, found: Candidates
) -> None:
    """Put each query itself, and the rows in its Theiler window, out of its reach."""
    for lane in range(end - first):
        keep_rolled()
        strike(found, first + lane - seeds[0], lane)
    for lane in range(end - first if theiler else 0):
        for row in range(0, seeds[1], LANES):
            apart = load(grid.rows, seeds[0] + row) - grid.rows[unsigned(first + lane)]
            close = bits((-theiler <= apart) & (apart <= theiler))
            while close:
                strike(found, row + lowest_bit(close), lane)
                close &= close - 1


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
        count = min(twigs - twig, _TWIGS)
        if rows + count * TWIG + HALF > room.found.rows:
            return UNRESOLVED
        _visit(grid, first, twig, count, frame, metric, room)
        twig += count


@inlined
def _fit_window(norm: int, room: Room) -> None:
    reach = load_at(room.found.reach, 0, _BOTH_HALVES)
    steps = longest_steps(norm, reach)
    for axis in range(len(room.centre)):
        keep_rolled()
        codes = load_at(room.columns, axis * CODES, _BOTH_HALVES)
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
    d, twigs, reach = len(room.centre), 0, load_at(room.found.reach, 0, _BOTH_HALVES)
    for box in range(unsigned(boxes)):
        keep_rolled()
        keys, at = reach - reach, room.boxes[box]
        for axis in range(d):
            keep_rolled()
            codes = load_at(room.columns, axis * CODES, _BOTH_HALVES)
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


@inlined
def _visit(
    grid: Grid, first: int, listed: int, count: int, frame: Frame, metric: Metric, room: Room
) -> None:
    """Let `count` twigs, from the `listed` one on, meet the queries that reach them."""
    twigs, visits = room.walk[listed:], 0
    for slot in range(count):
        encode_twig(grid, twigs[slot], frame, room.codes, slot * len(room.centre) * CODES)
        visits = append_word(room.visits, visits, room.visitors[listed + slot], slot * TWIG)
    visits = (
        _meet(visits, SQUARES, room) if metric.norm == SQUARES else _meet(visits, LARGEST, room)
    )
    for finder in range(unsigned(visits)):
        keep_rolled()
        i = room.finders[finder]
        points, visit = room.finds[unsigned(i)], room.visits[unsigned(i)]
        lane, begin = visit & 63, grid.links[BEGIN, unsigned(twigs[unsigned(visit >> 6)])]
        if metric.theiler > 0:
            points = _beyond_window(grid, begin, points, grid.rows[first + lane], metric.theiler)
        add_keys(room.found, lane, room.keys, i * TWIG, points, begin)


@inlined
def _meet(visits: int, norm: int, room: Room) -> int:
    """Find the keys from one query to one twig at a time. Lists the visits with any in reach."""
    d, finders = len(room.centre), 0
    for i in range(visits):
        keep_rolled()
        visit = room.visits[unsigned(i)]
        at, lane = (visit >> 6) * d * CODES, visit & 63
        steps = short_at(room.columns, lane) - load_at(room.codes, at, _BOTH_HALVES)
        keys = first_keys(norm, steps)
        for axis in range(1, d):
            keep_rolled()
            codes = load_at(room.codes, at + axis * CODES, _BOTH_HALVES)
            keys = add_to_keys(norm, keys, short_at(room.columns, axis * TWIG + lane) - codes)
        store(room.keys, i * CODES, keys)
        room.finds[unsigned(i)] = bits(keys < short_at(room.found.reach, lane))
    # Listing them in the loop above would make each visit wait for the one before.
    store(room.finds, visits, full_vector(0))
    for i in range(0, visits, LANES):
        keep_rolled()
        finders = append(room.finders, finders, bits(load(room.finds, i) == 0) ^ 255, i)
    return finders


@inlined
def _beyond_window(grid: Grid, begin: int, points: int, row: int, theiler: int) -> int:
    """Those of a twig's `points` that are not too close in time to a row."""
    left = points
    while left:
        point = lowest_bit(left)
        points ^= (abs(grid.rows[unsigned(begin + point)] - row) <= theiler) << point
        left &= left - 1
    return points
