"""Changes to whole rows and columns of a sample. Each gives a new array, if it changes anything."""

from typing import Any

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, kernel, portable
from fastknn.jit.parallel import parallel
from fastknn.jit.scalars import unsigned


@portable
def wrap(x: Floats, period: Floats) -> Floats:
    """Bring periodic columns into [0, period)."""
    if not len(period):
        return x
    wrapped = np.empty(x.shape)
    _wrap_rows(0, len(x), x, period, wrapped)
    return wrapped


@parallel(grain=16384)
def _wrap_rows(start: int, stop: int, x: Floats, period: Floats, wrapped: Floats) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        for axis in range(len(period)):
            value = x[i, axis] + 0.0
            if period[axis] < np.inf and not 0 <= value < period[axis]:
                value %= period[axis]
                value = value if value < period[axis] else 0.0  # a tiny negative rounds up to it
            wrapped[i, axis] = value


@kernel
def ranges(x: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value."""
    low, high = np.empty(x.shape[1]), np.empty(x.shape[1])
    for axis in range(x.shape[1]):
        low[axis] = high[axis] = x[0, axis]
    for i in range(len(x)):
        for axis in range(x.shape[1]):
            low[axis], high[axis] = min(low[axis], x[i, axis]), max(high[axis], x[i, axis])
    return low, high


@kernel
def deviations(x: Floats, period: Floats) -> Floats:
    """Each column's standard deviation, at any magnitude; 1 for a constant column.

    A periodic column is measured around its circular mean, so the place of the cut does not matter.
    """
    low, high = ranges(x)
    for axis in range(x.shape[1]):
        origin, width, turn = low[axis], max(high[axis] - low[axis], 1e-308), 0.0
        if len(period) and period[axis] < np.inf and low[axis] < high[axis]:
            origin, width, turn = _circular_mean(x[:, axis], period[axis]), period[axis], 1.0
        shrink, mean, squares = 1 / width, 0.0, 0.0
        for i in range(0 if turn else len(x)):
            mean += (x[i, axis] - origin) * shrink
        mean /= len(x)
        for i in range(len(x)):
            step = (x[i, axis] - origin) * shrink - mean
            squares += (step - turn * np.rint(step)) ** 2
        high[axis] = width * np.sqrt(squares / len(x)) if squares else 1.0
    return high


@inlined
def _circular_mean(values: Floats, period: float) -> float:
    sines = cosines = 0.0
    for value in values:
        angle = 2 * np.pi * value / period
        sines, cosines = sines + np.sin(angle), cosines + np.cos(angle)
    return np.arctan2(sines, cosines) / (2 * np.pi) * period


@portable
def divide_columns(x: Floats, scales: Floats) -> Floats:
    scaled = np.empty(x.shape)
    _divide_rows(0, len(x), x, scales, scaled)
    return scaled


@parallel(grain=16384)
def _divide_rows(start: int, stop: int, x: Floats, scales: Floats, scaled: Floats) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        for axis in range(len(scales)):
            scaled[i, axis] = x[i, axis] / scales[axis]


@kernel
def complete_rows(x: Floats) -> Integers:
    """The rows without a NaN."""
    rows, count = np.empty(len(x), np.int64), 0
    for i in range(len(x)):
        complete = True
        for axis in range(x.shape[1]):
            complete &= not np.isnan(x[i, axis])
        rows[count] = i
        count += complete
    return rows[:count]


@kernel
def rows_inside(x: Floats, box: Floats, period: Floats) -> Integers:
    """The rows that are not on the surface of a box, given by its low and high corner."""
    rows, count = np.empty(len(x), np.int64), 0
    for i in range(len(x)):
        inside = True
        for axis in range(box.shape[1]):
            wraps = len(period) > 0 and period[axis] < np.inf
            inside &= wraps or box[0, axis] < x[i, axis] < box[1, axis]
        rows[count] = i
        count += inside
    return rows[:count]


@kernel
def take_rows(x: Any, rows: Integers) -> Floats:
    taken = np.empty((len(rows), x.shape[1]))
    for i in range(len(rows)):
        for axis in range(x.shape[1]):
            taken[i, axis] = x[unsigned(rows[i]), axis]
    return taken


@kernel
def put_rows(values: Floats, rows: Integers, n: int) -> Floats:
    """The values at their rows among n, and NaN at the others."""
    padded = np.full(n, np.nan)
    for i in range(len(rows)):
        padded[rows[i]] = values[i]
    return padded
