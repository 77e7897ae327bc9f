"""Information between discrete columns, by counting the rows in each cell."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np
from scipy.special import digamma

from fastknn.estimators.classical.ksg import add_digammas
from fastknn.estimators.classical.strata import Levels, cell_sizes
from fastknn.jit.compiling import Floats, Integers
from fastknn.numerics.averaging import mean_of

Labels = Sequence[Levels]

_MOST_SINGLE_SHARE = 0.01  # counting cells is biased by less than the share of rows alone in theirs
_FEW_SINGLES = 2  # rows: correcting for so few adds more noise than it removes bias
_MOST_PARTS = 100
_LEAST_ROWS_PER_LEVEL = 6  # a finer column is seldom part of a set that counting resolves
_NEGLIGIBLE = 1e-8
_BEYOND_CHANCE = 5  # standard deviations


class Counts:
    """For each row, the size of its cell: in all columns, in each block, and in the given ones."""

    def __init__(self, blocks: Sequence[Labels], given: Labels) -> None:
        columns = [*given, *(column for block in blocks for column in block)]
        self.whole = cell_sizes(columns)
        n = len(self.whole)
        self.is_filled = bool(np.mean(self.whole == 1) <= _MOST_SINGLE_SHARE)
        self._margins = [cell_sizes([*given, *block]) for block in blocks]
        self._strata = cell_sizes(given) if given else np.full(n, n)
        self._is_small_table = 2 * math.prod(column.size for column in columns) <= n
        # A row that is alone in a block cannot show whether that block goes with the others.
        self._telling = np.min(self._margins, axis=0) > 1
        self.telling_share = float(self._telling.mean())
        self.mostly_tell = self.telling_share >= 0.5

    def resolved(self) -> Floats | None:
        """Local values, unless too many cells may have gone unseen."""
        alone = self.whole == 1
        if self.mostly_tell and np.abs(self._combine(np.log(self._sizes()))).max() < 1e-12:
            return np.zeros(len(alone))  # fully crossed, as in a factorial design: no random sample
        if self.is_filled or (self._is_small_table and alone.sum() <= _FEW_SINGLES):
            return self.plain()
        stay_together = self.mostly_tell and alone[self._telling].mean() <= _MOST_SINGLE_SHARE
        return self.corrected() if stay_together or self._is_small_table else None

    def plain(self) -> Floats:
        """Local values by the KSG formula, with each row's cell as its neighbourhood."""
        local = np.zeros(len(self.whole))
        add_digammas(local, 1.0, self.whole, 0)
        add_digammas(local, len(self._margins) - 1.0, self._strata, 0)
        for margin in self._margins:
            add_digammas(local, -1.0, margin, 0)
        return local

    def corrected(self) -> Floats:
        """Local values that need half the rows per cell of ψ(count), for some more variance.

        With Poisson counts of mean λ, this term exceeds log λ by E₁(2λ), and ψ(count) by E₁(λ).
        So where only the joint cells are thin, the information errs upward.
        """
        return self._combine(digamma(self._sizes() // 2 + 0.5) + math.log(2))

    def centered(self) -> Floats:
        """Local values of two blocks that average 0 if they are independent, however thin.

        Rows alone in their cells bear the whole bias of `plain` under shuffling within strata.
        """
        local, alone = self.plain(), self.whole == 1
        fewer, more = np.sort(self._margins, axis=0)[:, alone] - 1
        local[alone] -= _bias_if_alone(fewer, more, self._strata[alone] - 1)
        return local

    def agreement(self) -> float:
        """Log of how many more pairs of rows share a cell than by chance, or 0 if that is noise."""
        others = np.maximum(self._strata - 1.0, 1)
        expected = float((others * np.prod([(m - 1) / others for m in self._margins], 0)).sum())
        observed = float((self.whole - 1).sum())
        is_clear = observed > expected + _BEYOND_CHANCE * math.sqrt(2 * expected + 4)
        return math.log(observed / expected) if is_clear else 0.0

    def _sizes(self) -> Integers:
        return np.arange(1, self._strata.max() + 1)

    def _combine(self, logs: Floats) -> Floats:
        """`logs` stands for the logarithm of each of `_sizes`."""
        local = logs[self.whole - 1] + (len(self._margins) - 1) * logs[self._strata - 1]
        for margin in self._margins:
            local -= logs[margin - 1]
        return local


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
    local = Counts([x, y], kept).resolved()
    dropped = [column for column in given if not any(column is other for other in kept)]
    if local is None or not dropped:
        return local
    losses = (Counts([side, dropped], kept).resolved() for side in (x, y))
    return max((local - loss for loss in losses if loss is not None), key=mean_of, default=None)


def _parts(x: Labels, y: Labels, given: Labels) -> Iterator[tuple[Labels, Labels, Labels]]:
    """Every pair of columns, and then all the sets of each next size, while they are few."""
    sides, total = (x, y, given), 0
    for size in range(2, sum(map(len, sides)) + 1):
        shapes = [(i, j, size - i - j) for i in range(1, size) for j in range(1, size - i + 1)]
        total += sum(math.prod(map(math.comb, map(len, sides), shape)) for shape in shapes)
        if size > 2 and total > _MOST_PARTS:
            return
        for i, j, rest in shapes:
            yield from product(combinations(x, i), combinations(y, j), combinations(given, rest))
