"""The keys (see `frames`) that 64 queries have found within their reach, a lane for each query.

Keys lie in rows, so that whole vectors can pass down the ladders. The first rows are *seeds*: one
for each of some consecutive points. In the others, each lane has its own points. A vector holds
half of the lanes, and the two halves are kept apart.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Integers, inlined, portable
from fastknn.jit.memory import load, load_at, load_half, store
from fastknn.jit.reductions import bits, max_lane, min_lane
from fastknn.jit.scalars import aligned, bit_count, keep_rolled, lowest_bit, unsigned
from fastknn.jit.shorts import (
    LONGEST_SHORT,
    SHORTS,
    Shorts,
    full_shorts,
    load_each_short,
    set_short,
    short_at,
)
from fastknn.jit.vectors import HALF, LANES, Lanes, maximum, where
from fastknn.search.frames import BOTH_HALVES, CODES, Frame
from fastknn.search.grid import TWIG
from fastknn.search.ladders import sift_down

SPARE = -1024  # the reach of a lane without a query
_NUMBERS = np.arange(TWIG, dtype=np.int16).view(np.uint64)


class Candidates(NamedTuple):
    k: int
    rows: int  # that there is room for
    reach: Shorts  # keys from this one on are too far to be among a lane's k nearest
    counts: Shorts  # the rows that each lane has filled
    ladders: Shorts  # (2, k) vectors: the least keys
    keys: Shorts  # (2, rows) vectors
    places: Integers  # (rows, 64): whose keys they are, except for seeds


@portable
def new_candidates(k: int, rows: int) -> Candidates:
    shorts = aligned((2 + k + rows) * CODES, np.uint64)
    parts = shorts, shorts[CODES:], shorts[2 * CODES :], shorts[(2 + k) * CODES :]
    return Candidates(k, rows, *parts, np.empty(rows * TWIG, np.int32))


@inlined
def row_at(found: Candidates, half: int, row: int) -> int:
    """Where a vector of keys lies."""
    return (half * found.rows + row) * LANES


@inlined
def rung(found: Candidates, half: int, rank: int) -> Lanes:
    """The keys of a rank, counted from 0."""
    return load(found.ladders, (half * found.k + rank) * LANES)


@inlined
def begin_lanes(found: Candidates, queries: int, seeds: int, frame: Frame) -> None:
    for half in range(2):
        keep_rolled()
        is_query = load(_NUMBERS, half * LANES) < queries
        for at in range(half * found.k, (half + 1) * found.k):
            keep_rolled()
            store(found.ladders, at * LANES, where(is_query, frame.farthest, full_shorts(SPARE)))
        store(found.counts, half * LANES, full_shorts(seeds))


@inlined
def strike(found: Candidates, row: int, lane: int) -> None:
    """Put a point out of a lane's reach."""
    set_short(found.keys, _key_at(found, row, lane), LONGEST_SHORT)


@inlined
def _key_at(found: Candidates, row: int, lane: int) -> int:
    return ((lane >> 5) * found.rows + row) * SHORTS + (lane & 31)


@inlined
def add_keys(found: Candidates, lane: int, keys: Shorts, at: int, points: int, begin: int) -> None:
    """Of a twig's keys, which follow short `at`, take those that have a bit in `points`.

    They go four at a time, needed or not. `sift` covers up what lies beyond a lane's count.
    """
    row = short_at(found.counts, lane)
    set_short(found.counts, lane, row + bit_count(points))
    key, place = _key_at(found, row, lane), row * TWIG + lane
    while True:
        keep_rolled()
        for step in range(HALF):
            point = lowest_bit(points | -1 << 63)
            set_short(found.keys, key + step * SHORTS, short_at(keys, at + point))
            found.places[unsigned(place + step * TWIG)] = begin + point
            points &= points - 1
        key, place = key + HALF * SHORTS, place + HALF * TWIG
        if not points:
            break


@inlined
def sift(found: Candidates, sifted: int, frame: Frame) -> int:
    """Shorten the reach by the rows that follow the `sifted` ones, and return how many all are."""
    rows = max_lane(maximum(load(found.counts, 0), load(found.counts, LANES)))
    for half in range(2):
        keep_rolled()
        counts = load(found.counts, half * LANES)
        full = min_lane(counts)
        for row in range(sifted, rows, HALF):
            keep_rolled()
            keys = load_half(found.keys, row_at(found, half, row))
            if row + HALF > full:
                keys = where(load_each_short(_NUMBERS, 0) < counts - row, keys, LONGEST_SHORT)
                store(found.keys, row_at(found, half, row), keys)
            sift_down(found.ladders[half * found.k * LANES :], found.k, keys)
        store(found.counts, half * LANES, full_shorts(rows))
        store(found.reach, half * LANES, rung(found, half, found.k - 1) + (frame.margin + 1))
    return int(rows)


@inlined
def blurred(found: Candidates, frame: Frame) -> int:
    """A bit for each lane whose reach is mostly margin."""
    reach = load_at(found.reach, 0, BOTH_HALVES)
    return bits(~(reach < 0) & (reach < 3 * frame.margin))
