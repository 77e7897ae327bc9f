"""Take out of each column what a smooth fit on other columns explains.

Each step can be undone given the predictors, so it changes a conditional entropy by its
log-Jacobian alone, however poor the fit.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.reading import Block
from fastknn.estimators.adaptive.information.scores import (
    Scored,
    normal_scores,
    rounding_noise,
    score_column,
)
from fastknn.estimators.adaptive.maps.additive import standardized_residuals
from fastknn.estimators.adaptive.sample import knot_ranks
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.algebra import dot
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_column
from fastknn.search.sorting import sort_with_order

_LEAST_GAIN = 0.01  # nats: neighbours measure weaker dependence as well as a fit does
_MODERATE = 0.5  # nats
_FINEST_STEP = 1e-6  # a residual below this may be no more than the rounding of float32
# A fit need not be the best, since neighbours measure what it misses.
_FEWEST_ROWS, _MOST_ROWS = 1024, 8192
_ROWS_PER_PREDICTOR = 4
_ROUGH = 0.2  # a smaller autocorrelation, on both sides, passes for under 0.02 nats


class Residual(NamedTuple):
    axis: Columns  # in normal scores
    log_shrink: Floats | float  # log d(the column's own score)/d(this score)
    gain: float = 0.0  # the mean of that
    is_curved: bool = False
    at_limit: bool = False  # the fit is as fine as the ranks, its curves or rounding allow


class _Fit(NamedTuple):
    left: Floats
    log_scales: Floats
    parameters: int
    gain: float  # in the entropy of a normal law, beyond what chance would give


class Regression(NamedTuple):
    """With `strata`, every fit has a mean of its own in each stratum."""

    strata: Integers | None
    redundancy: int  # the effective sample size is n over this
    in_plane: bool = False  # then neighbours measure well what is left of a moderate dependence

    @staticmethod
    def given(z: Block, theiler: int) -> "Regression":
        return Regression(z.labels[0].codes if z.labels else None, 1 + theiler)

    def chain(self, columns: Sequence[Scored], given: Sequence[Scored]) -> dict[int, Residual]:
        """Fit each column on `given` and on those before it. One that fits exactly is left out."""
        results: dict[int, Residual] = {}
        for at, column in enumerate(columns):
            if result := self.residual(column, [*given, *(columns[j] for j in results)]):
                results[at] = result
        return results

    def residual(self, column: Scored, predictors: Sequence[Scored]) -> Residual | None:
        n, unchanged = len(column.ranks), Residual(column.score_axis, 0.0)
        if not predictors and self.strata is None:
            return unchanged
        fit, in_values = self._better_fit(column, predictors)
        if not fit:
            return None
        if fit.gain < _LEAST_GAIN and self.strata is None:
            return unchanged

        is_curved = fit.parameters > len(predictors)
        left, log_shrink, limit = fit.left, -fit.log_scales, math.log(n) - 2
        if in_values:  # the difference of two rounded columns is a comb, even if neither has ties
            left = left + rounding_noise(column) * np.exp(log_shrink)
            log_shrink += column.log_slopes
            limit = math.log(2 / max(column.step, _FINEST_STEP, is_curved * 2 / n))
        axis, _, log_slopes = normal_scores(*sort_with_order(left))
        log_shrink -= log_slopes + fit.parameters / (2 * n)  # as in AIC
        if (gain := mean_of(log_shrink)) < 0 and self.strata is None:
            return unchanged  # as when the fit has followed an outlier
        return Residual(axis, log_shrink, gain, is_curved, gain > limit)

    def fit(self, target: Floats, predictors: Sequence[Columns]) -> _Fit | None:
        """None if it is exact. Of too many predictors, those that correlate most are used."""
        n, target = len(target), self._centered(target)
        if len(predictors) > (most := n // _ROWS_PER_PREDICTOR):
            predictors = sorted(predictors, key=lambda c: -abs(dot(c.values, target)))[:most]
        unfitted = _Fit(target, np.zeros(n), 0, 0.0)
        if not predictors:
            return unfitted if target.any() else None
        rows, ranks = _rows_and_knots(n, _FEWEST_ROWS * max(2 * len(predictors) - 2, 1))
        columns = np.array([*(self._centered(c.values) for c in predictors), target])
        knots = np.array([column.ordered.take(ranks) for column in predictors])
        left, log_scales = np.empty(n), np.empty(n)
        if not (parameters := standardized_residuals(columns, knots, rows, left, log_scales)):
            return None
        ratio = dot(target, target) / max(dot(left, left), 1e-300)
        gain = math.log(ratio) / 2 - mean_of(log_scales) - self.chance(parameters, len(rows))
        return _Fit(self._centered(left), log_scales, parameters, gain) if gain > 0 else unfitted

    def chance(self, parameters: int, n: int) -> float:
        """The gain that useless parameters seldom exceed: a high quantile of χ², over 2n."""
        quantile = parameters + 3 * math.sqrt(2 * parameters)
        return self.redundancy * quantile / (2 * max(n - 5 * parameters, 1))

    def _better_fit(self, column: Scored, predictors: Sequence[Scored]) -> tuple[_Fit | None, bool]:
        """A relation may be simple in the values, as a sum is, or only in their ranks."""
        on_scores = None
        if not all(c.is_normal for c in (column, *predictors)):
            on_scores = self.fit(column.dithered, [c.predictor(True) for c in predictors])
        if on_scores and self.in_plane and on_scores.gain < _MODERATE:
            return on_scores, False
        on_values = self.fit(column.axis.values, [c.predictor(False) for c in predictors])
        if not on_scores or not on_values or on_scores.gain < _LEAST_GAIN <= on_values.gain:
            return on_values, True
        lead = on_values.gain + mean_of(column.log_slopes) - on_scores.gain
        return (on_values, True) if lead > 0 and on_values.gain else (on_scores, False)

    def _centered(self, values: Floats) -> Floats:
        if self.strata is None:
            return values
        # A row alone in its stratum would be left as exactly 0, and tie with others like it.
        alone = np.bincount(self.strata)[self.strata] == 1
        return values - np.where(alone, values.mean(), stratum_means(values, self.strata))


def unexplained(blocks: Sequence[Block], theiler: int) -> list[dict[int, Columns]]:
    """For each block, the normal scores of what the last block leaves of its continuous columns.

    They are keyed by position, since a column that the others determine is left out.
    """
    z, regression = blocks[-1], Regression.given(blocks[-1], theiler)
    given = regression.chain(z.continuous, [])
    kept = [z.continuous[at] for at in given]
    chains = [*(regression.chain(block.continuous, kept) for block in blocks[:-1]), given]
    return [{at: residual.axis for at, residual in chain.items()} for chain in chains]


def trend(values: Floats, z: Block, theiler: int) -> Floats:
    """A smooth fit of the values on Z, up to a constant."""
    regression, center, scale = Regression.given(z, theiler), values.mean(), values.std() or 1.0
    standard = (values - center) / scale
    fits = (regression.fit(standard, [c.predictor(s) for c in z.continuous]) for s in (False, True))
    fit = max(fits, key=lambda fit: fit.gain if fit else np.inf)
    return values - center - (scale * fit.left * np.exp(fit.log_scales) if fit else 0.0)


def follows_neighbors(residual: Residual, order: Integers) -> bool:
    """Whether a fit on one sorted predictor was too smooth, by Durbin and Watson's statistic."""
    values = residual.axis.values[order]
    return bool(dot(values[1:], values[:-1]) / len(values) > _ROUGH + 4 / math.sqrt(len(values)))


def less_neighbors(residual: Residual, order: Integers) -> Scored:
    """What the two rows on either side, in that order, do not explain."""
    values, left = residual.axis.values[order], np.empty(len(order))
    left[order] = np.convolve(np.pad(values, 2, "reflect"), [-1, -1, 4, -1, -1], "valid")
    return score_column(sort_column(left))


def stratum_means(values: Floats, strata: Integers) -> Floats:
    return (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata]


@lru_cache(maxsize=8)
def subsample(n: int, size: int) -> Integers:
    """Golden-ratio steps, since a plain stride would take one slab of a grid or a Sobol design."""
    step = next(s for s in range(max(int(n * (5**0.5 - 1) / 2), 1), n + 1) if math.gcd(s, n) == 1)
    return np.sort(np.arange(size) * step % n)


@lru_cache(maxsize=8)
def _rows_and_knots(n: int, wanted: int) -> tuple[Integers, Integers]:
    size = min(n, wanted, _MOST_ROWS)
    return subsample(n, size), knot_ranks(size) * (n - 1) // (size - 1)
