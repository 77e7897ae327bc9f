"""Euclidean neighbours in so many dimensions that no box prunes: every pair is looked at.

As |x − y|² = |x|² + |y|² − 2 x·y, that is a matrix product. It is taken in float32, with a margin
for all its rounding, and only picks the pairs that are then measured in float64. Within one sample,
each pair serves both its ends.
"""

from typing import Any, NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, portable, summing
from fastknn.jit.deferring import deferred
from fastknn.jit.networks import PANEL, products_above
from fastknn.jit.parallel import parallel
from fastknn.jit.progress import rounds
from fastknn.jit.scalars import aligned, lowest_bit, unsigned
from fastknn.jit.vectors import HALF, LANES
from fastknn.search.grid import Grid
from fastknn.search.jobs import Job, Shortlists, clear, insert, new_shortlists, report
from fastknn.search.metric import OTHER_SAMPLE, SQUARES
from fastknn.search.pairs import QUERY, QUERY_BITS, measure_pairs

_CHUNK = 384  # rows: enough to make up for converting them, and few enough for the cache
_ROUNDING = 2.0**-24


class _Side(NamedTuple):
    """A chunk of queries or of points."""

    points: Floats
    rows: Integers
    first: int
    size: int
    floors: Any  # for each, the least −|x − y|² / 2 that could enter its list


@deferred(like=None)
def search_by_products(grid: Grid, queries: Grid, theiler: int, job: Job) -> None:
    """In each round a chunk meets one other, so no two threads ever write to the same list."""
    lists = new_shortlists(queries.size, job.k, job)
    _clear_or_report(0, queries.size, lists, job, False)
    pieces = (grid.size + _CHUNK - 1) // _CHUNK + 3 & -4  # so that no round leaves a thread idle
    others = (grid.size + pieces - 1) // pieces + PANEL - 1 & -PANEL
    chunks = partners = (grid.size + others - 1) // others
    size = _CHUNK // 2 if theiler == OTHER_SAMPLE else others
    while theiler != OTHER_SAMPLE and partners & (partners - 1):
        partners += 1
    for number in rounds(partners, "compare all pairs"):
        asking = (queries.size + size - 1) // size
        _meet(0, asking, size, others, number, chunks, grid, queries, theiler, job.k, lists)
    _clear_or_report(0, queries.size, lists, job, True)


@parallel(grain=4096)
def _clear_or_report(start: int, stop: int, lists: Shortlists, job: Job, done: bool) -> None:
    for query in range(start, stop):
        if done:
            report(lists, query, job, query)
        else:
            clear(lists, query, np.inf)


@parallel(grain=1)
def _meet(
    start: int,
    stop: int,
    size: int,
    others: int,
    number: int,
    chunks: int,
    grid: Grid,
    queries: Grid,
    theiler: int,
    k: int,
    lists: Shortlists,
) -> None:
    """Round `number` for a range of chunks of `size` queries. Those of points have `others`."""
    width = (grid.points.shape[1] + 3) & -2  # two more columns, and even
    floats = aligned(_CHUNK * (width + 1), np.float64).view(np.float32)
    panels, packed = floats[2 * _CHUNK :], floats[_CHUNK * (width + 2) :]
    pairs, distances = np.empty(2 * PANEL * HALF, np.int64), np.empty(2 * PANEL * HALF)
    for chunk in range(start, stop):
        other = number if theiler == OTHER_SAMPLE else chunk ^ number
        if other >= chunks or other < chunk and theiler != OTHER_SAMPLE:
            continue
        a = _side(queries, chunk * size, size, floats)
        b = _side(grid, other * others, others, floats[_CHUNK:])
        asking, points = a.points[a.first :][: a.size], b.points[b.first :][: b.size]
        scale = _pack(asking, points, width, panels, packed)
        _compare(a, b, width, panels, packed, scale, theiler, k, lists, pairs, distances)


