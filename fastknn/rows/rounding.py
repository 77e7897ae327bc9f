"""Undo rounding: spread each tied value evenly over the cell that it was rounded from."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import choose, scramble, unsigned
from fastknn.rows.tallies import UNEVENNESS, Tally, is_even

_LEAST_CONTINUOUS = 10  # fewer values than this are a lattice, whatever their counts
MOST_POINT_MASSES = 4  # more spikes than this are heaps: some rows were rounded more coarsely
_HEAP_HEIGHT = 4
_HEAPED_SHARE = 0.05
_AT_ONCE = 128
# How far a tied value's cell reaches, and how far above it lie only its own noisy variants.
_DOWN, _UP, _OWN = range(3)


@inlined
def is_spike(count: int, beside: int, n: int) -> bool:
    """Whether a value holds far more rows than those it is compared with, and enough to matter."""
    return count >= max(min(20, 0.25 * n), 0.01 * n, 10 * beside)


@inlined
def _tallest_beside(counts: Integers, i: int) -> int:
    tallest = 0
    for j in range(max(i - 2, 0), min(i + 3, len(counts))):
        tallest = max(tallest, counts[j] * (j != i))
    return tallest


@inlined
def _is_a_count(values: Floats, counts: Integers, i: int, n: int) -> bool:
    """Zeros beside a fair share of ones are counts, which have a discrete entropy."""
    return i == 0 and values[0] == 0 and values[1] == 1 and counts[1] >= 0.005 * n


@kernel
def point_mass(values: Floats, counts: Integers, n: int) -> int:
    """The position of the largest point mass in a tally of n rows, or -1."""
    spikes, largest = 0, -1
    for i in range(len(counts) if len(counts) >= _LEAST_CONTINUOUS else 0):
        if not is_spike(counts[i], 0, n) or _is_a_count(values, counts, i, n):
            continue
        if is_spike(counts[i], _tallest_beside(counts, i), n):
            spikes += 1
            largest = i if largest < 0 or counts[i] > counts[largest] else largest
    return largest if spikes <= MOST_POINT_MASSES else -1


@kernel
def is_regular(values: Floats, counts: Integers) -> bool:
    """Whether tied values lie on a lattice, which may be warped, rather than at random."""
    if len(values) < _LEAST_CONTINUOUS:
        return True
    # A heap is evenly spaced between other heaps, with untied values in the gaps.
    tied = even = even_heaps = 0
    last = before_last = -np.inf
    for i in range(len(values)):
        if counts[i] > 1:
            tied += 1
            even += 0 < i < len(values) - 1 and is_even(values[i - 1], values[i], values[i + 1])
            even_heaps += is_even(before_last, last, values[i])
            before_last, last = last, values[i]
    by_chance = UNEVENNESS * tied
    return bool(max(even, even_heaps) > by_chance + 3 * np.sqrt(by_chance))


@portable
def spread_column(
    x: Floats, column: int, distinct: Tally, low: float, high: float, seed: int
) -> None:
    """Spread the ties of a column of `x` in place, within [low, high]. It is not constant."""
    tied, reach = tied_cells(distinct.values, distinct.counts, len(x))
    if len(tied):
        spread_rows(0, len(x), x, column, tied, reach, low, high, seed, 0)


def spread_singles(
    column: Floats, before: Floats, low: float, high: float, rng: np.random.Generator
) -> None:
    """After `spread_column`, move in place the values that stood alone, if they are many.

    They were rounded too, and a linear map could lay their lattice bare.
    """
    single = np.flatnonzero(column == before)
    if len(single) > max(len(column) / 10, 10):
        step = np.diff(np.sort(column[single])).min()
        shifts = step * rng.uniform(-0.5, 0.5, len(single))
        column[single] = np.clip(column[single] + shifts, low, high)


@kernel
def tied_cells(values: Floats, counts: Integers, n: int) -> tuple[Floats, Floats]:
    """The tied values, and how far each one's cell reaches.

    A cell is as wide as the gap to the nearest other value; or for a heap, to the nearest heap.
    """
    tied, reach = np.empty(len(values)), np.empty((len(values), 3))
    heaps = np.empty(len(values), np.int64)
    size = heap_count = heaped_rows = 0
    step = np.inf  # of a lattice of few values, some of which may be missing
    for i in range(1, min(len(values), _LEAST_CONTINUOUS)):
        step = min(step, values[i] - values[i - 1])
    for i in range(len(values)):
        if counts[i] > 1:
            before = values[i] - values[i - 1] if i else np.inf
            after = values[i + 1] - values[i] if i + 1 < len(values) else np.inf
            tied[size], reach[size, _OWN] = values[i], after / 2
            reach[size, _DOWN] = reach[size, _UP] = min(before, after) / 2
            if _lattice_goes_on(values, counts, i, -1):
                reach[size, _DOWN] = before / 2
            if _lattice_goes_on(values, counts, i, 1):
                reach[size, _UP] = after / 2
            if len(values) < _LEAST_CONTINUOUS:
                reach[size, _DOWN] = reach[size, _UP] = step / 2
            elif counts[i] >= _HEAP_HEIGHT * _tallest_beside(counts, i):
                heaps[heap_count] = size
                heap_count, heaped_rows = heap_count + 1, heaped_rows + counts[i]
            size += 1
    if heap_count > MOST_POINT_MASSES and heaped_rows > _HEAPED_SHARE * n:
        for h in range(heap_count):
            before = tied[heaps[h]] - tied[heaps[h - 1]] if h else np.inf
            after = tied[heaps[h + 1]] - tied[heaps[h]] if h + 1 < heap_count else np.inf
            reach[heaps[h], _DOWN] = reach[heaps[h], _UP] = min(before, after) / 2
    return tied[:size], reach[:size]


@inlined
def _lattice_goes_on(values: Floats, counts: Integers, i: int, side: int) -> bool:
    """With significant digits the step changes at a value, whose cell is then wider on one side."""
    if not 0 <= i + 2 * side < len(values) or 2 * counts[i + side] < counts[i]:
        return False
    return is_even(side * values[i], side * values[i + side], side * values[i + 2 * side])


@parallel(grain=4096)
def spread_rows(
    start: int,
    stop: int,
    x: Floats,
    column: int,
    tied: Floats,
    reach: Floats,
    low: float,
    high: float,
    seed: int,
    first_row: int,
) -> None:
    """Each row's draw follows from its number in the sample, where `x` starts at `first_row`."""
    stream = scramble(scramble(seed) + column) + first_row
    values, places = x[:, column], np.empty(_AT_ONCE, np.uint64)
    for first in range(start, stop, _AT_ONCE):
        size, span = min(_AT_ONCE, stop - first), len(tied)
        for i in range(size):
            places[i] = 0
        while span > 1:  # a bisection that the rows take in step, so that none waits for another
            half = unsigned(span >> 1)
            for i in range(size):
                ahead = places[i] + half
                places[i] = choose(tied[ahead] <= values[unsigned(first + i)], ahead, places[i])
            span -= span >> 1
        for i in range(size):
            value = values[unsigned(first + i)]
            least = max(value - reach[places[i], _DOWN], low)
            most = min(value + reach[places[i], _UP], high)
            moved = least + (most - least) * (scramble(stream + first + i) * 2.0**-63)
            above = value - tied[places[i]]
            is_tied = (above >= 0) & (above < reach[places[i], _OWN])
            values[unsigned(first + i)] = choose(is_tied, moved, value)
