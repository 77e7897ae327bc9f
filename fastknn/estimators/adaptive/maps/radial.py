"""Elliptical laws: after a linear map, the density depends on the radius alone."""

import math
from dataclasses import dataclass

import numpy as np

from fastknn.estimators.adaptive.fit import (
    Complexity,
    Fit,
    Map,
    Mapped,
    fit_with,
    is_within_reach,
    variance_of,
)
from fastknn.estimators.adaptive.maps.score_function import score_function
from fastknn.estimators.adaptive.sample import Rows, Sample
from fastknn.estimators.adaptive.scaling import Scaling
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
from fastknn.numerics.scores import normal_surprise

_WIDTHS = (0.4, 0.25, 0.15, 0.1)  # of the radius's histogram at each step, over its spread
_TINY = 1e-30  # added to squared radii, for a row at the very centre


@dataclass
class Radial(Map):
    """An affine map, and then a stretch of each radius to the same quantile of a Gaussian's."""

    scaling: Scaling
    matrix: Floats
    offset: Floats
    log_radii: Sample  # of the fitted rows
    name, is_normal = "radial", True

    def apply(self, rows: Rows) -> Mapped:
        white = affine(self.matrix, self.offset, self.scaling.standardize(rows.columns))
        d, logs = len(white), rows.derive(log_radii_of(white), self.log_radii)
        spread = (2 / (9 * d)) ** 0.5  # in Wilson and Hilferty's approximation of χ²
        root = np.maximum(1 - spread**2 + spread * logs.scores(), 0.01)
        white *= root * np.sqrt(d * root) * np.exp(-logs.columns)
        # The Jacobian is the ratio of the densities before and after.
        before = _surprisal(logs, self.scaling, self.matrix)
        return Mapped(white, normal_surprise(squared_lengths(white), d) - before)

    def complexity(self, sample: Sample) -> Complexity:
        parameters = _parameters(sample.d)
        penalty = parameters / sample.n / 4
        variance = variance_of(penalty) + sample.fit_variance(parameters, sample.pilot.n)
        return Complexity(sample.overfit(parameters), penalty, variance - sample.surplus / sample.d)


def radial(pilot: Sample, to_beat: float) -> Fit | None:
    """Gives up, before fitting the map, unless whitening alone brings it near `to_beat`."""
    matrix, offset, _ = pilot.whitening
    logs = Sample.of(log_radii_of(affine(matrix, offset, pilot.standard)), derived=True)
    rough = total(_surprisal(logs, pilot.scaling, matrix)) / pilot.n
    if not is_within_reach(rough + pilot.overfit(_parameters(pilot.d)), to_beat, pilot.n):
        return None
    matrix, offset = _fit(pilot.standard, matrix, offset)
    logs = Sample.of(log_radii_of(affine(matrix, offset, pilot.standard)), derived=True)
    return fit_with(Radial(pilot.scaling, matrix, offset, logs), pilot)


def _parameters(d: int) -> float:
    return d * (d + 3) / 2 - 1


@kernel
def log_radii_of(white: Floats) -> Floats:
    logs = squared_lengths(white)
    for i in range(len(logs)):
        logs[i] = log(logs[i] + _TINY) / 2
    return logs.reshape((1, -1))


@kernel
def log_sphere(d: int) -> float:
    """The log of the area of the unit sphere."""
    return math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2)


def _surprisal(log_radii: Rows, scaling: Scaling, matrix: Floats) -> Floats:
    """That of the radius, plus that of a direction taken to be uniform."""
    d = len(matrix)
    constant = log_sphere(d) + scaling.log_volume - log_determinant(matrix)
    return np.asarray(log_radii.marginals[0] + d * log_radii.columns[0] + constant)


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
        slopes, curvatures = score_function(logs, width)
        for i in range(n):
            slopes[0, i] = slopes[0, i] / spread + d  # the slope of −log density against log radius
            factors[i] = slopes[0, i] / (squares[i] + _TINY)
        stretch = moments(scaled(white, np.zeros(d), factors), white, True)
        stiffness = (max(curvatures[0], 0.3) / spread**2 + d * d) * 2 / (d * (d + 2))
        step = _step_against(stretch, stiffness)
        for i in range(n):
            # Rows at the very centre would otherwise decide where it moves.
            slopes[0, i] /= np.sqrt(max(squares[i], middle / 4))
            factors[i] = slopes[0, i] / np.sqrt(squares[i] + _TINY)
        mobility = d / dot(slopes[0], slopes[0])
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
