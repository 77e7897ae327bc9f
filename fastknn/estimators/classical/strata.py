"""Columns of labels, which are searched within each level instead of along an axis."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.numerics.columns import Columns, sort_column

# Levels lie so far apart that a search leaves one only when it has too few rows. Such a row then
# adds about nothing, provided that no two distances tie: hence a little noise within each level.
LEVEL_GAP = 2.0**10
_LEVEL_WIDTH = 2.0**-10
_MOST_THIN_SHARE = 0.1
_MOST_SLOTS_PER_ROW = 4  # up to which a table of all cells is quicker than a sort


class Levels(NamedTuple):
    codes: Integers  # from 0 to size − 1
    size: int

    def sizes(self) -> Integers:
        """For each row, the number of rows in its level, itself included."""
        return np.bincount(self.codes)[self.codes]

    def indicators(self, most: int, rows: Integers | slice = slice(None)) -> Floats:
        """One-hot rows for the most common levels; of two levels, for one."""
        count = 1 if self.size == 2 else most
        common = np.argsort(-np.bincount(self.codes), kind="stable")[:count]
        return (self.codes[rows] == common[:, None]).astype(np.float64)

    def axis(self, stream: int) -> Columns:
        """The levels laid out for a search. Variables must differ in their `stream` of noise."""
        return sort_column(self.codes * LEVEL_GAP + _noise(len(self.codes), stream))


def find_levels(numbers: Integers) -> Levels:
    """Number the levels by first appearance, so that their names do not matter."""
    if numbers.max() >= _MOST_SLOTS_PER_ROW * len(numbers):
        numbers = np.unique(numbers, return_inverse=True)[1]
    codes = numbers.astype(np.int64)
    return Levels(codes, _renumber(codes, np.full(codes.max() + 1, -1)))


def combine(columns: Sequence[Levels]) -> Levels:
    """One level for each combination of levels that occurs, whatever the order of the columns."""
    joint = columns[0]
    for column in columns[1:]:
        joint = find_levels(joint.codes * column.size + column.codes)
    return joint


def mostly_above(sizes: Integers, limit: int) -> bool:
    return bool(np.count_nonzero(sizes <= limit) <= _MOST_THIN_SHARE * len(sizes))


def mostly_alone(sizes: Integers) -> bool:
    return bool(2 * np.count_nonzero(sizes == 1) > len(sizes))


def cell_sizes(columns: Sequence[Levels]) -> Integers:
    return combine(columns).sizes()


@lru_cache(maxsize=3)
def _noise(n: int, stream: int) -> Floats:
    return np.random.default_rng(stream).random(n) * _LEVEL_WIDTH


@kernel
def _renumber(codes: Integers, new: Integers) -> int:
    size = 0
    for i in range(len(codes)):
        if new[codes[i]] < 0:
            new[codes[i]], size = size, size + 1
        codes[i] = new[codes[i]]
    return size
