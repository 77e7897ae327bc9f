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

from fastknn.estimators.averaging import mean_of
from fastknn.estimators.information.axes import Axis, stack
from fastknn.estimators.information.ksg import Counted, first_ksg
from fastknn.estimators.information.regression import Design
from fastknn.estimators.information.residuals import Residual, residuals
from fastknn.estimators.information.result import Information, is_saturated
from fastknn.estimators.information.scores import Scored
from fastknn.estimators.information.strata import LEVEL_GAP, Levels, cells
from fastknn.jit.compiling import Floats
from fastknn.search.index import OPEN, radii_of
from fastknn.search.metric import LARGEST, Metric

_LEAST_GAIN = 0.02  # nats, below which the two entropies would add only noise
_NOTICEABLE = 1.5  # over √n: about two standard deviations of KSG on independent data
_DOUBTFUL_SHARE = 0.03
_SIZABLE = 0.1  # nats: with less than this left to neighbours, their limits do not matter
_WIDER = 4


class Block(NamedTuple):
    continuous: list[Scored]
    labels: list[Levels]

    def axes(self, replaced: Sequence[Residual] | None = None) -> list[Axis]:
        columns = self.continuous if replaced is None else replaced
        return [column.axis for column in columns] + [column.axis for column in self.labels]


class _Search(NamedTuple):
    k: int
    theiler: int
    regular: bool

    def ksg(self, blocks: Sequence[Sequence[Axis]], given: Sequence[Axis]) -> Counted:
        axes = stack(blocks, given)
        near = first_ksg(axes, self.k, self.theiler)
        if not self.regular or len(near.local) <= 2 * (_WIDER * self.k + self.theiler):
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


def fitted_information(x: Block, y: Block, z: Block, k: int, theiler: int) -> Information:
    columns = z.continuous + x.continuous + y.continuous
    n, search = len(columns[0].ranks), _Search(k, theiler, any(c.regular for c in columns))
    design = Design(columns, cells(z.labels) if z.labels else None, 1 + theiler)
    x_from, y_from = len(z.continuous), len(z.continuous) + len(x.continuous)
    z_at, z_left = _own_residuals(design, range(x_from), [])
    sides = [
        _Side(x, *_own_residuals(design, range(x_from, y_from), z_at)),
        _Side(y, *_own_residuals(design, range(y_from, len(columns)), z_at)),
    ]
    if not all(side.at or side.block.labels for side in sides):
        return Information(np.zeros(n))  # z determines that side

    # Either side may be the simpler function of the other.
    gain, local, target, left = _LEAST_GAIN, np.zeros(n), None, []
    for side, other in (sides, sides[::-1]):
        if side.at and other.at:
            fitted = residuals(design, side.at, z_at + other.at)
            if len(fitted) < len(side.at):
                return Information(np.full(n, np.inf))
            shrink = _log_shrink(fitted.values(), n) - _log_shrink(side.left, n)
            if mean_of(shrink) > gain:
                gain, local, target, left = mean_of(shrink), shrink, side, list(fitted.values())

    unfitted = 0.0  # how much of the gain was structure that the fit without x had missed
    if target is not None:
        labels = target.block.labels + z.labels
        change = search.log_volumes(target.left + z_left, labels)
        change -= search.log_volumes(left + z_left, labels)
        unfitted, local = -mean_of(change), local + change
        if unfitted > gain / 2:  # then neighbours have probably seen only part of it
            gain, local, target, left = 0.0, np.zeros(n), None, []
    blocks = [side.block.axes(left if side is target else side.left) for side in sides]
    rest = search.ksg(blocks, z.axes(z_left))
    local += rest.local
    at_limit = any(column.at_limit for column in left)

    noticeable, is_conditional = _NOTICEABLE / math.sqrt(n), bool(z.continuous or z.labels)
    has_rest = mean_of(rest.local) > noticeable
    # Given z, plain KSG may err upward too, so it is asked only if the fit clearly falls short.
    in_doubt = unfitted > 2 * noticeable if is_conditional else len(columns) > 2
    if not (has_rest or (in_doubt and mean_of(local) > noticeable)):
        return Information(local, at_limit)
    plain = search.ksg([x.axes(), y.axes()], z.axes())
    if sides[0].at and sides[1].at and mean_of(rest.local) > _SIZABLE:
        at_limit |= is_saturated(plain, k)
    lead = mean_of(local) - mean_of(plain.local)
    # Structure inside the target that only the fit with x finds would pass for information.
    if target is not None and len(target.at) > 1:
        lead -= _DOUBTFUL_SHARE * mean_of(_log_shrink(target.left, n))
    if target is not None and unfitted > noticeable:
        own = [*z_left, *sides[0].left, *sides[1].left]
        log_jacobian = (
            sum(mean_of(c.log_slopes) for c in columns) - mean_of(_log_shrink(own, n)) - gain
        )
        if len(own) * mean_of(np.log(plain.radii / rest.radii)) < log_jacobian:
            lead = 0.0  # the plain columns give the tighter bound on the joint entropy
    return Information(local if lead > 0 else plain.local, at_limit)


def fitted_total_correlation(blocks: Sequence[Block], k: int, theiler: int) -> Information:
    """Every block is one column. The Jacobian of the residuals is the dependence that they lose."""
    columns = [column for block in blocks for column in block.continuous]
    labels = [[column.axis] for block in blocks for column in block.labels]
    n, search = len(columns[0].ranks), _Search(k, theiler, any(c.regular for c in columns))
    ways = []
    for order in (range(len(columns)), range(len(columns))[::-1]):
        left = residuals(Design(columns, None, 1 + theiler), order, [], remember=True)
        if len(left) < len(columns):
            return Information(np.full(n, np.inf))
        ways.append(left)
    left = max(ways, key=lambda way: mean_of(_log_shrink(way.values(), n)))
    local = _log_shrink(left.values(), n)
    for index, column in left.items():
        local += (columns[index].score_axis.values ** 2 - column.axis.values**2) / 2
    rest = search.ksg([[column.axis] for column in left.values()] + labels, [])
    local += rest.local
    at_limit, noticeable = any(c.at_limit for c in left.values()), _NOTICEABLE / math.sqrt(n)
    if mean_of(local) <= noticeable:
        return Information(local, at_limit)
    plain = search.ksg([block.axes() for block in blocks], [])
    at_limit |= mean_of(rest.local) > _SIZABLE and is_saturated(plain, k)
    return Information(max(local, plain.local, key=mean_of), at_limit)


class _Side(NamedTuple):
    block: Block
    at: list[int]  # where its continuous columns are in the design
    left: list[Residual]


def _own_residuals(
    design: Design, columns: range, given: list[int]
) -> tuple[list[int], list[Residual]]:
    """Columns that the others determine tell nothing more, and are dropped."""
    left = residuals(design, columns, given, remember=True)
    return list(left), list(left.values())


def _log_shrink(columns: Iterable[Residual], n: int) -> Floats:
    total = np.zeros(n)
    for column in columns:
        total += column.log_shrink
    return total
