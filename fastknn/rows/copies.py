"""Tell copied rows (resampled particles, rejected MCMC steps, a bootstrap) from rounded ones."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.arrays import take_rows
from fastknn.rows.grouping import Copies, group_rows, no_copies
from fastknn.rows.rounding import is_regular
from fastknn.rows.tallies import Tally, tally

_NEARLY_ALL = 0.99
_ENOUGH_ROWS = 3000
_COPIES_STAND_OUT = 5  # times as many pairs in one cell as across any one border
_LEAST_DISTINCT = 30  # fewer distinct rows than this may well be a table of categories


@portable
def find_copies(x: Floats, finest: int, distinct: Tally, combinations: float) -> Copies:
    """The copied rows, or `no_copies()` if rounding explains all repeats.

    `finest` is the column with the most distinct values, and `distinct` is its tally.
    `combinations` is the product of the columns' numbers of values.
    """
    if len(distinct.values) == len(x):
        return no_copies()
    at_random = not is_regular(distinct.values, distinct.counts)
    if not may_be_copies(at_random, len(x), x.shape[1], combinations):
        return no_copies()
    copies = group_rows(x, -1)
    rows = len(copies.firsts)
    if rows == len(x):
        return no_copies()
    if one_column_shows_copies(at_random, len(distinct.values), rows):
        return copies
    if x.shape[1] == 1:
        return no_copies()
    unique = take_rows(x, copies.firsts)
    if at_random or x.shape[1] > 2:
        others = group_rows(unique, finest)
        if other_columns_show_copies(len(x), rows, len(others.firsts)):
            return copies
    return copies if cells_show_copies(unique, copies.counts, finest) else no_copies()


@portable
def may_be_copies(at_random: bool, n: int, d: int, combinations: float) -> bool:
    """`at_random` says that the ties of the finest column lie on no lattice."""
    return at_random or d >= 3 or combinations > n


@portable
def one_column_shows_copies(at_random: bool, values: int, rows: int) -> bool:
    """Whether the finest column, with so many values, is tie-free among the distinct rows."""
    return at_random and values >= _NEARLY_ALL * rows


@portable
def other_columns_show_copies(n: int, rows: int, rows_without_finest: int) -> bool:
    """If rounding made whole rows meet, many more would meet with the finest column left out."""
    return rows >= _LEAST_DISTINCT and rows - rows_without_finest < 0.1 * min(n - rows, rows)


@portable
def cells_show_copies(unique: Floats, counts: Integers, finest: int) -> bool:
    """Rounding puts rows into adjacent cells about as often as into the same one; copying does not.

    `unique` holds distinct rows. With more than three columns, the test above is enough.
    """
    d, n = unique.shape[1], counts.sum()
    if d > 3 or len(unique) < _LEAST_DISTINCT or len(unique) > _NEARLY_ALL * n:
        return False
    across = unique[:, (finest + 1) % d]
    low, high = _central_slab(across)
    rows, together = _fuller_rows(counts, across, low, high)
    cells = take_rows(unique, rows)
    for column in range(d):
        values = tally(cells[:, column]).values
        if column == finest and _are_codes(values):
            return False
        _number_cells(cells, column, values)
    for direction in range(3**d // 2):
        groups = group_rows(_with_neighbors(cells, direction), -1).groups
        if _COPIES_STAND_OUT * _pairs_across(groups, counts, rows) > together:
            return False
    return True


@portable
def _central_slab(column: Floats) -> tuple[float, float]:
    """Limits that hold enough rows to judge by."""
    if len(column) < 2 * _ENOUGH_ROWS:
        return -np.inf, np.inf
    drawn = column[:: len(column) // 1000].copy()
    drawn.sort()
    half = len(drawn) * _ENOUGH_ROWS // (2 * len(column))
    return drawn[len(drawn) // 2 - half], drawn[len(drawn) // 2 + half]


@kernel
def _fuller_rows(
    counts: Integers, column: Floats, low: float, high: float
) -> tuple[Integers, float]:
    """The rows of a slab, less those between heaps; and the ordered pairs of equal ones."""
    total = squares = together = 0.0
    for row in range(len(counts)):
        count = float(counts[row]) if low <= column[row] <= high else 0.0
        total, squares = total + count, squares + count * count
    rows, size = np.empty(len(counts), np.int64), 0
    for row in range(len(counts)):
        if low <= column[row] <= high and counts[row] > 0.4 * squares / total:
            rows[size], size = row, size + 1
            together += counts[row] * (counts[row] - 1.0)
    return rows[:size], together


@kernel
def _are_codes(values: Floats) -> bool:
    """Consecutive whole numbers may be labels, among which nothing is adjacent."""
    whole = len(values) > 0.9 * (values[-1] - values[0])
    for value in values:
        whole &= value == np.rint(value)
    return whole or len(values) < _LEAST_DISTINCT // 3


@kernel
def _number_cells(cells: Floats, column: int, values: Floats) -> None:
    for row in range(len(cells)):
        low, high = 0, len(values)
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if values[middle] <= cells[row, column] else (low, middle)
        cells[row, column] = low


@kernel
def _with_neighbors(cells: Floats, direction: int) -> Floats:
    """The cells, and then each moved by the digits of `direction` in base 3, less 1."""
    n, d = cells.shape
    both = np.empty((2 * n, d))
    for column in range(d):
        step = direction // 3**column % 3 - 1
        for row in range(n):
            both[row, column], both[n + row, column] = cells[row, column], cells[row, column] + step
    return both


@kernel
def _pairs_across(groups: Integers, counts: Integers, rows: Integers) -> float:
    held, pairs = np.zeros(len(groups)), 0.0
    for i in range(len(rows)):
        held[groups[i]] += counts[rows[i]]
    for i in range(len(rows)):
        pairs += counts[rows[i]] * held[groups[len(rows) + i]]
    return pairs
