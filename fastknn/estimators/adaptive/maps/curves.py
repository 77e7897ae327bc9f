"""Piecewise-linear curves through evenly spaced knots, and their weighted least-squares fit."""

import numpy as np

from fastknn.jit.compiling import Floats, kernel, summing
from fastknn.jit.memory import load, store
from fastknn.jit.scalars import aligned, unsigned
from fastknn.jit.vectors import LANES, full_vector, lane_numbers, where

_DEVIATIONS = 3.5  # by which a curve must beat what noise alone would give
_RIDGE = 1e-9
_W, _WT, _WTT, _WTY, _WY, _WYY = range(6)  # sums over a piece, where t runs from 0 to 1 along it


@kernel
def locate(values: Floats, knots: Floats, places: Floats) -> None:
    """Where each value lies among `knots`, were those evenly spaced from 0 to just under 1."""
    step = (1 - 1e-9) / (len(knots) - 1)
    for i in range(len(values)):
        places[i] = 0.0
    for knot in range(len(knots) - 1):
        left, width = knots[knot], knots[knot + 1] - knots[knot]
        slope = step / width if width > 1e-305 else 0.0
        for i in range(len(values)):
            places[i] += min(max((values[i] - left) * slope, 0.0), step)


@summing
def add_curve(places: Floats, heights: Floats, target: Floats) -> None:
    pieces = len(heights) - 1
    for i in range(len(places)):
        piece = unsigned(np.int32(places[i] * pieces))
        left, t = heights[piece], places[i] * pieces - np.floor(places[i] * pieces)
        target[i] += left + (heights[piece + unsigned(1)] - left) * t


@kernel
def opposing_curve(
    places: Floats, knots: int, target: Floats, weights: Floats, untested: bool
) -> Floats:
    """The heights of the curve that best cancels `target`; none if it is tested, and too slight."""
    n, sums = len(places), aligned(knots * LANES, np.float64).reshape((knots, LANES))
    one, lane = full_vector(1.0), lane_numbers()
    for knot in range(knots):
        store(sums, knot * LANES, full_vector(0.0))
    for i in range(n):
        place = places[i] * (knots - 1)
        t, y, at = place - np.floor(place), target[i], np.int32(place) * LANES
        first = where(lane == _W, one, where(lane < _WY, t, y))
        second = where(lane == _WTT, t, where((lane == _WTY) | (lane == _WYY), y, one))
        store(sums, at, load(sums, at) + weights[i] * first * second)
    # The normal equations are tridiagonal: eliminate forwards, then substitute backwards.
    heights, ratios = np.zeros(knots + 1), np.empty(knots)
    diagonal = right = explained = whole = 0.0
    for knot in range(knots):
        beside = sums[knot, _WT] - sums[knot, _WTT]
        diagonal += sums[knot, _W] * (1 + _RIDGE) - sums[knot, _WT] - beside + 1e-300
        right += sums[knot, _WY] - sums[knot, _WTY]
        heights[knot], ratios[knot] = right / diagonal, beside / diagonal
        explained, whole = explained + right * heights[knot], whole + sums[knot, _WYY]
        diagonal = sums[knot, _WTT] * (1 + _RIDGE) - beside * ratios[knot]
        right = sums[knot, _WTY] - beside * heights[knot]
    by_chance = knots - 1 + _DEVIATIONS * np.sqrt(2.0 * (knots - 1))
    if not (untested or explained * (n - knots) > by_chance * (whole - explained)):
        return heights[:0]
    for knot in range(knots - 1, -1, -1):
        heights[knot] = -heights[knot] - ratios[knot] * heights[knot + 1]
    return heights[:knots]
