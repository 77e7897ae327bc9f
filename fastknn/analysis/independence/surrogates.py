"""Rearrangements of the rows that break a dependence, and keep what the null hypothesis allows."""

from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import scramble, unsigned

SURROGATES = ("auto", "shuffle", "local", "shift")
_PIECES = 16
_MOST_NEIGHBORS = 8  # in a cell, and at least half as many where the stratum has them


class Shuffles(NamedTuple):
    """Permutations within cells. They form a group, so the data is one surrogate among equals."""

    members: Integers  # the rows, cell by cell
    starts: Integers  # for each of them, where its cell starts in `members`
    seed: int

    def rows(self, numbers: range) -> Integers:
        """One permutation for each number. Number 0 is the data as it came."""
        return _shuffle(self.members, self.starts, self.seed, numbers.start, numbers.stop)


class Shifts(NamedTuple):
    """Rotations. Short ones stay in: without them the data would stand out under the null too."""

    n: int
    seed: int
    cycle: int = 0  # the rows after which one side repeats, so that a rotation only relabels it

    def rows(self, numbers: range) -> Integers:
        if self.cycle:
            return np.array([self._in_pieces(number) for number in numbers], np.int32)
        steps = np.r_[0, 1 + np.random.default_rng([self.seed, self.n]).permutation(self.n - 1)]
        twice = np.tile(np.arange(self.n, dtype=np.int32), 2)
        return np.array([twice[step : step + self.n] for step in steps[numbers]])

    def _in_pieces(self, number: int) -> Integers:
        """Rotate each stretch of whole cycles by itself, so that their phases no longer agree."""
        length = self.cycle * max(1, self.n // (_PIECES * self.cycle))
        piece, place = np.divmod(np.arange(self.n), length)
        sizes = np.bincount(piece)
        steps = np.random.default_rng([self.seed, number]).integers(sizes) * (number > 0)
        return piece * length + (place + steps[piece]) % sizes[piece]


def shuffles(strata: Integers, near: Floats, seed: int) -> Shuffles:
    """Within strata; and if there are (d, n) columns `near`, within cells of neighbours in them."""
    n, members = len(strata), strata.argsort(kind="stable")
    places, is_start = np.arange(n), np.diff(strata[members], prepend=-1) != 0
    while True:
        firsts, cell = np.flatnonzero(is_start), is_start.cumsum() - 1
        sizes = np.diff(firsts, append=n)
        if not len(near) or sizes.max() <= _MOST_NEIGHBORS:
            return Shuffles(members, firsts[cell], seed)
        points = near[:, members]  # halve each large cell along its widest axis
        widths = np.maximum.reduceat(points, firsts, 1) - np.minimum.reduceat(points, firsts, 1)
        members = members[np.lexsort((points[widths.argmax(axis=0)[cell], places], cell))]
        is_start[(firsts + sizes // 2)[sizes > _MOST_NEIGHBORS]] = True


@kernel
def _shuffle(members: Integers, starts: Integers, seed: int, first: int, last: int) -> Integers:
    """Fisher and Yates. Each surrogate has its own stream, so any task can draw it."""
    n = len(members)
    rows = np.empty((last - first, n), np.int32)
    for number in range(first, last):
        out, stream = rows[number - first], scramble(scramble(seed) ^ number)
        for at in range(n):
            choices = at - starts[at] + 1 if number else 0
            back = (scramble(stream ^ at) >> 31) * choices >> 32
            here, there = unsigned(members[at]), unsigned(members[unsigned(at - back)])
            out[here] = out[there]
            out[there] = here
    return rows
