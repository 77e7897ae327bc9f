"""A *visit*: one query meets all the points of one twig at once, and keeps those in its reach."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Integers, inlined, portable
from fastknn.jit.memory import load, load_at, store
from fastknn.jit.reductions import bits
from fastknn.jit.scalars import aligned, keep_rolled, lowest_bit, unsigned
from fastknn.jit.shorts import Shorts, short_at
from fastknn.jit.vectors import LANES, full_vector
from fastknn.search.candidates import Candidates, add_keys
from fastknn.search.frames import BOTH_HALVES, CODES, Frame, add_to_keys, encode_twig, first_keys
from fastknn.search.grid import BEGIN, TWIG, Grid
from fastknn.search.metric import LARGEST, SQUARES, Metric
from fastknn.search.worklist import append, append_word

TWIGS_AT_ONCE = 8
MOST_VISITS = TWIGS_AT_ONCE * TWIG


class Visits(NamedTuple):
    columns: Shorts  # the queries' codes
    codes: Shorts  # those of the twigs
    visits: Integers  # a twig above, and a query in the low six bits
    keys: Shorts  # for each visit, those of all the twig's points
    finds: Integers  # and a bit for each of them that is in reach
    finders: Integers  # the visits that found any


@portable
def new_visits(d: int) -> Visits:
    shorts = aligned((d + d * TWIGS_AT_ONCE + MOST_VISITS) * CODES, np.uint64)
    lists = np.empty((2, MOST_VISITS + LANES), np.int32)
    finds = np.empty(MOST_VISITS + LANES, np.int64)
    keys = shorts[(d + d * TWIGS_AT_ONCE) * CODES :]
    return Visits(shorts, shorts[d * CODES :], lists[0], keys, finds, lists[1])


@inlined
def visit_twigs(
    grid: Grid,
    twigs: Integers,
    visitors: Integers,
    first: int,
    frame: Frame,
    metric: Metric,
    found: Candidates,
    room: Visits,
) -> None:
    """`visitors` has a word for each twig, with a bit for each query from the `first` on."""
    d, visits = len(frame.centre), 0
    for slot in range(len(twigs)):
        encode_twig(grid, twigs[slot], frame, room.codes, slot * d * CODES)
        visits = append_word(room.visits, visits, visitors[slot], slot * TWIG)
    if metric.norm == SQUARES:
        finders = _meet(d, visits, SQUARES, found, room)
    else:
        finders = _meet(d, visits, LARGEST, found, room)
    for finder in range(unsigned(finders)):
        keep_rolled()
        i = room.finders[finder]
        points, visit = room.finds[unsigned(i)], room.visits[unsigned(i)]
        lane, begin = visit & 63, grid.links[BEGIN, unsigned(twigs[unsigned(visit >> 6)])]
        if metric.theiler > 0:
            points = _beyond_window(grid, begin, points, grid.rows[first + lane], metric.theiler)
        add_keys(found, lane, room.keys, i * TWIG, points, begin)


@inlined
def _meet(d: int, visits: int, norm: int, found: Candidates, room: Visits) -> int:
    """Find the keys from one query to one twig at a time. Lists the visits with any in reach."""
    finders = 0
    for i in range(visits):
        keep_rolled()
        visit = room.visits[unsigned(i)]
        at, lane = (visit >> 6) * d * CODES, visit & 63
        steps = short_at(room.columns, lane) - load_at(room.codes, at, BOTH_HALVES)
        keys = first_keys(norm, steps)
        for axis in range(1, d):
            keep_rolled()
            codes = load_at(room.codes, at + axis * CODES, BOTH_HALVES)
            keys = add_to_keys(norm, keys, short_at(room.columns, axis * TWIG + lane) - codes)
        store(room.keys, i * CODES, keys)
        room.finds[unsigned(i)] = bits(keys < short_at(found.reach, lane))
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
