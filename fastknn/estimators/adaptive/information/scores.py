"""Ranks and normal scores of one column, and the log-slope of the map onto them."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.scalars import unsigned
from fastknn.numerics.algebra import dot
from fastknn.numerics.columns import Columns, Shuffle
from fastknn.numerics.scores import normal_surprise, score_table
from fastknn.numerics.spacings import spacing_entropy

# Of two gaps between independent draws, the shorter averages this share of the longer.
_RANDOM_GAP_RATIO = 2 * math.log(2) - 1
_ALIKE = 0.998  # a correlation


class Scored(NamedTuple):
    """A tie-free column."""

    axis: Columns  # standardised
    score_axis: Columns
    ranks: Integers
    dithered: Floats  # scores, each moved within its rank, so that no fit can match them exactly
    log_slopes: Floats  # log d(value)/d(score)
    step: float  # the rounding that its values may still show
    regular: bool  # spaced more evenly than chance, as in a Sobol or Latin-hypercube design
    is_normal: bool  # its values are so nearly its scores that either serves for both
    unspread: tuple[Floats, Floats, Integers] | None = None  # see `as_tied`

    def as_tied(self) -> tuple[Floats, Floats, Integers]:
        """Values, scores and ranks with ties as they came, since their spreading is only noise."""
        return self.unspread or (self.axis.values, self.score_axis.values, self.ranks)

    def predictor(self, in_scores: bool) -> Columns:
        axis, (values, scores, _) = self.score_axis if in_scores else self.axis, self.as_tied()
        return axis._replace(values=scores if in_scores else values) if self.unspread else axis

    def shuffled(self, shuffle: Shuffle) -> "Scored":
        axis, rows = self.axis.shuffled(shuffle), shuffle.rows
        score_axis = Columns(self.score_axis.values.take(rows), self.score_axis.ordered, axis.order)
        parts = self.ranks.take(rows), self.dithered.take(rows), self.log_slopes.take(rows)
        tied = self.unspread
        tied = tied and (tied[0].take(rows), tied[1].take(rows), tied[2].take(rows))
        return Scored(axis, score_axis, *parts, self.step, self.regular, self.is_normal, tied)


def score_column(column: Columns, step: float = 0.0) -> Scored:
    """`step` is the rounding, if known."""
    _, ordered, order, period, _ = column
    n = len(ordered)
    standard = np.empty(n)
    scale, least_gap, gap_ratio = _standardize(ordered, len(period) > 0, standard)
    score_axis, ranks, log_slopes = normal_scores(standard, order)
    axis = Columns(standard.take(ranks), standard, order, period / scale)
    regular = gap_ratio > _RANDOM_GAP_RATIO + max(0.05, 1.2 / math.sqrt(n))
    dithered, step = _dither(n)[0].take(ranks), max(step / scale, least_gap)
    is_normal = dot(standard, score_axis.ordered) > _ALIKE * n - 2
    return Scored(axis, score_axis, ranks, dithered, log_slopes, step, regular, is_normal)


def with_ties(scored: Scored, ordered: Floats, distinct: Floats, places: Integers) -> Scored:
    """`ordered` are the values that were scored, and `distinct[places]` those before spreading."""
    at = np.interp(distinct, ordered, np.arange(len(ordered)))
    values, ranks = np.interp(distinct, ordered, scored.axis.ordered), at.round().astype(np.int32)
    unspread = values[places], scored.score_axis.ordered[ranks][places], ranks[places]
    return scored._replace(unspread=unspread)


def normal_scores(ordered: Floats, order: Integers) -> tuple[Columns, Integers, Floats]:
    """The scores and ranks of a sorted column, and log d(value)/d(score), each in row order."""
    n = len(ordered)
    ranks, scores, log_slopes = np.empty(n, np.int32), np.empty(n), np.empty(n)
    # Columns on one grid would tie in their distances, so each gets a faint stretch of its own.
    stretch = 1e-7 * (ordered[n // 2] - ordered[0]) / (ordered[-1] - ordered[0])
    quantiles = score_table(n) * (1 + stretch)
    _fill_scores(ordered, order, quantiles, ranks, scores, log_slopes)
    return Columns(scores, quantiles, order), ranks, log_slopes


def rounding_noise(column: Scored) -> Floats:
    """Uniform noise, one step wide."""
    return column.step * _dither(len(column.ranks))[1].take(column.ranks)


@lru_cache(maxsize=2)
def _dither(n: int) -> tuple[Floats, Floats]:
    """Normal quantiles at a random place within each rank, and those places."""
    places = np.random.default_rng(0x6469_7468_6572).uniform(1e-3, 1 - 1e-3, n)
    return ndtri((np.arange(n) + places) / n), places


@kernel
def _fill_scores(
    ordered: Floats,
    order: Integers,
    quantiles: Floats,
    ranks: Integers,
    scores: Floats,
    log_slopes: Floats,
) -> None:
    """The slope is the normal density of the score over the column's own density."""
    finest = 1e-16 * (ordered[-1] - ordered[0])
    spacing_entropy(ordered, order, -np.inf, np.inf, finest, log_slopes, ranks)
    for row in range(len(ranks)):
        scores[row] = quantiles[unsigned(ranks[row])]
        log_slopes[row] -= normal_surprise(scores[row] ** 2, 1)


@kernel
def _standardize(ordered: Floats, periodic: bool, out: Floats) -> tuple[float, float, float]:
    """Give variance 1, and mean 0 unless periodic; return the scale, least gap and gap ratio.

    Wide gaps in the outer hundredths are narrowed first. That keeps the order, and so the
    information, while a wild value can no longer set the scale.
    """
    n = len(ordered)
    tail = max(1, n // 100) if n > 3 and not periodic else 0
    middle, half_range = ordered[n // 2] / 2, ordered[n - 1 - tail] / 2 - ordered[tail] / 2
    for i in range(n):
        out[i] = (ordered[i] / 2 - middle) / half_range
    for i in range(n - tail, n):
        out[i] = out[i - 1] + min((ordered[i] / 2 - ordered[i - 1] / 2) / half_range, 0.5)
    for i in range(tail - 1, -1, -1):
        out[i] = out[i + 1] - min((ordered[i + 1] / 2 - ordered[i] / 2) / half_range, 0.5)
    mean, square, ratio, least = 0.0, 0.0, 0.0, out[1] - out[0]
    for i in range(n):
        mean, square = mean + out[i] / n, square + out[i] ** 2 / n
    for i in range(3, n):
        one, other = out[i] - out[i - 1], out[i - 2] - out[i - 3]
        ratio += min(one, other) / max(one, other, 1e-300)
        least = min(least, one)
    deviation = math.sqrt(square - mean**2)
    origin = out[0] if periodic else mean
    for i in range(n):
        out[i] = (out[i] - origin) / deviation
    return 2 * half_range * deviation, least / deviation, ratio / max(n - 3, 1)
