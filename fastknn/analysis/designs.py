"""Designs that use each random draw in several rows, as Saltelli's does.

Neighbours would take the shared values for information. Rows that share none are a plain sample.
"""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.samples.copies import group_rows
from fastknn.samples.rounding import is_regular
from fastknn.samples.tallies import tally

_LEAST_DRAWS = 30  # fewer values than this are the levels of a factor
_LEAST_REUSE = 1.5  # rows per value
_BEYOND_CHANCE = 10
_LEAST_SHARE = 0.05  # of the pairs of rows that agree in one input, those that agree in another


def independent_rows(inputs: Floats) -> Integers | None:
    """Rows of which no two share a draw; or None if the inputs do not reuse their draws."""
    tallies = [tally(column) for column in inputs.T]
    drawn = [j for j, distinct in enumerate(tallies) if len(distinct.values) >= _LEAST_DRAWS]
    if len(drawn) < 2:
        return None
    n, levels = len(inputs), [len(tallies[j].values) for j in drawn]
    if n < _LEAST_REUSE * max(levels):
        return None
    # Rounding and grids repeat values too, but on a lattice, and each column for itself.
    first, second = drawn[:2]
    apart = _matches(tallies[first].counts), _matches(tallies[second].counts)
    together = _matches(group_rows(inputs.take(drawn[:2], axis=1), -1).counts)
    are_replicates = len(group_rows(inputs.take(drawn, axis=1), -1).counts) == min(levels)
    is_linked = together > max(_LEAST_SHARE * min(apart), _BEYOND_CHANCE * np.prod(apart) / n**2)
    is_random = not any(is_regular(tallies[j].values, tallies[j].counts) for j in drawn)
    is_blocked = n <= 4 * (inputs.shape[1] + 1) * min(levels)  # Saltelli's blocks have 2m + 2 rows
    if not (are_replicates or (is_blocked and (is_linked or is_random))):
        return None
    return _first_users(np.array([tallies[j].values.searchsorted(inputs[:, j]) for j in drawn]))


def _matches(counts: Integers) -> float:
    """The number of ordered pairs of rows that are equal."""
    return float((counts * (counts - 1.0)).sum())


@kernel
def _first_users(codes: Integers) -> Integers:
    """Take each row none of whose (m, n) codes has been taken before."""
    m, n = codes.shape
    used, rows, count = np.zeros((m, n), np.bool_), np.empty(n, np.int64), 0
    for i in range(n):
        is_fresh = True
        for j in range(m):
            is_fresh &= not used[j, codes[j, i]]
        if is_fresh:
            for j in range(m):
                used[j, codes[j, i]] = True
            rows[count] = i
            count += 1
    return rows[:count]
