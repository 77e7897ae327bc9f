"""Columns brought to a common scale, and freed of linear correlations whatever their outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastknn.jit.compiling import Floats, kernel
from fastknn.numerics.algebra import (
    affine,
    dot,
    identity,
    inverse_root,
    moments,
    order_statistic,
    product,
    scaled,
    squared_lengths,
)
from fastknn.numerics.special import digamma

_LARGEST_VALUE = 1e60  # leaves room for fourth powers
_MOST_PASSES = 8


class Whitening(NamedTuple):
    """`matrix @ columns - offset` has mean 0 and unit covariance, once outliers are drawn in."""

    matrix: Floats
    offset: Floats
    tamed: Floats  # the pilot's white columns, with the outliers drawn in


@dataclass
class Frame:
    """A sample and its pilot, less their medians and divided by a central range."""

    raw: Floats
    raw_pilot: Floats
    knots: Floats  # the pilot's
    extremes: Floats  # the sample's own knots, which reach its extremes

    def __post_init__(self) -> None:
        self.centre, self.scale, self.log_volume, self.usable = _measure(self.knots, self.extremes)

    @property
    def columns(self) -> Floats:
        """Not kept for a large sample, which needs it once."""
        return self.pilot if self.raw is self.raw_pilot else self._standardise(self.raw)

    @cached_property
    def pilot(self) -> Floats:
        return self._standardise(self.raw_pilot)

    @cached_property
    def whitening(self) -> Whitening:
        return Whitening(*whiten(self.pilot))

    def _standardise(self, columns: Floats) -> Floats:
        standard = columns - self.centre[:, None]
        standard /= self.scale[:, None]
        return standard


@kernel
def _measure(knots: Floats, extremes: Floats) -> tuple[Floats, Floats, float, bool]:
    d, middle = len(knots), knots.shape[1] // 2
    centre, scale, side = np.empty(d), np.empty(d), max(1, middle // 2)
    log_volume, usable = 0.0, True
    for j in range(d):
        centre[j] = knots[j, middle]
        scale[j] = (knots[j, middle + side] - knots[j, middle - side]) / 2
        log_volume += np.log(scale[j])
        usable &= (extremes[j, -1] - extremes[j, 0]) / _LARGEST_VALUE < scale[j]
    return centre, scale, log_volume, usable


@kernel
def whiten(columns: Floats) -> tuple[Floats, Floats, Floats]:
    """The `Whitening` of columns of about zero median and unit scale. It favours none of them."""
    d, n = columns.shape
    matrix, offset, white = identity(d), np.zeros(d), columns
    for _ in range(_MOST_PASSES):
        tamed, mean, outliers = _tamed(white)
        covariance = moments(tamed, tamed, True)
        step, variance, precision = inverse_root(covariance), 0.0, 0.0
        for j in range(d):
            offset[j] += mean[j]
            variance, precision = variance + covariance[j, j], precision + dot(step[j], step[j])
        matrix, offset = product(step, matrix), product(step, offset.reshape((d, 1))).reshape(d)
        # This is (r − 1)² / r if one direction has r times the variance of the others.
        unevenness, largest = (variance * precision - d * d) / max(d - 1, 1), 0.0
        for j in range(d):
            largest = max(largest, dot(matrix[j], matrix[j]))
        # Once a thin direction is widened, rows may turn out to be far out along it.
        if unevenness < (0.5 if outliers else 30) or largest > 1e30:
            break
        white = affine(matrix, offset, columns)
    return matrix, offset, product(step, tamed)


@kernel
def _tamed(columns: Floats) -> tuple[Floats, Floats, bool]:
    """The columns with far rows drawn in and then centred; their mean; whether any was far."""
    d, n = columns.shape
    factors, far = squared_lengths(columns), 0
    # Of few rows, the rest might span too few directions.
    limit = (4 + 40 / d) * order_statistic(factors, n // 2) + 1e-300 if n > 4 * d else 1e300
    for i in range(n):
        far += factors[i] > limit
        near = limit / max(factors[i], limit)
        factors[i] = np.sqrt(near * min(100 * near, 1.0))  # wild rows fade into the centre
    tamed, mean = scaled(columns, np.zeros(d), factors), np.empty(d)
    for j in range(d):
        mean[j] = centre = dot(columns[j], factors) / n
        for i in range(n):
            tamed[j, i] -= centre
    return tamed, mean, far > 0


@kernel
def correlation_optimism(n: int, d: int) -> float:
    """By how much half the log-determinant of a Gaussian sample's correlations is too low."""
    optimism = 0.0
    for j in range(d):
        optimism += (digamma((n - 1) / 2) - digamma((n - 1 - j) / 2)) / 2
    return optimism
