"""Deal a large sample into regions that fit the cache, by cuts found on a subsample."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import keep_rolled, scramble, unsigned
from fastknn.jit.team import Team, run_on
from fastknn.jit.vectors import LANES
from fastknn.search.halving import CELL, halve, new_ordering

REGION_ROWS = 8192
_SHORTEST_STRIPE = 16_384  # numbers
_MOST_LEVELS = 12  # more regions would be more places to write to than the cache can follow
_DRAWS_PER_REGION = 32
_STRIPE_ROWS_PER_REGION = 128
_ROWS_AT_ONCE = 512
_PAGE, _MANY_PAGES = 512, 2**16  # numbers in a page of memory; pages that take a while to get


class _Cuts(NamedTuple):
    """A binary tree in which node i has the children 2i and 2i + 1."""

    axis: Integers
    value: Floats  # rows above it go to the second child


@portable
def is_one_region(x: Floats) -> bool:
    """Whether a sample is too small to gain from being dealt."""
    return len(x) <= 512 or len(x) <= REGION_ROWS // 2 and x.size <= 65_536


@portable
def deal(x: Floats, team: Team) -> tuple[Floats, Integers, Integers]:
    """The points region by region, with room for padding; their rows; and the regions' edges."""
    n = len(x)
    points, rows = np.empty((n + CELL, x.shape[1])), np.empty(n + CELL, np.int32)
    levels = 2  # at least enough pieces for a few threads
    while REGION_ROWS << levels < n and levels < _MOST_LEVELS:
        levels += 1
    regions = 1 << levels
    stripe = max(_STRIPE_ROWS_PER_REGION * regions, _SHORTEST_STRIPE // x.shape[1])
    stripes = (n + stripe - 1) // stripe
    cuts = _Cuts(np.empty(regions, np.uint32), np.empty(regions))
    labels = np.empty(n, np.uint16)
    places = np.empty((stripes, regions), np.int64)
    edges = np.empty(regions + 1, np.int64)
    _plan(x, cuts)
    run_on(team, _label, 0, stripes, (stripe, x, cuts, levels, labels, places))
    _accumulate(places, edges)
    if points.size > _MANY_PAGES * _PAGE:
        _touch(0, len(points), points, rows)
    _move(0, stripes, stripe, x, labels, places, points, rows)
    return points, rows, edges


@kernel
def as_one_region(x: Floats) -> tuple[Floats, Integers, Integers]:
    """What `deal` gives, for a sample that fits the cache as it is."""
    points, rows = np.empty((len(x) + CELL, x.shape[1])), np.empty(len(x) + CELL, np.int32)
    source, target = x.ravel(), points.ravel()
    for i in range(unsigned(x.size)):
        target[i] = source[i]
    for i in range(unsigned(len(x))):
        rows[i] = i
    edges = np.empty(2, np.int64)
    edges[0], edges[1] = 0, len(x)
    return points, rows, edges


@kernel
def _plan(x: Floats, cuts: _Cuts) -> None:
    regions = len(cuts.axis)
    size = regions * _DRAWS_PER_REGION
    drawn = np.empty((size + LANES, x.shape[1]))
    ordering = new_ordering(size)
    stride = len(x) // size
    for i in range(size):
        row = i * len(x) // size + scramble(i) % stride
        for axis in range(x.shape[1]):
            drawn[i, axis] = x[row, axis]
    span, low = size, 0
    for node in range(1, regions):
        axis, cut = halve(drawn, ordering, low, low + span, span // 2)
        value = drawn[ordering.order[cut], axis]
        # Rows on the cut stay together, on the side where they unbalance it least.
        balance = 0
        for i in range(low, low + span):
            other = drawn[ordering.order[i], axis]
            balance += (other > value) - (other < value)
        cuts.axis[node] = axis
        cuts.value[node] = value if balance >= 0 else np.nextafter(value, -np.inf)
        low += span
        if low == size:
            span, low = span // 2, 0


@parallel(grain=1)
def _label(
    start: int,
    stop: int,
    stripe: int,
    x: Floats,
    cuts: _Cuts,
    levels: int,
    labels: Integers,
    counts: Integers,
) -> None:
    regions = len(cuts.axis)
    for number in range(start, stop):
        for region in range(regions):
            counts[number, region] = 0
        end = min((number + 1) * stripe, len(x))
        for first in range(number * stripe, end, _ROWS_AT_ONCE):
            batch = range(unsigned(first), unsigned(min(first + _ROWS_AT_ONCE, end)))
            for i in batch:
                labels[i] = 1
            # Level by level, so that no step waits for the one before it.
            for _ in range(levels):
                for i in batch:
                    node = labels[i]
                    labels[i] = 2 * node + (x[i, cuts.axis[node]] > cuts.value[node])
            for i in batch:
                labels[i] -= regions
                counts[unsigned(number), labels[i]] += 1


@kernel
def _accumulate(places: Integers, edges: Integers) -> None:
    """Turn the counts of each stripe and region into the place where its rows start."""
    total = edges[0] = 0
    for region in range(places.shape[1]):
        for number in range(len(places)):
            places[number, region], total = total, total + places[number, region]
        edges[region + 1] = total


@parallel(grain=65536)
def _touch(start: int, stop: int, points: Floats, rows: Integers) -> None:
    """The first stripe to move would wait for every page at once, deaf to Ctrl-C."""
    for i in range(start, stop, _PAGE):
        points[i, 0] = rows[i] = 0


@parallel(grain=1)
def _move(
    start: int,
    stop: int,
    stripe: int,
    x: Floats,
    labels: Integers,
    places: Integers,
    points: Floats,
    rows: Integers,
) -> None:
    d = unsigned(x.shape[1])
    for number in range(unsigned(start), unsigned(stop)):
        first = np.int64(number) * stripe
        for i in range(unsigned(first), unsigned(min(first + stripe, len(x)))):
            place = unsigned(places[number, labels[i]])
            places[number, labels[i]] += 1
            rows[place] = i
            for axis in range(d):
                keep_rolled()
                points[place, axis] = x[i, axis]
