"""The score function of a column: the slope of its −log density, from a smoothed histogram."""

import numpy as np

from fastknn.jit.compiling import Floats, Integers, inlined, summing
from fastknn.jit.scalars import bits_to_float, float_to_bits, log

_MOST_CELLS = 256  # on each side of 0
_PADDING = 4


@summing
def score_function(columns: Floats, width: float) -> tuple[Floats, Floats]:
    """−(log density)′ at every value, and the mean of its derivative for every column.

    The density is a histogram with cells `width` wide, smoothed over about one cell.
    """
    (d, n), room = columns.shape, 2 * (_MOST_CELLS + _PADDING + 1)
    slopes, curvatures, places = np.empty((d, n)), np.empty(d), np.empty(n, np.uint32)
    counts, passed, logs = np.empty(room, np.int32), np.empty(room), np.empty(room)
    for j in range(d):
        # The grid is centred on 0, so that a change of sign only mirrors it.
        bits, fractions = 0, slopes[j]
        for i in range(n):
            bits = max(bits, float_to_bits(abs(columns[j, i])))  # unlike floats, vectorised
        per_unit = min(1 / width, _MOST_CELLS / bits_to_float(bits))
        middle = int(bits_to_float(bits) * per_unit) + _PADDING
        _split(columns[j], per_unit, middle, places, fractions)
        for cell in range(2 * middle + 1):
            counts[cell], passed[cell] = 0, 0.0
        for i in range(n):  # a row passes a fraction of its count on to the next cell
            counts[places[i]] += 1
            passed[places[i]] += fractions[i]
        logs[0] = logs[1] = logs[2 * middle] = log(2.0)
        for cell in range(2, 2 * middle):
            smooth = counts[cell - 1] + 2 * counts[cell] + counts[cell + 1] + 2.0
            logs[cell] = log(
                smooth + passed[cell - 2] + passed[cell - 1] - passed[cell] - passed[cell + 1]
            )
        for cell in range(2 * middle):
            passed[cell] = (logs[cell] - logs[cell + 1]) * per_unit  # the slope at cell + ½
        for cell in range(2 * middle - 1):
            logs[cell] = passed[cell + 1] - passed[cell]
        _split(columns[j], per_unit, middle - 0.5, places, fractions)
        curvature = 0.0
        for i in range(n):
            curvature += logs[places[i]]
            fractions[i] = passed[places[i]] + logs[places[i]] * fractions[i]
        curvatures[j] = curvature * per_unit / n
    return slopes, curvatures


@inlined
def _split(values: Floats, factor: float, origin: float, whole: Integers, rest: Floats) -> None:
    for i in range(len(values)):
        position = origin + factor * values[i]
        whole[i], rest[i] = np.int32(position), position - np.floor(position)
