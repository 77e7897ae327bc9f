"""Rows that are copies of each other: resampled particles, rejected MCMC steps, a bootstrap."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import float_to_bits, scramble, unsigned
from fastknn.samples.columns import take_rows
from fastknn.samples.rounding import Tally, is_regular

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
    if not at_random and x.shape[1] < 3:
        return no_copies()
    copies = group_rows(x, -1)
    rows = len(copies.firsts)
    if rows == len(x):
        return no_copies()
    if at_random and len(distinct.values) >= _NEARLY_ALL * rows:
        return copies
    # If rounding made whole rows meet, many more would meet with the finest column left out.
    if x.shape[1] > 1 and rows >= _LEAST_DISTINCT:
        others = group_rows(take_rows(x, copies.firsts), finest)
        if rows - len(others.firsts) < 0.1 * min(len(x) - rows, rows):
            return copies
    return no_copies()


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
