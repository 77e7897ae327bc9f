"""A sample with its columns sorted once, and what every description reads from that."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from fastknn.estimators.auto.frame import Frame
from fastknn.estimators.auto.screen import Screen, screen
from fastknn.estimators.spacings import spacing_entropy
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import scramble
from fastknn.search.sorting import sort_with_order

NORMAL_ENTROPY = 0.5 * float(np.log(2 * np.pi * np.e))
_ROUNDING = 1e-15  # of columns that were computed from others of about unit scale


@dataclass
class Sample:
    """Arrays hold one column per row. Ranks run from 0 to n − 1."""

    columns: Floats
    ranks: Integers
    marginals: Floats  # local values of each column's own entropy
    knots: Floats  # a few quantiles of each column, from its least value to its greatest
    ties: int = 0  # the most in any column, as `spacing_entropy` counts them

    @classmethod
    def of(cls, columns: Floats, bounds: Floats | None = None, derived: bool = False) -> Self:
        """`bounds` has a (low, high) for each column. `derived` columns carry rounding errors."""
        d, n = columns.shape
        at = knot_ranks(n)
        sample = cls(columns, np.empty((d, n), np.int32), np.empty((d, n)), np.empty((d, len(at))))
        for j in range(d):
            ordered, order = sort_with_order(columns[j])
            low, high = (-np.inf, np.inf) if bounds is None else bounds[j]
            resolution = _ROUNDING if derived else 0.0
            ties = spacing_entropy(
                ordered, order, sample.marginals[j], sample.ranks[j], low, high, resolution
            )
            sample.knots[j], sample.ties = ordered[at], max(sample.ties, ties)
        return sample

    @property
    def d(self) -> int:
        return self.ranks.shape[0]

    @property
    def n(self) -> int:
        return self.ranks.shape[1]

    def select(self, columns: Integers | list[int]) -> "Sample":
        return Sample(
            self.columns[columns], self.ranks[columns], self.marginals[columns], self.knots[columns]
        )

    def replace(self, column: int, other: "Sample") -> None:
        """Overwrite a column with the only one of `other`, before anything is read from this."""
        self.columns[column], self.ranks[column] = other.columns, other.ranks
        self.marginals[column], self.knots[column] = other.marginals, other.knots

    def slim(self) -> "Sample":
        """Only what the neighbours need: the ranks, `screen` and `independent`."""
        slim = Sample(np.empty(0), self.ranks, np.empty(0), self.knots)
        slim.screen, slim.independent = self.screen, self.independent
        return slim

    @cached_property
    def independent(self) -> Floats:
        """Local values of the entropy, were the columns independent."""
        return np.asarray(self.marginals.sum(axis=0))

    @property
    def scores(self) -> Floats:
        """Normal scores: each column made standard normal, in the same order."""
        table = _small_score_table if self.n <= 250_000 else _score_table
        return table(self.n).take(self.ranks)

    def scores_resolve(self, spread: float) -> bool:
        """Whether a combination of scores with this spread is free of the lattice of the ranks."""
        return spread > 1.5 / self.n**0.5

    @cached_property
    def screen(self) -> Screen:
        return screen(self.ranks, self.scores) if self.pilot is self else self.pilot.screen

    @cached_property
    def frame(self) -> Frame:
        return Frame(self.columns, self.pilot.columns, self.pilot.knots, self.knots)

    @cached_property
    def lots(self) -> Floats:
        """A uniform number for each row, whatever the units and the order of rows and columns."""
        lots = np.empty(self.n)
        _draw_lots(self.ranks, lots)
        return lots

    @property
    def pilot(self) -> "Sample":
        """As many rows as it takes to choose a description and fit it."""
        return self._subsample or self

    @cached_property
    def _subsample(self) -> "Sample | None":
        size = max(3000, 256 * self.d**2, self.n // 32)
        if self.n < 2 * size:
            return None
        rows = np.flatnonzero(self.lots < size / self.n)
        pilot = Sample.of(self.columns.take(rows[self.lots[rows].argsort()], axis=1))
        pilot._subsample = None
        return pilot

    def optimism(self, parameters: float) -> float:
        """By how much a fit of so many parameters to the pilot flatters the whole sample."""
        return parameters * (1 / self.n - 0.5 / self.pilot.n)


def normal_surprise(squared_lengths: Floats, d: int) -> Floats:
    """−log density of the standard Gaussian in d dimensions."""
    return 0.5 * squared_lengths + d * (NORMAL_ENTROPY - 0.5)


@lru_cache(maxsize=64)
def knot_ranks(n: int) -> Integers:
    """An odd number of ranks, between evenly spaced and evenly spaced in normal score."""
    even = np.linspace(0, 1, 2 * round(0.9 * n**0.27) + 1)
    tailed = ndtr(ndtri(1 / (n + 1)) * (1 - 2 * even))
    shares = np.r_[0, (even + tailed)[1:-1] / 2, 1]
    return np.asarray(np.rint(shares * (n - 1)), np.intp)


def _score_table(n: int) -> Floats:
    table = ndtri((np.arange(n) + 0.5) / n)
    return np.asarray(table / table.std())


_small_score_table = lru_cache(maxsize=16)(_score_table)


@kernel
def _draw_lots(ranks: Integers, lots: Floats) -> None:
    d, n = ranks.shape
    for i in range(n):
        total = 0
        for j in range(d):
            total += scramble(abs(2 * ranks[j, i] - n + 1)) >> 24
        lots[i] = scramble(total) * 2.0**-63
