"""Coordinates as int16 *codes*, on a scale that is fitted to a few nearby queries.

From codes comes a *key*: the distance in the maximum norm, or the scaled square of the Euclidean
one. Keys more than a `margin` apart are in the order of their float64 distances.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastknn.jit.compiling import inlined
from fastknn.jit.memory import load_half, store
from fastknn.jit.scalars import keep_rolled, unsigned
from fastknn.jit.shorts import LONGEST_SHORT, SHORTS, Shorts, add_square, as_shorts, full_shorts
from fastknn.jit.vectors import LANES, ROUNDED, Lanes, maximum, minimum, rounded_product, where
from fastknn.search.grid import Grid, column_at, extent, in_units
from fastknn.search.metric import SQUARES

# In codes, a frame's diameter is over 15,000. The room beyond it must hold the errors of rounding.
_FARTHEST, _EDGE = 1.03, 1.1  # diameters: above any key in the box, and a margin below any padding
_MOST_ERROR, _HEADROOM = 200, 256  # codes
WIDEST = 128  # axes, for a sum of squares
_SMALLEST, _LARGEST = 1e-25, 1e25  # of a frame, for its scale to be a float32
CODES = 2 * LANES  # the items that hold a twig's codes on one axis
BOTH_HALVES = 0, LANES  # the two vectors in them


class Frame(NamedTuple):
    centre: NDArray[np.float32]  # in the units of the grid's columns, as is the scale
    scale: float  # 0 if float32 cannot tell the points apart
    edge: int  # farther coordinates get this code, which leaves them out of any reach
    farthest: int  # a key above those of any two points in the frame's box
    margin: int


@inlined
def fit_frame(
    grid: Grid, node: int, queries: Grid, twig: int, norm: int, centre: NDArray[np.float32]
) -> Frame:
    """To the box around a node and a twig of queries. No difference from a code in it overflows."""
    d, widest, squares, largest = len(centre), 0.0, 0.0, 0.0
    for axis in range(d):
        keep_rolled()
        (low, high), (least, most) = extent(grid, node, axis), extent(queries, twig, axis)
        low, high = in_units(grid, axis, min(low, least)), in_units(grid, axis, max(high, most))
        widest, squares = max(widest, high - low), squares + (high - low) ** 2
        centre[unsigned(axis)], largest = 0.5 * (low + high), max(largest, -low, high)
    diameter = np.sqrt(squares) if norm == SQUARES else widest
    scale = (LONGEST_SHORT - 2 * _HEADROOM) / (widest + _EDGE * diameter)
    # How far a distance can be off: both ends were rounded to float32, and then to integers.
    error = 1.02 + 2.0**-23 * (largest * scale + LONGEST_SHORT)
    error *= np.sqrt(d) if norm == SQUARES else 1.0
    if not (error < _MOST_ERROR and _SMALLEST < largest < _LARGEST):
        return Frame(centre, 0.0, 0, 0, 0)
    farthest, margin = int(_FARTHEST * diameter * scale), int(2 * error)
    if norm == SQUARES:  # each square also loses its fraction
        farthest, margin = farthest**2 >> 16, margin + d + 1
    edge = LONGEST_SHORT - _HEADROOM - int(0.5 * widest * scale)
    return Frame(centre, scale, edge, farthest, margin)


@inlined
def encode(frame: Frame, axis: int, values: Lanes) -> Lanes:
    """The codes of float32 values, in the low bits of `ROUNDED`."""
    codes = rounded_product(values - frame.centre[unsigned(axis)], frame.scale)
    return minimum(maximum(codes, ROUNDED - frame.edge), ROUNDED + frame.edge)


@inlined
def encode_twig(grid: Grid, twig: int, frame: Frame, codes: Shorts, to: int) -> None:
    for axis in range(len(frame.centre)):
        keep_rolled()
        for half in range(2):
            values = load_half(grid.columns, column_at(grid, twig, axis) + half * SHORTS)
            store(codes, to + axis * CODES + half * LANES, as_shorts(encode(frame, axis, values)))


@inlined
def first_keys(norm: int, steps: Lanes) -> Lanes:
    """The keys on one axis."""
    return add_square(full_shorts(0), steps) if norm == SQUARES else abs(steps)


@inlined
def add_to_keys(norm: int, keys: Lanes, steps: Lanes) -> Lanes:
    """The keys with one more axis."""
    return add_square(keys, steps) if norm == SQUARES else maximum(keys, abs(steps))


@inlined
def longest_steps(norm: int, keys: Lanes) -> Lanes:
    """A bound on the step along any one axis, for a pair with at most these keys."""
    if norm != SQUARES:
        return keys
    steps, bit = keys - keys, 2**14
    while bit >= 64:
        keep_rolled()
        steps = where(add_square(full_shorts(0), steps + bit) <= keys, steps + bit, steps)
        bit >>= 1
    return steps + 63


@inlined
def distance_bound(grid: Grid, frame: Frame, norm: int, key: int) -> float:
    """A float64 distance above that of any pair with this key."""
    total = key + frame.margin if key < frame.farthest else np.inf
    return (256 * np.sqrt(total) if norm == SQUARES else total) / frame.scale / grid.unit
