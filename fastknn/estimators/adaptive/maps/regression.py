"""Regress the location and the scale of a column on earlier ones, by a line and a few curves.

This is an additive model, fitted by backfitting and iteratively reweighted least squares. Each
curve has one predictor: an earlier column, the line, or the distance from the centre.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.maps.curves import add_curve, locate, opposing_curve
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import exp
from fastknn.numerics.algebra import add_multiple, eliminate, moments, product, total

PREDICTORS = 4
_LOCATION, _SCALE = range(2)
_SWEEPS = 3
ROWS_PER_PIECE = 10
_MOST_RESCALINGS = 6
_INVERSE_SLOPE = 5.4  # of the mean scale score against the log scale, as in a Newton step


class Regressions(NamedTuple):
    """One for each column after the first, in each of its `features.Versions`."""

    predictors: Integers  # (columns, PREDICTORS): which terms they are, or 0 for none
    knots: Floats  # (versions, terms, knots)
    slopes: Floats  # (versions, columns, terms): with these, the first terms add up to the residual
    counts: Integers  # (versions, columns, _LOCATION or _SCALE, PREDICTORS): each curve's knots
    heights: Floats  # and for each of those, its curve

    @staticmethod
    def unfitted(predictors: Integers, knots: Floats, slopes: Floats, n: int) -> "Regressions":
        shape = *slopes.shape[:2], 2, PREDICTORS
        most = max(knots.shape[2], n // ROWS_PER_PIECE)
        return Regressions(
            predictors, knots, slopes, np.zeros(shape, np.int64), np.zeros((*shape, most))
        )

    def lack_knots(self, models: Integers) -> bool:
        """Whether one of these has a curve with as many knots as its rows allowed."""
        most = self.counts[:, :, _LOCATION].reshape(-1, PREDICTORS)[models].max()
        return bool(2 * most > self.heights.shape[-1])


@parallel(grain=1)
def fit_regressions(
    start: int,
    stop: int,
    terms: Floats,
    weights: Floats,
    models: Regressions,
    residuals: Floats,
    log_scales: Floats,
    parameters: Floats,
) -> None:
    """`terms` has 1, the columns and further predictors. `weights` are the first ones."""
    for model in range(start, stop):
        version, j = divmod(model, models.slopes.shape[1])
        places = _places(terms[version], models.predictors[j], models.knots[version])
        counts, slopes = models.counts[version, j], models.slopes[version, j, : j + 3]
        curves = places, counts, models.heights[version, j], models.knots.shape[2]
        fit_curves(
            terms[version], weights[version], slopes, curves, residuals[model], log_scales[model]
        )
        parameters[model] = j + 1 + curve_parameters(counts)


@parallel(grain=1)
def apply_regressions(
    start: int,
    stop: int,
    terms: Floats,
    models: Regressions,
    chosen: Integers,
    residuals: Floats,
    log_scales: Floats,
) -> None:
    """What `fit_regressions` would have given for other rows, for the `chosen` models."""
    for at in range(start, stop):
        version, j = divmod(chosen[at], models.slopes.shape[1])
        places = _places(terms[version], models.predictors[j], models.knots[version])
        curves = places, models.counts[version, j], models.heights[version, j], 0
        slopes = models.slopes[version, j, : j + 3]
        apply_curves(terms[version], slopes, curves, residuals[at], log_scales[at])


@kernel
def _places(terms: Floats, predictors: Integers, knots: Floats) -> Floats:
    places = np.empty((PREDICTORS if predictors[1] else 1, terms.shape[1]))
    for predictor in range(len(places)):
        locate(terms[predictors[predictor]], knots[predictors[predictor]], places[predictor])
    return places


Curves = tuple[Floats, Integers, Floats, int]  # places, counts, heights, the fewest knots


@kernel
def fit_curves(
    terms: Floats, first: Floats, slopes: Floats, curves: Curves, out: Floats, log_scale: Floats
) -> None:
    """Fit the line and the curves in turn. All sweeps but the last may add significant curves."""
    (places, counts, _, _), n = curves, len(out)
    weights, unit = first.copy(), 1.0
    residual = _start(terms, weights, slopes, curves)
    for i in range(n):
        log_scale[i] = 0.0
    for sweep in range(_SWEEPS):
        if sweep or counts[_LOCATION, 0]:
            _refit_line(terms, weights, slopes, residual)
        curved, may_add = False, sweep < _SWEEPS - 1
        for predictor in range(len(places)):
            if may_add or counts[_LOCATION, predictor]:
                curved |= _fit_curve(curves, predictor, weights, residual)
        unit, scaled = _fit_scale(curves, residual, unit, log_scale, out, may_add)
        if not curved and not scaled:
            break
        for i in range(n):
            weights[i] = exp(-2 * log_scale[i]) / (12 + (unit * out[i]) ** 2)


@kernel
def apply_curves(
    terms: Floats, slopes: Floats, curves: Curves, out: Floats, log_scale: Floats
) -> None:
    """What `fit_curves` would have given for other rows."""
    places, counts, heights, _ = curves
    residual = product(slopes.reshape((1, -1)), terms)[0]
    for i in range(len(out)):
        log_scale[i] = 0.0
    for predictor in range(len(places)):
        for kind, target in enumerate((residual, log_scale)):
            knots = counts[kind, predictor]
            if knots:
                add_curve(places[predictor], heights[kind, predictor, :knots], target)
    for i in range(len(residual)):
        out[i] = residual[i] * exp(-log_scale[i])


@kernel
def curve_parameters(counts: Integers) -> int:
    """Beyond those of the line, which has each curve's level and slope."""
    parameters = 0
    for predictor in range(counts.shape[1]):
        parameters += max(counts[_LOCATION, predictor] - 2, 0)
        parameters += max(counts[_SCALE, predictor] - 1, 0)
    return parameters


