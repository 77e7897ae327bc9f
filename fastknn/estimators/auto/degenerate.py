"""Refuse columns that determine each other, whose joint entropy is −inf."""

from collections.abc import Iterable

import numpy as np

from fastknn.estimators.auto.sample import Sample
from fastknn.jit.compiling import Floats

_FEWEST_ROWS = 20  # fewer may fall in the same order by chance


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
    # Columns in the same or the opposite order have a χ² for correlation of n − 1.
    for i, j in zip(*np.nonzero(pilot.screen.tests[0] > (n - 1) * (1 - 1e-5)), strict=True):
        order = pilot.ranks[i].argsort()
        if n >= _FEWEST_ROWS and _smooth(pilot.columns[i, order], pilot.columns[j, order]):
            raise DependentColumns((i, j))
    frame = pilot.frame
    if n < d + 2 or not frame.usable:
        return
    gains = np.abs(frame.whitening.matrix)
    if gains.max() > 1e4:
        # Whitening has blown a direction up. Is there anything in it but rounding errors?
        with np.errstate(over="ignore"):
            single = (pilot.columns.astype(np.float32) == pilot.columns).mean(axis=1) > 0.9
        epsilon = np.where(single, np.finfo(np.float32).eps, np.finfo(np.float64).eps)[:, None]
        rounding = gains * (epsilon * (1 + np.abs(frame.centre / frame.scale))).T
        thinnest = gains[gains.max(axis=1).argmax()]
        involved = np.flatnonzero(thinnest > 1e-6 * thinnest.max())
        if rounding.sum(axis=1).max() > 0.03 and len(involved) > 1:
            raise DependentColumns(involved)


def _smooth(x: Floats, y: Floats) -> bool:
    """Whether y, in the order of x, is a function of it.

    A running total or a copy with a little noise also keeps the order, but is as rough between
    adjacent rows as a random walk or more. A curve is far straighter there than overall.
    """
    far = len(x) // 4
    return _bend(x, y, 1) <= _bend(x, y, far) / far**1.25


def _bend(x: Floats, y: Floats, step: int) -> float:
    """The median distance of a row from the chord between the rows `step` before and after it."""
    before, at, after = slice(None, -2 * step), slice(step, -step), slice(2 * step, None)
    with np.errstate(invalid="ignore"):
        along = (x[at] - x[before]) / (x[after] - x[before])
    return float(np.median(np.abs(y[at] - y[before] - along * (y[after] - y[before]))))
