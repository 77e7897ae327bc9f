"""Order rows into compact cells by halving the widest axis again and again.

Each halving rounds that axis to a one-byte code, and finds the code at the cut by bisection. Rows
with that very code may land on either side. That is harmless, as the boxes are measured afterwards.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.memory import bytes_below, gather_listed, load, store
from fastknn.jit.parallel import parallel
from fastknn.jit.reductions import bits, max_lane
from fastknn.jit.scalars import bit_count, choose, keep_rolled, lowest_bit, ordered_bits, unsigned
from fastknn.jit.vectors import LANES, full_vector, lane_numbers, maximum, minimum, where
from fastknn.search.worklist import MOST_LEVELS, append_picked

CELL = LANES
_WORD = 64  # codes that are compared at once
_NO_CODE = 127
_WIDTH_SAMPLE = 32
_FEW = 32  # rows that are ranked rather than coded


class Ordering(NamedTuple):
    """A permutation of rows, and room to work on it."""

    order: Integers
    codes: Integers  # int8
    keys: Integers
    places: Integers


@portable
def new_ordering(size: int) -> Ordering:
    room = size + 2 * _WORD
    order, places = np.zeros(room, np.uint32), np.empty(room, np.uint32)
    for i in range(unsigned(size)):
        order[i] = i
    return Ordering(order, np.empty(room, np.int8), np.empty(2 * _FEW, np.int64), places)


@parallel(grain=1)
def arrange(
    start: int, stop: int, edges: Integers, finest: int, points: Floats, rows: Integers
) -> None:
    """Halve each region `edges[i]:edges[i + 1]` in place, down to parts of the `finest` size."""
    pending = np.empty(LANES * MOST_LEVELS, np.int64)
    for region in range(start, stop):
        first, size = edges[region], edges[region + 1] - edges[region]
        copy = np.empty(size * points.shape[1] + LANES)  # vectors are written past a row's end
        region_points = points[first:]
        _arrange_region(
            region_points, rows[first:], size, finest, copy, new_ordering(size), pending
        )
        target = region_points.ravel()
        for i in range(unsigned(size * points.shape[1])):
            target[i] = copy[i]


@inlined
def _arrange_region(
    points: Floats,
    rows: Integers,
    size: int,
    finest: int,
    copy: Floats,
    ordering: Ordering,
    pending: Integers,
) -> None:
    low, high, depth = 0, size, 0
    while depth >= 0:
        if high - low > max(finest, _FEW):
            cut = halve(points, ordering, low, high, _run_length(high - low))[1]
            pending[depth], high, depth = high, cut, depth + 1
        else:
            if finest < _FEW:
                _halve_few(points, ordering, low, high)
            depth -= 1
            low, high = high, pending[depth]

    d = points.shape[1]
    for i in range(size):
        row, axis = ordering.order[unsigned(i)], 0
        ordering.places[unsigned(i)] = rows[row]
        while axis < d:
            keep_rolled()
            store(copy, i * d + axis, load(points, row * d + axis))
            axis += LANES
    for i in range(unsigned(size)):
        rows[i] = ordering.places[i]


@inlined
def _halve_few(points: Floats, ordering: Ordering, low: int, high: int) -> None:
    """The last halvings, where counting each row's rank is quicker than bisecting.

    Each step is taken for all the parts of a level, so that the processor can overlap them.
    """
    order, keys, ranks = ordering.order[low:high], ordering.keys, ordering.places
    for span in _FEW, _FEW // 2:
        starts = range(0, len(order) - span // 2, span)  # of the parts that are over half full
        end = 0
        for first in starts:
            end = min(first + span, len(order))
            axis = unsigned(_widest_axis(points, order, first, end, 1)[0])
            for i in range(unsigned(first), unsigned(end)):
                keys[i] = ordered_bits(points[order[i], axis]) & -_FEW | np.int64(i)  # all distinct
        for first in starts:
            _rank(keys, first, min(first + span, end), ranks)
        for i in range(unsigned(end)):
            keys[i] = order[i]
        for i in range(unsigned(end)):
            order[unsigned(ranks[i])] = keys[i]


@inlined
def _rank(keys: Integers, first: int, end: int, ranks: Integers) -> None:
    for at in range(first, end, 2 * LANES):
        a, b = load(keys, at), load(keys, at + LANES)
        rank_a = rank_b = full_vector(first)
        for i in range(unsigned(first), unsigned(end)):
            rank_a = where(keys[i] < a, rank_a + 1, rank_a)
            rank_b = where(keys[i] < b, rank_b + 1, rank_b)
        store(ranks, at, rank_a)
        store(ranks, at + LANES, rank_b)


@inlined
def _run_length(size: int) -> int:
    """Rows are cut between runs of 8, 64, 512 ..., as these become the nodes of the tree."""
    run = CELL
    while size > 8 * run:
        run *= 8
    return run


@kernel
def halve(points: Floats, ordering: Ordering, low: int, high: int, run: int) -> tuple[int, int]:
    """Cut the rows across their widest axis, after whole runs, and return that axis and the cut.

    The cut is near the middle of the range, not of the rows, so long tails are soon split off.
    """
    stride = (high - low + _WIDTH_SAMPLE - 1) // _WIDTH_SAMPLE
    axis, least, most = _widest_axis(points, ordering.order, low, high, stride)
    if least == most:  # the rows that were sampled are copies, but the others need not be
        axis, least, most = _widest_axis(points, ordering.order, low, high, 1)
    crowd, runs, below = 3 + ((high - low) >> 5), (high - low - 1) // run, (high - low) // 2
    if least < most:
        _encode(points, axis, least, most, ordering, low, high)
        below = _count_below(ordering.codes, high - low, 0)
    cut = low + min(max((below + run // 2) // run, 1), runs) * run
    while least < most:
        low, high = _partition(ordering, low, cut, high)
        if high - low <= crowd:
            break
        # Outliers or clusters left many rows with the code at the cut: look closer at those.
        before = most - least
        least, most = np.inf, -np.inf
        for i in range(unsigned(low), unsigned(high)):
            value = points[ordering.order[i], unsigned(axis)]
            least, most = min(least, value), max(most, value)
        if most - least == before or least == most:
            break
        _encode(points, axis, least, most, ordering, low, high)
    return axis, cut


@inlined
def _widest_axis(
    points: Floats, order: Integers, low: int, high: int, stride: int
) -> tuple[int, float, float]:
    """The axis, and the least and greatest value on it, among every `stride`-th row."""
    d = points.shape[1]
    widest, best, best_least = 0, 0.0, 0.0
    for first in range(0, d, LANES):
        least, most = full_vector(np.inf), full_vector(-np.inf)
        i = low
        while i < high:
            row = load(points, order[unsigned(i)] * d + first)
            least, most = minimum(least, row), maximum(most, row)
            i += stride
        widths = where(lane_numbers() < d - first, most - least, 0.0)
        width = max_lane(widths)
        lane = lowest_bit(bits(widths == width))
        widest = choose(width > best, first + lane, widest)
        its_least = max_lane(where(lane_numbers() == lane, least, -np.inf))
        best_least = choose(width > best, its_least, best_least)
        best = max(best, width)
    return widest, best_least, best_least + best


@inlined
def _encode(
    points: Floats, axis: int, least: float, most: float, ordering: Ordering, low: int, high: int
) -> None:
    order, codes = ordering.order, ordering.codes
    size, scale = high - low, min(254 / (most - least), 1e308)
    for i in range(0, size, LANES):
        keep_rolled()
        position = (gather_listed(points, axis, points.shape[1], order, low + i) - least) * scale
        store(codes, i, minimum(maximum(position - 127.0, -127.0), _NO_CODE - 1.0))
    for i in range(size, size + _WORD, LANES):
        store(codes, i, full_vector(_NO_CODE))


@inlined
def _count_below(codes: Integers, size: int, code: int) -> int:
    count = 0
    for i in range(0, size, _WORD):
        count += bit_count(bytes_below(codes, i, code))
    return count


@inlined
def _partition(ordering: Ordering, low: int, cut: int, high: int) -> tuple[int, int]:
    """Put the rows in three parts: below, at and above the code at the cut. Returns the second."""
    (order, codes, _, places), size = ordering, high - low
    code, below = -128, 0
    for step in 128, 64, 32, 16, 8, 4, 2, 1:
        count = _count_below(codes, size, code + step)
        code, below = (
            choose(count <= cut - low, code + step, code),
            choose(count <= cut - low, count, below),
        )

    end = 0
    for i in range(0, size, _WORD):
        end = append_picked(places, end, bytes_below(codes, i, code), order, low + i)
    for i in range(0, size, _WORD):
        word = bytes_below(codes, i, code + 1) & ~bytes_below(codes, i, code)
        while word:
            places[unsigned(end)] = order[unsigned(low + i + lowest_bit(word))]
            end, word = end + 1, word & word - 1
    above = end
    for i in range(0, size, _WORD):
        word = bytes_below(codes, i, _NO_CODE) & ~bytes_below(codes, i, code + 1)
        end = append_picked(places, end, word, order, low + i)
    for i in range(unsigned(size)):
        order[unsigned(low) + i] = places[i]
    return low + below, low + above
