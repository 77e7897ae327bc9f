"""The default estimate on continuous columns and strata: fit what is smooth, count the rest.

Information is unchanged by invertible maps of X and of Y that may depend on Z. So let X', Y' and Z'
be residuals, of each column on Z and on the earlier columns of its block, in normal scores. With
E the same for Y when X is a predictor too,

    I(X; Y | Z) = H(Y' | Z') − H(E | Z') + I(X'; E | Z') + the log-Jacobian from E to Y'.

The Jacobian carries most of a strong dependence. The two entropies are of near-normal samples in
equally many dimensions, so their errors cancel. KSG is left with little, and there it is unbiased.
A fit can also smear what was sharp, such as clusters, so plain KSG is tried too.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.dependence import conditional_dependence
from fastknn.estimators.adaptive.information.reading import Block
from fastknn.estimators.adaptive.information.residuals import (
    Regression,
    Residual,
    follows_neighbors,
    less_neighbors,
    subsample,
)
from fastknn.estimators.adaptive.information.scores import Scored
from fastknn.estimators.classical.ksg import first_ksg
from fastknn.estimators.classical.result import Information, nears_ceiling
from fastknn.estimators.classical.strata import LEVEL_GAP, Levels, cell_sizes, mostly_above
from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_columns, stack
from fastknn.search.index import OPEN, radii_of
from fastknn.search.metric import LARGEST, Metric

_LEAST_GAIN = 0.02  # nats, below which the two entropies would add only noise
_NOTICEABLE = 1.5  # over √n: about two standard deviations of KSG on independent data
_SIZABLE = 0.2  # nats: with less than this left to neighbours, a second search shows only noise
_CLOSELY = 0.7  # nats: a fit that halves the spread
_WIDER = 4
LARGE_BIAS = 0.25  # nats, from which a result is called a lower bound


class Search(NamedTuple):
    k: int
    theiler: int
    regular: bool = False  # the rows are those of a space-filling design
    sparse: bool = False  # levels have too few rows to be subsampled

    def can_widen(self, n: int) -> bool:
        return n > 2 * _WIDER * (self.k + self.theiler)

    def ksg(self, columns: Columns) -> Floats:
        near = first_ksg(columns, self.k, self.theiler).local
        if not self.regular or not self.can_widen(len(near)):
            return near
        # Rows of a design avoid each other, which lowers KSG by some c/k. Two values of k cancel
        # that, but they magnify the usual bias, which is downward too: so the higher is better.
        far = first_ksg(columns, _WIDER * self.k, self.theiler).local
        return max(near, (_WIDER * far - near) / (_WIDER - 1), key=mean_of)

    def on_fewer_rows(self, columns: Columns) -> float:
        n = columns.values.shape[1]
        fewer = sort_columns(columns.values.take(subsample(n, n // _WIDER), axis=1), columns.period)
        search = self._replace(theiler=self.theiler // _WIDER)
        return mean_of(search.ksg(fewer._replace(edges=columns.edges)))

    def smoothing_bias(self, value: float, d: int, n: int) -> float:
        """What KSG typically misses where it shows this much smooth dependence in d columns."""
        excess = max(value - _NOTICEABLE / math.sqrt(n) / 2, 0)
        return float(1.6 * d * (self.k / n) ** (2 / d) * excess)

    def extrapolate(self, columns: Columns, value: float, d: int) -> float:
        """Richardson extrapolation to infinite n, for a bias that falls as the squared radius."""
        n = columns.values.shape[1]
        if value < _SIZABLE or self.sparse or not self.can_widen(n):
            return 0.0
        rise = value - self.on_fewer_rows(columns)
        excess = max(abs(rise) - _NOTICEABLE / math.sqrt(n), 0)
        return math.copysign(min(d / 2, 2) * excess / (_WIDER ** (2 / max(d, 2)) - 1), rise)

    def log_volumes(self, columns: Sequence[Residual], labels: Sequence[Levels]) -> Floats:
        """Local entropies, up to a constant that depends on the shape of the sample alone."""
        if len(columns) == 1 and not labels:
            return columns[0].axis.values ** 2 / 2
        points = [column.axis.values for column in columns]
        points += [np.multiply(column.codes, LEVEL_GAP) for column in labels]
        metric = Metric(LARGEST, np.inf, OPEN, self.theiler)
        radii = radii_of(stacked := np.stack(points, axis=1), self.k, metric)
        if len(columns) == 1:
            # A level that lies apart has evenly spaced scores, whose radii would be too large.
            noise = np.random.default_rng(0).normal(size=len(radii))[columns[0].axis.ranks()]
            stacked[:, 0] += noise * radii * (radii < LEVEL_GAP / 2)
            radii = radii_of(stacked, self.k, metric)
        return len(columns) * np.log(radii)


class _Side(NamedTuple):
    block: Block
    kept: list[Scored]  # columns that the others determine tell nothing more, and are dropped
    left: list[Residual]

    @staticmethod
    def of(block: Block, regression: Regression, given: Sequence[Scored]) -> "_Side":
        left = regression.chain(block.continuous, given)
        return _Side(block, [block.continuous[at] for at in left], list(left.values()))

    def axes(self, left: Sequence[Residual]) -> list[Columns]:
        return self.block.axes([column.axis for column in left])


class _Across(NamedTuple):
    target: _Side | None
    left: list[Residual]  # E
    gain: float  # the mean log-Jacobian
    local: Floats  # that, and the difference of the two entropies
    unfitted: float  # how much of the gain was structure that the target's own fit had missed


def fitted_information(
    x: Block, y: Block, z: Block, search: Search, may_smooth: bool = True
) -> Information:
    columns = z.continuous + x.continuous + y.continuous
    d, n = len(columns), len(columns[0].ranks)
    labels = x.labels + y.labels + z.labels
    is_sparse = bool(labels) and not mostly_above(cell_sizes(labels), 2 * _WIDER * search.k)
    search = search._replace(regular=any(c.regular for c in columns), sparse=is_sparse)
    in_plane = d == 2 and not labels and not any(column.unspread for column in columns)
    regression = Regression.given(z, search.theiler)._replace(in_plane=in_plane)
    given = _Side.of(z, regression, [])
    sides = [_Side.of(block, regression, given.kept) for block in (x, y)]
    if not all(side.kept or side.block.labels for side in sides):
        return Information(np.zeros(n))  # z determines that side
    if len(given.kept) == 1 and not labels and may_smooth:
        order = given.kept[0].axis.order
        if all(any(follows_neighbors(r, order) for r in side.left) for side in sides):
            x, y = (Block([less_neighbors(r, order) for r in s.left], [], []) for s in sides)
            return fitted_information(x, y, z, search, may_smooth=False)
    across = _fit_across(sides, given, regression, search, n)
    if across.gain == np.inf:
        return Information(np.full(n, np.inf))
    blocks = [s.axes(across.left if s is across.target else s.left) for s in sides]
    searched = stack(blocks, given.axes(given.left))
    seen = mean_of(rest := search.ksg(searched))
    local, bias = across.local + rest, search.smoothing_bias(seen, d, n)
    value, noticeable = mean_of(local), _NOTICEABLE / math.sqrt(n)
    at_limit = any(column.at_limit for column in across.left)

    # Fitted values err downward when the fit smears a sharp structure. Plain KSG does too, and so
    # the higher is better; but it errs upward if both sides follow z closely.
    smeared = across.unfitted > 2 * noticeable if z.axes() else d > 2
    is_confounded = given.kept and all(
        max((c.gain for c in s.left), default=0) > _CLOSELY for s in sides
    )
    if not is_confounded and (seen > noticeable or (smeared and value > noticeable)):
        unmapped = stack([x.axes(), y.axes()], z.axes())
        plain_value = mean_of(plain := search.ksg(unmapped))
        if x.continuous and y.continuous and seen > 2 * noticeable:
            at_limit |= nears_ceiling(plain_value, n, search.k)
        # If the fit left nothing, a slight lead is noise, and taking it would be a bias.
        is_better = plain_value > value + (0 if seen > noticeable else noticeable)
        # Among clusters a fit may also overshoot. KSG then sees as much with fewer rows.
        inner = sum(column.gain for side in sides for column in side.left)
        if not is_better and inner > _SIZABLE and plain_value > max(0.75 * value, 2 * LARGE_BIAS):
            is_better = not z.axes() and search.extrapolate(unmapped, plain_value, d) <= 0
        if is_better:
            searched, local, seen, bias = unmapped, plain, plain_value, 0.0

    missed = search.extrapolate(searched, seen, d)
    if len(given.kept) > 1 and across.gain > LARGE_BIAS and search.can_widen(n):
        # Given several columns, KSG is nearly blind. But more is left if E is at all predictable.
        target, other = blocks if across.target is sides[0] else blocks[::-1]
        predictable = search.on_fewer_rows(stack([target, other + given.axes(given.left)], []))
        # The conditional search is blurred about as much as this one would be on half its rows.
        bias = max(bias, search.smoothing_bias(predictable, d, n // (2 * _WIDER)))
    # Residual confounding: what the fits of both x and y missed of z looks like information.
    confounded = min(across.unfitted, mean_of(local) - noticeable) if given.kept else 0.0
    at_limit |= max(bias, missed) > LARGE_BIAS
    return Information(local, at_limit, max(bias, abs(missed), confounded))


def _fit_across(
    sides: list[_Side], given: _Side, regression: Regression, search: Search, n: int
) -> _Across:
    """Fit one side on the other, whichever way gains more."""
    # Strata differ in spread, which the other side can betray and so seem to explain.
    lead, least = -np.inf, _SIZABLE if given.block.labels else _LEAST_GAIN
    best = nothing = _Across(None, [], 0.0, np.zeros(n), 0.0)
    noticeable = _NOTICEABLE / math.sqrt(n)
    for side, other in (sides, sides[::-1]):
        if side.kept and other.kept:
            if not (left := _refitted(side, other, given, regression)):
                return nothing._replace(gain=np.inf)
            local = _log_shrink(left, n) - _log_shrink(side.left, n)
            # The entropies of a wider target are noisier, so it has to gain clearly more.
            gain, penalty = mean_of(local), len(left) * noticeable / 2
            if gain > least and gain - penalty > lead:
                best, lead = _Across(side, left, gain, local, 0.0), gain - penalty
                if len(side.kept) == len(other.kept) == 1 and not left[0].is_curved:
                    break  # a line gains as much one way as the other
    if best.target is None:
        return nothing
    labels = best.target.block.labels + given.block.labels
    change = search.log_volumes(best.target.left + given.left, labels)
    change -= search.log_volumes(best.left + given.left, labels)
    unfitted = -mean_of(change)
    if unfitted <= best.gain / 2 and not labels and (unfitted > noticeable or not given.kept):
        by_maps = _missed_by_own_fit(best.target, best.left, given, search.k)
        # The errors of the maps do not cancel, so they count only as their lead becomes sizable.
        trust = min(2 * (mean_of(by_maps) - unfitted) / _SIZABLE - 1, 1)
        if trust > 0:
            change -= trust * (change + by_maps)
            unfitted = -mean_of(change)
    if unfitted > best.gain / 2:  # then probably only part of it has been seen
        return nothing._replace(unfitted=unfitted)
    return best._replace(local=best.local + change, unfitted=unfitted)


def _refitted(side: _Side, other: _Side, given: _Side, regression: Regression) -> list[Residual]:
    """The residuals once the other side is a predictor too; none, if that determines a column."""
    left, n = list(side.left), len(side.kept[0].ranks)
    for at, own in enumerate(side.left):
        # A curved fit can also gain by luck, so the other side must first show in its residual.
        if own.is_curved and own.gain > _SIZABLE:
            trial = regression.fit(own.axis.values, [column.axis for column in other.left])
            if trial and not trial.gain:
                continue
        new = regression.residual(side.kept[at], [*given.kept, *other.kept, *side.kept[:at]])
        if not new:
            return []
        if new.gain > own.gain + regression.chance(len(other.kept), n) / 2:
            left[at] = new
    return left


def _missed_by_own_fit(target: _Side, left: list[Residual], given: _Side, k: int) -> Floats:
    """H(E | Z') − H(Y' | Z') by the maps of the default entropy, which see more than neighbours.

    In clusters, say, X tells of a column of Y what the other columns of Y would have told too.
    """
    n = len(left[0].axis.values)
    removed = _log_shrink(target.left, n)
    y, z = ([column.axis for column in side.kept] for side in (target, given))
    if not z and mean_of(removed) < _SIZABLE:
        return np.zeros(n)
    if mean_of(missed := conditional_dependence(y, z, k) - removed) > _NOTICEABLE / math.sqrt(n):
        missed -= conditional_dependence(target.axes(left), given.axes(given.left), k)
    return missed if np.isfinite(mean_of(missed)) else np.zeros(n)


def _log_shrink(columns: Iterable[Residual], n: int) -> Floats:
    total = np.zeros(n)
    for column in columns:
        total += column.log_shrink
    return total
