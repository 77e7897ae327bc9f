"""The standard normal law, and columns brought to it by their ranks."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from fastknn.jit.compiling import Floats, Integers, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import unsigned
from fastknn.numerics.algebra import dot

NORMAL_ENTROPY = 0.5 * float(np.log(2 * np.pi * np.e))


@portable
def normal_surprise(squared_lengths: Floats, d: int) -> Floats:
    """−log density of the standard Gaussian in d dimensions."""
    return 0.5 * squared_lengths + d * (NORMAL_ENTROPY - 0.5)


def normal_scores(ranks: Integers) -> Floats:
    """Each column made standard normal, in the same order."""
    scores = np.empty(ranks.shape)
    look_up(0, ranks.size, score_table(ranks.shape[1]), ranks.ravel(), scores.ravel())
    return scores


def score_table(n: int) -> Floats:
    """The score of each rank."""
    return _table(n) if n > 250_000 else _small_table(n)


@portable
def scores_resolve(spread: float, n: int) -> bool:
    """Whether a combination of scores with this spread is free of the lattice of the ranks."""
    return spread > 1.5 / n**0.5


@parallel(grain=32768)
def look_up(start: int, stop: int, table: Floats, ranks: Integers, scores: Floats) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        scores[i] = table[unsigned(ranks[i])]


def _table(n: int) -> Floats:
    table = ndtri(np.arange(0.5, n) / n)
    table *= (n / dot(table, table)) ** 0.5
    return table


_small_table = lru_cache(maxsize=16)(_table)
