"""Entropy and information of discrete columns, by counting the rows in each cell."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, hyperu

from fastknn.estimators.classical.ksg import add_digammas
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import Levels, combine, find_levels
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.averaging import mean_of

Labels = Sequence[Levels]

_FEW_POOLED, _MANY_POOLED = 0.01, 0.25  # shares of the rows
_SMALL_CORRECTION = 0.05  # nats
_LEFT_OF_CORRECTION = 0.3  # the share that is still in error, at worst, on random tables
_MOST_PARTS = 100
_LEAST_ROWS_PER_LEVEL = 6  # a finer column is seldom part of a set that counting resolves
_NEGLIGIBLE = 1e-8


class Count(NamedTuple):
    local: Floats
    correction: float  # for thin cells: the mean of what was taken from `local`
    pooled: float  # the share of rows that are alone in their level of X or of Y

    @property
    def is_resolved(self) -> bool:
        return self.correction <= _SMALL_CORRECTION and self.pooled <= _FEW_POOLED

    def information(self) -> Information:
        """Thin cells and pooled rows hide nothing if the other rows show no dependence."""
        value = mean_of(self.local)
        if value < 3 / math.sqrt(len(self.local)):
            return Information(self.local, self.pooled > 0.5)
        bias = _LEFT_OF_CORRECTION * abs(self.correction) + value * self.pooled
        return Information(self.local, self.pooled > _MANY_POOLED, bias)


def count_information(x: Labels, y: Labels, given: Labels) -> Count:
    """I(X; Y | Z) by the KSG formula, with each row's cell as its neighbourhood.

    A row that is alone in its level of X cannot show whether X goes with Y. Such rows are pooled in
    one level, which can only lose information. The formula's bias under shuffling within strata is
    subtracted at the rows that are then alone in their joint cell. So independent columns average
    0, however sparse the table.
    """
    strata, n = [combine(given)] if given else [], len(x[0].codes)
    margins, pooled = [], np.zeros(n, np.bool_)
    for side in x, y:
        margin = combine([*strata, *side])
        if (alone := margin.sizes() == 1).any():
            margin = combine([*strata, find_levels(np.where(alone, margin.size, margin.codes))])
            pooled |= alone
        margins.append(margin)
    joint, in_x, in_y = (levels.sizes() for levels in (combine(margins), *margins))
    in_z, local = strata[0].sizes() if strata else np.full(n, n), np.zeros(n)
    if np.array_equal(joint * in_z, in_x * in_y):  # a factorial design, and no random sample
        return Count(local, 0.0, float(pooled.mean()))
    for factor, sizes in (-1.0, in_x), (-1.0, in_y), (1.0, joint), (1.0, in_z):
        add_digammas(local, factor, sizes, 0)
    alone = np.flatnonzero(joint == 1)
    fewer, more = np.sort([in_x[alone], in_y[alone]], axis=0) - 1
    local[alone] -= (corrections := _bias_if_alone(fewer, more, in_z[alone] - 1))
    return Count(local, corrections.sum() / n, float(pooled.mean()))


def counted_entropy(levels: Levels) -> tuple[Floats, float]:
    """Local Shannon entropies, and how much of their mean stands for levels that were not seen.

    This is the estimator of Chao, Wang and Jost (2013): ψ(n) − ψ(count), and for rows that are
    alone, a tail whose rate follows from the numbers of levels seen once and twice.
    """
    n, sizes = len(levels.codes), levels.sizes()
    local, alone = digamma(n) - digamma(np.arange(1, sizes.max() + 1))[sizes - 1], sizes == 1
    once, twice = np.count_nonzero(alone), np.count_nonzero(sizes == 2) / 2
    if once < 2:
        return local, 0.0
    tail = float(hyperu(1, 1, 2 * twice / once if twice else 2 / (once - 1)))  # exp(a)·E₁(a)
    return local + tail * alone, tail * once / n


def _bias_if_alone(fewer: Integers, more: Integers, others: Integers) -> Floats:
    """The bias of a row's local value, over the chance that it is alone.

    Among its `others`, so many share the row's level in one block and in the other. The number
    that share both is hypergeometric.
    """
    bias, missed = digamma(others + 1) - digamma(more + 1), np.ones(len(fewer))
    rows = np.arange(len(fewer))
    for draws in range(1, fewer.max(initial=0) + 1):
        rows = rows[(fewer[rows] >= draws) & (missed[rows] > _NEGLIGIBLE)]
        missed[rows] *= 1 - more[rows] / (others[rows] - draws + 1)
        bias[rows] -= missed[rows] / draws
    # Where the chance is too small to divide by, this is the limit of the ratio.
    limit = others / np.maximum(fewer * more, 1)
    return np.where(missed > _NEGLIGIBLE, bias / np.maximum(missed, _NEGLIGIBLE), limit)


def best_part(x: Labels, y: Labels, given: Labels) -> Floats | None:
    """The highest lower bound on I(X; Y | Z) from those sets of columns that counting resolves.

    Dropping columns of X or Y cannot add information. Dropping D from Z adds at most I(X; D | Z).
    """
    most = len(x[0].codes) / _LEAST_ROWS_PER_LEVEL
    coarse = ([column for column in side if column.size <= most] for side in (x, y, given))
    width = len(x) + len(y) + len(given)
    parts = (part for part in _parts(*coarse) if sum(map(len, part)) < width)
    bounds = (_bound(*part, given) for part in parts)
    return max((bound for bound in bounds if bound is not None), key=mean_of, default=None)


def _bound(x: Labels, y: Labels, kept: Labels, given: Labels) -> Floats | None:
    if not (count := count_information(x, y, kept)).is_resolved:
        return None
    dropped = [column for column in given if not any(column is other for other in kept)]
    if not dropped:
        return count.local
    losses = (count_information(side, dropped, kept) for side in (x, y))
    bounds = (count.local - loss.local for loss in losses if loss.is_resolved)
    return max(bounds, key=mean_of, default=None)


def _parts(x: Labels, y: Labels, given: Labels) -> Iterator[tuple[Labels, Labels, Labels]]:
    """All the sets of two columns, then of three and so on, while they are few."""
    sides, total = (x, y, given), 0
    for size in range(2, sum(map(len, sides)) + 1):
        shapes = [(i, j, size - i - j) for i in range(1, size) for j in range(1, size - i + 1)]
        total += sum(math.prod(map(math.comb, map(len, sides), shape)) for shape in shapes)
        if total > _MOST_PARTS:
            return
        for i, j, rest in shapes:
            yield from product(combinations(x, i), combinations(y, j), combinations(given, rest))
