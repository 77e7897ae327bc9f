"""Columns of labels, which are searched within each level instead of along an axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Integers
from fastknn.numerics.columns import Columns, Shuffle, sort_column

# Levels lie so far apart that a search leaves one only when it has too few rows. Such a row then
# adds about nothing, provided that no two distances tie: hence a little noise within each level.
LEVEL_GAP = 2.0**10
_LEVEL_WIDTH = 2.0**-10
_MOST_THIN_SHARE = 0.1
_MOST_SLOTS_PER_ROW = 4  # up to which a table of all cells is quicker than a sort


class Levels(NamedTuple):
    codes: Integers  # numbered by first appearance, so that the labels themselves do not matter
    size: int
    axis: Columns

    def shuffled(self, shuffle: Shuffle) -> "Levels":
        return Levels(self.codes.take(shuffle.rows), self.size, self.axis.shuffled(shuffle))


def find_levels(values: Integers, rng: np.random.Generator) -> Levels:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    codes = first.argsort().argsort()[inverse]
    apart = codes * LEVEL_GAP + rng.random(len(codes)) * _LEVEL_WIDTH
    return Levels(codes, len(first), sort_column(apart))


def cells(columns: Sequence[Levels]) -> Integers:
    """One code for each combination of levels that occurs."""
    codes = columns[0].codes
    for column in columns[1:]:
        codes = codes * column.size + column.codes
        if codes.max() < _MOST_SLOTS_PER_ROW * len(codes):
            codes = np.cumsum(np.bincount(codes) > 0)[codes] - 1
        else:
            codes = np.unique(codes, return_inverse=True)[1]
    return codes


def cell_sizes(columns: Sequence[Levels]) -> Integers:
    """For each row, the number of rows with the same levels, itself included."""
    codes = cells(columns)
    return np.bincount(codes)[codes]


def mostly_above(sizes: Integers, limit: int) -> bool:
    return bool(np.count_nonzero(sizes <= limit) <= _MOST_THIN_SHARE * len(sizes))


def mostly_alone(sizes: Integers) -> bool:
    return bool(2 * np.count_nonzero(sizes == 1) > len(sizes))
