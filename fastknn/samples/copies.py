"""Rows that are copies of each other: resampled particles, rejected MCMC steps, a bootstrap."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import float_to_bits, scramble, unsigned
from fastknn.samples.columns import take_rows
from fastknn.samples.rounding import is_regular
from fastknn.samples.tallies import Tally

_NEARLY_ALL = 0.99
_LEAST_DISTINCT = 30  # fewer distinct rows than this may well be a table of categories


class Copies(NamedTuple):
    firsts: Integers  # where each distinct row first stands
    counts: Integers  # how often it stands
    groups: Integers  # for each row, which distinct row it is


@portable
def no_copies() -> Copies:
    return Copies(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))


@portable
def find_copies(x: Floats, finest: int, distinct: Tally) -> Copies:
    """The copied rows, or `no_copies()` if rounding explains all repeats.

    `finest` is the column with the most distinct values, and `distinct` is its tally.
    """
    if len(distinct.values) == len(x):
        return no_copies()
    at_random = not is_regular(distinct.values, distinct.counts)
    if not may_be_copies(at_random, x.shape[1]):
        return no_copies()
    copies = group_rows(x, -1)
    rows = len(copies.firsts)
    if rows == len(x):
        return no_copies()
    if one_column_shows_copies(at_random, len(distinct.values), rows):
        return copies
    if x.shape[1] > 1:
        others = group_rows(take_rows(x, copies.firsts), finest)
        if other_columns_show_copies(len(x), rows, len(others.firsts)):
            return copies
    return no_copies()


@portable
def may_be_copies(at_random: bool, d: int) -> bool:
    """`at_random` says that the ties of the finest column lie on no lattice."""
    return at_random or d >= 3


@portable
def one_column_shows_copies(at_random: bool, values: int, rows: int) -> bool:
    """Whether the finest column, with so many values, is tie-free among the distinct rows."""
    return at_random and values >= _NEARLY_ALL * rows


@portable
def other_columns_show_copies(n: int, rows: int, rows_without_finest: int) -> bool:
    """If rounding made whole rows meet, many more would meet with the finest column left out."""
    return rows >= _LEAST_DISTINCT and rows - rows_without_finest < 0.1 * min(n - rows, rows)


@kernel
def group_rows(x: Floats, ignored: int) -> Copies:
    """Group equal rows by hashing, in order of first appearance, blind to the `ignored` column."""
    slots = 4
    while slots < 2 * len(x):
        slots *= 2
    table = np.zeros(slots, np.int32)  # one more than a group's number
    firsts, counts, groups = (
        np.empty(len(x), np.int64),
        np.zeros(len(x), np.int64),
        np.empty(len(x), np.int64),
    )
    for i in range(len(x)):
        code = 0
        for axis in range(x.shape[1]):
            code = scramble(code + float_to_bits(x[i, axis] + 0.0) * (axis != ignored))
        groups[i] = code & (slots - 1)
    found = 0
    for i in range(len(x)):
        slot = groups[i]
        while table[unsigned(slot)] and not _equal(x, i, firsts[table[slot] - 1], ignored):
            slot = (slot + 1) & (slots - 1)
        if not table[slot]:
            firsts[found], table[slot] = i, found + 1
            found += 1
        groups[i] = table[slot] - 1
        counts[groups[i]] += 1
    return Copies(firsts[:found], counts[:found], groups)


@inlined
def _equal(x: Floats, i: int, j: int, ignored: int) -> bool:
    equal = True
    for axis in range(x.shape[1]):
        equal &= (x[i, axis] == x[j, axis]) | (axis == ignored)
    return equal
