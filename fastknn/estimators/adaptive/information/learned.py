"""Information by the learned map, for dependence that has no simple shape."""

from typing import NamedTuple

import numpy as np

from fastknn.estimators.adaptive.information.dependence import dependence
from fastknn.estimators.adaptive.information.fitted import LARGE_BIAS, Search
from fastknn.estimators.adaptive.information.reading import (
    Block,
    Column,
    Variable,
    Variables,
    as_label,
)
from fastknn.estimators.adaptive.information.residuals import trend
from fastknn.estimators.adaptive.information.scores import Scored
from fastknn.estimators.adaptive.network.model import fit_network
from fastknn.estimators.classical.counts import counted_entropy
from fastknn.estimators.classical.result import Information
from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import sort_column, stack
from fastknn.numerics.scores import normal_surprise, score_table

ROWS_PER_COLUMN = 40  # with fewer, the network would fit noise
_MOST_CLASSES, _MOST_CONDITIONS = 64, 64
_FINEST = 2.5  # nats a column: beyond, the errors of the network cannot be told from noise
_LIGHT_TAILS = 6.0  # standard deviations


class _Learned(NamedTuple):
    gain: Floats  # in log density, over independent normal columns or over counting
    overfit: float
    mapped: Floats  # (columns, rows), uniform if the fit is right; none for a label


def learned_information(part: Variables, whole: Variables, search: Search) -> Information | None:
    """H(Y | Z) − H(Y | X, Z), where Y is a variable that is all labels or all numbers.

    Of two such it is the narrower, or else the one that Z tells more of. Y is taken from `part`.
    The network selects its own conditions, and may find some that `part` lacks.
    """
    source = whole if whole.width <= _MOST_CONDITIONS else part
    sides, z, n = (part.x, part.y), source.z, len(part.x[0].axis.values)
    if not (targets := [at for at in (1, 0) if _can_be_target(sides[at])]):
        return None
    targets = [at for at in targets if len(sides[at]) == min(len(sides[j]) for j in targets)]
    at, before = targets[0], np.zeros(n)
    if z:
        gains = {at: _learn(sides[at], [], z).gain for at in targets}
        at, before = max(gains.items(), key=lambda item: mean_of(item[1]))
    elif not as_label(sides[at]):
        before = dependence([column.axis for column in sides[at]], search.k).local
    after = _learn(sides[at], (source.x, source.y)[1 - at], z)

    missed, at_limit = 0.0, False
    if len(after.mapped):
        left = [sort_column(score_table(n)[sort_column(one).ranks()]) for one in after.mapped]
        predictors = [column.axis for column in (*sides[1 - at], *part.z)]
        missed = search.smoothing_bias(
            mean_of(search.ksg(stack([predictors, left], []))), part.width, n
        )
        at_limit = missed > LARGE_BIAS or mean_of(after.gain) > _FINEST * len(left)
    value = mean_of(local := after.gain - before)
    shortfall = max(-value, 0)  # the second network has more to fit, and may do worse
    bias = missed + shortfall + after.overfit / 4
    return Information(local + shortfall, at_limit and value > LARGE_BIAS, bias)


def _can_be_target(y: Variable) -> bool:
    label = as_label(y)
    return label.size <= _MOST_CLASSES if label else not any(column.label for column in y)


def _learn(y: Variable, x: Variable, z: Variable) -> _Learned:
    conditions = np.array([row for column in (*x, *z) for row in _as_conditions(column)])
    if label := as_label(y):
        network = fit_network(label.codes, conditions, classes=label.size)
        gain = counted_entropy(label)[0] + network.log_density(label.codes, conditions)
        return _Learned(gain - network.overfit / 2, network.overfit, np.empty(0))

    scored = [column.scored for column in y if column.scored]
    targets = np.array([c.axis.values if z and _is_light(c) else c.dithered for c in scored])
    gain = normal_surprise(np.square(targets).sum(axis=0), len(y))
    if z:  # a smooth fit on Z comes first, since the network is slow to become as sharp
        given = Block([column.scored for column in z if column.scored], [], [])
        targets -= [trend(target, given, 0) for target in targets]
    network = fit_network(targets, conditions)
    # The truth lies midway between fitted and new rows, or nearer to the new if the gap is wide.
    gain += network.log_density(targets, conditions)
    gain -= network.overfit * (0.5 + 0.1 * min(network.overfit, 2))
    return _Learned(gain, network.overfit, network.transform(targets, conditions)[0])


def _as_conditions(column: Column) -> list[Floats]:
    """A label one-hot; numbers as they are, or as normal scores if their tails are heavy."""
    if column.scored:
        return [column.scored.predictor(not _is_light(column.scored)).values]
    return list(column.levels.indicators(_MOST_CLASSES)) if column.levels else []


def _is_light(column: Scored) -> bool:
    return bool(max(-column.axis.ordered[0], column.axis.ordered[-1]) < _LIGHT_TAILS)
