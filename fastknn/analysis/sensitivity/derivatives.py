"""Local sensitivity: the derivatives of a model at one point."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastknn.inputs.tables import as_table
from fastknn.jit.compiling import Floats

_RATIO = 4
_STEPS = 0.01 / _RATIO ** np.arange(12.0)  # as shares of the base value
_GOOD_ENOUGH = 1e-8


def local_sensitivity(model: Callable[[Any], ArrayLike], base_values: ArrayLike) -> Floats:
    """Estimate the derivative of each output with respect to each input, at the base values.

    Finite differences of shrinking steps are extrapolated, and the most stable result is kept. No
    input changes its sign: one whose base value is 0 is only raised, as a rate must be.

    Parameters
    ----------
    model : callable
        Takes an array of m inputs, and gives a number or an array of outputs. A model that indexes
        its argument as a table, ``x[:, 0]``, is given a table of one row.
    base_values : array_like, shape (m,)

    Returns
    -------
    ndarray, shape (m, outputs)
        dY/dXi, in the units of the outputs per unit of the input.

    Examples
    --------
    >>> local_sensitivity(lambda x: [x[0] ** 2, x[0] * x[1]], [3, 0]).round(6)
    array([[6., 0.],
           [0., 3.]])
    """
    if not callable(model):
        raise TypeError(f"model must be a function of the inputs, not a {type(model).__name__}")
    base = as_table(base_values, "base_values").values.reshape(-1)
    if np.ndim(base_values) != 1 or not np.isfinite(base).all():
        raise ValueError("base_values must be one finite number for each input")
    shape: tuple[int, ...] = base.shape
    try:
        centre = np.array(model(base.copy()), np.float64).reshape(-1)
    except IndexError:
        shape = (1, *shape)
        centre = np.array(model(base.reshape(shape).copy()), np.float64).reshape(-1)
    if not np.isfinite(centre).all():
        raise ValueError(f"the model gives {centre} at the base values, so it has no derivatives")

    def differences(j: int) -> Iterator[tuple[Floats, Floats]]:
        """Second-order differences, each with the error that rounding alone could give it."""
        for step in _STEPS * (abs(base[j]) or 1.0):
            changes = []
            for multiple in (1, -1) if base[j] else (1, 2):
                point = base.copy()
                point[j] += multiple * step
                changes.append(np.array(model(point.reshape(shape)), np.float64).ravel() - centre)
            rise = changes[0] - changes[1] if base[j] else 4 * changes[0] - changes[1]
            yield rise / (2 * step), np.spacing(np.abs(centre)) / step

    return np.array([_extrapolate(differences(j), len(centre)) for j in range(len(base))])


def _extrapolate(differences: Iterator[tuple[Floats, Floats]], outputs: int) -> Floats:
    """Of Richardson's extrapolations, the one that differs least from the next, for its size."""
    best, least = np.full(outputs, np.nan), np.full(outputs, np.inf)
    coarse = previous = best
    for fine, rounding in differences:
        limit = fine + (fine - coarse) / (_RATIO**2 - 1)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            doubt = (np.abs(limit - previous) + rounding) / np.abs(previous)
        # Zero at the largest steps means no effect; at small steps only, it is rounding.
        doubt[np.isnan(best) & (previous == 0) & (limit == 0)] = 0
        better = (doubt < least) | np.isnan(best)
        best, least = np.where(better, previous, best), np.fmin(doubt, least)
        if (least < _GOOD_ENOUGH).all():
            break
        coarse, previous = fine, limit
    return best
