"""The default estimate on continuous columns and strata: fit what is smooth, count the rest.

Information is unchanged by invertible maps of X and of Y that may depend on Z. So let X', Y' and Z'
be residuals, of each column on Z and on the earlier columns of its block, in normal scores. With
E the same for Y when X is a predictor too,

    I(X; Y | Z) = H(Y' | Z') − H(E | Z') + I(X'; E | Z') + the log-Jacobian from E to Y'.

The Jacobian carries most of a strong dependence. The two entropies are of near-normal samples in
equally many dimensions, so their errors cancel. KSG is left with little, and there it is unbiased.
A fit can also smear what was sharp, such as clusters, so plain KSG gets a say when it might know
better.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.reading import Block
from fastknn.estimators.adaptive.information.regression import Design
from fastknn.estimators.adaptive.information.residuals import Residual, residuals
from fastknn.estimators.classical.ksg import Counted, first_ksg
from fastknn.estimators.classical.result import Information, is_saturated
from fastknn.estimators.classical.strata import LEVEL_GAP, Levels, cells
from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, stack
from fastknn.search.index import OPEN, radii_of
from fastknn.search.metric import LARGEST, Metric

_LEAST_GAIN = 0.02  # nats, below which the two entropies would add only noise
_NOTICEABLE = 1.5  # over √n: about two standard deviations of KSG on independent data
_SIZABLE = 0.1  # nats: with less than this left to neighbours, their limits do not matter
_WIDER = 4


class _Search(NamedTuple):
    k: int
    theiler: int
    regular: bool

    def can_widen(self, n: int) -> bool:
        return n > 2 * (_WIDER * self.k + self.theiler)

    def ksg(self, axes: Columns) -> Counted:
        near = first_ksg(axes, self.k, self.theiler)
        if not self.regular or not self.can_widen(len(near.local)):
            return near
        # Rows of a design avoid each other, which lowers KSG by some c/k. Two values of k cancel
        # that, but they magnify the usual bias, which is downward too: so the higher is better.
        far = first_ksg(axes, _WIDER * self.k, self.theiler)
        local = (_WIDER * far.local - near.local) / (_WIDER - 1)
        return near._replace(local=local) if mean_of(local) > mean_of(near.local) else near

    def log_volumes(self, columns: Sequence[Residual], labels: Sequence[Levels]) -> Floats:
        """Local entropies, up to a constant that depends on the shape of the sample alone."""
        if len(columns) == 1 and not labels:
            return columns[0].axis.values ** 2 / 2
        points = [column.axis.values for column in columns]
        points += [np.multiply(column.codes, LEVEL_GAP) for column in labels]
        metric = Metric(LARGEST, np.inf, OPEN, self.theiler)
        return len(columns) * np.log(radii_of(np.stack(points, axis=1), self.k, metric))


class _Side(NamedTuple):
    block: Block
    at: list[int]  # where its continuous columns are in the design
    left: list[Residual]

    @staticmethod
    def of(block: Block, design: Design, columns: range, given: list[int]) -> "_Side":
        """Columns that the others determine tell nothing more, and are dropped."""
        left = residuals(design, columns, given, remember=True)
        return _Side(block, list(left), list(left.values()))

    def axes(self, left: Sequence[Residual]) -> list[Columns]:
        return self.block.axes([column.axis for column in left])


class _Across(NamedTuple):
    target: _Side | None
    left: list[Residual]  # E
    gain: float  # the mean log-Jacobian
    local: Floats  # that, and the difference of the two entropies
    unfitted: float  # how much of the gain was structure that the target's own fit had missed


def fitted_information(x: Block, y: Block, z: Block, k: int, theiler: int) -> Information:
    columns = z.continuous + x.continuous + y.continuous
    n, search = len(columns[0].ranks), _Search(k, theiler, any(c.regular for c in columns))
    design = Design(columns, cells(z.labels) if z.labels else None, 1 + theiler)
    x_from, y_from = len(z.continuous), len(z.continuous) + len(x.continuous)
    given = _Side.of(z, design, range(x_from), [])
    sides = [
        _Side.of(x, design, range(x_from, y_from), given.at),
        _Side.of(y, design, range(y_from, len(columns)), given.at),
    ]
    if not all(side.at or side.block.labels for side in sides):
        return Information(np.zeros(n))  # z determines that side
    across = _fit_across(design, sides, given, search)
    if across.gain == np.inf:
        return Information(np.full(n, np.inf))
    blocks = [s.axes(across.left if s is across.target else s.left) for s in sides]
    rest = search.ksg(stack(blocks, given.axes(given.left)))
    local, at_limit = across.local + rest.local, any(c.at_limit for c in across.left)

    own, value = given.left + sides[0].left + sides[1].left, mean_of(local)
    noticeable, is_conditional = _NOTICEABLE / math.sqrt(n), bool(z.continuous or z.labels)
    # Fitted values err downward when the fit smears a sharp structure. Plain KSG does too, and so
    # the higher is better; but given z, it may as well err upward.
    smeared = across.unfitted > 2 * noticeable if is_conditional else len(columns) > 2
    has_rest = mean_of(rest.local) > noticeable
    may_be_low = has_rest or (smeared and value > noticeable)
    # They err upward when one side mends what a curved fit had missed inside the other.
    strained = across.unfitted > noticeable or any(column.curved for column in own)
    may_be_high = strained and value > noticeable
    if not may_be_low and not may_be_high:
        return Information(local, at_limit)

    axes = stack([x.axes(), y.axes()], z.axes())
    plain = search.ksg(axes)
    plain_value = mean_of(plain.local)
    if sides[0].at and sides[1].at and mean_of(rest.local) > _SIZABLE:
        at_limit |= is_saturated(plain, axes, k, theiler)
    # If the fit left nothing, a slight lead is noise, and taking it would be a bias.
    use_plain = may_be_low and plain_value > value + (0 if has_rest else noticeable)
    if may_be_high and plain_value < value:
        # Plain KSG has it right if it bounds the joint entropy more tightly...
        log_jacobian = sum(mean_of(c.log_slopes) for c in columns) - mean_of(_log_shrink(own, n))
        log_ratio = len(own) * mean_of(np.log(plain.radii / rest.radii))
        use_plain = log_ratio < log_jacobian - across.gain
        # ...or if it sees much of the dependence, and just as much from farther away.
        if not use_plain and plain_value > value / 3 and search.can_widen(n):
            far = first_ksg(axes, _WIDER * k, theiler)
            use_plain = abs(plain_value - mean_of(far.local)) < noticeable / 2
    return Information(plain.local if use_plain else local, at_limit)


def _fit_across(design: Design, sides: list[_Side], given: _Side, search: _Search) -> _Across:
    """Fit one side on the other, whichever way gains more."""
    n, lead = len(design.columns[0].ranks), -np.inf
    best = nothing = _Across(None, [], 0.0, np.zeros(n), 0.0)
    for side, other in (sides, sides[::-1]):
        if side.at and other.at:
            left = list(residuals(design, side.at, given.at + other.at).values())
            if len(left) < len(side.at):
                return nothing._replace(gain=np.inf)
            if any(column.changed for column in left):
                local = _log_shrink(left, n) - _log_shrink(side.left, n)
                # The entropies of a wider target are noisier, so it has to gain clearly more.
                gain, handicap = mean_of(local), len(left) * _NOTICEABLE / math.sqrt(n) / 2
                if gain > _LEAST_GAIN and gain - handicap > lead:
                    best, lead = _Across(side, left, gain, local, 0.0), gain - handicap
    if best.target is None:
        return nothing
    labels = best.target.block.labels + given.block.labels
    change = search.log_volumes(best.target.left + given.left, labels)
    change -= search.log_volumes(best.left + given.left, labels)
    unfitted = -mean_of(change)
    if unfitted > best.gain / 2:  # then neighbours have probably seen only part of it
        return nothing._replace(unfitted=unfitted)
    return best._replace(local=best.local + change, unfitted=unfitted)


def _log_shrink(columns: Iterable[Residual], n: int) -> Floats:
    total = np.zeros(n)
    for column in columns:
        total += column.log_shrink
    return total
