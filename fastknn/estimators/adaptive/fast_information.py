"""`method="fast"` for information: one linear fit on normal scores, and neighbours for the rest.

With R the part of Y that a line in X and Z leaves, h(Y | X, Z) = h(R) − I(R; X, Z). Neighbours
blur strong dependence, but little of that is left in R.
"""

import numpy as np

from fastknn.estimators.adaptive.fast import (
    Bound,
    column_bound,
    joint_entropies,
    normal_entropies,
    thinnest,
)
from fastknn.estimators.adaptive.maps.angles import emptiest
from fastknn.estimators.adaptive.scaling import correlation_overfit
from fastknn.estimators.classical.information import named_information
from fastknn.estimators.classical.result import Information
from fastknn.inputs.options import KSG
from fastknn.jit.compiling import Floats, Integers, kernel, portable
from fastknn.numerics.algebra import (
    add_multiple,
    eliminate,
    log_determinant,
    moments,
    product,
    shift,
)
from fastknn.numerics.averaging import mean_of
from fastknn.numerics.columns import Columns, sort_columns
from fastknn.numerics.scores import score_table, scores_resolve
from fastknn.numerics.spacings import evenness_bias

_BLURRED = 0.25  # nats: with less than this, a pair of columns needs no fit


@portable
def fast_information(columns: Columns, k: int, theiler: int) -> Information:
    """No block is empty. With more than two, each is one column, and none is given."""
    (d, n), edges = columns.values.shape, columns.edges
    scores = _scores(columns, score_table(n))
    if len(edges) > 3 and not theiler:
        return _total_correlation(sort_columns(scores, np.empty(0)), k)
    plain = _counted(scores, edges, k, theiler)
    if len(edges) > 3 or n < 2 * d + 8:
        return plain
    x, y, z = edges[1], edges[2] - edges[1], d - edges[2]
    joint = _joined(_joined(scores[x + y :], scores[:x]), scores[x : x + y])  # Z, X, Y
    alone = _joined(joint[:z], joint[z + x :])
    full, reduced = _whitening(joint), _whitening(alone)
    linear = log_determinant(full[-y:, -y:].copy()) - log_determinant(reduced[-y:, -y:].copy())
    linear -= _chance(n, d) - _chance(n, z + x) - _chance(n, z + y) + _chance(n, z)
    if linear < _BLURRED / (d - 1) or not scores_resolve(thinnest(full), n):
        return plain
    local = _conditional_entropies(product(reduced, alone), z, k, theiler)
    add_multiple(local, -1.0, _conditional_entropies(product(full, joint), z + x, k, theiler))
    shift(local, linear - (z == 0) * evenness_bias(n))  # of Y's first column, which is as it was
    # Both estimates are biased downward, so the higher is taken, with its own warning.
    return Information(local, False, 0.0) if mean_of(local) > mean_of(plain.local) else plain


@portable
def _total_correlation(scores: Columns, k: int) -> Information:
    plain = Bound(normal_entropies(scores.values), column_bound(scores.values, 0.0).ranks)
    local, joint = plain.local.copy(), joint_entropies(scores, plain, k)
    if np.isnan(joint[0]):
        return Information(
            _counted(scores.values, np.arange(len(scores.values) + 1), k, 0).local, True, 0.0
        )
    add_multiple(local, -1.0, joint)
    return Information(local, False, 0.0)


@portable
def _conditional_entropies(white: Floats, given: int, k: int, theiler: int) -> Floats:
    """Of the last columns, given so many first ones."""
    last = white[given:]
    local = joint_entropies(sort_columns(last, np.empty(0)), column_bound(last, 0.0), k)
    if given:
        shared = _counted(white, np.array([0, given, len(white)]), k, theiler)
        add_multiple(local, -1.0, shared.local)
    return local


@portable
def _counted(values: Floats, edges: Integers, k: int, theiler: int) -> Information:
    _, ordered, order, period, _ = sort_columns(values, np.empty(0))
    return named_information(Columns(values, ordered, order, period, edges), KSG, k, theiler)


@portable
def _chance(n: int, d: int) -> float:
    return correlation_overfit(n, d) if d > 1 else 0.0


@kernel
def _scores(columns: Columns, table: Floats) -> Floats:
    """Each circle is cut open where it is emptiest."""
    scores, n = np.empty(columns.values.shape), len(table)
    for j, ordered in enumerate(columns.ordered):
        turn = 0
        if len(columns.period) and columns.period[j] < np.inf:
            cut = emptiest(ordered, columns.period[j])
            for value in ordered:
                turn += value > cut
        stretch = 1 + 1e-7 * j  # or the columns would tie in their distances
        for rank in range(n):
            scores[j, columns.order[j, rank]] = (
                table[rank + turn - n * (rank + turn >= n)] * stretch
            )
    return scores


@kernel
def _joined(first: Floats, second: Floats) -> Floats:
    both = np.zeros((len(first) + len(second), first.shape[1]))
    for j in range(len(both)):
        add_multiple(both[j], 1.0, first[j] if j < len(first) else second[j - len(first)])
    return both


@kernel
def _whitening(scores: Floats) -> Floats:
    """The triangular matrix that leaves of each column what those before it do not explain."""
    rows, variances = eliminate(moments(scores, scores, True))
    for i in range(len(rows)):
        for j in range(len(rows)):
            rows[i, j] /= np.sqrt(variances[i])
    return rows
