"""Designs that use each random draw in several rows, as Saltelli's does.

Neighbours would take the shared values for information. Rows that share none are a plain sample.
"""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.rows.grouping import group_rows
from fastknn.rows.rounding import is_regular
from fastknn.rows.tallies import tally

_LEAST_DRAWS = 30  # fewer values than this are the levels of a factor
_LEAST_REUSE = 1.5  # rows per value
_BEYOND_CHANCE = 10
_MOST_REPLICATES = 10  # more would cost time, and the error that is left is that of the points
_LEAST_SHARE = 0.05  # of the pairs of rows that agree in one input, those that agree in another


def rows_from_blocks(inputs: Floats) -> Integers | None:
    """If the rows come in blocks that only mix their first and last, as SALib's do: two of each.

    This also holds where values cannot tell, since an unscrambled sequence repeats them by itself.
    """
    n, m = inputs.shape
    for size in range(4, min(2 * m + 2, n // _LEAST_DRAWS) + 1):
        blocks = inputs[: n // size * size].reshape(-1, size, m)
        first, last = blocks[:, :1], blocks[:, -1:]
        if ((blocks == first) | (blocks == last)).all() and np.mean(first != last) > 0.5:
            drawn = sum(len(np.unique(column)) >= _LEAST_DRAWS for column in first[:, 0].T)
            # Plain replicates also equal the first or the last row of a block, but in every input.
            is_mixed = (blocks != first).any(axis=2) & (blocks != last).any(axis=2)
            if drawn >= 2 and is_mixed.mean() > 0.25:
                return _opposite_rows(blocks)
    return None


def _opposite_rows(blocks: Floats) -> Integers:
    """Two rows of each block that share nothing. Varying the choice blurs a Sobol lattice."""
    is_first = (blocks == blocks[:, :1]).all(axis=0)  # by place in the block, and column
    is_first = is_first[:, ~is_first[-1]]
    choices = np.argwhere(np.triu((is_first[:, None] != is_first).all(axis=2)))
    chosen = np.random.default_rng(0).choice(choices, len(blocks))
    return (blocks.shape[1] * np.arange(len(blocks))[:, None] + chosen).reshape(-1)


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


def replicate_rows(inputs: Floats, points: int) -> list[Integers]:
    """If the rows are runs at so many points: samples that each hold another run of every point."""
    _, groups, counts = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
    if len(counts) != points:
        return []
    members, starts = groups.reshape(-1).argsort(kind="stable"), counts.cumsum() - counts
    by_first_run = members[starts].argsort()
    turns = range(min(counts.max(), _MOST_REPLICATES))
    return [members[starts + turn % counts][by_first_run] for turn in turns]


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
