"""Take out of each column what a smooth fit on other columns explains.

Each step can be undone given the predictors, so it changes a conditional entropy by its
log-Jacobian alone, however poor the fit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.reading import Block
from fastknn.estimators.adaptive.information.regression import EXACT, Design, Fit, stratum_means
from fastknn.estimators.adaptive.information.scores import Scored, normal_scores, rounding_noise
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.columns import Columns
from fastknn.search.sorting import sort_with_order

_LEAST_GAIN = 0.01  # nats: neighbours measure weaker dependence as well as a fit does
_FINEST_STEP = 1e-6  # a residual below this may be no more than the rounding of float32
# log(|e| + offset) has light tails, but follows only about three quarters of a change in log scale.
_OFFSET, _RESPONSE = 0.2, 0.77


class Residual(NamedTuple):
    axis: Columns  # in normal scores
    log_shrink: Floats | float  # log d(the column's own score)/d(this score)
    predictors: frozenset[int] = frozenset()  # the columns that the fit uses
    at_limit: bool = False  # the fit is as fine as the ranks, or as rounding


def unexplained(blocks: Sequence[Block], theiler: int) -> list[dict[int, Columns]]:
    """For each block, the normal scores of what the last block leaves of its continuous columns.

    They are keyed by position, since a column that the others determine is left out.
    """
    order = [blocks[-1], *blocks[:-1]]
    design = _design(
        [column for block in order for column in block.continuous], blocks[-1], theiler
    )
    results: list[dict[int, Columns]] = []
    start = 0
    for block in order:
        own = range(start, start + len(block.continuous))
        left = residuals(design, own, list(results[0]) if results else [], remember=True)
        results.append({at - start: residual.axis for at, residual in left.items()})
        start = own.stop
    return [*results[1:], results[0]]


def trend(values: Floats, z: Block, theiler: int) -> Floats:
    """A smooth fit of the values on Z, up to a constant."""
    fitted = np.zeros(len(values))
    if z.continuous:
        design, predictors = _design(z.continuous, z, theiler), np.arange(len(z.continuous))
        fitted = design.predict(design.fit(values[design.rows], predictors), predictors)
    return fitted + stratum_means(values - fitted, z.labels[0].codes) if z.labels else fitted


def _design(columns: Sequence[Scored], z: Block, theiler: int) -> Design:
    return Design(columns, z.labels[0].codes if z.labels else None, 1 + theiler)


def residuals(
    design: Design, columns: Sequence[int], given: Sequence[int], *, remember: bool = False
) -> dict[int, Residual]:
    """Fit each column on `given` and on the columns before it. One that fits exactly is left out.

    With `remember`, later fits in this design may use the residuals as terms.
    """
    results: dict[int, Residual] = {}
    for column in columns:
        result = _residual(design, column, np.array([*given, *results], np.int64))
        if result is not None:
            results[column] = result
            if remember and result.axis is not design.columns[column].score_axis:
                design.add_leftover(column, result.axis.values)
    return results


def _residual(design: Design, index: int, predictors: Integers) -> Residual | None:
    column = design.columns[index]
    n, stratified = len(column.ranks), design.strata is not None
    if not len(predictors) and not stratified:
        return Residual(column.score_axis, 0.0)

    # A relation may be simple in the values, as a sum is, or only in their ranks.
    on_scores = design.fit(column.dithered[design.rows], predictors)
    on_values = design.fit(column.axis.values[design.rows], predictors)
    if on_values.unexplained <= EXACT:
        return None
    use_values = _helps(on_values) and (
        not _helps(on_scores)
        or _cost(on_values, n) - column.log_slopes.sum() / n < _cost(on_scores, n)
    )
    fit, left = (on_values, column.axis.values) if use_values else (on_scores, column.dithered)
    log_shrink: Floats | float = column.log_slopes if use_values else 0.0
    terms = fit.terms if _helps(fit) else 0
    used = predictors[fit.weights.any(axis=1)].tolist() if terms else []
    if terms:
        left = left - design.predict(fit, predictors)
    if use_values:  # the difference of two rounded columns is a comb, even if neither has ties
        left += rounding_noise(column)
    if design.strata is not None:
        # A row alone in its stratum would be left as exactly 0, and tie with others like it.
        alone = np.bincount(design.strata)[design.strata] == 1
        left = np.where(alone, left - left.mean(), left - stratum_means(left, design.strata))

    if len(design.columns) > 2:  # in the plane, neighbours follow a changing spread unaided
        center = left[design.rows].mean() if terms else 0.0
        sizes = np.abs(left[design.rows] - center)
        spread = design.fit(np.log(sizes + _OFFSET * sizes.mean()), predictors)
        if spread.variance * (1 - spread.unexplained) > _LEAST_GAIN:
            log_spread = design.predict(spread, predictors) / _RESPONSE
            left, log_shrink = (left - center) * np.exp(-log_spread), log_shrink - log_spread
            terms += spread.terms
            used += predictors[spread.weights.any(axis=1)].tolist()

    if not terms and not stratified:
        return Residual(column.score_axis, 0.0)
    axis, _, log_slopes = normal_scores(*sort_with_order(left))
    log_shrink = log_shrink - log_slopes - terms / (2 * n)  # each term also fits this much noise
    limit = math.log(n) - 2
    if use_values:
        limit = math.log(2 / max(column.step, _FINEST_STEP))
    if not stratified and log_shrink.sum() < 0:  # as when least squares has followed an outlier
        return Residual(column.score_axis, 0.0)
    at_limit = log_shrink.sum() / n > limit
    return Residual(axis, log_shrink, frozenset(used), at_limit)


def _helps(fit: Fit) -> bool:
    return fit.unexplained < math.exp(-2 * _LEAST_GAIN)


def _cost(fit: Fit, n: int) -> float:
    """The entropy of a normal residual of that size, up to a constant, and a price per term."""
    return math.log(fit.variance * fit.unexplained) / 2 + fit.terms / n
