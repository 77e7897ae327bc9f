"""Tell what a tied value is, and undo rounding: spread it evenly over the cell that it came from.

A tied value lies on a lattice, with others about as frequent at even steps; or it is a point mass,
far more frequent than all others; or it repeats by chance or copying.
"""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import choose, scramble, unsigned
from fastknn.rows.tallies import UNEVENNESS, is_even

FEW_VALUES = 10  # fewer are a lattice, whatever their counts
MOST_POINT_MASSES = 4  # more are the points of a lattice
_COMPARABLE = 3  # counts within this factor belong to the same lattice
_MOST_BETWEEN = 20  # rows off the lattice for each one on it
_AT_ONCE = 128
# How far a tied value's cell reaches, and how far above it lie only its own noisy variants.
_DOWN, _UP, _OWN = range(3)


@kernel
def least_dominant_count(counts: Integers, n: int) -> float:
    """From which count on a value, or a row, outnumbers all but a few others tenfold."""
    highest = np.zeros(MOST_POINT_MASSES + 1)
    for count in counts:
        for place in range(len(highest) if count > highest[-1] else 0):
            highest[place], count = max(highest[place], count), min(highest[place], count)
    return max(min(20, 0.25 * n), 0.01 * n, 10 * highest[-1])


@kernel
def point_mass(values: Floats, counts: Integers, n: int) -> int:
    """The position of the largest point mass in a tally of n rows, or -1."""
    least, largest = least_dominant_count(counts, n), -1
    for i in range(len(counts) if len(counts) >= FEW_VALUES else 0):
        if counts[i] >= least and (largest < 0 or counts[i] > counts[largest]):
            beside = max(counts[i - 1] if i else 0, counts[i + 1] if i + 1 < len(counts) else 0)
            # Zeros beside a fair share of ones are counts, which have a discrete entropy.
            is_a_count = i == 0 and values[0] == 0 and values[1] == 1 and beside >= 0.005 * n
            largest = i if counts[i] >= 10 * beside and not is_a_count else largest
    return largest


@kernel
def is_regular(values: Floats, counts: Integers) -> bool:
    """Whether tied values lie on a lattice, which may be warped, rather than at random."""
    if len(values) < FEW_VALUES:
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
    return bool(max(even, even_heaps) > by_chance + max(3 * np.sqrt(by_chance) + 1, by_chance))


@kernel
def random_stream(seed: int, number: int) -> int:
    """Where the random numbers for one purpose start. Row i takes the i-th of them."""
    return scramble(scramble(seed) + number)


@kernel
def column_stream(column: Floats, values: Floats) -> int:
    """A number that follows from a column's rises and falls, and so not from its units or place.

    `values` are its distinct ones, if arithmetic may have left some of them slightly unequal.
    """
    stream, noise = 0, np.inf if len(values) > 1 else 0.0
    for i in range(1, len(values)):
        noise = min(noise, (values[i] - values[i - 1]) / 2)
    for i in range(1, len(column)):
        step = column[i] - column[i - 1]
        stream += scramble(3 * i + (step > noise) - (step < -noise)) >> 32
    return stream


def spread_singles(
    column: Floats, before: Floats, low: float, high: float, rng: np.random.Generator
) -> None:
    """After `spread_rows`, move in place the values that stood alone, if they are many.

    They were rounded too, and a linear map could lay their lattice bare.
    """
    single = np.flatnonzero(column == before)
    if len(column) > len(single) > max(len(column) / 10, 10):
        step = np.diff(np.sort(column[single])).min()
        shifts = step * rng.uniform(-0.5, 0.5, len(single))
        column[single] = np.clip(column[single] + shifts, low, high)


@kernel
def tied_cells(values: Floats, counts: Integers, may_overlap: bool) -> tuple[Floats, Floats]:
    """The tied values, and how far each one's cell reaches.

    A cell reaches halfway to the next point of its lattice; if cells `may_overlap`, past any much
    rarer values in between. With no lattice in sight, it is as wide as the gap to the next value.
    """
    tied, reach, size = np.empty(len(values)), np.empty((len(values), 3)), 0
    finest = np.inf  # the step of a lattice of few values, some of which may be missing
    for i in range(1, len(values) if len(values) < FEW_VALUES else 0):
        finest = min(finest, values[i] - values[i - 1])
    for i in range(len(values)):
        if counts[i] == 1:
            continue
        value = values[i]
        before = value - values[i - 1] if i else np.inf
        after = values[i + 1] - value if i + 1 < len(values) else np.inf
        below, lower = _peers(values, counts, i, -1, may_overlap)
        above, higher = _peers(values, counts, i, 1, may_overlap)
        # With significant digits the step changes at a value, whose cell is then lopsided.
        is_between = is_even(below, value, above)
        goes_down, goes_up = is_even(lower, below, value), is_even(value, above, higher)
        down, up = value - below, above - value
        if not (is_between or goes_down or goes_up):
            down = up = min(before, after, finest)
        elif not (goes_down and goes_up):
            down, up = down if goes_down else min(down, up), up if goes_up else min(down, up)
        tied[size], reach[size, _OWN] = value, after / 2
        reach[size, _DOWN], reach[size, _UP] = down / 2, up / 2
        size += 1
    return tied[:size], reach[:size]


@inlined
def _peers(values: Floats, counts: Integers, i: int, side: int, skips: bool) -> tuple[float, float]:
    """The next two values on one side that are not much rarer than the one before, or ±inf."""
    first, count, passed = side * np.inf, counts[i], 0
    while 0 <= i + side < len(values) and passed <= _MOST_BETWEEN * count:
        i += side
        if skips and _COMPARABLE * (counts[i] + 1) <= count:
            passed += counts[i]
        elif np.isinf(first):
            first, count, passed = values[i], min(count, counts[i]), 0
        else:
            return first, values[i]
    return first, side * np.inf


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
    stream: int,
) -> None:
    """Row i takes the random number `stream + i`, so a sample may be spread block by block."""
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
