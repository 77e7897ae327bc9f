"""Functions of one column, from smooth to rough, whatever its kind."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from fastknn.analysis.projection import residual
from fastknn.estimators.adaptive.information.reading import Column
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import sort_column
from fastknn.numerics.scores import score_table
from fastknn.rows.copies import Flags

_MOST_BINS, _ROWS_PER_BIN = 32, 6
_DEGREE = 10
_LEAST_EXPLAINED = 0.05  # of the variance, beyond chance
# Noise of this size, in standard deviations, hides the error of a fit that is nearly exact.
_DITHER = 0.03
_FEW_CHANGES = 0.05  # bin changes, as a share of those in a random order


class Binned(NamedTuple):
    """Orthonormal features that are constant within bins of the ranks, or within levels."""

    bins: Integers  # of each row
    table: Floats  # (features, bins)
    degrees: Integers  # 1 for a trend, and for every feature of a label

    def features(self, degree: int) -> Floats:
        return self.table[self.degrees <= degree].take(self.bins, axis=1)


class Candidate(NamedTuple):
    binned: Binned
    missing: Flags
    order: Integers  # which sorts the rows, with ties in random order
    readings: Floats | None  # its values and its normal scores, unless it is discrete

    def terms(self) -> list[tuple[int, Floats]]:
        """What a fit on it may use, each with its degree."""
        if self.readings is None:
            features = self.binned.features(_MOST_BINS)
            return list(zip(self.binned.degrees.tolist(), features, strict=True))
        curves = chebvander(np.tanh(0.8 * self.readings[1]), _DEGREE).T[3:]
        terms = [(degree, reading**degree) for degree in (1, 2) for reading in self.readings]
        gaps = [(1, self.missing.astype(np.float64))] if self.missing.any() else []
        return [*terms, *enumerate(curves, 3), *gaps]

    def follows(self, other: "Candidate") -> bool:
        """Whether it is a function of the other, even one with steps, which no smooth fit finds."""
        bins = self.binned.bins[other.order]
        by_chance = len(bins) - np.square(np.bincount(bins)).sum() / len(bins)
        return bool(np.count_nonzero(bins[1:] != bins[:-1]) < _FEW_CHANGES * by_chance)

    def unexplained(self, basis: Floats, seed: list[int]) -> Binned:
        """The features of what a fit on the basis leaves, which is about independent of that."""
        if self.readings is None or len(basis) == 1:
            return self.binned
        left, n = residual(self.readings, basis), len(self.missing)
        shares = left.var(axis=1) / (1 - len(basis) / n)
        if shares.min() > 1 - _LEAST_EXPLAINED - 4 * len(basis) ** 0.5 / n:
            return self.binned
        noise = _DITHER * np.random.default_rng(seed).standard_normal(n)
        return _bin_numbers(sort_column(left[shares.argmin()] + noise).ranks(), self.missing)


def read_candidate(column: Column, missing: Flags) -> Candidate:
    """The column varies. Its missing rows share a value that no other row has."""
    order = column.axis.order
    if not column.scored:
        assert column.levels
        by_size = np.argsort(-np.bincount(column.levels.codes), kind="stable").argsort()
        bins = np.minimum(by_size, _MOST_BINS - 1)[column.levels.codes]
        table = _completed(np.empty((0, bins.max() + 1)), np.bincount(bins))
        return Candidate(Binned(bins, table, np.ones(len(table), np.int64)), missing, order, None)
    values, scores, ranks = column.scored.as_tied()
    if column.levels and column.levels.size <= _DEGREE:
        return Candidate(_bin_numbers(ranks, missing, len(ranks)), missing, order, None)
    readings = np.array([(each - each.mean()) / each.std() for each in (values, scores)])
    return Candidate(_bin_numbers(ranks, missing), missing, order, readings)


def _bin_numbers(ranks: Integers, missing: Flags, count: int = 0) -> Binned:
    n = len(ranks)
    count = count or min(_MOST_BINS, max(n // _ROWS_PER_BIN, 2))
    bins = np.where(missing, count, ranks.astype(np.int64) * count // n)
    bins = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]
    counts = np.bincount(bins)
    scores, places = (np.bincount(bins, each) / counts for each in (score_table(n)[ranks], ranks))
    smooth = np.array([scores, scores**2, *np.cos(np.outer(range(3, 9), np.pi * places / n))])
    if missing.any():
        smooth = np.insert(smooth, 2, np.arange(len(counts)) == len(counts) - 1, axis=0)
    table = _completed(smooth, counts)
    return Binned(bins, table, 1 + np.arange(len(table)))


def _completed(functions: Floats, counts: Integers) -> Floats:
    """Orthonormalise them in order, and add others until every function of the bins is spanned."""
    root = np.sqrt(counts / counts.sum())
    basis = np.linalg.qr((np.vstack([np.ones(len(root)), functions]) * root).T, "complete")[0]
    return np.ascontiguousarray(basis.T[1:] / root)
