"""A statistic on the data and on its surrogates, with all that they share computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from fastknn.analysis.independence.surfaces import refitted
from fastknn.analysis.independence.surrogates import Shifts, Shuffles
from fastknn.api.running import Runner, Store
from fastknn.estimators.adaptive.information.reading import FEW_LEVELS, Block, Column, read_blocks
from fastknn.estimators.adaptive.information.residuals import trend, unexplained
from fastknn.estimators.classical.resampled import MOST_ROWS, Lists, resampled_ksg, sorted_lists
from fastknn.estimators.variables import Variable, information, shuffled
from fastknn.inputs.options import KSG, KSG2, Options
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_column

_SMALL_PER_TASK = 64
_ROUNDING = 1e-12
_SORTING = Lock()


@dataclass
class Statistic:
    """The information of x, rearranged, with y given z."""

    x: Variable
    y: Variable
    z: Variable
    options: Options
    trend: Floats | None = None  # (d, n): the part of x that z explains, which stays in place
    _lists: tuple[Lists, Lists] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return len(self.x[0].axis.values)

    def __call__(self, rows: Integers) -> Floats:
        """One value for each permutation."""
        if not self._fits_lanes():
            return np.array([mean_of(self._local(permutation)) for permutation in rows])
        with _SORTING:  # by whichever process runs the tasks, since the lists are large to send
            self._lists = self._lists or (
                sorted_lists(self._values([*self.y, *self.z])),
                sorted_lists(self._values(self.z)),
            )
        x = self._values(self.x)
        trend = np.zeros_like(x) if self.trend is None else self.trend
        return resampled_ksg(x, rows, trend, *self._lists, self.options.k)

    def _fits_lanes(self) -> bool:
        method, columns = self.options.method, [*self.x, *self.y, *self.z]
        return (
            (method == KSG or (method == KSG2 and len(self.z) > 0))
            and self.size <= MOST_ROWS
            and not self.options.theiler
            and all(column.varies and not len(column.axis.period) for column in columns)
        )

    def _values(self, variable: Variable) -> Floats:
        return np.array([column.axis.values for column in variable]).reshape(-1, self.size)

    def _local(self, rows: Integers) -> Floats:
        x = shuffled(self.x, rows)
        for j, smooth in enumerate([] if self.trend is None else self.trend):
            values = x[j].axis.values + (smooth - smooth[rows])
            x[j] = Column(sort_column(values, x[j].axis.period))
        return information([x, self.y], self.z, self.options).local


def default_statistic(
    x: Variable, y: Variable, z: Variable, options: Options, z_values: Floats | None = None
) -> Statistic:
    """What the default method comes to when it finds nothing to fit between x and y.

    That is KSG on the normal scores of what z leaves unexplained; or for labels alone, counting.
    With z as it came, in `z_values`, the fit is a closer one: see `refitted`.
    """
    blocks = read_blocks([x, y, z], options.k, 2, FEW_LEVELS)
    if not any(block.continuous for block in blocks):
        return Statistic(x, y, z, options)
    if not (blocks[2].continuous or blocks[2].labels) and len(y) < len(x):
        blocks[:2] = blocks[1::-1]  # the narrower is quicker to move
    left, given = unexplained(blocks, options.theiler), blocks[2]
    if z_values is not None and len(left[2]) > 1 and not given.labels:
        near = np.stack([given.continuous[j].predictor()[0] for j in left[2]], axis=1)
        for block, axes in zip(blocks[:2], left, strict=False):
            axes |= {j: refitted(axes[j], block.continuous[j].axis.values, near) for j in axes}
    first, second, third = (
        [Column(axis) for axis in block.axes(list(axes.values()))]
        for block, axes in zip(blocks, left, strict=True)
    )
    if not first or not second:  # z determines a side, which leaves nothing to share
        return Statistic([constant(len(x[0].axis.values))], y, z, options)
    return Statistic(first, second, third, options._replace(method=KSG))


def trend_of(x: Variable, scored: Variable, z: Block, options: Options) -> Floats:
    """A smooth fit of x on z. `scored` is x as the default method reads it."""
    trends = np.zeros((len(x), len(x[0].axis.values)))
    for smooth, column, reading in zip(trends, x, scored, strict=True):
        is_few = reading.levels and reading.levels.size <= FEW_LEVELS
        if reading.scored and not is_few and not len(column.axis.period):
            smooth += trend(column.axis.values, z, options.theiler)
    return trends


def constant(n: int) -> Column:
    return Column(Columns(np.zeros(n), np.zeros(n), np.arange(n, dtype=np.int32)))


def split(n_resamples: int, rows: int) -> list[range]:
    """Number 0, the data itself, and the surrogates, in tasks of a fraction of a second."""
    size = _SMALL_PER_TASK if rows <= MOST_ROWS else 1
    return [range(at, min(at + size, n_resamples + 1)) for at in range(0, n_resamples + 1, size)]


def resample(
    statistic: Statistic, surrogates: Shuffles | Shifts, tasks: Sequence[range], runner: Runner
) -> tuple[float, Floats]:
    """The statistic of the data, and those of the surrogates."""
    store = {"statistic": statistic, "surrogates": surrogates}
    values = np.concatenate(runner.map(_evaluate, store, tasks, statistic.size, lambda _: store))
    return float(values[0]), values[1:]


def pvalue_of(observed: float, null: Floats) -> float:
    """The data counts as one of its surrogates, and so does a value that only rounding lowers."""
    return (1 + int(np.count_nonzero(null >= observed - _ROUNDING))) / (1 + len(null))


def _evaluate(store: Store, numbers: range) -> Any:
    return store["statistic"](store["surrogates"].rows(numbers))
