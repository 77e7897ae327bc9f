"""Elliptical laws: after a linear map, the density depends on the radius alone."""

import math
from functools import partial

import numpy as np

from fastknn.estimators.adaptive.description import Description, is_within_reach, variance_of
from fastknn.estimators.adaptive.maps.slopes import density_slopes
from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats, kernel
from fastknn.jit.scalars import log
from fastknn.numerics.algebra import (
    affine,
    dot,
    log_determinant,
    moments,
    order_statistic,
    product,
    scaled,
    squared_lengths,
    total,
)
from fastknn.numerics.scores import normal_scores

_WIDTHS = (0.4, 0.25, 0.15, 0.1)  # of the radius's histogram at each step, over its spread
_TINY = 1e-30  # added to squared radii, for a row at the very centre


def radial(pilot: Sample, to_beat: float) -> Description | None:
    """The entropy of the radius, plus that of a direction taken to be uniform.

    Gives up, before fitting the map, unless whitening alone brings it near `to_beat`.
    """
    matrix, offset, _ = pilot.frame.whitening
    rough = total(_bound(pilot, matrix, offset)[0]) / pilot.n
    if not is_within_reach(rough + pilot.optimism(_parameters(pilot.d)), to_beat, pilot.n):
        return None
    return _radial(pilot, *_fit(pilot.frame.pilot, matrix, offset))


def _radial(sample: Sample, matrix: Floats, offset: Floats) -> Description:
    d, parameters = sample.d, _parameters(sample.d)
    local, logs, white = _bound(sample, matrix, offset)
    local += sample.optimism(parameters)
    # With a Gaussian's radii (by Wilson and Hilferty's cube), the columns would be independent.
    spread = (2 / (9 * d)) ** 0.5
    root = np.maximum(1 - spread**2 + spread * normal_scores(logs.ranks), 0.01)
    white *= root * np.sqrt(root) * np.exp(-logs.columns)
    ranks, handicap = Sample.of(white, derived=True).ranks, parameters / sample.n / 4
    extend = partial(_radial, matrix=matrix, offset=offset)
    variance = variance_of(handicap) - logs.surplus
    variance += sample.fit_variance(parameters, sample.pilot.n)
    return Description("radial", local, ranks, extend, variance, handicap)


def _parameters(d: int) -> float:
    return d * (d + 3) / 2 - 1


def _bound(sample: Sample, matrix: Floats, offset: Floats) -> tuple[Floats, Sample, Floats]:
    """Local values under a map, with its log radii and the mapped columns."""
    d, white = sample.d, affine(matrix, offset, sample.frame.columns)
    logs = Sample.of(0.5 * np.log(squared_lengths(white)[None] + _TINY), derived=True)
    log_sphere = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)
    local = logs.marginals[0] + d * logs.columns[0]
    local += log_sphere + sample.frame.log_volume - log_determinant(matrix)
    return local, logs, white


@kernel
def _fit(columns: Floats, matrix: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Fisher scoring for the centre and the shape, with the radius's density learnt as well."""
    d, n = columns.shape
    logs, factors, shift = np.empty((1, n)), np.empty(n), np.empty((d, 1))
    for width in _WIDTHS:
        white = affine(matrix, offset, columns)
        squares = squared_lengths(white)
        low, high = order_statistic(squares, n // 6), order_statistic(squares, n - 1 - n // 6)
        middle = np.sqrt(low + _TINY) * np.sqrt(high + _TINY)
        spread = max(np.log((high + _TINY) / (low + _TINY)) / 4, 1e-14)
        for i in range(n):
            logs[0, i] = min(max(log((squares[i] + _TINY) / middle) * (0.5 / spread), -8.0), 8.0)
        pulls, curvatures = density_slopes(logs, width)
        for i in range(n):
            pulls[0, i] = pulls[0, i] / spread + d  # the slope of −log density against log radius
            factors[i] = pulls[0, i] / (squares[i] + _TINY)
        stretch = moments(scaled(white, np.zeros(d), factors), white, True)
        stiffness = (max(curvatures[0], 0.3) / spread**2 + d * d) * 2 / (d * (d + 2))
        step = _step_against(stretch, stiffness)
        for i in range(n):
            # Rows at the very centre would otherwise decide where it moves.
            pulls[0, i] /= np.sqrt(max(squares[i], middle / 4))
            factors[i] = pulls[0, i] / np.sqrt(squares[i] + _TINY)
        mobility = d / dot(pulls[0], pulls[0])
        for j in range(d):
            shift[j, 0] = offset[j] + mobility * dot(white[j], factors)
        matrix, offset = product(step, matrix), product(step, shift).reshape(d)
    return matrix, offset


@kernel
def _step_against(stretch: Floats, stiffness: float) -> Floats:
    """A map that undoes a stretch, but for its change of size, and that is near the identity."""
    d, trace, step = len(stretch), 0.0, np.empty(stretch.shape)
    for j in range(d):
        trace += stretch[j, j]
    for j in range(d):
        stretch[j, j] -= trace / d
    stiffness = max(stiffness, 2 * np.sqrt(total(squared_lengths(stretch))))
    for i in range(d):
        for j in range(d):
            step[i, j] = (i == j) - stretch[i, j] / stiffness
    return step
