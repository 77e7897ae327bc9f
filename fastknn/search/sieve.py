"""Nearest neighbours in many dimensions: 512 queries share one walk, as the bits of `slabs`.

Each stage fills a list for the next, since branching on single points would mostly be mispredicted.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.memory import load, load_at, load_rows, store
from fastknn.jit.reductions import bits, row_of
from fastknn.jit.scalars import (
    aligned,
    bit_count,
    choose,
    just_above,
    keep_rolled,
    lowest_bit,
    unsigned,
)
from fastknn.jit.vectors import (
    HALF,
    LANES,
    full_half,
    full_tile,
    full_vector,
    maximum,
    narrowed,
    where,
)
from fastknn.search.grid import (
    BLOCK_LEVEL,
    CHILD,
    HIGH,
    LOW,
    PARENT,
    TWIG,
    Grid,
    as_column,
    children_mask,
    column_at,
    in_units,
    points_of,
    root_of,
)
from fastknn.search.jobs import Job, Shortlists, clear, new_shortlists, report
from fastknn.search.metric import LARGEST, OTHER_SAMPLE
from fastknn.search.pairs import QUERY, QUERY_BITS, four, insert_pairs, measure_pairs
from fastknn.search.slabs import BLOCK, COLUMN, TABLE, Slabs, cut_slabs, new_slabs, slabs_of
from fastknn.search.worklist import (
    OPENING,
    STACK,
    WALK_ROOM,
    add_children,
    append,
    append_word,
    take_batch,
)

_PAIRS = 512  # that are measured at once
_DRAWS = 3  # pairs that are taken from a word at once


class Sieve(NamedTuple):
    slabs: Slabs
    columns: Floats  # (d, COLUMN): the queries
    reach: Floats  # each one's k-th distance so far
    lists: Shortlists
    walk: Integers
    faces: Integers  # the axes on which a twig sticks out of the hull
    places: Integers  # those of its points that lie inside
    codes: Integers  # the slabs of its points, or of boxes' ends
    words: Integers  # for each of those points, the cubes that may hold it
    pending: Integers  # the words that are not empty
    pairs: Integers
    distances: Floats


@portable
def new_sieve(d: int, job: Job) -> Sieve:
    pairs = _PAIRS + TWIG * BLOCK + 2 * LANES
    return Sieve(
        new_slabs(d),
        aligned(d * COLUMN, np.float64),
        aligned(BLOCK, np.float64),
        new_shortlists(BLOCK, job.k, job),
        np.empty(WALK_ROOM, np.int32),
        np.empty(d + 1, np.int32),
        np.zeros(TWIG + LANES, np.int32),
        aligned(d * TWIG // 2, np.int64).view(np.uint32),
        aligned(TWIG * LANES, np.int64),
        np.empty((TWIG + 1) * LANES, np.int32),
        np.empty(pairs, np.int64),
        np.empty(pairs),
    )


@inlined
def answer_block(grid: Grid, queries: Grid, home: int, theiler: int, job: Job, room: Sieve) -> bool:
    """Visit the home block, then what is still in reach under each of its ancestors.

    It starts from bounds in `job.distances[:, -1]`. It gives up, and says so, if the slabs let far
    too many pairs pass: among ties, or in a cluster that is tighter than they are.
    """
    (first, end), slabs, d = points_of(queries, home), room.slabs, grid.points.shape[1]
    _take_queries(queries, first, end, job, room)
    if theiler == OTHER_SAMPLE:
        cell = job.homes[queries.links[CHILD, queries.links[CHILD, home]]]
        home = grid.links[PARENT, grid.links[PARENT, cell]]
    room.walk[STACK], top, searched = home, STACK + 1, home
    twig = twigs = pairs = wasted = 0
    next_cut, most_wasted = -1, (end - first) * (64 + 16 * job.k + 4 * d)
    while wasted <= most_wasted:
        # The cubes shrink. New slabs are worth their cost once the old have let enough pairs pass.
        if wasted > next_cut:
            cut_slabs(slabs, grid, room.columns, room.reach)
            next_cut = 5 * wasted // 4 + BLOCK * d // 2
        has_walked = twig == twigs and top == STACK and searched == root_of(grid)
        if pairs >= _PAIRS or has_walked and pairs:
            wasted += pairs - _offer(grid, queries, first, pairs, theiler, job.k, room)
            pairs = 0
        elif twig < twigs:
            node, twig = room.walk[unsigned(twig)], twig + 1
            most_wasted += end - first  # since a walk would have had to visit it
            points = _points_in_hull(grid, node, slabs.hull, room)
            if points:
                pending = _sieve(grid, node, points, slabs, room)
                pairs = _draw_pairs(pending, points_of(grid, node)[0], pairs, room)
        elif has_walked:
            for q in range(end - first):
                report(room.lists, q, job, first + q)
            return True
        else:
            twig, (twigs, top, searched) = 0, _open(grid, top, searched, slabs, room)
    return False


@inlined
def _take_queries(queries: Grid, first: int, end: int, job: Job, room: Sieve) -> None:
    """Fill each list with a value just above its bound, so the neighbours are all found anew."""
    for q in range(BLOCK):
        i = unsigned(first + q % (end - first) if first + q >= end else first + q)
        for axis in range(queries.points.shape[1]):
            keep_rolled()
            room.columns[unsigned(axis * COLUMN + q)] = queries.points[i, unsigned(axis)]
        room.reach[q] = just_above(job.distances[i, -1]) if first + q < end else 0.0
        clear(room.lists, q, room.reach[q])


@inlined
def _open(grid: Grid, top: int, searched: int, slabs: Slabs, room: Sieve) -> tuple[int, int, int]:
    """Open some nodes from the stack, or else the parent of the one that has been `searched`.

    Returns how many twigs they listed, the new top of the stack, and the node under way.
    """
    walk, climbing, twigs = room.walk, top == STACK, 0
    opening = 1 if climbing else take_batch(walk, top)
    top -= 0 if climbing else opening
    for i in range(opening):
        node = grid.links[PARENT, unsigned(searched)] if climbing else walk[OPENING + i]
        child, near = grid.links[CHILD, unsigned(node)], _children_in_hull(grid, node, slabs.hull)
        if climbing:
            near &= ~(1 << (searched - child))
            searched = node
        if near:
            near &= _children_in_reach(grid, node, slabs, room.codes)
        twigs, top = add_children(walk, twigs, top, near, child, child < grid.levels[BLOCK_LEVEL])
    return twigs, top, searched


@inlined
def _children_in_hull(grid: Grid, node: int, hull: Floats) -> int:
    d = grid.points.shape[1]
    at, near = (node - grid.cells) * 2 * d * LANES, full_vector(-1)
    for axis in range(d):
        keep_rolled()
        lows, highs = load(grid.boxes, at + axis * LANES), load(grid.boxes, at + (d + axis) * LANES)
        meets = (lows <= hull[HIGH, unsigned(axis)]) & (hull[LOW, unsigned(axis)] <= highs)
        near = where(meets, near, 0)
    return bits(near < 0) & children_mask(grid, node)


@inlined
def _children_in_reach(grid: Grid, node: int, slabs: Slabs, codes: Integers) -> int:
    d, near = grid.points.shape[1], 0
    at = (node - grid.cells) * 2 * d * LANES
    for axis in range(d):
        keep_rolled()
        for end in axis * LANES, (d + axis) * LANES:
            ends = as_column(grid, axis, load(grid.boxes, at + end))
            store(codes, end, slabs_of(slabs, axis, ends))
    for first in range(0, LANES, HALF):
        cubes = full_half(-1)
        for axis in range(d):
            keep_rolled()
            low, high = axis * LANES + first, (d + axis) * LANES + first
            cubes = cubes & load_at(slabs.unended, axis * TABLE, four(codes, low))
            cubes = cubes & load_at(slabs.begun, axis * TABLE, four(codes, high))
        for row in range(HALF):
            near |= (bits(row_of(cubes, row) == 0) != 255) << first + row
    return near


@inlined
def _points_in_hull(grid: Grid, twig: int, hull: Floats, room: Sieve) -> int:
    """List those of a twig, and return how many."""
    parent, (begin, end) = grid.links[PARENT, twig], points_of(grid, twig)
    at, lane = unsigned(parent - grid.cells), unsigned(twig - grid.links[CHILD, parent])
    outside = narrowed(full_tile(0.0))
    for side in LOW, HIGH:
        faces = 0
        for axis in range(unsigned(grid.points.shape[1])):
            keep_rolled()
            face, limit = grid.boxes[at, side, axis, lane], hull[side, axis]
            room.faces[unsigned(faces)] = axis
            faces += face < limit if side == LOW else face > limit
        for i in range(unsigned(faces)):
            keep_rolled()
            across = room.faces[i]
            values = load_rows(grid.columns, column_at(grid, twig, across))
            edge = in_units(grid, across, hull[side, unsigned(across)])
            outside = maximum(edge - values if side == LOW else values - edge, outside)
    return append_word(room.places, 0, bits(outside == 0.0) & ~(-2 << end - begin - 1), 0)


@inlined
def _sieve(grid: Grid, twig: int, count: int, slabs: Slabs, room: Sieve) -> int:
    """Find the cubes that may hold a twig's listed points, and list the words that have any."""
    d, codes, pending = grid.points.shape[1], room.codes, 0
    for axis in range(d):
        keep_rolled()
        values = load_rows(grid.columns, column_at(grid, twig, axis))
        store(codes, axis * TWIG, slabs_of(slabs, axis, values))
    for i in range(0, count, HALF):
        (a, b, c, e), cubes = four(room.places, i), full_half(-1)
        for axis in range(d):
            keep_rolled()
            at = axis * TWIG
            front = codes[unsigned(at + a)], codes[unsigned(at + b)]
            back = codes[unsigned(at + c)], codes[unsigned(at + e)]
            cubes = cubes & load_at(slabs.inside, axis * TABLE, front + back)
        store(room.words, i * LANES, cubes)
    for i in range(0, count * LANES, LANES):
        keep_rolled()
        pending = append(room.pending, pending, bits(load(room.words, i) == 0) ^ 255, i)
    return pending


