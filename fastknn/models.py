"""Models to try a sensitivity analysis on. Each draws its inputs, and is called on them.

>>> from fastknn import models
>>> model = models.P53Mdm2()
>>> model(model.sample(100, rng=0)).shape
(100, 3)
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from fastknn.inputs import arguments
from fastknn.jit.compiling import Floats
from fastknn.jit.parallel import parallel
from fastknn.jit.workers import threads

__all__ = ["Ishigami", "P53Mdm2"]

_STEP = 0.01
_SATURATION = 1e-4  # the level of p53 at which Mdm2 degrades it at half speed
_START = (0.0, 0.8, 0.1)
_GAMMA_SHAPE = 3


@dataclass(frozen=True)
class Ishigami:
    """Y = sin X1 + a sin² X2 + b X3⁴ sin X1, with each input uniform from -π to π.

    With the default `a` and `b`, the single indices are 0.384, 0.495 and 0.243 nats.
    """

    a: float = 7.0
    b: float = 0.1
    names: ClassVar = ("X1", "X2", "X3")

    def sample(self, n: int, rng: Any = None) -> Floats:
        """Draw (n, 3) inputs. `rng` is a seed or a generator."""
        return np.random.default_rng(rng).uniform(-np.pi, np.pi, (n, 3))

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The output for inputs of shape (..., 3)."""
        x1, x2, x3 = np.moveaxis(_checked(inputs, 3), -1, 0)
        return np.sin(x1) * (1 + self.b * x3**4) + self.a * np.sin(x2) ** 2


@dataclass(frozen=True)
class P53Mdm2:
    """The feedback loop of p53 and Mdm2 in Charzyńska and Gambin (2016), Entropy 18(1):13.

    With Y1 for p53, Y2 for the precursor of Mdm2 and Y3 for Mdm2, from Y = (0, 0.8, 0.1)::

        Y1' = X1 - X6 Y1 - X2 Y3 Y1 / (Y1 + 1e-4)
        Y2' = X3 Y1 - X4 Y2
        Y3' = X4 Y2 - X5 Y3

    Attributes
    ----------
    horizon : float
        The outputs are the averages of Y1, Y2 and Y3 from time 0 to this.
    base_values : sequence of six floats
        The means of the inputs, which `meanings` describes. A mean of 0 makes a constant.
    """

    horizon: float = 25.0
    base_values: tuple[float, ...] = (0.9, 1.7, 1.1, 0.8, 0.8, 0.0)
    names: ClassVar = ("X1", "X2", "X3", "X4", "X5", "X6")
    output_names: ClassVar = ("Y1", "Y2", "Y3")
    meanings: ClassVar = (
        "p53 production",
        "Mdm2-dependent p53 degradation",
        "p53-dependent Mdm2 production",
        "Mdm2 transcription",
        "Mdm2 degradation",
        "independent p53 degradation",
    )

    def __post_init__(self) -> None:
        if not 0 < arguments.real_number(self.horizon, "horizon") < math.inf:
            raise ValueError(f"horizon must be a positive time, not {self.horizon!r}")
        if _rates(self.base_values, "base_values").ndim > 1:
            raise ValueError("base_values must be six numbers")

    def sample(self, n: int, rng: Any = None) -> Floats:
        """Draw (n, 6) inputs, each Gamma with shape 3 and its base value as the mean."""
        draws = np.random.default_rng(rng).standard_gamma(_GAMMA_SHAPE, (n, 6))
        return draws * np.divide(self.base_values, _GAMMA_SHAPE)

    def __call__(self, inputs: ArrayLike, *, workers: int | None = None) -> Floats:
        """The (..., 3) time averages for inputs of shape (..., 6)."""
        return self._solve(inputs, False, workers)[0]

    def trajectories(
        self, inputs: ArrayLike, *, workers: int | None = None
    ) -> tuple[Floats, Floats]:
        """The times, and the (..., times, 3) levels, for inputs of shape (..., 6)."""
        levels = self._solve(inputs, True, workers)[1]
        return np.linspace(0, self.horizon, levels.shape[-2]), levels

    def _solve(self, inputs: ArrayLike, keep: bool, workers: int | None) -> tuple[Floats, Floats]:
        rates, steps = _rates(inputs, "inputs"), math.ceil(self.horizon / _STEP)
        n, batch = rates.size // 6, rates.shape[:-1]
        means, paths = np.empty((n, 3)), np.empty((n, (steps + 1) * keep, 3))
        with threads(arguments.check_workers(workers)):
            _integrate(0, n, rates.reshape(n, 6), self.horizon / steps, steps, means, paths)
        return means.reshape(*batch, 3), paths.reshape(batch + paths.shape[1:])


def _checked(inputs: ArrayLike, count: int, argument: str = "inputs") -> Floats:
    values = np.array(inputs, np.float64, order="C")
    if values.shape[-1:] != (count,):
        raise ValueError(f"{argument} must have {count} values a row, not the shape {values.shape}")
    return values


def _rates(inputs: ArrayLike, argument: str) -> Floats:
    rates = _checked(inputs, 6, argument)
    if not ((rates >= 0) & (rates < np.inf)).all():
        raise ValueError(f"{argument} are rates, which must be finite and not negative")
    return rates


@parallel(grain=1)
def _integrate(
    start: int, stop: int, rates: Floats, dt: float, steps: int, means: Floats, paths: Floats
) -> None:
    """Trapezoid steps; but backward Euler for the saturating term, which is stiff near Y1 = 0."""
    half = dt / 2
    for row in range(start, stop):
        x1, x2, x3, x4, x5, x6 = rates[row]
        y1, y2, y3 = _START
        sum1, sum2, sum3 = y1 / 2, y2 / 2, y3 / 2
        over1, over2, over3 = 1 / (1 + half * x6), 1 / (1 + half * x4), 1 / (1 + half * x5)
        if paths.shape[1]:
            paths[row, 0, 0], paths[row, 0, 1], paths[row, 0, 2] = y1, y2, y3
        for step in range(1, steps + 1):
            # The new Y1 solves y = free - pull y / (y + saturation), with Y3 at the half step.
            free = max(y1 * (1 - half * x6) + dt * x1, 0.0) * over1
            pull = dt * x2 * (y3 + half * x4 * y2) * over3 * over1
            b = free - pull - _SATURATION
            root = math.sqrt(b * b + 4 * free * _SATURATION)
            new1 = (b + root) / 2 if b > 0 else 2 * free * _SATURATION / (root - b)
            new2 = (y2 * (1 - half * x4) + half * x3 * (y1 + new1)) * over2
            y3 = (y3 * (1 - half * x5) + half * x4 * (y2 + new2)) * over3
            y1, y2 = new1, new2
            sum1, sum2, sum3 = sum1 + y1, sum2 + y2, sum3 + y3
            if paths.shape[1]:
                paths[row, step, 0], paths[row, step, 1], paths[row, step, 2] = y1, y2, y3
        means[row, 0] = (sum1 - y1 / 2) / steps
        means[row, 1] = (sum2 - y2 / 2) / steps
        means[row, 2] = (sum3 - y3 / 2) / steps
