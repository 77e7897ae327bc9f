"""Sort the columns of a joint sample, and decide what its ties mean for information.

Spreading a tie within its cell can be undone, so it leaves information as it is. Unlike entropy,
information is therefore finite with point masses, and nothing needs refusing.
"""

from typing import NamedTuple

import numpy as np

from fastknn.inputs.options import SPREAD
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.arrays import take_rows, wrap
from fastknn.numerics.columns import Columns, count_levels, sort_columns
from fastknn.rows.copies import find_copies
from fastknn.rows.grouping import Copies, no_copies
from fastknn.rows.rounding import point_mass, spread_column
from fastknn.rows.tallies import tally

# So few distinct rows, each so often, are the combinations of some labels rather than copies.
_MOST_COMBINATIONS, _LEAST_REPEATS = 100, 8
_MOST = 0.9


class Joint(NamedTuple):
    tied: Floats  # (n, d): the distinct rows, as they came
    columns: Columns  # the same, with ties spread
    levels: Integers  # how many values each column had
    copies: Copies


@portable
def sort_and_untie(x: Floats, period: Floats, ties: int, seed: int) -> Joint:
    """`x` is finite. Copied rows are merged and ties are spread only if `ties` says so."""
    points, copies = wrap(x, period), no_copies()
    columns = sort_columns(points.T.copy(), period)
    levels = count_levels(columns.ordered)
    if ties != SPREAD or _is_tie_free(levels, len(x)):
        return Joint(points, columns, levels, copies)
    copies = copied_rows(x, levels)
    tied = take_rows(x, copies.firsts) if len(copies.firsts) else x
    spread = tied.copy()  # not wrapped yet, which would leave a lattice's values slightly unequal
    levels = spread_columns(spread, seed)
    columns = sort_columns(wrap(spread, period).T.copy(), period)
    return Joint(wrap(tied, period), columns, levels, copies)


@portable
def copied_rows(x: Floats, levels: Integers) -> Copies:
    """As `find_copies`, but a point mass among values that are otherwise single is no copy."""
    finest, combinations = int(levels.argmax()), 1.0
    for count in levels:
        combinations *= float(count)
    values = tally(x[:, finest])
    size = len(values.counts)
    if (
        point_mass(values.values, values.counts, len(x)) >= 0
        and _count_singles(values.counts) > _MOST * size
    ):
        return no_copies()
    copies = find_copies(x, finest, values, combinations)
    distinct = len(copies.firsts)
    are_labels = distinct <= _MOST_COMBINATIONS and len(x) >= _LEAST_REPEATS * distinct
    return no_copies() if are_labels else copies


@portable
def spread_columns(x: Floats, seed: int) -> Integers:
    """Spread ties in place, and give the number of values that each column had."""
    levels = np.empty(x.shape[1], np.int64)
    for column in range(x.shape[1]):
        distinct = tally(x[:, column])
        levels[column] = len(distinct.values)
        if 1 < levels[column] < len(x):
            spread_column(x, column, distinct, -np.inf, np.inf, seed)
    return levels


@kernel
def _count_singles(counts: Integers) -> int:
    singles = 0
    for count in counts:
        singles += count == 1
    return singles


@kernel
def _is_tie_free(levels: Integers, n: int) -> bool:
    """Constant columns do not count: they are left out of every estimate."""
    free = True
    for count in levels:
        free &= count == n or count == 1
    return free
