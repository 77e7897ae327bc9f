"""Rearrangements of the rows that break a dependence, and keep what the null hypothesis allows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import scramble, unsigned

SURROGATES = ("auto", "shuffle", "local", "shift")
_PIECES = 16
_CUTS, _OVERLAP = 100, 4  # tried at each end of a series; and the rows compared there
_CLOSE_MATCH = 0.25  # in squared steps from row to row
_ROW_PRICE = 5.0  # halving the mismatch is worth dropping a seventh of the rows
_MOST_NEIGHBORS = 8  # in a cell, and at least half as many where the stratum has them


class Shuffles(NamedTuple):
    """Permutations within cells. They form a group, so the data is exchangeable with them."""

    members: Integers  # the rows, cell by cell
    starts: Integers  # for each of them, where its cell starts in `members`
    seed: int

    def rows(self, numbers: range) -> Integers:
        """One permutation for each number. Number 0 is the data as it came."""
        return _shuffle(self.members, self.starts, self.seed, numbers.start, numbers.stop)


class Shifts(NamedTuple):
    """Circular shifts. Short ones are included, since the test is valid only with all of them."""

    n: int
    seed: int
    piece: int = 0  # the length of stretches that are each rotated by their own step

    def rows(self, numbers: range) -> Integers:
        if self.piece:
            return np.array([self._in_pieces(number) for number in numbers], np.int32)
        steps = np.r_[0, 1 + np.random.default_rng([self.seed, self.n]).permutation(self.n - 1)]
        twice = np.tile(np.arange(self.n, dtype=np.int32), 2)
        return np.array([twice[step : step + self.n] for step in steps[numbers]])

    def _in_pieces(self, number: int) -> Integers:
        rows, rng = np.arange(self.n), np.random.default_rng([self.seed, number])
        stretches = np.split(rows, rows[self.piece :: self.piece]) if number else [rows[:0], rows]
        steps = [int(rng.integers(len(own))) if number else 0 for own in stretches]
        turned = [(own[step:], own[:step]) for own, step in zip(stretches, steps, strict=True)]
        return np.concatenate(sum(turned, ()))


class Exchanges(NamedTuple):
    """Permutations of whole trials, in which every row keeps its time."""

    trial: Integers  # of each row, from 0 on
    time: Integers
    seed: int

    def rows(self, numbers: range) -> Integers:
        table = np.full((self.trial.max() + 1, self.time.max() + 1), -1, np.int32)
        table[self.trial, self.time] = np.arange(len(self.trial))
        orders = shuffles(np.zeros(len(table), np.int64), np.empty(0), self.seed).rows(numbers)
        return np.array([self._exchanged(order, table) for order in orders])

    def _exchanged(self, order: Integers, table: Integers) -> Integers:
        """Where a trial lacks that time, go on along the cycle to the next one that has it."""
        donors = order[self.trial]
        rows = table[donors, self.time]
        lacking = np.flatnonzero(rows < 0)
        while len(lacking):
            donors[lacking] = order[donors[lacking]]
            rows[lacking] = table[donors[lacking], self.time[lacking]]
            lacking = lacking[rows[lacking] < 0]
        return rows


Surrogates = Shuffles | Shifts | Exchanges


def available(surrogates: Surrogates, wanted: int) -> int:
    """A whole series of n rows has only n − 1 rotations."""
    if isinstance(surrogates, Shifts) and not surrogates.piece:
        return min(wanted, surrogates.n - 1)
    return wanted


def cyclic_piece(n: int, cycle: int) -> int:
    """The `piece` for a periodic side, which one shift only relabels: a whole number of cycles."""
    return cycle and cycle * max(1, n // (_PIECES * cycle))


def matched_ends(sides: Sequence[Floats]) -> Integers:
    """End matching: a stretch of rows at whose end one of the (d, n) sides is much as at its start.

    A shift joins the ends. If both sides jump there, the jumps coincide in the data alone.
    """
    n = sides[0].shape[1]
    starts = np.unique(np.linspace(0, n // 4, _CUTS).astype(np.int64))
    stops, mismatches = n - _OVERLAP - starts, np.zeros((len(sides), len(starts), len(starts)))
    for side, mismatch in zip(sides, mismatches, strict=True):
        for column in side:
            steps = _OVERLAP * len(side) * np.square(np.diff(column)).mean()
            for at in range(_OVERLAP):
                mismatch += np.square(column[starts + at, None] - column[stops + at]) / steps
    cost = (
        np.log(mismatches.min(axis=0) + _CLOSE_MATCH) + _ROW_PRICE * (starts[:, None] - stops) / n
    )
    first, last = np.unravel_index(cost.argmin(), cost.shape)
    return np.arange(int(starts[first]), int(stops[last]))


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
