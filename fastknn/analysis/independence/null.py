"""A statistic on the data and on its surrogates, with all that they share computed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np

from fastknn.analysis.independence.misfit import POOR_FIT, UNFITTED, find_misfit, refitted
from fastknn.analysis.independence.surrogates import Surrogates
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
    doubt: str = ""  # a warning about its p-value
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
    x: Variable,
    y: Variable,
    z: Variable,
    options: Options,
    redundancy: float = 1.0,
    *,
    fit_x: bool = True,
    refit: bool = False,
) -> Statistic:
    """The default estimator without its regression between x and y.

    That is KSG on the normal scores of what z leaves unexplained; or for labels alone, counting.
    In a series, the effective sample size is n / `redundancy`. A fit that ignored that would remove
    chance correlations from the data but not from its surrogates.
    """
    blocks = read_blocks([x, y, z], options.k, 2, FEW_LEVELS)
    if not any(block.continuous for block in blocks):
        return Statistic(x, y, z, options)
    if not (blocks[2].continuous or blocks[2].labels) and len(y) < len(x):
        blocks[:2] = blocks[1::-1]  # the narrower is quicker to move
    left, doubt = unexplained(blocks, _window(options, redundancy)), ""
    if not fit_x:
        left[0] = {at: column.score_axis for at, column in enumerate(blocks[0].continuous)}
    elif misfit := find_misfit(left[:2], blocks[2]):
        doubt = "" if refit else UNFITTED
        for side, at in misfit.columns if refit else ():
            values, seed = blocks[side].continuous[at].axis.values, options.seed + 2 * at + side
            left[side][at], noise = refitted(
                left[side][at], values, blocks[2], misfit.neighbors, seed
            )
            doubt = POOR_FIT if noise > 1 else doubt
    first, second, third = (
        [Column(axis) for axis in block.axes(list(axes.values()))]
        for block, axes in zip(blocks, left, strict=True)
    )
    if not first or not second:  # z determines a side, which leaves nothing to share
        return Statistic([constant(len(x[0].axis.values))], y, z, options)
    return Statistic(first, second, third, options._replace(method=KSG), doubt=doubt)


def named_statistic(
    own: Sequence[Variable], x: Variable, given: Block | None, options: Options, redundancy: float
) -> Statistic:
    """Of `own` x, y and z. `x` and `given` are as the default reads them, for a fit if wanted."""
    trends = given and _trend_of(own[0], x, given, _window(options, redundancy))
    return Statistic(own[0], own[1], [c for c in own[2] if c.varies], options, trends)


def _window(options: Options, redundancy: float) -> int:
    return max(options.theiler, round(redundancy) - 1)


def _trend_of(x: Variable, scored: Variable, z: Block, theiler: int) -> Floats:
    """A smooth fit of x on z. `scored` is x as the default method reads it."""
    trends = np.zeros((len(x), len(x[0].axis.values)))
    for smooth, column, reading in zip(trends, x, scored, strict=True):
        is_few = reading.levels and reading.levels.size <= FEW_LEVELS
        if reading.scored and not is_few and not len(column.axis.period):
            smooth += trend(column.axis.values, z, theiler)
    return trends


def constant(n: int) -> Column:
    return Column(Columns(np.zeros(n), np.zeros(n), np.arange(n, dtype=np.int32)))


def split(n_resamples: int, rows: int) -> list[range]:
    """Number 0, the data itself, and the surrogates, in tasks of a fraction of a second."""
    size = _SMALL_PER_TASK if rows <= MOST_ROWS else 1
    return [range(at, min(at + size, n_resamples + 1)) for at in range(0, n_resamples + 1, size)]


def resample(
    statistic: Callable[[Integers], Floats],
    surrogates: Surrogates,
    tasks: Sequence[range],
    rows: int,
    runner: Runner,
) -> Floats:
    """The statistic of the data, and after it those of the surrogates."""
    store = {"statistic": statistic, "surrogates": surrogates}
    return np.concatenate(runner.map(_evaluate, store, tasks, rows, lambda _: store))


def pvalue_of(observed: float, null: Floats) -> float:
    """The Monte Carlo p-value (b + 1) / (m + 1). Values that differ by rounding count as ties."""
    return (1 + int(np.count_nonzero(null >= observed - _ROUNDING))) / (1 + len(null))


def _evaluate(store: Store, numbers: range) -> Any:
    return store["statistic"](store["surrogates"].rows(numbers))
