"""The standard normal law, and columns brought to it by their ranks."""

import math
from functools import lru_cache

import numpy as np
from numba.extending import overload

from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import unsigned
from fastknn.numerics.algebra import dot

NORMAL_ENTROPY = 0.5 * float(np.log(2 * np.pi * np.e))


@portable
def normal_surprise(squared_lengths: Floats, d: int) -> Floats:
    """−log density of the standard Gaussian in d dimensions."""
    return 0.5 * squared_lengths + d * (NORMAL_ENTROPY - 0.5)


@portable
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


@kernel
def upper_quantile(tail: float) -> float:
    """For a tail of at most ½, to eight digits."""
    if tail > 0.08:  # Beasley and Springer (1977)
        r = (0.5 - tail) ** 2
        above = 2.50662823884 + r * (-18.61500062529 + r * (41.39119773534 - r * 25.44106049637))
        below = -8.4735109309 + r * (23.08336743743 + r * (-21.06224101826 + r * 3.13082909833))
        return (0.5 - tail) * above / (1 + r * below)
    # Abramowitz and Stegun's 26.2.23, then a step of Halley's method.
    t = math.sqrt(-2 * math.log(tail))
    z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    )
    step = (math.erfc(z / math.sqrt(2)) / 2 - tail) * math.exp(z * z / 2 + NORMAL_ENTROPY - 0.5)
    return z + step / (1 - z * step / 2)


@kernel
def _table(n: int) -> Floats:
    """At unit variance."""
    table = np.zeros(n)
    for rank in range(n // 2):
        table[n - 1 - rank] = upper_quantile((rank + 0.5) / n)
        table[rank] = -table[n - 1 - rank]
    scale = math.sqrt(n / dot(table, table))
    for rank in range(n):
        table[rank] *= scale
    return table


overload(score_table, strict=False)(lambda n: lambda n: _table(n))
_small_table = lru_cache(maxsize=16)(_table)
