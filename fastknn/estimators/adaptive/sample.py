"""A sample with its columns sorted once, and new rows as that sample sees them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastknn.estimators.adaptive.marginal import read_marginal, smoothing_window
from fastknn.estimators.adaptive.scaling import Scaling, Whitening, scaling_of, whiten
from fastknn.estimators.adaptive.screen import Screen, screen
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.lazy import cached_property
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import scramble, unsigned
from fastknn.numerics.columns import sort_columns, spacings
from fastknn.numerics.scores import normal_scores
from fastknn.numerics.spacings import surplus_variance
from fastknn.search.index import OPEN

_ROUNDING = 1e-15  # of columns that were computed from others of about unit scale
_UNBOUNDED = np.empty((0, 2))


@dataclass
class Sample:
    """Arrays hold one column per row. Ranks run from 0 to n − 1."""

    columns: Floats
    ranks: Integers
    marginals: Floats  # local values of each column's own entropy
    knots: Floats  # a few quantiles of each column, from its least value to its greatest
    ties: int = 0  # the most in any column, as `spacing_entropy` counts them
    siblings: int = 0  # other groups of columns that were split from the same sample
    share: float = 1.0  # of the rows of the sample that this is a part of

    def __post_init__(self) -> None:
        self.d, self.n = self.ranks.shape

    @classmethod
    def of(cls, columns: Floats, bounds: Floats = _UNBOUNDED, derived: bool = False) -> Self:
        """`bounds` has a (low, high) for each column. `derived` columns carry rounding errors."""
        ordered = sort_columns(columns, OPEN)
        marginals, ranks, ties = spacings(ordered, bounds, _ROUNDING * derived)
        knots = ordered.ordered.take(knot_ranks(columns.shape[1]), axis=1)
        return cls(columns, ranks, marginals, knots, ties)

    def derive(self, columns: Floats, reference: "Sample") -> "Sample":
        """Further columns of these rows. A sample is its own reference."""
        if np.array_equal(columns, reference.columns):
            return reference
        return Sample.of(columns, derived=True)

    def scores(self) -> Floats:
        return normal_scores(self.ranks)

    def select(self, columns: list[int], siblings: int = 0) -> "Sample":
        return Sample(
            self.columns.take(columns, axis=0),
            self.ranks.take(columns, axis=0),
            self.marginals.take(columns, axis=0),
            self.knots.take(columns, axis=0),
            siblings=siblings,
            share=self.share,
        )

    def take(self, rows: Integers) -> "Sample":
        part = Sample.of(self.columns.take(rows, axis=1))
        part.share = self.share * len(rows) / self.n
        return part

    @cached_property
    def independent(self) -> Floats:
        """Local values of the entropy, were the columns independent."""
        return np.add.reduce(self.marginals)

    @cached_property
    def screen(self) -> Screen:
        return screen(self.ranks) if self.pilot is self else self.pilot.screen

    @cached_property
    def scaling(self) -> Scaling:
        return scaling_of(self.pilot.knots, self.knots)

    @cached_property
    def standard(self) -> Floats:
        return self.scaling.standardize(self.columns)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening(*whiten(self.standard))

    @cached_property
    def row_hash(self) -> Floats:
        """A uniform number for each row, whatever the units and the order of rows and columns."""
        row_hash = np.empty(self.n)
        _hash_rows(0, self.n, self.ranks, row_hash)
        return row_hash

    @property
    def pilot(self) -> "Sample":
        """A subsample that is large enough to choose a map and fit it; or a small sample itself."""
        return self._smaller or self

    @cached_property
    def _smaller(self) -> "Sample | None":
        size = max(self._enough(max(3000, 256 * self.d * min(self.d, 8))), self.n // 32)
        return self.subsample(size) if self.n >= 2 * size else None

    def subsample(self, size: float) -> "Sample":
        """About so many rows, the same ones in any order. It is its own pilot."""
        rows = np.flatnonzero(self.row_hash < size / self.n)
        part = self.take(rows[self.row_hash[rows].argsort()])
        part._smaller = None
        return part

    @cached_property
    def trial_rows(self) -> Integers:
        """Enough to tell whether a search of all the rows is worth its time."""
        share = max(min(1 / 8, 20_000 / self.n), self._enough(4000) / self.n)
        return np.flatnonzero(self.row_hash > 1 - share)

    def _enough(self, rows: int) -> float:
        """The errors of a part count only by its share, so it can do with fewer rows."""
        return rows * max(self.share, 1 / 16) ** 0.5

    @property
    def surplus(self) -> float:
        """By how much the spread of `independent` overstates the variance of its mean."""
        return self.d * surplus_variance(self.n)

    def overfit(self, parameters: float) -> float:
        """The AIC correction to the whole sample's entropy, for parameters fitted on its pilot."""
        return parameters * (1 / self.n - 0.5 / self.pilot.n)

    def fit_variance(self, parameters: float, rows: int) -> float:
        """What a fit to only so many rows adds to the variance, if sharp edges magnify errors."""
        return parameters * (5 / rows - 5 / self.n) ** 2


@dataclass
class NewRows:
    """Rows whose marginal densities and normal scores are read from another sample's columns."""

    columns: Floats
    marginals: Floats
    _scores: Floats
    noise: float  # the variance of the error in each value of `independent`

    @classmethod
    def among(cls, sample: Sample, columns: Floats) -> Self:
        marginals, scores = np.empty((2, *columns.shape))
        ordered, local = np.empty((2, sample.n))
        for j, ranks in enumerate(sample.ranks):
            ordered[ranks], local[ranks] = sample.columns[j], sample.marginals[j]
            marginals[j], scores[j] = read_marginal(ordered, local, columns[j])
        return cls(columns, marginals, scores, sample.d / smoothing_window(sample.n))

    def derive(self, columns: Floats, reference: Sample) -> "NewRows":
        """Further columns of these rows, given the same columns of the fitted rows."""
        return NewRows.among(reference, columns)

    def scores(self) -> Floats:
        return self._scores

    @property
    def independent(self) -> Floats:
        return np.add.reduce(self.marginals)


Rows = Sample | NewRows


@kernel
def knot_ranks(n: int) -> Integers:
    """An odd number of ranks, between evenly spaced and evenly spaced in normal score."""
    ranks, extreme = np.empty(2 * round(0.9 * n**0.27) + 1, np.int64), 0.83 * math.log(n) ** 0.5
    for knot in range(len(ranks)):
        even = knot / (len(ranks) - 1)
        ranks[knot] = round((even + math.erfc(extreme * (1 - 2 * even)) / 2) / 2 * (n - 1))
    ranks[0], ranks[-1] = 0, n - 1
    return ranks


@parallel(grain=16384)
def _hash_rows(start: int, stop: int, ranks: Integers, row_hash: Floats) -> None:
    d, n = ranks.shape
    rows = range(unsigned(start), unsigned(stop))
    for i in rows:
        row_hash[i] = 0.0
    for j in range(d):
        for i in rows:
            row_hash[i] += scramble(abs(2 * ranks[j, i] - n + 1)) >> 24  # whole numbers, so exact
    for i in rows:
        row_hash[i] = scramble(int(row_hash[i])) * 2.0**-63