@portable
def _side(grid: Grid, first: int, size: int, floors: Any) -> _Side:
    return _Side(grid.points, grid.rows, first, min(size, grid.size - first), floors)


@summing
def _pack(a: Floats, b: Floats, width: int, panels: Any, packed: Any) -> float:
    """Rows (x, −|x|²/2, 1) and (y, 1, −|y|²/2), whose product is at least −|x − y|² / 2.

    They are measured from one of the queries, which keeps the margin small, and are multiplied by
    the scale that is returned. The queries are transposed, in panels.
    """
    d, origin, extent = a.shape[1], a[len(a) // 2], 1e-140
    for axis in range(d):
        extent = max(extent, abs(a[0, axis] - origin[axis]), abs(b[0, axis] - origin[axis]))
    scale = 1 / extent
    for side in range(2):
        x = b if side else a
        for i in range((len(x) + PANEL - 1) & -PANEL):
            row, out, total = x[min(i, len(x) - 1)], packed[i * width :], 0.0
            for axis in range(unsigned(d)):
                value = (row[axis] - origin[axis]) * scale
                out[axis] = value
                total += value * value
            out[width - 1] = 0
            # What might overflow becomes NaN, which always passes.
            out[d + side] = ((d + 16) * _ROUNDING - 0.5) * total if total < 1e36 else np.nan
            out[d + 1 - side] = 1
        for first in range(0, 0 if side else len(a), PANEL):
            for axis in range(width):
                for lane in range(PANEL):
                    at = unsigned(first * width + axis * PANEL + lane)
                    panels[at] = packed[unsigned((first + lane) * width + axis)]
    return scale


@inlined
def _compare(
    a: _Side,
    b: _Side,
    width: int,
    panels: Any,
    packed: Any,
    scale: float,
    theiler: int,
    k: int,
    lists: Shortlists,
    pairs: Integers,
    distances: Floats,
) -> None:
    """Measure the pairs that pass the product, eight at a time, and offer them to the lists."""
    both = theiler != OTHER_SAMPLE
    same = both and a.first == b.first
    for i in range(_CHUNK):
        a.floors[i] = _floor(lists, a.first + i, k, scale) if i < a.size else np.inf
        b.floors[i] = _floor(lists, b.first + i, k, scale) if i < b.size and both else np.inf
    waiting = 0
    for first in range(0, a.size, PANEL):
        for j in range(first if same else 0, b.size, HALF):
            near = products_above(panels, first, a.floors, packed, j, b.floors, width)
            while near:
                pair = lowest_bit(near)
                i, other = first + pair % PANEL, j + pair // PANEL
                pairs[waiting] = other << QUERY_BITS | i
                waiting += i < (other if same else a.size) and other < b.size
                near &= near - 1
            ending = first + PANEL >= a.size and j + HALF >= b.size
            count = waiting if ending else waiting & -LANES
            if count:
                waiting -= count
                asking, points = a.points[a.first :], b.points[b.first :]
                measure_pairs(asking, points, pairs[waiting:], count, SQUARES, distances)
                for item in range(count):
                    i, other = pairs[waiting + item] & QUERY, pairs[waiting + item] >> QUERY_BITS
                    row, own = b.rows[b.first + other], a.rows[a.first + i]
                    if abs(own - row) > theiler:
                        _offer(a, i, distances[item], row, k, scale, lists)
                        if both:
                            _offer(b, other, distances[item], own, k, scale, lists)


@inlined
def _floor(lists: Shortlists, query: int, k: int, scale: float) -> float:
    reach = lists.values[unsigned(query), unsigned(k - 1)]
    return -0.5 * (reach * scale) ** 2 - 1e-30 if reach else np.inf  # 1e-30 covers underflow


@inlined
def _offer(
    side: _Side, i: int, distance: float, row: int, k: int, scale: float, lists: Shortlists
) -> None:
    insert(lists, side.first + i, distance, row)
    side.floors[unsigned(i)] = _floor(lists, side.first + i, k, scale)