@inlined
def _draw_pairs(pending: int, begin: int, pairs: int, room: Sieve) -> int:
    """List a pair for each bit of the pending words: a few at a time, whether needed or not."""
    for item in range(unsigned(pending)):
        keep_rolled()
        at = room.pending[item]
        word, place = room.words[unsigned(at)], begin + np.int64(room.places[unsigned(at >> 3)])
        pair, to = place << QUERY_BITS | (at & 7) << 6, pairs
        pairs += bit_count(word)
        while True:
            keep_rolled()
            for step in range(_DRAWS):
                room.pairs[unsigned(to + step)] = pair | lowest_bit(word | -1 << 63)
                word &= word - 1
            to += _DRAWS
            if not word:
                break
    return pairs


@inlined
def _offer(
    grid: Grid, queries: Grid, first: int, pairs: int, theiler: int, k: int, room: Sieve
) -> int:
    """Measure the pairs, and return how many were nearer than their query's k-th so far."""
    measure_pairs(queries.points[first:], grid.points, room.pairs, pairs, LARGEST, room.distances)
    for item in range(unsigned(pairs if theiler > 0 else 0)):
        own = queries.rows[unsigned(first + (room.pairs[item] & QUERY))]
        if abs(grid.rows[unsigned(room.pairs[item] >> QUERY_BITS)] - own) <= theiler:
            room.distances[item] = np.inf
    nearer, itself = 0, choose(theiler == OTHER_SAMPLE, -BLOCK, first)
    for item in range(unsigned(pairs)):
        keep_rolled()
        pair, distance = room.pairs[item], room.distances[item]
        room.pairs[unsigned(nearer)], room.distances[unsigned(nearer)] = pair, distance
        q = pair & QUERY
        nearer += (distance < room.reach[unsigned(q)]) & (pair >> QUERY_BITS != itself + q)
    insert_pairs(room.lists, room.pairs, room.distances, nearer, grid.rows)
    for item in range(unsigned(nearer)):
        q = unsigned(room.pairs[item] & QUERY)
        room.reach[q] = room.lists.values[q, unsigned(k - 1)]
    return nearer
