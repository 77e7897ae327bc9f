"""Order rows into compact cells by halving the widest axis again and again.

Each halving is a counting sort into bins. Rows in the bin that the cut runs through may land on
either side, which is harmless, as the boxes are measured afterwards.
"""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import choose, lowest_bit, ordered_bits, unsigned
from fastknn.jit.vectors import (
    LANES,
    bits,
    full_vector,
    lane_numbers,
    load,
    max_lane,
    maximum,
    minimum,
    store,
    where,
)

CELL = LANES
_MOST_BINS = 256
_WIDTH_SAMPLE = 32
_FEW = 32  # rows that are ranked rather than binned


class Ordering(NamedTuple):
    """A permutation of rows, and room to work on it."""

    order: Integers
    binned: Integers  # a bin in the low byte, a row above it
    places: Integers


@portable
def new_ordering(size: int) -> Ordering:
    order = np.empty(size, np.uint32)
    for i in range(unsigned(size)):
        order[i] = i
    return Ordering(
        order, np.empty(size + 2 * _FEW, np.int64), np.empty(_MOST_BINS + 2 * LANES, np.int32)
    )


@parallel(grain=1)
def arrange(start: int, stop: int, edges: Integers, points: Floats, rows: Integers) -> None:
    """Reorder each region `edges[i]:edges[i + 1]` of `points` and `rows` in place."""
    pending = np.empty(64, np.int64)
    for region in range(start, stop):
        first, size = edges[region], edges[region + 1] - edges[region]
        ordering = new_ordering(size)
        copy = np.empty((size + LANES, points.shape[1]))  # vectors are read past a row's end
        _arrange_region(points, rows, first, size, copy, ordering, pending)


@inlined
def _arrange_region(
    points: Floats,
    rows: Integers,
    first: int,
    size: int,
    copy: Floats,
    ordering: Ordering,
    pending: Integers,
) -> None:
    d = unsigned(points.shape[1])
    region, region_rows = points[first:], rows[first:]
    for i in range(unsigned(size)):
        for axis in range(d):
            copy[i, axis] = region[i, axis]

    low, high, depth = 0, size, 0
    while depth >= 0:
        if high - low > _FEW:
            cut = low + _first_part(high - low)
            halve(copy, ordering, low, cut, high)
            pending[depth], high, depth = high, cut, depth + 1
        else:
            _halve_few(copy, ordering, low, high)
            depth -= 1
            low, high = high, pending[depth]

    for axis in range(d):
        for i in range(unsigned(size)):
            region[i, axis] = copy[ordering.order[i], axis]
    for i in range(unsigned(size)):
        ordering.binned[i] = region_rows[ordering.order[i]]
    for i in range(unsigned(size)):
        region_rows[i] = ordering.binned[i]


@inlined
def _halve_few(points: Floats, ordering: Ordering, low: int, high: int) -> None:
    """The last halvings, where counting each row's rank is quicker than filling bins.

    Each step is taken for all the parts of a level, so that the processor can overlap them.
    """
    order, keys, ranks = ordering.order[low:high], ordering.binned, ordering.places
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
def _first_part(size: int) -> int:
    """About half, but whole runs of 8, 64, 512 ... rows, as these become the nodes of the tree."""
    shift = 3
    while size > 8 << shift:
        shift += 3
    return (((size - 1) >> shift) + 1) >> 1 << shift


@inlined
def halve(points: Floats, ordering: Ordering, low: int, cut: int, high: int) -> int:
    """Put the `cut - low` rows that lie lowest on the widest axis first, and return that axis."""
    stride = (high - low + _WIDTH_SAMPLE - 1) // _WIDTH_SAMPLE
    axis, least, most = _widest_axis(points, ordering.order, low, high, stride)
    if least == most:  # the rows that were sampled are copies, but the others need not be
        axis, least, most = _widest_axis(points, ordering.order, low, high, 1)
    crowd = 3 + ((high - low) >> 5)
    while least < most:
        low, high = _sort_into_bins(points, unsigned(axis), least, most, ordering, low, cut, high)
        if high - low <= crowd:
            break
        # Outliers or clusters left many rows in the bin at the cut: look closer at that one.
        before = most - least
        least, most = np.inf, -np.inf
        for i in range(unsigned(low), unsigned(high)):
            value = points[ordering.order[i], unsigned(axis)]
            least, most = min(least, value), max(most, value)
        if most - least == before:
            break
    return axis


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
def _sort_into_bins(
    points: Floats,
    axis: int,
    least: float,
    most: float,
    ordering: Ordering,
    low: int,
    cut: int,
    high: int,
) -> tuple[int, int]:
    """Returns the range of the bin at the cut."""
    order, binned, places = ordering
    bins = min(high - low, _MOST_BINS)
    scale = bins / (most - least)
    for i in range(0, bins, LANES):
        store(places, i, full_vector(0))
    for i in range(unsigned(low), unsigned(high)):
        position = (points[order[i], axis] - least) * scale
        number = np.int64(min(position if position > 0 else 0.0, bins - 1.0))
        binned[i] = order[i] << 8 | number
        places[unsigned(number)] += 1
    end, before_cut = low, 0
    for i in range(unsigned(bins)):
        end += places[i]
        places[i] = end
        before_cut += end <= cut
    cut_end = places[unsigned(before_cut)]
    for i in range(unsigned(low), unsigned(high)):
        place = places[binned[i] & 255] - 1
        places[binned[i] & 255] = place
        order[unsigned(place)] = binned[i] >> 8
    return places[unsigned(before_cut)], cut_end
