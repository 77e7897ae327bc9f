"""Information by the learned map, for dependence that has no simple shape."""

import numpy as np

from fastknn.estimators.adaptive.information.dependence import dependence
from fastknn.estimators.adaptive.information.fitted import LARGE_BIAS, Search
from fastknn.estimators.adaptive.information.reading import (
    Variable,
    Variables,
)
from fastknn.estimators.adaptive.network.model import Network, Targets, fit_network
from fastknn.estimators.classical.counts import counted_entropy
from fastknn.estimators.classical.result import Information
from fastknn.estimators.classical.strata import Levels, combine
from fastknn.jit.compiling import Floats
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import sort_column, stack
from fastknn.numerics.scores import normal_surprise, score_table

ROWS_PER_COLUMN = 40  # with fewer, the network would fit noise
_MOST_CLASSES, _MOST_CONDITIONS = 64, 64
_FINEST = 2.5  # nats a column: beyond, the errors of the network cannot be told from noise
_LIGHT_TAILS = 6.0  # standard deviations


def learned_information(part: Variables, whole: Variables, search: Search) -> Information | None:
    """H(Y | Z) − H(Y | X, Z), where Y is a variable that is all labels or all numbers.

    Of two such it is the narrower, or else the one that Z tells more of. Y is taken from `part`.
    The network selects its own conditions, and may find some that `part` lacks.
    """
    source = whole if whole.width <= _MOST_CONDITIONS else part
    x, y, z, n = part.x, part.y, source.z, len(part.x[0].axis.values)
    if not (sides := [side for side in (y, x) if _label(side) or not any(c.label for c in side)]):
        return None
    sides = [side for side in sides if len(side) == min(map(len, sides))]
    if z:
        y, before = max(((side, _fit(side, z)[1]) for side in sides), key=lambda p: mean_of(p[1]))
    else:
        y, before = sides[0], np.zeros(n)
        if not _label(y):
            before = dependence([column.axis for column in y], search.k).local
    other = int(y is x)
    network, after, conditions = _fit(y, [*source[:2][other], *z])
    missed, at_limit = 0.0, False
    if not _label(y):
        mapped = network.transform(_targets(y), conditions)[0]
        left = [sort_column(score_table(n)[sort_column(column).ranks()]) for column in mapped]
        predictors = [column.axis for column in (*part[:2][other], *part.z)]
        seen = mean_of(search.ksg(stack([predictors, left], [])))
        missed, at_limit = search.blur(seen, part.width, n), mean_of(after) > _FINEST * len(y)
    value = mean_of(local := after - before)
    is_bound = (at_limit or missed > LARGE_BIAS) and value > LARGE_BIAS
    shortfall = max(-value, 0)  # the second network has more to fit, and may do worse
    return Information(local + shortfall, is_bound, missed + shortfall + network.overfit / 4)


def _fit(y: Variable, given: Variable) -> tuple[Network, Floats, Floats]:
    """The network, and local values of Σ H(column) − H(Y | given); for labels, H(Y) less that."""
    label, targets, conditions = _label(y), _targets(y), _conditions(given)
    network = fit_network(targets, conditions, classes=label.size if label else 0)
    alone = (
        counted_entropy(label)[0] if label else normal_surprise((targets**2).sum(axis=0), len(y))
    )
    # The truth lies midway between fitted and new rows, or nearer to the new if the gap is wide.
    correction = network.overfit * (0.5 + 0.1 * min(network.overfit, 2))
    return network, alone + network.log_density(targets, conditions) - correction, conditions


def _targets(y: Variable) -> Targets:
    label = _label(y)
    return label.codes if label else np.array([c.scored.dithered for c in y if c.scored])


def _label(columns: Variable) -> Levels | None:
    levels = [column.label for column in columns if column.label]
    label = combine(levels) if len(levels) == len(columns) else None
    return label if label and label.size <= _MOST_CLASSES else None


def _conditions(columns: Variable) -> Floats:
    """Labels one-hot; numbers as they are, or as normal scores if their tails are heavy."""
    rows: list[Floats] = []
    for _, scored, levels in columns:
        if scored:
            values, scores, _ = scored.predictor()
            rows.append(values if np.abs(values).max() < _LIGHT_TAILS else scores)
        elif levels:
            rows += list(levels.indicators(_MOST_CLASSES))
    return np.array(rows)
