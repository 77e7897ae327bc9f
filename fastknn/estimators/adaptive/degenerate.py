"""Refuse columns that determine each other, whose joint entropy is −inf."""

from collections.abc import Iterable

import numpy as np

from fastknn.estimators.adaptive.sample import Sample
from fastknn.jit.compiling import Floats
from fastknn.numerics.algebra import dot, product

FEWEST_ROWS = 30  # fewer may fall in the same order by chance


class DependentColumns(ValueError):
    """`columns` holds the positions of columns that determine each other."""

    def __init__(self, columns: Iterable[int]) -> None:
        self.columns = tuple(sorted(int(column) for column in columns))
        super().__init__(self.columns)

    def __str__(self) -> str:
        return (
            f"columns {', '.join(map(str, self.columns))} determine each other, "
            "so their joint entropy is -inf: leave one of them out"
        )


def refuse_dependent(sample: Sample) -> None:
    """Raise `DependentColumns` for a monotone relation, or a linear one among any columns."""
    pilot = sample.pilot
    d, n = pilot.d, pilot.n
    if d == 1 or n < 4:
        return
    if n >= FEWEST_ROWS and len(pilot.screen.forest):
        # The scores of columns in the same or the opposite order are equal, but for their sign.
        alike = np.abs(pilot.screen.correlations[:d, :d]) > 1 - 5e-6
        for i, j in np.argwhere(alike) if np.count_nonzero(alike) > d else ():
            order = pilot.ranks[i].argsort()
            if i != j and _smooth(pilot.columns[i, order], pilot.columns[j, order]):
                raise DependentColumns((i, j))
    # In many rows, a linear relation would show in the scores too.
    if n >= d + 2 and (n < 50 * d or pilot.screen.is_correlated) and pilot.scaling.usable:
        _refuse_linear(pilot)


def _refuse_linear(pilot: Sample) -> None:
    """If whitening has blown a direction up, see whether it holds anything but rounding errors."""
    matrix = pilot.whitening.matrix
    if dot(matrix.ravel(), matrix.ravel()) < 1e8:
        return
    gains = np.abs(matrix).max(axis=1)
    weights = matrix[gains.argmax()] / gains.max()
    with np.errstate(over="ignore"):
        single = (pilot.columns.astype(np.float32) == pilot.columns).mean(axis=1) > 0.9
    precision = np.where(single, 2 * np.finfo(np.float32).eps, 64 * np.finfo(np.float64).eps)
    centre, scale = pilot.scaling.centre[:, None], pilot.scaling.scale[:, None]
    sizes = (np.abs(pilot.columns) + np.abs(centre)) / scale
    rounding = product((np.abs(weights) * precision)[None], sizes)[0]
    sums = product(weights[None], pilot.standard)[0]
    exact = np.abs(sums - np.median(sums)) <= rounding + np.median(rounding)
    involved = np.flatnonzero(np.abs(weights) > 1e-6)
    if exact.sum() >= max(0.9 * len(sums), len(weights) + 2) and len(involved) > 1:
        raise DependentColumns(involved)


def _smooth(x: Floats, y: Floats) -> bool:
    """Whether y, in the order of x, is a function of it.

    A running total also keeps the order, but its slope jumps from row to row. So does a copy with
    a little noise, but that is no straighter between adjacent rows than overall.
    """
    far = len(x) // 4
    with np.errstate(all="ignore"):
        jumps = np.abs(np.diff(np.log(np.abs(np.diff(y))) - np.log(np.diff(x))))
        steady = np.count_nonzero(jumps < 0.3) > len(jumps) / 2
        return bool(steady and _sagitta(x, y, 1) <= _sagitta(x, y, far) / far**1.5)


def _sagitta(x: Floats, y: Floats, step: int) -> float:
    """The median distance of a row from the chord between the rows `step` before and after it."""
    before, at, after = slice(None, -2 * step), slice(step, -step), slice(2 * step, None)
    along = (x[at] - x[before]) / (x[after] - x[before])
    return float(np.median(np.abs(y[at] - y[before] - along * (y[after] - y[before]))))
