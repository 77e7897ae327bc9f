"""A column's distinct values and how often each occurs."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import choose, float_to_bits, unsigned

UNEVENNESS = 0.05  # of two gaps that count as even; also the chance that two random ones do
_NOISE_OCTAVES = 10  # at least, between the errors of arithmetic and the step of a lattice


class Tally(NamedTuple):
    values: Floats  # ascending
    counts: Integers


@portable
def tally(column: Floats) -> Tally:
    values = column.astype(np.float64)
    values.sort()
    counts = np.empty(len(values), np.int32)
    size = _count_runs(values, counts)
    if size < len(values):
        size = merge_noise(values[:size], counts[:size])
    return Tally(values[:size], counts[:size])


@kernel
def places_in(values: Floats, column: Floats, rows: Integers, places: Floats, at: int) -> None:
    """Write to column `at` of `places` which of a tally's values each of the given rows has."""
    for i in range(len(rows)):
        low, span = 0, len(values)
        while span > 1:
            low = choose(values[low + (span >> 1)] <= column[rows[i]], low + (span >> 1), low)
            span -= span >> 1
        places[i, at] = low


@kernel
def _count_runs(values: Floats, counts: Integers) -> int:
    run, start, last = 0, 0, values[0]
    for i in range(len(values)):
        new, last = values[i] != last, values[i]
        run, start = run + new, choose(new, i, start)
        values[unsigned(run)], counts[unsigned(run)] = last, i - start + 1
    return run + 1


@kernel
def merge_noise(values: Floats, counts: Integers) -> int:
    """Merge in place the values of a lattice that only arithmetic set apart; return the new size.

    Differences of prices in cents, say, come as 0.3, 0.30000000000000004 and 0.2999999999999972.
    Each group is then known by its least value.
    """
    noise = _noise_level(values)
    size, last = 0, -np.inf
    for i in range(len(values) if noise else 0):
        if values[i] - last < noise:
            counts[size - 1] += counts[i]
        else:
            values[size], counts[size] = values[i], counts[i]
            size, last = size + 1, values[i]
    return size if noise else len(values)


@kernel
def _noise_level(values: Floats) -> float:
    """A length in a wide void among the sizes of the gaps, above which lies a lattice; or 0."""
    occurs = np.zeros(2048, np.bool_)
    for i in range(1, len(values)):
        occurs[float_to_bits(values[i] - values[i - 1]) >> 52] = True
    above = -1
    for exponent in range(len(occurs) - 1, -1, -1):
        if occurs[exponent]:
            if above - exponent > _NOISE_OCTAVES and _is_lattice(values, 2.0 ** (above - 1025)):
                return 2.0 ** (above - 1025)
            above = exponent
    return 0.0


@inlined
def _is_lattice(values: Floats, noise: float) -> bool:
    groups = even = 0
    last = before_last = -np.inf
    for value in values:
        if value - last >= noise:
            groups, even = groups + 1, even + is_even(before_last, last, value)
            before_last, last = last, value
    return even >= max(2, 0.2 * groups)


@inlined
def is_even(a: float, b: float, c: float) -> bool:
    return abs((c - b) - (b - a)) < UNEVENNESS * (c - a)
