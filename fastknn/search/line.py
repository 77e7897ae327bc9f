"""One dimension, where the neighbours of a sorted value are a window around it."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined
from fastknn.jit.memory import load, store
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import choose, just_above, unsigned
from fastknn.jit.vectors import LANES, full_vector, maximum, minimum

_AT_ONCE = 64


@parallel(grain=16384)
def slide_window(start: int, stop: int, values: Floats, k: int, radii: Floats) -> None:
    """The k-th distance is the least reach of the windows of k + 1 values that hold the query."""
    i = start
    while i < stop:
        if k <= i <= min(stop, len(values) - k) - LANES:
            centre, least = load(values, i), full_vector(np.inf)
            for first in range(i - k, i + 1):
                reach = maximum(centre - load(values, first), load(values, first + k) - centre)
                least = minimum(least, reach)
            store(radii, i, abs(least))
            i += LANES
        else:
            radius = np.inf
            for first in range(max(i - k, 0), min(i + 1, len(values) - k)):
                radius = min(radius, max(values[i] - values[first], values[first + k] - values[i]))
            radii[i] = abs(radius)
            i += 1


@parallel(grain=1024)
def count_on_line(
    start: int,
    stop: int,
    values: Floats,
    order: Integers,
    radii: Floats,
    strict: bool,
    counts: Integers,
) -> None:
    """The other values within `radii`, given `sort_with_order`. Both arrays are in row order."""
    reach, ends = np.empty(_AT_ONCE), np.empty((2, _AT_ONCE), np.int64)
    for first in range(start, stop, _AT_ONCE):
        size = min(_AT_ONCE, stop - first)
        for i in range(size):
            radius = radii[unsigned(order[unsigned(first + i)])]
            reach[i] = radius if strict else just_above(radius)
        _bisect(values, first, size, reach, ends)
        for i in range(size):
            counts[unsigned(order[unsigned(first + i)])] = ends[1, i] - ends[0, i]


@inlined
def _bisect(values: Floats, first: int, size: int, reach: Floats, ends: Integers) -> None:
    """Find the lowest and highest place in reach, in steps that all queries take together."""
    last = len(values) - 1
    farthest = 0.0
    for i in range(size):
        ends[0, i] = ends[1, i] = first + i
        farthest = max(farthest, reach[i])
    low, high, step = first, first + size - 1, size
    while (low >= step and values[low] - values[low - step] < farthest) or (
        high + step <= last and values[high + step] - values[high] < farthest
    ):
        step *= 2
    step += size
    while step > 1:
        step = (step + 1) >> 1
        for i in range(size):
            centre = values[unsigned(first + i)]
            low, high = max(ends[0, i] - step, 0), min(ends[1, i] + step, last)
            ends[0, i] = choose(centre - values[unsigned(low)] < reach[i], low, ends[0, i])
            ends[1, i] = choose(values[unsigned(high)] - centre < reach[i], high, ends[1, i])
