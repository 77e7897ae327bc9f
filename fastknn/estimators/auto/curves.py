"""Regress the location and the scale of one column on others, by piecewise-linear curves."""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.auto.algebra import combine, moments
from fastknn.estimators.auto.sample import knot_ranks
from fastknn.jit.compiling import Floats, kernel

_SWEEPS = 3
_DEVIATIONS = 3.5  # by which a curve must beat what noise alone would give
_RIDGE = 1e-9
_MOST_RESCALINGS = 6
_STRIDE = 5.4  # undoes the mean slope of a vote against log precision


class Fit(NamedTuple):
    residual: Floats  # (value − location) / scale
    log_scale: Floats
    parameters: int


def places(values: Floats, knots: Floats | None = None) -> Floats:
    """Where each value lies among evenly spaced `knots` of its column, from 0 to just under 1."""
    if knots is None:
        knots = np.sort(values)[knot_ranks(len(values))]
    out = np.empty(len(values))
    _locate(values, knots, out)
    return out


def regress(target: Floats, earlier: Floats, guides: list[Floats]) -> Fit:
    """Fit a line in the `earlier` columns, then curves in that line and in `guides`, in turn.

    Guides are `places`. A curve is used from the sweep in which it is first significant.
    """
    count, n = earlier.shape
    design = np.concatenate((earlier, np.ones((1, n)), target[None]))
    residual, precision, curve, votes = design[-1], np.ones(n), np.empty(n), np.empty(n)
    weights = 1 / (10 * count + 10 + np.einsum("ji,ji->i", design, design))
    location_knots = len(knot_ranks(n))
    scale_knots = location_knots // 2 + 1
    locations: dict[int, int] = {}  # the knots of each curve in use
    scales: set[int] = set()
    for sweep in range(_SWEEPS):
        line = _line(design, weights)
        residual -= line
        if sweep == 0 and count > 1:
            guides = [guides[0], places(line), *guides[1:]]
        for g, guide in enumerate(guides):
            knots = locations.get(g, location_knots)
            if _smooth(guide, knots, residual, weights, curve, g in locations):
                residual -= curve
                # A curve that bends often needs more knots.
                while 20 * knots < n and _smooth(
                    guide, 2 * knots - 1, residual, weights, curve, False
                ):
                    residual -= curve
                    knots = 2 * knots - 1
                locations[g] = knots
        _vote(residual, precision, votes)
        for g, guide in enumerate(guides):
            # Steps are bounded, so a scale that varies a hundredfold takes several.
            for _ in range(2):
                if not _smooth(guide, scale_knots, votes, design[-2], curve, g in scales):
                    break
                precision *= np.exp(curve, out=curve)
                _vote(residual, precision, votes)
                scales.add(g)
        if not locations and not scales:
            break
        weights = np.square(precision) / (12 + np.square(residual * precision))
    parameters = (
        count + sum(locations.values()) - 2 * len(locations) + len(scales) * (scale_knots - 1)
    )
    return Fit(residual * precision, -np.log(precision), parameters)


def _line(design: Floats, weights: Floats) -> Floats:
    """The weighted least-squares fit of the last column from the others."""
    products, slopes = moments(design * weights, design), np.empty((1, len(design) - 1))
    _solve(products, slopes[0])
    return np.asarray(combine(slopes, design[:-1])[0])


@kernel
def _solve(products: Floats, slopes: Floats) -> None:
    """Gaussian elimination, in place. Normal equations need no pivoting."""
    count = len(slopes)
    for i in range(count):
        products[i, i] *= 1 + 1e-12
    for i in range(count):
        for j in range(i + 1, count):
            factor = products[i, j] / products[i, i]
            for column in range(j, count + 1):
                products[j, column] -= factor * products[i, column]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            products[i, count] -= products[i, j] * slopes[j]
        slopes[i] = products[i, count] / products[i, i]


def _vote(residual: Floats, precision: Floats, votes: Floats) -> None:
    """Bring the residuals to about unit size; give each row a bounded vote on log precision."""
    n = len(residual)
    for _ in range(_MOST_RESCALINGS):
        for row in range(n):
            votes[row] = 1 / (1 + abs(residual[row] * precision[row]))
        mean = 0.0
        for row in range(n):
            mean += votes[row]
        mean /= n
        if 0.54 < mean < 0.62:
            break
        # The mean vote is 0.58 when the median size is about 0.75.
        factor = min(mean / (1.0001 - mean) * (0.42 / 0.58), 50.0)
        for row in range(n):
            precision[row] *= factor
    for row in range(n):
        votes[row] = _STRIDE * (votes[row] - mean)


_vote = kernel(_vote, fastmath={"reassoc"})  # to vectorise the sum


@kernel
def _locate(values: Floats, knots: Floats, out: Floats) -> None:
    step = (1 - 1e-9) / (len(knots) - 1)
    for row in range(len(values)):
        out[row] = 0.0
    for knot in range(len(knots) - 1):
        left, width = knots[knot], knots[knot + 1] - knots[knot]
        slope = step / width if width > 1e-305 else 0.0
        for row in range(len(values)):
            out[row] += min(max((values[row] - left) * slope, 0.0), step)


@kernel
def _smooth(
    guide: Floats, knots: int, target: Floats, weights: Floats, curve: Floats, in_use: bool = True
) -> bool:
    """Fill `curve` with the weighted least-squares fit, if that is `in_use` or significant."""
    n = len(guide)
    sums = np.zeros((knots, 5))  # for each piece: of w, w·t, w·t², w·y and w·t·y
    total = 0.0
    for row in range(n):
        place = guide[row] * (knots - 1)
        piece = np.uint32(place)
        t, w, y = place - piece, weights[row], target[row]
        sums[piece, 0] += w
        sums[piece, 1] += w * t
        sums[piece, 2] += w * t * t
        sums[piece, 3] += w * y
        sums[piece, 4] += w * t * y
        total += w * y * y
    # The normal equations are tridiagonal: eliminate forwards, then substitute backwards.
    heights, ratios = np.zeros(knots + 1), np.zeros(knots)
    diagonal = right = explained = 0.0
    for knot in range(knots):
        beside = sums[knot, 1] - sums[knot, 2]
        diagonal += sums[knot, 0] * (1 + _RIDGE) - sums[knot, 1] - beside + 1e-300
        right += sums[knot, 3] - sums[knot, 4]
        heights[knot], ratios[knot] = right / diagonal, beside / diagonal
        explained += right * heights[knot]
        diagonal = sums[knot, 2] * (1 + _RIDGE) - beside * ratios[knot]
        right = sums[knot, 4] - beside * heights[knot]
    by_chance = knots - 1 + _DEVIATIONS * np.sqrt(2.0 * (knots - 1))
    if not (in_use or explained * (n - knots) > by_chance * (total - explained)):
        return False
    for knot in range(knots - 1, -1, -1):
        heights[knot] -= ratios[knot] * heights[knot + 1]
    for row in range(n):
        place = guide[row] * (knots - 1)
        piece = np.uint32(place)
        left = heights[piece]
        curve[row] = left + (heights[piece + np.uint32(1)] - left) * (place - piece)
    return True