@kernel
def _start(terms: Floats, weights: Floats, slopes: Floats, curves: Curves) -> Floats:
    """The residual of the line, or of a curve along the first predictor if that is smaller.

    Columns that follow the same curve can stand in for it, and sweeps are slow to take that back.
    """
    (places, counts, heights, _), last = curves, len(slopes) - 1
    by_line, by_curve = product(slopes.reshape((1, -1)), terms)[0], terms[last].copy()
    if len(places) == 1 or not _fit_curve(curves, 0, weights, by_curve):
        return by_line
    gain = 0.0
    for i in range(len(weights)):
        gain += weights[i] * (by_line[i] ** 2 - by_curve[i] ** 2)
    if gain > 0:
        for j in range(last):
            slopes[j] = 0.0
        return by_curve
    for knot in range(counts[_LOCATION, 0]):
        heights[_LOCATION, 0, knot] = 0.0
    counts[_LOCATION, 0] = 0
    return by_line


@kernel
def _refit_line(terms: Floats, weights: Floats, slopes: Floats, residual: Floats) -> None:
    last, n = len(slopes) - 1, len(residual)
    weighted = np.empty((last + 1, n))
    for i in range(n):
        weighted[last, i] = np.sqrt(weights[i])
    for j in range(last):
        for i in range(n):
            weighted[j, i] = terms[j, i] * weighted[last, i]
    for i in range(n):
        weighted[last, i] *= residual[i]
    change = eliminate(moments(weighted, weighted, True))[0][last]
    for j in range(last):
        slopes[j] += change[j]
        add_multiple(residual, change[j], terms[j])


@kernel
def _fit_curve(curves: Curves, predictor: int, weights: Floats, residual: Floats) -> bool:
    """Take a curve along a predictor from the residual, and say whether it is in use."""
    places, counts, heights, fewest = curves
    kept, knots = heights[_LOCATION, predictor], counts[_LOCATION, predictor]
    curve = opposing_curve(places[predictor], max(knots, fewest), residual, weights, knots > 0)
    while len(curve):
        add_curve(places[predictor], curve, residual)
        for knot in range(len(curve) - 1 if len(curve) > knots else 0, 0, -1):
            kept[knot] = (kept[knot // 2] + kept[(knot + 1) // 2]) / 2
        add_multiple(kept[: len(curve)], 1.0, curve)
        counts[_LOCATION, predictor] = knots = len(curve)
        if 2 * knots > len(kept):
            break
        # A curve that bends often needs more knots.
        curve = opposing_curve(places[predictor], 2 * knots - 1, residual, weights, False)
    return knots > 0


@kernel
def _fit_scale(
    curves: Curves, residual: Floats, unit: float, log_scale: Floats, out: Floats, may_add: bool
) -> tuple[float, bool]:
    """Add a curve for each predictor to the log scale, and put the scaled residual into `out`.

    Gives the `unit` that brings `out` to about 1, and whether any curve is in use.
    """
    (places, counts, heights, fewest), scaled = curves, False
    knots, scores, ones = fewest // 2 + 1, np.empty(len(out)), np.ones(len(out))
    unit = _scale_scores(residual, log_scale, unit, out, scores)
    for predictor in range(len(places)):
        # Steps are bounded, so a scale that varies a hundredfold takes several.
        for step in range(3 if may_add else min(counts[_SCALE, predictor], 1)):
            untested = step == 0 and counts[_SCALE, predictor] > 0
            curve = opposing_curve(places[predictor], knots, scores, ones, untested)
            if not len(curve):
                break
            add_curve(places[predictor], curve, log_scale)
            add_multiple(heights[_SCALE, predictor, :knots], 1.0, curve)
            counts[_SCALE, predictor], scaled = knots, True
            unit = _scale_scores(residual, log_scale, unit, out, scores)
    return unit, scaled


@kernel
def _scale_scores(
    residual: Floats, log_scale: Floats, unit: float, out: Floats, scores: Floats
) -> float:
    """Each row's score in a bounded M-estimator of the log scale. Returns the new `unit`."""
    n = len(residual)
    for i in range(n):
        out[i] = residual[i] * exp(-log_scale[i])
    for _ in range(_MOST_RESCALINGS):
        for i in range(n):
            scores[i] = 1 / (1 + abs(out[i] * unit))
        mean = total(scores) / n
        if 0.54 < mean < 0.62:
            break
        # The mean score is 0.58 when the median size is about 0.75.
        unit *= min(mean / (1.0001 - mean) * (0.42 / 0.58), 50.0)
    for i in range(n):
        scores[i] = _INVERSE_SLOPE * (scores[i] - mean)
    return unit
