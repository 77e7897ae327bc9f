"""Regress the location and the scale of a column on earlier ones, by a line and a few curves.

Each curve follows a *guide*: an earlier column, the line, or the distance from the centre.
"""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.maps.curves import add_curve, locate, opposing_curve
from fastknn.jit.compiling import Floats, Integers, kernel
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import exp
from fastknn.numerics.algebra import add_multiple, eliminate, moments, product, total

GUIDES = 4
_LOCATION, _SCALE = range(2)
_SWEEPS = 3
_ROWS_PER_PIECE = 10
_MOST_RESCALINGS = 6
_STRIDE = 5.4  # undoes the mean slope of a vote against log precision


class Links(NamedTuple):
    """A regression for each form of each column after the first."""

    guides: Integers  # (columns, GUIDES): which terms they are, or 0 for none
    knots: Floats  # (forms, terms, knots)
    slopes: Floats  # (forms, columns, terms): with these, the first terms add up to the residual
    counts: Integers  # (forms, columns, _LOCATION or _SCALE, GUIDES): the knots of curves in use
    heights: Floats  # and for each of those, its curve

    @staticmethod
    def unfitted(guides: Integers, knots: Floats, slopes: Floats, n: int) -> "Links":
        shape = *slopes.shape[:2], 2, GUIDES
        most = max(knots.shape[2], n // _ROWS_PER_PIECE)
        return Links(guides, knots, slopes, np.zeros(shape, np.int64), np.zeros((*shape, most)))

    def lack_knots(self, links: Integers) -> bool:
        """Whether one of these has a curve with as many knots as its rows allowed."""
        most = self.counts[:, :, _LOCATION].reshape(-1, GUIDES)[links].max()
        return bool(2 * most > self.heights.shape[-1])


@parallel(grain=1)
def fit_links(
    start: int,
    stop: int,
    terms: Floats,
    weights: Floats,
    links: Links,
    residuals: Floats,
    log_scales: Floats,
    parameters: Floats,
) -> None:
    """`terms` has 1, the columns, and further guides in each form. `weights` are for a start."""
    for link in range(start, stop):
        form, j = divmod(link, links.slopes.shape[1])
        places = _places(terms[form], links.guides[j], links.knots[form])
        counts, slopes = links.counts[form, j], links.slopes[form, j, : j + 3]
        curves = places, counts, links.heights[form, j], links.knots.shape[2]
        _fit(terms[form], weights[form], slopes, curves, residuals[link], log_scales[link])
        parameters[link] = j + 1
        for guide in range(GUIDES):  # the line has each curve's level, and a location's slope
            parameters[link] += max(counts[_LOCATION, guide] - 2, 0)
            parameters[link] += max(counts[_SCALE, guide] - 1, 0)


@parallel(grain=1)
def apply_links(
    start: int,
    stop: int,
    terms: Floats,
    links: Links,
    chosen: Integers,
    residuals: Floats,
    log_scales: Floats,
) -> None:
    """What `fit_links` would have given for other rows, for the `chosen` links."""
    for at in range(start, stop):
        form, j = divmod(chosen[at], links.slopes.shape[1])
        places = _places(terms[form], links.guides[j], links.knots[form])
        counts, heights = links.counts[form, j], links.heights[form, j]
        residual = product(links.slopes[form, j, : j + 3].reshape((1, -1)), terms[form])[0]
        log_scale = np.zeros(len(residual))
        for guide in range(len(places)):
            for kind, target in enumerate((residual, log_scale)):
                if counts[kind, guide]:
                    add_curve(places[guide], heights[kind, guide, : counts[kind, guide]], target)
        for i in range(len(residual)):
            residuals[at, i], log_scales[at, i] = residual[i] * exp(-log_scale[i]), log_scale[i]


@kernel
def _places(terms: Floats, guides: Integers, knots: Floats) -> Floats:
    places = np.empty((GUIDES if guides[1] else 1, terms.shape[1]))
    for guide in range(len(places)):
        locate(terms[guides[guide]], knots[guides[guide]], places[guide])
    return places


Curves = tuple[Floats, Integers, Floats, int]  # places, counts, heights, the fewest knots


@kernel
def _fit(
    terms: Floats, first: Floats, slopes: Floats, curves: Curves, out: Floats, log_scale: Floats
) -> None:
    """Fit the line and the curves in turn. All sweeps but the last `recruit` significant curves."""
    (places, counts, _, _), n = curves, len(out)
    weights, unit = first.copy(), 1.0
    residual = _start(terms, weights, slopes, curves)
    for i in range(n):
        log_scale[i] = 0.0
    for sweep in range(_SWEEPS):
        if sweep or counts[_LOCATION, 0]:
            _refit_line(terms, weights, slopes, residual)
        curved, recruit = False, sweep < _SWEEPS - 1
        for guide in range(len(places)):
            if recruit or counts[_LOCATION, guide]:
                curved |= _bend(curves, guide, weights, residual)
        unit, scaled = _rescale(curves, residual, unit, log_scale, out, recruit)
        if not curved and not scaled:
            break
        for i in range(n):
            weights[i] = exp(-2 * log_scale[i]) / (12 + (unit * out[i]) ** 2)


@kernel
def _start(terms: Floats, weights: Floats, slopes: Floats, curves: Curves) -> Floats:
    """The residual of the line, or of a curve along the first guide if that is smaller.

    Columns that follow the same curve can stand in for it, and sweeps are slow to take that back.
    """
    (places, counts, heights, _), last = curves, len(slopes) - 1
    by_line, by_curve = product(slopes.reshape((1, -1)), terms)[0], terms[last].copy()
    if len(places) == 1 or not _bend(curves, 0, weights, by_curve):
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
def _bend(curves: Curves, guide: int, weights: Floats, residual: Floats) -> bool:
    """Take a curve along a guide from the residual, and say whether it is in use."""
    places, counts, heights, fewest = curves
    kept, knots = heights[_LOCATION, guide], counts[_LOCATION, guide]
    curve = opposing_curve(places[guide], max(knots, fewest), residual, weights, knots > 0)
    while len(curve):
        add_curve(places[guide], curve, residual)
        for knot in range(len(curve) - 1 if len(curve) > knots else 0, 0, -1):
            kept[knot] = (kept[knot // 2] + kept[(knot + 1) // 2]) / 2
        add_multiple(kept[: len(curve)], 1.0, curve)
        counts[_LOCATION, guide] = knots = len(curve)
        if 2 * knots > len(kept):
            break
        # A curve that bends often needs more knots.
        curve = opposing_curve(places[guide], 2 * knots - 1, residual, weights, False)
    return knots > 0


@kernel
def _rescale(
    curves: Curves, residual: Floats, unit: float, log_scale: Floats, out: Floats, recruit: bool
) -> tuple[float, bool]:
    """Add a curve along each guide to the log scale, and divide the residual by that into `out`.

    Gives the `unit` that brings `out` to about 1, and whether any curve is in use.
    """
    (places, counts, heights, fewest), scaled = curves, False
    knots, votes, ones = fewest // 2 + 1, np.empty(len(out)), np.ones(len(out))
    unit = _vote(residual, log_scale, unit, out, votes)
    for guide in range(len(places)):
        # Steps are bounded, so a scale that varies a hundredfold takes several.
        for step in range(3 if recruit else min(counts[_SCALE, guide], 1)):
            untested = step == 0 and counts[_SCALE, guide] > 0
            curve = opposing_curve(places[guide], knots, votes, ones, untested)
            if not len(curve):
                break
            add_curve(places[guide], curve, log_scale)
            add_multiple(heights[_SCALE, guide, :knots], 1.0, curve)
            counts[_SCALE, guide], scaled = knots, True
            unit = _vote(residual, log_scale, unit, out, votes)
    return unit, scaled


@kernel
def _vote(residual: Floats, log_scale: Floats, unit: float, out: Floats, votes: Floats) -> float:
    """Give each row a bounded vote for a smaller scale. Returns the new `unit`."""
    n = len(residual)
    for i in range(n):
        out[i] = residual[i] * exp(-log_scale[i])
    for _ in range(_MOST_RESCALINGS):
        for i in range(n):
            votes[i] = 1 / (1 + abs(out[i] * unit))
        mean = total(votes) / n
        if 0.54 < mean < 0.62:
            break
        # The mean vote is 0.58 when the median size is about 0.75.
        unit *= min(mean / (1.0001 - mean) * (0.42 / 0.58), 50.0)
    for i in range(n):
        votes[i] = _STRIDE * (votes[i] - mean)
    return unit
