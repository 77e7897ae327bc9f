"""From `candidates` to exact answers: only points with keys near a wanted rank are measured."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.scalars import choose, keep_rolled, lowest_bit, unsigned
from fastknn.jit.shorts import LONGEST_SHORT, SHORTS, Shorts, full_shorts, short_at
from fastknn.jit.vectors import LANES, bits, load, min_lane, store, where
from fastknn.search.candidates import SPARE, Candidates, row_at, rung
from fastknn.search.grid import TWIG, Grid
from fastknn.search.jobs import Job, Shortlists, clear, new_shortlists, report
from fastknn.search.pairs import QUERY_BITS, insert_pairs, measure_pairs

_MOST_TIES = 24  # for each query, on average; with more, a walk in float64 is quicker


class Settling(NamedTuple):
    skipped: Shorts  # for each lane, how many points are nearer than its k-th but of no interest
    words: Integers  # a row above, and below the lanes that want its point measured
    pairs: Integers
    distances: Floats
    lists: Shortlists


@portable
def new_settling(rows: int, job: Job) -> Settling:
    length = min(job.k, job.distances.shape[1] + 7 + job.k // 4)
    pairs = SHORTS * (length + _MOST_TIES)
    words = np.empty(pairs + rows, np.int64)
    lists = new_shortlists(SHORTS, length, job)
    return Settling(
        np.empty(LANES, np.uint64), words[pairs:], words[:pairs], np.empty(pairs), lists
    )


@inlined
def list_pairs(
    found: Candidates, half: int, seeds: tuple[int, int], margin: int, width: int, room: Settling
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

    # With this added, keys beyond the margin wrap around, so one comparison tests both ends.
    pending, shift = 0, LONGEST_SHORT - margin - last
    for row in range(short_at(found.counts, 0)):
        keys = load(found.keys, row_at(found, half, row))
        is_near = full_shorts(LONGEST_SHORT - 2 * margin - 1) < keys + shift
        lanes = bits(is_near | (keys < head)) if width > 1 else bits(is_near)
        lanes &= bits(last == SPARE) ^ 0xFFFF_FFFF
        room.words[unsigned(pending)] = row << SHORTS | lanes
        pending += lanes != 0

    pairs = 0
    while pending:
        if pairs + pending + 2 * LANES > len(room.pairs):
            return -1
        left = 0
        for i in range(unsigned(pending)):
            keep_rolled()
            word = room.words[i]
            row, lane = word >> SHORTS, lowest_bit(word)
            own = found.places[unsigned(row * TWIG + half * SHORTS + lane)]
            place = choose(row < seeds[1], seeds[0] + row, own)
            room.pairs[unsigned(pairs) + i] = place << QUERY_BITS | lane
            room.words[unsigned(left)] = word = word & (word - 1)
            left += word & 0xFFFF_FFFF != 0
        pairs, pending = pairs + pending, left
    return pairs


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
