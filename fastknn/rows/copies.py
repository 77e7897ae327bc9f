"""Tell copied rows (resampled particles, rejected MCMC steps, a bootstrap) from chance repeats.

Rows of labels, lattice points and point masses meet by chance, and rows that share a continuous
value do not. A lattice counts as continuous where it is too sparsely filled for rows to meet.
"""

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.arrays import take_rows
from fastknn.rows.grouping import Copies, group_rows, no_copies
from fastknn.rows.rounding import FEW_VALUES, is_regular, least_dominant_count
from fastknn.rows.tallies import Tally, places_in, tally
from fastknn.search.index import max_norm, neighbors_among

Flags = NDArray[np.bool_]

_LEAST_MEETINGS = 5  # chance collisions to expect, for their absence to be significant
_LEAST_ISOLATED = 10  # repeated rows
_MOST_QUERIES = 2000
_ENOUGH_ROWS = 6000
_MOST_KEYS = 8  # sets of columns to try


@portable
def find_copies(x: Floats, tallies: list[Tally], is_label: Flags) -> Copies:
    """The distinct draws among the rows, or `no_copies()` if chance explains all repeats."""
    outer = _outer_rows(x, tallies)
    if len(outer) and not len(_among(take_rows(x, outer), tallies, is_label).firsts):
        return no_copies()
    return _among(x, tallies, is_label)


@portable
def _outer_rows(x: Floats, tallies: list[Tally]) -> Integers:
    """Of a large sample on a lattice, a slab at its edge, where copies would show best."""
    wanted, finest = max(_ENOUGH_ROWS, len(x) // 16), 0
    for column in range(len(tallies)):
        if len(x) < 4 * wanted or not is_regular(*tallies[column]):
            return np.empty(0, np.int64)
        finest = column if len(tallies[column].values) > len(tallies[finest].values) else finest
    values, counts = tallies[finest]
    return np.flatnonzero(
        x[:, finest] < values[min((counts.cumsum() < wanted).sum() + 1, len(values) - 1)]
    )


@portable
def _among(x: Floats, tallies: list[Tally], is_label: Flags) -> Copies:
    equal = group_rows(x)
    (n, d), distinct = x.shape, len(equal.firsts)
    if distinct == n:
        return no_copies()
    # Each distinct row, as the places of its values among those of their columns.
    places, is_own = np.empty((distinct, d)), np.zeros(distinct, np.bool_)
    levels = np.zeros(d, np.int64)
    is_ordered, is_whole = np.zeros(d, np.bool_), np.zeros(d, np.bool_)
    for column in range(d):
        values, counts = tallies[column]
        places_in(values, x[:, column], equal.firsts, places, column)
        is_continuous = not is_label[column] and not is_regular(values, counts)
        if not (is_continuous and _mark_own_values(places, column, len(values), is_own)):
            levels[column] = len(values)
            is_ordered[column] = len(values) >= FEW_VALUES and not is_label[column]
            is_whole[column] = (values == np.floor(values)).all()
    if not is_own.any() and not is_ordered.any():
        return no_copies()
    key = _key_columns(places, levels)
    if key.any() or not is_own.any():
        # Whole numbers in so small a table may be codes, among which nothing is adjacent.
        lattice = np.flatnonzero(is_ordered & key & ~is_whole if key.any() else is_ordered)
        is_own[:] = len(lattice) > 1
        for rows in np.arange(distinct), _frequent_rows(equal.counts):
            is_own[:] = is_own[0] and _isolated_rows_repeat(places, equal.counts, rows, lattice)
    return _merged(equal, is_own) if is_own.any() else no_copies()


@kernel
def _mark_own_values(places: Floats, column: int, size: int, is_own: Flags) -> bool:
    """If nearly every value belongs to one distinct row alone, mark those rows."""
    users, alone = np.zeros(size, np.int64), 0
    for row in range(len(places)):
        users[int(places[row, column])] += 1
    for count in users:
        alone += count == 1
    for row in range(len(places) if alone >= 0.9 * size else 0):
        is_own[row] |= users[int(places[row, column])] == 1
    return alone >= 0.9 * size


@kernel
def _key_columns(places: Floats, levels: Integers) -> Flags:
    """Discrete columns that determine any others, as the inputs of a table of results do; or none.

    They tell all distinct rows apart, although they have so few cells that chance would not.
    Columns with 0 `levels` are continuous.
    """
    (distinct, d), left = places.shape, levels.copy()
    key, pairs = np.zeros(d, np.bool_), np.empty((distinct, 2))
    order = np.empty(d, np.int64)
    for place in range(d):  # the finest first
        order[place] = left.argmax()
        left[order[place]] = -1
    for first in range(min(d, _MOST_KEYS)):
        key[:], pairs[:], cells, meetings = False, 0.0, 1, distinct**2 / 2
        for place in range(d):
            column = order[(first + d - 1 - place) % d]
            if levels[column] < 2 or meetings < _LEAST_MEETINGS:
                continue
            users, agreement = np.zeros(levels[column]), 0.0
            for row in range(distinct):
                pairs[row, 1] = places[row, column]
                agreement += 2 * users[int(pairs[row, 1])] + 1
                users[int(pairs[row, 1])] += 1
            groups = group_rows(pairs)
            if len(groups.firsts) > cells:
                key[column], cells = True, len(groups.firsts)
                meetings *= agreement / distinct**2
                for row in range(distinct):
                    pairs[row, 0] = groups.groups[row]
            if cells == distinct and meetings >= _LEAST_MEETINGS:
                return key
    key[:] = False
    return key


@portable
def _isolated_rows_repeat(
    places: Floats, counts: Integers, rows: Integers, columns: Integers
) -> bool:
    """Whether some of the given rows repeat although the cells around them are empty.

    By chance, a second row lands in one of those cells at least twice as often as in the same one.
    """
    if np.count_nonzero(counts[rows] > 1) < _LEAST_ISOLATED:
        return False
    cells = np.empty((len(rows), len(columns)))
    for at in range(len(columns)):
        values = places[:, columns[at]]
        places_in(tally(values[rows]).values, values, rows, cells, at)
    asked = np.arange(0, len(rows), 1 + len(rows) // _MOST_QUERIES)
    distances = neighbors_among(cells, take_rows(cells, asked), 3, max_norm(), True)[0]
    return _outnumber_pairs(distances, counts[rows[asked]])


@kernel
def _outnumber_pairs(distances: Floats, counts: Integers) -> bool:
    repeated = paired = 0
    for i in range(len(counts)):
        repeated += distances[i, 1] > 1 and counts[i] > 1
        paired += distances[i, 1] <= 1 < distances[i, 2]
    return repeated >= _LEAST_ISOLATED + paired / 2


@kernel
def _frequent_rows(counts: Integers) -> Integers:
    """The rows that repeat most. If some were rounded more coarsely, they are these."""
    total = squares = 0.0
    for count in counts:
        total, squares = total + count, squares + count * float(count)
    rows, size = np.empty(len(counts), np.int64), 0
    for row in range(len(counts)):
        rows[size] = row
        size += counts[row] > 0.4 * squares / total
    return rows[:size]


@kernel
def _merged(equal: Copies, is_copied: Flags) -> Copies:
    """Merge the repeats of the given distinct rows, unless they make a point mass."""
    n = len(equal.groups)
    most, names = least_dominant_count(equal.counts, n), np.empty((n, 1))
    for row, group in enumerate(equal.groups):
        names[row] = equal.firsts[group] if is_copied[group] and equal.counts[group] < most else row
    copies = group_rows(names)
    return copies if len(copies.firsts) < n else no_copies()
