"""The slope of a column's log-density, which tells a fit which way to move."""

import numpy as np

from fastknn.jit.compiling import Floats, kernel

_MOST_CELLS = 256
_PADDING = 4


def density_slopes(columns: Floats, width: float) -> tuple[Floats, Floats]:
    """−(log density)′ at every value, and the mean of its derivative for every column.

    The density is a histogram with cells `width` wide, smoothed over about one cell.
    """
    slopes, curvatures = np.empty(columns.shape), np.empty(len(columns))
    _fill(columns, width, slopes, curvatures)
    return slopes, curvatures


@kernel
def _fill(columns: Floats, width: float, slopes: Floats, curvatures: Floats) -> None:
    d, n = columns.shape
    counts, logs = np.empty(_MOST_CELLS + 3 * _PADDING), np.empty(_MOST_CELLS + 3 * _PADDING)
    for j in range(d):
        low = high = columns[j, 0]
        for row in range(n):
            low, high = min(low, columns[j, row]), max(high, columns[j, row])
        per_unit = min(1 / width, _MOST_CELLS / (high - low))
        # The grid is centred on the column, so that a change of sign only mirrors it.
        cells = int((high - low) * per_unit) + 2 * _PADDING + 2
        origin = (cells - 1) / 2 - (high + low) / 2 * per_unit
        for cell in range(cells):
            counts[cell] = 0.0
        for row in range(n):
            position = origin + columns[j, row] * per_unit
            below = np.uint32(position)
            counts[below] += 1 - (position - below)
            counts[below + np.uint32(1)] += position - below
        for cell in range(1, cells - 1):
            logs[cell] = np.log(counts[cell - 1] + 2 * counts[cell] + counts[cell + 1] + 2.0)
        curvature = 0.0
        for row in range(n):
            position = origin + columns[j, row] * per_unit - 0.5
            below = np.uint32(position)
            left = logs[below] - logs[below + np.uint32(1)]
            right = logs[below + np.uint32(1)] - logs[below + np.uint32(2)]
            slopes[j, row] = (left + (right - left) * (position - below)) * per_unit
            curvature += right - left
        curvatures[j] = curvature * per_unit**2 / n
