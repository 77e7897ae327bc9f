"""A sample with its columns sorted once, and what every description reads from that."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from fastknn.estimators.auto.frame import Frame
from fastknn.estimators.auto.screen import Screen, screen
from fastknn.estimators.spacings import spacing_entropy, window_shares
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import scramble, unsigned
from fastknn.search.sorting import mend, pack_keys, sort_with_order, unpack_keys

NORMAL_ENTROPY = 0.5 * float(np.log(2 * np.pi * np.e))
_ROUNDING = 1e-15  # of columns that were computed from others of about unit scale
_UNSORTED = -1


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
        at, ties = knot_ranks(n), np.empty(d, np.int64)
        ranks, marginals, knots = (
            np.empty((d, n), np.int32),
            np.empty((d, n)),
            np.empty((d, len(at))),
        )
        bounds = _open_bounds(d) if bounds is None else bounds
        rule, results = (
            (bounds, _ROUNDING * derived, window_shares(n), at),
            (ranks, marginals, knots, ties),
        )
        keys = marginals.view(np.int64)  # each column's keys are read before its values are written
        _pack_columns(columns, keys)
        keys.sort()
        _read_columns(0, d, columns, keys, rule, results)
        for column, count in enumerate(ties.tolist()):
            if count == _UNSORTED:
                _read_sorted(*sort_with_order(columns[column]), column, rule, results)
        return cls(columns, ranks, marginals, knots, max(ties.tolist()))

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
        _draw_lots(0, self.n, self.ranks, lots)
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


@lru_cache(maxsize=64)
def _open_bounds(d: int) -> Floats:
    return np.tile([-np.inf, np.inf], (d, 1))


@kernel
def _pack_columns(columns: Floats, keys: Integers) -> None:
    for column in range(len(columns)):
        pack_keys(0, columns.shape[1], columns[column], keys[column])


@parallel(grain=1)
def _read_columns(
    start: int, stop: int, columns: Floats, keys: Integers, rule: Any, results: Any
) -> None:
    """The rest of `sort_with_order`, and the spacings, for several columns at once."""
    n = columns.shape[1]
    ordered, order = np.empty(n), np.empty(n, np.int32)
    for column in range(start, stop):
        unpack_keys(0, n, keys[column], columns[column], ordered, order)
        results[3][column] = _UNSORTED
        if mend(ordered, order):
            _read_sorted(ordered, order, column, rule, results)


@kernel
def _read_sorted(ordered: Floats, order: Integers, column: int, rule: Any, results: Any) -> None:
    (bounds, resolution, shares, at), (ranks, marginals, knots, ties) = rule, results
    low, high = bounds[column, 0], bounds[column, 1]
    ties[column] = spacing_entropy(
        ordered, order, low, high, resolution, shares, marginals[column], ranks[column]
    )
    for knot in range(len(at)):
        knots[column, knot] = ordered[at[knot]]


@parallel(grain=16384)
def _draw_lots(start: int, stop: int, ranks: Integers, lots: Floats) -> None:
    d, n = ranks.shape
    rows = range(unsigned(start), unsigned(stop))
    for i in rows:
        lots[i] = 0.0
    for j in range(d):
        for i in rows:
            lots[i] += scramble(abs(2 * ranks[j, i] - n + 1)) >> 24  # whole numbers, so exact
    for i in rows:
        lots[i] = scramble(int(lots[i])) * 2.0**-63
