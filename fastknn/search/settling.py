"""From `candidates` to exact answers: only points with keys near a wanted rank are measured."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.memory import load, store
from fastknn.jit.reductions import bits, min_lane
from fastknn.jit.scalars import aligned, choose, keep_rolled, lowest_bit, prefetch, unsigned
from fastknn.jit.shorts import LONGEST_SHORT, SHORTS, Shorts, full_shorts, short_at
from fastknn.jit.vectors import LANES, Lanes, where
from fastknn.search.candidates import SPARE, Candidates, row_at, rung
from fastknn.search.grid import TWIG, Grid
from fastknn.search.jobs import Job, Shortlists, clear, new_shortlists, report
from fastknn.search.pairs import QUERY_BITS, insert_pairs, measure_pairs
from fastknn.search.worklist import append

_RUN = 16
_MOST_TIES = 24  # for each query, on average; with more, a walk in float64 is quicker


class Settling(NamedTuple):
    skipped: Shorts  # for each lane, how many points are nearer than its k-th but of no interest
    marks: Shorts  # a vector for each run of rows, and in each lane a bit for each to be measured
    marked: Integers  # which of those shorts are not 0
    pairs: Integers
    distances: Floats
    lists: Shortlists


@portable
def new_settling(rows: int, job: Job) -> Settling:
    length = min(job.k, job.distances.shape[1] + 7 + job.k // 4)
    pairs, runs = SHORTS * (length + _MOST_TIES), rows // _RUN + 1
    return Settling(
        np.empty(LANES, np.uint64),
        aligned(runs * LANES, np.uint64),
        np.empty(runs * SHORTS + LANES, np.int32),
        np.empty(pairs, np.int64),
        np.empty(pairs, np.float64),
        new_shortlists(SHORTS, length, job),
    )


@inlined
def list_pairs(
    points: Floats,
    found: Candidates,
    half: int,
    seeds: tuple[int, int],
    margin: int,
    width: int,
    room: Settling,
) -> int:
    """The pairs that may have one of the first `width` − 1 ranks, or the k-th. −1 if too many.

    `seeds` has the place of the first seed, and their number.
    """
    last, head, skipped = rung(found, half, found.k - 1), full_shorts(0), full_shorts(0)
    if width > 1:
        head = rung(found, half, width - 2) + (margin + 1)
    for rank in range(width - 1, found.k - 1):
        keep_rolled()
        keys = rung(found, half, rank)
        skipped = where((head <= keys) & (keys < last - margin), skipped + 1, skipped)
    store(room.skipped, 0, skipped)
    if found.k - min_lane(where(last == SPARE, found.k, skipped)) > room.lists.values.shape[1]:
        return -1

    if width > 1:
        marked = _mark(found, half, last, margin, head, room)
    else:  # a constant spares the loop its second comparison
        marked = _mark(found, half, last, margin, full_shorts(-LONGEST_SHORT - 1), room)

    pairs = 0
    for i in range(unsigned(marked)):
        keep_rolled()
        at = room.marked[i]
        rows, lane = short_at(room.marks, at) & 0xFFFF, at & SHORTS - 1
        if pairs + _RUN + LANES > len(room.pairs):
            return -1
        while True:
            row = (at >> 5) * _RUN + lowest_bit(rows)
            own = found.places[unsigned(row * TWIG + half * SHORTS + lane)]
            place = choose(row < seeds[1], seeds[0] + row, own)
            prefetch(points, place * points.shape[1])
            room.pairs[unsigned(pairs)] = place << QUERY_BITS | lane
            pairs, rows = pairs + 1, rows & rows - 1
            if not rows:
                break
    return pairs


@inlined
def _mark(
    found: Candidates, half: int, last: Lanes, margin: int, head: Lanes, room: Settling
) -> int:
    """Mark the keys below `head` or within the margin of `last`, and list the shorts with marks."""
    # With this added, keys beyond the margin wrap around, so one comparison tests both ends.
    rows, marked, shift = short_at(found.counts, 0), 0, LONGEST_SHORT - margin - last
    floor = LONGEST_SHORT - 2 * margin - 1
    for first in range(0, rows, _RUN):
        marks, bit = full_shorts(0), full_shorts(1)
        for row in range(first, min(first + _RUN, rows)):
            keep_rolled()
            keys = load(found.keys, row_at(found, half, row))
            marks = marks | where((floor < keys + shift) | (keys < head), bit, 0)
            bit = bit + bit
        store(room.marks, first // _RUN * LANES, marks)
        lanes = ~bits(marks == 0)
        for lane in range(0, SHORTS, LANES):
            marked = append(room.marked, marked, lanes >> lane & 255, first // _RUN * SHORTS + lane)
    return marked


@inlined
def settle(
    grid: Grid, queries: Grid, first: int, end: int, pairs: int, norm: int, job: Job, room: Settling
) -> None:
    """Answer the queries from `first` to `end`, whose pairs have been listed."""
    measure_pairs(queries.points[first:], grid.points, room.pairs, pairs, norm, room.distances)
    for lane in range(end - first):
        keep_rolled()
        clear(room.lists, lane, np.inf)
    insert_pairs(room.lists, room.pairs, room.distances, pairs, grid.rows)
    if job.distances.shape[1] == 1 and not job.indices.shape[1]:
        for lane in range(unsigned(end - first)):
            rank = job.k - 1 - short_at(room.skipped, lane)
            job.distances[unsigned(first) + lane, 0] = room.lists.values[lane, unsigned(rank)]
    else:
        for lane in range(end - first):
            report(room.lists, lane, job, first + lane, short_at(room.skipped, lane))
