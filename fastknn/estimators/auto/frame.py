"""Columns brought to a common scale, and freed of linear correlations whatever their outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from fastknn.estimators.auto.algebra import combine, inverse_root, moments, squared_lengths
from fastknn.jit.compiling import Floats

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
        middle = self.knots.shape[1] // 2
        side = max(1, middle // 2)
        self.centre = self.knots[:, middle, None]
        self.scale = (self.knots[:, middle + side, None] - self.knots[:, middle - side, None]) / 2
        span = self.extremes[:, -1:] - self.extremes[:, :1]
        self.usable = bool((span / _LARGEST_VALUE < self.scale).all())

    @cached_property
    def log_volume(self) -> float:
        return float(np.log(self.scale).sum())

    @property
    def columns(self) -> Floats:
        """Not kept for a large sample, which needs it once."""
        return self.pilot if self.raw is self.raw_pilot else self._standardise(self.raw)

    @cached_property
    def pilot(self) -> Floats:
        return self._standardise(self.raw_pilot)

    @cached_property
    def whitening(self) -> Whitening:
        return whiten(self.pilot)

    def _standardise(self, columns: Floats) -> Floats:
        standard = columns - self.centre
        standard /= self.scale
        return standard


def whiten(columns: Floats) -> Whitening:
    """Whiten columns of about zero median and unit scale, favouring none of them."""
    d, n = columns.shape
    matrix, offset, white = np.eye(d), np.zeros((d, 1)), columns
    for _ in range(_MOST_PASSES):
        lengths = squared_lengths(white)
        limit = (4 + 40 / d) * np.partition(lengths, n // 2)[n // 2] + 1e-300
        # Of few rows, the rest might span too few directions.
        outliers = n > 4 * d and lengths.max() > limit
        tamed = white * np.sqrt(limit / np.maximum(lengths, limit)) if outliers else white
        mean = tamed.sum(axis=1, keepdims=True) / n
        tamed = tamed - mean
        step, condition = inverse_root(moments(tamed, tamed))
        matrix, offset = step @ matrix, step @ (offset + mean)
        # A direction far thinner than the others is lost in rounding until the next pass.
        if condition < (2 if outliers else 1e8) or np.abs(matrix).max() > 1e15:
            break
        white = combine(matrix, columns) - offset
    return Whitening(matrix, offset, combine(step, tamed))


def correlation_optimism(n: int, d: int) -> float:
    """By how much half the log-determinant of a Gaussian sample's correlations is too low."""
    terms = digamma((n - 1 - np.arange(d)) / 2)
    return 0.5 * float(d * terms[0] - terms.sum())
