"""Find the rows of a sample that are equal."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.scalars import float_to_bits, scramble, unsigned


class Copies(NamedTuple):
    firsts: Integers  # where each distinct row first stands
    counts: Integers  # how often it stands
    groups: Integers  # for each row, which distinct row it is


@portable
def no_copies() -> Copies:
    return Copies(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int64))


@kernel
def group_rows(x: Floats) -> Copies:
    """Group equal rows by hashing, in order of first appearance."""
    slots = 4
    while slots < 2 * len(x):
        slots *= 2
    table = np.zeros(slots, np.int32)  # one more than a group's number
    firsts, groups = np.empty(len(x), np.int64), np.empty(len(x), np.int64)
    counts = np.zeros(len(x), np.int64)
    for i in range(len(x)):
        code = 0
        for axis in range(x.shape[1]):
            code = scramble(code + float_to_bits(x[i, axis] + 0.0))
        groups[i] = code & (slots - 1)
    found = 0
    for i in range(len(x)):
        slot = groups[i]
        while table[unsigned(slot)] and not _equal(x, i, firsts[table[slot] - 1]):
            slot = (slot + 1) & (slots - 1)
        if not table[slot]:
            firsts[found], table[slot] = i, found + 1
            found += 1
        groups[i] = table[slot] - 1
        counts[groups[i]] += 1
    return Copies(firsts[:found], counts[:found], groups)


@inlined
def _equal(x: Floats, i: int, j: int) -> bool:
    equal = True
    for axis in range(x.shape[1]):
        equal &= x[i, axis] == x[j, axis]
    return equal
