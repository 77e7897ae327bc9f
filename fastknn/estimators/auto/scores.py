"""The standard normal law, and columns brought to it by their ranks."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from fastknn.estimators.algebra import dot
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.scalars import unsigned

NORMAL_ENTROPY = 0.5 * float(np.log(2 * np.pi * np.e))


@portable
def normal_surprise(squared_lengths: Floats, d: int) -> Floats:
    """−log density of the standard Gaussian in d dimensions."""
    return 0.5 * squared_lengths + d * (NORMAL_ENTROPY - 0.5)


def normal_scores(ranks: Integers) -> Floats:
    """Each column made standard normal, in the same order."""
    return _look_up(score_table(ranks.shape[1]), ranks)


def score_table(n: int) -> Floats:
    """The score of each rank."""
    return _table(n) if n > 250_000 else _small_table(n)


@portable
def scores_resolve(spread: float, n: int) -> bool:
    """Whether a combination of scores with this spread is free of the lattice of the ranks."""
    return spread > 1.5 / n**0.5


@kernel
def _look_up(table: Floats, ranks: Integers) -> Floats:
    values = np.empty(ranks.shape)
    for j in range(len(ranks)):
        for i in range(ranks.shape[1]):
            values[j, i] = table[unsigned(ranks[j, i])]
    return values


def _table(n: int) -> Floats:
    table = ndtri(np.arange(0.5, n) / n)
    table *= (n / dot(table, table)) ** 0.5
    return table


_small_table = lru_cache(maxsize=16)(_table)
