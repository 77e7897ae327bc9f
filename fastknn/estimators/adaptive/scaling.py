"""Columns brought to a common scale, and freed of linear correlations whatever their outliers."""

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
    winsorized: Floats  # the white columns, with the outliers drawn in


class Scaling(NamedTuple):
    """Each column's median, and about half its interquartile range."""

    centre: Floats
    scale: Floats
    log_volume: float
    usable: bool  # no value is so far out that products of them would overflow

    def standardize(self, columns: Floats) -> Floats:
        standard = columns - self.centre[:, None]
        standard /= self.scale[:, None]
        return standard

    def clip(self, columns: Floats) -> Floats:
        """Bring new rows within the range that `usable` promises."""
        if not self.usable:
            return columns
        with np.errstate(over="ignore"):
            reach = _LARGEST_VALUE * self.scale[:, None]
            return columns.clip(self.centre[:, None] - reach, self.centre[:, None] + reach)


def scaling_of(knots: Floats, extremes: Floats) -> Scaling:
    """From a pilot's quantiles, and those of the whole sample, which reach its extremes."""
    return Scaling(*_measure(knots, extremes))


@kernel
def standardized(columns: Floats, ordered: Floats) -> tuple[Floats, float]:
    """By the quartiles of the `ordered` columns; and the log volume, or inf if not usable."""
    centre, scale, log_volume, usable = _measure(ordered, ordered)
    standard = np.empty(columns.shape)
    for j in range(len(columns)):
        for i in range(columns.shape[1]):
            standard[j, i] = (columns[j, i] - centre[j]) / scale[j]
    return standard, log_volume if usable else np.inf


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
        winsorized, mean, outliers = _winsorize(white)
        covariance = moments(winsorized, winsorized, True)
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
    return matrix, offset, product(step, winsorized)


@kernel
def _winsorize(columns: Floats) -> tuple[Floats, Floats, bool]:
    """The columns with far rows drawn in and then centred; their mean; whether any was far."""
    d, n = columns.shape
    factors, far = squared_lengths(columns), 0
    # Of few rows, the rest might span too few directions.
    limit = (4 + 40 / d) * order_statistic(factors, n // 2) + 1e-300 if n > 4 * d else 1e300
    for i in range(n):
        far += factors[i] > limit
        near = limit / max(factors[i], limit)
        factors[i] = np.sqrt(near * min(100 * near, 1.0))  # redescending, for gross outliers
    winsorized, mean = scaled(columns, np.zeros(d), factors), np.empty(d)
    for j in range(d):
        mean[j] = centre = dot(columns[j], factors) / n
        for i in range(n):
            winsorized[j, i] -= centre
    return winsorized, mean, far > 0


@kernel
def correlation_overfit(n: int, d: int) -> float:
    """By how much half the log-determinant of a Gaussian sample's correlations is too low."""
    overfit = 0.0
    for j in range(d):
        overfit += (digamma((n - 1) / 2) - digamma((n - 1 - j) / 2)) / 2
    return overfit
